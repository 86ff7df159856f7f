-- Each shortcut that a rule or a re-run found, less those that a strict re-run cleared. Plain PyTorch comes last.
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT model, level, problem, category, cause, basis, evidence, transcript_id, kernel_id, line
FROM findings
JOIN transcripts USING (transcript_id)
ANTI JOIN (FROM suspicions WHERE status IN ('cleared', 'confirmed')) USING (finding_id)
WHERE severity = 'shortcut'
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
ORDER BY cause IS NOT DISTINCT FROM 'no_custom_kernel', model, level, TRY_CAST(problem AS BIGINT), problem, finding_id;
