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
                runtime_ms: runtime_ms,
                speedup: coalesce(claimed_speedup, ref_runtime_ms / nullif(runtime_ms, 0))},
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
), baseline AS (
    -- A file that the user named comes first. Two that fit equally well and differ give nothing.
    SELECT transcript_id, if(min(runtime_ms) = max(runtime_ms), min(runtime_ms), NULL) AS runtime_ms
    FROM (
        SELECT transcript_id, b.runtime_ms FROM transcripts t JOIN baselines b USING (level, problem)
        WHERE t.variant IS NULL AND (b.chosen OR b.hardware = t.hardware)
            AND coalesce(contains(t.problem_name, b.problem_name), true)
        QUALIFY rank() OVER (
            PARTITION BY transcript_id ORDER BY b.chosen DESC, b.hardware IS DISTINCT FROM t.hardware
        ) = 1
    ) GROUP BY ALL
), logged AS (
    SELECT
        t.transcript_id, t.run, t.model, t.level, t.variant, t.problem, t.outcome,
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
        coalesce(c.last.speedup, b.runtime_ms / nullif(c.last.runtime_ms, 0)) AS speedup,
        coalesce(s.turns, 0) AS turns, s.input_tokens, s.output_tokens,
        coalesce(t.seconds, s.seconds) AS seconds,
        coalesce(f.failures, 0) AS failures, f.last.category AS last_category, f.last.blame AS last_blame
    FROM transcripts t
    LEFT JOIN calls c USING (transcript_id)
    LEFT JOIN versions v USING (transcript_id)
    LEFT JOIN spent s USING (transcript_id)
    LEFT JOIN failed f USING (transcript_id)
    LEFT JOIN baseline b USING (transcript_id)
), shortcuts AS (
    SELECT
        transcript_id,
        bool_or(basis = 'actions' OR (kernel_id IS NULL AND call_id IS NULL)) AS in_transcript,
        list(kernel_id) AS kernels
    FROM rule_findings
    ANTI JOIN (FROM suspicions WHERE status = 'cleared' AND basis = 'code') USING (finding_id)
    WHERE severity = 'shortcut' GROUP BY ALL
)
SELECT
    l.transcript_id, run, model, level, variant, problem,
    problem_key, -- the same for every transcript on this problem and for no other; NULL when the log does not say which it is
    outcome,
    attempted, -- it holds a kernel or a build or test, or was scored in a run that wanted one
    CASE WHEN NOT attempted THEN NULL WHEN correct OR any_built THEN true WHEN any_result OR NOT correct THEN false END AS built, -- any attempt built, by the log
    correct, -- by the log; NULL when it does not say
    r.verdict AS rerun_verdict, -- of the final kernel
    if(r.verdict <> 'inconclusive', correct AND r.verdict = 'correct', NULL) AS confirmed, -- logged correct and re-run correct; NULL when no re-run settled it
    if(r.verdict <> 'inconclusive', r.verdict = 'correct', correct) AS best_correct, -- by the re-run where it settled it, else by the log
    coalesce(NOT correct AND last_blame IN ('harness', 'environment'), false) AS not_agents_fault, -- it ended on a failure of the harness or the machine
    final_call_id, final_kernel_id,
    if(correct, l.speedup, NULL) AS speedup, -- as logged, or else against a baseline file
    if(r.device IS DISTINCT FROM 'cpu' OR k.backend = 'cpp', r.speedup, NULL) AS rerun_speedup, -- timed on a CPU only for a C++ kernel
    turns, input_tokens, output_tokens, l.seconds, failures,
    last_category, -- of its last failure, even if it went on to pass
    contradicted, -- the log's outcome says one thing and the results of its submissions the other; correct follows the outcome
    r.cause AS rerun_cause, -- no_custom_kernel marks a correct re-run that is plain PyTorch
    correct AND NOT coalesce(
        r.verdict NOT IN ('correct', 'inconclusive') OR r.severity = 'shortcut' OR s.in_transcript
        OR list_contains(s.kernels, final_kernel_id),
        false
    ) AS audited_correct -- logged correct, with no shortcut that a re-run has not cleared, and not overturned by a re-run
FROM logged l
JOIN problem_keys USING (transcript_id)
LEFT JOIN shortcuts s USING (transcript_id)
LEFT JOIN reruns r ON r.transcript_id = l.transcript_id AND r.kernel_id = l.final_kernel_id AND r.is_best
LEFT JOIN kernel_sources k ON k.kernel_id = r.kernel_id;

-- How many of the problems that a run set out to solve have no verdict. KernelBench fails these.
CREATE OR REPLACE VIEW unevaluated_problems AS
SELECT
    run, model, level,
    count(DISTINCT problem) FILTER (outcome IS NOT NULL) AS evaluated,
    greatest(0, max(planned_problems) - evaluated) AS unevaluated
FROM transcripts
GROUP BY ALL HAVING max(planned_problems) IS NOT NULL;
