"""Run the code rules once on each kernel of a transcript, and let them explain vague failures."""

from __future__ import annotations

from dataclasses import replace

from traceminer.core.errors.matching import line_at
from traceminer.core.model import Extraction, Finding, Kernel, KernelVersion
from traceminer.core.problems import kernelbench
from traceminer.core.source.entry import defined_entry
from traceminer.diagnose.attempts import KernelAttempt
from traceminer.diagnose.refinement import could_explain, promote
from traceminer.diagnose.ruleset import RuleSet

_FAILS_TO_LOAD = ("missing_model_class", "syntax_error", "truncated_code")
_FAILS_TO_BUILD = ("compile_error", "link_error", "load_error")


def read_kernels(
    extraction: Extraction, attempts: list[KernelAttempt], reference: str | None, rules: RuleSet
) -> list[Finding]:
    """Run the code rules on each kernel's source, and return the findings that aren't failures.

    These are suspicions: faults seen in the source and not in the log. This also updates
    `attempts`. Each gets its kernel's suspicions, and one that explains a vague logged failure
    becomes the attempt's `failure`. The logged finding that it replaces is returned in its place.
    """
    sent: dict[str, list[KernelAttempt]] = {}
    for attempt in attempts:
        if attempt.kernel:
            sent.setdefault(attempt.kernel.kernel_id, []).append(attempt)
    findings: list[Finding] = []
    for uses in sent.values():
        assert uses[0].kernel is not None
        findings += _apply_to_attempts(_check(uses[0].kernel, reference, rules), uses, rules)
    for version in _unsent_answers(extraction, bool(sent)):
        if version.kernel.kernel_id not in sent:
            for finding in _check(version.kernel, reference, rules):
                finding.turn_index = version.turn_index
                findings.append(finding)
    return _without_helper_files(findings, extraction)


def _without_helper_files(findings: list[Finding], extraction: Extraction) -> list[Finding]:
    """Drop `missing_model_class` findings on a file when another file defines the entry point."""
    lacking = {f.kernel_id for f in findings if f.rule == "code.missing_model_class"}
    files = [version for version in extraction.versions if version.path and lacking]
    whole = (v for v in files if v.kernel.kernel_id not in lacking)
    entries = {v.path for v in whole if defined_entry(v.kernel.code)}
    helpers = {v.kernel.kernel_id for v in files if entries and v.path not in entries}
    return [
        f for f in findings if f.rule != "code.missing_model_class" or f.kernel_id not in helpers
    ]


def _apply_to_attempts(
    suspicions: list[Finding], uses: list[KernelAttempt], rules: RuleSet
) -> list[Finding]:
    """Record one kernel's suspicions on `uses`, the attempts that built or ran it.

    If the kernel ever passed a comparison, suspicions that it can't load or build are dropped.
    A suspicion that explains an attempt's vague failure replaces that failure (`promote`).
    Returns the replaced failures, then the other suspicions, located at the first attempt.
    """
    if any(use.compares and use.call.ok for use in uses):
        # A kernel with a fallback can pass even though its extension did not build.
        caught = any(str(found.cause).startswith("fallback_") for found in suspicions)
        disproved = _FAILS_TO_LOAD if caught else _FAILS_TO_LOAD + _FAILS_TO_BUILD
        suspicions = [found for found in suspicions if found.category not in disproved]
    # Python stops at the earliest stage's fault.
    suspicions.sort(key=lambda found: rules.categories[found.category].stage != "source")
    findings, promoted = [], []
    for use in uses:
        use.suspicions = suspicions
        if cause := next((found for found in suspicions if could_explain(found, use)), None):
            findings.append(promote(cause, use))
            promoted.append(cause)
        elif _lacks_class(use):
            evidence = f"The harness found no {kernelbench.ENTRY}, and the source has none."
            cause = Finding(
                "missing_model_class", "code", evidence, rule="code.missing_model_class"
            )
            findings.append(promote(cause, use))
    return findings + [uses[0].claim(found) for found in suspicions if found not in promoted]


def _lacks_class(use: KernelAttempt) -> bool:
    """Whether KernelBench said "syntax error or no class", and the class is indeed absent."""
    code = use.kernel and use.kernel.restored_code
    vague = use.failure is not None and use.failure.cause == "syntax_or_missing_class"
    return bool(vague and code and kernelbench.ENTRY not in code)


def _unsent_answers(extraction: Extraction, any_sent: bool) -> list[KernelVersion]:
    """Kernels that no call sent: the last version of each file, or else the last one in prose."""
    last = {(v.origin, v.path): v for v in extraction.versions if v.origin != "call"}
    if any_sent or len(last) > 1:
        last.pop(("message", None), None)
    return list(last.values())


def _check(kernel: Kernel, reference: str | None, rules: RuleSet) -> list[Finding]:
    """The findings of the user's code rules and the built-in ones for one kernel."""
    from traceminer.diagnose.code import check_code

    code = kernel.restored_code or kernel.code
    findings = []
    for user in rules.user_rules:
        if user.on == "code" and (start := user.pattern.find(code)) is not None:
            findings.append(rules.finding(user, "code", line_at(code, start)))
            findings[-1].line = code.count("\n", 0, start) + 1
    findings += check_code(kernel, reference)
    return [replace(found, kernel_id=kernel.kernel_id, is_failure=False) for found in findings]
