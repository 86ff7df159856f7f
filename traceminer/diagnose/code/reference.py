"""What the rules need to know about a problem's reference."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import lru_cache

from traceminer.core.problems import from_text, kernelbench
from traceminer.core.source.outline import Outline, outline_of
from traceminer.core.source.syntax import argument, last_name


@dataclass(frozen=True, slots=True)
class Reference:
    """A reference that parses."""

    code: str
    outline: Outline
    arguments: dict[int, ast.expr]  # what the problem gives the constructor, by position

    def calls(self, *names: str) -> list[ast.Call]:
        return torch_calls(self.outline, *names)


@lru_cache(maxsize=64)
def read_reference(problem: str) -> Reference | None:
    """Parse the reference in a problem's text; None if it does not parse."""
    code = from_text(problem).reference
    outline = outline_of(code)
    if outline is None:
        return None
    given: list[ast.expr] = []
    for function in outline.functions:
        last = function.body[-1]
        if function.name == kernelbench.INPUT_FUNCTIONS[1] and isinstance(last, ast.Return):
            given = getattr(last.value, "elts", [])
    return Reference(code, outline, dict(enumerate(given)))


def torch_calls(outline: Outline, *names: str) -> list[ast.Call]:
    """The calls of torch's classes or functions that have one of these names."""
    return [
        call
        for call in outline.calls
        if last_name(call.func) in names and outline.full_name(call.func).startswith("torch.")
    ]


def option(call: ast.Call, position: int, keyword: str, default: object) -> object:
    """A call's literal argument, `default` if it is absent, or `...` if it is computed."""
    given = argument(call, position, keyword)
    if given is None:
        return default
    return given.value if isinstance(given, ast.Constant) else ...
