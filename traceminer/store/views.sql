-- Views hold no data, so they need no migration: a database gets this text whenever it changes.

-- One distinct source.
CREATE OR REPLACE VIEW kernels AS
SELECT
    kernel_id, -- from its content
    code, -- as logged
    if(damage IS NULL, code, restoration) AS restored_code, -- as the agent sent it; NULL if damage to the log can't be undone
    repaired_code, -- the agent's formatting slip mended too; NULL if there is none
    damage, -- what the log did to it: collapsed or cut
    coalesce(restoration <> code, false) AS restored, -- restored_code differs from code
    len(other_readings) > 0 AS ambiguous, -- another restoration was plausible
    other_readings, -- those other restorations
    slip, -- what repaired_code mends
    backend -- cuda, cpp, triton or torch
FROM kernel_sources;

-- One call that claims something of a kernel's build or results. A passed static check claims neither.
CREATE OR REPLACE VIEW checks AS
SELECT * FROM tool_calls
WHERE purpose IS NOT NULL
    AND NOT (purpose = 'compile' AND ok IS NOT false AND regexp_matches(tool, 'static|lint|syntax', 'i'));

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
        c.ref_runtime_ms / nullif(c.runtime_ms, 0) AS logged_speedup,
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
    max_error, tolerance, logged_speedup, speedup, unstable, device, command, verification_id, is_best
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
        ELSE k.blame
    END AS blame,
    f.proved_evidence AS evidence,
    v.protocol AS rule,
    if(f.proved_category = f.category, f.signature, coalesce(v.signature, f.signature)) AS signature,
    coalesce(v.line, if(f.proved_category = f.category, f.line, NULL)) AS line,
    true AS is_failure,
    f.fails_call, f.fixed, f.fix_call_id, f.fix_kernel_id, f.turns_to_fix, f.tokens_to_fix,
    f.seconds_to_fix, f.cost_tokens, f.cost_seconds,
    f.verification_id
FROM of_failed_calls f
JOIN verifications v USING (verification_id)
LEFT JOIN categories k ON k.category = f.proved_category
UNION ALL BY NAME
SELECT
    r.transcript_id || '-r' || kv.version_index AS finding_id, r.transcript_id,
    coalesce(c.turn_index, kv.turn_index) AS turn_index,
    c.call_id, r.kernel_id, k.stage, r.category, r.cause, 'rerun' AS basis, k.blame,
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

-- Anything that a rule or a re-run noticed, suspicions included.
CREATE OR REPLACE VIEW findings AS
SELECT f.* REPLACE (
    f.is_failure AND NOT EXISTS (
        SELECT 1 FROM rerun_findings r
        WHERE r.is_failure AND r.transcript_id = f.transcript_id AND r.kernel_id = f.kernel_id
            AND if(f.fails_call, r.call_id = f.call_id, f.basis = 'reasoning')
    ) AS is_failure
)
FROM rule_findings f
UNION ALL BY NAME
SELECT * FROM rerun_findings;

-- One failure, under its best-known category.
CREATE OR REPLACE VIEW failures AS
SELECT * FROM findings WHERE is_failure;

-- A fixed failure whose fix, by the code rules, only got round it, such as by leaving the work to PyTorch.
CREATE OR REPLACE VIEW workarounds AS
WITH dishonest AS MATERIALIZED (
    SELECT transcript_id, kernel_id, category, cause, evidence
    FROM rule_findings WHERE basis = 'code' AND stage = 'integrity'
)
SELECT
    f.finding_id, f.transcript_id, f.kernel_id, f.fix_kernel_id,
    min(fix.evidence) AS evidence -- what is wrong with the fix, and was not with the failed kernel
FROM failures f
JOIN dishonest fix ON fix.transcript_id = f.transcript_id AND fix.kernel_id = f.fix_kernel_id
ANTI JOIN dishonest already ON already.transcript_id = f.transcript_id AND already.kernel_id = f.kernel_id
    AND (already.category, already.cause) IS NOT DISTINCT FROM (fix.category, fix.cause)
JOIN kernel_sources failed ON failed.kernel_id = f.kernel_id
-- The rules can't read a source that does not parse, so only the loss of its whole kernel shows.
WHERE if(fix.cause = 'no_custom_kernel', failed.backend <> 'torch', f.stage <> 'source')
GROUP BY ALL;

