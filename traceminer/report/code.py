"""Source text cut into what a page shows: marked lines, excerpts, parts and diffs."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from traceminer.core.files import split_files
from traceminer.core.problems import from_text

PART_SIZE = 16_000
_EXCERPT_CONTEXT = 2
_EXCERPT_WIDTH = 400
_MAX_LISTING = (300_000, 6000)  # characters and lines that a browser highlights without a pause
_MAX_DIFF_LINES = 1500  # difflib is quadratic at worst


@dataclass(frozen=True, slots=True)
class Mark:
    """A diagnostic beside the line that it is about."""

    note: str
    tone: str


@dataclass(frozen=True, slots=True)
class Piece:
    """Some text, or one line of it with its number."""

    text: str
    number: int | None = None
    mark: Mark | None = None


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A few lines around a marked one, numbered within their own file."""

    pieces: list[Piece]
    place: str  # such as "Line 8 of kernel.cu"


@dataclass(frozen=True, slots=True)
class File:
    """One file of a kernel or problem. `pieces` is empty when it is too long to highlight."""

    path: str | None
    text: str
    offset: int  # lines of the whole kernel that come before it
    pieces: list[Piece]


@dataclass(frozen=True, slots=True)
class DiffLine:
    kind: str  # same, removed, added, gap or file
    text: str
    before: int | None = None
    after: int | None = None


def parts(text: str) -> Iterator[str]:
    """`text` in pieces that a browser can lay out one at a time, cut at line ends if possible."""
    start = 0
    while start < len(text):
        limit = start + PART_SIZE
        end = text.rfind("\n", start, limit) + 1 or limit if limit < len(text) else limit
        yield text[start:end]
        start = end


def line_count(code: str) -> int:
    return code.count("\n") + (bool(code) and not code.endswith("\n"))


def can_highlight(code: str) -> bool:
    return len(code) <= _MAX_LISTING[0] and line_count(code) <= _MAX_LISTING[1]


def marked(code: str, marks: dict[int, Mark]) -> list[Piece]:
    """Pieces that join back into `code`, each marked line being one of its own."""
    if not marks:
        return [Piece(code)]
    pieces, rest, done = [], code, 0
    for number in sorted(number for number in marks if number >= 1):
        *skipped, onward = rest.split("\n", number - 1 - done)
        if len(skipped) < number - 1 - done or not onward:
            break
        line, ending, after = onward.partition("\n")
        pieces += [Piece(rest[: -len(onward)]), Piece(line + ending, number, marks[number])]
        rest, done = after, number
    return [*pieces, Piece(rest)]


def files(code: str, marks: dict[int, Mark] | None = None) -> list[File]:
    """Each file of a kernel with its own marks. `marks` is by line of the whole kernel."""
    small = can_highlight(code)
    found = []
    for file in split_files(code):
        own = {line - file.offset: mark for line, mark in (marks or {}).items()}
        pieces = marked(file.text, own) if small else []
        found.append(File(file.path, file.text, file.offset, pieces))
    return found


def problem_files(text: str | None) -> list[File]:
    """The files of a stored problem. A single file is shown without its name."""
    found = from_text(text).files if text else {}
    return [
        File(
            path if len(found) > 1 else None, code, 0, [Piece(code)] if can_highlight(code) else []
        )
        for path, code in found.items()
    ]


def excerpt(code: str | None, line: int | None, tone: str) -> Excerpt | None:
    """The lines around `line` of a whole kernel, or None if it has no such line."""
    if code is None or line is None:
        return None
    for file in split_files(code):
        if 1 <= (own := line - file.offset) <= line_count(file.text):
            place = f"Line {own} of {file.path}" if file.path else f"Line {own} in the whole kernel"
            return Excerpt(_around(file.text, own, tone), place)
    return None


def _around(code: str, line: int, tone: str) -> list[Piece]:
    """The numbered lines near `line`, with long ones cut and `line` itself marked."""
    first = max(line - _EXCERPT_CONTEXT, 1)
    near = enumerate(_lines(code, first - 1, line + _EXCERPT_CONTEXT), first)
    return [
        Piece(
            text if len(text) <= _EXCERPT_WIDTH else text[:_EXCERPT_WIDTH] + "…\n",
            number,
            Mark("", tone) if number == line else None,
        )
        for number, text in near
    ]


def diff(before: str, after: str) -> list[DiffLine]:
    """The changed lines with their context; none if there are none, or too many to compare."""
    if any(
        line_count(code) > _MAX_DIFF_LINES or not can_highlight(code) for code in (before, after)
    ):
        return []
    old, new = ({file.path: file.text for file in split_files(code)} for code in (before, after))
    if len(old) == len(new) == 1:
        return _diff_file(*old.values(), *new.values())
    lines: list[DiffLine] = []
    for path in old | new:
        if changed := _diff_file(old.get(path, ""), new.get(path, "")):
            lines += [DiffLine("file", path or "The kernel"), *changed]
    return lines


def _diff_file(before: str, after: str) -> list[DiffLine]:
    old, new = (code.removesuffix("\n").split("\n") for code in (before, after))
    lines: list[DiffLine] = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(2):
        if lines:
            lines.append(DiffLine("gap", "…"))
        for tag, old_start, old_end, new_start, new_end in group:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if tag == "equal":
                lines += (
                    DiffLine("same", old[i], i + 1, j + 1) for i, j in zip(olds, news, strict=True)
                )
            else:
                lines += (DiffLine("removed", old[i], before=i + 1) for i in olds)
                lines += (DiffLine("added", new[j], after=j + 1) for j in news)
    return lines


def _lines(code: str, start: int, stop: int) -> list[str]:
    """A slice of the lines, with their line feeds. `splitlines` would also break at U+2028."""
    *whole, last = code.split("\n", stop)
    lines = [line + "\n" for line in whole[start:]]
    return [*lines, last] if last and start <= len(whole) < stop else lines
