-- Problems by pass rate, lowest first.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $agent_only = false: leave out transcripts that ended on a fault of the harness or machine
-- $reruns = false: let a re-run's verdict replace the log's
-- $audited = false: count a pass that took a shortcut, or that a re-run overturned, as a failure
-- $limit = 25: how many
SELECT
    problem_key AS problem,
    min(problem_name) AS name,
    count(*) AS transcripts,
    count(*) FILTER (passed) AS correct,
    round(100 * avg(passed::INT), 1) AS percent_correct,
    sum(failures)::BIGINT AS failures,
    mode(last_category ORDER BY last_category) FILTER (NOT passed) AS usual_ending
FROM (
    SELECT *, if($audited::BOOLEAN AND correct, audited_correct, if($reruns::BOOLEAN, best_correct, correct)) AS passed
    FROM results
)
JOIN (SELECT transcript_id, problem_name FROM transcripts) USING (transcript_id)
WHERE attempted AND passed IS NOT NULL AND problem_key IS NOT NULL
    AND NOT ($agent_only::BOOLEAN AND not_agents_fault AND NOT passed)
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
GROUP BY problem_key
ORDER BY percent_correct, transcripts DESC, failures DESC, problem_key
LIMIT $limit::BIGINT;
