"""What a code rule is given, and what it answers."""

from __future__ import annotations

import ast
from functools import cached_property

from traceminer.core.source.extensions import Extension, Unit, extensions_of
from traceminer.core.source.faults import SourceFault
from traceminer.core.source.outline import Outline
from traceminer.diagnose.code.native import Native, without_comments
from traceminer.diagnose.code.reach import Reach
from traceminer.diagnose.code.reference import Reference, read_reference
from traceminer.kernels.literals import line_in_literal, line_in_source

Suspicion = SourceFault  # what a rule answers: category, cause, evidence and line


class Subject:
    """A kernel that parses. What is worked out about it is shared by all the rules."""

    def __init__(self, code: str, outline: Outline, reference: str | None) -> None:
        self.code = code
        self.outline = outline
        self._reference = reference
        self._natives: dict[str, Native] = {}

    @cached_property
    def reference(self) -> Reference | None:
        return read_reference(self._reference) if self._reference else None

    @cached_property
    def extensions(self) -> tuple[Extension, ...]:
        return extensions_of(self.code)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.outline)

    @cached_property
    def picks_compiler(self) -> bool:
        """Whether `cpp_sources` may go to a GPU compiler, as HIP kernels ask with CXX=hipcc."""
        return "CXX" in self.code and any(text.value == "CXX" for text in self.outline.strings)

    @cached_property
    def native_text(self) -> str:
        """Every string that holds C++ or CUDA, less its comments, at offsets for `native_line`."""
        return "\n".join(without_comments(str(literal.value)) for literal in self._native_literals)

    @cached_property
    def _native_literals(self) -> list[ast.Constant]:
        strings = self.outline.strings
        return [s for s in strings if "{" in str(s.value) and ";" in str(s.value)]

    def native_line(self, offset: int) -> int | None:
        for literal in self._native_literals:
            if offset <= len(str(literal.value)):
                return line_in_literal(self.code, literal, offset)
            offset -= len(str(literal.value)) + 1
        return None

    def native(self, unit: Unit) -> Native:
        """One of an extension's two files."""
        if unit.text not in self._natives:
            self._natives[unit.text] = Native(unit.text)
        return self._natives[unit.text]

    def line_of(self, unit: Unit, offset: int) -> int | None:
        return line_in_source(self.code, unit, offset)
