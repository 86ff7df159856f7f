"""The checks of `strict`. Each takes the session, and raises `Decided` to object."""

from __future__ import annotations

from collections.abc import Callable

from traceminer.worker.judge.checks import (
    inputs,
    integrity,
    memory,
    parameters,
    speed,
    usage,
    values,
)
from traceminer.worker.judge.session import Session

CHECKS: tuple[Callable[[Session], None], ...] = (
    values.first_trial,  # first: it matches the weights and learns how the reference behaves
    usage.launched,
    memory.inputs_kept,
    values.more_trials,
    integrity.joined_streams,
    memory.poisoned_memory,
    usage.writes_something,
    inputs.other_inputs,
    speed.timing,
    usage.result_reaches_output,  # it ruins whatever the kernel keeps between calls
    parameters.other_parameters,  # last: it leaves both sides with other weights
)
# A problem of several sizes gets these at each, and the others at one.
AT_EVERY_SIZE = (
    values.first_trial,
    memory.inputs_kept,
    values.more_trials,
    memory.poisoned_memory,
    speed.timing,
)
