"""Decide when code or reasoning may name the cause of a failure that the log leaves open."""

from __future__ import annotations

from dataclasses import replace

from traceminer.core.model import Finding
from traceminer.diagnose.attempts import KernelAttempt

_UNPARSED = ("code_fence", "truncated_code", "syntax_error")
_SOURCE = (*_UNPARSED, "missing_model_class")
_BUILD = ("compile_error", "link_error")
# Causes that say only that the log lost the error's message.
_SILENT = ("no_diagnostic", "library_not_built", "library_not_loaded", "no_result", "traceback_cut")

# The largest error that each of these could account for.
_SLIGHT = {"activation_approximation": 0.01, "reduced_precision": 0.1}
# These make errors well above rounding.
_GROSS = ("wrong_layernorm_axis", "wrong_reduction_axis", "wrong_layout")
_GROSS_FLOOR = 1e-3
# These can be in the code and still not cause the mismatch: an affine weight starts at 1, and a
# race need not happen. So they count only when the agent names one after seeing the failure.
_ONLY_IF_SAID = ("wrong_constant", "ignored_parameter", "data_race", "out_of_bounds")


def could_explain(finding: Finding, attempt: KernelAttempt) -> bool:
    """Whether the log gives no specific cause, and `finding` could produce what it does give."""
    failure, category = attempt.failure, finding.category
    if failure is None or failure.basis != "log" or (failure.rule or "").startswith("user."):
        return False
    if category == "degenerate_output":  # such a source can't work, whichever error it meets first
        return finding.basis == "code" and failure.blame in ("agent", "unknown")
    if failure.cause == "syntax_or_missing_class":
        return category in _SOURCE
    if failure.category == "unclassified":  # a source that does not parse fails any check
        return finding.basis == "code" and category in _UNPARSED
    if failure.category == "syntax_error":
        return category in ("code_fence", "truncated_code")
    if (failure.category, failure.cause) == ("load_error", "no_diagnostic"):
        return category == "load_error"
    if failure.cause in _SILENT and failure.category != "runtime_exception":
        unbuilt = failure.cause == "no_diagnostic" and "building extension" not in failure.evidence
        return category in _BUILD or (unbuilt and category in (*_SOURCE, "load_error"))
    said = finding.basis == "reasoning"
    if failure.category == "non_finite_output":
        return said and category in ("unwritten_output", "out_of_bounds", "reduced_precision")
    if failure.category != "wrong_values":
        return False
    difference = attempt.difference
    if category in _SLIGHT:
        return said if difference is None else difference < _SLIGHT[category]
    if category in _GROSS:
        return difference is None or difference > _GROSS_FLOOR
    return said and (category in _ONLY_IF_SAID or category == "unwritten_output")


def promote(finding: Finding, attempt: KernelAttempt) -> Finding:
    """Replace the attempt's failure with a copy of `finding`, and return the one replaced."""
    logged = attempt.failure
    assert logged is not None
    attempt.failure = attempt.claim(replace(finding, is_failure=True, signature=logged.signature))
    logged.is_failure = False
    return logged
