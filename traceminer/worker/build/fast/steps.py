"""Run one step of a fast build, or stand aside for the stock one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import resources
from pathlib import Path

from traceminer.worker.build import cache, toolchain

_ERROR = re.compile(r"^.{0,500}\b(?:error|fatal|undefined reference)\b.*", re.MULTILINE)


class Declined(Exception):
    """The fast path stands aside, and says why."""

    output = ""  # all that a tool said, if one failed
    diagnostic = ""  # a tool's first error, with the lines that belong to it
    culprit: str | None = None  # a source that did not compile


def step(command: Sequence[str], folder: Path, env: dict[str, str] | None = None) -> str:
    """Run a tool and return its output. A failure raises `Declined`, so stock decides."""
    finished = toolchain.run(command, folder, env)
    if finished.status:
        first = _ERROR.search(finished.output)
        words = first[0] if first else finished.output
        declined = Declined(f"{Path(command[0]).name} failed: {words.strip()[:400]}")
        declined.diagnostic = finished.output[first.start() if first else 0 :].partition("\n\n")[0]
        declined.output = finished.output
        raise declined
    return finished.output


def shared(key: str, make: Callable[[Path], None], held: ExitStack) -> Path:
    """A cached folder that many builds use. If it cannot be made, it is not tried again."""

    def make_or_explain(folder: Path) -> None:
        try:
            make(folder)
        except Declined as reason:
            write(folder / "declined", str(reason))

    folder = held.enter_context(cache.entry(cache.HEADERS, key, make_or_explain))
    if (folder / "declined").exists():
        raise Declined(f"torch's headers could not be prepared: {read(folder / 'declined')}")
    return folder


def read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))


def resource(name: str) -> str:
    """A file of this package, which may be running from a zip archive."""
    return resources.files(__package__).joinpath(name).read_text()
