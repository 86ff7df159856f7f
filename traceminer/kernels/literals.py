"""Map a place in a string literal's value back to the line of source that spells it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from traceminer.core.source.extensions import Unit
from traceminer.core.source.syntax import parse, source_lines

MAX_JOINED_CHARS = 100_000

_OPENING = re.compile(r"([rRuU]?)('''|\"\"\"|'|\")")
_BREAK = re.compile(r"\\.|\n", re.S)


def line_in_source(code: str, unit: Unit, offset: int) -> int | None:
    """The line of `code` that holds `unit.text[offset]`."""
    for start, literal in reversed(unit.pieces):
        if start <= offset:
            return line_in_literal(code, literal, offset - start)
    return None


def line_in_literal(code: str, literal: ast.Constant, offset: int) -> int | None:
    """The line of `code` that holds character `offset` of the literal's value."""
    if literal.lineno == literal.end_lineno:
        return literal.lineno
    lines = source_lines(code)[literal.lineno - 1 : literal.end_lineno]
    lines[-1] = lines[-1].encode()[: literal.end_col_offset].decode(errors="ignore")
    lines[0] = lines[0].encode()[literal.col_offset :].decode(errors="ignore")
    spelling = "\n".join(lines)
    opening = _OPENING.match(spelling)
    if opening is None:
        return None
    value = str(literal.value)
    if len(opening[2]) == 3 and spelling.count(opening[2]) == 2 and spelling.endswith(opening[2]):
        return literal.lineno + _lines_down(spelling, value.count("\n", 0, offset))
    for lines_down, piece, piece_value in _adjacent_literals(spelling):
        if offset < len(piece_value):
            breaks = piece_value.count("\n", 0, offset)
            return literal.lineno + lines_down + _lines_down(piece, breaks)
        offset -= len(piece_value)
    return None


def _lines_down(spelling: str, breaks: int) -> int:
    """How many source lines into a literal its value's first `breaks` line breaks reach."""
    if spelling[0] in "rR" or "\\" not in spelling:
        return breaks
    down = 0
    for found in _BREAK.finditer(spelling):
        leads_line = found[0] == "\\\n" and spelling[found.start() - 1] in "'\"\n"
        if not breaks and not leads_line:
            break
        breaks -= found[0] in ("\n", "\\n")
        down += found[0][-1] == "\n"
    return down


def _adjacent_literals(spelling: str) -> Iterator[tuple[int, str, str]]:
    """The line, spelling and value of each of several literals written side by side.

    `ast` merges these and forgets where each was; a concrete syntax tree remembers.
    """
    if len(spelling) > MAX_JOINED_CHARS or spelling.count("\n") > 200:
        return
    try:
        import libcst
        from libcst import matchers
        from libcst.metadata import MetadataWrapper, PositionProvider
    except ImportError:  # a GPU host may have only torch
        return
    try:
        wrapper = MetadataWrapper(libcst.parse_module(f"({spelling})"), unsafe_skip_copy=True)
        positions = wrapper.resolve(PositionProvider)
        pieces = matchers.findall(wrapper.module, matchers.SimpleString())
    except (libcst.ParserSyntaxError, RecursionError):
        return
    for piece in pieces:
        if isinstance(piece, libcst.SimpleString) and (tree := parse(piece.value).tree):
            yield positions[piece].start.line - 1, piece.value, ast.get_docstring(tree, False) or ""
