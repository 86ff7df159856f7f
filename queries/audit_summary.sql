-- How many logged verdicts were re-run, and with what result.
-- It counts the calls whose kernel is in the log, those with no logged result too.
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT
    coalesce(agreement, 'not re-run') AS agreement,
    count(*) AS calls,
    count(DISTINCT c.kernel_id) AS kernels
FROM checks c
JOIN transcripts USING (transcript_id)
LEFT JOIN audits USING (call_id)
WHERE c.kernel_id IS NOT NULL
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
GROUP BY ALL
ORDER BY calls DESC, agreement;
