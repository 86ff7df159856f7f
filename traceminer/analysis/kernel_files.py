"""Lay out a kernel or a problem as the files that `traceminer verify` reads."""

from __future__ import annotations

import json
import posixpath
import re

from traceminer.core.files import split_files
from traceminer.core.model import NATIVE_SUFFIXES
from traceminer.core.problems import declared_entry
from traceminer.kernels.problems import folder_files

_SOLUTION = "solution.json"


def kernel_layout(kernel_id: str, code: str, logged_path: str | None) -> dict[str, str]:
    """Text by relative path: `ID.py`, or a folder `ID/` for a kernel of several files."""
    parts = split_files(code)
    if parts[0].path is None:
        suffix = posixpath.splitext(logged_path or "")[1]
        return {kernel_id + (suffix if suffix in NATIVE_SUFFIXES else ".py"): code}
    files = {str(part.path): part.text for part in parts}
    if declared_entry(files):
        solution = json.loads(files.pop(_SOLUTION))
        solution["sources"] = [{"path": path, "content": text} for path, text in files.items()]
        files = {_SOLUTION: json.dumps(solution, indent=2) + "\n", **files}
    return _inside(kernel_id, files)


def problem_layout(name: str, code: str) -> dict[str, str]:
    """Text by relative path: `NAME.py` for a KernelBench problem, or else a folder `NAME/`."""
    files = folder_files(code)
    return _inside(name, files) if files else {f"{name}.py": code}


def _inside(folder: str, files: dict[str, str]) -> dict[str, str]:
    """The files under `folder`. Their paths come from logs, so none may lead out of it."""
    paths = [_parts(path) for path in files]
    while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    folders = {tuple(path[:end]) for path in paths for end in range(1, len(path))}
    placed: dict[str, str] = {}
    for path, text in zip(paths, files.values(), strict=True):
        while tuple(path) in folders or posixpath.join(folder, *path) in placed:
            path[-1] = f"_{path[-1]}"
        placed[posixpath.join(folder, *path)] = text
    return placed


def _parts(path: str) -> list[str]:
    """Split a logged path into short, safe components, dropping `.` and `..`."""
    parts = re.split(r"[/\\]", re.sub(r"[\x00-\x1f:]", "_", path))
    return [part[-60:] for part in parts if part.strip(". ")][-16:] or ["_"]
