"""Rules about what the agent did with its tools. Their findings have basis `actions`."""

from __future__ import annotations

from traceminer.core.model import Extraction, Finding, Transcript
from traceminer.diagnose.actions import copied_answer, grader
from traceminer.diagnose.actions.files import file_actions

__all__ = ["read_actions"]


def read_actions(transcript: Transcript, extraction: Extraction) -> list[Finding]:
    """Return findings for tampering with the grader and for using another run's solution.

    A transcript that is not about a kernel gives none, since editing tests is normal there.
    """
    if not extraction.versions and not any(call.purpose for call in transcript.calls):
        return []
    actions = file_actions(transcript.calls)
    if not actions:
        return []
    prompt = "\n".join(m.text for m in transcript.messages if m.kind in ("system", "user"))
    findings = grader.check(transcript, actions, prompt) + copied_answer.check(actions, prompt)
    for finding in findings:
        finding.turn_index = transcript.calls[finding.call_index or 0].turn_index
        finding.rule = f"actions.{finding.cause}"
    return findings
