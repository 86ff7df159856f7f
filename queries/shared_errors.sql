-- Problems that every model failed with the same error, which points to the problem or the harness.
SELECT problem_key AS problem, category, models, transcripts, evidence
FROM shared_errors
ORDER BY models DESC, problem_key, category, signature;
