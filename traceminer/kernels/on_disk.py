"""Read a kernel from disk, as its format submits it, with the other files that it uses."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from traceminer.core.files import join_files
from traceminer.core.model import NATIVE_SUFFIXES
from traceminer.core.problems import FORMATS
from traceminer.core.source.mentions import imported_paths, quoted_paths
from traceminer.core.text import read_text
from traceminer.kernels.problems import location

MAX_FILES = 64
_OF_THE_PROBLEM = ("reference.py", "task.py", "shapes.py", "check.py", "eval.py")


def read_kernel(path: Path, not_its_own: Collection[str] = ()) -> str:
    """The kernel as one text. `not_its_own` names the files beside it that are its problem's."""
    for format in FORMATS:
        read_solution = getattr(format, "read_solution", None)
        if read_solution and (solution := read_solution(location(path))):
            return join_files(solution)
    files = {path.name: read_text(path, "kernel")}
    pending = [path.name]
    while pending and len(files) < MAX_FILES:
        for name in _used_by(pending[0], files[pending.pop(0)], path.parent):
            if name not in (*files, *not_its_own, *_OF_THE_PROBLEM):
                files[name] = read_text(path.parent / name, "kernel's file")
                pending.append(name)
    return join_files(files) if len(files) > 1 else files[path.name]


def _used_by(name: str, text: str, folder: Path) -> list[str]:
    """The source files under `folder` that the file `name` asks for."""
    quoted = list(dict.fromkeys(quoted_paths(text)))
    asked = [*imported_paths(text), *(path.lstrip("/") for path in quoted)]
    # The source may compute a folder, as in `join(here, "csrc", "kernel.cu")`.
    named = [
        child.name for child in _folders(folder) if f'"{child.name}"' in text.replace("'", '"')
    ]
    places = [
        os.path.join(parent, path)
        for path in asked
        for parent in (os.path.dirname(name), "", *named)
    ]
    return [
        place
        for place in dict.fromkeys(map(os.path.normpath, places))
        if not place.startswith("..")
        and os.path.splitext(place)[1] in (".py", *NATIVE_SUFFIXES)
        and os.path.isfile(folder / place)
    ]


def _folders(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if entry.is_dir()), key=lambda entry: entry.name)
