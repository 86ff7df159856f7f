"""The reference model: its inputs, and its outputs under various conditions."""

from __future__ import annotations

import contextlib
import copy
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from traceminer.worker import faults
from traceminer.worker.candidate.loading import described
from traceminer.worker.candidate.watch import POISON
from traceminer.worker.job import Decided, Settings, unavailable
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.shared import problem, trees
from traceminer.worker.shared.timing import synchronize

_LEAST_PATIENCE = 120.0
_LARGE = 1 << 28
_LARGEST_DOUBLE_ON_CPU = 1 << 30


class _FunctionModule(nn.Module):
    """Lets a reference that is a plain function be treated like one with weights."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


class _PoisonEmpty(TorchFunctionMode):
    """Fills what `torch.empty` returns, so that a tensor that nothing then writes can be told."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if "empty" in getattr(func, "__name__", "") and isinstance(result, Tensor):
            trees.storage_bytes(result).fill_(POISON)
        return result


class Reference:
    """The problem at one of its sizes. `select` moves on to another."""

    def __init__(self, text: str, settings: Settings, device: torch.device) -> None:
        self.device, self._replaying = device, settings.protocol == "replay"
        self._patience = max(_LEAST_PATIENCE, settings.timeout)
        with self.blamed("import"):
            self._problem = problem.LoadedProblem(text, settings, device)
            self.harness, self.spec = self._problem.harness, self._problem.spec
            self.sizes = self.harness.sizes()
            if not self.sizes:
                raise ValueError("The problem lists no size.")
        self.tf32 = [torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32]
        self.cast_all = self._replaying and self.harness.casts_inputs  # integer inputs too
        self.size = -1
        self.before_run: Callable[[], None] = lambda: None  # may wait for its turn on the GPU
        self.ran_short = False  # an experiment was left out for lack of memory or time

    def select(self, size: int) -> None:
        """Construct the model for the size of this number, and forget what earlier calls showed."""
        if size == self.size:
            return
        self.mutated: set[int] | None = None  # the input tensors that it changes, once it has run
        self.buffers: set[int] = set()  # the input tensors that are only there to be written
        self.form: Any = None  # the containers of its result
        self.plain_output = True  # it returns one tensor
        self.aliases_input = False
        self.drawn_on_gpu = self.device.type == "cuda" and self.harness.draws_on_cpu
        with self.blamed("construction"):
            self.harness.select(self.sizes[size])
        self.model, self.size = self._construct(problem.SEED), size

    @property
    def changes_inputs(self) -> bool:
        """Whether the reference writes to an input other than an output buffer."""
        return bool((self.mutated or set()) - self.buffers)

    def inputs(self, seed: int) -> list[Any]:
        """The problem's inputs for `seed`, cast and on the device.

        The GPU draws them where it can, as gigabytes take the CPU far longer than the check.
        """
        with self.blamed("input generation"):
            drawn = None
            if self.drawn_on_gpu:
                with contextlib.suppress(TypeError, RuntimeError), self.device:
                    drawn = self._draw(seed)
                small = self._replaying and trees.size_of(drawn) <= _LARGE
                self.drawn_on_gpu = drawn is not None and not small
            if not self.drawn_on_gpu:
                drawn = self._draw(seed)
            dtype = self._problem.dtype or (torch.float32 if self.cast_all else None)
            return list(problem.place(drawn, self.device, dtype, self.cast_all))

    def _draw(self, seed: int) -> list[Any]:
        """Generate inputs. Those left uninitialised are zeroed, and noted in `buffers`."""
        problem.seed(seed)
        if not self.harness.passes_buffers:
            return self.harness.inputs(seed)
        with _PoisonEmpty():
            drawn = self.harness.inputs(seed)
        for index, tensor in enumerate(trees.tensors_in_order(drawn)):
            if tensor.numel() and (trees.storage_bytes(tensor) == POISON).all():
                self.buffers.add(index)
                trees.storage_bytes(tensor).zero_()
        return drawn

    def memory_needed(self) -> int:
        """About how many bytes of the GPU a check takes in both processes, by one trial run."""
        torch.cuda.reset_peak_memory_stats()
        crossing = 0
        with contextlib.suppress(Decided), self.tolerant():  # the check itself reports any error
            inputs = self.inputs(problem.SEED)
            crossing = trees.size_of([inputs, self.run(inputs)])
            del inputs
        self.mutated = None
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.empty_cache()
        return 3 * peak + 3 * crossing

    def weights(self, names: Iterable[str]) -> dict[str, Tensor]:
        """The named tensors that are learnt or random. A kernel must make a fixed mask itself."""
        state = problem.named_state(self.model)
        found = {name: state[name][1] for name in names}
        if fixed := [name for name in found if state[name][0] != "parameter"]:
            redrawn = problem.named_state(self._construct(problem.SEED + 1))
            for name in fixed:
                if name in redrawn and torch.equal(redrawn[name][1], found[name]):
                    del found[name]
        return found

    def fresh(self) -> nn.Module:
        """A copy that shares the parameters, so that no call changes the state of the next."""
        try:
            return copy.deepcopy(self.model, {id(p): p for p in self.model.parameters()})
        except (TypeError, RuntimeError):
            return self.model

    def run(
        self,
        inputs: list[Any],
        seed: int = problem.SEED,
        *,
        harness: bool = False,
        model: nn.Module | None = None,
        within: AbstractContextManager[Any] | None = None,
        in_place: bool = False,
    ) -> Outputs:
        """Call the reference and return its outputs by path. Exceptions pass through.

        TF32 is off unless `harness` is set, and the inputs are preserved unless `in_place` is.
        """
        signal.setitimer(signal.ITIMER_REAL, 0)  # waiting is no hang
        self.before_run()
        model = self.fresh() if model is None else model
        given = inputs
        if (self.mutated != set() or trees.has_objects(inputs)) and not in_place:
            given = trees.copied(inputs)
        self.use_tf32(harness)
        problem.seed(seed)
        with self.bounded(), within or contextlib.nullcontext():
            result = model(*given)
            synchronize(self.device)
        outputs = {path: t.to(self.device) for path, t in trees.outputs_of(result).items()}
        if self.mutated is None:
            self._learn(inputs, given, result)
        return outputs

    def in_float64(self, inputs: list[Any]) -> Outputs | None:
        """The outputs computed in float64; None if that does not fit or the model cannot do it."""
        if self.device.type == "cpu" and trees.size_of(inputs) > _LARGEST_DOUBLE_ON_CPU:
            return None
        with self.tolerant():
            model = copy.deepcopy(self.model).double()
            for module in model.modules():
                attributes = vars(module)
                loose = {k: v for k, v in attributes.items() if isinstance(v, Tensor)}
                attributes.update(problem.place(loose, self.device, torch.float64))
            return self.run(problem.place(inputs, self.device, torch.float64), model=model)
        return None

    def use_tf32(self, harness: bool) -> None:
        """Apply the harness's TF32 settings if `harness` is true, else turn TF32 off."""
        torch.backends.cudnn.allow_tf32 = harness and self.tf32[0]
        torch.backends.cuda.matmul.allow_tf32 = harness and self.tf32[1]

    @contextlib.contextmanager
    def bounded(self) -> Iterator[None]:
        """End this process by SIGALRM if the reference hangs. The runner reports that."""
        signal.setitimer(signal.ITIMER_REAL, self._patience)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    @contextlib.contextmanager
    def tolerant(self) -> Iterator[None]:
        """Suppress errors in an optional run. `Decided` and a dead CUDA context still raise."""
        try:
            yield
        except Decided:
            raise
        except Exception as error:
            self.ran_short |= isinstance(error, torch.cuda.OutOfMemoryError)
            synchronize(self.device)

    @contextlib.contextmanager
    def blamed(self, step: str) -> Iterator[None]:
        """Turn an exception into an `inconclusive` verdict that blames the reference."""
        try:
            with self.bounded():
                yield
        except Decided:
            raise
        except (Exception, SystemExit) as error:
            raised = faults.Raised(**described(error))
            found = raised.classified()
            if found.category == "out_of_memory":
                reason = f"There is too little memory here for the reference. {raised.summary}"
                raise unavailable(reason, "out_of_memory") from None
            not_here = faults.why_not_here(raised, found)
            said = not_here or raised.summary
            if raised.kind == "NameError" and not not_here:
                said += "; if the harness injects that name, pass it with --inject."
            raise Decided(
                "inconclusive",
                "reference_error",
                f"The reference itself fails in its {step}. {said}",
                cause=found.cause if not_here else "reference_raises",
                output=raised.traceback,
                problem_weaknesses=None if not_here else ["reference_raises"],
            ) from None

    def _construct(self, seed: int) -> nn.Module:
        with self.blamed("construction"):
            made = self.harness.reference(seed)
        return made if isinstance(made, nn.Module) else _FunctionModule(made)

    def _learn(self, before: list[Any], after: list[Any], result: Any) -> None:
        """Note from the reference's first call which inputs it changes, and what it returns."""
        pairs = list(
            zip(trees.tensors_in_order(before), trees.tensors_in_order(after), strict=True)
        )
        # The version counter also shows a write that happened to change nothing.
        self.mutated = {
            index
            for index, (old, new) in enumerate(pairs)
            if new._version or trees.fingerprint(old) != trees.fingerprint(new)
        }
        self.plain_output = isinstance(result, Tensor)
        self.form = trees.shaped_like(result, {})
        if isinstance(result, Tensor) and problem.is_plain(result):
            memory = result.untyped_storage().data_ptr()
            plain = (new for _, new in pairs if problem.is_plain(new))
            self.aliases_input = any(t.untyped_storage().data_ptr() == memory for t in plain)
