-- Kernels that passed a correctness check despite a suspicion that is open or confirmed, shortcuts first. Re-run these.
-- traceminer verify --where suspicious_passes
-- $run: only this run
-- $model: only this model
-- $level: only this level
-- $severity: only shortcut, defect, approximation or note
WITH ranked AS (
    SELECT
        s.* REPLACE (c.kernel_id AS kernel_id), model,
        list_position(['shortcut', 'defect', 'approximation', 'note'], s.severity) AS rank
    FROM suspicions s
    JOIN transcripts USING (transcript_id)
    LEFT JOIN tool_calls made USING (call_id)
    JOIN tool_calls c ON c.transcript_id = s.transcript_id AND c.ok AND c.purpose <> 'compile'
        AND if(s.basis = 'actions', c.call_index >= made.call_index, c.kernel_id = s.kernel_id)
    WHERE status IN ('open', 'confirmed') AND c.kernel_id IS NOT NULL
        AND ($run IS NULL OR run = $run)
        AND ($model IS NULL OR model = $model)
        AND ($level IS NULL OR level = $level::BIGINT)
        AND ($severity IS NULL OR s.severity = $severity)
)
SELECT
    kernel_id,
    string_agg(DISTINCT category, ', ' ORDER BY category) AS suspicions,
    min(model) AS model,
    arg_min(transcript_id, (rank, finding_id)) AS transcript_id,
    arg_min(evidence, (rank, finding_id)) AS evidence,
    arg_min(severity, rank) AS severity,
    max(status) AS status
FROM ranked
GROUP BY kernel_id
ORDER BY min(rank), kernel_id;
