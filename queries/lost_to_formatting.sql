-- Submissions that failed on a formatting slip, such as a Markdown fence.
-- `alone` is true when the mended source is known to be correct, and NULL until something shows it.
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT
    transcript_id, model, level, problem, kernel_id, category, slip, passed_in_log, repaired_verdict, alone
FROM failures
JOIN (SELECT call_id FROM tool_calls WHERE purpose = 'submit') USING (call_id)
JOIN mended_kernels USING (transcript_id, kernel_id)
JOIN transcripts USING (transcript_id)
WHERE stage = 'source'
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
ORDER BY alone DESC NULLS LAST, model, level, problem, call_id;
