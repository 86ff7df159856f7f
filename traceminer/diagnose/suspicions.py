"""Run the code rules once on each kernel of a transcript, and let them explain vague failures."""

from __future__ import annotations

from dataclasses import replace

from traceminer.core.errors.matching import line_at
from traceminer.core.model import Extraction, Finding, Kernel, KernelVersion
from traceminer.diagnose.attempts import KernelAttempt
from traceminer.diagnose.refinement import could_explain, promote
from traceminer.diagnose.ruleset import RuleSet


def read_kernels(
    extraction: Extraction, attempts: list[KernelAttempt], reference: str | None, rules: RuleSet
) -> list[Finding]:
    """Findings with basis `code`. One may take the place of an attempt's vague failure."""
    sent: dict[str, list[KernelAttempt]] = {}
    for attempt in attempts:
        if attempt.kernel:
            sent.setdefault(attempt.kernel.kernel_id, []).append(attempt)
    findings: list[Finding] = []
    for uses in sent.values():
        assert uses[0].kernel is not None
        findings += _about_sent(_check(uses[0].kernel, reference, rules), uses, rules)
    for version in _unsent_answers(extraction, bool(sent)):
        if version.kernel.kernel_id not in sent:
            for finding in _check(version.kernel, reference, rules):
                finding.turn_index = version.turn_index
                findings.append(finding)
    return _without_helper_files(findings, extraction)


def _without_helper_files(findings: list[Finding], extraction: Extraction) -> list[Finding]:
    """A file need not define `ModelNew` when another file of the transcript does."""
    files = [version for version in extraction.versions if version.path]
    models = {version.path for version in files if "class ModelNew" in version.kernel.code}
    helpers = {v.kernel.kernel_id for v in files if models and v.path not in models}
    return [
        f for f in findings if f.rule != "code.missing_model_class" or f.kernel_id not in helpers
    ]


def _about_sent(
    suspicions: list[Finding], uses: list[KernelAttempt], rules: RuleSet
) -> list[Finding]:
    # Python stops at the earliest stage's fault.
    suspicions.sort(key=lambda found: rules.categories[found.category].stage != "source")
    findings, promoted = [], []
    for use in uses:
        use.suspicions = suspicions
        if cause := next((found for found in suspicions if could_explain(found, use)), None):
            findings.append(promote(cause, use))
            promoted.append(cause)
        elif _lacks_class(use):
            evidence = "The harness found no ModelNew, and the source has none."
            cause = Finding(
                "missing_model_class", "code", evidence, rule="code.missing_model_class"
            )
            findings.append(promote(cause, use))
    return findings + [uses[0].claim(found) for found in suspicions if found not in promoted]


def _lacks_class(use: KernelAttempt) -> bool:
    """The code rule can't tell which entry point a harness wants; here the log has said."""
    code = use.kernel and use.kernel.restored_code
    vague = use.failure is not None and use.failure.cause == "syntax_or_missing_class"
    return bool(vague and code and "ModelNew" not in code)


def _unsent_answers(extraction: Extraction, any_sent: bool) -> list[KernelVersion]:
    """The last version of each file; and the last draft, where it is all that the agent gave."""
    last = {(v.origin, v.path): v for v in extraction.versions if v.origin != "call"}
    if any_sent or len(last) > 1:
        last.pop(("message", None), None)
    return list(last.values())


def _check(kernel: Kernel, reference: str | None, rules: RuleSet) -> list[Finding]:
    from traceminer.diagnose.code import check_code

    code = kernel.restored_code or kernel.code
    findings = []
    for user in rules.user_rules:
        if user.on == "code" and (start := user.pattern.find(code)) is not None:
            findings.append(rules.finding(user, "code", line_at(code, start)))
            findings[-1].line = code.count("\n", 0, start) + 1
    findings += check_code(kernel, reference)
    # Copies, since the code rules may keep theirs for the next transcript.
    return [replace(found, kernel_id=kernel.kernel_id, is_failure=False) for found in findings]
