"""Failures of a whole run: the model's provider failed, or nothing was submitted."""

from __future__ import annotations

from traceminer.core.errors import rules as builtin
from traceminer.core.errors.explanations import explain
from traceminer.core.errors.matching import EVIDENCE_LIMIT
from traceminer.core.errors.signatures import mask
from traceminer.core.model import Blame, Extraction, Finding, Transcript
from traceminer.diagnose.attempts import KernelAttempt
from traceminer.diagnose.calls import looping_response
from traceminer.diagnose.classifier import classify
from traceminer.diagnose.ruleset import RuleSet

_NOTHING = "The run ended with nothing submitted."


def read_ending(
    transcript: Transcript, extraction: Extraction, attempts: list[KernelAttempt], rules: RuleSet
) -> list[Finding]:
    """Return a finding for each provider error, and a failure if the run ended on one or empty."""
    last = transcript.turns[-1] if transcript.turns else None
    findings = [_from_provider(t.error, t.index, rules) for t in transcript.turns if t.error]
    if last and last.error:
        ending: Finding | None = findings.pop()
    else:
        ending = _from_run(transcript.error, rules) if transcript.error else None
    if ending is None and _submitted_nothing(transcript, attempts):
        ending = _no_submission(transcript, bool(attempts or extraction.versions))
    if ending is not None:
        # A logged evaluation may have recorded the same event.
        failure = attempts[-1].failure if attempts else None
        ending.is_failure = failure is None or failure.signature != ending.signature
        ending.turn_index = last.index if last else None
        findings.append(ending)
    return findings


def _from_provider(error: str, turn_index: int | None, rules: RuleSet) -> Finding:
    """Classify an error from the model's provider. The finding is not marked as a failure."""
    finding = classify(error, rules)
    if not (finding.rule or "").startswith("user."):
        said = " ".join(error[: 4 * EVIDENCE_LIMIT].split())
        cause = next((r.cause for r in builtin.PROVIDER if r.cause and r.search(said)), None)
        rule = f"log.{cause or 'provider_error'}"
        finding = Finding(
            "provider_error", "log", said[:EVIDENCE_LIMIT], cause, "environment", rule
        )
        finding.signature = mask(said) or "no diagnostic"
        finding.explanation = explain("provider_error", cause, said)
    finding.turn_index, finding.is_failure = turn_index, False
    return finding


def _from_run(error: str, rules: RuleSet) -> Finding | None:
    """What ended the run, if that was a fault of the provider or the machine."""
    finding = classify(error, rules)
    stage = rules.categories[finding.category].stage
    if stage == "harness" and finding.category != "provider_error":
        return finding
    if stage in ("harness", "unknown"):
        finding = _from_provider(error, None, rules)
        return finding if stage == "harness" or finding.cause else None
    return None


def _submitted_nothing(transcript: Transcript, attempts: list[KernelAttempt]) -> bool:
    if not transcript.expects_submission:
        return False
    if transcript.outcome in ("in_progress", "correct", "incorrect"):
        return False
    if any(file.origin == "final" for file in transcript.files):
        return False
    return not any(attempt.call.purpose == "submit" for attempt in attempts)


def _no_submission(transcript: Transcript, has_kernel: bool) -> Finding:
    """The finding for a run that submitted nothing, with the likeliest cause and blame."""
    last = transcript.turns[-1] if transcript.turns else None
    category = "no_submission"
    blame: Blame = "agent"
    loop = looping_response(transcript, last.index if last else None)
    if loop:
        category, cause = "degenerate_output", loop.cause
    elif last and last.truncated:
        cause = "output_limit"
    elif last and last.output_tokens == 0:
        category, cause, blame = "provider_error", "empty_generation", "environment"
    elif transcript.outcome == "timeout" or "timeout" in (transcript.error or "").lower():
        cause, blame = "out_of_time", "unknown"
    elif not transcript.turns and not has_kernel:
        cause, blame = "no_kernel_generated", "unknown"
    else:
        cause = "never_submitted"
    evidence = f"{_NOTHING} {transcript.error or ''}".strip()[:EVIDENCE_LIMIT]
    signature = f"nothing submitted: {cause}"
    finding = Finding(category, "log", evidence, cause, blame, f"log.{cause}", signature)
    finding.explanation = explain(category, cause, transcript.error or "")
    if loop:
        finding.explanation = f"Nothing was submitted: the response ends in {loop.description}."
    return finding
