-- A logged speed-up beside the re-run's.
CREATE OR REPLACE VIEW speedup_claims AS
WITH named AS (
    SELECT a.*, t.hardware, list_transform([t.hardware, a.device], lambda name: nullif(replace(
        regexp_extract(upper(name), '\b(?:(?:G?[ABHLTV]|MI)\d+[A-Z]?|RTX ?(?:PRO ?|A)?\d+(?: TI| ADA)?)\b'), ' ', ''
    ), '')) AS gpus
    FROM audits a JOIN transcripts t USING (transcript_id)
    WHERE a.logged_speedup > 0 AND a.speedup > 0
)
SELECT
    call_id, transcript_id, kernel_id, logged_speedup,
    speedup, -- in the re-run
    hardware, -- as logged
    device, -- of the re-run
    CASE
        WHEN (gpus[1] = gpus[2]) IS NOT true THEN 'inconclusive'
        WHEN logged_speedup > 1.5 * speedup THEN 'overstated'
        WHEN speedup > 1.5 * logged_speedup THEN 'understated'
        ELSE 'confirmed'
    END AS agreement -- confirmed within a factor of 1.5, overstated or understated; inconclusive unless both ran on one model of GPU
FROM named;

-- An error with which every model that tried a problem failed, where none passed. It may be the problem's fault.
CREATE OR REPLACE VIEW shared_errors AS
WITH ended AS MATERIALIZED (
    -- Planning results twice takes longer than running it.
    SELECT transcript_id, problem_key, model, attempted, correct, best_correct FROM results
), unsolved AS (
    SELECT problem_key, count(DISTINCT model) AS models
    FROM ended WHERE attempted AND problem_key IS NOT NULL
    GROUP BY ALL HAVING models > 1 AND NOT coalesce(bool_or(correct OR best_correct), false)
)
SELECT
    problem_key, f.category, f.signature, models,
    count(DISTINCT transcript_id) AS transcripts,
    arg_min(f.evidence, f.finding_id) AS evidence
FROM failures f JOIN ended r USING (transcript_id) JOIN unsolved USING (problem_key)
-- A bare mismatch or a missing message looks the same whatever its cause.
WHERE f.stage IN ('build', 'runtime', 'output', 'harness') AND f.signature IS NOT NULL
    AND f.category NOT IN ('wrong_values', 'provider_error')
    AND coalesce(f.cause, '') NOT IN ('no_diagnostic', 'no_result', 'library_not_built')
GROUP BY problem_key, f.category, f.signature, models
HAVING count(DISTINCT r.model) = models;
