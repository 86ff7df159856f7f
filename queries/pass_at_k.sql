-- pass@k by run, model and level: the mean over problems of 1 - C(n - c, k) / C(n, k).
-- n is a problem's samples and c its correct ones. Problems with n < k are counted apart.
-- $k = 1: samples drawn
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $agent_only = false: leave out transcripts that ended on a fault of the harness or machine
-- $reruns = false: let a re-run's verdict replace the log's
-- $audited = false: count a pass that took a shortcut, or that a re-run overturned, as a failure
-- $unevaluated = true: a problem that a KernelBench run never evaluated fails, as in its own scripts
WITH problems AS (
    SELECT
        run, model, level,
        count(*) AS n,
        count(*) FILTER (passed) AS c,
        if($k::BIGINT >= 1, $k::BIGINT, error('k must be at least 1')) AS k
    FROM (
        SELECT *, if($audited::BOOLEAN AND correct, audited_correct, if($reruns::BOOLEAN, best_correct, correct)) AS passed
        FROM results
    )
    WHERE passed IS NOT NULL AND problem_key IS NOT NULL
        AND NOT ($agent_only::BOOLEAN AND not_agents_fault AND NOT passed)
        AND ($run IS NULL OR run = $run)
        AND ($model IS NULL OR model = $model)
        AND ($level IS NULL OR level = $level::BIGINT)
    GROUP BY run, model, level, problem_key
), counts AS (
    SELECT
        run, model, level, k,
        count(*) FILTER (n >= k) AS problems,
        count(*) FILTER (n < k) AS too_few_samples,
        sum(CASE
            WHEN n < k THEN NULL
            WHEN c = 0 THEN 0
            WHEN n - c < k THEN 1
            ELSE 1 - exp(lgamma(n - c + 1) - lgamma(n - c - k + 1) - lgamma(n + 1) + lgamma(n - k + 1))
        END) AS solved
    FROM problems
    GROUP BY ALL
)
SELECT
    c.run, c.model, c.level, k,
    c.problems + coalesce(u.unevaluated, 0) AS problems,
    too_few_samples,
    round(solved / (c.problems + coalesce(u.unevaluated, 0)), 4) AS pass_at_k,
    coalesce(u.unevaluated, 0) AS unevaluated
FROM counts c
LEFT JOIN (FROM unevaluated_problems WHERE $unevaluated::BOOLEAN AND NOT $agent_only::BOOLEAN) u
    ON u.run IS NOT DISTINCT FROM c.run AND u.model IS NOT DISTINCT FROM c.model
    AND u.level IS NOT DISTINCT FROM c.level
ORDER BY c.run, c.model, c.level;
