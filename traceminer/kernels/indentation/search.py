"""Find the cheapest ways to nest statements that Python's grammar allows."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from traceminer.kernels.indentation.evidence import Block, Evidence, Stack
from traceminer.kernels.indentation.statements import BLOCK_WORDS, Statement

MAX_READINGS = 5
MARGIN = 3.0  # a reading this much dearer than the best is no longer plausible
MAX_STACKS = 96  # kept after each statement, which keeps the search linear
MIN_STACKS = 12
SEARCH_BUDGET = 40_000  # statements times stacks; a very long file gets a narrower search
MAX_DEPTH = 12

_FOLLOWS = {
    "elif": ("if", "elif"),
    "else": ("if", "elif", "for", "while", "except"),
    "except": ("try", "except"),
    "finally": ("try", "except", "else"),
}


class _Path(NamedTuple):
    cost: float
    depth: int
    before: _Path | None


def plausible_depths(statements: list[Statement]) -> list[list[int]]:
    """The depth of every statement, for each plausible reading, likeliest first."""
    evidence = Evidence(statements)
    width = min(MAX_STACKS, max(MIN_STACKS, SEARCH_BUDGET // len(statements)))
    paths: dict[Stack, list[_Path]] = {(): [_Path(0.0, 0, None)]}
    for index in range(len(statements)):
        reached: dict[Stack, list[_Path]] = {}
        for stack, arrivals in paths.items():
            for depth in _allowed_depths(evidence, stack, index):
                cost = evidence.cost(stack, depth, index)
                following = reached.setdefault(_opened(statements, stack, depth, index), [])
                following += [_Path(path.cost + cost, depth, path) for path in arrivals]
        best = ((stack, _plausible(arrivals)) for stack, arrivals in reached.items())
        paths = dict(heapq.nsmallest(width, best, key=lambda item: item[1][0].cost))
    ends = [
        path._replace(cost=path.cost + evidence.cost(stack, 0, len(statements)))
        for stack, arrivals in paths.items()
        if not any(block.word == "try" for block in stack)
        for path in arrivals
    ]
    return [_depths(path) for path in _plausible(ends)]


def _plausible(paths: list[_Path]) -> list[_Path]:
    """The cheapest few paths within `MARGIN` of the best. Sorts `paths` in place."""
    paths.sort(key=lambda path: path.cost)
    return [path for path in paths[:MAX_READINGS] if path.cost < paths[0].cost + MARGIN]


def _depths(path: _Path) -> list[int]:
    depths = []
    while path.before is not None:
        depths.append(path.depth)
        path = path.before
    return depths[::-1]


def _opened(statements: list[Statement], stack: Stack, depth: int, index: int) -> Stack:
    """The blocks that are open after statement `index` is placed at `depth`."""
    statement = statements[index]
    if not statement.opens and statement.word not in BLOCK_WORDS:
        return stack[:depth]
    chain = stack[depth].chain if statement.word in _FOLLOWS else index
    return (*stack[:depth], Block(statement.word, index, chain))


def _allowed_depths(evidence: Evidence, stack: Stack, index: int) -> Iterator[int]:
    statement = evidence.statements[index]
    previous = evidence.statements[index - 1] if index else None
    deepest, shallowest = len(stack), 0
    if previous and (previous.opens or previous.word == "@"):
        shallowest = deepest
    elif previous and previous.word in BLOCK_WORDS:  # its body was on the same line
        deepest -= 1
    if evidence.hinted:
        deepest = deepest if statement.indented else 0
        shallowest = max(shallowest, statement.indented)
    for depth in range(min(deepest, MAX_DEPTH), shallowest - 1, -1):
        if _is_grammatical(statement.word, stack[:depth], stack[depth:]):
            yield depth


def _is_grammatical(word: str, kept: Stack, closed: Stack) -> bool:
    """Whether Python allows this keyword inside `kept`, right after the `closed` blocks end."""
    if word in _FOLLOWS:
        if not closed or closed[0].word not in _FOLLOWS[word]:
            return False
        closed = closed[1:]
    if any(block.word == "try" for block in closed):
        return False
    if (word == "case") != (bool(kept) and kept[-1].word == "match"):
        return False
    if word in ("return", "yield", "nonlocal"):
        return _innermost(kept, ("def", "class")) == "def"
    if word in ("break", "continue"):
        return _innermost(kept, ("def", "class", "for", "while")) in ("for", "while")
    return True


def _innermost(stack: Stack, words: tuple[str, ...]) -> str | None:
    return next((block.word for block in reversed(stack) if block.word in words), None)
