-- Every answer that a scanner gave, kept so that none is paid for twice. Query scans.
CREATE TABLE scan_answers (
    scan_id VARCHAR NOT NULL,
    transcript_id VARCHAR NOT NULL,
    scanner VARCHAR NOT NULL,
    answer VARCHAR, -- yes or no, a label, a number or text; NULL when there is none
    explanation VARCHAR,
    quotes VARCHAR[],
    grounded BOOLEAN, -- it has a quote, and every quote is in the transcript
    error VARCHAR, -- why there is no answer
    quote_found BOOLEAN[], -- for each quote, whether it is in the transcript
    quote_turns BIGINT[], -- for each quote, its turn_index
    quote_calls BIGINT[], -- for each quote, its call_index
    failure VARCHAR, -- which failure was asked about; NULL for the whole transcript
    call_id VARCHAR, -- of that failure
    turn_index BIGINT, -- of that failure, or else of the first quote that was found
    question VARCHAR,
    llm VARCHAR, -- the model whose opinion this is; NULL for a Python scanner
    scanner_version VARCHAR NOT NULL, -- from the question, or from the Python file
    context_tokens BIGINT, -- the context that the view had to fit
    shown DOUBLE, -- the share of the view that fitted
    prompt_tokens BIGINT, -- as the server counted them; NULL for a copy of a kept answer
    completion_tokens BIGINT,
    log_size BIGINT, -- as in transcript_sizes, when it was scanned
    answer_key VARCHAR NOT NULL, -- from scanner_version, llm, the log's content and the failure
    scanned_at TIMESTAMP -- UTC
);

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
