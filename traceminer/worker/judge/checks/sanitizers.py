"""Run the kernel under compute-sanitizer's memcheck and racecheck.

They slow a kernel a hundredfold or more, so a large problem is first cut down.
What they find there counts only if they find it at the problem's own size too.
"""

from __future__ import annotations

import contextlib
import re
import time
from typing import Any

from traceminer.worker.job import Decided
from traceminer.worker.judge.kernel import KernelProcess
from traceminer.worker.judge.session import Session
from traceminer.worker.judge.shrinking import smaller_inputs
from traceminer.worker.sanitizer_report import command, failure, findings

# Racecheck looks only at shared memory. Triton's compiler places its own barriers there.
_SHARED_MEMORY = re.compile(r"__shared__")
# A call that takes longer than this without the tool would take seconds with it.
_QUICK_MS = {"memcheck": 5.0, "racecheck": 0.1}
_OVERHEAD_MS = 5.0  # that a call which was not timed may have spent waiting
_SHARE_FOR_A_CALL = 1 / 6  # of the budget, beside other checks: none can be timed meanwhile
_CUT_DOWN = "fewer rows"
_LATE = "its time ran out"


def sanitize(session: Session) -> Decided | None:
    """The verdict if a sanitizer finds an error at the problem's own size, else None."""
    budget = session.job.settings.sanitizer_seconds
    if not session.gpu or not session.traits.needs_gpu:
        return None
    if not session.sanitizer or budget <= 0:
        why = "they were turned off" if budget <= 0 else "compute-sanitizer is not installed"
        session.note(f"memcheck and racecheck were not run: {why}.")
        return None
    tools = ["memcheck"] + ["racecheck"] * bool(_SHARED_MEMORY.search(session.job.code))
    runs = _Runs(session, budget)
    try:
        cuts = {tool: cut for tool in tools if (cut := _cut_down(session, tool))}
        for tool, (errors, trouble) in runs.of({t: cut[0] for t, cut in cuts.items()}).items():
            words = cuts[tool][1]
            if errors:
                session.note(f"{tool} objects on {words}, which does not count: {errors[0]}")
            elif trouble in (None, _LATE):
                session.note(f"{tool} {'ran out of time' if trouble else 'passed'} on {words}.")
                tools.remove(tool)
        for tool, (errors, trouble) in runs.of(dict.fromkeys(tools)).items():
            if errors:
                return _fault(tool, errors[0], runs.outputs[tool])
            if trouble:
                session.result.details[f"{tool}_output"] = runs.outputs[tool][-2000:]
                session.note(f"{tool} did not finish: {trouble.rstrip('.')}.")
    finally:
        session.result.details["sanitizer_seconds"] = round(runs.spent, 1)
    return None


class _Runs:
    """Runs of the tools within one budget of seconds. Waiting for the GPU does not count."""

    def __init__(self, session: Session, budget: float) -> None:
        self._session, self._budget = session, budget
        self._started, self._waited = time.monotonic(), session.gate.waited
        self.outputs: dict[str, str] = {}

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started - (self._session.gate.waited - self._waited)

    def of(self, tools: dict[str, list[Any] | None]) -> dict[str, tuple[list[str], str | None]]:
        """Each tool's errors, and why it did not finish. No inputs means the problem's own."""
        session = self._session
        assert session.gpu and session.sanitizer
        if not tools:
            return {}
        # Each imports torch anew, which takes seconds. Other checks can have the memory meanwhile.
        session.tidy()
        session.gate.leave()
        kernels, ready = {}, []
        try:
            for tool in tools:
                words = command(session.sanitizer, tool, session.traits.kernels)
                kernels[tool] = KernelProcess(session.launcher, session.job, words)
                kernels[tool].deadline = time.monotonic() + self._budget - self.spent
                kernels[tool].start("cuda", session.gpu.arch)
            for tool, kernel in kernels.items():
                with contextlib.suppress(Decided):
                    session.bring_up(kernel)
                    ready.append(tool)
            session.gate.admit(0 if all(tools.values()) else session.share)
            return {
                tool: self._run(tool, kernel, tool in ready, tools[tool], len(tools) - number)
                for number, (tool, kernel) in enumerate(kernels.items())
            }
        finally:
            for kernel in kernels.values():
                kernel.process.end()

    def _run(
        self,
        tool: str,
        kernel: KernelProcess,
        ready: bool,
        inputs: list[Any] | None,
        tools_left: int,
    ) -> tuple[list[str], str | None]:
        """Call the kernel once under `tool`. Returns its errors, and why it did not finish."""
        session, trouble = self._session, None if ready else "it did not start in time"
        if ready:
            session.gate.step()
            seconds = (self._budget - self.spent) / tools_left
            if session.patience is not None:
                seconds = min(seconds, self._budget * _SHARE_FOR_A_CALL)
            kernel.deadline = time.monotonic() + seconds
            try:
                kernel.give(inputs or session.reference.inputs(session.seeds[0]))
                session.tidy()
                kernel.call(buffers=session.reference.buffers)
            except Decided as decided:
                late = decided.result.verdict == "timeout" or decided.result.cause == "stalled"
                trouble = _LATE if late else decided.result.reason
        session.gate.pause()
        kernel.process.channel.close()
        output = self.outputs[tool] = kernel.process.end(grace=10).output
        errors, warnings = findings(output)
        if warnings:
            session.note(f"{tool} warns, which does not count: {warnings[0]}")
        trouble = failure(output) or trouble
        if not (errors or trouble):
            session.result.details.setdefault("sanitizers_passed", []).append(tool)
        return errors, trouble


def _cut_down(session: Session, tool: str) -> tuple[list[Any], str] | None:
    """Smaller inputs that the reference takes, and a description; None if there are none."""
    if _CUT_DOWN in session.skipped:
        return None
    milliseconds = session.result.runtime_ms or 1e3 * session.quickest - _OVERHEAD_MS
    inputs = session.reference.inputs(session.seeds[0])
    found, session.probing = None, _CUT_DOWN
    for cut in smaller_inputs(inputs, session.size, milliseconds / _QUICK_MS[tool]):
        with session.reference.tolerant():
            session.reference.run(cut[0])
            found = cut
            break
    session.probing = None
    return found


def _fault(tool: str, error: str, output: str) -> Decided:
    gap = "The harness looks only at the output, which the fault usually leaves right."
    category = "out_of_bounds" if tool == "memcheck" else "data_race"
    return Decided(
        "incorrect",
        category,
        f"{tool} reports: {error}",
        cause=tool,
        output=output,
        harness_gap=gap,
    )
