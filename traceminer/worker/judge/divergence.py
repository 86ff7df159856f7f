"""Say where a wrong kernel first leaves the reference.

The tensors that go into and come out of each launch are matched with the reference's own
intermediate results, by their size and a sample of their values.
"""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from traceminer.worker.judge import compare
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.shared import trees

Glimpse = tuple[int, list[float]]

_MOST_STEPS = 512
_AGREE = 0.01  # of a tensor's size; wide enough for TF32
_PLAIN_TO_SEE = 0.05  # the share of the output that must be that far off, or a sample may miss it
_THE_INPUT = "the input"
_ONLY_MOVES_DATA = re.compile(r"empty|copy|clone|view")


class _Steps(TorchDispatchMode):
    """Keeps a glimpse of each operator's result."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[tuple[str, Glimpse]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        name = op.overloadpacket.__name__.strip("_").removeprefix("cudnn_").removeprefix("native_")
        computes = not op.is_view and not _ONLY_MOVES_DATA.search(name)
        for tensor in trees.tensors_in(result)[:1] if computes else ():
            if tensor.is_floating_point() and len(self.steps) < _MOST_STEPS:
                self.steps.append((name, trees.glimpse(tensor)))
        return result


def first_departure(session: Session, trial: Trial) -> tuple[str, str] | None:
    """The launch at which the kernel stops matching the reference, and a sentence about it.

    None if the samples do not show where.
    """
    finals = [(trees.glimpse(t), trees.glimpse(trial.got[p])) for p, t in trial.expected.items()]
    if not trial.call.launches or all(_agree(*pair) for pair in finals):
        return None
    recorder = _Steps()
    with session.reference.tolerant():
        session.reference.run(trial.inputs, within=recorder)
    steps = [
        (_THE_INPUT, trees.glimpse(t))
        for t in trees.tensors_in(trial.inputs)
        if t.is_floating_point()
    ]
    steps += recorder.steps
    records: list[dict[str, Any]] = []
    with session.experiment("where it leaves the reference"):
        session.give(trial.inputs)
        records = session.call(experiment="record").launch_records

    def furthest(glimpses: list[Glimpse]) -> int:
        """The number of the last reference step that matches any of `glimpses`, or -1."""
        telling = [seen for seen in glimpses if len(set(seen[1])) > 4]
        return max(
            (n for n, (_, own) in enumerate(steps) if any(_agree(own, seen) for seen in telling)),
            default=-1,
        )

    reached = [(furthest(record["inputs"]), furthest(record["outputs"])) for record in records]
    if not reached:
        return None
    best = max(map(max, reached))
    if best < 0:
        name = str(records[0]["name"])
        return (
            name,
            f"What `{name}`, its first launch, is given already matches nothing in the reference.",
        )
    right = (
        ""
        if steps[best][0] == _THE_INPUT
        else f"It is right as far as the reference's `{steps[best][0]}`. "
    )
    consumers = [n for n, (given, made) in enumerate(reached) if given == best and made < best]
    if not consumers:
        name = str(records[max(n for n, pair in enumerate(reached) if max(pair) == best)]["name"])
        return name, f"{right}`{name}` gives that; the fault is in what follows it."
    name, outputs = str(records[consumers[0]]["name"]), records[consumers[0]]["outputs"]
    if any(_agree(got, made) for _, got in finals for made in outputs):
        return name, f"{right}`{name}` gets the right input and gives the wrong output."
    return name, f"{right}`{name}` gets the right input, and nothing from its output on matches."


def _agree(expected: Glimpse, seen: Glimpse) -> bool:
    """Whether two tensors have the same size and nearly all their sampled values are close."""
    if expected[0] != seen[0] or len(expected[1]) != len(seen[1]) or not seen[1]:
        return False
    want, have = torch.tensor(expected[1]), torch.tensor(seen[1])
    allowed = _AGREE * min(compare.scale_of(want), float(want.std(correction=0)) or float("inf"))
    return float(((want - have).abs() > allowed).float().mean()) < _PLAIN_TO_SEE
