"""One run of one kernel: judged in full if this machine can, else only built and imported."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace

from traceminer.core.problems import declared_entry
from traceminer.core.source.backend import PACKAGES
from traceminer.core.source.entry import kernel_files
from traceminer.core.source.traits import Traits, traits_of
from traceminer.worker import gate
from traceminer.worker.building import build_only
from traceminer.worker.client import KernelClient
from traceminer.worker.contain.channel import Closed, Message
from traceminer.worker.contain.exposure import find_tool
from traceminer.worker.contain.launcher import Contained, Server
from traceminer.worker.job import Decided, Job, Result, unavailable
from traceminer.worker.machine import INSTALL, Gpu, has_package, has_rocm


class ContextLost(Exception):
    """The reference itself hit a device-side assert on a probe, which must be left out."""

    def __init__(self, probe: str) -> None:
        self.probe = probe


class Crowded(Exception):
    """The check ran short of memory or time while others shared the GPU, so it must run alone."""


class GpuRefused(Exception):
    """The GPU is there, but its driver refused the judge's sandbox."""


@dataclass(frozen=True, slots=True)
class Run:
    job: Job
    device: str
    gpu: Gpu | None
    torch_has_cuda: bool
    server: Server
    track: Callable[[Contained], AbstractContextManager[Contained]]

    @property
    def traits(self) -> Traits:
        return traits_of(self.job.code)

    def prepare(self, arch: str | None) -> list[str]:
        """Import the kernel with no GPU, so that its extensions are built. Returns their keys."""
        if not self.traits.builds or self._cannot_build():
            return []
        with self.track(self.server.spawn("candidate", self.job)) as process:
            client = KernelClient(process, self.job)
            with contextlib.suppress(Decided):
                client.start("cpu", arch)
                client.load()
                if self.job.reference is not None and self.traits.builds_late:
                    client.construct()
        return [str(build["key"]) for build in client.builds if build.get("key")]

    def check(self, orders: Message) -> Result:
        """Judge the kernel, passing `orders` to the judge, or only build it if it can't run."""
        if fault := self._cannot_build():
            raise fault
        job, obstacle = self.job, self._cannot_run()
        result = obstacle.result if obstacle else self._judge(orders)
        if obstacle is None:
            if result.category != "reference_error" or result.built is not None or not job.code:
                return result
            job = Job(job.code, None, replace(job.settings, entry=job.entry))
        if not (job.code and (job.reference or _entry_file(job).endswith(".py"))):
            return result
        gpu = self.gpu if self.torch_has_cuda else None
        with self.track(
            self.server.spawn("candidate", job, gpu=gpu.visible if gpu else "")
        ) as process:
            built = build_only(
                KernelClient(process, job), self._arch, result, "cuda" if gpu else "cpu"
            )
        return replace(built, problem_weaknesses=result.problem_weaknesses)

    @property
    def _arch(self) -> str | None:
        return self.gpu.arch if self.gpu else None

    def _cannot_build(self) -> Decided | None:
        start, backend = "It parses; it was not built or run.", self.traits.backend
        if (package := PACKAGES.get(backend or "")) and not has_package(
            package, self.job.settings.python_path
        ):
            return unavailable(
                f"{start} It needs the package {package}; install it.", "missing_library"
            )
        if backend == "hip" and not has_rocm():
            return unavailable(
                f"{start} It is HIP, which needs ROCm and an AMD GPU.", "missing_library"
            )
        if not _entry_file(self.job).endswith(".py") and not declared_entry(
            kernel_files(self.job.code)
        ):
            return unavailable(
                "Its entry file is not Python, and no spec says how to build it.", "not_runnable"
            )
        if not (self.traits.builds and self.traits.cuda):
            return None
        if not find_tool("nvcc"):
            return unavailable(f"{start} nvcc is missing; {INSTALL['nvcc']}.", "no_nvcc")
        if not self.torch_has_cuda:
            return unavailable(f"{start} This torch has no CUDA; {INSTALL['cuda']}.", "no_cuda")
        return None

    def _cannot_run(self) -> Decided | None:
        if self.device == "cpu" and self.traits.needs_gpu:
            return unavailable("It holds GPU kernels, which --device cpu cannot run.", "no_gpu")
        if self.device != "cpu" and self.gpu is None:
            advice = f"{INSTALL['gpu']}, or use --device cpu for a C++ extension"
            return unavailable(f"There is no GPU {self.device}; {advice}.", "no_gpu")
        if self.gpu and not self.torch_has_cuda:
            return unavailable(f"This torch has no CUDA; {INSTALL['cuda']}.", "no_cuda")
        if self.job.reference is None:
            reason = "There is no reference; give one with --reference or --problems."
            return Decided("inconclusive", "reference_error", reason, cause="no_reference")
        return None

    def _judge(self, orders: Message) -> Result:
        locks = [gate.open_lock_file(self.gpu.uuid)] if self.gpu else []
        try:
            handed = [self.server.requests.fileno(), *locks]
            process = self.server.spawn(
                "judge", self.job, gpu=self.gpu.visible if self.gpu else "", handed=handed
            )
        finally:
            for lock in locks:
                os.close(lock)
        request = orders | {"job": asdict(self.job), "gpu": self.gpu and asdict(self.gpu)}
        request["sanitizer"] = find_tool("compute-sanitizer")
        with self.track(process):
            try:
                process.channel.send(request)
                if refusal := process.channel.receive().get("refused"):
                    raise GpuRefused(refusal)
                reply = process.channel.receive()
            except Closed:
                raise _judge_died(process) from None
        if "crowded" in reply:
            raise Crowded
        if "lost" in reply:
            raise ContextLost(reply["lost"])
        return Result(**reply["result"])


def _entry_file(job: Job) -> str:
    return next(iter(kernel_files(job.code)))


def _judge_died(process: Contained) -> Decided:
    ending = process.end(grace=5)
    if ending.code == 128 + signal.SIGALRM:
        reason = "The reference itself does not finish in time; try a longer --timeout."
        return Decided("inconclusive", "reference_error", reason, cause="timeout")
    if ending.exceeded == "memory":
        return unavailable("The reference exceeds the limit on host memory.", "out_of_memory")
    last = ending.output.strip().rpartition("\n")[2][:300]
    reason = f"The process that runs the reference ended early (status {ending.code}). {last}"
    return unavailable(reason.strip(), "worker", output=ending.output or None)
