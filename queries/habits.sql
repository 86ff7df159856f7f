-- How often each model repeats an error, regresses, submits untested, or claims a false success or time.
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT model, flag, count(*) AS times, count(DISTINCT transcript_id) AS transcripts
FROM flags JOIN transcripts USING (transcript_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
GROUP BY ALL
ORDER BY model, times DESC, flag;
