-- Each table's and column's comment is also its entry in docs/reference/schema.md.
-- No table has a key or an index: rows arrive in bulk, a whole file to a transaction.

-- Settings of this database, its format version among them.
CREATE TABLE meta (
    key VARCHAR NOT NULL,
    value VARCHAR
);

-- One file that ingest has looked at.
CREATE TABLE files (
    file VARCHAR NOT NULL, -- absolute path
    stamp VARCHAR, -- sizes and times of everything read with it, and the options used
    companions VARCHAR[], -- other paths read with it
    labels JSON, -- the run, model and tags that the user attached
    ingested_at TIMESTAMP -- UTC
);

-- One file or line that ingest left out.
CREATE TABLE skipped (
    file VARCHAR NOT NULL, -- the file on disk
    path VARCHAR, -- the same, or a member of an archive
    line BIGINT,
    kind VARCHAR, -- unrelated (no log), file (unreadable log), record (part of a log) or duplicate
    cause VARCHAR,
    duplicate_of VARCHAR -- the transcript that was kept
);

-- One agent's run on one problem.
CREATE TABLE transcripts (
    transcript_id VARCHAR NOT NULL, -- the same for every record of this run, on any machine
    path VARCHAR,
    format VARCHAR,
    run VARCHAR,
    model VARCHAR,
    level BIGINT,
    problem VARCHAR, -- its number as text, or its name where it has none
    outcome VARCHAR, -- as logged: correct, incorrect, compile_fail, timeout, error or in_progress
    problem_name VARCHAR,
    variant VARCHAR,
    sample BIGINT,
    error VARCHAR, -- what ended the run, when no call or turn carries it
    started_at TIMESTAMP, -- UTC
    ended_at TIMESTAMP, -- UTC
    seconds DOUBLE,
    backend VARCHAR,
    precision VARCHAR,
    tolerance DOUBLE,
    trials BIGINT,
    hardware VARCHAR,
    parent_id VARCHAR, -- the transcript that started this sub-agent
    reference_id VARCHAR, -- its row in problems
    reference_match VARCHAR, -- log, level_and_problem, name or signature
    reference_note VARCHAR, -- why there is no reference; names the candidates when several fit
    whitespace_collapsed BOOLEAN, -- the log lost its indentation
    expects_submission BOOLEAN, -- the log is whole, and its harness wants a kernel
    file VARCHAR, -- its row in files
    fidelity BIGINT, -- of two records of one run, the higher is kept
    rules_version VARCHAR -- the rules and problems that its findings come from
);

-- One label on a transcript, from the log or from --tag.
CREATE TABLE tags (
    transcript_id VARCHAR NOT NULL,
    key VARCHAR,
    value VARCHAR
);

-- One model response.
CREATE TABLE turns (
    transcript_id VARCHAR NOT NULL,
    turn_index BIGINT, -- the log's own number, where it has one
    turn_seconds DOUBLE,
    llm_seconds DOUBLE,
    tool_seconds DOUBLE,
    input_tokens BIGINT, -- cached tokens included
    output_tokens BIGINT,
    is_final BOOLEAN,
    truncated BOOLEAN, -- the provider cut the response short
    error VARCHAR, -- what the provider said in place of a response
    replay_key VARCHAR -- lets a forked log's copy of this response be recognised
);

-- One piece of text.
CREATE TABLE messages (
    transcript_id VARCHAR NOT NULL,
    turn_index BIGINT,
    message_index BIGINT, -- from 0 in the transcript
    kind VARCHAR, -- system, user, reasoning or assistant
    text VARCHAR,
    after_calls BIGINT -- how many of its turn's calls came before it
);

-- One call with its result, or one logged evaluation.
CREATE TABLE tool_calls (
    call_id VARCHAR NOT NULL,
    transcript_id VARCHAR NOT NULL,
    turn_index BIGINT,
    call_index BIGINT, -- from 0 in the transcript
    tool VARCHAR,
    ok BOOLEAN, -- NULL when the log holds no result
    result VARCHAR,
    kernel_id VARCHAR,
    purpose VARCHAR, -- compile, test or submit; NULL for a call that is not about a kernel
    arguments VARCHAR, -- less the kernel's source
    code_path VARCHAR, -- the file that held the kernel
    code_note VARCHAR, -- why the log does not hold enough to know the kernel
    compiled BOOLEAN, -- the harness's own flag
    runtime_ms DOUBLE,
    ref_runtime_ms DOUBLE
);

