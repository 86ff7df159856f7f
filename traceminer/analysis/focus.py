"""Tell a fix that answers its error from one that is buried in other rewriting."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from traceminer.core.source.syntax import source_lines

# Lines of code, added and removed, so that a replaced line is two. Comments and spacing are free.
_MAX_LINES = 30
_MAX_OTHER = 6  # of those, lines that have no link to the diagnostic
_MAX_UNLOCATED = 12  # where the diagnostic points at nothing, as with a mismatch

_NEAR = 1  # lines between an edit and the line at fault
_NAME = re.compile(r"[A-Za-z_]\w+")
_QUOTED = re.compile(r"[\"'`\u2018][\w:.]+[\"'`\u2019]|\w+\(\)")
_COMMENT = re.compile(r"(?:^|\s)(?:#(?: |$)|//).*")
_IGNORED = re.compile(r"""\s+|\bname ?= ?["']\w{1,200}["']""")  # spacing, and the extension's name
# An extension that does not build is often mended far from the line that the compiler names.
_BUILD_SETUP = re.compile(
    r"^#include|^import|^from\w|PYBIND11_MODULE|\bm\.def\(|load_inline|cpp_sources|functions="
    r"""|^(?:\w+=r?)?(?:'''|\"\"\")$"""
)


@dataclass(frozen=True, slots=True)
class _Edit:
    """One run of changed lines."""

    lines: list[str]  # removed, then added
    names: set[str]  # those that it adds or removes
    place: range  # the line numbers around it in the failed source


def is_focused(failed: str, fixed: str, diagnostic: str, line: int | None, in_build: bool) -> bool:
    """Whether the change from `failed` to `fixed` is small, and mostly about `diagnostic`.

    An edit is about it if it is at `line`, changes a name that the diagnostic quotes, or changes
    the setup of a build that failed. So is one that defines or drops a name for such an edit.
    """
    before, after = _code(failed), _code(fixed)
    edits = _edits(before, after)
    old_names, new_names = _names(before.values()), _names(after.values())
    quoted = _names(_QUOTED.findall(diagnostic)) & (old_names | new_names)
    direct = [
        edit
        for edit in edits
        if line in edit.place
        or edit.names & quoted
        or (in_build and all(map(_BUILD_SETUP.search, map(_squeezed, edit.lines))))
    ]
    needed = (old_names ^ new_names).intersection(name for edit in direct for name in edit.names)
    other = [edit for edit in edits if edit not in direct and not edit.names & needed]
    allowed = _MAX_OTHER if line or quoted or in_build else _MAX_UNLOCATED
    return _size(edits) <= _MAX_LINES and _size(other) <= allowed


def _size(edits: list[_Edit]) -> int:
    return sum(len(edit.lines) for edit in edits)


def _edits(before: dict[int, str], after: dict[int, str]) -> list[_Edit]:
    """The changes between two sources' lines of code, in order."""
    numbers, old, new = [*before], [*before.values()], [*after.values()]
    matcher = difflib.SequenceMatcher(None, [*map(_squeezed, old)], [*map(_squeezed, new)], False)
    edits = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            removed, added = old[start:end], new[new_start:new_end]
            near = numbers[max(0, start - _NEAR) : end + _NEAR] or [1]
            names = _names(removed) ^ _names(added)
            edits.append(_Edit(removed + added, names, range(near[0], near[-1] + 1)))
    return edits


def _code(source: str) -> dict[int, str]:
    """The lines that hold code, without their comments, by line number."""
    lines = (_COMMENT.sub("", line, 1).strip() for line in source_lines(source))
    return {number: line for number, line in enumerate(lines, 1) if line}


def _squeezed(line: str) -> str:
    return _IGNORED.sub("", line)


def _names(lines: Iterable[str]) -> set[str]:
    return {name for line in lines for name in _NAME.findall(line)}
