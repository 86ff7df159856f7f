"""Choose the built-in rule that explains an output."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from traceminer.core.errors import rules as builtin
from traceminer.core.errors.explanations import explain
from traceminer.core.errors.memory import explain_memory
from traceminer.core.errors.mismatches import (
    explain_shape,
    explain_values,
    failed_workloads,
    largest_difference,
)
from traceminer.core.errors.origin import (
    FLOAT_INDICES,
    escaped_evaluation,
    raised_before_forward,
    raised_by_reference,
)
from traceminer.core.errors.output import Diagnostic, Output, parse_output
from traceminer.core.errors.rule import Rule
from traceminer.core.errors.signatures import mask
from traceminer.core.model import Blame
from traceminer.core.taxonomy import CATEGORIES

EVIDENCE_LIMIT = 500
NO_OUTPUT = "The log holds no diagnostic for this failure."

_CUT_TRACEBACK = "The traceback ends before its exception."
_BUILT = "Compilation succeeded"  # some logs mark a crash after this as COMPILE_ERROR too
_SCANNED = 16_000
_UNMATCHED = {"compiler": "compile_error", "triton": "compile_error", "linker": "link_error"}
# These surface at a later call than the one that caused them, or end the process.
_DELAYED = ("device_assert", "device_fault", "cuda_error", "collective_error", "crash", "killed")
# Harnesses print this above time-outs and crashes too, so the lines under it decide.
_HEADLINE = re.compile(r"FAILED: kernel did not compile\.?$")
_BARE = re.compile(r"\w+ FAILED\.?|unknown (?:compilation )?error|Exit code:? \d+")
# Test scripts list what did not go wrong too: "No NaNs detected", "Timed out: False".
_DENIED_BEFORE = re.compile(r"(?i)\b(?:no|without) $")
_DENIED_AFTER = re.compile(
    r"(?im)\w*(?: values| detected| in (?:the )?output)?[\"']? ?[:=?] *"
    r"(?:(?:false|none|null)\b|(?:no|0) *(?:$|[,;)}|]))"
)
# Pydantic gives the field on the line under its heading, and then the reason.
_VALIDATION = re.compile(
    r"validation errors? for \w+\n.*\n(?:Value error, )?(.+?)(?: \[type=|\n|$)"
)
_TROUBLE = re.compile(
    r"(?i)error|fail|fatal|abort|exception|mismatch|incorrect|invalid|cannot|can't|denied|not found"
)


@dataclass(frozen=True, slots=True)
class Classification:
    """What one output says, before anything else in its transcript is considered."""

    category: str
    cause: str | None
    blame: Blame
    evidence: str
    message: str  # what the signature is made from
    rule: str | None = None
    signature: str = ""
    difference: float | None = None  # the largest error, for a mismatch
    has_location: bool = False
    explanation: str = ""  # one plain sentence
    echoed: str = ""  # the line of source that a compiler printed under its message


def classify_output(
    text: str,
    built: bool | None = None,
    *,
    from_kernel: bool = False,
    tolerance: float | None = None,
) -> Classification:
    """Classify the output of a failed build or run by its first real diagnostic.

    The other arguments are what is known apart from the text: whether the kernel had loaded,
    that the error came from the kernel's own process and so is not the reference's, and the
    tolerance of the comparison.
    """
    output = parse_output(text)
    found = output.diagnostic and _by_diagnostic(output.diagnostic, output)
    found = found or (output.raised and _by_diagnostic(output.raised, output))
    found = _with_context(found or _by_any_line(output, built), output, built, from_kernel)
    if found.category == "wrong_values" and found.cause is None:
        found = _with_difference(found, output, tolerance)
    quoted = "" if found.evidence in (NO_OUTPUT, _CUT_TRACEBACK) else found.evidence
    compiler = output.diagnostic is not None and output.diagnostic.kind in ("compiler", "triton")
    return replace(
        found,
        evidence=found.evidence[:EVIDENCE_LIMIT],
        signature=_signature(found),
        explanation=found.explanation or explain(found.category, found.cause, quoted),
        echoed=_echoed(output.diagnostic),
        has_location=compiler or bool(output.frames) or found.cause == "python_syntax",
    )


def _echoed(diagnostic: Diagnostic | None) -> str:
    """The first line under a compiler's message, if a caret under it shows that it is source."""
    line, _, below = (diagnostic.source if diagnostic else "").partition("\n")
    return re.sub(r"^ *\d+ \|", "", line).strip() if "^" in below else ""


def _signature(found: Classification) -> str:
    """The masked message by which errors of one kind are grouped."""
    masked = mask(found.message)
    if not masked:
        return "no diagnostic"
    return f"{found.cause or found.category}: {masked}" if masked == "<path>" else masked


