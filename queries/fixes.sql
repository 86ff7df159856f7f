-- Failures that a changed kernel fixed, with both kernels. `traceminer export fixes` adds the code.
-- A row with `workaround` true is no fix: the later kernel passed by a shortcut, or a re-run failed it.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
SELECT
    finding_id, transcript_id, run, model, level, problem, category, cause, blame, basis, evidence,
    call_id, kernel_id, fix_call_id, fix_kernel_id, turns_to_fix, tokens_to_fix, seconds_to_fix,
    workaround IS NOT NULL AS workaround, explanation
FROM failures JOIN transcripts USING (transcript_id)
WHERE kernel_id <> fix_kernel_id AND scratch IS NOT true
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
ORDER BY transcript_id, turn_index, finding_id;
