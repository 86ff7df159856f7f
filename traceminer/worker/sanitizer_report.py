"""How compute-sanitizer is called, and how its report is read."""

from __future__ import annotations

import re
from collections.abc import Sequence

_MOST_LAUNCHES = 64  # a loop over time steps launches the same few kernels thousands of times
_PREFIX = "========="
_LIBRARY = re.compile(
    r"\bat (?:void |std::enable_if\S* )?"
    r"(?:at::|at_cuda|cudnn|cublas|cutlass|sm\d+_|nvjet|gemv|gemm[kS]|internal::|ampere_|volta_)"
)
_FAILED = re.compile(r"Device not supported|Internal Sanitizer Error|Unable to find|Failed to ")


def command(program: str, tool: str, kernels: Sequence[str]) -> list[str]:
    """The sanitizer's command line. It skips torch's kernels, which are slow to check."""
    words = [program, "--tool", tool, "--print-limit", "10", "--show-backtrace", "no"]
    words += ["--target-processes", "application-only", "--launch-timeout", "120"]
    words += ["--report-api-errors", "no", "--kernel-name-exclude", "kns=2at6native"]
    for name in kernels:
        words += ["--kernel-name", f"kns={name}"]
    words += ["--launch-count", str(_MOST_LAUNCHES)] if kernels else []
    return words + (["--padding", "256"] if tool == "memcheck" else [])


def findings(output: str) -> tuple[list[str], list[str]]:
    """Errors and warnings, each on one line.

    A race inside one warp is a warning to racecheck. A race between writes alone is one to us,
    since threads often store the same flag.
    """
    errors, warnings = [], []
    for record in _records(output):
        text = re.sub(r"\+0x[0-9a-f]+", "", record)[:500]
        if _LIBRARY.search(record):
            continue
        if re.match(r"Invalid __\w+__ |Error: Race reported.*Read access", record):
            errors.append(text)
        elif re.match(r"(Warning|Error): Race reported", record):
            warnings.append(text)
    return errors, warnings


def failure(output: str) -> str | None:
    """The sanitizer's own trouble, such as a GPU that it does not support."""
    return next((record[:200] for record in _records(output) if _FAILED.search(record)), None)


def _records(output: str) -> list[str]:
    """The sanitizer's messages, each joined with its indented continuation lines."""
    records: list[str] = []
    for line in output.splitlines():
        text = line.removeprefix(_PREFIX)
        if text == line or not text.strip():
            continue
        if text.startswith("   ") and records:
            records[-1] += f" {text.strip()}"
        else:
            records.append(text.strip())
    return records
