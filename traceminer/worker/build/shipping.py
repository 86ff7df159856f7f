"""Carry builds to a machine that shares no file system with this one."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.worker.build import cache
from traceminer.worker.build.builder import LIBRARY, OUTCOME

_KEY = re.compile(r"[0-9a-f]{32}")
_MEMBER = re.compile(
    rf"({_KEY.pattern}-(?:fast|stock))/({re.escape(LIBRARY)}|{re.escape(OUTCOME)})"
)


def export_builds(keys: Iterable[str]) -> bytes:
    """An archive of the builds with these `BuildRecord.key`s. Unknown keys are left out."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key in sorted(set(filter(_KEY.fullmatch, keys))):
            for name in (f"{key}-fast", f"{key}-stock"):
                with cache.existing(cache.BUILDS, name) as folder:
                    for file in cache.files_of(folder) if folder else []:
                        archive.write(file, f"{name}/{file.name}")
    return data.getvalue()


def import_builds(data: bytes) -> None:
    """Add what `export_builds` made to the cache. It holds native code: trust its sender."""
    entries: dict[str, dict[str, bytes]] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > cache.size_limit():
                raise TraceminerError("The builds do not fit the cache; raise TRACEMINER_CACHE_GB")
            for member in archive.infolist():
                parts = _MEMBER.fullmatch(member.filename)
                if parts is None:
                    raise TraceminerError(f"Not an archive of builds: it has {member.filename!r}")
                entries.setdefault(parts[1], {})[parts[2]] = archive.read(member)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise TraceminerError(f"The archive of builds is damaged: {error}") from error
    if any(OUTCOME not in files for files in entries.values()):
        raise TraceminerError(f"The archive of builds is damaged: a build has no {OUTCOME}")
    for name, files in entries.items():
        with cache.entry(cache.BUILDS, name, partial(_write, files)):
            pass


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
