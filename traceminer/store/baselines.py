"""KernelBench's baseline timing files, which give the reference times that its results lack."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text
from traceminer.store.schema import transaction
from traceminer.store.transcripts import insert_rows

_MAX_BYTES = 4 << 20
_PROBLEM = re.compile(r"(\d{1,9})_(.*?)(?:\.py)?")


def read(file: str) -> list[dict[str, object]]:
    """The times in a file shaped as `{"level1": {"1_Name.py": {"mean": 2.6}}}`; else none."""
    try:
        small = Path(file).stat().st_size <= _MAX_BYTES
        levels = json.loads(read_text(Path(file), "baseline")) if small else None
    except (TraceminerError, OSError, ValueError, RecursionError):
        return []  # it is offered to the readers instead, which say what is wrong with it
    return [
        {
            "level": int(level.removeprefix("level")),
            "problem": str(int(problem[1])),
            "problem_name": problem[2],
            "hardware": _mapping(timing).get("hardware"),
            "runtime_ms": mean,
        }
        for level, problems in _mapping(levels).items()
        if re.fullmatch(r"level\d{1,6}", level)
        for name, timing in _mapping(problems).items()
        if (problem := _PROBLEM.fullmatch(name))
        and isinstance(mean := _mapping(timing).get("mean"), int | float)
        and 0 < mean < float("inf")
    ]


def store(connection: DuckDBPyConnection, file: str, chosen: bool) -> bool:
    """Store a file's times, and return whether it had any.

    A file that the user named (`chosen`) replaces the one chosen before for that hardware.
    """
    times = read(file)
    if times:
        with transaction(connection):
            sql = "SELECT coalesce(bool_or(chosen), false) FROM baselines WHERE file = ?"
            was_chosen = connection.execute(sql, [file]).fetchall()[0][0]
            connection.execute("DELETE FROM baselines WHERE file = ?", [file])
            if chosen:
                sql = "DELETE FROM baselines WHERE hardware IS NOT DISTINCT FROM ? AND chosen"
                connection.execute(sql, [times[0]["hardware"]])
            about = {"file": file, "chosen": chosen or was_chosen}
            insert_rows(connection, "baselines", [time | about for time in times])
    return bool(times)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
