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
