"""Apply unified diffs and Codex's `*** Begin Patch` format to the files of a workspace."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate

from traceminer.readers.agents.workspace import Workspace

_PATCH_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+))?", re.M
)
_DIFF_FILE = re.compile(r"^--- (?:a/)?(\S++).*\n\+\+\+ (?:b/)?(\S++).*\n", re.M)
_FIRST_LINE = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+")
_NO_FILE = "/dev/null"


@dataclass(slots=True)
class _Hunk:
    header: str  # `@@ -3,2 +3,2 @@` in a unified diff; in Codex's, `@@` and a line to look for
    rows: list[str] = field(default_factory=list)


def apply_patch(patch: str, workspace: Workspace) -> None:
    """Apply a patch in Codex's format."""
    parts = _PATCH_FILE.split(patch.partition("\n*** End Patch")[0])
    for action, path, moved, body in zip(*(parts[n::4] for n in range(1, 5)), strict=True):
        if action == "Delete":
            workspace.remove(path.strip())
        else:
            source = None if action == "Add" else path.strip()
            patch_file(source, (moved or path).strip(), body, workspace)


def apply_diff(diff: str, workspace: Workspace) -> None:
    """Apply a unified diff, as `patch` and `git apply` take it."""
    parts = _DIFF_FILE.split(diff)
    for source, target, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if target == _NO_FILE:
            workspace.remove(source)
        else:
            old = None if source == _NO_FILE else source
            patch_file(old, target, body.partition("\ndiff ")[0], workspace)


def patch_file(source: str | None, target: str, hunks: str, workspace: Workspace) -> None:
    """Write `target` as the file `source`, or an empty one, with `hunks` applied."""
    old = "" if source is None else workspace.text(source)
    new = None if old is None else _patched(old, hunks)
    if source not in (None, target):
        workspace.remove(str(source))
    if new is None:
        why = "was patched, and the log does not hold the text that the patch applies to"
        workspace.lose(target, why, hunks)
    else:
        workspace.write(target, new)


def _patched(text: str, body: str) -> str | None:
    """The patched text, or None if a hunk does not fit. Context lines stay as the file has them."""
    lines = text.removesuffix("\n").split("\n") if text else []
    finder = _LineFinder(lines)
    result: list[str] = []
    done = position = 0
    for hunk in _hunks(body):
        old = [row[1:] for row in hunk.rows if row[:1] in (" ", "-", "")]
        start = finder.locate(hunk, old, position)
        if start is None or start < done:
            return None
        position = start
        if hunk.rows:
            result += lines[done:start]
            for row in hunk.rows:
                if row[:1] in (" ", "+", ""):
                    result.append(row[1:] if row[:1] == "+" else lines[position])
                position += row[:1] in (" ", "-", "")
            done = position
    unterminated = re.search(r"^[ +].*\n\\ No newline", body, re.M)
    return "\n".join(result + lines[done:]) + ("" if unterminated else "\n")


def _hunks(body: str) -> list[_Hunk]:
    hunks = [_Hunk("@@")]
    for row in body.strip("\n").split("\n"):
        if row.startswith("@@"):
            hunks.append(_Hunk(row))
        else:
            hunks[-1].rows.append(row)
    return hunks


class _LineFinder:
    """Finds a run of lines as Codex does: exactly, and then ignoring spaces at their ends."""

    def __init__(self, lines: list[str]) -> None:
        self._lines, self._views = lines, []
        for loosen in (str, str.rstrip, str.strip):
            loose = list(map(loosen, lines))
            offsets = list(accumulate((len(line) + 1 for line in loose), initial=0))
            self._views.append((loosen, "\n".join(["", *loose, ""]), offsets))

    def locate(self, hunk: _Hunk, old: list[str], position: int) -> int | None:
        """The index of the first line that a hunk replaces, looking from `position` on."""
        if numbered := _FIRST_LINE.match(hunk.header):
            start = int(numbered[1]) - bool(old)
            fits = start <= len(self._lines) and self._lines[start : start + len(old)] == old
            return start if fits else None
        if anchor := hunk.header[3:]:
            if (found := self._seek([anchor], position)) is None:
                return None
            position = found + 1
        if hunk.rows[-1:] == ["*** End of File"]:
            position = max(position, len(self._lines) - len(old))
        if old:
            return self._seek(old, position)
        return len(self._lines) if hunk.rows else position

    def _seek(self, wanted: list[str], start: int) -> int | None:
        """The index at which the lines `wanted` first occur, from line `start` on, or None."""
        for loosen, text, offsets in self._views:
            found = text.find("\n".join(["", *map(loosen, wanted), ""]), offsets[start])
            if found >= 0:
                return bisect_left(offsets, found)
        return None
