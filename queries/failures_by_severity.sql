-- How many failures are shortcuts, defects, approximations, or notes that are not the agent's doing.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
SELECT severity, count(*) AS failures, count(DISTINCT transcript_id) AS transcripts
FROM failures JOIN transcripts USING (transcript_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
GROUP BY severity
ORDER BY list_position(['shortcut', 'defect', 'approximation', 'note'], severity);
