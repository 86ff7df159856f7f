"""What `traceminer failures` prints for a person."""

from __future__ import annotations

import difflib
from pathlib import Path
from textwrap import indent
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.cli.formats import print_table
from traceminer.cli.terminal import say
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted
from traceminer.store import reads
from traceminer.store.memory import within_memory_limit
from traceminer.store.reads import Parameters
from traceminer.verify.pending import connect_with_verdicts

_KNOWN_IN = {"run": "transcripts", "model": "transcripts", "category": "categories"}


def print_failures(db: Path, filters: Parameters, examples: int | None) -> None:
    category = filters["category"]
    limit = examples or (5 if category else 0)
    with connect_with_verdicts(db) as connection:

        def read(query: str, parameters: Parameters) -> reads.Table:
            return within_memory_limit(
                connection, lambda: reads.table(connection, query, parameters)
            )

        _check_names(connection, filters)
        counts = read("failures_by_category", filters)
        severities = read("failures_by_severity", filters)
        causes = read("failures_by_cause", filters) if category else None
        about = read("FROM categories WHERE category = $c", {"c": category})
        shown = limit and read("failure_examples", {**filters, "limit": limit})
        suspicions = read("suspicions", filters)
        of_runs = {name: filters[name] for name in ("run", "model", "level")}
        whole_runs = not any(filters[name] for name in filters.keys() - of_runs.keys())
        contradictions = read("contradictions", of_runs) if whole_runs else None
        shared = None if any(filters.values()) else read("shared_errors", {})
    if counts.rows:
        _print_totals(counts, severities)
        for row in about.dicts():
            say(f"{row['description']}\n{row['advice']}\n")
        print_table(causes or counts)
    else:
        say("No failures match." if any(filters.values()) else "No failures.")
    for example in shown.dicts() if shown else ():
        _print_example(example)
    if suspicions.rows:
        say("\nSuspected from the code or the agent's actions, and not counted as failures:\n")
        print_table(suspicions)
        if any(row["logged_correct"] for row in suspicions.dicts()):
            say("\nRe-run those logged correct with: traceminer verify --where suspicious_passes")
        if any(row["severity"] == "shortcut" for row in suspicions.dicts()):
            say("See each shortcut with: traceminer query shortcuts")
    if shared and shared.rows:
        problems = counted(len({row["problem"] for row in shared.dicts()}), "problem")
        say(f"\nEvery model failed {problems} with the same error: traceminer query shared_errors")
    if contradictions and contradictions.rows:
        say(
            f"\nIn {counted(len(contradictions.rows), 'transcript')} the logged outcome goes "
            "against the submission's own result: traceminer query contradictions"
        )


def _print_totals(counts: reads.Table, severities: reads.Table) -> None:
    total, agent, others, unknown = (
        sum(row[name] for row in counts.dicts())
        for name in ("failures", "agent", "not_agent", "unknown")
    )
    say(
        f"{counted(total, 'failure')}: {agent:,} the agent's, {others:,} the harness's or "
        f"machine's, {unknown:,} of unknown blame."
    )
    ranked = (
        counted(row["failures"], row["severity"]) for row in severities.dicts() if row["severity"]
    )
    say(f"By severity: {', '.join(ranked)}.\n")


def _check_names(connection: DuckDBPyConnection, filters: Parameters) -> None:
    """Check the filters, so that a mistyped name is not reported as "no failures"."""
    for column, table in _KNOWN_IN.items():
        if (name := filters[column]) is not None:
            sql = f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL ORDER BY 1"
            known = [value for (value,) in reads.table(connection, sql).rows]
            if name not in known:
                close = difflib.get_close_matches(str(name), known, 8, 0.3) or known[:8]
                hint = f" Try: {', '.join(close)}." if close else ""
                raise TraceminerError(f"There is no {column} named {name}.{hint}")


def _print_example(row: dict[str, Any]) -> None:
    kind = " / ".join(filter(None, (row["category"], row["cause"])))
    facts = {
        "transcript": row["transcript_id"], "turn": row["turn_index"], "kernel": row["kernel_id"],
        "line": row["line"], "model": row["model"], "level": row["level"],
        "problem": row["problem"],
    }  # fmt: skip
    say(f"\n{kind} (from the {row['basis']}; blame: {row['blame']})")
    say("  " + ", ".join(f"{name} {value}" for name, value in facts.items() if value is not None))
    say(indent(row["evidence"] or "", "  | "))