def line_at(text: str, position: int) -> str:
    """The line around `position`, cut so that the position stays in view."""
    start = max(text.rfind("\n", 0, position) + 1, position - EVIDENCE_LIMIT // 2)
    return text[start : start + EVIDENCE_LIMIT].strip().partition("\n")[0]


def _by_diagnostic(diagnostic: Diagnostic, output: Output) -> Classification | None:
    """Classify by one diagnostic. None for a plain message that no rule matches."""
    said = f"{diagnostic.line}\n{diagnostic.source}".rstrip()
    # A bare key or an empty message means nothing without its exception's type.
    message = diagnostic.message if " " in diagnostic.message else diagnostic.line
    if rule := _first_rule(diagnostic.kind, said, len(diagnostic.line)):
        return _classified(rule, diagnostic.line, message)
    if diagnostic.kind in _UNMATCHED:
        return _classified(Rule(_UNMATCHED[diagnostic.kind], None, ""), diagnostic.line, message)
    if builtin.SILENT_BUILD.search(said):
        found = _scan(builtin.BY_KIND["message"], output.lines)
        return found or _classified(builtin.SILENT_BUILD, diagnostic.line, message)
    if diagnostic.kind == "message":
        return None
    if diagnostic.exception == "AssertionError":
        return _failed_assertion(diagnostic, output)
    return _classified(Rule("runtime_exception", None, ""), diagnostic.line, message)


def _failed_assertion(diagnostic: Diagnostic, output: Output) -> Classification:
    """Classify an AssertionError as a failed comparison, or else as a check of arguments."""
    statements = (*output.lines, output.frames.rpartition("\n")[2])
    asserted = [line for line in statements if line.startswith("assert ")][-1:]
    found = _scan(builtin.COMPARISONS, (*output.lines, *asserted))
    if found := found or _scan(builtin.VERDICTS, (diagnostic.line, *asserted)):
        return found
    said = diagnostic.line if diagnostic.message or not asserted else asserted[0]
    return _classified(Rule("runtime_exception", "assertion", ""), said, said)


@lru_cache(maxsize=1024)
def _first_rule(kind: str, said: str, line_end: int) -> Rule | None:
    """The first rule whose match starts in the diagnostic, before the source echoed under it."""
    for rule in builtin.BY_KIND[kind]:
        if (match := rule.search(said)) and match.start() < line_end:
            return rule
    return None


def _by_any_line(output: Output, built: bool | None) -> Classification:
    """Classify by searching all lines, for an output whose diagnostic settled nothing."""
    if found := _scan(builtin.BY_KIND["message"], output.lines):
        return found
    details = [line for line in output.lines if not _HEADLINE.search(line)]
    if found := _scan([builtin.SILENT_BUILD], details):
        return found
    unbuilt = built is False or len(details) < len(output.lines)
    # "Correct: false" is true of a kernel that never built, too.
    if not unbuilt and (found := _scan(builtin.VERDICTS, details)):
        return found
    troubles = (line for line in details if _TROUBLE.search(line) and not _BARE.fullmatch(line))
    if output.frames and not output.diagnostic and not any(troubles):
        return _cut_traceback(output)
    said = output.diagnostic.line if output.diagnostic else _most_telling(details)
    if unbuilt and not said:
        return replace(_classified(builtin.SILENT_BUILD, NO_OUTPUT, ""), blame="unknown")
    cause = None if said else "no_diagnostic"
    return Classification("unclassified", cause, "unknown", said or NO_OUTPUT, said)


def _cut_traceback(output: Output) -> Classification:
    """Classify a traceback that ends before its exception, by where its frames are."""
    in_triton = "triton/compiler/" in output.frames or "in _do_compile" in output.frames
    rule = Rule("compile_error" if in_triton else "runtime_exception", "traceback_cut", "")
    return _classified(rule, _CUT_TRACEBACK, "traceback cut short")


def _most_telling(lines: list[str]) -> str:
    """The first line with a word such as "error", else the last. Bare verdicts are skipped."""
    said = [line for line in lines if not _BARE.fullmatch(line)]
    return next((line for line in said if _TROUBLE.search(line)), said[-1] if said else "")


def _scan(rules: Iterable[Rule], lines: Iterable[str]) -> Classification | None:
    """Classify by the first rule that matches in `lines`, ignoring negated matches."""
    text = "\n".join(lines)
    if len(text) > 2 * _SCANNED:  # verdicts and last words stand at either end
        text = f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"
    for rule in rules:
        if match := next((m for m in rule.matches(text) if not _is_denied(m)), None):
            line = line_at(text, match.start())
            return _classified(rule, line, line)
    return None


def _is_denied(match: re.Match[str]) -> bool:
    """Whether the match is negated, as in "No NaNs detected" or "Timed out: False"."""
    text, (start, end) = match.string, match.span()
    before = _DENIED_BEFORE.search(text, max(0, start - len("without ")), start)
    return bool(before or _DENIED_AFTER.match(text, end))


def _classified(rule: Rule, evidence: str, message: str) -> Classification:
    blame = rule.blame or CATEGORIES[rule.category].blame
    name = f"log.{rule.cause or rule.category}"
    return Classification(rule.category, rule.cause, blame, evidence, message, name)


def _recast(found: Classification, category: str, cause: str | None = None) -> Classification:
    """The same evidence and message under another category and cause."""
    return _classified(Rule(category, cause, ""), found.evidence, found.message)


def _with_context(
    found: Classification, output: Output, built: bool | None, from_kernel: bool
) -> Classification:
    """Correct a classification by what surrounds the diagnostic: figures, frames and headlines."""
    category = found.category
    if category == "out_of_memory" and found.cause is None:
        cause, blame, explanation = explain_memory(found.evidence, output.frames)
        return replace(found, cause=cause, blame=blame, explanation=explanation)
    if category == "wrong_shape" and (shape := explain_shape(found.evidence)):
        return replace(found, cause=shape[0], explanation=shape[1])
    if category == "syntax_error" and "\n```" in output.frames:
        return _recast(found, "code_fence")
    if found.cause == "wrong_arguments" and (name := _given_none(output)):
        said = f"Python passes None to the extension's `{name}`, whose signature takes no None."
        found = replace(found, cause="none_for_tensor", explanation=said)
    if found.cause == "invalid_solution" and (
        reason := _VALIDATION.search("\n".join(output.lines))
    ):
        evidence = f"{found.evidence}\n{reason[1]}"
        said = explain(category, found.cause, reason[1])
        return replace(found, evidence=evidence, message=reason[1], explanation=said)
    if (category, found.cause) == ("runtime_exception", "no_diagnostic"):
        return replace(found, explanation=_explain_silent_error(output))
    if (category, found.cause) == ("compile_error", "no_diagnostic") and _BUILT in output.lines:
        said = "It compiled, and the evaluation then failed with no message."
        return replace(found, category="unclassified", blame="unknown", explanation=said)
    if found.cause == "missing_key" and "in canonicalize_dtype" in output.frames:
        return _recast(found, "dtype_mismatch", "unsupported_dtype")
    if category not in ("runtime_exception", "dtype_mismatch", "load_error"):
        return found
    if found.cause in _DELAYED:
        return found
    # KernelBench takes this mean only to describe outputs that have failed to match.
    in_report = "avg_diff" in output.frames or not output.frames
    if in_report and not from_kernel and "mean(): could not infer output dtype" in found.evidence:
        return _recast(found, "wrong_values", "integer_mismatch")
    if not from_kernel and FLOAT_INDICES.search(found.evidence) and escaped_evaluation(output):
        return _recast(found, "reference_error", "inputs_cast")
    if not from_kernel and raised_by_reference(output):
        return _recast(found, "reference_error", "reference_raised")
    in_call = from_kernel and built
    if category == "runtime_exception" and not in_call and raised_before_forward(output, built):
        return replace(found, category="load_error")
    return found


def _explain_silent_error(output: Output) -> str:
    """A sentence for a kernel that raised, where the log does not hold the exception."""
    where = ""
    if counts := failed_workloads(output.lines):
        failed, total = counts
        where = f" ({failed} of {total} workloads did not pass)"
    return (
        f"The kernel raised an error when it was run{where}, and the log left out the message, "
        "which a re-run of its source would show."
    )


def _given_none(output: Output) -> str | None:
    """The name of the extension's function, if it was passed None and accepts no None."""
    signatures, _, given = "\n".join(output.lines).partition("Invoked with: ")
    name = re.search(r"\b(\w+)\(\): incompatible function arguments", signatures)
    takes_none = re.search(r"Optional\[|\| None", signatures)
    return name[1] if name and not takes_none and re.search(r", None\b", given) else None


def _with_difference(
    found: Classification, output: Output, tolerance: float | None
) -> Classification:
    """Refine a `wrong_values` classification by the error figures in the output."""
    difference = largest_difference(output.lines)
    evidence, largest = found.evidence, difference.largest if difference else None
    if difference and difference.line not in evidence and evidence not in difference.line:
        evidence = f"{evidence}\n{difference.line}"
    if largest is not None and not math.isfinite(largest):
        found = _classified(Rule("non_finite_output", None, ""), evidence, f"{found.message} (nan)")
        said = f"The largest error is {largest}, so the output holds NaN or infinity"
        return replace(found, explanation=f"{said}, as after an overflow or from unwritten memory.")
    cause, explanation = explain_values(output.lines, largest, tolerance)
    return replace(
        found,
        cause=cause,
        blame="unknown" if cause == "small_difference" else found.blame,
        evidence=evidence,
        difference=largest,
        explanation=explanation,
    )
