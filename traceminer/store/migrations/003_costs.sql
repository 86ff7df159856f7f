ALTER TABLE turns ADD COLUMN cached_input_tokens BIGINT; -- the part of input_tokens that was read from a cache
ALTER TABLE turns ADD COLUMN cost_usd DOUBLE; -- as logged
ALTER TABLE transcripts ADD COLUMN cost_usd DOUBLE; -- as logged for the whole run, or else the sum of its turns
