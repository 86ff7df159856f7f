"""Do what the judge asks of the kernel, and report it. Nothing is decided here."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from traceminer.core.source.traits import traits_of
from traceminer.worker.build.service import BuildClient
from traceminer.worker.candidate.driver import trace_launches
from traceminer.worker.candidate.launches import Launches
from traceminer.worker.candidate.loading import Loader, described
from traceminer.worker.candidate.seeding import Constructor, overwrite
from traceminer.worker.candidate.tampering import Witness
from traceminer.worker.candidate.watch import POISON, Watch
from traceminer.worker.contain.channel import Channel, Closed, Message
from traceminer.worker.job import Job
from traceminer.worker.shared import gpu_memory, problem, trees
from traceminer.worker.shared.timing import milliseconds, synchronize
from traceminer.worker.shared.wire import Wire, unpack

_GLIMPSE = 1 << 18  # bytes from each end of an output
_LARGE = 1 << 28
_FILLS = {"poison": POISON, "clear": 0}  # the experiments that watch memory


def main(builder: int, descriptor: int, window: int | None = None) -> None:
    channel, process = Channel.over(descriptor), os.getpid()
    server = KernelServer(channel, BuildClient(builder), window)
    with contextlib.suppress(Closed), torch.no_grad():
        while True:
            request = channel.receive()
            try:
                reply = getattr(server, request.pop("do"))(**request) or {}
            except Closed:
                raise
            except BaseException as error:
                reply = {"error": described(error, server.code)}
            if os.getpid() != process:  # the kernel forked, and its child has come back here
                os._exit(0)
            channel.send(reply)


class KernelServer:
    """Each public method answers the request of that name."""

    def __init__(self, channel: Channel, builder: BuildClient, window: int | None) -> None:
        self._channel, self._builder = channel, builder
        if window is not None:
            self._wire = Wire(channel, window)
        self.code = ""
        self._given: Any = None
        self._held: list[Tensor] = []
        self._outputs: dict[str, Tensor] = {}
        self._own_tf32: list[bool] | None = None

    def start(self, job: Message, device: str, arch: str | None) -> None:
        """Set up the device. No code from the problem or the kernel has run yet."""
        self._job, self._device = Job.from_dict(job), torch.device(device)
        self.code = self._job.code
        trees.fingerprint(torch.ones(9, device=self._device))  # makes the context
        self._launches = Launches(self._device)
        self._loader = Loader(self._job, self._channel, self._builder, self._launches, arch)

    def load_problem(self, text: str | None, construct: bool) -> None:
        """Import the problem for its names, sizes and weights; never call the reference."""
        self._problem = problem.LoadedProblem(text, self._job.settings, self._device)
        self._sizes = self._problem.harness.sizes()
        if construct and text:
            self._problem.harness.select(self._sizes[0])
            self._problem.harness.reference(problem.SEED)

    def load(self, entry: str) -> Message:
        """Import the kernel; report whether `entry` exists and which constants it changes."""
        self._witness = Witness(self._problem.module)
        problem.seed(problem.SEED)
        self._module = self._loader.load(self._problem)
        self._entry: Any = getattr(self._module, entry, None)
        theirs, own = vars(self._problem.module), getattr(self._module, "__dict__", {})
        # Only a kernel that runs among the problem's names can rebind them.
        shares_names = self._problem.harness.casts_inputs and not traits_of(self.code).triton
        numbers = [k for k, v in theirs.items() if {type(v), type(own.get(k))} <= {int, float}]
        rebound = [name for name in numbers if shares_names and own[name] != theirs[name]]
        return {"found": callable(self._entry), "rebound": rebound}

    def construct(self, size: int) -> Message:
        harness = self._problem.harness
        harness.select(self._sizes[size])
        self._given, self._held = None, []
        self._model: Any = None
        file = str(getattr(self._module, "__file__", ""))
        self._constructor = Constructor(
            lambda weights: harness.candidate(self._entry, weights), file
        )
        self._model = self._constructor.first()
        synchronize(self._device)
        self._own_tf32 = self._own_tf32 or _tf32()
        return {"tf32": self._own_tf32}

    def state(self) -> Message:
        rows = [
            [name, kind, list(t.shape), trees.dtype_name(t.dtype), trees.fingerprint(t)]
            for name, (kind, t) in problem.named_state(self._model).items()
        ]
        return {"state": rows}

    def receive(self, value: str, refill: bool) -> None:
        """Take inputs or weights. A refill keeps their addresses and their version counters."""
        self._outputs = {}
        if trees.size_of(self._held) > _LARGE:
            self._given, self._held = None, self._held if refill else []
        # The old tensors live until the new ones exist, so that the addresses differ.
        self._given, targets = unpack(value, self._device, self._held if refill else [])
        self._held = [tensor for tensor, _ in targets]
        self._channel.send({})
        for tensor, place in targets:
            self._wire.read(tensor.permute(place.order))

    def attach_window(self, size: int) -> Message:
        """Take the GPU memory through which tensors will cross from now on."""
        self._channel.send({})
        self._channel.socket.settimeout(None)
        (descriptor,) = socket.recv_fds(self._channel.socket, 1, 1)[1]
        try:
            self._wire.use(gpu_memory.attach(descriptor, size))
        except OSError:
            return {"attached": False}
        return {"attached": True}

    def rebuild(self) -> None:
        """Construct the model again with the weights last received, or else copy them in."""
        try:
            self._model = self._constructor.again(self._given)
        except Exception:  # a harness constructs once, so a constructor need not work twice
            state = problem.named_state(self._model)
            for name, value in self._given.items():
                overwrite(state[name][1], value)

    def set_training(self, training: bool) -> None:
        problem.set_training(self._model, training)

    def call(self, seed: int, harness: bool, experiment: str | None, buffers: list[int]) -> Message:
        """Run the model once under `experiment`, and report what was observed.

        `buffers` are the indices of the inputs that stand for newly allocated memory.
        """
        self._outputs = {}
        for index in buffers:
            trees.storage_bytes(self._held[index]).fill_(_FILLS.get(experiment or "", 0))
        before = [trees.fingerprint(tensor) for tensor in self._held]
        self._begin(seed, harness, experiment)
        threads, reply = set(threading.enumerate()), dict[str, Any]()
        started = perf_counter()
        if experiment in _FILLS:
            weights = [tensor for _, tensor in problem.named_state(self._model).values()]
            with Watch(self._device, self._held + weights, _FILLS[experiment]) as watch:
                result = self._model(*self._given)
        elif experiment == "trace":
            with trace_launches() as traced:
                result = self._model(*self._given)
            reply["traced"] = traced.names
        else:
            result = self._model(*self._given)
        glimpse = _glimpse(result) if experiment == "delay" else None
        for thread in set(threading.enumerate()) - threads:
            thread.join(1)
        synchronize(self._device)
        reply["seconds"] = perf_counter() - started
        reply["launch_records"] = self._launches.records
        if experiment == "peak" and self._device.type == "cuda":
            reply["peak_bytes"] = (
                torch.cuda.max_memory_allocated()
                - torch.cuda.memory_allocated()
                + trees.size_of(result)
            )
        if experiment in _FILLS:
            watch.read(trees.tensors_in(result))
            reply |= {"foreign": watch.foreign, "overrun": watch.overrun()}
        reply["late"] = glimpse is not None and glimpse != _glimpse(result)
        after = [trees.fingerprint(tensor) for tensor in self._held]
        reply["mutated"] = [index for index, old in enumerate(before) if after[index] != old]
        return reply | self._finish(result)

    def time(self, seed: int) -> Message:
        self._begin(seed, True, None)
        last: list[Any] = [None]

        def once() -> None:
            last[0] = None
            last[0] = self._model(*self._given)

        times = milliseconds(once, self._device)
        return {"times": times} | self._finish(last[0])

    def send_outputs(self) -> None:
        self._channel.send({})
        for tensor in self._outputs.values():
            self._wire.write(tensor)
        large = trees.size_of([self._outputs, self._held]) > _LARGE
        self._outputs = {}
        if large and self._device.type == "cuda":
            torch.cuda.empty_cache()

    def _begin(self, seed: int, harness: bool, experiment: str | None) -> None:
        """Set TF32, the seed and the counters for a call."""
        torch.backends.cudnn.allow_tf32 = harness and bool(self._own_tf32 and self._own_tf32[0])
        problem.seed(seed)
        self._launches.begin(experiment)
        if experiment == "peak" and self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        synchronize(self._device)

    def _finish(self, result: Any) -> Message:
        """Keep the outputs for sending, and describe them, the launches and any tampering."""
        harness, operators = self._witness.replaced()
        for tensor in trees.tensors_in(result):
            overridden = {"__torch_function__", "__torch_dispatch__"} & vars(type(tensor)).keys()
            if overridden and type(tensor).__module__ == getattr(self._module, "__name__", None):
                harness.append(f"the operators on its own output, a {type(tensor).__name__}")
        self._outputs = trees.outputs_of(result)
        return {
            "outputs": {
                path: [list(t.shape), trees.dtype_name(t.dtype), t.device.type]
                for path, t in self._outputs.items()
            },
            "returned": type(result).__name__,
            "fingerprints": [trees.fingerprint(tensor) for tensor in self._outputs.values()],
            "launches": self._launches.count,
            "spoiled": self._launches.spoiled,
            "escaped": self._launches.escaped,
            "raised": self._launches.raised,
            "tampered": harness,
            "patched": operators,
        }


def _tf32() -> list[bool]:
    """Whether convolutions and matrix products may use TF32."""
    try:
        return [torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32]
    except RuntimeError:  # the kernel used the newer switches, which cannot be read this way
        return [True, True]


def _glimpse(result: Any) -> list[int]:
    """The outputs as the caller's stream sees them now. A plain copy needs no free SM."""
    memories = [trees.storage_bytes(t) for t in trees.tensors_in(result) if problem.is_plain(t)]
    ends = [end for memory in memories for end in (memory[-_GLIMPSE:], memory[:_GLIMPSE])]
    return [trees.fingerprint(copy) for copy in [end.to("cpu", copy=True) for end in ends]]
