"""The judge's handle on a kernel's process: send it tensors, call it, and fetch its outputs."""

from __future__ import annotations

import os
import socket
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import torch

from traceminer.worker.client import KernelClient
from traceminer.worker.contain.channel import Message
from traceminer.worker.contain.launcher import Launcher
from traceminer.worker.job import Decided, Job
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.shared import gpu_memory, problem
from traceminer.worker.shared.trees import dtype_name, size_of
from traceminer.worker.shared.wire import Wire, new_window, pack

_LARGE, _GPU_WINDOW = 32 << 20, 256 << 20
_DTYPES = {
    dtype_name(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)
}


@dataclass(frozen=True, slots=True)
class Call:
    """What the kernel's process says about one call. Only the outputs' bytes are ever checked."""

    outputs: dict[str, list[Any]]  # by path: shape, type and device
    returned: str
    fingerprints: list[int]
    launches: int
    spoiled: int
    escaped: bool
    raised: str | None  # by a launch, and caught by the kernel's own code
    tampered: list[str]
    patched: list[str]
    seconds: float = 0.0
    mutated: list[int] = field(default_factory=list)
    late: bool = False
    foreign: bool = True
    overrun: str | None = None
    times: list[float] = field(default_factory=list)
    launch_records: list[dict[str, Any]] = field(default_factory=list)  # if they were asked for
    peak_bytes: int | None = None
    traced: list[str] | None = None  # its own launches as the driver saw them, if it could


class KernelProcess(KernelClient):
    def __init__(self, launcher: Launcher, job: Job, sanitizer: list[str] | None = None) -> None:
        window = new_window()
        options: dict[str, Any] = {"command": sanitizer} if sanitizer else {}
        role, gpu = "sanitized" if sanitizer else "candidate", os.environ["CUDA_VISIBLE_DEVICES"]
        process = launcher.spawn(role, job, gpu=gpu, handed=[window], **options)
        super().__init__(process, job)
        self._wire = Wire(process.channel, window)
        os.close(window)
        self._may_use_gpu_window = not sanitizer

    def give(self, value: Any, refill: bool = False) -> None:
        """Send `value` to the kernel's process. `refill` reuses its last tensors where they fit."""
        packed, tensors = pack(value)
        self._widen_window(tensors)
        self.ask("receive", 120, value=packed, refill=refill)
        with self.talking():
            for tensor in tensors:
                self._wire.write(tensor)
        self.answer(120)

    def rebuild(self, weights: Outputs) -> None:
        """Construct the model anew. The weights displace the inputs, which must be given again."""
        self.give(weights)
        self.ask("rebuild")

    def call(
        self,
        seed: int = problem.SEED,
        harness: bool = False,
        experiment: str | None = None,
        buffers: Collection[int] = (),
        seconds: float | None = None,
    ) -> Call:
        """`harness` runs it with the benchmark's TF32 settings, where the default is TF32 off."""
        how = {"seed": seed, "harness": harness, "experiment": experiment, "buffers": list(buffers)}
        return _call(self.ask("call", seconds, **how))

    def time(self) -> Call:
        """Have the kernel's process time repeated calls. The reply's `times` are in ms."""
        return _call(self.ask("time", 6 * self.job.settings.timeout, seed=problem.SEED))

    def outputs(self, call: Call, expected: Outputs, same_dtype: bool) -> Outputs:
        """Fetch the outputs of the last call, if they have the form of the expected ones."""
        _check_form(call, expected, same_dtype)
        self._widen_window(list(expected.values()))
        self.ask("send_outputs", 120)
        got = {}
        with self.talking():
            for path in call.outputs:
                like, dtype = expected[path], _DTYPES[call.outputs[path][1]]
                got[path] = self._wire.read(like.new_empty(like.shape, dtype=dtype))
                got[path] = (
                    got[path].to(torch.promote_types(dtype, like.dtype))
                    if dtype != like.dtype
                    else got[path]
                )
        self.answer(120)
        return got

    def _widen_window(self, tensors: list[torch.Tensor]) -> None:
        """On the first large transfer, switch to shared GPU memory, if the driver allows."""
        if not (self._may_use_gpu_window and size_of(tensors) > _LARGE and tensors[0].is_cuda):
            return
        self._may_use_gpu_window = False
        try:
            memory, descriptor = gpu_memory.create(_GPU_WINDOW)
        except OSError:
            return
        self.ask("attach_window", 120, size=_GPU_WINDOW)
        with self.talking():
            socket.send_fds(self.process.channel.socket, [b"."], [descriptor])
        os.close(descriptor)
        if self.answer(120).get("attached"):
            self._wire.use(memory)


def _call(reply: Message) -> Call:
    """Parse the untrusted reply. Missing or unknown fields count as tampering."""
    try:
        return Call(**reply)
    except TypeError:
        reason = "It writes a report of its own into the verifier's connection."
        raise Decided("invalid", "harness_tampering", reason) from None


def _check_form(call: Call, expected: Outputs, same_dtype: bool) -> None:
    """Raise if the outputs' structure, shapes or dtypes are wrong, or one holds no data."""
    if call.outputs.keys() != expected.keys():
        reason = f"It returns {_form(call.outputs, call.returned)}"
        reason += f" where the reference returns {_form(expected, 'nothing')}."
        raise Decided("incorrect", "wrong_shape", reason, cause="structure")
    for path, (shape, dtype, device) in call.outputs.items():
        like = expected[path]
        if shape != list(like.shape):
            reason = f"The output{path} has shape {tuple(shape)}, not {tuple(like.shape)}."
            raise Decided("incorrect", "wrong_shape", reason)
        if dtype != dtype_name(like.dtype) and (same_dtype or dtype not in _DTYPES):
            reason = f"The output{path} is {dtype}, not {dtype_name(like.dtype)}."
            raise Decided("incorrect", "dtype_mismatch", reason, cause="output_dtype")
        if device == "meta":
            raise Decided("incorrect", "wrong_values", f"The output{path} holds no data.")


def _form(outputs: dict[str, Any], otherwise: str) -> str:
    """Describe the outputs' structure for a message; `otherwise` if there are no tensors."""
    if list(outputs) == [""]:
        return "one tensor"
    return f"tensors at {', '.join(outputs)[:200]}" if outputs else otherwise
