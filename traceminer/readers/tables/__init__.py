"""Read any table of results, by its usual field names or by the user's mapping."""
