"""Defaults: an argument, else the environment, else `[tool.traceminer]`, else built in."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

from traceminer.core.exceptions import TraceminerError

PathLike = str | os.PathLike[str]

_BUILT_IN: dict[str, str | None] = {
    "db": "traceminer.duckdb",
    "out": "traceminer-report",
    "problems": None,
    "rules": None,
    "protocol": "strict",
    "device": "cuda",
    "timeout": "120",
    "lock_wait": "60",
}
_PATHS = {"db", "out", "problems", "rules"}


def database(given: PathLike | None) -> Path:
    return Path(given or text("db"))


def report_folder(given: PathLike | None) -> Path:
    return Path(given or text("out"))


def optional_path(name: str, given: PathLike | None) -> Path | None:
    """The given path, else the setting `name`, else None."""
    value = given or text(name)
    return Path(value) if value else None


def lock_wait() -> float:
    """How many seconds to wait for a locked database."""
    return number("lock_wait")


def number(name: str) -> float:
    value = text(name)
    try:
        return float(value)
    except ValueError:
        raise TraceminerError(
            f"The setting {name} must be a number, not {value!r}. It comes from "
            f"TRACEMINER_{name.upper()} or [tool.traceminer]."
        ) from None


def text(name: str) -> str:
    """The setting's value, or an empty string when it has none."""
    if value := os.environ.get(f"TRACEMINER_{name.upper()}"):
        return value
    folder, table = _project_table()
    if name not in table:
        return _BUILT_IN[name] or ""
    value = str(table[name])
    return str(folder / Path(value).expanduser()) if name in _PATHS else value


def _project_table() -> tuple[Path, dict[str, Any]]:
    """The table of the nearest pyproject.toml that has one, and its folder."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        file = folder / "pyproject.toml"
        try:
            source = file.read_text("utf-8-sig", "replace")
        except OSError:
            continue
        if "tool.traceminer" not in source:
            continue
        try:
            table = tomllib.loads(source).get("tool", {}).get("traceminer", {})
        except tomllib.TOMLDecodeError as error:
            raise TraceminerError(f"{file} is not valid TOML: {error}") from error
        settings = {key.replace("-", "_"): value for key, value in table.items()}
        if unknown := settings.keys() - _BUILT_IN.keys():
            raise TraceminerError(
                f"{file}: [tool.traceminer] has no setting {', '.join(sorted(unknown))}. "
                f"It takes {', '.join(_BUILT_IN)}."
            )
        return folder, settings
    return here, {}
