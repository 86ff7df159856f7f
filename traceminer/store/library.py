"""What a database remembers for every later ingest: problems, rules and categories."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from duckdb import DuckDBPyConnection

from traceminer.core.model import Problem
from traceminer.core.problems import from_text
from traceminer.core.taxonomy import Category
from traceminer.store.transcripts import IN_LIST, as_list, insert_rows


def add_reference(connection: DuckDBPyConnection, problems: Iterable[Problem]) -> None:
    """Store the problems' sources, keyed by their content."""
    codes = {problem.reference_id: problem.code for problem in problems}
    connection.execute(f"DELETE FROM problems WHERE reference_id {IN_LIST}", as_list(codes))
    insert_rows(
        connection,
        "problems",
        [{"reference_id": k, "code": v, "format": from_text(v).format} for k, v in codes.items()],
    )


def add_problem_files(connection: DuckDBPyConnection, problems: Sequence[Problem]) -> None:
    """Remember problems, in place of earlier ones at the same path or with the same identity."""
    paths = {problem.path for problem in problems}
    names = {(p.name, p.level, p.variant) for p in problems}
    known = problem_files(connection)
    kept = [p for p in known if p.path not in paths and (p.name, p.level, p.variant) not in names]
    if {*kept, *problems} == set(known):
        return
    add_reference(connection, problems)
    connection.execute("DELETE FROM problem_files")
    rows = [{**asdict(p), "reference_id": p.reference_id} for p in [*kept, *problems]]
    insert_rows(connection, "problem_files", rows)


def problem_files(connection: DuckDBPyConnection) -> list[Problem]:
    sql = """SELECT code, name, path, level, number, variant
        FROM problem_files JOIN problems USING (reference_id) ORDER BY path"""
    return [Problem(*row) for row in connection.execute(sql).fetchall()]


def set_categories(connection: DuckDBPyConnection, categories: Iterable[Category]) -> None:
    connection.execute("DELETE FROM categories")
    rows = [{**asdict(category), "category": category.name} for category in categories]
    insert_rows(connection, "categories", rows)
