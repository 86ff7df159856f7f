"""Client for the process that runs a kernel. Its replies are untrusted, and its time is limited."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

from traceminer.core.source.traits import traits_of
from traceminer.worker import faults
from traceminer.worker.contain.channel import Closed, Message
from traceminer.worker.contain.launcher import Contained
from traceminer.worker.job import Decided, Job, Result, unavailable

_START_SECONDS = 600.0  # importing torch from a cold network disk
_BUILD_SECONDS = 1800.0


class KernelClient:
    def __init__(self, process: Contained, job: Job) -> None:
        self.process, self.job, self.traits = process, job, traits_of(job.code)
        self.builds: list[Message] = []
        self.built: bool | None = None
        self.plenty = float(1 << 38)  # bytes; asking for more at once is the kernel's own fault
        self.deadline: float | None = None  # bounds builds and all, for a sanitizer's budget
        self.on_build: Callable[[bool], None] = lambda building: None
        self._phase: faults.Phase = "import"
        self._build_seconds = 0.0
        self._rebound = ""

    def start(self, device: str, arch: str | None) -> None:
        """Ask the process to set up the device, without waiting. Call `load` next."""
        job = dataclasses.asdict(Job(self.job.code, None, self.job.settings))
        with contextlib.suppress(Closed):
            self.process.channel.send({"do": "start", "job": job, "device": device, "arch": arch})

    def load(self, reference_is_optional: bool = False) -> None:
        """Import the problem and the kernel. An optional reference is dropped if it is broken."""
        try:
            reply = self.process.channel.receive(self._bounded(_START_SECONDS))
        except (Closed, TimeoutError):
            output = self.process.end(1).output
            reason = f"The worker did not start: {output.strip().rpartition(chr(10))[2][:300]}"
            raise unavailable(reason, "worker", output=output) from None
        if "error" in reply:
            raised = faults.Raised(**reply["error"])
            reason = f"The worker could not be set up. {raised.summary}"
            raise unavailable(reason, "worker", output=raised.traceback)
        self._load_problem(reference_is_optional)
        with self._loading():
            reply = self.ask("load", entry=self.job.entry)
            if not reply.get("found"):
                raise faults.missing_entry(self.job.code, self.job.entry)
        self._rebound = ", ".join(map(str, reply.get("rebound", ())))

    def construct(self, size: int = 0) -> Message:
        """Make the model for the problem's size of this number."""
        self._phase = "construction"
        with self._loading():
            reply = self.ask("construct", size=size)
        self.built, self._phase = True, "call"
        return reply

    def ask(self, do: str, seconds: float | None = None, **arguments: Any) -> Message:
        """Send the request named `do` to the kernel's process, and return its reply."""
        with self.talking():
            self.process.channel.send({"do": do, **arguments}, _START_SECONDS)
        return self.answer(seconds)

    def answer(self, seconds: float | None = None) -> Message:
        """Wait for its reply. Time spent in builds does not count against `seconds`."""
        allowed = left = seconds or self.job.settings.timeout
        building = False
        while True:
            started = time.monotonic()
            patience = _BUILD_SECONDS - self._build_seconds if building else left
            with self.talking(allowed, building):
                reply = self.process.channel.receive(self._bounded(patience))
                self._build_seconds += (time.monotonic() - started) * building
                left -= (time.monotonic() - started) * (not building)
                if "error" in reply:
                    raised = faults.Raised(**reply["error"])
                    raise faults.kernel_fault(raised, self._phase, self.job.code, self.plenty)
                if "event" not in reply:
                    return reply
                building = reply["event"] == "building"
                self.on_build(building)
                if not building:
                    self.builds += [dict(reply["build"])] if "build" in reply else []
                    self.process.channel.send({}, _START_SECONDS)

    @contextlib.contextmanager
    def talking(self, seconds: float | None = None, building: bool = False) -> Iterator[None]:
        """Turn a time-out or a closed connection into a verdict."""
        try:
            yield
        except TimeoutError:
            output = self.process.end().output or None
            if building or seconds is None:
                what = "build" if building else "transfer of a tensor"
                raise unavailable(f"A {what} did not finish.", "stalled", output=output) from None
            reason = f"Its {self._phase} did not finish within {seconds:g} s."
            raise Decided("timeout", "timeout", reason, output=output) from None
        except Closed:
            raise faults.death(self.process.end(grace=5), self._phase) from None

    def annotate(self, result: Result) -> Result:
        """Add to a result what is known about the kernel's builds and its import."""
        paths = {build.get("path") for build in self.builds}
        if paths:
            result.build_path = "fast" if paths == {"fast"} else "stock"
            result.details["builds"] = [
                {key: value for key, value in build.items() if key != "error"}
                for build in self.builds
            ]
        if self._rebound:
            result.notes.append(
                f"It gives the problem's {self._rebound} another value. KernelBench would draw "
                "its inputs with that value; here the problem's own was used."
            )
        if result.built is None:
            result.built = self.built
        return result

    def _load_problem(self, optional: bool) -> None:
        try:
            self.ask("load_problem", _START_SECONDS, text=self.job.reference, construct=optional)
        except Decided as decided:
            reason = f"The reference does not load. {decided.result.reason}"
            if not optional or self.process.ended or self.job.reference is None:
                raise Decided("inconclusive", "reference_error", reason) from None
            settings = dataclasses.replace(self.job.settings, entry=self.job.entry)
            self.job = dataclasses.replace(self.job, reference=None, settings=settings)
            self._load_problem(optional)

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        """Mark the kernel as not built if the block ends in a compile or runtime error."""
        try:
            yield
        except Decided as decided:
            if decided.result.verdict in ("compile_error", "runtime_error"):
                self.built = False
            raise

    def _bounded(self, seconds: float) -> float:
        return seconds if self.deadline is None else min(seconds, self.deadline - time.monotonic())
