-- KernelBench's fast_p: the share of samples that are correct and more than p times as fast.
-- Where some correct samples have no speed-up, fast_p is NULL and the truth lies in the range.
-- KernelBench logs no reference times: ingest its results/timing/HARDWARE/baseline_time_torch.json.
-- $p = 1: the speed-up to beat
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $agent_only = false: leave out transcripts that ended on a fault of the harness or machine
-- $reruns = false: let a re-run's verdict replace the log's
-- $audited = false: count a pass that took a shortcut, or that a re-run overturned, as a failure
-- $unevaluated = true: a problem that a KernelBench run never evaluated fails, as in its own scripts
WITH counts AS (
    SELECT
        run, model, level,
        count(*) AS samples,
        count(*) FILTER (passed) AS correct,
        count(*) FILTER (passed AND ($p::DOUBLE <= 0 OR gain > $p::DOUBLE)) AS fast,
        count(*) FILTER (passed AND $p::DOUBLE > 0 AND gain IS NULL) AS untimed
    FROM (
        SELECT
            *,
            if($audited::BOOLEAN AND correct, audited_correct, if($reruns::BOOLEAN, best_correct, correct)) AS passed,
            if($reruns::BOOLEAN, coalesce(rerun_speedup, speedup), speedup) AS gain
        FROM results
    )
    WHERE attempted AND passed IS NOT NULL
        AND NOT ($agent_only::BOOLEAN AND not_agents_fault AND NOT passed)
        AND ($run IS NULL OR run = $run)
        AND ($model IS NULL OR model = $model)
        AND ($level IS NULL OR level = $level::BIGINT)
    GROUP BY ALL
), padded AS (
    -- An unevaluated problem weighs as many samples as the others have.
    SELECT c.*, coalesce(round(u.unevaluated * samples / nullif(u.evaluated, 0)), 0)::BIGINT AS unevaluated
    FROM counts c
    LEFT JOIN (FROM unevaluated_problems WHERE $unevaluated::BOOLEAN AND NOT $agent_only::BOOLEAN) u
        ON u.run IS NOT DISTINCT FROM c.run AND u.model IS NOT DISTINCT FROM c.model
        AND u.level IS NOT DISTINCT FROM c.level
)
SELECT
    * EXCLUDE (unevaluated),
    if(untimed = 0, round(fast / samples, 4), NULL) AS fast_p,
    round(fast / samples, 4) AS at_least,
    round((fast + untimed) / samples, 4) AS at_most,
    unevaluated
FROM (SELECT * REPLACE (samples + unevaluated AS samples) FROM padded)
ORDER BY run, model, level;
