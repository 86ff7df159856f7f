"""Tell what a value in a table is: a verdict, a kernel, a conversation."""

from __future__ import annotations

import re
from typing import Any

from traceminer.core.problems.kernelbench import ENTRY
from traceminer.core.source.fences import fenced_blocks
from traceminer.readers.beside import is_solution
from traceminer.readers.references import is_problem
from traceminer.readers.tables.paths import unpacked
from traceminer.readers.values import Record, as_bool, as_dicts, as_float, as_int

_PASSES = frozenset(["pass", "passed", "correct", "success", "succeeded", "ok", "accepted", "y"])
_FAILURE = re.compile(
    r"fail|error|incorrect|wrong|mismatch|time_?d?_?out|crash|invalid|hack|exception|^n$|^oom$"
)
_UNDECIDED = frozenset(["pending", "running", "in_progress", "skipped", "unknown", "none", "nan"])
_GPU_CODE = re.compile(
    r"\b(?:import|from) (?:torch|triton|tilelang|cutlass|cupy)\b|__global__|#include <torch"
    rf"|class {ENTRY}|@triton\.|def custom_kernel"
)
_OWN_KERNEL = re.compile(rf"class {ENTRY}|@triton\.jit|__global__|def custom_kernel")
_STARTS_AS_CODE = re.compile(
    r"\s*+(?:import \w|from [\w.]+ import|def \w+\(|class \w+[(:]|@\w|#include|#pragma|//|/\*"
    r"|\"\"\"|'''|__global__|[\w.]+ = )"
)
_TAGGED = re.compile(r"<(triton|code|kernel|cuda|answer|solution)>", re.I)
_WITH_UNIT = re.compile(r"\s*([\d.,]+)\s*([nuµm]?s|x)\s*")
_GROUPED = re.compile(r"\d{1,3}(?:[.\s]\d{3})+")
_SPEAKERS = {"human": "user", "gpt": "assistant"}


def word(value: Any) -> str:
    """A value as lower-case text, with underscores for spaces and hyphens."""
    return re.sub(r"[ -]", "_", str(value).strip().lower())


def verdict_of(value: Any) -> bool | None:
    """True for a pass, False for a failure, and None for a value that says neither."""
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, str | int | float) or len(text := word(value)) > 60:
        return None
    if (truth := as_bool(text)) is not None:
        return truth
    return True if text in _PASSES else False if _FAILURE.search(text) else None


def is_verdict(value: Any) -> bool:
    """Whether a value is a pass, a failure, or a word for no result yet, such as `pending`."""
    return verdict_of(value) is not None or (isinstance(value, str) and word(value) in _UNDECIDED)


def measure(value: Any) -> tuple[float | None, str | None]:
    """A number, and any unit that is written after it, as in `1.5 ms` or `2x`."""
    found = _WITH_UNIT.fullmatch(value) if isinstance(value, str) else None
    return (as_float(found[1]), found[2]) if found else (as_float(value), None)


def count_of(value: Any) -> int | None:
    """A whole number. Since it has no decimals, `1.200` and `1 200` are both 1200."""
    is_grouped = isinstance(value, str) and _GROUPED.fullmatch(value.strip())
    return as_int(re.sub(r"\D", "", value) if is_grouped else value)


def is_gpu_code(value: Any) -> bool:
    return is_solution(value) or (isinstance(value, str) and bool(_GPU_CODE.search(value)))


def is_bare_kernel(value: Any) -> bool:
    """Whether a value is a solution's JSON, or kernel source with no prose before it."""
    if not isinstance(value, str):
        return is_solution(value)
    return bool(_STARTS_AS_CODE.match(value) and _OWN_KERNEL.search(value))


def is_reference(value: Any) -> bool:
    """Whether a value is the source of a KernelBench problem, with no kernel in it."""
    return isinstance(value, str) and is_problem(value) and not _OWN_KERNEL.search(value)


def code_in(text: str) -> str | None:
    """The kernel in a model's response: all of it if it is code, or else its last whole block."""
    if _STARTS_AS_CODE.match(text):
        return text
    answer = text.rpartition("</think>")[2]
    blocks = [block.text for block in fenced_blocks(answer)]
    if not blocks and (tags := list(_TAGGED.finditer(answer))):
        inside = answer[tags[-1].end() :].partition(f"</{tags[-1][1]}>")[0]
        blocks = [inside.strip() + "\n"]
    for sign in (f"class {ENTRY}", _OWN_KERNEL, _GPU_CODE):
        if found := [block for block in blocks if re.search(sign, block)]:
            return found[-1]
    return answer if not blocks and _STARTS_AS_CODE.match(answer) else None


def messages_in(value: Any) -> list[Record]:
    """The chat messages in a list, with ShareGPT's `from` and `value` under their usual names."""
    items = unpacked(value)
    messages = [
        {"role": _SPEAKERS.get(str(item["from"]), item["from"]), "content": item["value"]}
        if "from" in item and "value" in item
        else item
        for item in (as_dicts(items) if isinstance(items, list) else ())
    ]
    return messages if any("role" in message for message in messages) else []
