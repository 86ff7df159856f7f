-- Logged speed-ups beside the re-run's, the most overstated first.
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT
    model, level, problem, round(logged_speedup, 2) AS logged_speedup, round(speedup, 2) AS speedup,
    agreement, s.hardware, device, kernel_id, transcript_id
FROM speedup_claims s JOIN transcripts USING (transcript_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
ORDER BY agreement = 'inconclusive', s.logged_speedup / s.speedup DESC, call_id;
