"""Say why an allocation on the GPU failed, from the figures in torch's message."""

from __future__ import annotations

import re

from traceminer.core.model import Blame

_SIZE = r"([\d.]+) (bytes|[KMGTP]iB)"
_BYTES = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}


def explain_memory(message: str, frames: str) -> tuple[str | None, Blame, str]:
    """The cause and the blame, and a sentence that explains them."""
    asked = _size(rf"Tried to allocate {_SIZE}", message)
    total = _size(rf"total capacit?y of {_SIZE}", message)
    free = _size(rf"of which {_SIZE} is free", message)
    own = _size(rf"this process has {_SIZE}", message)
    if own is None and (allocated := _size(rf"{_SIZE} is allocated by PyTorch", message)):
        own = allocated + (_size(rf"{_SIZE} is reserved by PyTorch", message) or 0)
    failed = f"An allocation of {_shown(asked)} failed" if asked else "The GPU ran out of memory"
    if asked and total and asked > total:
        said = f"{failed} because it is larger than the whole GPU ({_shown(total)})."
        return "oversized_allocation", "agent" if not _in_harness(frames) else "harness", said
    if asked and total and free is not None and own is not None:
        others = total - free - own
        # The CUDA context takes some hundred MB that no figure accounts for.
        if others > 2**31 and own + asked < total:
            said = f"{failed} because other processes held {_shown(others)} of the GPU."
            return "shared_gpu", "environment", said
    if _in_harness(frames):
        said = f"{failed} in the reference or the comparison, not in the kernel."
        return "harness_allocation", "harness", said
    cause = None
    if total and own:
        cause = "process_filled_gpu"
        failed += f" with {_shown(own)} of the GPU's {_shown(total)} held by the evaluation itself"
    if "model_new(" in frames:
        return cause, "agent", f"{failed}, in the kernel's forward pass."
    return (
        cause,
        "unknown",
        f"{failed}, and the log does not say whether in the kernel or the harness.",
    )


def _shown(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


def _in_harness(frames: str) -> bool:
    """Whether the traceback is in KernelBench's correctness check, outside the kernel's call."""
    return "run_and_check_correctness" in frames and "model_new(" not in frames


def _size(pattern: str, message: str) -> float | None:
    """The size that `pattern` captures, in bytes."""
    match = re.search(pattern, message)
    try:
        return float(match[1]) * _BYTES[match[2]] if match else None
    except ValueError:
        return None
