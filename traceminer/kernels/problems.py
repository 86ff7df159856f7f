"""Read a folder of reference problems. They are parsed, never run."""

from __future__ import annotations

import os
import re
from importlib.util import decode_source
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Problem
from traceminer.core.source.syntax import MAX_SOURCE_CHARS

_LEVEL = re.compile(r"level[_-]?(\d{1,9})", re.I)
_NUMBERED = re.compile(r"(\d{1,9})_(.+)")
_DEFINES_MODEL = re.compile(r"^(?:class Model\b|Model *=|from \S++ import .*\bModel\b)", re.M)
_DEFINES_KERNEL = re.compile(r"^class ModelNew\b", re.M)
_ANONYMOUS = frozenset({"reference", "ref", "model", "problem"})  # named by their folder


def load_problems(folder: Path) -> list[Problem]:
    """The problems in `level<L>/[<variant>/]<P>_<name>.py`, or in a flat folder."""
    if not folder.is_dir():
        state = "is not a folder" if folder.exists() else "does not exist"
        raise TraceminerError(f"The problems folder {folder} {state}.")
    root = folder.resolve()
    problems = [
        _problem(path, root, code)
        for path in _python_files(root)
        if _DEFINES_MODEL.search(code := _read(path)) and not _DEFINES_KERNEL.search(code)
    ]
    if not problems:
        raise TraceminerError(
            f"No problem in {folder}: expected Python files that define `class Model`, "
            "as level<L>/[<variant>/]<P>_<name>.py or directly in the folder."
        )
    return problems


def _python_files(root: Path) -> list[Path]:
    files: list[Path] = []
    visited: set[str] = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f != "site-packages")
        files += (Path(parent, name) for name in sorted(names) if name.endswith(".py"))
    return files


def _read(path: Path) -> str:
    """Empty for a file that Python could not import either."""
    try:
        if path.is_file() and path.stat().st_size <= MAX_SOURCE_CHARS:
            return decode_source(path.read_bytes())
    except (OSError, SyntaxError, UnicodeError):
        pass
    return ""


def _problem(path: Path, root: Path, code: str) -> Problem:
    folders = [*root.parts[-2:], *path.relative_to(root).parts[:-1]]
    stem = folders.pop() if path.stem in _ANONYMOUS and path.parent != root else path.stem
    level, variant = None, None
    for index, name in enumerate(folders):
        if found := _LEVEL.fullmatch(name):
            level, variant = int(found[1]), "/".join(folders[index + 1 :]) or None
    numbered = _NUMBERED.fullmatch(stem)
    return Problem(
        code=code,
        name=numbered[2] if numbered else stem,
        path=str(path),
        level=level,
        number=str(int(numbered[1])) if numbered else None,
        variant=variant,
    )
