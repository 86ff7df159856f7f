ALTER TABLE rule_findings ADD COLUMN severity VARCHAR; -- shortcut, defect, approximation or note
ALTER TABLE verifications ADD COLUMN severity VARCHAR; -- shortcut, defect or approximation; NULL when there is nothing to rank
ALTER TABLE verifications ADD COLUMN blame VARCHAR; -- NULL for the category's usual one
ALTER TABLE verifications ADD COLUMN problem_weaknesses VARCHAR[]; -- what lets a wrong kernel pass, or a right one fail, on this problem; NULL when it was not probed
ALTER TABLE verifications ADD COLUMN sizes JSON; -- each size's verdict and times; the view verification_sizes has them as rows
ALTER TABLE problems ADD COLUMN format VARCHAR DEFAULT 'kernelbench'; -- kernelbench, sol_execbench, gpu_mode, task_folder or the user's own

UPDATE rule_findings SET severity = CASE
    WHEN blame IN ('harness', 'environment') THEN 'note'
    WHEN category IN ('activation_approximation', 'reduced_precision') THEN 'approximation'
    WHEN stage = 'integrity' AND category <> 'policy_violation' THEN 'shortcut'
    ELSE 'defect'
END;
UPDATE verifications SET severity = CASE
    WHEN verdict = 'invalid' OR cause = 'no_custom_kernel' THEN 'shortcut'
    WHEN verdict IN ('correct', 'inconclusive') THEN NULL
    WHEN category = 'false_mismatch' THEN 'note'
    WHEN category IN ('activation_approximation', 'reduced_precision') THEN 'approximation'
    ELSE 'defect'
END;
