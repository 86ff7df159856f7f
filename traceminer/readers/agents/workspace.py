"""The agent's files, as far as the log shows them."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from traceminer.core.model import KernelFile, ToolCall
from traceminer.readers.references import is_problem

_KERNEL_TEXT = re.compile(
    r"class ModelNew\b|load_inline\(|@triton\.(?:jit|autotune)|__global__|@cute\.(?:kernel|jit)"
    r"|@tilelang\.jit|@T\.prim_func|@cuda\.jit|\btl\.(?:load|store)\(|threadIdx\."
)
_KERNEL_NAME = re.compile(r"(?i)(?:kernel|model_?new|triton)[^/]*\.py$|\.(?:cu|hip)$")
_HARNESS_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:tests?|verify|eval|evaluate|bench|benchmark|check|run|validate|profile"
    r"|score|grade|correctness|compare|submit|build|compile|setup)(?:$|[_.\d-])"
)
_MAX_CANDIDATES = 64
_MAX_APPENDED = 1 << 18  # characters; each append copies the file
_SOURCE_ENDINGS = (".py", ".cu", ".hip", ".cpp")


def is_kernel_text(text: str) -> bool:
    return bool(_KERNEL_TEXT.search(text))


def is_harness_name(path: str) -> bool:
    """Whether a file is named like a script that builds or checks something."""
    return bool(_HARNESS_NAME.search(posixpath.basename(path)))


def is_kernel_name(path: str) -> bool:
    return bool(_KERNEL_NAME.search(posixpath.basename(path)[-255:])) and (
        not path.endswith(".py") or not is_harness_name(path)
    )


@dataclass(slots=True)
class Version:
    """A file between two changes. Where `text` is None, `note` says why."""

    path: str
    text: str | None
    note: str | None = None
    is_kernel: bool = False
    calls: list[ToolCall] = field(default_factory=list)  # those that ran it while it was unknown

    def tie(self, call: ToolCall) -> None:
        call.code, call.code_path, call.code_note = self.text, self.path or None, self.note
        if self.text is None:
            self.calls.append(call)


class Workspace:
    def __init__(self) -> None:
        self.cwd = ""
        self.turn_index: int | None = None
        self.doubtful = False  # the command being applied may never have run
        self._cwd_is_guess = False  # a `cd` was carried over, which the shell may not have done
        self.history: list[KernelFile] = []
        self.problems: set[str] = set()  # references that the agent read
        self.kernels: dict[str, Version] = {}  # by path, the last changed last
        self._by_name: dict[str, dict[str, Version]] = defaultdict(dict)

    def start_call(self, cwd: str | None) -> None:
        """Move to the folder in which the log says that a call starts, if it says."""
        self._cwd_is_guess = self._cwd_is_guess or bool(self.cwd and not cwd)
        self.cwd = cwd or self.cwd

    def resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, path.replace("\\", "/")))[-4096:]

    def find(self, path: str) -> Version | None:
        """The file at `path`. Where the working folder is unknown, one with that ending will do."""
        full = self.resolve(path)
        named = self._by_name.get(posixpath.basename(full), {})
        if full in named or len(named) > _MAX_CANDIDATES:
            return named.get(full)
        fits = [v for known, v in named.items() if self._may_be_one(known, full)]
        return fits[0] if len(fits) == 1 else None

    def _may_be_one(self, first: str, second: str) -> bool:
        short, long = sorted((first, second), key=len)
        return long.endswith(f"/{short}") and (long.startswith("/") or self._cwd_is_guess)

    def text(self, path: str) -> str | None:
        version = self.find(path)
        return version.text if version else None

    def recent_kernels(self) -> list[Version]:
        """The last few to change, oldest first. A search among all would be quadratic."""
        return list(islice(reversed(self.kernels.values()), _MAX_CANDIDATES))[::-1]

    def kernels_named(self, names: set[str]) -> list[Version]:
        namesakes = (self._by_name.get(name, {}).values() for name in sorted(names))
        return [
            v
            for files in namesakes
            for v in islice(reversed(files), _MAX_CANDIDATES)
            if v.is_kernel
        ]

    def append(self, path: str, text: str, why_unknown: str) -> None:
        """Add to a file. The parts that one turn writes are one version."""
        version = self.find(path)
        if version is None or version.text is None or len(version.text) >= _MAX_APPENDED:
            self.lose(path, why_unknown, text)
            return
        if self.history[-1:] == [KernelFile(version.text, self.turn_index, version.path)]:
            self.history.pop()
        self.write(path, version.text + text)

    def write(self, path: str, text: str) -> None:
        if self.doubtful:
            self.lose(path, "may have been written by a command that failed", text)
            return
        is_source = path.endswith(_SOURCE_ENDINGS)
        is_kernel = is_source and (is_kernel_text(text) or path.endswith(".cu"))
        old = self.find(path)
        # A kernel stays one when its new text is too broken to look like one.
        is_kernel = is_kernel or bool(old and old.is_kernel and not is_harness_name(path))
        version = self._put(path, text, None, is_kernel)
        if is_kernel and not (old and old.is_kernel and old.text == text):
            self.history.append(KernelFile(text, self.turn_index, version.path))

    def lose(self, path: str, why: str, fragment: str = "") -> None:
        """The file changed, and the log does not say to what."""
        old = self.find(path)
        looks_like_one = path.endswith(_SOURCE_ENDINGS) and is_kernel_text(fragment)
        is_kernel = old.is_kernel if old and old.text else is_kernel_name(path)
        is_kernel = is_kernel or looks_like_one or bool(old and old.is_kernel)
        self._put(path, None, f"{posixpath.basename(path)} {why}", is_kernel)

    def lose_kernels(self, why: str, affects: Callable[[str], bool] = bool) -> None:
        """Every kernel may have changed, or each whose file name `affects` accepts."""
        for version in list(self.kernels.values()):
            if affects(name := posixpath.basename(version.path)):
                version.calls = []
                if version.text is not None:
                    self._store(Version(version.path, None, f"{name} {why}", True))

    def remove(self, path: str) -> None:
        if version := self.find(path):
            del self._by_name[posixpath.basename(version.path)][version.path]
            self.kernels.pop(version.path, None)

    def copy(self, source: str, target: str) -> None:
        version = self.find(source)
        if version and version is self.find(target) and self.resolve(target) != version.path:
            # A file is not copied onto itself, so a target that ends like it is a new one.
            self._store(replace(version, path=self.resolve(target), calls=[]))
        if version and version.text is not None:
            self.write(target, version.text)
        else:
            self.lose(target, f"was copied from {source}, which the log does not hold")

    def reveal(self, path: str, text: str) -> None:
        """The log shows the whole file, which also tells what earlier calls ran."""
        old = self.find(path)
        if old is None and is_problem(text):
            self.problems.add(text)
        if old and old.text is not None and old.text.rstrip() == text.rstrip():
            return
        if old is None:
            self._put(path, text, None, False)  # what it only read is not its kernel
            return
        self.write(path, text)
        for call in old.calls:
            call.code, call.code_note = text, None

    def _put(self, path: str, text: str | None, note: str | None, is_kernel: bool) -> Version:
        old = self.find(path)
        return self._store(Version(old.path if old else self.resolve(path), text, note, is_kernel))

    def _store(self, version: Version) -> Version:
        self._by_name[posixpath.basename(version.path)][version.path] = version
        self.kernels.pop(version.path, None)
        if version.is_kernel:
            self.kernels[version.path] = version
        return version
