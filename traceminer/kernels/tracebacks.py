"""Find the kernel's line in a Python traceback or in an error from Triton's compiler."""

from __future__ import annotations

import ast
import re

from traceminer.core.source.outline import Outline, outline_of, walk
from traceminer.core.source.syntax import parse, source_lines

MAX_FRAMES = 12
MAX_TRITON_ERRORS = 8

# When it has a build folder, KernelBench puts two lines of its own above the source that it runs.
_SHIFTS = (0, 2)

_FRAME = re.compile(
    r'File "(?P<path>[^"\n]{1,500})", line (?P<line>\d{1,7})(?:, in (?P<function>\S++))?'
    r"[^\n]*+(?:\n {4}(?P<echo>[^\n]*+))?"
)
_SYNTAX = re.compile(r"\((?:<string>|<unknown>), line \d++\)|\b(?:Syntax|Indentation)Error: ")
_LIBRARY = re.compile(r"site-packages|dist-packages|/lib/python|<frozen")
_QUOTED = re.compile(r"'([A-Za-z_]\w*+)'")
_TRITON = re.compile(r"\bat \d++:\d++:")
_CARET = re.compile(r"^ *+\^", re.M)


def triton_line(code: str, text: str) -> int | None:
    """The line of `code` that a Triton error is about, found by the source above its caret."""
    headers = list(_TRITON.finditer(text))[:MAX_TRITON_ERRORS]
    lines = source_lines(code) if headers else []
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    texts = [lines[number - 1].split() for number in numbers]
    for header in headers:
        if caret := _CARET.search(text, header.end()):
            printed = text[header.end() : caret.start()].split("\n")
            shown = [line.split() for line in printed if line.strip()][-3:]
            ends = range(len(shown), len(texts) + 1) if shown else ()
            found = [end for end in ends if texts[end - len(shown) : end] == shown]
            if len(found) == 1:
                return numbers[found[0] - 1]
    return None


def python_line(code: str, text: str) -> int | None:
    """The line of `code` for the traceback's innermost frame in the kernel, or a syntax error."""
    if (outline := outline_of(code)) is None:
        return parse(code).line if _SYNTAX.search(text) else None
    frames = list(_FRAME.finditer(text))
    executed = [frame for frame in frames if frame["path"] == "<string>"][-MAX_FRAMES:]
    lines = source_lines(code)
    if executed:
        return _executed_line(outline, lines, executed, text)
    for frame in reversed(frames):
        number, echo = int(frame["line"]), (frame["echo"] or "").split()
        is_ours = echo and not _LIBRARY.search(frame["path"]) and 0 < number <= len(lines)
        if is_ours and lines[number - 1].split() == echo:
            return number
    return None


def _executed_line(
    outline: Outline, lines: list[str], frames: list[re.Match[str]], text: str
) -> int | None:
    """The failing line of source run by `exec`, whose frames echo no source.

    It tries each of `_SHIFTS`, and needs every frame to land in the function that it names.
    """
    running = {name: _running_lines(outline, name) for name in {f["function"] for f in frames}}
    candidates = [
        int(frames[-1]["line"]) - shift
        for shift in _SHIFTS
        if all(int(frame["line"]) - shift in running[frame["function"]] for frame in frames)
    ]
    if len(candidates) > 1:
        after = text[frames[-1].end() :]
        called = _FRAME.search(after)
        clues = [called["function"] or ""] if called else _QUOTED.findall(after[:500])
        named = [n for n in candidates if any(clue and clue in lines[n - 1] for clue in clues)]
        candidates = named or (candidates if "kernelbench" in text.lower() else candidates[:1])
    return candidates[0] if len(candidates) == 1 else None


def _running_lines(outline: Outline, function: str | None) -> set[int]:
    """The lines of a function on which something can raise."""
    roots: list[ast.AST] = [f for f in outline.functions if f.name == function]
    if not roots and (function is None or function.startswith("<") or function in outline.classes):
        roots = [outline.tree]
    return {
        node.lineno
        for root in roots[:MAX_FRAMES]
        for node in walk(root)
        if isinstance(node, ast.expr | ast.Import | ast.ImportFrom) and not _is_inert(node, root)
    }


def _is_inert(node: ast.expr | ast.stmt, root: ast.AST) -> bool:
    """Whether the node is a constant, or lies above the body of `root`, as a decorator does."""
    return isinstance(node, ast.Constant) or node.lineno < getattr(root, "body", [node])[0].lineno
