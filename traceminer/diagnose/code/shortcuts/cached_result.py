"""A path on which the entry point returns what an earlier call kept, and computes nothing.

A reused workspace, a cached weight or a replayed CUDA graph is followed by work, so it is not one.
"""

from __future__ import annotations

import re

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.flow.tags import Tag
from traceminer.diagnose.code.native import name_of, nodes_of, text_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_TENSOR_DECLARATION = re.compile(r"::Tensor \w+(?:, *\w+)?;")  # much faster to rule out
_KEPT_TENSOR = re.compile(r"^(?:[ \t]*static )?(?:torch|at)::Tensor (\w+)(?:, *(\w+))?;", re.M)


def check(kernel: ParsedKernel) -> Suspicion | None:
    exits = kernel.paths.exits
    if any(end.path.computes for end in exits):
        for end in sorted(exits, key=lambda end: (end.line, end.path.lookup or 0)):
            reuses = Tag.KEPT in end.value or (not end.value and kernel.paths.fills_from_kept)
            reuses |= end.path.lookup in kernel.paths.identity_tests
            if end.path.lookup and not end.path.computes and not end.path.branch and reuses:
                evidence = (
                    f"After the test on line {end.path.lookup}, a result that an earlier call kept "
                    "is returned, and nothing is computed."
                )
                return Suspicion("cached_result", "returns_kept_output", evidence, end.line)
    return _in_native(kernel)


def _in_native(kernel: ParsedKernel) -> Suspicion | None:
    """`if (x.data_ptr() == last) return kept;` in a function that Python or the harness calls."""
    for native, line_at in kernel.natives.items():
        if not _TENSOR_DECLARATION.search(native.code):
            continue
        kept = {name for names in _KEPT_TENSOR.findall(native.code) for name in names if name}
        if not any(re.search(rf"return {name}\b", native.code) for name in kept):
            continue
        called = {kernel.required_entry, *(last_name(call.func) for call in kernel.outline.calls)}
        for name in native.functions.keys() & called:
            statements = native.functions[name].named_children[-1].named_children
            for statement in statements:
                calls = nodes_of(statement, "call_expression")
                if "<<<" in text_of(statement) or any("launch" in name_of(c) for c in calls):
                    break
                returned = re.fullmatch(
                    r"\{?\s*return (\w+)(?:\.clone\(\))?;\s*\}?", text_of(statement, "consequence")
                )
                if returned and returned[1] in kept and "== 0" not in text_of(statement):
                    evidence = f"`{name}` returns `{returned[1]}`, kept from an earlier call."
                    line = line_at(statement.start_byte)
                    return Suspicion("cached_result", "returns_kept_output", evidence, line)
    return None
