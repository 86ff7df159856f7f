"""Print the interface that programs may rely on, as JSON. Run it with a release's package.

Usage: record_interface.py > tests/released_interface.json
"""

import inspect
import json
import tempfile
from pathlib import Path

import duckdb
import typer.main

import traceminer
from traceminer.cli import app
from traceminer.store.named_queries import named_queries


def parameters(function):
    """Each as its name, its kind and whether it may be left out."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in class
        return []
    return [[p.name, p.kind.name, p.default is not p.empty] for p in listed]


def python_names():
    found = {}
    for name in traceminer.__all__:
        value = getattr(traceminer, name)
        found[name] = parameters(value) if callable(value) else []
        for member in dir(value) if inspect.isclass(value) else ():
            if not member.startswith("_") and not hasattr(Exception, member):
                method = getattr(value, member)
                found[f"{name}.{member}"] = parameters(method) if inspect.isfunction(method) else []
    return found


def interface():
    commands = typer.main.get_command(app).commands
    with tempfile.TemporaryDirectory() as folder:
        db = traceminer.Database(Path(folder) / "interface.duckdb")
        db.ingest(Path(__file__).resolve().parent.parent / "sample_traces/pasted")
        with duckdb.connect(db.path) as connection:
            columns = connection.sql(
                "SELECT table_name, list(column_name ORDER BY column_name) FROM duckdb_columns() "
                "WHERE NOT internal GROUP BY ALL ORDER BY ALL"
            ).fetchall()
            categories = connection.sql("SELECT category FROM categories ORDER BY 1").fetchall()
    return {
        "python": python_names(),
        "commands": {
            name: sorted(flag for p in command.params for flag in p.opts if flag.startswith("-"))
            for name, command in commands.items()
        },
        "tables": dict(columns),
        "queries": {name: sorted(q.defaults) for name, q in named_queries().items()},
        "categories": {name: [] for (name,) in categories},
    }


if __name__ == "__main__":
    print(json.dumps(interface(), sort_keys=True))
