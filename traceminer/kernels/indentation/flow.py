"""Which names a run of statements binds, and whether later statements still need them."""

from __future__ import annotations

import re

from traceminer.kernels.indentation.statements import Statement

WINDOW = 60  # how far the questions below look, which keeps them cheap on a long file

_COUNTS = re.compile(r"\w++ *+[-+]= *+\w++")
_METHOD = re.compile(r"(?:async )?def \w++\(\s*+(?:self|cls|ctx)\b")
_METHOD_DECORATORS = ("@staticmethod", "@classmethod", "@property")


class Flow:
    """Data flow as far as it can be known before the blocks are."""

    def __init__(self, statements: list[Statement], hinted: bool) -> None:
        self._statements = statements
        self._hinted = hinted
        self.methods = self._find_methods()
        self._fresh = self._find_fresh()

    def written(self, start: int, end: int) -> set[str]:
        return {name for statement in self._run(start, end) for name in statement.writes}

    def is_straight(self, start: int, end: int) -> bool:
        """Whether these statements are all plain, with no keyword such as `if` or `return`."""
        return not any(statement.word for statement in self._run(start, end))

    def breaks(self, start: int, end: int) -> bool:
        return any(statement.text.endswith("break") for statement in self._run(start, end))

    def tested_before(self, index: int) -> set[str]:
        """The attributes that earlier conditions of this function look at."""
        names: set[str] = set()
        for statement in reversed(self._run(max(0, index - WINDOW), index)):
            if statement.word == "def":
                break
            if statement.word == "if":
                names.update(name for name in statement.reads if name.startswith("self."))
        return names

    def filled(self, start: int, end: int) -> set[str]:
        """The containers that these statements add to."""
        return {name for statement in self._run(start, end) for name in statement.fills}

    def introduced(self, start: int, end: int) -> set[str]:
        """The names that these statements are the first in their function to bind."""
        return {name for fresh in self._fresh[start : min(end, start + WINDOW)] for name in fresh}

    def read(self, start: int, end: int) -> set[str]:
        return {name for statement in self._run(start, end) for name in statement.reads}

    def temporaries(self, header: int, end: int) -> set[str]:
        """The names that each pass of a loop works out afresh from the loop's variable."""
        varying, carried = set(self._statements[header].writes), set[str]()
        body = self._run(header + 1, end)
        if body and varying <= {"_"} and _COUNTS.fullmatch(body[0].text):
            varying |= body[0].writes  # the loop keeps its own counter
        for statement in body:
            carried |= statement.reads - varying
            if not varying.isdisjoint(statement.reads):
                varying |= statement.writes - carried
        return varying

    def needed(self, names: set[str], index: int) -> bool:
        """Whether the function reads one of `names` from here on, before binding it again."""
        live = set(names)
        for position, statement in enumerate(self._run(index, len(self._statements)), index):
            if not live or statement.word in ("def", "class") or self._leaves(position):
                break
            if not live.isdisjoint(statement.reads):
                return True
            live -= statement.writes
        return False

    def _run(self, start: int, end: int) -> list[Statement]:
        """The statements from `start` to `end`, at most `WINDOW` of them."""
        return self._statements[start : min(end, start + WINDOW)]

    def _leaves(self, index: int) -> bool:
        """Whether this top-level statement ends the indented ones before it."""
        before, statement = self._statements[index - 1], self._statements[index]
        return self._hinted and before.indented and not statement.indented

    def _find_methods(self) -> set[int]:
        """The `def` of each method, and its decorators."""
        methods: set[int] = set()
        start = 0
        for index, statement in enumerate(self._statements):
            if statement.word == "@":
                continue
            decorators = (above.text for above in self._statements[start:index])
            if statement.word == "def" and (
                _METHOD.match(statement.text)
                or any(text.startswith(_METHOD_DECORATORS) for text in decorators)
            ):
                methods.update(range(start, index + 1))
            start = index + 1
        return methods

    def _find_fresh(self) -> list[set[str]]:
        """For each statement, the local names that it is the first in its function to bind."""
        fresh = []
        bound: set[str] = set()
        for index, statement in enumerate(self._statements):
            outermost = self._hinted and not statement.indented
            if statement.word == "def" and (index in self.methods or outermost or not self._hinted):
                bound = set()
            local = {name for name in statement.writes if not name.startswith("self.")}
            fresh.append(local - bound - statement.reads)
            bound |= local | statement.reads
        return fresh
