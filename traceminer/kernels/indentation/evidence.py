"""The price of each choice of depth. Habits cost about 1; code that would misbehave costs more."""

from __future__ import annotations

import re
from typing import NamedTuple

from traceminer.kernels.indentation.flow import Flow
from traceminer.kernels.indentation.statements import EXITS, Statement

HABIT = 1.0
ODD = 4.0
BROKEN = 10.0

SHARED_START = 10  # characters

_LOOPS = ("for", "while")
_BRANCHES = ("if", "elif", "else", "except", "case")
_DEFINITIONS = ("def", "class")
_HANDS_OVER = re.compile(r"\w++ *+= *+[A-Za-z_]\w*+(?:\[\w++\])?")
_STEPS = re.compile(r"\w++ *+(?:[-+]=|= *+tl\.advance\()")
_CALLED = re.compile(r"\b(\w++)\(")
_DEFINED_NAME = re.compile(r"def (\w++)")


class Block(NamedTuple):
    """An open block."""

    word: str
    header: int
    chain: int  # the `if` or `try` that this `else` or `except` belongs to; else the header


Stack = tuple[Block, ...]


class Evidence:
    """Prices for one source."""

    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements
        self.hinted = any(statement.indented for statement in statements)
        self._flow = Flow(statements, self.hinted)
        self._index = -1
        self._prices: dict[Block, tuple[float, float]] = {}

    def cost(self, stack: Stack, depth: int, index: int) -> float:
        """The penalty for closing all blocks but `stack[:depth]` at statement `index`."""
        kept, closed = stack[:depth], stack[depth:]
        total = self._falling_off(closed, index)
        if index == len(self.statements):
            return total
        total += self._placing(kept, closed, index)
        if self.statements[index - 1].opens:
            return total
        if index != self._index:
            self._index, self._prices = index, {}
        continued = self.statements[index].word in ("elif", "else", "except", "finally")
        for position, block in enumerate(stack):
            if block not in self._prices:
                self._prices[block] = (self._staying(block, index), self._closing(block, index))
            staying, closing = self._prices[block]
            if position == depth and continued:
                if block.word in _LOOPS and not self._flow.breaks(block.header, index):
                    total += BROKEN  # a loop's `else` is pointless without a `break`
                rivals = sum(inner.word in ("if", "elif") for inner in closed[1:])
                total += HABIT * rivals - min(self._lingering(block, index), ODD) / (1 + rivals)
            elif position >= depth:
                total += closing
            elif not continued:
                total += staying if position == depth - 1 else staying / 4
        return total

    def _lingering(self, block: Block, index: int) -> float:
        """A refund for the length of a branch that an `else` or the like follows.

        The branch could not have ended earlier, so its statements were penalised unfairly.
        """
        return 0.3 * HABIT * (index - block.header - 2) if block.word != "try" else 0.0

    def _placing(self, kept: Stack, closed: Stack, index: int) -> float:
        """The penalty for putting this kind of statement directly in the innermost kept block."""
        statement, previous = self.statements[index], self.statements[index - 1]
        parent = kept[-1].word if kept else None
        cost = 2 * BROKEN if index and previous.word in EXITS and not closed else 0.0
        if index in self._flow.methods:
            return cost + (0.0 if parent == "class" else 2 * BROKEN)
        if statement.word in ("def", "@", "class"):
            if parent == "class":
                return cost + ODD
            return cost + (ODD if kept and not self._is_local(index) else 0.0)
        if parent == "class" and (closed or statement.word not in ("", "pass")):
            return cost + BROKEN
        if statement.word in EXITS and parent in _LOOPS:
            return cost + BROKEN
        if statement.word == "raise" and parent == "def" and closed:
            return cost + (0.0 if previous.word in EXITS else ODD)
        return cost

    def _is_local(self, index: int) -> bool:
        """Whether the function defined here is used by the statements right after its body."""
        named = _DEFINED_NAME.match(self.statements[index].text)
        unfinished = self.statements[index - 1].word not in EXITS
        return bool(named and unfinished and self._flow.needed({named[1]}, index + 1))

    def _falling_off(self, closed: Stack, index: int) -> float:
        """The penalty for ending a function on a conditional `return`, so that it may give None."""
        words = [block.word for block in closed]
        if "def" not in words or self.statements[index - 1].word != "return":
            return 0.0
        inner = closed[len(words) - words[::-1].index("def") :]
        return sum(
            BROKEN
            for block in inner
            if block.word in ("if", "elif", "for")
            or (block.word in ("else", "except") and not self._exits_before(block))
        )

    def _exits_before(self, block: Block) -> bool:
        """Whether the statement before this block's header is a `return` or another exit."""
        last = self.statements[block.header - 1]
        return last.word in EXITS or ": return" in last.text or ":return" in last.text

    def _closing(self, block: Block, index: int) -> float:
        """The penalty for ending `block` just before statement `index`."""
        flow, header = self._flow, self.statements[block.header]
        if block.word == "class" or not header.opens:
            return 0.0
        if block.word == "def":
            return self._closing_function(block, index)
        if self.statements[index - 1].word in EXITS and index - block.header == 2:
            return 0.0
        cost = 0.0
        introduced = flow.introduced(block.header + 1, index)
        if flow.needed(header.writes, index):
            cost += BROKEN
        if block.word in _LOOPS:
            passing = introduced | (flow.temporaries(block.header, index) - header.writes)
            cost += 2 * ODD if flow.needed(passing, index) else 0.0
            changed = flow.written(block.header, index) | flow.filled(block.header, index)
            if block.word == "while" and header.reads and changed.isdisjoint(header.reads):
                cost += ODD
        elif block.word in ("if", "elif"):
            cost += BROKEN if flow.needed(introduced, index) else 0.0
        elif block.word in ("else", "except"):
            # Both branches must bind what is used after them.
            other = flow.introduced(block.chain + 1, block.header)
            if self._exits_before(block):
                return cost + (2 * HABIT if self.statements[index - 1].word not in EXITS else 0.0)
            one_sided = introduced | (other - flow.written(block.header, index))
            cost += BROKEN if flow.needed(one_sided, index) else 0.0
        elif block.word == "with" and not header.writes:
            # A mode such as `no_grad` usually lasts for as long as the computation does.
            statement = self.statements[index]
            goes_on = not statement.after_blank and statement.word in ("", "if", "for")
            if goes_on and self.statements[index - 1].word not in EXITS:
                cost += HABIT
        return cost

    def _closing_function(self, block: Block, index: int) -> float:
        """The penalty for ending a function just before statement `index`."""
        statement = self.statements[index]
        if self.statements[index - 1].word == "return" or statement.word in (*_DEFINITIONS, "@"):
            return 0.0
        names = self._flow.written(block.header, index)
        uses_self = "self" in names and "self." in statement.text
        if uses_self or self._flow.needed(names, index):
            return BROKEN
        return 0.0 if statement.after_blank else HABIT

    def _staying(self, block: Block, index: int) -> float:
        """The penalty for placing statement `index` at the end of `block`."""
        statement, header = self.statements[index], self.statements[block.header]
        if block.word in (*_DEFINITIONS, "try", "match"):
            return 0.1 * HABIT if block.word == "def" and not self.hinted else 0.0
        flow = self._flow
        cost = 1.5 * HABIT if statement.after_blank else 0.3 * HABIT if statement.comments else 0.0
        body = (block.header + 1, index)
        written = flow.written(*body)
        if not statement.reads.isdisjoint(header.writes | flow.introduced(*body)):
            return cost / 4
        if block.word in _LOOPS:
            if not statement.reads.isdisjoint(flow.filled(*body) - statement.fills):
                return cost + ODD  # it uses what the loop collects
            if not statement.reads.isdisjoint(flow.temporaries(block.header, index)):
                return cost / 4
            if _STEPS.match(statement.text) and statement.writes & (flow.read(*body) - written):
                return cost / 4 - HABIT  # it moves on a pointer or counter that each pass uses
            carried = statement.reads & statement.writes & written
            if _HANDS_OVER.fullmatch(self.statements[index - 1].text):
                return cost + 1.5 * HABIT  # as in `width = next_width`, which ends a pass
            chained = carried and index - block.header > 2 and flow.is_straight(*body)
            if statement.fills or chained:
                return cost - 0.3 * HABIT
            return cost + 0.5 * HABIT
        if block.word in _BRANCHES:
            return cost + self._staying_in_branch(block, index, written)
        after_one_step = statement.word == "return" and index - block.header == 2
        return cost + (HABIT if after_one_step or _keeps_state(statement.writes) else 0.05 * HABIT)

    def _staying_in_branch(self, block: Block, index: int, written: set[str]) -> float:
        """The part of `_staying` for an `if`, `else` or other branch. Negative favours staying."""
        statement, header = self.statements[index], self.statements[block.header]
        if block.chain != block.header:
            if self._exits_before(block):
                return -1.5 * HABIT if statement.after_blank else 0.0
            mirrored = self._flow.written(block.chain + 1, block.header) - written
            echoes = statement.writes & mirrored or _alike(statement, self.statements[index - 1])
            return -0.5 * HABIT if echoes else HABIT
        tested = header.reads
        if statement.word in ("if", "return"):
            return HABIT
        if not written and self.statements[index - 1].word == "raise":
            return 0.0  # only checks so far, and a branch is seldom there for those alone
        if statement.writes & (tested - written):
            return -0.5 * HABIT  # it puts right what the condition found
        if _is_guard(header) and statement.reads & (tested - written) and not statement.opens:
            return -0.3 * HABIT  # it uses what the condition found to be there
        if statement.writes & (self._flow.tested_before(block.header) - tested):
            return 1.5 * HABIT  # it answers an outer condition
        if _keeps_state(statement.writes) and _keeps_state(written):
            return -0.2 * HABIT
        if tested & written:
            return 1.5 * HABIT
        return -0.3 * HABIT if _alike(statement, self.statements[index - 1]) else 0.5 * HABIT


def _keeps_state(names: set[str]) -> bool:
    """Whether any of the names is an attribute of `self`."""
    return any(name.startswith("self.") for name in names)


def _is_guard(header: Statement) -> bool:
    """Whether the header is like `if x is not None:`."""
    return header.text.endswith(" is not None:") and len(header.reads) == 1


def _alike(one: Statement, other: Statement) -> bool:
    """Whether the two do the same thing to different variables."""
    if one.word or other.word or (one.writes and one.writes == other.writes):
        return False
    calls = _CALLED.findall(one.text)
    same_start = one.text[:SHARED_START] == other.text[:SHARED_START]
    return same_start or (bool(calls) and calls == _CALLED.findall(other.text))
