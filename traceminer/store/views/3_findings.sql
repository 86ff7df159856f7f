-- Anything that a rule or a re-run noticed, suspicions included.
CREATE OR REPLACE VIEW findings AS
SELECT f.* REPLACE (
    f.is_failure AND NOT EXISTS (
        SELECT 1 FROM rerun_findings r
        WHERE r.is_failure AND r.transcript_id = f.transcript_id AND r.kernel_id = f.kernel_id
            AND if(f.fails_call, r.call_id = f.call_id, f.basis = 'reasoning')
    ) AS is_failure
)
FROM rule_findings f
UNION ALL BY NAME
SELECT * FROM rerun_findings;

-- One failure, under its best-known category.
CREATE OR REPLACE VIEW failures AS
SELECT * FROM findings WHERE is_failure;
