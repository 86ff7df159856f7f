"""Write jobs and their runner to one file, for a GPU host that has no traceminer."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path

from traceminer.support.atomic import replacing
from traceminer.verify import folders
from traceminer.verify.records import Target

_PACKAGE = Path(__file__).parent.parent
_MODULES = (
    "__init__", "support/__init__", "support/cores", "verify/__init__",
    "verify/bundle_runner", "verify/executors", "verify/folders", "verify/records",
    "verify/results_file",
)  # fmt: skip

# The worker starts processes and compiles headers from its own files, so they must be on disk.
_MAIN = """\
import sys, tempfile, zipfile

if sys.version_info < (3, 11):
    sys.exit("This bundle needs Python 3.11 or later.")
with tempfile.TemporaryDirectory(prefix="traceminer-bundle-") as folder:
    with zipfile.ZipFile(sys.path[0]) as bundle:
        bundle.extractall(folder)
    sys.path[0] = folder
    from traceminer.verify.bundle_runner import main

    sys.exit(main(folder))
"""


def write_bundle(file: Path, targets: Sequence[Target]) -> None:
    sources = [_PACKAGE / f"{module}.py" for module in _MODULES]
    for package in ("core", "worker"):
        sources += folders.files_under(_PACKAGE / package)
    supplied = next((target.job.settings.python_path for target in targets if target.job), ())
    with (
        replacing(file) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle,
    ):
        bundle.writestr("__main__.py", _MAIN)
        bundle.writestr("jobs.jsonl", "".join(target.as_json() + "\n" for target in targets))
        bundle.writestr("python_path.zip", folders.pack(supplied))
        for source in sources:
            bundle.write(source, source.relative_to(_PACKAGE.parent))
