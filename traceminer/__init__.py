"""Find out why kernel-writing agents fail, and whether their logged verdicts are true."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Advice",
    "Comparison",
    "Database",
    "IngestSummary",
    "ScanOptions",
    "TraceminerError",
    "Verification",
    "VerifyOptions",
    "__version__",
    "check_problems",
    "verify_file",
]

if TYPE_CHECKING:
    from traceminer.analysis.advice import Advice
    from traceminer.analysis.comparison import Comparison
    from traceminer.api import Database
    from traceminer.core.exceptions import TraceminerError
    from traceminer.ingest.pipeline import IngestSummary
    from traceminer.scanners.options import ScanOptions
    from traceminer.verify.options import VerifyOptions
    from traceminer.verify.problem_check import check_problems
    from traceminer.verify.records import Verification
    from traceminer.verify.single import verify_file

# Imported on first use: `--help` and a bare GPU host must not need DuckDB.
_HOMES = {
    "Advice": "analysis.advice",
    "Comparison": "analysis.comparison",
    "Database": "api",
    "IngestSummary": "ingest.pipeline",
    "ScanOptions": "scanners.options",
    "TraceminerError": "core.exceptions",
    "Verification": "verify.records",
    "VerifyOptions": "verify.options",
    "check_problems": "verify.problem_check",
    "verify_file": "verify.single",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'traceminer' has no attribute {name!r}")
    return getattr(import_module(f"traceminer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