-- The storage behind kernels, which keeps an undamaged source only once.
CREATE TABLE kernel_sources (
    kernel_id VARCHAR NOT NULL,
    code VARCHAR,
    restoration VARCHAR, -- restored_code of a damaged source
    repaired_code VARCHAR,
    damage VARCHAR,
    other_readings VARCHAR[],
    slip VARCHAR,
    backend VARCHAR
);

-- The first appearance of a kernel in a transcript.
CREATE TABLE kernel_versions (
    transcript_id VARCHAR NOT NULL,
    version_index BIGINT, -- from 0 in the transcript
    kernel_id VARCHAR,
    turn_index BIGINT,
    origin VARCHAR, -- call, file, message or final
    path VARCHAR
);

-- One reference, from a log, --problems or --reference.
CREATE TABLE problems (
    reference_id VARCHAR NOT NULL, -- from its content
    code VARCHAR
);

-- One file found under --problems. Later ingests match against these too.
CREATE TABLE problem_files (
    path VARCHAR NOT NULL,
    reference_id VARCHAR,
    name VARCHAR,
    level BIGINT,
    number VARCHAR,
    variant VARCHAR
);

-- One category, built in or the user's.
CREATE TABLE categories (
    category VARCHAR NOT NULL,
    stage VARCHAR,
    description VARCHAR,
    advice VARCHAR,
    blame VARCHAR -- whose fault it usually is
);

-- What a rule noticed in a log. Query findings and failures, which add the re-runs.
CREATE TABLE rule_findings (
    finding_id VARCHAR NOT NULL,
    transcript_id VARCHAR NOT NULL,
    turn_index BIGINT,
    call_id VARCHAR,
    kernel_id VARCHAR,
    stage VARCHAR,
    category VARCHAR,
    cause VARCHAR,
    basis VARCHAR, -- log, code, reasoning or rerun
    blame VARCHAR, -- agent, harness, environment or unknown
    evidence VARCHAR,
    rule VARCHAR,
    signature VARCHAR, -- the diagnostic with paths, names and numbers masked
    line BIGINT, -- from 1, in the kernel's restored_code
    is_failure BOOLEAN, -- this row stands for its failure, until a re-run outranks it
    fails_call BOOLEAN, -- it is about a call that the log shows as failed
    fixed BOOLEAN, -- false for a workaround; NULL where the log can't tell
    fix_call_id VARCHAR,
    fix_kernel_id VARCHAR,
    turns_to_fix BIGINT,
    tokens_to_fix BIGINT,
    seconds_to_fix DOUBLE,
    cost_tokens DOUBLE, -- its share of the output tokens of the turns from its own to its fix or the end
    cost_seconds DOUBLE -- its share of those turns' time
);

-- One pattern in how the agent worked.
CREATE TABLE flags (
    transcript_id VARCHAR NOT NULL,
    turn_index BIGINT,
    call_id VARCHAR,
    flag VARCHAR,
    evidence VARCHAR
);

-- One re-run of a kernel against a problem.
CREATE TABLE verifications (
    verification_id VARCHAR NOT NULL,
    kernel_id VARCHAR NOT NULL,
    protocol VARCHAR, -- strict or replay
    verdict VARCHAR,
    category VARCHAR, -- NULL when correct
    repaired_verdict VARCHAR, -- what the kernel would have got without its formatting slip
    device VARCHAR, -- the GPU's name, or cpu
    seconds DOUBLE,
    cause VARCHAR,
    reason VARCHAR,
    output VARCHAR, -- the compiler's or Python's own words
    line BIGINT,
    signature VARCHAR,
    built BOOLEAN, -- it parsed, built and loaded
    build_path VARCHAR, -- fast or stock
    harness_gap VARCHAR, -- why the harness's own check would say otherwise
    runs BIGINT,
    unstable BOOLEAN, -- repeated runs disagreed
    max_error DOUBLE,
    tolerance DOUBLE,
    runtime_ms DOUBLE, -- median
    runtime_spread_ms DOUBLE,
    ref_runtime_ms DOUBLE,
    speedup DOUBLE,
    notes VARCHAR[], -- what was not checked, among other things
    reference_id VARCHAR,
    reference_match VARCHAR, -- as in transcripts, or option for --reference
    logged_precision VARCHAR, -- the precision of the transcripts that it speaks for
    logged_tolerance DOUBLE, -- their tolerance
    settings JSON,
    environment JSON, -- versions of torch, CUDA and the compilers
    details JSON,
    command VARCHAR, -- reproduces it
    job_key VARCHAR, -- from the kernel, the reference and the settings
    environment_key VARCHAR,
    verified_at TIMESTAMP -- UTC
);
