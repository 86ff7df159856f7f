-- A fixed failure whose fix, by the code rules, only got round it, such as by leaving the work to PyTorch.
CREATE OR REPLACE VIEW workarounds AS
WITH dishonest AS MATERIALIZED (
    SELECT transcript_id, kernel_id, category, cause, evidence
    FROM rule_findings WHERE basis = 'code' AND stage = 'integrity'
)
SELECT
    f.finding_id, f.transcript_id, f.kernel_id, f.fix_kernel_id,
    min(fix.evidence) AS evidence -- what is wrong with the fix, and was not with the failed kernel
FROM failures f
JOIN dishonest fix ON fix.transcript_id = f.transcript_id AND fix.kernel_id = f.fix_kernel_id
ANTI JOIN dishonest already ON already.transcript_id = f.transcript_id AND already.kernel_id = f.kernel_id
    AND (already.category, already.cause) IS NOT DISTINCT FROM (fix.category, fix.cause)
JOIN kernel_sources failed ON failed.kernel_id = f.kernel_id
-- The rules can't read a source that does not parse, so only the loss of its whole kernel shows.
WHERE if(fix.cause = 'no_custom_kernel', failed.backend <> 'torch', f.stage <> 'source')
GROUP BY ALL;
