"""Charge each failure for the turns from its own to its fix, shared so that none counts twice."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from traceminer.core.model import Finding, Transcript, Turn
from traceminer.diagnose.attempts import KernelAttempt

Stretch = tuple[int, int]  # the first and the last turn, as positions in `Transcript.turns`


def charge_failures(
    transcript: Transcript, attempts: list[KernelAttempt], failures: list[Finding]
) -> None:
    """Set the costs of each failure, and the turns, tokens and seconds that its fix took."""
    turns = transcript.turns
    stretches = _stretches(transcript, attempts, failures) if failures and turns else []
    if not stretches:
        return
    # A turn is split evenly among the failures that were open during it.
    changes = [0] * (len(turns) + 1)
    for _, (first, last) in stretches:
        changes[first] += 1
        changes[last + 1] -= 1
    sharers = [max(1, count) for count in accumulate(changes[:-1])]

    tokens, seconds = [turn.output_tokens for turn in turns], [_seconds(turn) for turn in turns]
    spent: dict[str, Sequence[float | None]] = {
        "cost_turns": [1] * len(turns),
        "cost_tokens": tokens,
        "cost_input_tokens": [_uncached_input(turn) for turn in turns],
        "cost_cached_tokens": [turn.cached_input_tokens for turn in turns],
        "cost_seconds": seconds,
        "cost_usd": _dollars(transcript),
    }
    for column, values in spent.items():
        shares = _Sums([v if v is None else v / n for v, n in zip(values, sharers, strict=True)])
        for failure, stretch in stretches:
            setattr(failure, column, shares.of_logged(*stretch))

    all_tokens, all_seconds = _Sums(tokens), _Sums(seconds)
    for failure, (first, last) in stretches:
        if failure.fixed and failure.call_index is not None:
            failure.turns_to_fix = last - first
            taken = all_tokens.of_all(first + 1, last)
            failure.tokens_to_fix = None if taken is None else round(taken)
            failure.seconds_to_fix = all_seconds.of_all(first + 1, last)


def _stretches(
    transcript: Transcript, attempts: list[KernelAttempt], failures: list[Finding]
) -> list[tuple[Finding, Stretch]]:
    """The turns that each failure is charged for. One that belongs to no turn is left out."""
    places: dict[int | None, int] = {t.index: place for place, t in enumerate(transcript.turns)}
    calls, end = transcript.calls, len(transcript.turns) - 1
    passes = [a.index for a in attempts if a.call.ok and a.compares and not a.scratch]
    asides = {a.index for a in attempts if a.scratch or a.inspects}
    found = []
    for failure in failures:
        first, index = places.get(failure.turn_index), failure.call_index
        if first is None:
            continue
        last: int | None = end
        if failure.fix_call_index is not None:
            last = places.get(calls[failure.fix_call_index].turn_index)
        elif index is None and failure.category == "no_submission":
            first = 0
        elif index in asides:
            last = first  # an abandoned probe or profile does not hold up the solution
        elif index is not None and (after := bisect_right(passes, index)) < len(passes):
            last = places.get(calls[passes[after]].turn_index)  # the agent has moved on
        if last is not None and first <= last:
            found.append((failure, (first, last)))
    return found


class _Sums:
    """Sums over ranges of turns, of a value that the log may leave out for some."""

    def __init__(self, values: Sequence[float | None]) -> None:
        self._sums = [0.0, *accumulate(value or 0 for value in values)]
        self._logged = [0, *accumulate(int(value is not None) for value in values)]

    def of_logged(self, first: int, last: int) -> float | None:
        """The sum of the values that are logged, rounded down. None if there is none."""
        if self._logged[last + 1] == self._logged[first]:
            return None
        return math.floor((self._sums[last + 1] - self._sums[first]) * 1e6 + 1e-3) / 1e6

    def of_all(self, first: int, last: int) -> float | None:
        """The sum, or None if any value is missing."""
        whole = self._logged[last + 1] - self._logged[first] == last + 1 - first
        return (
            round(self._sums[last + 1] - self._sums[first], 6)
            if whole and self._logged[-1]
            else None
        )


def _seconds(turn: Turn) -> float | None:
    if turn.turn_seconds is not None or (turn.llm_seconds is None and turn.tool_seconds is None):
        return turn.turn_seconds
    return (turn.llm_seconds or 0) + (turn.tool_seconds or 0)


def _uncached_input(turn: Turn) -> int | None:
    if turn.input_tokens is None:
        return None
    return max(0, turn.input_tokens - (turn.cached_input_tokens or 0))


def _dollars(transcript: Transcript) -> list[float | None]:
    """Each turn's logged cost. A total for the whole run is spread by output tokens, or evenly."""
    turns, total = transcript.turns, transcript.cost_usd
    if total is None or any(turn.cost_usd is not None for turn in turns):
        return [turn.cost_usd for turn in turns]
    tokens = sum(turn.output_tokens or 0 for turn in turns)
    return [total * ((t.output_tokens or 0) / tokens if tokens else 1 / len(turns)) for t in turns]
