-- Anything that a rule or a re-run noticed, suspicions included.
CREATE OR REPLACE VIEW findings AS
WITH noticed AS (
    SELECT f.* REPLACE (
        f.is_failure AND NOT EXISTS (
            SELECT 1 FROM rerun_findings r
            WHERE r.is_failure AND r.transcript_id = f.transcript_id AND r.kernel_id = f.kernel_id
                AND if(f.fails_call, r.call_id = f.call_id, f.basis = 'reasoning')
        ) AS is_failure
    )
    FROM rule_findings f
    UNION ALL BY NAME
    SELECT * FROM rerun_findings
), overturned AS (
    SELECT call_id AS pass_id, 'A re-run overturned the pass. ' || explanation AS reason
    FROM audits WHERE agreement = 'false_pass' OR verdict = 'invalid'
), priced AS (
    SELECT transcript_id AS priced_id, input, cached_input, output FROM transcripts JOIN prices USING (model)
)
SELECT f.* REPLACE (
    -- A re-run's evidence is a sentence already. So is the best that a database of format 1 has.
    coalesce(f.explanation, if(f.is_failure, f.evidence, NULL)) AS explanation,
    if(pass_id IS NULL, f.fixed, false) AS fixed,
    coalesce(f.workaround, reason) AS workaround,
    if(pass_id IS NULL, f.turns_to_fix, NULL) AS turns_to_fix,
    if(pass_id IS NULL, f.tokens_to_fix, NULL) AS tokens_to_fix,
    if(pass_id IS NULL, f.seconds_to_fix, NULL) AS seconds_to_fix,
    coalesce(
        f.cost_usd,
        (f.cost_input_tokens * input + coalesce(f.cost_cached_tokens, 0) * cached_input + f.cost_tokens * output) / 1e6
    ) AS cost_usd
)
FROM noticed f
LEFT JOIN overturned ON pass_id = f.fix_call_id
LEFT JOIN priced ON priced_id = f.transcript_id;

-- One failure, under its best-known category.
CREATE OR REPLACE VIEW failures AS
SELECT * FROM findings WHERE is_failure;
