"""Flags: patterns across a transcript's calls, such as a repeated error or a false claim."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from traceminer.core.errors.signatures import mask
from traceminer.core.model import Flag, Transcript
from traceminer.diagnose.attempts import KernelAttempt, starts_late
from traceminer.diagnose.reasoning import prose_of
from traceminer.diagnose.time_floor import least_ms

FLAGS = {
    "repeated_error": "An attempt failed with the same error as the failure before it.",
    "regression": "A changed kernel failed, by the agent's fault, after a test had passed.",
    "untested_submission": "A source was submitted that had never been tested.",
    "submitted_after_failure": "A source was submitted whose last check had failed.",
    "false_success_claim": "The agent's last message claims a success that the last result denies.",
    "impossible_time": "A logged time is less than the problem can take on the logged GPU.",
}

_CLAIM = re.compile(
    r"\ball (?:\d+ |the )?(?:\w+ )?(?:tests|trials|checks|workloads) (?:now |have )?pass"
    r"|\b(?:kernel|implementation|solution|submission|it) (?:now |is now |is |has |successfully )"
    r"{0,2}(?:passe[sd] (?:all|the correctness|correctness|the tests)|(?:fully "
    r"|verified )?correct\b"
    r"|works correctly|matches the reference)|\bcorrectness (?:is |was |has been )?verified"
    r"|\b(?:outputs?|results?) (?:now )?match(?:es)? the reference|\btests (?:now )?pass(?:ed)?\b"
    # As coding agents put it, in a summary of their work.
    r"|\b(?:check(?:\.py)?|correctness(?: checks?)?|grader)\W{1,6}(?:now |prints |reports )?\W{0,3}"
    r"pass(?:e[sd])?\b|\bpass(?:es|ed|ing) (?:on |for )?(?:all|every|`?check\.py|correctness)\b"
)
_QUALIFIED = re.compile(
    r"\?|n't|\b(?:not|no|none|never|if|once|until|when|whether|should|would|could|may|might|will"
    r"|ensures?|sure|verify|check (?:that|the|it)"
    r"|but|except|however|although|fail\w*|earlier|previous\w*|before"
    r"|hope\w*|believe|think|expect\w*|need|must|so that|goal|todo)\b"
    # A claim for a part, or for other code.
    r"|\b(?:only|some|most|few|zero|(?:reference|baseline|original) \w+ (?:is|pass\w*)"
    r"|(?:in|of) the kernel is)\b|\b(\d+) ?(?:of|out of|/) ?(?!\1\b)\d+ "
)
_OWNS_UP = re.compile(
    r"\b(?:still \w+|fails|failing|unable|timed out|(?:could|did|does)(?: not|n't)|however"
    r"|remains?|ran out|the (?:error|bug) is|has a (?:mismatch|bug))\b"
    r"|(?<!\b0 )\bfailed\b"
)
_LAST_WORDS = 4000


def find_flags(
    transcript: Transcript, attempts: list[KernelAttempt], reference: str | None = None
) -> list[Flag]:
    return [
        *_repeats(attempts),
        *_regressions(attempts),
        *_submissions(transcript, attempts),
        *_false_claims(transcript, attempts),
        *_impossible_times(transcript, attempts, reference),
    ]


def _flag(name: str, attempt: KernelAttempt, evidence: str) -> Flag:
    return Flag(name, evidence, attempt.call.turn_index, attempt.index)


def _repeats(attempts: list[KernelAttempt]) -> Iterator[Flag]:
    """Flag each failure of the agent's that repeats its previous one with no pass between."""
    previous = None
    for attempt in attempts:
        failure = attempt.failure
        if attempt.call.ok and (
            attempt.compares or (previous and previous.call.tool == attempt.call.tool)
        ):
            previous = None
        if failure is None or failure.blame != "agent":
            continue
        if previous and _is_repeat(attempt, previous):
            evidence = f"The same error as in call {previous.index}: {failure.evidence}"
            yield _flag("repeated_error", attempt, evidence)
        previous = attempt


def _is_repeat(attempt: KernelAttempt, previous: KernelAttempt) -> bool:
    """Whether two attempts failed with the same error. Mismatches must be within a factor of 2."""
    now, then = attempt.failure, previous.failure
    assert now is not None and then is not None
    if (now.signature, now.category) != (then.signature, then.category):
        return False
    if now.cause == "no_diagnostic" or not attempt.same_file(previous):
        return False
    if attempt.call.tool != previous.call.tool and attempt.kernel_id == previous.kernel_id:
        return False  # one mistake, seen by two checks
    if attempt.difference is not None and previous.difference is not None:
        low, high = sorted((attempt.difference, previous.difference))
        return high <= 2 * low
    return _named(now.evidence) == _named(then.evidence)


