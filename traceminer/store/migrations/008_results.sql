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
