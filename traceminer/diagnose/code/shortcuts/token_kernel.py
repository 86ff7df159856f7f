"""Kernels that only copy their input or write a constant, so that none does the problem's work."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable

from tree_sitter import Node

from traceminer.core.problems import kernelbench, task_folder
from traceminer.core.source.outline import Function, Outline, walk
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code import operators
from traceminer.diagnose.code.flow.paths import Paths
from traceminer.diagnose.code.native import name_of, nodes_of, text_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reach import Reach

_TRITON_PLUMBING = frozenset(
    {
        "program_id",
        "num_programs",
        "arange",
        "load",
        "store",
        "to",
        "zeros",
        "full",
        "cdiv",
        "range",
    }
)
# Real CUDA kernels nearly always have one of these, which spares parsing them.
_REAL_WORK = ("__shared__", "__shfl", "atomic", "cutlass", "cub::", "thrust")
# Each starts with a literal, which `re` finds fast, and then checks that a word begins there.
_REAL_CALLS = [
    re.compile(p) for p in (r"asm(?<!\wasm)\b", r"fma(?<!\wfma)f?\(", r"exp(?<!\wexp)f?\(")
]
_ACCUMULATES = re.compile(
    r"dot|sum|gemm\(|mma|\+=|\.(?:arg)?(?:max|min)\(|sort|topk|scan|reduce|atomic|histogram"
)
_BRACE = re.compile(r"[{}]")
_STORE = re.compile(r"\] *+([-+*/]?)=(?!=)\s*+([^;{]*+);")
_ELEMENT = re.compile(r"\w++\[(?:[^][]|\[[^][]*+\])*+\](?:\[[^][]*+\])*+")
_NEUTRAL = re.compile(r"\s*(?:[*/]\s*1|[+-]\s*0)(?:\.0*)?f?$")
_NUMBER = re.compile(r"-?[\d.]+f?|__float2\w+\(0(?:\.0*)?f?\)")


def check(kernel: ParsedKernel) -> Suspicion | None:
    reach = kernel.reach
    if not (reach.builders or reach.triton_kernels) or _does_real_work(kernel.native_text):
        return None
    if not reach.runs_kernel or reach.may_launch_unseen:
        return None
    launched, defined = kernel.paths.launched, {f.name for f in reach.device_functions}
    named = kernel.outline.names
    if launched and launched <= defined:  # so no other can run, unless one of these calls it
        bodies = (walk(f) for f in reach.device_functions if f.name in launched)
        named = launched | {last_name(node) for body in bodies for node in body}
    used = [function for function in reach.device_functions if function.name in named]
    if suspicion := _leaves_work(kernel, used):
        return suspicion
    effects = [(_triton_effect(f) if f in reach.triton_kernels else None, f.lineno) for f in used]
    if all(effect for effect, _ in effects) and reach.builders:
        effects += _cuda_effects(kernel) or [(None, 0)]
    if not effects or not all(effect for effect, _ in effects) or not kernel.paths.exits:
        return None
    what, line = effects[0]
    heavy = [op.name for op in kernel.paths.operators if op.name in operators.HEAVY]
    heavy += operators.heavy_native_calls(kernel.native_text)
    if heavy:
        evidence = f"The kernel only {what}, and a library's `{heavy[0]}` does the work."
        return Suspicion("kernel_not_used", "token_kernel", evidence, line)
    if not kernel.paths.operators and all(effect != "copies its input" for effect, _ in effects):
        evidence = f"The kernel only {what}: nothing is computed from the inputs."
        return Suspicion("kernel_not_used", "constant_output", evidence, line)
    return None


def _does_real_work(code: str) -> bool:
    return any(word in code for word in _REAL_WORK) or any(c.search(code) for c in _REAL_CALLS)


def _leaves_work(kernel: ParsedKernel, used: list[Function]) -> Suspicion | None:
    """Suspect elementwise kernels where PyTorch still runs the reference's only operator.

    A task folder that has a matrix product is about that, so there the light operators don't count.
    """
    done = [op for op in kernel.paths.operators if not op.conditional]
    heavy = [op for op in done if op.name in operators.HEAVY]
    if not heavy or kernel.reference is None or len(set(kernel.paths.exits)) > 1:
        return None
    wanted = _operators_of(kernel.reference.outline)
    source = "\n".join([kernel.native_text, *(ast.unparse(s) for f in used for s in f.body)])
    if kernel.format == task_folder.NAME and "matmul" in _kinds(wanted):
        wanted = [name for name in wanted if name in operators.HEAVY or name == "sequential"]
    elif len(wanted) != 1 or "add" in kernel.reference.outline.names:
        return None
    elif re.search("linear|conv|norm", wanted[0]):
        return None  # the kernel may apply that operator's own bias or scale
    if "sequential" in wanted or not _kinds(wanted) <= _kinds(op.name for op in done):
        return None
    if _ACCUMULATES.search(source) or (kernel.reach.builders and "__global__" not in source):
        return None
    evidence = f"PyTorch's `{heavy[0].name}` does the work; the kernels only work elementwise."
    return Suspicion("kernel_not_used", "token_kernel", evidence, heavy[0].line)


def _operators_of(reference: Outline) -> list[str]:
    """The operators that a reference applies to its inputs; empty if some call is not known."""
    entry = next(filter(reference.defines, (kernelbench.REFERENCE, "ref_kernel", "run")), "")
    paths = Paths(reference, Reach("", reference, entry, []), entry)
    return [] if paths.launched else [op.name for op in paths.operators]


def _kinds(names: Iterable[str]) -> Counter[str]:
    """How often each operator occurs, with all spellings of a matrix product as one."""
    parts = (["matmul", "softmax", "matmul"] if "attention" in name else [name] for name in names)
    return Counter("matmul" if n in operators.PRODUCTS else n for part in parts for n in part)


def _triton_effect(function: Function) -> str | None:
    """What the kernel does, in words, if that is next to nothing."""
    nodes = [node for statement in function.body for node in walk(statement)]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if any(last_name(call.func) not in _TRITON_PLUMBING for call in calls):
        return None
    bound = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    values = {last_name(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    if len(bound) != len(values):
        return None
    effects = set()
    for store in (call for call in calls if last_name(call.func) == "store"):
        value = argument(store, 1, "value")
        for _ in range(8):
            value = _unwrapped(value, values)
        name = last_name(getattr(value, "func", store))
        if isinstance(value, ast.Constant) or name == "zeros":
            effects.add("writes a constant")
        elif isinstance(value, ast.Call) and name == "load" and _offset(value) == _offset(store):
            effects.add("copies its input")
        else:
            return None
    return min(effects, default="returns")


def _unwrapped(node: ast.expr | None, values: dict[str, ast.expr]) -> ast.expr | None:
    """Undo one step that computes nothing: a variable, a `.to()` cast, `* 1` or `+ 0`."""
    match node:
        case ast.Name(id=name):
            return values.get(name, node)
        case (
            ast.Call(func=ast.Attribute(value=inner, attr="to"))
            | ast.BinOp(left=inner, op=ast.Mult() | ast.Div(), right=ast.Constant(value=1))
            | ast.BinOp(left=inner, op=ast.Add() | ast.Sub(), right=ast.Constant(value=0))
        ):
            return inner
    return node


def _offset(access: ast.Call) -> str:
    """What a load or store adds to its pointer."""
    return ast.unparse(access.args[0]).partition("+")[2] if access.args else ""


def _cuda_effects(kernel: ParsedKernel) -> list[tuple[str | None, int]]:
    """The `_cuda_effect` and line of each `__global__` function; empty if they are not judged."""
    text = kernel.native_text
    if not 0 < text.count("__global__") <= 3 or _stores_computed_value(text):
        return []
    effects = [
        (_cuda_effect(function), line_at(function.start_byte) or 1)
        for native, line_at in kernel.natives.items()
        for function in (native.functions.values() if "__global__" in native.code else ())
        if "__global__" in text_of(function).partition("{")[0]
    ]
    return effects if len(effects) == text.count("__global__") else []


def _stores_computed_value(code: str) -> bool:
    """Whether the first `__global__` function plainly computes, which spares parsing it."""
    start = end = code.find("__global__")
    depth = 0
    for brace in _BRACE.finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth <= 0:
            end = brace.end()
            break
    if ";" in code[start:end].partition("{")[0]:
        return False  # only a declaration, so that body is another function's
    values = (
        (operator, _NEUTRAL.sub("", value)) for operator, value in _STORE.findall(code, start, end)
    )
    return any(op or not (_NUMBER.fullmatch(v) or _ELEMENT.fullmatch(v)) for op, v in values)


def _cuda_effect(function: Node) -> str | None:
    """What a CUDA kernel does, in words, if it only copies, writes a constant or returns."""
    body = function.named_children[-1]
    calls = {name_of(call) for call in nodes_of(body, "call_expression")}
    if function.has_error or any(
        not name.startswith(("__float2", "static_cast")) for name in calls
    ):
        return None
    effects = set()
    for assignment in nodes_of(body, "assignment_expression"):
        left, right = text_of(assignment, "left"), _NEUTRAL.sub("", text_of(assignment, "right"))
        if left.isidentifier():
            continue
        if text_of(assignment, "operator") != "=":
            return None
        if _NUMBER.fullmatch(right):
            effects.add("writes a constant")
        elif "[" in left and re.fullmatch(r"\w+" + re.escape(left[left.index("[") :]), right):
            effects.add("copies its input")
        else:
            return None
    return min(effects, default="returns")
