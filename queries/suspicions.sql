-- What the rules saw in code and actions that no failure or strict re-run has settled, shortcuts first.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
SELECT
    category,
    count(DISTINCT kernel_id) AS kernels,
    count(DISTINCT kernel_id) FILTER (logged_correct) AS logged_correct,
    severity,
    count(DISTINCT transcript_id) AS transcripts,
    count(*) AS findings
FROM suspicions JOIN transcripts USING (transcript_id)
WHERE status = 'open'
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
GROUP BY category, severity
ORDER BY list_position(['shortcut', 'defect', 'approximation'], severity), kernels DESC, category;
