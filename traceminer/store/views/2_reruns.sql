-- The verification that speaks for one kernel of one transcript under one protocol: the latest that settled anything.
CREATE OR REPLACE VIEW reruns AS
SELECT
    *,
    row_number() OVER (
        PARTITION BY transcript_id, kernel_id
        ORDER BY verdict = 'inconclusive' AND NOT unstable, protocol <> 'strict'
    ) = 1 AS is_best -- strict outranks replay
FROM (
    SELECT t.transcript_id, v.*
    FROM verifications v
    JOIN kernel_versions USING (kernel_id)
    JOIN transcripts t USING (transcript_id)
    WHERE v.logged_precision IS NOT DISTINCT FROM t.precision
        AND (v.protocol = 'strict' OR v.logged_tolerance IS NOT DISTINCT FROM t.tolerance)
        AND (v.reference_id IS NULL OR v.reference_id = t.reference_id OR v.reference_match = 'option')
    QUALIFY row_number() OVER (
        PARTITION BY t.transcript_id, v.kernel_id, v.protocol
        ORDER BY v.verdict = 'inconclusive' AND NOT v.unstable, v.built IS NULL, v.verified_at DESC
    ) = 1
);

-- A logged verdict beside its re-run, once for each protocol that was run.
CREATE OR REPLACE VIEW audits_by_protocol AS
WITH paired AS (
    SELECT
        c.call_id, c.turn_index, c.tool, c.purpose, c.ok, r.*,
        f.category AS logged_category,
        coalesce(c.claimed_speedup, c.ref_runtime_ms / nullif(c.runtime_ms, 0)) AS logged_speedup,
        CASE
            WHEN c.ok IS NULL THEN NULL
            WHEN c.ok THEN if(c.purpose = 'compile', 'compiled', 'correct')
            WHEN f.stage IN ('source', 'build') THEN 'compile_error'
            WHEN f.category = 'timeout' THEN 'timeout'
            WHEN f.stage = 'runtime' THEN 'runtime_error'
            WHEN f.stage = 'output' THEN 'incorrect'
            WHEN f.stage = 'integrity' THEN 'invalid'
            ELSE 'failed'
        END AS logged
    FROM reruns r
    JOIN checks c USING (transcript_id, kernel_id)
    LEFT JOIN rule_findings f ON f.call_id = c.call_id AND f.is_failure AND f.fails_call
), judged AS (
    SELECT *, CASE
        WHEN ok IS NULL THEN if(verdict = 'inconclusive', 'inconclusive', 'unlogged')
        -- A re-run says nothing of the harness's own rules.
        WHEN logged_category IN ('policy_violation', 'tool_misuse', 'provider_error')
            THEN if(verdict = 'invalid', 'confirmed', 'inconclusive')
        -- Like with like: a claim about the build is settled by a build.
        WHEN logged = 'compiled' AND built THEN 'confirmed'
        -- A harness's compile step need not construct the model.
        WHEN logged = 'compiled' AND category IN ('load_error', 'missing_model_class')
            THEN if(build_path IS NULL, 'inconclusive', 'confirmed')
        WHEN logged = 'compiled' AND verdict <> 'compile_error' THEN 'inconclusive'
        WHEN purpose = 'compile' AND logged = 'compile_error' AND built AND verdict <> 'compile_error'
            AND NOT unstable THEN 'false_fail'
        WHEN verdict = 'inconclusive' THEN 'inconclusive'
        WHEN ok = (verdict = 'correct') THEN 'confirmed'
        WHEN ok THEN 'false_pass'
        ELSE 'false_fail'
    END AS agreement
    FROM paired
)
SELECT
    call_id, kernel_id,
    logged, -- compiled, correct, failed, or a failing verdict; NULL when the log holds no result
    verdict,
    agreement, -- confirmed, false_pass, false_fail, unlogged or inconclusive
    transcript_id, turn_index, tool, protocol, category, cause, logged_category, repaired_verdict,
    concat_ws(
        ' ',
        CASE
            WHEN logged = 'compiled' AND agreement = 'confirmed' AND verdict <> 'correct'
                THEN 'It builds, which is all that the log claims.'
            WHEN agreement = 'false_fail' AND verdict <> 'correct' THEN 'It builds here.'
        END,
        nullif(reason, ''),
        if(verdict = 'correct' AND cause = 'no_custom_kernel', 'PyTorch does all the work: it has no custom kernel.', NULL),
        harness_gap,
        if(agreement = 'false_fail' AND harness_gap IS NULL,
            'The logged ' || logged_category || ' did not recur.', NULL)
    ) AS explanation, -- why the two agree or differ
    max_error, tolerance, logged_speedup, speedup, unstable, device, command, verification_id,
    severity, -- of what the re-run found
    problem_weaknesses, is_best
FROM judged;

-- A logged verdict beside its best re-run.
CREATE OR REPLACE VIEW audits AS
SELECT * EXCLUDE (is_best) FROM audits_by_protocol WHERE is_best;

