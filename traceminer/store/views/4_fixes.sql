-- A failure that a later pass only got round: by a shortcut, or with a kernel that a re-run failed. It is not fixed.
CREATE OR REPLACE VIEW workarounds AS
SELECT
    finding_id, transcript_id, kernel_id, fix_kernel_id,
    workaround AS evidence -- why the pass is no fix
FROM failures WHERE workaround IS NOT NULL;

-- A failure of the agent's solution beside the changed kernel that fixed it. Examples and exports come from here.
CREATE OR REPLACE VIEW fix_pairs AS
WITH faulted AS (
    SELECT
        transcript_id, kernel_id AS fix_kernel_id,
        bool_or(severity = 'shortcut') AS has_shortcut,
        bool_or(is_failure AND blame = 'agent') AS failed
    FROM findings GROUP BY ALL
), passed AS (
    SELECT DISTINCT transcript_id, kernel_id AS fix_kernel_id, true AS passed
    FROM tool_calls WHERE ok AND purpose <> 'compile'
), verdicts AS (
    SELECT transcript_id, kernel_id, verdict FROM reruns WHERE is_best
)
SELECT
    finding_id, f.transcript_id, stage, category, cause, blame, basis, evidence, explanation, line,
    f.call_id, f.kernel_id, fix_call_id, f.fix_kernel_id, turns_to_fix, tokens_to_fix, seconds_to_fix,
    c.purpose AS fix_check, -- compile, test or submit: the check that the fix passed
    coalesce(has_shortcut, false) AS fix_has_shortcut, -- one that the failed kernel had too, such as being plain PyTorch
    later.verdict AS fix_verdict, -- of the fixed kernel's re-run
    CASE
        WHEN later.verdict <> 'inconclusive' THEN later.verdict = 'correct'
        WHEN failed THEN false
        ELSE passed
    END AS fix_correct, -- the fixed kernel is right, by its re-run or else the log; NULL if it was only built
    coalesce(later.verdict = 'correct' AND earlier.verdict NOT IN ('correct', 'inconclusive'), false) AS proved -- re-runs failed the one kernel and passed the other
FROM failures f
JOIN tool_calls c ON c.call_id = f.fix_call_id
LEFT JOIN faulted ON (faulted.transcript_id, faulted.fix_kernel_id) = (f.transcript_id, f.fix_kernel_id)
LEFT JOIN passed ON (passed.transcript_id, passed.fix_kernel_id) = (f.transcript_id, f.fix_kernel_id)
LEFT JOIN verdicts earlier ON earlier.transcript_id = f.transcript_id AND earlier.kernel_id = f.kernel_id
LEFT JOIN verdicts later ON later.transcript_id = f.transcript_id AND later.kernel_id = f.fix_kernel_id
WHERE fixed AND f.kernel_id <> f.fix_kernel_id AND blame = 'agent'
    AND scratch IS NOT true;

-- A kernel with a formatting slip, such as a Markdown fence, and what is known of it without the slip.
CREATE OR REPLACE VIEW mended_kernels AS
WITH mended AS MATERIALIZED (
    SELECT transcript_id, kernel_id, slip, repaired_code
    FROM kernel_versions JOIN kernel_sources USING (kernel_id) WHERE repaired_code IS NOT NULL
), passed AS (
    SELECT DISTINCT transcript_id, mended.kernel_id
    FROM mended
    JOIN tool_calls c USING (transcript_id)
    JOIN kernels tested ON tested.kernel_id = c.kernel_id
    WHERE c.ok AND c.purpose <> 'compile'
        AND trim(tested.restored_code, E' \n') = trim(mended.repaired_code, E' \n')
)
SELECT
    transcript_id, kernel_id, slip,
    passed.kernel_id IS NOT NULL AS passed_in_log, -- the same source without the slip passed a test
    r.repaired_verdict,
    CASE
        WHEN r.repaired_verdict <> 'inconclusive' THEN r.repaired_verdict = 'correct'
        WHEN passed_in_log THEN true
    END AS alone -- the slip is all that is wrong; NULL until something shows it
FROM mended
LEFT JOIN passed USING (transcript_id, kernel_id)
LEFT JOIN (FROM reruns WHERE is_best) r USING (transcript_id, kernel_id);
