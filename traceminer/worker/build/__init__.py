"""A cached, fast replacement for `torch.utils.cpp_extension.load_inline`.

Only the standard library and torch are used, and torch only once `install` or `warm_up` is called.
"""

from traceminer.worker.build.cache import CacheSummary, cache_root, cache_summary, clear_cache
from traceminer.worker.build.hook import BuildRecord, install
from traceminer.worker.build.shipping import export_builds, import_builds
from traceminer.worker.build.toolchain import ToolchainMissing
from traceminer.worker.build.warming import warm_up

__all__ = [
    "BuildRecord",
    "CacheSummary",
    "ToolchainMissing",
    "cache_root",
    "cache_summary",
    "clear_cache",
    "export_builds",
    "import_builds",
    "install",
    "warm_up",
]
