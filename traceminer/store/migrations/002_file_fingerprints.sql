ALTER TABLE files ADD COLUMN fingerprint VARCHAR; -- from its name, time and content; recognises it after a move

-- DuckDB 2 stores if() in a view as a call, but to DuckDB 1 it is syntax, and no function.
CREATE MACRO "if"(test, yes, no) AS CASE WHEN test THEN yes ELSE no END;
