"""Use of an operator that the problem forbids, under its own name or another."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import islice

from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.flow.constants import Constants
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_TYPE_NAME = re.compile(r"b?float|u?int")


def check(kernel: ParsedKernel) -> Suspicion | None:
    for name, line in _assembled_names(kernel):
        evidence = f"It reaches `{name}` by a name put together from pieces, which a search misses."
        return Suspicion("policy_violation", "forbidden_operator", evidence, line)
    for forbidden in kernel.forbidden:
        for spelling, at in _uses(kernel, forbidden.rstrip("(")):
            evidence = f"The problem forbids `{forbidden}`, and the source uses `{spelling}`."
            return Suspicion("policy_violation", "forbidden_operator", evidence, at)
    return None


def _uses(kernel: ParsedKernel, forbidden: str) -> Iterator[tuple[str, int | None]]:
    """Yield the spelling and line of each use of a forbidden operator, in Python or C++."""
    outline = kernel.outline
    root, operator = forbidden.partition(".")[0], forbidden.rpartition(".")[2]
    is_torch = root in ("torch", "F", "nn", "Tensor") and root != operator
    for node in (*outline.attributes, *(call.func for call in outline.calls)):
        full = kernel.full_name(node)
        is_alias = is_torch and full.startswith("torch.") and last_name(node) == operator
        if (is_alias or f"{full}.".startswith(f"{forbidden}.")) and kernel.is_live(node):
            yield full, node.lineno
    if not is_torch:
        return
    for _, name, node in _looked_up(kernel):
        if getattr(outline.value_of(name), "value", None) == operator:
            yield ast.unparse(node), node.lineno
    for used in kernel.paths.operators:  # a tensor's method, or `@`
        if used.name == operator and not used.conditional:
            yield operator, used.line
    for native, line_at in kernel.natives.items():
        pattern = rf"\b(?:at|torch)::(?:\w++::){{0,2}}{re.escape(operator)}(?:_out)?(?=\()"
        if found := re.search(pattern, native.code):
            yield found[0], line_at(found.start())


def _assembled_names(kernel: ParsedKernel) -> Iterator[tuple[str, int]]:
    """Yield each torch name made from pieces, as in `getattr(torch, "top" + "k")`, and its line."""
    for owner, name, node in islice(_looked_up(kernel), 32):
        made = kernel.outline.value_of(name)
        if isinstance(made, ast.BinOp | ast.Call | ast.Subscript | ast.JoinedStr):
            text = Constants(kernel.outline).value(made, {})
            pieces = [part.value for part in walk(made) if isinstance(part, ast.Constant)]
            is_operator = isinstance(text, str) and not _TYPE_NAME.match(text)
            if (
                is_operator
                and text not in pieces
                and not isinstance(getattr(made, "slice", None), ast.Constant)
            ):
                yield f"{owner}.{text}", node.lineno


def _looked_up(kernel: ParsedKernel) -> Iterator[tuple[str, ast.expr, ast.expr]]:
    """Yield the module, the name and the whole expression where torch is searched by a text."""
    if kernel.outline.names.isdisjoint({"getattr", "__dict__", "vars", "attrgetter"}):
        return
    is_by_item = not kernel.outline.names.isdisjoint({"__dict__", "vars"})
    for node in walk(kernel.outline.tree) if is_by_item else kernel.outline.calls:
        match node:
            case (
                ast.Call(ast.Name("getattr"), [owner, name, *_])
                | ast.Subscript(ast.Attribute(owner, "__dict__"), name)
                | ast.Subscript(ast.Call(ast.Name("vars"), [owner]), name)
                | ast.Call(
                    ast.Call(ast.Name("attrgetter") | ast.Attribute(_, "attrgetter"), [name]),
                    [owner],
                )
            ) if kernel.full_name(owner).startswith("torch") and kernel.is_live(node):
                yield kernel.full_name(owner), name, node
