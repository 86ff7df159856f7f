"""Add to a re-run's failure its signature, and its line in the kernel."""

from traceminer.core.errors import classify_output
from traceminer.kernels import locate
from traceminer.verify.records import Verification


def refine(verification: Verification, code: str | None) -> None:
    """Set a failure's signature and source line in place. Other verdicts are left alone."""
    result = verification.result
    if result.category is None or result.verdict == "inconclusive":
        return
    found = classify_output(result.output or "", result.built, from_kernel=True)
    if found.category != result.category:  # the output is not what decided it
        found = classify_output(result.reason)
    elif code and found.has_location:
        result.line = result.line or locate(code, result.output or "")
    verification.signature = found.signature
