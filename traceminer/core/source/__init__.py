"""A kernel's source: its files, its syntax and what it is written in."""
