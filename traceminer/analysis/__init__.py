"""Comparisons, statistics and exports over a database."""
