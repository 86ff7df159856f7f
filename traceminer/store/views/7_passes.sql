-- One kernel that the log of one transcript passed. Query passes, which adds the doubts about it.
CREATE OR REPLACE VIEW logged_passes AS
SELECT
    transcript_id || '-' || coalesce(kernel_id, 'unknown') AS pass_id,
    transcript_id, kernel_id,
    arg_max(call_id, call_index) AS call_id,
    max(call_index) AS call_index,
    bool_or(is_final) AS is_final
FROM (
    SELECT transcript_id, kernel_id, call_id, call_index, false AS is_final
    FROM checks WHERE ok AND purpose <> 'compile'
    UNION ALL
    SELECT r.transcript_id, final_kernel_id, c.call_id, c.call_index, true
    FROM results r LEFT JOIN tool_calls c ON c.call_id = r.final_call_id
    WHERE attempted AND correct
)
GROUP BY transcript_id, kernel_id;

-- One reason to distrust a logged pass.
CREATE OR REPLACE VIEW doubts AS
WITH unsettled AS (
    SELECT f.*, made.call_index AS made_at
    FROM findings f
    LEFT JOIN suspicions s USING (finding_id)
    LEFT JOIN tool_calls made ON made.call_id = f.call_id
    WHERE coalesce(s.status IN ('open', 'confirmed'), f.basis <> 'rerun' AND f.severity = 'shortcut')
)
SELECT
    pass_id, p.transcript_id, p.kernel_id,
    coalesce(r.severity, 'defect') AS severity, -- note where it says nothing against the kernel itself
    'rerun' AS basis,
    coalesce(r.category, if(r.cause = 'no_custom_kernel', 'kernel_not_used', NULL)) AS category,
    concat_ws(
        ' ', nullif(r.reason, ''),
        if(r.verdict = 'correct' AND r.cause = 'no_custom_kernel', 'PyTorch does all the work: it has no custom kernel.', NULL),
        r.harness_gap
    ) AS reason,
    NULL::VARCHAR AS finding_id -- where the reason is a rule's finding
FROM logged_passes p JOIN reruns r USING (transcript_id, kernel_id)
WHERE r.is_best AND (r.verdict NOT IN ('correct', 'inconclusive') OR r.severity = 'shortcut')
UNION ALL
SELECT pass_id, p.transcript_id, p.kernel_id, coalesce(f.severity, 'note'), f.basis, f.category, f.evidence, f.finding_id
FROM logged_passes p JOIN unsettled f USING (transcript_id)
-- An action taints the passes after it, whatever their kernel.
WHERE if(
    f.basis = 'actions' OR (f.kernel_id IS NULL AND f.call_id IS NULL),
    p.is_final OR p.call_index >= f.made_at,
    p.kernel_id = f.kernel_id
)
UNION ALL
SELECT pass_id, transcript_id, kernel_id, 'note', 'log', NULL, 'The log''s outcome is correct, but its own submission failed.', NULL
FROM logged_passes JOIN results USING (transcript_id) WHERE is_final AND contradicted
UNION ALL
SELECT DISTINCT
    pass_id, transcript_id, kernel_id, 'note', 'rerun', NULL,
    format('The log claims a speed-up of {:.2f}x on {}, and the re-run measured {:.2f}x on {}.', logged_speedup, hardware, speedup, device),
    NULL
FROM logged_passes JOIN speedup_claims USING (transcript_id, kernel_id) WHERE agreement = 'overstated'
UNION ALL
SELECT pass_id, p.transcript_id, p.kernel_id, 'note', 'log', NULL, g.evidence, NULL
FROM flags g JOIN tool_calls c USING (call_id)
JOIN logged_passes p ON p.transcript_id = c.transcript_id AND p.kernel_id IS NOT DISTINCT FROM c.kernel_id
WHERE g.flag = 'impossible_time';

-- One kernel that one transcript's log passed, however many times, with the gravest doubt about it.
CREATE OR REPLACE VIEW passes AS
WITH gravest AS (
    FROM doubts QUALIFY row_number() OVER (
        PARTITION BY pass_id
        ORDER BY list_position(['shortcut', 'defect', 'approximation', 'note'], severity), basis <> 'rerun', finding_id, reason
    ) = 1
)
SELECT
    p.pass_id, p.transcript_id,
    p.kernel_id, -- NULL when the log does not hold the source
    p.call_id, -- the last call that passed it
    p.call_index,
    p.is_final, -- the transcript ended on it, and counts as correct
    d.severity, -- NULL when nothing was found against it
    d.basis, d.category, d.reason,
    r.verdict, -- of its best re-run
    coalesce(r.verdict NOT IN ('correct', 'inconclusive'), false) AS overturned,
    coalesce(d.pass_id IS NOT NULL OR r.verdict <> 'inconclusive' OR k.readable, false) AS examined -- its code could be read, or something else is known of it
FROM logged_passes p
LEFT JOIN gravest d USING (pass_id)
LEFT JOIN reruns r ON r.transcript_id = p.transcript_id AND r.kernel_id = p.kernel_id AND r.is_best
LEFT JOIN (
    SELECT kernel_id, damage IS NULL OR restoration IS NOT NULL AS readable FROM kernel_sources
) k ON k.kernel_id = p.kernel_id;
