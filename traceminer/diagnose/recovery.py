"""For each failure: was it fixed, how long did that take, and what did the attempt cost?"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

from traceminer.core.model import Finding, Transcript, Turn
from traceminer.diagnose.attempts import KernelAttempt, reaches_end

_BEFORE_RUNNING = ("source", "build")


def follow_failures(
    transcript: Transcript, attempts: list[KernelAttempt], loose: list[Finding]
) -> None:
    """Fill in recovery and cost. `loose` are the failures that belong to no call."""
    clock = _Clock(transcript.turns)
    ended = reaches_end(transcript)
    builds, builds_in_full, runs = _Outcomes(), _Outcomes(), _Outcomes()
    # A kernel that builds lazily passes a compile call and still fails to build in a test.
    unbuilt = {a.kernel_id for a in attempts if a.compares and a.stage in _BEFORE_RUNNING} - {None}
    repeats: dict[tuple[str, str | None], _Outcomes] = defaultdict(_Outcomes)
    for attempt in attempts:
        ok = attempt.call.ok
        if not attempt.inspects:
            built = True if attempt.stage == "output" else ok
            builds.add(attempt, built)
            if attempt.compares or attempt.kernel_id not in unbuilt:
                doubtful = built and attempt.stage is None and attempt.may_hide_build_error
                builds_in_full.add(attempt, None if doubtful else built)
        (runs if attempt.compares else repeats[_command(attempt)]).add(attempt, ok)
    shares = Counter(attempt.call.turn_index for attempt in attempts)
    compiled: set[str | None] = set()
    for attempt in attempts:
        if attempt.call.ok and attempt.kernel and not attempt.inspects:
            compiled.add(attempt.kernel_id)
        if (failure := attempt.failure) is None:
            continue
        at_build = attempt.stage in _BEFORE_RUNNING and attempt.kernel_id not in compiled
        if attempt.inspects:
            checks = [repeats[_command(attempt)]]
        elif at_build or attempt.only_builds:
            checks = [builds_in_full if _in_compiler(attempt) else builds]
        else:
            checks = [runs, repeats[_command(attempt)]] if not attempt.compares else [runs]
        _settle(failure, checks, attempt.index, attempt.call.code_path, ended, clock)
        clock.charge(failure, shares[attempt.call.turn_index])
    for failure in loose:
        if failure.basis == "reasoning":
            before = [a.index for a in attempts if clock.precedes(a.call.turn_index, failure)]
            checks = [builds if failure.category == "compile_error" else runs]
            _settle(failure, checks, max(before, default=-1), None, ended, clock)
        else:
            failure.fixed = False
            if failure.category == "provider_error" and not shares[failure.turn_index]:
                clock.charge(failure, 1)


def _in_compiler(attempt: KernelAttempt) -> bool:
    """Whether it failed in a step that importing a kernel may put off."""
    assert attempt.failure is not None
    category = attempt.failure.category
    return attempt.stage == "build" and (attempt.compares or category != "load_error")


def _command(attempt: KernelAttempt) -> tuple[str, str | None]:
    return attempt.call.tool, None if attempt.inspects else attempt.call.arguments


class _Outcomes:
    """The attempts that made one kind of check, searchable by position and file."""

    def __init__(self) -> None:
        self._passes: dict[str | None, list[KernelAttempt]] = defaultdict(list)
        self._all_passes: list[KernelAttempt] = []
        self.last_unknown = self.last_known = -1

    def add(self, attempt: KernelAttempt, passed: bool | None) -> None:
        if passed is None and attempt.failure is None:
            self.last_unknown = attempt.index
        else:
            self.last_known = attempt.index
        if passed:
            self._passes[attempt.call.code_path].append(attempt)
            self._all_passes.append(attempt)

    def first_pass(self, after: int, path: str | None) -> KernelAttempt | None:
        pools = [self._all_passes] if path is None else [self._passes[path], self._passes[None]]
        starts = ((pool, bisect_right(pool, after, key=_index)) for pool in pools)
        firsts = [pool[start] for pool, start in starts if start < len(pool)]
        return min(firsts, key=_index, default=None)


def _index(attempt: KernelAttempt) -> int:
    return attempt.index


def _settle(
    failure: Finding,
    checks: list[_Outcomes],
    index: int,
    path: str | None,
    ended: bool,
    clock: _Clock,
) -> None:
    passes = [found for check in checks if (found := check.first_pass(index, path))]
    if fix := min(passes, key=_index, default=None):
        failure.fixed = True
        failure.fix_call_index, failure.fix_kernel_id = fix.index, fix.kernel_id
        clock.measure(failure, fix.call.turn_index)
    elif any(check.last_unknown > index or check.first_pass(index, None) for check in checks):
        failure.fixed = None  # a result is missing, or another file passed in its place
    elif ended or any(check.last_known > index for check in checks):
        failure.fixed = False


class _Clock:
    """Tokens and seconds between turns."""

    def __init__(self, turns: list[Turn]) -> None:
        self._turns = turns
        self._places: dict[int | None, int] = {t.index: place for place, t in enumerate(turns)}
        self._tokens = _Totals([turn.output_tokens for turn in turns])
        self._seconds = _Totals([_seconds(turn) for turn in turns])

    def precedes(self, turn_index: int | None, failure: Finding) -> bool:
        return self._places.get(turn_index, -1) < self._places.get(failure.turn_index, -1)

    def measure(self, failure: Finding, fix_turn: int | None) -> None:
        start, end = self._places.get(failure.turn_index), self._places.get(fix_turn)
        if start is None or end is None or end < start or failure.call_index is None:
            return
        failure.turns_to_fix = end - start
        tokens = self._tokens.between(start, end)
        failure.tokens_to_fix = None if tokens is None else round(tokens)
        failure.seconds_to_fix = self._seconds.between(start, end)

    def charge(self, failure: Finding, shares: int) -> None:
        if (place := self._places.get(failure.turn_index)) is not None:
            tokens, seconds = self._turns[place].output_tokens, _seconds(self._turns[place])
            failure.cost_tokens = None if tokens is None else tokens / shares
            failure.cost_seconds = None if seconds is None else seconds / shares


class _Totals:
    def __init__(self, values: Sequence[float | None]) -> None:
        self._sums = list(accumulate(value or 0 for value in values))
        self._gaps = list(accumulate(int(value is None) for value in values))

    def between(self, start: int, end: int) -> float | None:
        """The sum after `start` up to `end`; None if the log leaves any of it out."""
        unlogged = self._gaps[-1] == len(self._gaps)
        if unlogged or self._gaps[end] != self._gaps[start]:
            return None
        return round(self._sums[end] - self._sums[start], 6)


def _seconds(turn: Turn) -> float | None:
    if turn.turn_seconds is not None or (turn.llm_seconds is None and turn.tool_seconds is None):
        return turn.turn_seconds
    return (turn.llm_seconds or 0) + (turn.tool_seconds or 0)
