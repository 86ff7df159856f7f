"""Rules that find passes which do not come from doing the task."""
