-- Outcomes by model and level, with and without faults that were not the agent's.
-- Rates are over the transcripts whose log gives a verdict.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $audited = false: count a pass that took a shortcut, or that a re-run overturned, as a failure
SELECT
    model, level,
    count(*) AS attempted,
    count(*) FILTER (built) AS built,
    count(correct) AS with_verdict,
    count(*) FILTER (correct) AS correct,
    round(100 * avg(correct::INT), 1) AS percent_correct,
    count(*) FILTER (not_agents_fault) AS not_agents_fault,
    round(100 * avg(correct::INT) FILTER (NOT not_agents_fault), 1) AS percent_without_those,
    count(confirmed) AS rerun,
    count(*) FILTER (confirmed) AS confirmed,
    count(*) FILTER (confirmed AND rerun_cause = 'no_custom_kernel') AS confirmed_without_kernel,
    count(*) FILTER (contradicted) AS contradicted,
    count(*) FILTER (audited_correct) AS audited_correct
FROM (SELECT * REPLACE (if($audited::BOOLEAN, audited_correct, correct) AS correct) FROM results)
WHERE attempted
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
GROUP BY ALL
ORDER BY model, level;
