"""Carry the folders of `--python-path` to machines that do not share our file system."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from traceminer.core.model import content_id
from traceminer.worker.job import Job


def files_under(folder: Path) -> Iterator[Path]:
    """Every file that is neither hidden nor compiled Python."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from files_under(entry)


def version(folders: Sequence[str]) -> str:
    """A hash of the name, size and modification time of every file in the folders."""
    files = (file for folder in folders for file in files_under(Path(folder)))
    return content_id(*(f"{f}:{f.stat().st_size}:{f.stat().st_mtime_ns}" for f in files))


def pack(folders: Sequence[str]) -> bytes:
    """Zip the folders, each under its index in `folders`."""
    image = io.BytesIO()
    with zipfile.ZipFile(image, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for index, folder in enumerate(map(Path, folders)):
            for file in files_under(folder):
                archive.write(file, f"{index}/{file.relative_to(folder)}")
    return image.getvalue()


def unpack(image: bytes, root: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(image)) as archive:
        archive.extractall(root)


def relocated(job: Job, root: Path) -> Job:
    """`job` with the folders that `unpack` made under `root` in place of its own."""
    folders = tuple(str(root / str(index)) for index in range(len(job.settings.python_path)))
    return replace(job, settings=replace(job.settings, python_path=folders))
