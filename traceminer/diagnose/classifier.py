"""From one piece of tool output to a category, cause, blame, evidence and signature."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from traceminer.core.model import Finding
from traceminer.diagnose.matching import EVIDENCE_LIMIT, Reading, line_at, match_output
from traceminer.diagnose.output import parse_output
from traceminer.diagnose.ruleset import RuleSet
from traceminer.diagnose.signatures import mask

_CACHED_LENGTH = 50_000


def classify(text: str, rules: RuleSet | None = None, code: str | None = None) -> Finding:
    """Classify the output of a failed build or run. With `code`, also find the line at fault."""
    return to_finding(read_output(text, rules or RuleSet.parse(None)), text, code)


def signature(text: str) -> str:
    """The first diagnostic in `text`, with its paths, names and numbers masked."""
    return read_output(text, RuleSet.parse(None)).signature


def read_output(text: str, rules: RuleSet, built: bool | None = None) -> Reading:
    """`built` is what the log knows apart from the text: whether the model was loaded."""
    return (_read_cached if len(text) < _CACHED_LENGTH else _read)(text, rules, built)


def to_finding(reading: Reading, text: str, code: str | None) -> Finding:
    finding = Finding(reading.category, "log", reading.evidence, reading.cause, reading.blame)
    finding.rule, finding.signature, finding.is_failure = reading.rule, reading.signature, True
    if code and reading.has_location and reading.blame == "agent":
        from traceminer.kernels import locate

        finding.line = locate(code, text)
    return finding


def _read(text: str, rules: RuleSet, built: bool | None) -> Reading:
    output = parse_output(text)
    reading = match_output(output, built)
    compiler = output.diagnostic is not None and output.diagnostic.kind in ("compiler", "triton")
    reading = replace(
        reading,
        evidence=reading.evidence[:EVIDENCE_LIMIT],
        signature=_signature(reading),
        has_location=compiler or bool(output.frames) or reading.cause == "python_syntax",
    )
    return _by_user(reading, text, rules)


_read_cached = lru_cache(maxsize=1024)(_read)


def _signature(reading: Reading) -> str:
    masked = mask(reading.message)
    if not masked:
        return "no diagnostic"
    return f"{reading.cause or reading.category}: {masked}" if masked == "<path>" else masked


def _by_user(reading: Reading, text: str, rules: RuleSet) -> Reading:
    targets = {"output": text, "diagnostic": reading.evidence, "signature": reading.signature}
    for user in rules.user_rules:
        if user.on in targets and (match := user.rule.search(targets[user.on])):
            if user.on == "output" and not user.rule.search(reading.evidence):
                line = line_at(text, match.start())
                reading = replace(reading, evidence=line, signature=mask(line) or reading.signature)
            own = rules.finding(user, "log", reading.evidence)
            return replace(
                reading, category=own.category, cause=own.cause, blame=own.blame, rule=own.rule
            )
    return reading
