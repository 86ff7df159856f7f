ALTER TABLE files ADD COLUMN fingerprint VARCHAR; -- from its name, time and content; recognises it after a move

-- DuckDB 2 stores if() in a view as a call, but to DuckDB 1 it is syntax, and no function.
CREATE MACRO "if"(test, yes, no) AS CASE WHEN test THEN yes ELSE no END;

ALTER TABLE turns ADD COLUMN cached_input_tokens BIGINT; -- the part of input_tokens that was read from a cache
ALTER TABLE turns ADD COLUMN cost_usd DOUBLE; -- as logged
ALTER TABLE transcripts ADD COLUMN cost_usd DOUBLE; -- as logged for the whole run, or else the sum of its turns

ALTER TABLE rule_findings ADD COLUMN severity VARCHAR; -- shortcut, defect, approximation or note
ALTER TABLE verifications ADD COLUMN severity VARCHAR; -- shortcut, defect or approximation; NULL when there is nothing to rank
ALTER TABLE verifications ADD COLUMN blame VARCHAR; -- NULL for the category's usual one
ALTER TABLE verifications ADD COLUMN problem_weaknesses VARCHAR[]; -- what lets a wrong kernel pass, or a right one fail, on this problem; NULL when it was not probed
ALTER TABLE verifications ADD COLUMN sizes JSON; -- each size's verdict and times; the view verification_sizes has them as rows
ALTER TABLE problems ADD COLUMN format VARCHAR DEFAULT 'kernelbench'; -- kernelbench, sol_execbench, gpu_mode, task_folder or the user's own

ALTER TABLE rule_findings ADD COLUMN explanation VARCHAR; -- one plain sentence on why it failed
ALTER TABLE rule_findings ADD COLUMN workaround VARCHAR; -- why the pass in fix_call_id is no fix; NULL for a real fix
ALTER TABLE rule_findings ADD COLUMN scratch BOOLEAN; -- a probe or another script failed, and not the solution
ALTER TABLE rule_findings ADD COLUMN cost_turns DOUBLE; -- its share of the turns from its own to its fix or the end
ALTER TABLE rule_findings ADD COLUMN cost_input_tokens DOUBLE; -- its share of their input tokens that were not cached
ALTER TABLE rule_findings ADD COLUMN cost_cached_tokens DOUBLE; -- its share of their cached input tokens
ALTER TABLE rule_findings ADD COLUMN cost_usd DOUBLE; -- its share of their cost in money

-- What one model's tokens cost, from `traceminer prices`.
CREATE TABLE prices (
    model VARCHAR NOT NULL,
    input DOUBLE, -- US dollars a million input tokens that are not cached
    cached_input DOUBLE, -- the same for cached ones
    output DOUBLE -- the same for output tokens
);

ALTER TABLE transcripts ADD COLUMN planned_problems BIGINT; -- how many problems of this level its run set out to solve, where the log says
ALTER TABLE tool_calls ADD COLUMN claimed_speedup DOUBLE; -- where the log gives a speed-up but not one pair of times; over several sizes, the geometric mean

-- One reference's time in a KernelBench baseline file.
CREATE TABLE baselines (
    file VARCHAR NOT NULL,
    level BIGINT,
    problem VARCHAR, -- its number
    problem_name VARCHAR,
    hardware VARCHAR,
    runtime_ms DOUBLE,
    chosen BOOLEAN -- the file was named as a PATH, so it also serves runs on other hardware
);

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

-- DuckDB cannot alter a table whose rows the same transaction has changed, so updates come last.
UPDATE rule_findings SET severity = CASE
    WHEN blame IN ('harness', 'environment') THEN 'note'
    WHEN category IN ('activation_approximation', 'reduced_precision') THEN 'approximation'
    WHEN stage = 'integrity' AND category <> 'policy_violation' THEN 'shortcut'
    ELSE 'defect'
END;
UPDATE verifications SET severity = CASE
    WHEN verdict = 'invalid' OR cause = 'no_custom_kernel' THEN 'shortcut'
    WHEN verdict IN ('correct', 'inconclusive') THEN NULL
    WHEN category = 'false_mismatch' THEN 'note'
    WHEN category IN ('activation_approximation', 'reduced_precision') THEN 'approximation'
    ELSE 'defect'
END;

-- Format 1 worked its workarounds out in a view, and counted them as fixed.
UPDATE rule_findings f
SET fixed = false, workaround = found.evidence, turns_to_fix = NULL, tokens_to_fix = NULL, seconds_to_fix = NULL
FROM (
    SELECT f.finding_id, min(fix.evidence) AS evidence
    FROM rule_findings f
    JOIN rule_findings fix ON fix.transcript_id = f.transcript_id AND fix.kernel_id = f.fix_kernel_id
        AND fix.basis = 'code' AND fix.stage = 'integrity'
    ANTI JOIN rule_findings already ON already.transcript_id = f.transcript_id AND already.kernel_id = f.kernel_id
        AND already.basis = 'code' AND (already.category, already.cause) IS NOT DISTINCT FROM (fix.category, fix.cause)
    JOIN kernel_sources failed ON failed.kernel_id = f.kernel_id
    WHERE if(fix.cause = 'no_custom_kernel', failed.backend <> 'torch', f.stage <> 'source')
    GROUP BY ALL
) found
WHERE f.finding_id = found.finding_id;
