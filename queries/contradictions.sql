-- Transcripts whose logged outcome goes against the result of their own submission.
-- Pass rates follow the outcome. To settle them: traceminer verify --where contradictions
-- $run: only this run
-- $model: only this model
-- $level: only this level
SELECT
    r.transcript_id, model, level, problem, outcome,
    if(ok, 'passed', 'failed') AS submission, category, rerun_verdict,
    final_kernel_id AS kernel_id, evidence
FROM results r
JOIN tool_calls c ON c.call_id = r.final_call_id
LEFT JOIN (FROM rule_findings WHERE is_failure AND fails_call) f ON f.call_id = c.call_id
WHERE contradicted
    AND ($run IS NULL OR run = $run)
    AND ($model IS NULL OR model = $model)
    AND ($level IS NULL OR level = $level::BIGINT)
ORDER BY model, level, problem, r.transcript_id;
