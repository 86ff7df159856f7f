-- Turns, tokens, time and money spent from each failure to its fix or the end. No turn is counted twice.
-- The sums cover only the failures whose log records them. input_tokens leaves out cached_tokens.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
SELECT
    category,
    count(*) AS failures,
    count(cost_tokens) AS with_tokens,
    round(sum(cost_tokens))::BIGINT AS output_tokens,
    count(cost_seconds) AS with_time,
    round(sum(cost_seconds), 1) AS seconds,
    round(sum(cost_turns), 1) AS turns,
    round(sum(cost_input_tokens))::BIGINT AS input_tokens,
    round(sum(cost_cached_tokens))::BIGINT AS cached_tokens,
    count(failures.cost_usd) AS with_usd,
    round(sum(failures.cost_usd), 4) AS usd
FROM failures JOIN transcripts USING (transcript_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
GROUP BY ALL
ORDER BY output_tokens DESC NULLS LAST, failures DESC, category;
