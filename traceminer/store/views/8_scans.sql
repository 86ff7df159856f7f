-- How many messages, calls, results and kernels one transcript has, to tell when its log has grown.
CREATE OR REPLACE VIEW transcript_sizes AS
SELECT transcript_id, sum(size)::BIGINT AS log_size
FROM (
    SELECT transcript_id, 0 AS size FROM transcripts
    UNION ALL SELECT transcript_id, 1 FROM messages
    UNION ALL SELECT transcript_id, if(ok IS NULL, 1, 2) FROM tool_calls
    UNION ALL SELECT transcript_id, 1 FROM kernel_versions
)
GROUP BY transcript_id;

-- One scanner's answer on one transcript or failure, from the question and model last used under its name. It is an opinion, and no other table depends on it.
CREATE OR REPLACE VIEW scans AS
WITH in_use AS (
    SELECT scanner, scanner_version, llm FROM scan_answers
    QUALIFY row_number() OVER (PARTITION BY scanner ORDER BY scanned_at DESC, scan_id) = 1
)
SELECT
    a.* EXCLUDE (scan_id, log_size),
    try_cast(answer AS DOUBLE) AS number, -- the answer, where it is a number
    shown < 1 AS cut, -- the model did not see the whole view
    a.log_size <> sizes.log_size AS stale -- the log has grown or shrunk since; scan again
FROM scan_answers a
JOIN transcript_sizes sizes ON sizes.transcript_id = a.transcript_id
JOIN in_use ON in_use.scanner = a.scanner AND in_use.scanner_version = a.scanner_version
    AND in_use.llm IS NOT DISTINCT FROM a.llm
QUALIFY row_number() OVER (
    PARTITION BY a.scanner, a.transcript_id, failure ORDER BY scanned_at DESC, scan_id
) = 1;
