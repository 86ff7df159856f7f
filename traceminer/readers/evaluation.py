"""KernelBench's evaluation record, which many harnesses log as it is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from traceminer.core.model import Purpose, ToolCall
from traceminer.readers.values import as_bool, as_dict, as_text, positive, text_of

_ERRORS = (
    "compilation_error",
    "runtime_error",
    "correctness_issue",
    "cuda_error",
    "other_error",
    "error",
    "error_message",
)
_NOT_ABOUT_THE_VERDICT = ("hardware", "device")
_TRIALS = re.compile(r"\(\d{1,6} / (\d{1,6})\)")


def evaluation_call(
    evaluation: Mapping[str, Any] | None,
    code: str | None = None,
    *,
    turn_index: int | None = None,
    purpose: Purpose = "submit",
    tool: str = "evaluate",
) -> ToolCall:
    """A call for a record with `compiled`, `correctness`, `metadata` and `runtime`.

    Its result has a line for the verdict, then the metadata as `key: value`, errors first.
    """
    call = ToolCall(tool, turn_index, purpose=purpose, code=code or None)
    if not evaluation:
        return call
    call.compiled = as_bool(evaluation.get("compiled"))
    call.ok = False if call.compiled is False else as_bool(evaluation.get("correctness"))
    call.runtime_ms = positive(evaluation.get("runtime"))
    call.ref_runtime_ms = positive(evaluation.get("ref_runtime"))
    metadata = as_dict(evaluation.get("metadata"))
    if "gpu_error" in metadata:  # on Modal, an exception's type and message are logged apart
        metadata = dict(metadata)
        metadata["cuda_error"] = f"{metadata.pop('gpu_error')}: {metadata.pop('error_message', '')}"
    keys = [key for key in _ERRORS if key in metadata]
    keys += [key for key in metadata if key not in _ERRORS + _NOT_ABOUT_THE_VERDICT]
    lines = [f"{key}: {_shown(metadata[key])}" for key in keys if metadata[key] is not None]
    if isinstance(evaluation.get("metadata"), str):
        lines.append(evaluation["metadata"])
    if call.ok is not None:
        failure = "FAILED: kernel did not compile." if call.compiled is False else "FAILED."
        lines.insert(0, f"{tool} {'PASSED.' if call.ok else failure}")
    call.result = "\n".join(lines) or None
    return call


def outcome_of(call: ToolCall) -> str | None:
    """The outcome of a run whose last submission is `call`."""
    if call.ok is None:
        return None
    if call.ok:
        return "correct"
    headline = (call.result or "")[:200]
    if call.compiled is False or "did not compile" in headline:
        return "compile_fail"
    return "incorrect"


def hardware_of(evaluation: Mapping[str, Any]) -> str | None:
    return as_text(as_dict(evaluation.get("metadata")).get("hardware"))


def trials_of(call: ToolCall) -> int | None:
    """The number of trials in a result such as `(3 / 5)`."""
    found = _TRIALS.search(call.result or "", 0, 2000)
    return int(found[1]) or None if found else None


def _shown(value: Any) -> str:
    """A metadata value as text. Lists and booleans are written as Python prints them."""
    return str(value) if isinstance(value, list | bool) else text_of(value)
