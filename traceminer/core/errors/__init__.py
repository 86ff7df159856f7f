"""The only code that turns an error's text into a category, whether from a log or a re-run."""

from traceminer.core.errors.matching import Classification, classify_output

__all__ = ["Classification", "classify_output"]
