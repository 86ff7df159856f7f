"""The judge's process, from its job to its result."""

from __future__ import annotations

import contextlib
import functools
import random
import socket
from dataclasses import asdict, replace
from typing import Any

import torch

from traceminer.core.source.entry import kernel_files
from traceminer.core.source.forbidden import forbidden_use
from traceminer.worker import faults
from traceminer.worker.candidate.loading import described
from traceminer.worker.contain.channel import Channel, Message
from traceminer.worker.contain.launcher import Launcher
from traceminer.worker.gate import Gate
from traceminer.worker.job import Decided, Job, Result, unavailable
from traceminer.worker.judge import compare, sizes
from traceminer.worker.judge.kernel import KernelProcess
from traceminer.worker.judge.reference import Reference
from traceminer.worker.judge.replay import replay
from traceminer.worker.judge.session import Session
from traceminer.worker.judge.strict import strict
from traceminer.worker.judge.weaknesses import find_weaknesses
from traceminer.worker.machine import Gpu
from traceminer.worker.shared.trees import fingerprint

_SPARE_SEEDS = 16
_SHARE_FOR_TENSORS = 0.75  # the rest is for CUDA contexts
_SECONDS_WHILE_SHARED = 10.0  # a call that takes longer holds up timings, and is tried again alone


def main(descriptor: int, server: int, lock_file: int | None = None) -> None:
    """Read one request from the channel at `descriptor`, report readiness, and send the answer."""
    channel = Channel.over(descriptor)
    judge = Judge(channel.receive(), Launcher(socket.socket(fileno=server)), Gate(lock_file))
    try:
        _warm(judge.device)
    except (RuntimeError, AssertionError) as error:
        raised = faults.Raised(**described(error))
        if not raised.is_out_of_memory:
            channel.send({"refused": f"torch cannot use the GPU. {raised.summary}"})
            return
    channel.send({})
    with torch.no_grad():
        channel.send(judge.answer())


