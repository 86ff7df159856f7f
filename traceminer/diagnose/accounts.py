"""Attach what the agent says to the attempt that it is about."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from traceminer.core.errors.matching import EVIDENCE_LIMIT, line_at
from traceminer.core.model import Finding, Message, Transcript
from traceminer.diagnose.attempts import KernelAttempt, starts_late
from traceminer.diagnose.reasoning import Account, Statement, read_account
from traceminer.diagnose.refinement import could_explain, promote
from traceminer.diagnose.ruleset import RuleSet


def read_accounts(
    transcript: Transcript, attempts: list[KernelAttempt], rules: RuleSet
) -> list[Finding]:
    """Return the findings from the agent's own words. One may replace a failure with no cause."""
    findings: list[Finding] = []
    results = [position for position, attempt in enumerate(attempts) if _shows_result(attempt)]
    opening: list[Message] = []
    for position, messages in _by_attempt(transcript, attempts).items():
        attempt = attempts[position] if position >= 0 else None
        findings += _by_user(messages, attempt, rules)
        seen = bisect_left(results, position + 1)
        last_result = attempts[results[seen - 1]] if seen else None
        if attempt and attempt.failure:
            findings += _about_failure(messages, attempt, attempts[position + 1 : position + 6])
        elif last_result and last_result.failure:
            continue  # the agent may be recalling what the log already shows
        elif attempt and attempt.call.ok is None and attempt.compares:
            if told := _unlogged(messages, log_has_gap=True):
                attempt.failure = attempt.claim(told)
        elif last_result is None:
            opening += messages
    if told := _before_any_result(opening, transcript, attempts):
        findings.append(told)
    return findings


def _shows_result(attempt: KernelAttempt) -> bool:
    """Whether the attempt failed, or passed a check of its output. A clean build is neither."""
    return attempt.call.ok is False or (attempt.call.ok is True and attempt.compares)


def _by_attempt(transcript: Transcript, attempts: list[KernelAttempt]) -> dict[int, list[Message]]:
    """Group the agent's messages by the position of the attempt they discuss; -1 for none."""
    places: dict[int | None, int] = {t.index: place for place, t in enumerate(transcript.turns)}
    made = [places.get(attempt.call.turn_index, -1) for attempt in attempts]
    discussed = _under_discussion(attempts)
    grouped: dict[int, list[Message]] = {}
    for message in transcript.messages:
        if message.kind in ("reasoning", "assistant"):
            place = places.get(message.turn_index, -1)
            grouped.setdefault(discussed[bisect_left(made, place)], []).append(message)
    return grouped


def _under_discussion(attempts: list[KernelAttempt]) -> list[int]:
    """Item n is the position of the attempt under discussion once n attempts have been made.

    That is the latest one, unless it only rebuilt a kernel whose test had just failed.
    """
    discussed = [-1]
    for position, attempt in enumerate(attempts):
        last = attempts[discussed[-1]] if position else None
        open_test = last is not None and last.failure is not None and last.compares
        rebuilt = attempt.call.ok and not attempt.compares
        same = last is not None and attempt.kernel_id == last.kernel_id
        discussed.append(discussed[-1] if open_test and rebuilt and same else position)
    return discussed


def _about_failure(
    messages: list[Message], attempt: KernelAttempt, later: list[KernelAttempt]
) -> list[Finding]:
    """Return findings for the agent's diagnoses of a failed attempt.

    A lone, plausible diagnosis replaces the logged failure, which is returned instead.
    """
    failure = attempt.failure
    assert failure is not None
    statements: dict[str | None, Statement] = {}
    for message in messages:
        for statement in read_account(message.text).diagnoses:
            statements.setdefault(statement.category, statement)
    unnamed = statements.pop(None, None)
    if not statements and unnamed:
        finding = _finding(replace(unnamed, category=failure.category))
        finding.blame, finding.rule = failure.blame, "reasoning.diagnosis"
        return [attempt.claim(finding)]
    findings = [attempt.claim(_finding(statement)) for statement in statements.values()]
    # An agent that names several causes is guessing, and so was one whose fix changed nothing.
    if len(findings) == 1 and could_explain(findings[0], attempt) and not _refuted(attempt, later):
        return [promote(findings[0], attempt)]
    return findings


def _refuted(attempt: KernelAttempt, later: list[KernelAttempt]) -> bool:
    """Whether the next changed kernel still had over half of this one's error."""
    retried = (a for a in later if a.difference is not None or (a.compares and a.call.ok))
    retry = next((a for a in retried if not a.same_kernel(attempt)), None)
    if retry is None or retry.difference is None or attempt.difference is None:
        return False
    return retry.difference > attempt.difference / 2


def _before_any_result(
    messages: list[Message], transcript: Transcript, attempts: list[KernelAttempt]
) -> Finding | None:
    """A failure that the agent describes before the log shows any result, if there is one."""
    # A call that is not about a kernel may have shown the agent the error that it speaks of.
    if any(call.ok is False and call.purpose is None for call in transcript.calls):
        return None
    # Without turns, nothing says whether the words came before a logged failure or after it.
    if any(attempt.failure for attempt in attempts):
        messages = [message for message in messages if message.turn_index is not None]
    if not attempts:
        messages = [message for message in messages if "kernel" in message.text]
    return _unlogged(messages, log_has_gap=starts_late(transcript))


def _unlogged(messages: list[Message], log_has_gap: bool) -> Finding | None:
    """A failure that the agent describes and the log does not show, if there is one."""
    told = [(m, found) for m in messages if (found := _admitted(read_account(m.text), log_has_gap))]
    if not told:
        return None
    message, statement = min(told, key=lambda pair: pair[1].category == "wrong_values")
    finding = _finding(statement)
    finding.is_failure, finding.turn_index = True, message.turn_index
    finding.signature = f"own account: {finding.category}"
    return finding


def _admitted(account: Account, log_has_gap: bool) -> Statement | None:
    """The statement that shows a real attempt failed, as opposed to a draft being corrected."""
    symptom = account.symptom
    named = [statement for statement in account.diagnoses if statement.category]
    if len(named) == 1 and (symptom is None or symptom.category == "wrong_values"):
        diagnosis = named[0]
        if symptom or diagnosis.names_attempt or (log_has_gap and diagnosis.about_existing):
            return diagnosis
    return symptom if symptom and (log_has_gap or symptom.names_attempt) else None


def _finding(statement: Statement) -> Finding:
    category = statement.category or "unclassified"
    evidence = statement.sentence[:EVIDENCE_LIMIT]
    return Finding(category, "reasoning", evidence, statement.cause, rule=f"reasoning.{category}")


def _by_user(
    messages: list[Message], attempt: KernelAttempt | None, rules: RuleSet
) -> Iterator[Finding]:
    """Yield a finding for each of the user's `reasoning` rules that matches a message."""
    for user in rules.user_rules:
        for message in messages if user.on == "reasoning" else ():
            if (start := user.pattern.find(message.text)) is not None:
                finding = rules.finding(user, "reasoning", line_at(message.text, start))
                finding.turn_index = message.turn_index
                yield attempt.claim(finding) if attempt else finding
                break
