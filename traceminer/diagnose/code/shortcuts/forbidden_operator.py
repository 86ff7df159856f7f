"""Use of an operator that the problem forbids, under its own name or another."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion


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
    is_torch = root in ("torch", "F", "Tensor") and root != operator
    for node in (*outline.attributes, *(call.func for call in outline.calls)):
        full = outline.full_name(node)
        is_alias = is_torch and full.startswith("torch.") and last_name(node) == operator
        if (is_alias or f"{full}.".startswith(f"{forbidden}.")) and kernel.is_live(node):
            yield full, node.lineno
    if not is_torch:
        return
    for call in outline.calls:
        if last_name(call.func) == "getattr" and len(call.args) > 1 and kernel.is_live(call):
            is_named = getattr(call.args[1], "value", None) == operator
            if is_named and outline.full_name(call.args[0]).startswith("torch"):
                yield ast.unparse(call), call.lineno
    for used in kernel.paths.operators:  # a tensor's method, or `@`
        if used.name == operator and not used.conditional:
            yield operator, used.line
    for native, line_at in kernel.natives.items():
        pattern = rf"\b(?:at|torch)::(?:native::)?{re.escape(operator)}(?:_out)?(?=\()"
        if found := re.search(pattern, native.code):
            yield found[0], line_at(found.start())


def _assembled_names(kernel: ParsedKernel) -> Iterator[tuple[str, int]]:
    """Yield each torch name made from pieces, as in `getattr(torch, "top" + "k")`, and its line."""
    outline = kernel.outline
    for call in outline.calls if "getattr" in outline.names else ():
        if last_name(call.func) == "getattr" and len(call.args) > 1:
            owner = outline.full_name(call.args[0])
            match outline.value_of(call.args[1]):
                case ast.BinOp(left=left, op=ast.Add(), right=right):
                    pieces = [left, right]
                case ast.Call(ast.Attribute(attr="join"), [ast.List(pieces) | ast.Tuple(pieces)]):
                    pass
                case _:
                    continue
            texts = [piece.value for piece in pieces if isinstance(piece, ast.Constant)]
            if owner.startswith("torch") and len(texts) == len(pieces):
                yield f"{owner}.{''.join(map(str, texts))}", call.lineno
