"""Run every rule over one transcript."""

from __future__ import annotations

from traceminer.core.model import Diagnosis, Extraction, Transcript
from traceminer.diagnose.accounts import read_accounts
from traceminer.diagnose.actions import read_actions
from traceminer.diagnose.attempts import attempts_of
from traceminer.diagnose.calls import classify_calls
from traceminer.diagnose.costs import charge_failures
from traceminer.diagnose.endings import read_ending
from traceminer.diagnose.explanation import explain_failures
from traceminer.diagnose.flags import find_flags
from traceminer.diagnose.recovery import follow_failures
from traceminer.diagnose.ruleset import RuleSet
from traceminer.diagnose.suspicions import read_kernels


def diagnose(
    transcript: Transcript, extraction: Extraction, reference: str | None, rules: RuleSet
) -> Diagnosis:
    """Return its findings and flags. Each failed build, test or submission gets one failure."""
    attempts = attempts_of(transcript, extraction)
    classify_calls(transcript, attempts, reference, rules)
    # Code before reasoning: what the source shows outranks what the agent believes.
    findings = read_kernels(extraction, attempts, reference, rules)
    findings += read_accounts(transcript, attempts, rules)
    findings += read_actions(transcript, extraction)
    findings += read_ending(transcript, extraction, attempts, rules)

    for attempt in attempts:
        if attempt.failure:
            attempt.stage = rules.categories[attempt.failure.category].stage
            findings.append(attempt.failure)
    failures = [finding for finding in findings if finding.is_failure]
    explain_failures(findings, rules)
    follow_failures(transcript, attempts, findings)
    charge_failures(transcript, attempts, failures)
    findings.sort(key=lambda f: (f.turn_index or 0, f.call_index is None, f.call_index or 0))
    return Diagnosis(findings, find_flags(transcript, attempts, reference))
