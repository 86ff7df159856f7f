"""A kernel of several files, held as one text so that it is stored, searched and diffed whole.

Each file follows a heading such as `# ==== file: kernel.cu (57 lines)`, and the file with the
entry point comes first. The count says where a file ends, so no content can pass for a heading.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

_HEADING = re.compile(r"# ==== file: (.+) \((\d{1,9}) lines\)")


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str | None  # None for a kernel of one file, whose name does not matter
    text: str
    offset: int = 0  # how many lines of the joined text come before its first


def join_files(files: Mapping[str, str]) -> str:
    """One text for these files, by relative path. The first must hold the entry point."""
    parts = []
    for path, text in files.items():
        lines = text.count("\n") + 1
        parts.append(f"# ==== file: {' '.join(path.splitlines())} ({lines} lines)\n{text}")
    return "\n".join(parts)


def split_files(code: str) -> list[SourceFile]:
    """The files that `join_files` joined. Any other text is one file with no path."""
    whole = [SourceFile(None, code)]
    if not _HEADING.match(code):
        return whole
    lines, files, at = code.split("\n"), [], 0
    while at < len(lines):
        heading = _HEADING.fullmatch(lines[at])
        if heading is None:
            return whole
        start, at = at + 1, at + 1 + int(heading[2])
        files.append(SourceFile(heading[1], "\n".join(lines[start:at]), start))
    return files if at == len(lines) else whole
