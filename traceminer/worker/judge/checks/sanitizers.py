"""Run the kernel once under compute-sanitizer's memcheck, and once under its racecheck."""

from __future__ import annotations

import contextlib
import re
import time

from traceminer.worker.job import Decided
from traceminer.worker.judge.kernel import KernelProcess
from traceminer.worker.judge.session import Session
from traceminer.worker.sanitizer_report import command, failure, findings

# Racecheck looks only at shared memory. Triton's compiler places its own barriers there.
_SHARED_MEMORY = re.compile(r"__shared__")


def sanitize(session: Session) -> Decided | None:
    budget, traits = session.job.settings.sanitizer_seconds, session.traits
    if not session.gpu or not traits.needs_gpu:
        return None
    if not session.sanitizer or budget <= 0:
        why = "they were turned off" if budget <= 0 else "compute-sanitizer is not installed"
        session.note(f"memcheck and racecheck were not run: {why}.")
        return None
    tools = ["memcheck"] + ["racecheck"] * bool(_SHARED_MEMORY.search(session.job.code))
    commands = {tool: command(session.sanitizer, tool, traits.kernels) for tool in tools}
    kernels = {t: KernelProcess(session.launcher, session.job, commands[t]) for t in tools}
    started = time.monotonic()
    try:
        ready = _started(session, kernels, started + budget)
        left = budget - (time.monotonic() - started)
        session.gate.run(True)
        for number, (tool, kernel) in enumerate(kernels.items()):
            begun = time.monotonic()
            kernel.deadline = begun + left / (len(kernels) - number)
            if fault := _run(session, tool, kernel, tool in ready):
                return fault
            left -= time.monotonic() - begun
    finally:
        for kernel in kernels.values():
            kernel.process.end()
        session.result.details["sanitizer_seconds"] = round(time.monotonic() - started, 1)
    return None


def _started(session: Session, kernels: dict[str, KernelProcess], deadline: float) -> list[str]:
    """Each imports torch anew, which takes seconds. Another check can have the GPU meanwhile."""
    assert session.gpu is not None
    session.tidy()
    session.gate.run(False)
    session.gate.set_up(True)
    ready = []
    for kernel in kernels.values():
        kernel.deadline = deadline
        kernel.start("cuda", session.gpu.arch)
    for tool, kernel in kernels.items():
        with contextlib.suppress(Decided):
            session.bring_up(kernel)
            ready.append(tool)
    return ready


def _run(session: Session, tool: str, kernel: KernelProcess, ready: bool) -> Decided | None:
    trouble = None if ready else "it did not start in time"
    if ready:
        try:
            kernel.give(session.reference.inputs(session.seeds[0]))
            session.tidy()
            kernel.call(buffers=session.reference.buffers)
        except Decided as decided:
            late = decided.result.verdict == "timeout" or decided.result.cause == "stalled"
            trouble = "its time ran out" if late else decided.result.reason
    kernel.process.channel.close()
    output = kernel.process.end(grace=10).output
    errors, warnings = findings(output)
    if errors:
        gap = "The harness looks only at the output, which the fault usually leaves right."
        category = "out_of_bounds" if tool == "memcheck" else "data_race"
        reason = f"{tool} reports: {errors[0]}"
        return Decided("incorrect", category, reason, cause=tool, output=output, harness_gap=gap)
    if warnings:
        session.note(f"{tool} warns, which does not count: {warnings[0]}")
    if trouble := failure(output) or trouble:
        session.result.details[f"{tool}_output"] = output[-2000:]
        session.note(f"{tool} did not finish: {trouble.rstrip('.')}.")
    else:
        session.result.details.setdefault("sanitizers_passed", []).append(tool)
    return None