class Judge:
    """Answers one request. A job with no code asks only for its problem's weaknesses."""

    def __init__(self, request: Message, launcher: Launcher, gate: Gate) -> None:
        self._request, self._launcher, self._gate = request, launcher, gate
        self._job = Job.from_dict(request["job"])
        self._gpu = Gpu(**request["gpu"]) if request["gpu"] else None
        self.device = torch.device("cuda" if self._gpu else "cpu")
        self._session: Session | None = None
        self._known: dict[str, Any] = request["known"]  # about the problem, from earlier checks
        self._reference: Reference | None = None
        self._kernel = KernelProcess(launcher, self._job) if self._job.code else None
        if self._kernel:
            self._kernel.start(self.device.type, self._gpu.arch if self._gpu else None)

    def answer(self) -> Message:
        """Judge the job and clean up. The reply has one key: `result`, `crowded` (other checks
        may have affected the result) or `lost` (the probe during which CUDA failed).
        """
        try:
            result = self._decide()
        except Decided as decided:
            result = decided.result
        except Exception as error:
            raised = faults.Raised(**described(error))
            if self._session and self._session.probing and "CUDA error" in raised.message:
                return {"lost": self._session.probing}
            result = _our_trouble(raised)
        if (weaknesses := self._known.get("weaknesses")) is not None:
            result.problem_weaknesses = list(
                dict.fromkeys([*weaknesses, *(result.problem_weaknesses or [])])
            )
            result.details["weaknesses"] = weaknesses
        result.details |= {"known": self._known, "waited_seconds": round(self._gate.waited, 1)}
        result.details["waited_for_memory_seconds"] = round(self._gate.waited_for_memory, 1)
        crowded = self._request["shared"] and self._may_be_crowded(result)
        if kernel := self._session.kernel if self._session else self._kernel:
            kernel.process.end()
            kernel.annotate(result)
        self._session = None
        if self._gpu:
            with contextlib.suppress(RuntimeError):
                torch.cuda.empty_cache()
        self._gate.leave()
        return {"crowded": True} if crowded else {"result": asdict(result)}

    def _may_be_crowded(self, result: Result) -> bool:
        """Whether other checks on the GPU could have caused this result, or cut it short."""
        if self._reference and self._reference.ran_short:
            return True
        if result.verdict == "correct":
            return any("too little memory" in note for note in result.notes)
        if result.verdict == "timeout" or "out_of_memory" in (result.category, result.cause):
            return True
        # A kernel that does not check its allocations crashes or miscomputes when they fail.
        with contextlib.suppress(RuntimeError):
            free, total = torch.cuda.mem_get_info()
            return bool(result.verdict != "compile_error" and free < total / 50)
        return False

    def _decide(self) -> Result:
        """Load both sides, probe the problem, and judge the kernel at each size."""
        job, kernel = self._job, self._kernel
        self._reference = reference = Reference(job.reference or "", job.settings, self.device)
        reference.select(0)
        if kernel:
            refusal = self._refusal(reference)
            kernel.load()
            tf32 = kernel.construct()["tf32"]
        reference.before_run = self._gate.step
        self._admit(reference)
        self._probe(reference)
        if kernel is None:
            return Result("inconclusive", reason="There is no kernel; only the problem was probed.")
        if job.settings.protocol == "replay" and tf32 != [True, False]:
            # In the harness one process runs both, so the kernel's switches rule.
            reference.tf32 = [bool(switch) for switch in tf32]
        result = sizes.over_sizes(reference.sizes, functools.partial(self._at_size, reference))
        if result.verdict == "correct" and refusal:
            result.harness_gap = refusal
        return result

    def _admit(self, reference: Reference) -> None:
        """Wait for the share of the GPU's memory that the selected size needs."""
        self._share = 1.0
        if self._gpu and self._request["shared"]:
            key = f"memory at {reference.size}"
            if key not in self._known:
                self._gate.admit(0)  # brief, and a shortage only leads to a second try alone
                self._known[key] = reference.memory_needed()
            self._share = self._known[key] / (_SHARE_FOR_TENSORS * self._gpu.budget)
        self._gate.admit(self._share, only=not self._request["shared"])

    def _refusal(self, reference: Reference) -> str | None:
        """Why the harness would refuse the kernel unrun. Raises if that is also our verdict."""
        refusal = reference.harness.refusal(kernel_files(self._job.code))
        if used := forbidden_use(self._job.code, reference.spec.forbidden):
            reason = f"It uses {used[0]}, which the problem forbids."
            raise Decided(
                "invalid", "policy_violation", reason, cause="forbidden_operator", line=used[1]
            )
        if refusal and self._job.settings.protocol == "replay":
            raise Decided("invalid", "policy_violation", refusal)
        return refusal

    def _probe(self, reference: Reference) -> None:
        """Find the problem's weaknesses, unless an earlier check already has."""
        if "weaknesses" in self._known:
            return
        try:
            self._known["weaknesses"] = find_weaknesses(reference, self._job.settings.tolerance)
        except (Decided, torch.cuda.OutOfMemoryError):
            if self._kernel is None:  # else the checks meet the same trouble, and may get round it
                raise

    def _at_size(self, reference: Reference, number: int, earlier: list[Result]) -> Result:
        """Judge the kernel at size `number`, given the results at the earlier sizes.

        One kernel process serves every size, as in the harnesses, unless it is unfit to go on.
        """
        job, last = self._job, self._session
        kernel = last.kernel if last else self._kernel
        assert kernel is not None
        try:
            reference.select(number)
        except Decided as decided:
            return decided.result
        if number:
            if self._request["shared"]:
                self._gate.leave()  # so that a check that waits for the whole GPU gets its turn
            self._admit(reference)
        self._session = session = Session(
            job=job,
            launcher=self._launcher,
            gate=self._gate,
            gpu=self._gpu,
            sanitizer=self._request["sanitizer"],
            skipped=self._request["skipped"],
            reference=reference,
            kernel=kernel,
            seeds=self._seeds(reference),
            known=self._known,
            share=self._share,
            patience=min(job.settings.timeout, _SECONDS_WHILE_SHARED)
            if self._request["shared"]
            else None,
            brief=sizes.has_failed(earlier),
        )
        try:
            if last and not _goes_on(last, earlier[-1], number):
                session.restart(first_time=True)
            if job.settings.protocol == "replay":
                result = replay(session)
            else:
                result = strict(
                    session,
                    thorough=not sizes.has_used_kernel(earlier)
                    and not _all_pytorch(session, earlier),
                )
        except Decided as decided:
            result = decided.result
        except torch.cuda.OutOfMemoryError as error:
            result = _our_trouble(faults.Raised(**described(error)))
        return _merged(result, session.result)

    def _seeds(self, reference: Reference) -> list[int]:
        """Input seeds: the benchmark's own, then spares. A repeat of `strict` gets only spares."""
        run, settings = self._request["run"], self._job.settings
        own = reference.harness.seeds() if run == 0 or settings.protocol == "replay" else []
        spare = random.Random(run)
        return own + [spare.getrandbits(32) for _ in range((settings.trials or 0) + _SPARE_SEEDS)]


def _goes_on(last: Session, before: Result, size: int) -> bool:
    """Construct the model for `size` in the same kernel process; False if it needs a restart."""
    if last.spoiled or last.kernel.process.ended or before.verdict in ("invalid", "inconclusive"):
        return False
    try:
        last.kernel.construct(size)
    except Decided:
        return False
    return True


def _all_pytorch(session: Session, earlier: list[Result]) -> bool:
    """Whether an earlier size passed, and the code has no custom kernel for a later one to use."""
    traits = session.traits
    return any(r.verdict == "correct" for r in earlier) and not (traits.builds or traits.needs_gpu)


def _warm(device: torch.device) -> None:
    """Use torch's kernels once, so that CUDA has loaded them before this check holds the GPU."""
    sample = {"": torch.rand(64, device=device)}
    compare.all_close(sample, sample, 1.0)
    compare.largest_error(sample, sample)
    fingerprint(sample[""])


def _merged(result: Result, gathered: Result) -> Result:
    """`result` plus the notes, details and error in `gathered`. A failure gets no timing."""
    if result is gathered:
        return result
    return replace(
        result,
        notes=gathered.notes + result.notes,
        details=gathered.details | result.details,
        max_error=gathered.max_error if result.max_error is None else result.max_error,
        tolerance=gathered.tolerance if result.tolerance is None else result.tolerance,
    )


def _our_trouble(raised: faults.Raised) -> Result:
    """The result for an exception in the verifier itself, which is not the kernel's fault."""
    if raised.is_out_of_memory:
        reason = f"There is too little memory here to compare the outputs. {raised.summary}"
        return unavailable(reason, "out_of_memory").result
    reason = f"The verifier itself failed, which says nothing about the kernel. {raised.summary}"
    return unavailable(reason, "worker", output=raised.traceback).result
