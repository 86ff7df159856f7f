"""Compare with a reference that is random, such as one with dropout in training mode."""

from __future__ import annotations

import torch
from torch import Tensor

from traceminer.worker.job import Decided
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.shared.trees import sample_of

_FOR_THE_MEAN, _FOR_THE_SPREAD, _OF_THE_KERNEL = 16, 24, 6
_SIGMAS, _SHARE = 6.0, 0.02  # a statistic must be off by both to count
_NAMES = ("mean", "scale", "variance from call to call", "share of zeros")


def unlike_in_distribution(session: Session, trial: Trial) -> Decided | None:
    """The verdict if the kernel's output statistics differ from the reference's, else None.

    A kernel with a generator of its own cannot match draw for draw.
    """

    def drawn(seed: int) -> dict[str, Tensor]:
        with session.reference.blamed("forward"):
            return _samples(session.reference.run(trial.inputs, seed))

    early = [drawn(seed) for seed in range(_FOR_THE_MEAN)]
    ours = [drawn(_FOR_THE_MEAN + seed) for seed in range(_FOR_THE_SPREAD)]
    theirs = [
        _samples(session.trial(trial.inputs, trial.expected, seed=1000 + seed).got)
        for seed in range(_OF_THE_KERNEL)
    ]
    for path in trial.expected:
        mean = torch.stack([draw[path] for draw in early]).mean(0)
        usual = torch.stack([_statistics(draw[path], mean) for draw in ours])
        seen = torch.stack([_statistics(draw[path], mean) for draw in theirs]).mean(0)
        size = torch.stack([mean.abs().mean(), *usual.mean(0)[1:3], usual.new_ones(())])
        off = (seen - usual.mean(0)).abs()
        wrong = (off > _SIGMAS * usual.std(0)) & (off > _SHARE * size.abs())
        for index in wrong.nonzero().flatten().tolist():
            reason = (
                f"The reference is random, so distributions were compared: the {_NAMES[index]} "
                f"of the output{path} is {seen[index]:.3g}, not {usual.mean(0)[index]:.3g}."
            )
            if all(torch.equal(draw[path], theirs[0][path]) for draw in theirs):
                reason += " The kernel gives the same result at every call."
            return Decided("incorrect", "wrong_values", reason, cause="distribution")
    return None


def _samples(outputs: Outputs) -> dict[str, Tensor]:
    return {
        path: sample_of(tensor, 1 << 18).double().nan_to_num(1e9, 1e9, -1e9)
        for path, tensor in outputs.items()
    }


def _statistics(draw: Tensor, mean: Tensor) -> Tensor:
    """The four figures in `_NAMES` for one draw, given the reference's elementwise `mean`."""
    slope = (draw * mean).sum() / mean.square().sum().clamp(min=1e-300)
    return torch.stack(
        [draw.mean(), slope, (draw - mean).square().mean(), (draw == 0).double().mean()]
    )
