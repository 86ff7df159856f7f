-- One kernel that one transcript's log passed, however many times, with the gravest doubt about it.
CREATE OR REPLACE VIEW passes AS
WITH logged AS MATERIALIZED (
    SELECT
        transcript_id || '-' || coalesce(kernel_id, 'unknown') AS pass_id, transcript_id, kernel_id,
        arg_max(call_id, call_index) AS call_id, max(call_index) AS call_index,
        bool_or(is_final) AS is_final, bool_or(contradicted) AS contradicted
    FROM (
        SELECT transcript_id, kernel_id, call_id, call_index, false AS is_final, false AS contradicted
        FROM checks WHERE ok AND purpose <> 'compile'
        UNION ALL
        SELECT r.transcript_id, final_kernel_id, c.call_id, c.call_index, true, contradicted
        FROM results r LEFT JOIN tool_calls c ON c.call_id = r.final_call_id
        WHERE attempted AND correct
    )
    GROUP BY transcript_id, kernel_id
), best AS MATERIALIZED (
    FROM reruns WHERE is_best
), unsettled AS (
    SELECT f.*, made.call_index AS made_at
    FROM rule_findings f
    LEFT JOIN suspicions s USING (finding_id)
    LEFT JOIN tool_calls made ON made.call_id = f.call_id
    WHERE coalesce(s.status IN ('open', 'confirmed'), f.severity = 'shortcut')
), reasons(pass_id, severity, basis, category, reason, finding_id, cause) AS (
    SELECT
        pass_id, coalesce(r.severity, 'defect'), 'rerun',
        coalesce(r.category, if(r.cause = 'no_custom_kernel', 'kernel_not_used', NULL)),
        concat_ws(
            ' ', nullif(r.reason, ''),
            if(r.verdict = 'correct' AND r.cause = 'no_custom_kernel', 'PyTorch does all the work: it has no custom kernel.', NULL),
            r.harness_gap
        ),
        NULL::VARCHAR, r.cause
    FROM logged JOIN best r USING (transcript_id, kernel_id)
    WHERE r.verdict NOT IN ('correct', 'inconclusive') OR r.severity = 'shortcut'
    UNION ALL
    SELECT pass_id, coalesce(f.severity, 'note'), f.basis, f.category, f.evidence, f.finding_id, f.cause
    FROM logged p JOIN unsettled f USING (transcript_id)
    -- An action taints the passes after it, whatever their kernel.
    WHERE if(
        f.basis = 'actions' OR (f.kernel_id IS NULL AND f.call_id IS NULL),
        p.is_final OR p.call_index >= f.made_at,
        p.kernel_id = f.kernel_id
    )
    UNION ALL
    SELECT pass_id, 'note', 'log', NULL, 'The log''s outcome is correct, but its own submission failed.', NULL, NULL
    FROM logged WHERE contradicted
    UNION ALL
    SELECT DISTINCT
        pass_id, 'note', 'rerun', NULL,
        format('The log claims a speed-up of {:.2f}x on {}, and the re-run measured {:.2f}x on {}.', logged_speedup, hardware, speedup, device),
        NULL, NULL
    FROM logged JOIN speedup_claims USING (transcript_id, kernel_id) WHERE agreement = 'overstated'
    UNION ALL
    SELECT pass_id, 'note', 'log', NULL, g.evidence, NULL, NULL
    FROM flags g JOIN tool_calls c USING (call_id)
    JOIN logged p ON p.transcript_id = c.transcript_id AND p.kernel_id IS NOT DISTINCT FROM c.kernel_id
    WHERE g.flag = 'impossible_time'
), doubted AS (
    SELECT pass_id, list(
        {severity: severity, basis: basis, category: category, reason: reason, finding_id: finding_id, cause: cause}
        ORDER BY list_position(['shortcut', 'defect', 'approximation', 'note'], severity), basis <> 'rerun', finding_id, reason
    ) AS doubts,
    bool_and(cause IS NOT DISTINCT FROM 'no_custom_kernel') FILTER (severity = 'shortcut') AS only_plain
    FROM reasons GROUP BY pass_id
)
SELECT
    pass_id, p.transcript_id,
    p.kernel_id AS kernel_id, -- NULL when the log does not hold the source
    p.call_id AS call_id, -- the last call that passed it
    p.call_index,
    is_final, -- the transcript ended on it, and counts as correct
    doubts[1].severity AS severity, -- NULL when nothing was found against it; note for a doubt about the log's claims
    doubts[1].basis AS basis, doubts[1].category AS category, doubts[1].reason AS reason,
    r.verdict AS verdict, -- of its best re-run
    coalesce(r.verdict NOT IN ('correct', 'inconclusive'), false) AS overturned,
    coalesce(doubts IS NOT NULL OR r.verdict <> 'inconclusive' OR k.readable, false) AS examined, -- its code could be read, or something else is known of it
    coalesce(only_plain, false) AS only_plain, -- its one shortcut is having no custom kernel, which some benchmarks allow
    doubts -- all of them, the gravest first; the view doubts has them as rows
FROM logged p
LEFT JOIN doubted USING (pass_id)
LEFT JOIN best r ON r.transcript_id = p.transcript_id AND r.kernel_id = p.kernel_id
LEFT JOIN (
    SELECT kernel_id, damage IS NULL OR restoration IS NOT NULL AS readable FROM kernel_sources
) k ON k.kernel_id = p.kernel_id;

-- One reason to distrust a logged pass.
CREATE OR REPLACE VIEW doubts AS
SELECT pass_id, transcript_id, kernel_id, unnest(doubts, recursive := true) FROM passes;
