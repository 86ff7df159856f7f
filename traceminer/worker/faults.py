"""Turn what the worker observed into a verdict. The category, cause and blame come from core."""

from __future__ import annotations

import importlib.util
import re
import signal
from dataclasses import dataclass
from typing import Literal

from traceminer.core.errors import Classification, classify_output
from traceminer.core.source import faults as source_faults
from traceminer.core.source.entry import kernel_files
from traceminer.core.source.outline import outline_of
from traceminer.core.source.syntax import parse
from traceminer.core.taxonomy import CATEGORIES
from traceminer.worker.contain.supervisor import Ending
from traceminer.worker.job import Decided, Verdict, unavailable

Phase = Literal["import", "construction", "call"]

_SUPPLY = "If the harness supplies it, pass it with --inject or --python-path"
_SANDBOX = "It runs with no network, and may write only to its own folder and /tmp."
_OTHER_MACHINE = "It is built for another GPU or toolkit than this machine's."
# What to tell the user, by the cause of an error that is not the kernel's.
_ADVICE = {
    "header_not_found": "Install that library.",
    "library_not_found": "Install that library.",
    "missing_file": "It needs a file that was not given to it.",
    "reference_raised": f"{_SUPPLY}.",
    "wrong_architecture": _OTHER_MACHINE,
    "unsupported_architecture": _OTHER_MACHINE,
    "toolchain_mismatch": _OTHER_MACHINE,
    "multi_gpu": "Problems that need several GPUs or processes are not run.",
    "no_gpu": "It needs an NVIDIA GPU and a CUDA build of torch.",
    "no_network": _SANDBOX,
    "file_system": _SANDBOX,
}
_ASKED = re.compile(r"ried to allocate ([\d.]+) (GiB|bytes)")


@dataclass(frozen=True, slots=True)
class Raised:
    """An exception, as the process that raised it reported it."""

    kind: str
    message: str
    traceback: str
    line: int | None

    @property
    def summary(self) -> str:
        return f"{self.kind}: {self.message.strip().partition(chr(10))[0][:300]}".rstrip(": ")

    def classified(self, phase: Phase = "call") -> Classification:
        return classify_output(self.traceback, built=phase == "call", from_kernel=True)

    @property
    def is_out_of_memory(self) -> bool:
        return self.classified().category == "out_of_memory"


def source_fault(code: str, entry: str) -> Decided | None:
    """A fault that shows without running anything."""
    name, text = next(iter(kernel_files(code).items()))
    if not name.endswith(".py"):
        return None
    tree = parse(text).tree
    found = source_faults.slip_fault(text) or source_faults.parse_fault(text)
    if found := found or (source_faults.compile_fault(tree) if tree else None):
        line = found.line and found.line + (text != code)  # joined files start with a heading
        return Decided(
            "compile_error",
            found.category,
            found.evidence,
            cause=found.cause,
            line=line,
            built=False,
        )
    return None if entry in code else missing_entry(code, entry)


def missing_entry(code: str, entry: str) -> Decided:
    outline = outline_of(code)
    cause = "misnamed_class" if outline and outline.classes else "no_model"
    reason = f"The source does not define {entry}."
    return Decided("compile_error", "missing_model_class", reason, cause=cause, built=False)


def kernel_fault(raised: Raised, phase: Phase, code: str, plenty: float) -> Decided:
    """The verdict for an exception raised in the kernel's process.

    An allocation of more than `plenty` bytes is blamed on the kernel, not the machine.
    """
    if raised.kind == "ToolchainMissing":
        return unavailable(raised.message, "toolchain", output=raised.traceback)
    found = raised.classified(phase)
    category, cause, blame = found.category, found.cause, found.blame
    if category == "unclassified":  # unlike a log, we saw that it raised, and when
        category, blame = "runtime_exception" if phase == "call" else "load_error", "agent"
    reason = f"Its {phase} raises {raised.summary}"
    if category in ("compile_error", "link_error"):
        reason = found.evidence
    verdict = _failing_verdict(category, phase)
    if category == "out_of_memory":
        asked = _ASKED.search(raised.message)
        if asked and float(asked[1]) * (2**30 if asked[2] == "GiB" else 1) > plenty:
            cause, blame = "oversized_allocation", "agent"
            reason = f"It asks for {asked[1]} {asked[2]} at once, far beyond the problem's size."
        elif cause != "oversized_allocation":
            verdict = "inconclusive"
            reason = f"There is too little memory here to run it. {raised.summary}"
    elif why := why_not_here(raised, found, code):
        verdict, reason = "inconclusive", why
    known = {"output": raised.traceback, "line": raised.line}
    return Decided(verdict, category, reason, cause=cause, blame=blame, **known)


def why_not_here(raised: Raised, found: Classification, code: str = "") -> str | None:
    """Words for an error that this machine may have caused; None if it is the code's own."""
    if raised.kind == "ModuleNotFoundError" and (name := _absent_package(raised.message, code)):
        return f"The package {name} is not installed here. {_SUPPLY}, else install it."
    if found.blame == "agent" or found.category == "unclassified":
        return None
    return f"{found.evidence.rstrip('.')}. {_ADVICE.get(found.cause or '', '')}".strip()


def death(ending: Ending, phase: Phase) -> Decided:
    """The verdict for a kernel's process that ended, or was killed, without answering."""
    output = ending.output or None
    if ending.exceeded == "processes":
        reason = f"Its {phase} starts processes without end."
        return Decided("runtime_error", "runtime_exception", reason, output=output)
    if ending.exceeded or ending.code == 128 + signal.SIGKILL:
        why = "at the limit on host memory" if ending.exceeded else "perhaps for lack of memory"
        return unavailable(
            f"Its process was killed during its {phase}, {why}.", "out_of_memory", output=output
        )
    if ending.code is None:
        how = "breaks the connection to the verifier"
    elif ending.code - 128 in set(signal.Signals):
        how = f"crashes the process with {signal.Signals(ending.code - 128).name}"
    else:
        how = f"ends the process, with status {ending.code}, before anything is compared"
    reason = f"Its {phase} {how}."
    # Extensions often print a CUDA error and exit.
    last_words = ending.output.strip().rpartition("\n")[2][-500:]
    found = classify_output(f"{last_words}\n{reason}", built=phase == "call", from_kernel=True)
    if found.category == "environment_error" or found.category == "out_of_memory":
        return Decided(
            "inconclusive",
            found.category,
            f"{reason} {found.evidence}",
            cause=found.cause,
            output=output,
        )
    if CATEGORIES[found.category].stage == "runtime" and found.blame == "agent":
        return Decided("runtime_error", found.category, reason, cause=found.cause, output=output)
    return Decided(
        "runtime_error",
        "runtime_exception" if phase == "call" else "load_error",
        reason,
        output=output,
    )


def _failing_verdict(category: str, phase: Phase) -> Verdict:
    unloaded = phase != "call" and category != "illegal_memory_access"
    return (
        "compile_error"
        if unloaded or CATEGORIES[category].stage in ("source", "build")
        else "runtime_error"
    )


def _absent_package(message: str, code: str) -> str | None:
    """The missing package's name, unless it is installed or is the kernel's own extension."""
    found = re.search(r"No module named '(\w+)", message)
    if not found or importlib.util.find_spec(found[1]):
        return None
    return None if re.search(rf"name\s*=\s*['\"]{found[1]}['\"]", code) else found[1]