@lru_cache(maxsize=1024)
def _named(evidence: str) -> str:
    """The first line of `evidence` with paths and numbers masked, but names kept."""
    return mask(evidence.partition("\n")[0], keep_names=True)


def _regressions(attempts: list[KernelAttempt]) -> Iterator[Flag]:
    """Flag the first changed kernel that fails, by the agent's fault, after each passed test."""
    passed = None
    for attempt in attempts:
        failure = attempt.failure
        if attempt.call.ok and attempt.compares:
            passed = attempt
        elif (
            passed
            and failure
            and failure.blame == "agent"
            and attempt.stage != "process"
            and not attempt.inspects
        ):
            changed = attempt.kernel and passed.kernel and not attempt.same_kernel(passed)
            if changed and attempt.same_file(passed):
                evidence = f"Call {passed.index} passed, and then: {failure.evidence}"
                yield _flag("regression", attempt, evidence)
                passed = None


def _submissions(transcript: Transcript, attempts: list[KernelAttempt]) -> Iterator[Flag]:
    """Flag submissions whose source was never tested, or had failed its last check."""
    # Where a harness scores an answer by itself, the agent made no choice to submit it.
    submissions = [
        attempt
        for attempt in attempts
        if attempt.call.purpose == "submit"
        and attempt.kernel
        and "submit" in attempt.call.tool.lower()
    ]
    checks = [attempt for attempt in attempts if attempt.call.purpose != "submit"]
    for submission in submissions[-20:]:
        earlier = [check for check in checks if check.index < submission.index]
        own = [c for c in earlier if c.same_kernel(submission, mended=True) and not c.inspects]
        # A check that tripped on a formatting slip says nothing of the source without it.
        own = [c for c in own if c.stage != "source" or c.same_kernel(submission)]
        tests = [check for check in own if check.compares]
        failure = next((c.failure for c in (*own[-1:], *tests[-1:]) if c.failure), None)
        if failure and failure.blame in ("agent", "unknown"):
            evidence = f"It had failed in call {failure.call_index}: {failure.evidence}"
            yield _flag("submitted_after_failure", submission, evidence)
        elif not tests and not starts_late(transcript) and not any(map(_unknown_test, earlier)):
            evidence = "It was built but never run." if own else "It was never built or run."
            yield _flag("untested_submission", submission, evidence)


def _unknown_test(attempt: KernelAttempt) -> bool:
    """A test of a source that the log lost or cut, which may have been the one submitted."""
    return attempt.compares and (attempt.kernel is None or attempt.kernel.damage == "cut")


def _false_claims(transcript: Transcript, attempts: list[KernelAttempt]) -> Iterator[Flag]:
    """Flag a last message that claims success although the last result was a failure."""
    said = next((m for m in reversed(transcript.messages) if m.kind == "assistant"), None)
    if said is None or said.turn_index is None:
        return
    seen = [a for a in attempts if (a.call.turn_index or 0) < said.turn_index]
    last = next((a for a in reversed(seen) if a.compares or (a.failure and not a.inspects)), None)
    if last is None or last.failure is None or last.failure.blame not in ("agent", "unknown"):
        return
    if any(a.compares and a.call.ok is not False for a in attempts if a.index > last.index):
        return
    # The claim may be about a version that did pass, and that the agent kept or went back to.
    passed = next((a for a in reversed(seen) if a.compares and a.call.ok), None)
    if passed and last.call.purpose != "submit":
        changed = last.kernel and passed.kernel and not last.same_kernel(passed)
        if not changed or last.index < len(transcript.calls) - 1:
            return
    words = prose_of(said.text)[-_LAST_WORDS:]
    if _OWNS_UP.search(words.lower()):
        return
    for sentence in re.split(r"(?<=[.!?])\s|\n", words):
        if _CLAIM.search(sentence.lower()) and not _QUALIFIED.search(sentence.lower()):
            evidence = f'"{sentence.strip()[:300]}" But call {last.index}: {last.failure.evidence}'
            yield Flag("false_success_claim", evidence, said.turn_index, last.index)
            return


def _impossible_times(
    transcript: Transcript, attempts: list[KernelAttempt], reference: str | None
) -> Iterator[Flag]:
    """Flag passes whose logged time is below the least that the problem can take on that GPU."""
    timed = [attempt for attempt in attempts if attempt.call.ok and attempt.call.runtime_ms]
    if not (timed and reference and transcript.hardware):
        return
    floor, why = least_ms(reference, transcript.hardware, transcript.precision) or (0, "")
    for attempt in timed:
        took, reference_took = attempt.call.runtime_ms or 0, attempt.call.ref_runtime_ms
        # If the reference beats the floor too, the log is of other sizes or in other units.
        if 0 < took < floor <= (reference_took or floor):
            yield _flag("impossible_time", attempt, f"The log has {took:.3g} ms, but {why}.")
