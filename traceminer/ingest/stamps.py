"""Tell, without reading a log, whether anything that its rows depend on has changed."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from traceminer.core.model import content_id
from traceminer.store.files import Labels

_PACKAGE = Path(__file__).parent.parent


@cache
def source_version(*parts: str) -> str:
    """A hash of the code in these subpackages, so that any edit to it counts as a change."""
    roots = [_PACKAGE / part for part in parts]
    files = sorted(f for root in roots for f in ([root] if root.is_file() else root.rglob("*.py")))
    return content_id(*(file.read_text("utf-8") for file in files))


def state(path: str) -> str:
    """The file's size and times, as text to compare with an earlier state."""
    try:
        status = os.stat(path)
    except OSError:
        return "absent"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def changed_since(path: str, moment_ns: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns >= moment_ns
    except OSError:
        return False


def stamp(own_state: str, companions: Iterable[str], labels: Labels, readers_version: str) -> str:
    """A hash of all that a log's rows depend on. The log is read again when it changes."""
    return content_id(own_state, *map(state, companions), repr(labels), readers_version)


def fingerprint(path: str, digest: str) -> str | None:
    """A hash that identifies a file after a move: of its name, time and content `digest`.

    The content alone won't do, since two runs may write identical files.
    """
    try:
        return content_id(storable(os.path.basename(path)), str(os.stat(path).st_mtime_ns), digest)
    except OSError:
        return None


@lru_cache(maxsize=16)  # so that a table's rows share one copy of its path
def storable(path: str) -> str:
    """`path` as valid text: a file name may hold bytes that are not UTF-8."""
    return path.encode("utf-8", "backslashreplace").decode()