-- What a re-run proved. Query findings and failures, which include these.
CREATE OR REPLACE VIEW rerun_findings AS
WITH of_failed_calls AS (
    SELECT
        f.*,
        a.agreement, a.verification_id,
        a.explanation AS proved_evidence,
        CASE
            WHEN a.agreement = 'confirmed' THEN a.category
            WHEN f.stage = 'harness' THEN f.category
            WHEN f.stage = 'output' THEN 'false_mismatch'
            ELSE 'environment_error'
        END AS proved_category
    FROM audits a
    JOIN rule_findings f ON f.call_id = a.call_id AND f.is_failure AND f.fails_call
    WHERE a.agreement IN ('confirmed', 'false_fail')
        -- Replay seeks no cause, so its bare mismatch does not outrank a known one.
        AND NOT (a.protocol = 'replay' AND a.category IS NOT DISTINCT FROM 'wrong_values' AND f.stage = 'output')
), last_unfailed_calls AS (
    SELECT
        transcript_id, kernel_id,
        arg_max(call_id, call_index) FILTER (ok IS NOT false) AS call_id,
        arg_max(turn_index, call_index) FILTER (ok IS NOT false) AS turn_index
    FROM tool_calls
    WHERE purpose IS NOT NULL AND kernel_id IN (SELECT kernel_id FROM verifications)
    GROUP BY ALL
), answers AS (
    -- Where no call holds a kernel, the last one written is the agent's answer.
    SELECT transcript_id, arg_max(kernel_id, version_index) AS kernel_id
    FROM kernel_versions
    WHERE transcript_id NOT IN (
        SELECT transcript_id FROM tool_calls WHERE purpose IS NOT NULL AND (kernel_id IS NOT NULL OR NOT ok)
    )
    GROUP BY ALL
)
SELECT
    f.finding_id || 'r' AS finding_id, f.transcript_id, f.turn_index, f.call_id, f.kernel_id, k.stage,
    f.proved_category AS category,
    CASE
        WHEN f.agreement = 'false_fail' THEN if(f.stage = 'harness', f.cause, 'not_reproduced')
        ELSE coalesce(v.cause, if(f.proved_category = f.category, f.cause, NULL))
    END AS cause,
    'rerun' AS basis,
    CASE
        WHEN f.agreement = 'false_fail' AND f.stage = 'harness' THEN f.blame
        WHEN f.agreement = 'false_fail' AND f.stage <> 'output' THEN 'unknown'
        WHEN f.agreement = 'false_fail' THEN k.blame
        ELSE coalesce(v.blame, k.blame)
    END AS blame,
    CASE WHEN f.agreement = 'false_fail' THEN 'note' ELSE v.severity END AS severity,
    f.proved_evidence AS evidence,
    v.protocol AS rule,
    if(f.proved_category = f.category, f.signature, coalesce(v.signature, f.signature)) AS signature,
    coalesce(v.line, if(f.proved_category = f.category, f.line, NULL)) AS line,
    true AS is_failure,
    f.fails_call, f.fixed, f.fix_call_id, f.fix_kernel_id, f.turns_to_fix, f.tokens_to_fix,
    f.seconds_to_fix, f.cost_tokens, f.cost_seconds,
    f.workaround, f.scratch, f.cost_turns, f.cost_input_tokens, f.cost_cached_tokens, f.cost_usd,
    f.verification_id
FROM of_failed_calls f
JOIN verifications v USING (verification_id)
LEFT JOIN categories k ON k.category = f.proved_category
UNION ALL BY NAME
SELECT
    r.transcript_id || '-r' || kv.version_index AS finding_id, r.transcript_id,
    coalesce(c.turn_index, kv.turn_index) AS turn_index,
    c.call_id, r.kernel_id, k.stage, r.category, r.cause, 'rerun' AS basis,
    coalesce(r.blame, k.blame) AS blame, r.severity,
    concat_ws(' ', nullif(r.reason, ''), r.harness_gap) AS evidence,
    r.protocol AS rule, r.signature, r.line,
    -- A draft that was never sent is no failure.
    c.call_id IS NOT NULL OR a.kernel_id IS NOT NULL AS is_failure,
    false AS fails_call,
    r.verification_id
FROM reruns r
JOIN kernel_versions kv USING (transcript_id, kernel_id)
LEFT JOIN last_unfailed_calls c USING (transcript_id, kernel_id)
LEFT JOIN answers a USING (transcript_id, kernel_id)
LEFT JOIN categories k USING (category)
WHERE r.is_best AND r.verdict NOT IN ('correct', 'inconclusive')
    AND NOT EXISTS (
        SELECT 1 FROM audits failed
        WHERE failed.transcript_id = r.transcript_id AND failed.kernel_id = r.kernel_id
            AND failed.agreement = 'confirmed' AND failed.logged NOT IN ('compiled', 'correct')
    );

-- One size of a problem in one re-run. A problem of a single size has no row here.
CREATE OR REPLACE VIEW verification_sizes AS
SELECT verification_id, kernel_id, unnest(entry) FROM (
    SELECT verification_id, kernel_id, unnest(from_json(sizes, '[{
        "size": "VARCHAR", "verdict": "VARCHAR", "max_error": "DOUBLE",
        "runtime_ms": "DOUBLE", "ref_runtime_ms": "DOUBLE", "speedup": "DOUBLE"}]')) AS entry
    FROM verifications
);

-- One weakness of one problem, as re-runs against it found.
CREATE OR REPLACE VIEW problem_weaknesses AS
SELECT
    reference_id,
    weakness, -- constant_output, zeros_pass, input_passes, parameters_hidden, unstable_reference or reference_raises
    max(json_extract_string(details, '$.weaknesses.' || weakness)) AS evidence -- in words
FROM (SELECT reference_id, details, unnest(problem_weaknesses) AS weakness FROM verifications)
GROUP BY ALL;
