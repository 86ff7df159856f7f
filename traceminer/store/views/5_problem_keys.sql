-- Which problem a transcript is about. Query results, which has the same problem_key.
CREATE OR REPLACE VIEW problem_keys AS
WITH contents AS (
    -- A reference quoted in a prompt is the file on disk, whatever its comments and layout.
    SELECT reference_id, if(
        format = 'kernelbench',
        md5(regexp_replace(code, '(?s)""".*?"""|#[^\n]*|\s', '', 'g'))[:16],
        reference_id
    ) AS content
    FROM problems
), logged AS (
    SELECT
        transcript_id, run, level, content,
        if(problem IS NULL, NULL, concat_ws('/', 'L' || level, variant, problem)) AS label,
        -- 12_Gemm_ReLU.py and gemm-relu are one name. level1-problem-12 is none.
        nullif(regexp_replace(
            lower(problem_name), '^.*level[_-]?\d.*$|^.*/|^\d+$|\.py$|\b\d+_|[^\pL\d]', '', 'g'
        ), '') AS name,
        -- A bare row number means something only within its data set.
        level IS NULL AND regexp_full_match(problem, '(?i)(sample|task|problem|id|[pq])?[-_ ]?\d+') AS bare,
        coalesce(dataset, run, file) AS scope,
        -- Benchmarks reuse each other's levels and numbers. Only a harness's own format says which it is.
        coalesce(dataset, nullif(regexp_extract(format, '^popcorn_|^kernelbench$'), ''), run, file) AS benchmark
    FROM transcripts
    LEFT JOIN contents USING (reference_id)
    LEFT JOIN (
        SELECT transcript_id, min(value) AS dataset FROM tags WHERE key = 'dataset' GROUP BY ALL
    ) USING (transcript_id)
), within_runs AS (
    SELECT * REPLACE (
        coalesce(content, if(label IS NOT NULL AND min(content) OVER same = max(content) OVER same,
            min(content) OVER same, NULL)) AS content
    ) FROM logged WINDOW same AS (PARTITION BY label, scope, name)
), labelled AS (
    SELECT transcript_id, name, content, benchmark, CASE
        -- A log that gives no level takes the label under which other logs have its reference.
        WHEN level IS NULL AND content IS NOT NULL
            AND min(label) FILTER (level IS NOT NULL) OVER same = max(label) FILTER (level IS NOT NULL) OVER same
            THEN min(label) FILTER (level IS NOT NULL) OVER same
        WHEN label IS NULL AND content IS NOT NULL
            THEN if(min(label) OVER same = max(label) OVER same, min(label) OVER same, content)
        WHEN bare AND content IS NULL AND name IS NULL THEN scope || '/' || label
        ELSE label
    END AS label
    FROM within_runs WINDOW same AS (PARTITION BY content)
), named AS (
    -- A log with a name takes its reference from the others with that label and name, where they all agree.
    SELECT * REPLACE (
        coalesce(content, if(name IS NOT NULL AND min(content) OVER same = max(content) OVER same,
            min(content) OVER same, NULL)) AS content
    ) FROM labelled WINDOW same AS (PARTITION BY label, name)
), identified AS (
    -- A label alone says that two logs share a problem only within one benchmark.
    SELECT transcript_id, label, coalesce(
        content,
        CASE
            WHEN min(name) OVER same <> max(name) OVER same THEN name
            WHEN min(content) OVER same = max(content) OVER same THEN min(content) OVER same
            ELSE min(name) OVER same
        END,
        'unknown'
    ) AS identity
    FROM named WINDOW same AS (PARTITION BY label, benchmark)
)
SELECT
    transcript_id,
    label || if(min(identity) OVER same = max(identity) OVER same, '', '#' || identity) AS problem_key
FROM identified WINDOW same AS (PARTITION BY label);
