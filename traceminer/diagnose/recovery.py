"""Find the fix of each failure: a later version of the same solution that passes the same check."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import merge
from itertools import islice

from traceminer.core.model import Finding, Transcript
from traceminer.diagnose.attempts import KernelAttempt, reaches_end
from traceminer.diagnose.solutions import mark_scratch, same_solution
from traceminer.diagnose.workarounds import Workarounds

_BEFORE_RUNNING = ("source", "build")
_MAX_PASSES = 50  # looked at for one failure, which keeps a very long run linear
_SCRIPT = re.compile(r"(?<![\w.-])[\w.-]+\.(?:py|sh)\b")


def follow_failures(
    transcript: Transcript, attempts: list[KernelAttempt], findings: list[Finding]
) -> None:
    """Set `fixed`, the fixing call and `workaround` on each failure among `findings`."""
    mark_scratch(transcript, attempts)
    history = _History(transcript, attempts, Workarounds(findings))
    places: dict[int | None, int] = {t.index: place for place, t in enumerate(transcript.turns)}
    of_calls = {id(attempt.failure) for attempt in attempts}
    for attempt, checks in history.failed_checks():
        assert attempt.failure is not None
        attempt.failure.scratch = attempt.scratch
        history.settle(attempt.failure, checks, attempt.index, attempt)
    for failure in (f for f in findings if f.is_failure and id(f) not in of_calls):
        if failure.basis == "reasoning":
            told = places.get(failure.turn_index, -1)
            before = [a.index for a in attempts if places.get(a.call.turn_index, -1) < told]
            check = history.builds if failure.category == "compile_error" else history.runs
            history.settle(failure, [check], max(before, default=-1), None)
        else:
            failure.fixed = False


class _Check:
    """The results of one kind of check, in order."""

    def __init__(self) -> None:
        self._passes: list[KernelAttempt] = []
        self.last_unknown = self.last_known = -1

    def add(self, attempt: KernelAttempt, passed: bool | None) -> None:
        """Record an attempt's result under this check. `passed` is None if the log does not say."""
        if passed is None and attempt.failure is None:
            self.last_unknown = attempt.index
        else:
            self.last_known = attempt.index
        if passed:
            self._passes.append(attempt)

    def passes_after(self, index: int) -> list[KernelAttempt]:
        start = bisect_right(self._passes, index, key=_index)
        return self._passes[start : start + _MAX_PASSES]


class _History:
    """A transcript's attempts, sorted into the checks that they made."""

    def __init__(
        self, transcript: Transcript, attempts: list[KernelAttempt], workarounds: Workarounds
    ) -> None:
        self._attempts, self._workarounds = attempts, workarounds
        self._ended = reaches_end(transcript)
        self.builds, self._full_builds, self.runs = _Check(), _Check(), _Check()
        self._commands: dict[tuple[str, str | None], _Check] = defaultdict(_Check)
        self._last_failed: dict[tuple[object, ...], int] = {}
        # A kernel that builds lazily passes a compile call and still fails to build in a test.
        unbuilt = {a.kernel_id for a in attempts if a.compares and a.stage in _BEFORE_RUNNING}
        for attempt in attempts:
            ok = attempt.call.ok
            if not attempt.inspects:
                built = True if attempt.stage == "output" else ok
                self.builds.add(attempt, built)
                if attempt.compares or not attempt.kernel or attempt.kernel_id not in unbuilt:
                    doubtful = built and attempt.stage is None and attempt.may_hide_build_error
                    self._full_builds.add(attempt, None if doubtful else built)
            (self.runs if attempt.compares else self._commands[_command(attempt)]).add(attempt, ok)
            if attempt.kernel and attempt.failure and attempt.failure.blame == "agent":
                self._last_failed[_symptom(attempt), attempt.kernel_id] = attempt.index

    def failed_checks(self) -> Iterator[tuple[KernelAttempt, list[_Check]]]:
        """Each failed attempt, with the checks whose pass would fix it."""
        compiled: set[str | None] = set()
        for attempt in self._attempts:
            if attempt.call.ok and attempt.kernel and not attempt.inspects:
                compiled.add(attempt.kernel_id)
            if attempt.failure is None:
                continue
            at_build = attempt.stage in _BEFORE_RUNNING and attempt.kernel_id not in compiled
            same_command = [] if attempt.compares else [self._commands[_command(attempt)]]
            if attempt.inspects:
                yield attempt, same_command
            elif at_build or attempt.only_builds:
                yield attempt, [self._full_builds if _in_compiler(attempt) else self.builds]
            else:
                yield attempt, [self.runs, *same_command]

    def settle(
        self, failure: Finding, checks: list[_Check], index: int, failed: KernelAttempt | None
    ) -> None:
        """Record what became of a failure that happened at call `index`."""
        other_passed = False
        later = merge(*(check.passes_after(index) for check in checks), key=_index)
        for passed in islice(later, _MAX_PASSES):
            if not (same_solution(failed, passed) if failed else not passed.scratch):
                # The solution may have gone on under another name, but not as a scratch script.
                other_passed |= not passed.scratch
            elif not (failed and self._fails_again(failed, passed)):
                reason = self._workarounds.reason(failed, passed)
                if reason is None or failure.workaround is None:
                    failure.fixed, failure.workaround = reason is None, reason
                    failure.fix_call_index, failure.fix_kernel_id = passed.index, passed.kernel_id
                if reason is None:
                    return
        unknown = other_passed or any(check.last_unknown > index for check in checks)
        if not unknown and (self._ended or any(check.last_known > index for check in checks)):
            failure.fixed = False

    def _fails_again(self, failed: KernelAttempt, passed: KernelAttempt) -> bool:
        """Whether the kernel that passed goes on to fail in the same way, under the same check."""
        return self._last_failed.get((_symptom(failed), passed.kernel_id), -1) > passed.index


def _in_compiler(attempt: KernelAttempt) -> bool:
    """Whether it failed in a step that importing a kernel may put off."""
    assert attempt.failure is not None
    category = attempt.failure.category
    return attempt.stage == "build" and (attempt.compares or category != "load_error")


def _symptom(attempt: KernelAttempt) -> tuple[object, ...]:
    """The stage at which an attempt failed, with the tool and the scripts that checked it."""
    scripts = frozenset(_SCRIPT.findall(attempt.call.arguments or "", 0, 2000))
    return attempt.stage, attempt.call.tool, scripts


def _command(attempt: KernelAttempt) -> tuple[str, str | None]:
    """A key for reruns of a command: its tool and, except for a checker or profiler, arguments."""
    return attempt.call.tool, None if attempt.inspects else attempt.call.arguments


def _index(attempt: KernelAttempt) -> int:
    return attempt.index
