-- Single failures with their evidence, the commonest kinds first and one of each before a second.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
-- $limit = 20: how many
SELECT
    transcript_id, turn_index, kernel_id, line, model, level, problem,
    category, cause, basis, blame, evidence, explanation
FROM failures JOIN transcripts USING (transcript_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
ORDER BY
    row_number() OVER (PARTITION BY signature ORDER BY finding_id),
    count(*) OVER (PARTITION BY signature) DESC,
    finding_id
LIMIT $limit::BIGINT;
