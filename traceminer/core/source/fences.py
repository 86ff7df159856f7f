"""Find Markdown's fenced blocks in text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

PYTHON_LABELS = frozenset({"", "python", "python3", "py", "triton"})

# Models also glue a fence to the end of a line, so it need not start one.
_FENCE = re.compile(r"```(?<!````)`*+[ \t]*+([\w+#-]*+)(?:[: ][\w./=\"-]++)?[ \t\r]*+$", re.M)


@dataclass(frozen=True, slots=True)
class Fence:
    """A run of backticks that ends its line, but for a label."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Block:
    """The text between two fences."""

    text: str
    label: str
    closed: bool


def find_fences(text: str) -> list[Fence]:
    return [Fence(m.start(), m.end(), m[1].lower()) for m in _FENCE.finditer(text)]


def fenced_blocks(text: str) -> Iterator[Block]:
    """Yield each block. A labelled fence always opens one, so a stray fence does little harm."""
    opening: Fence | None = None
    for fence in find_fences(text):
        if opening is not None:
            body = text[opening.end + 1 : fence.start].rstrip(" \t")
            yield Block(body, opening.label, closed=not fence.label)
        opening = fence if opening is None or fence.label else None
    if opening is not None:
        yield Block(text[opening.end + 1 :], opening.label, closed=False)
