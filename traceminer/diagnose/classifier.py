"""Classify a tool's output by the user's rules and the built-in ones, and make a finding of it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from traceminer.core.errors.explanations import quoting
from traceminer.core.errors.matching import Classification, classify_output, line_at
from traceminer.core.errors.signatures import mask
from traceminer.core.model import Finding
from traceminer.core.source.syntax import source_lines
from traceminer.core.text import one_line
from traceminer.diagnose.ruleset import RuleSet

_CACHED_LENGTH = 50_000


def classify(text: str, rules: RuleSet | None = None, code: str | None = None) -> Finding:
    """Classify the output of a failed build or run. With `code`, also find the line at fault."""
    return to_finding(read_output(text, rules or RuleSet.parse(None)), text, code)


def signature(text: str) -> str:
    """The first diagnostic in `text`, with its paths, names and numbers masked."""
    return read_output(text, RuleSet.parse(None)).signature


def read_output(
    text: str, rules: RuleSet, built: bool | None = None, tolerance: float | None = None
) -> Classification:
    """Classify `text`, given whether the kernel had loaded and the harness's tolerance."""
    return (_read_cached if len(text) < _CACHED_LENGTH else _read)(text, rules, built, tolerance)


def to_finding(reading: Classification, text: str, code: str | None) -> Finding:
    """Make a failure from a classified output, quoting the source line at fault if known."""
    finding = Finding(reading.category, "log", reading.evidence, reading.cause, reading.blame)
    finding.rule, finding.signature, finding.is_failure = reading.rule, reading.signature, True
    finding.explanation = reading.explanation
    if code and reading.has_location and reading.blame == "agent":
        from traceminer.kernels import locate

        finding.line = locate(code, text)
    lines = source_lines(code)[finding.line - 1 : finding.line] if code and finding.line else []
    if at_fault := one_line("".join(lines) or reading.echoed, 100):
        place = f"line {finding.line}:" if lines else "in"
        finding.explanation = f"{reading.explanation.removesuffix('.')} ({place} `{at_fault}`)."
    return finding


def _read(text: str, rules: RuleSet, built: bool | None, tolerance: float | None) -> Classification:
    return _by_user(classify_output(text, built, tolerance=tolerance), text, rules)


_read_cached = lru_cache(maxsize=1024)(_read)


def _by_user(reading: Classification, text: str, rules: RuleSet) -> Classification:
    """Reclassify `reading` by the first of the user's rules that matches, if any does."""
    targets = {"output": text, "diagnostic": reading.evidence, "signature": reading.signature}
    for user in rules.user_rules:
        if user.on in targets and (start := user.pattern.find(targets[user.on])) is not None:
            if user.on == "output" and user.pattern.find(reading.evidence) is None:
                line = line_at(text, start)
                reading = replace(reading, evidence=line, signature=mask(line) or reading.signature)
            own = rules.finding(user, "log", reading.evidence)
            said = quoting(rules.categories[own.category].description, reading.evidence)
            reading = replace(reading, category=own.category, cause=own.cause, blame=own.blame)
            return replace(reading, rule=own.rule, explanation=said)
    return reading
