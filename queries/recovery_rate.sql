-- How often each category was fixed later in its transcript, and what the fix took.
-- percent_fixed is over the failures for which the log can tell. percent_of_retried leaves out
-- those after which the agent had no other try, as in every single-shot run. A workaround is not a fix.
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $problem: only this problem
-- $blame: only agent, harness, environment or unknown
-- $category: only this category
SELECT
    category,
    count(*) AS failures,
    count(fixed) AS known,
    count(*) FILTER (fixed) AS fixed,
    round(100 * avg(fixed::INT), 1) AS percent_fixed,
    count(fixed) FILTER (fixed OR call_index < last_try) AS retried,
    round(100 * avg(fixed::INT) FILTER (fixed OR call_index < last_try), 1) AS percent_of_retried,
    median(turns_to_fix) AS median_turns,
    median(tokens_to_fix) AS median_tokens,
    round(median(seconds_to_fix), 1) AS median_seconds,
    count(workaround) AS workarounds
FROM failures JOIN transcripts USING (transcript_id)
LEFT JOIN (
    SELECT call_id, call_index, max(call_index) OVER (PARTITION BY transcript_id) AS last_try
    FROM tool_calls WHERE purpose IS NOT NULL
) USING (call_id)
WHERE ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
    AND ($problem IS NULL OR $problem IN (problem, problem_name))
    AND ($blame IS NULL OR blame = $blame)
    AND ($category IS NULL OR category = $category)
GROUP BY ALL
ORDER BY failures DESC, category;
