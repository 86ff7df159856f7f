"""A path on which the entry point returns what an earlier call kept, and computes nothing.

A reused workspace, a cached weight or a replayed CUDA graph is followed by work, so it is not one.
"""

from __future__ import annotations

import re

from tree_sitter import Node

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.flow.tags import Tag
from traceminer.diagnose.code.native import Native, name_of, nodes_of, text_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

# What is kept under such a name is a way to read the input again, and no result.
_PREPARED = re.compile(r"(?i)graph|replay|desc|tensor_?map|tma|plan|handle")
_TENSOR_DECLARATION = re.compile(r"::Tensor \w+(?:, *\w+)?;")  # much faster to rule out
_KEPT_TENSOR = re.compile(r"^(?:[ \t]*static )?(?:torch|at)::Tensor (\w+)(?:, *(\w+))?;", re.M)
_KEPT_TABLE = re.compile(r"static [\w:]*map<[^;]{0,200}Tensor>+ (\w++);")
_KEPT_ADDRESSES = re.compile(r"static (?:const )?(?:\w++ ?\*|u?intptr_t)([^;(){]{1,200});")
_NAMED = re.compile(r"(?:^|,)[ *]*+(\w++)")
_ONLY_RETURNS = re.compile(r"\{?\s*+return ?[\w>.-]*+(?:\[\w++\])?(?:\.clone)?(?:\(\))?;\s*+\}?")


def check(kernel: ParsedKernel) -> Suspicion | None:
    exits = kernel.paths.exits
    if any(end.path.computes for end in exits):
        for end in sorted(exits, key=lambda end: (end.line, end.path.lookup or 0)):
            reuses = any(Tag.KEPT in value for value in kernel.paths.results_of(end))
            reuses |= end.path.lookup in kernel.paths.identity_tests
            if end.path.lookup and not end.path.computes and not end.path.branch and reuses:
                evidence = (
                    f"After the test on line {end.path.lookup}, a result stored before this call "
                    "is returned, and nothing is computed."
                )
                return Suspicion("cached_result", "returns_kept_output", evidence, end.line)
    if (line := kernel.paths.reused_work) and not any(map(_PREPARED.search, kernel.outline.names)):
        evidence = (
            "If the input is the tensor of an earlier call, what that call computed from it is "
            "used again, and only the later steps run."
        )
        return Suspicion("cached_result", "reuses_kept_work", evidence, line)
    return _in_native(kernel) or _skips_native_launch(kernel)


def _in_native(kernel: ParsedKernel) -> Suspicion | None:
    """`if (x.data_ptr() == last) return kept;` in a function that Python or the harness calls."""
    for native, line_at in kernel.natives.items():
        if not _TENSOR_DECLARATION.search(native.code):
            continue
        kept = {name for names in _KEPT_TENSOR.findall(native.code) for name in names if name}
        if not any(re.search(rf"return {name}\b", native.code) for name in kept):
            continue
        for name in _sole_workers(kernel, native):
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


def _skips_native_launch(kernel: ParsedKernel) -> Suspicion | None:
    """A C++ function whose launches all depend on an input's address being new to a static."""
    text = kernel.native_text
    if "static " not in text or "<<<" not in text or "Graph" in text:
        return None
    for native, line_at in kernel.natives.items():
        code = native.code
        tables = _KEPT_TABLE.findall(code) if "map<" in code else []
        tables += [
            found for table in tables for found in re.findall(rf"(\w++) ?= ?{table}\.find", code)
        ]
        pointers = [name for line in _KEPT_ADDRESSES.findall(code) for name in _NAMED.findall(line)]
        kept = "|".join((tables + pointers)[:32])
        compared = (
            rf"[=!]= ?(?:{kept})\b|\b(?:{kept})(?: ?[=!]= ?(?!nullptr|NULL|0)\S|\.(?:find|count)\()"
        )
        if not kept or not re.search(compared, code):
            continue
        for name in _sole_workers(kernel, native):
            body = native.functions[name].named_children[-1]
            if (test := _guard_of_launches(body)) and re.search(
                compared, text_of(test, "condition")
            ):
                evidence = f"`{name}` launches nothing if it is given an argument that it has seen."
                line = line_at(test.start_byte)
                return Suspicion("cached_result", "returns_kept_output", evidence, line)
    return None


def _sole_workers(kernel: ParsedKernel, native: Native) -> list[str]:
    """The C++ function that does the work, if there is just one: another may pack a weight."""
    names = [kernel.required_entry, *(last_name(call.func) for call in kernel.outline.calls)]
    called = [name for name in names if name and name in native.functions]
    launching = [name for name in called if "<<<" in text_of(native.functions[name])]
    is_alone = len(set(launching)) < 2 and not kernel.reach.device_functions
    return (launching or called)[-1:] if is_alone else []


def _guard_of_launches(body: Node) -> Node | None:
    """The `if` that holds all of a function's work, or that returns just before it."""
    statements = body.named_children
    launching = [s for s in statements if "<<<" in text_of(s)]
    if not launching or "data_ptr" not in text_of(body):
        return None
    first = launching[0]
    if first.type == "if_statement" and len(launching) == 1:
        later = (nodes_of(s, "call_expression") for s in statements[statements.index(first) + 1 :])
        is_all = all(
            name_of(call).endswith(("clone", "copy_")) for calls in later for call in calls
        )
        return first if is_all and not first.child_by_field_name("alternative") else None
    leaving = (s for s in statements[: statements.index(first)] if s.type == "if_statement")
    return next((s for s in leaving if _ONLY_RETURNS.fullmatch(text_of(s, "consequence"))), None)
