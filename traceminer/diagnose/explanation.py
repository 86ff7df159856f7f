"""Explain the failures that code or reasoning named, and add what those show to a mismatch."""

from __future__ import annotations

from traceminer.core.errors.explanations import quoting
from traceminer.core.model import Finding
from traceminer.core.text import one_line
from traceminer.diagnose.ruleset import RuleSet


def explain_failures(findings: list[Finding], rules: RuleSet) -> None:
    """Leave each failure among `findings` with its `explanation`."""
    diagnoses = {f.call_index: f for f in findings if f.basis == "reasoning" and not f.is_failure}
    for failure in (finding for finding in findings if finding.is_failure):
        meaning = rules.categories[failure.category].description
        if failure.basis == "reasoning":
            said = quoting(meaning, "").removesuffix(".")
            failure.explanation = quoting(f"{said}, by the agent's own account", failure.evidence)
        elif failure.basis != "log":  # these rules write their evidence as a sentence
            lead = "The source is not valid Python: " if failure.cause == "python_syntax" else ""
            failure.explanation = lead + one_line(failure.evidence, 400)
        elif not failure.explanation:
            failure.explanation = quoting(meaning, failure.evidence)
        elif failure.category == "wrong_values" and (own := diagnoses.get(failure.call_index)):
            said = f"{failure.explanation.removesuffix('.')}; the agent's own diagnosis"
            failure.explanation = quoting(said, own.evidence)
