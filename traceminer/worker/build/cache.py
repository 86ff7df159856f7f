"""A folder of immutable entries, shared by any number of processes.

An entry is made in a scratch folder and renamed into place, so it is whole or absent. All locks are
`flock`s, which the operating system releases when their holder dies.
"""

from __future__ import annotations

import fcntl
import hashlib
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from traceminer.core.exceptions import TraceminerError

BUILDS = "builds"
HEADERS = "headers"
_DEFAULT_GB = 20.0
_MANIFEST = "manifest"
_OURS = re.compile(r"[0-9a-f]+-[a-z]+|[0-9a-f]{16}")


@dataclass(frozen=True, slots=True)
class CacheSummary:
    """What the build cache holds."""

    root: Path
    entries: int  # builds, failed ones included
    bytes: int  # builds and precompiled headers
    limit: int  # in bytes


def cache_root() -> Path:
    """TRACEMINER_CACHE, or else `traceminer` in the user's cache folder."""
    if chosen := os.environ.get("TRACEMINER_CACHE"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "traceminer").resolve()


def cache_summary() -> CacheSummary:
    """Where the cache is, what it holds and how large it may grow."""
    builds = _entries(BUILDS)
    keys = {path.name.partition("-")[0] for path in builds}
    size = sum(_size(path) for path in builds + _entries(HEADERS))
    return CacheSummary(cache_root(), len(keys), size, size_limit())


def clear_cache() -> None:
    """Remove Triton's builds, and every build and header that no process is using just now."""
    for path in _entries(BUILDS) + _entries(HEADERS):
        _remove_unless_used(path)
    _sweep_scratch()
    shutil.rmtree(cache_root() / "triton", ignore_errors=True)


def size_limit() -> int:
    text = os.environ.get("TRACEMINER_CACHE_GB") or str(_DEFAULT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e9)
    raise TraceminerError(f"TRACEMINER_CACHE_GB must be a number of gigabytes, not {text!r}")


def digest(*parts: object) -> str:
    """A key for values whose `repr` says all about them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@contextmanager
def entry(kind: str, key: str, make: Callable[[Path], None]) -> Iterator[Path]:
    """An entry's folder, which `make` fills if need be. It is safe from eviction while held."""
    path = cache_root() / kind / key
    with _in_use(path):
        if not _is_whole(path):
            with _lock(f"{key}.make", fcntl.LOCK_EX, remove=True):
                if not _is_whole(path):
                    _create(path, make)
        with suppress(OSError):  # another user's entry
            os.utime(path)
        yield path


@contextmanager
def existing(kind: str, key: str) -> Iterator[Path | None]:
    """An entry's folder, if it has been made."""
    path = cache_root() / kind / key
    with _in_use(path):
        yield path if _is_whole(path) else None


def discard(kind: str, key: str) -> None:
    _remove_unless_used(cache_root() / kind / key)


@contextmanager
def scratch() -> Iterator[Path]:
    """A working folder, which a later build sweeps up if this process is killed."""
    parent = cache_root() / "scratch"
    parent.mkdir(parents=True, exist_ok=True)
    name = os.urandom(8).hex()
    with _lock(name, fcntl.LOCK_EX, remove=True):
        (parent / name).mkdir()
        try:
            yield parent / name
        finally:
            shutil.rmtree(parent / name, ignore_errors=True)


def _create(path: Path, make: Callable[[Path], None]) -> None:
    limit = size_limit()
    _sweep_scratch()
    with scratch() as folder:
        make(folder)
        files = [file for file in folder.rglob("*") if file.is_file()]
        sizes = [f"{file.stat().st_size} {file.relative_to(folder)}" for file in files]
        (folder / _MANIFEST).write_text("\n".join(sizes))
        path.parent.mkdir(exist_ok=True)
        shutil.rmtree(path, ignore_errors=True)
        folder.rename(path)
    _evict(limit)


def _listing(path: Path) -> dict[str, int]:
    """The size of each file of an entry, according to its manifest."""
    lines = (line.partition(" ") for line in (path / _MANIFEST).read_text().splitlines())
    return {name: int(size) for size, _, name in lines}


def files_of(path: Path) -> list[Path]:
    return [path / name for name in _listing(path)]


def _is_whole(path: Path) -> bool:
    """Whether every file in the entry's manifest exists and has the recorded size."""
    try:
        listing = _listing(path)
        return bool(listing) and all((path / n).stat().st_size == s for n, s in listing.items())
    except (OSError, ValueError):
        return False


def _size(path: Path) -> int:
    try:
        return sum(_listing(path).values())
    except (OSError, ValueError):
        return 0


def _entries(kind: str) -> list[Path]:
    """Only what is named like ours, since TRACEMINER_CACHE may be a folder with other uses."""
    folder = cache_root() / kind
    found = folder.iterdir() if folder.is_dir() else []
    return [path for path in found if _OURS.fullmatch(path.name)]


def _evict(limit: int) -> None:
    """Remove the least recently used idle entries until the cache fits in `limit` bytes."""
    found = []
    for path in _entries(BUILDS) + _entries(HEADERS):
        with suppress(OSError):
            found.append((path.stat().st_mtime, _size(path), path))
    total = sum(size for _, size, _ in found)
    for _, size, path in sorted(found):
        if total <= limit:
            break
        if _remove_unless_used(path):
            total -= size


def _remove_unless_used(path: Path) -> bool:
    try:
        with _lock(f"{path.name}.use", fcntl.LOCK_EX | fcntl.LOCK_NB, remove=True):
            (path / _MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(path, ignore_errors=True)
    except OSError:
        return False
    return True


def _sweep_scratch() -> None:
    for path in _entries("scratch"):
        with suppress(OSError), _lock(path.name, fcntl.LOCK_EX | fcntl.LOCK_NB, remove=True):
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _in_use(path: Path) -> Iterator[None]:
    with _lock(f"{path.name}.use", fcntl.LOCK_SH, remove=False):
        yield


@contextmanager
def _lock(name: str, mode: int, remove: bool) -> Iterator[None]:
    """Hold the named file lock. With `remove`, delete the lock file on release."""
    path = cache_root() / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a+") as file:
            fcntl.flock(file, mode)
            try:
                current = os.path.samestat(os.fstat(file.fileno()), path.stat())
            except FileNotFoundError:
                current = False
            if not current:  # its last holder removed it while we waited
                continue
            try:
                yield
            finally:
                if remove:
                    path.unlink(missing_ok=True)
                fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if we have forked since
            return
