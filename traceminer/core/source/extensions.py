"""Work out, without running it, what a kernel passes to `load_inline`."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import lru_cache

from traceminer.core.source.outline import Outline, outline_of
from traceminer.core.source.syntax import MAX_SOURCE_CHARS, argument, dotted, last_name

MAX_PIECES = 64  # bounds the work that `b = a + a`, `c = b + b` and so on can cause
MAX_EXTENSIONS = 16


@dataclass(frozen=True, slots=True)
class Unit:
    """The text of main.cpp or cuda.cu, less what `load_inline` adds to it."""

    text: str = ""
    pieces: tuple[tuple[int, ast.Constant], ...] = ()  # each literal, by its offset in `text`


@dataclass(frozen=True, slots=True)
class Extension:
    """One call of `load_inline`. A part that is computed at run time is None."""

    call: ast.Call
    name: str | None
    cpp: Unit | None
    cuda: Unit | None
    generates_module: bool | None  # `functions` was given
    functions: tuple[ast.Constant, ...]

    def option(self, keyword: str) -> ast.expr | None:
        return next((given.value for given in self.call.keywords if given.arg == keyword), None)


@lru_cache(maxsize=64)
def extensions_of(code: str) -> tuple[Extension, ...]:
    outline = outline_of(code) if "load_inline" in code else None
    if outline is None:
        return ()
    calls = [
        call
        for call in outline.calls
        if last_name(call.func) == "load_inline"
        and outline.full_name(call.func) == "torch.utils.cpp_extension.load_inline"
    ]
    return tuple(_extension(outline, call) for call in calls[:MAX_EXTENSIONS])


def _extension(outline: Outline, call: ast.Call) -> Extension:
    if any(isinstance(a, ast.Starred) for a in call.args) or any(not k.arg for k in call.keywords):
        return Extension(call, None, None, None, None, ())
    name = _unit(outline, argument(call, 0, "name"))
    # The fourth position is `functions` in older torch and `sycl_sources` in newer.
    given = _settled(outline, argument(call, 99, "functions"))
    listed = given.keys if isinstance(given, ast.Dict) else getattr(given, "elts", [given])
    names = [n for n in listed if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    generates: bool | None = None
    if _is_none(given):
        generates = False if len(call.args) < 4 else None
    elif isinstance(given, ast.List | ast.Dict | ast.Constant):
        generates = True
    return Extension(
        call=call,
        name=name.text if name else None,
        cpp=_unit(outline, argument(call, 1, "cpp_sources")),
        cuda=_unit(outline, argument(call, 2, "cuda_sources")),
        generates_module=generates,
        functions=tuple(names),
    )


def _is_none(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def _settled(outline: Outline, node: ast.expr | None) -> ast.expr | None:
    """Resolve a name to its value, unless it is a list or dict whose methods the kernel calls."""
    value = outline.value_of(node)
    if isinstance(node, ast.Name) and isinstance(value, ast.List | ast.Dict):
        prefix = f"{node.id}."
        if any(dotted(call.func).startswith(prefix) for call in outline.calls):
            return node
    return value


def _unit(outline: Outline, node: ast.expr | None) -> Unit | None:
    """The text of a `load_inline` argument, if it is made of string literals; else None."""
    value = _settled(outline, node)
    if value is None or _is_none(value):
        return Unit()
    text, pieces, steps = "", [], 0
    for index, source in enumerate(value.elts if isinstance(value, ast.List) else [value]):
        text += "\n" if index else ""
        pending: list[ast.expr | None] = [source]
        while pending:
            part = outline.value_of(pending.pop())
            steps += 1
            if steps > MAX_PIECES or len(text) > MAX_SOURCE_CHARS:
                return None
            if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Add):
                pending += [part.right, part.left]
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                pieces.append((len(text), part))
                text += part.value
            else:
                return None
    return Unit(text, tuple(pieces))
