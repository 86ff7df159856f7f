-- One distinct source.
CREATE OR REPLACE VIEW kernels AS
SELECT
    kernel_id, -- from its content
    code, -- as logged
    if(damage IS NULL, code, restoration) AS restored_code, -- as the agent sent it; NULL if damage to the log can't be undone
    repaired_code, -- the agent's formatting slip mended too; NULL if there is none
    damage, -- what the log did to it: collapsed or cut
    coalesce(restoration <> code, false) AS restored, -- restored_code differs from code
    len(other_readings) > 0 AS ambiguous, -- another restoration was plausible
    other_readings, -- those other restorations
    slip, -- what repaired_code mends
    backend -- cuda, cpp, triton or torch
FROM kernel_sources;

-- One call that claims something of a kernel's build or results. A passed static check claims neither.
CREATE OR REPLACE VIEW checks AS
SELECT * FROM tool_calls
WHERE purpose IS NOT NULL
    AND NOT (purpose = 'compile' AND ok IS NOT false AND regexp_matches(tool, 'static|lint|syntax', 'i'));