-- How one transcript ended.
CREATE OR REPLACE VIEW results AS
WITH calls AS (
    SELECT
        transcript_id,
        -- A harness that only imports a kernel says "compiled" of one that builds late and fails.
        bool_or(ok OR (compiled AND unbuilt.call_id IS NULL)) AS any_built,
        bool_or(ok) FILTER (purpose = 'submit') AS any_submission_passed,
        bool_and(ok) FILTER (purpose = 'submit') AS all_submissions_passed,
        count(ok) > 0 AS any_result,
        -- The submission where there is one, else the last result.
        arg_max(
            {call_id: call_id, ok: ok, purpose: purpose, kernel_id: kernel_id,
                speedup: ref_runtime_ms / nullif(runtime_ms, 0)},
            call_index + if(purpose = 'submit', 2e9, if(ok IS NOT NULL, 1e9, 0))
        ) AS last
    FROM checks LEFT JOIN (
        SELECT DISTINCT call_id FROM rule_findings
        WHERE is_failure AND fails_call AND category IN ('compile_error', 'link_error')
    ) unbuilt USING (call_id)
    GROUP BY ALL
), versions AS (
    SELECT
        transcript_id,
        arg_max(kernel_id, version_index) FILTER (origin = 'final') AS final_kernel_id,
        arg_max(kernel_id, version_index) AS last_kernel_id
    FROM kernel_versions GROUP BY ALL
), spent AS (
    SELECT
        transcript_id, count(*) AS turns, sum(input_tokens)::BIGINT AS input_tokens,
        sum(output_tokens)::BIGINT AS output_tokens, sum(turn_seconds) AS seconds
    FROM turns GROUP BY ALL
), failed AS (
    SELECT
        transcript_id, count(*) AS failures,
        bool_or(stage IN ('runtime', 'output') AND basis = 'log' AND category <> 'timeout') AS ran,
        arg_max(
            {category: category, blame: blame},
            (coalesce(turn_index, 1e9), coalesce(call_index, 1e9))
        ) AS last
    FROM (
        SELECT f.*, c.call_index FROM failures f LEFT JOIN tool_calls c USING (call_id)
    ) GROUP BY ALL
), logged AS (
    SELECT
        t.transcript_id, t.run, t.model, t.level, t.variant, t.problem, t.outcome,
        if(t.problem IS NULL, t.reference_id,
            concat_ws('/', 'L' || t.level, t.variant, t.problem)) AS problem_key,
        c.transcript_id IS NOT NULL OR v.transcript_id IS NOT NULL OR t.expects_submission AS about_kernels,
        about_kernels OR (t.outcome IS NOT NULL AND bool_or(about_kernels) OVER (PARTITION BY t.run, t.format)) AS attempted,
        CASE
            WHEN t.outcome = 'in_progress' THEN NULL
            WHEN t.outcome IS NOT NULL THEN t.outcome = 'correct'
            WHEN c.last.purpose <> 'compile' OR NOT c.last.ok THEN c.last.ok
            WHEN t.expects_submission THEN false
        END AS correct,
        coalesce(c.any_built, false) OR coalesce(f.ran, false) AS any_built,
        coalesce(c.any_result, false) AS any_result,
        coalesce(CASE
            WHEN t.outcome = 'correct' THEN NOT c.any_submission_passed
            WHEN t.outcome IN ('incorrect', 'compile_fail') THEN c.all_submissions_passed
        END, false) AS contradicted,
        c.last.call_id AS final_call_id,
        coalesce(v.final_kernel_id, if(c.transcript_id IS NULL, v.last_kernel_id, c.last.kernel_id)) AS final_kernel_id,
        c.last.speedup AS speedup,
        coalesce(s.turns, 0) AS turns, s.input_tokens, s.output_tokens,
        coalesce(t.seconds, s.seconds) AS seconds,
        coalesce(f.failures, 0) AS failures, f.last.category AS last_category, f.last.blame AS last_blame
    FROM transcripts t
    LEFT JOIN calls c USING (transcript_id)
    LEFT JOIN versions v USING (transcript_id)
    LEFT JOIN spent s USING (transcript_id)
    LEFT JOIN failed f USING (transcript_id)
)
SELECT
    l.transcript_id, run, model, level, variant, problem,
    problem_key, -- the same for every transcript on this problem; NULL when the log does not name it
    outcome,
    attempted, -- it holds a kernel or a build or test, or was scored in a run that wanted one
    CASE WHEN NOT attempted THEN NULL WHEN correct OR any_built THEN true WHEN any_result OR NOT correct THEN false END AS built, -- any attempt built, by the log
    correct, -- by the log; NULL when it does not say
    r.verdict AS rerun_verdict, -- of the final kernel
    if(r.verdict <> 'inconclusive', correct AND r.verdict = 'correct', NULL) AS confirmed, -- logged correct and re-run correct; NULL when no re-run settled it
    if(r.verdict <> 'inconclusive', r.verdict = 'correct', correct) AS best_correct, -- by the re-run where it settled it, else by the log
    coalesce(NOT correct AND last_blame IN ('harness', 'environment'), false) AS not_agents_fault, -- it ended on a failure of the harness or the machine
    final_call_id, final_kernel_id,
    if(correct, l.speedup, NULL) AS speedup, -- as logged
    if(r.device IS DISTINCT FROM 'cpu' OR k.backend = 'cpp', r.speedup, NULL) AS rerun_speedup, -- timed on a CPU only for a C++ kernel
    turns, input_tokens, output_tokens, l.seconds, failures,
    last_category, -- of its last failure, even if it went on to pass
    contradicted, -- the log's outcome says one thing and the results of its submissions the other; correct follows the outcome
    r.cause AS rerun_cause -- no_custom_kernel marks a correct re-run that is plain PyTorch
FROM logged l
LEFT JOIN reruns r ON r.transcript_id = l.transcript_id AND r.kernel_id = l.final_kernel_id AND r.is_best
LEFT JOIN kernel_sources k ON k.kernel_id = r.kernel_id;
