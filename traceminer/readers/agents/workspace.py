"""The agent's files, rebuilt as far as the log shows them."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from traceminer.core.files import join_files
from traceminer.core.model import KernelFile, ToolCall
from traceminer.core.problems import ProblemError
from traceminer.readers.agents import dependencies, roles
from traceminer.readers.references import is_problem

_MAX_CANDIDATES = 64  # files searched, or joined into one kernel; more would be quadratic
_MAX_APPENDED = 1 << 18  # characters; each append copies the file


@dataclass(slots=True)
class FileVersion:
    """A file between two changes. Where `text` is None, `note` says why."""

    path: str
    text: str | None
    note: str | None = None
    is_kernel: bool = False
    is_written: bool = True  # False for a file that the agent has only read
    calls: list[ToolCall] = field(default_factory=list)  # those that ran it while it was unknown


@dataclass(frozen=True, slots=True)
class KernelCode:
    """A kernel with the files that it uses, as one text. Where that is None, `note` says why."""

    file: FileVersion
    text: str | None
    note: str | None

    def assign_to(self, call: ToolCall) -> None:
        """Set a call's code. If the text is unknown, keep the call for `reveal` to fill in."""
        call.code, call.code_path, call.code_note = self.text, self.file.path or None, self.note
        if self.file.text is None:
            self.file.calls.append(call)


class Workspace:
    def __init__(self, task: str = "") -> None:
        self.task = task  # the user's prompts, which may name the file to write
        self.cwd = ""
        self.turn_index: int | None = None
        self.doubtful = False  # the command being applied may never have run
        self.history: list[KernelFile] = []
        self.problems: set[str] = set()  # references that the agent read
        self.helpers: set[str] = set()  # the paths of files that a kernel uses
        self._cwd_is_guess = False  # a `cd` was carried over, which the shell may not have done
        self._kernels: dict[str, FileVersion] = {}  # by path, the last changed last
        self._recorded: dict[str, str] = {}  # by path, the last text added to `history`
        self._by_name: dict[str, dict[str, FileVersion]] = defaultdict(dict)
        self._written: set[str] = set()

    def start_call(self, cwd: str | None) -> None:
        """Move to the folder in which the log says that a call starts, if it says."""
        self._cwd_is_guess = self._cwd_is_guess or bool(self.cwd and not cwd)
        self.cwd = cwd or self.cwd

    def resolve(self, path: str) -> str:
        """`path` joined to the working folder, and normalised."""
        return posixpath.normpath(posixpath.join(self.cwd, path.replace("\\", "/")))[-4096:]

    def find(self, path: str) -> FileVersion | None:
        """The file at `path`. Where the working folder is unknown, one with that ending will do."""
        return self._at(self.resolve(path))

    def text(self, path: str) -> str | None:
        version = self.find(path)
        return version.text if version else None

    def recent_kernels(self) -> list[FileVersion]:
        """The kernels that changed last, oldest first."""
        return list(islice(reversed(self._kernels.values()), _MAX_CANDIDATES))[::-1]

    def kernels_named(self, names: set[str]) -> list[FileVersion]:
        return [file for name in sorted(names) for file in self._named(name) if file.is_kernel]

    def code(self, entry: FileVersion) -> KernelCode:
        """The kernel that starts in `entry`, with every file of the agent's that it uses."""
        folder, name = posixpath.split(entry.path)
        if entry.text is None:
            return KernelCode(entry, None, entry.note)
        if name.endswith(".json"):
            return self._listed_code(entry, entry.text)
        files, pending = {name: entry.text}, [entry] if len(self._written) > 1 else []
        while pending and len(files) < _MAX_CANDIDATES:
            for used in self._used_by(pending.pop(0), folder):
                relative = posixpath.relpath(f"/{used.path}", f"/{folder}")
                if relative in files or not (used.text is not None or _is_source(used)):
                    continue
                self.helpers.add(used.path)
                if used.text is None:
                    return KernelCode(entry, None, used.note)
                files[relative] = used.text
                pending.append(used)
        return KernelCode(entry, join_files(files) if len(files) > 1 else entry.text, None)

    def append(self, path: str, text: str, why_unknown: str) -> None:
        """Add to a file. The parts that one turn writes are one version."""
        version = self.find(path)
        if version is None or version.text is None or len(version.text) >= _MAX_APPENDED:
            self.lose(path, why_unknown, text)
            return
        self._drop_draft(version)
        self.write(path, version.text + text)

    def write(self, path: str, text: str) -> None:
        """Set a file's text, and add each kernel that this changes to `history`."""
        if self.doubtful:
            self.lose(path, "may have been written by a command that failed", text)
            return
        old = self.find(path)
        is_kernel = roles.is_kernel_file(path, text, posixpath.basename(path) in self.task)
        if old and old.is_kernel and not roles.is_harness_name(path):
            is_kernel = True  # even if its new text is too broken to look like one
        version = self._put(path, text, None, is_kernel and not _is_grader(old))
        self._record(version)
        stem = posixpath.splitext(posixpath.basename(path))[0]
        for kernel in self.recent_kernels():
            uses_it = version.path in self.helpers or stem in (kernel.text or "")
            is_entry = kernel.is_written and kernel.path not in self.helpers
            if kernel is not version and is_entry and uses_it:
                self._record(kernel, replaces_draft=True)

    def lose(self, path: str, why: str, fragment: str = "") -> None:
        """Mark a file's text as unknown, and say `why`. `fragment` is any known part of it."""
        old = self.find(path)
        looks_like_one = path.endswith(roles.SOURCE_ENDINGS) and roles.is_kernel_text(fragment)
        is_kernel = old.is_kernel if old and old.text else roles.is_kernel_name(path)
        is_kernel |= bool(old and old.is_kernel) or (looks_like_one and not _is_grader(old))
        self._put(path, None, f"{posixpath.basename(path)} {why}", is_kernel)

    def lose_kernels(self, why: str, affects: Callable[[str], bool] = bool) -> None:
        """Mark as unknown each kernel and helper file whose name `affects` accepts."""
        for version in filter(None, map(self._at, [*self._kernels, *self.helpers])):
            if affects(name := posixpath.basename(version.path)):
                version.calls = []
                if version.text is not None:
                    self._store(FileVersion(version.path, None, f"{name} {why}", version.is_kernel))

    def remove(self, path: str) -> None:
        if version := self.find(path):
            del self._by_name[posixpath.basename(version.path)][version.path]
            self._kernels.pop(version.path, None)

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
        """Record a file's text as the log shows it, and give it to calls that ran it unseen."""
        old = self.find(path)
        if old and old.text is not None and old.text.rstrip() == text.rstrip():
            return
        if old is None:
            # What the agent only read is not its kernel, unless a grader would run it as one.
            is_solution = roles.is_solution_name(path) and roles.is_kernel_file(path, text)
            self._store(FileVersion(self.resolve(path), text, None, is_solution, is_written=False))
            if not is_solution and is_problem(text):
                self.problems.add(text)
            return
        self.write(path, text)
        for call in old.calls:
            self.code(self.find(path) or old).assign_to(call)

    def _at(self, full: str) -> FileVersion | None:
        """The file at a resolved path, or else the only known file that may be the same one."""
        named = self._by_name.get(posixpath.basename(full), {})
        if full in named or len(named) > _MAX_CANDIDATES:
            return named.get(full)
        fits = [v for known, v in named.items() if self._may_be_same_file(known, full)]
        return fits[0] if len(fits) == 1 else None

    def _may_be_same_file(self, first: str, second: str) -> bool:
        short, long = sorted((first, second), key=len)
        return long.endswith(f"/{short}") and (long.startswith("/") or self._cwd_is_guess)

    def _named(self, name: str) -> Iterator[FileVersion]:
        """The known files with this base name, the last added first."""
        return islice(reversed(self._by_name.get(name, {}).values()), _MAX_CANDIDATES)

    def _used_by(self, file: FileVersion, root: str) -> Iterator[FileVersion]:
        """The agent's files that `file` asks for, beside it or in the entry's folder `root`."""
        for path, is_quoted in dependencies.wanted_paths(file.text or "").items():
            namesakes = list(self._named(path.rpartition("/")[2]))
            folders = (posixpath.dirname(file.path), root) if namesakes else ()
            places = (posixpath.normpath(posixpath.join(folder, path)) for folder in folders)
            used = next(filter(None, map(self._at, places)), None)
            # The source may compute the folder, as in `join(here, "csrc", "kernel.cu")`.
            if used is None and is_quoted and len(namesakes) == 1:
                used = namesakes[0]
            if used is None:
                continue
            is_apart = roles.belongs_to_task(used.path) or roles.is_solution_name(used.path)
            if used.is_written and not is_apart:
                yield used

    def _listed_code(self, solution: FileVersion, text: str) -> KernelCode:
        """The kernel whose sources a solution's JSON lists."""

        def beside(path: str) -> str | None:
            folder = posixpath.dirname(solution.path)
            if file := self._at(posixpath.normpath(posixpath.join(folder, path))):
                self.helpers.add(file.path)
            return file.text if file else None

        try:
            return KernelCode(
                solution, join_files(dependencies.solution_sources(text, beside)), None
            )
        except ProblemError as error:
            return KernelCode(solution, None, str(error))

    def _record(self, version: FileVersion, replaces_draft: bool = False) -> None:
        """Add a kernel to `history` if its code has changed."""
        code = self.code(version).text if version.is_kernel else None
        if code is not None and code != self._recorded.get(version.path):
            if replaces_draft:
                self._drop_draft(version)
            self._recorded[version.path] = code
            self.history.append(KernelFile(code, self.turn_index, version.path))

    def _drop_draft(self, version: FileVersion) -> None:
        """Forget the version of this file that the current turn has just recorded."""
        for back, file in enumerate(reversed(self.history[-8:]), 1):
            if (file.path, file.turn_index) == (version.path, self.turn_index):
                del self.history[-back]
                self._recorded.pop(version.path, None)
                return

    def _put(self, path: str, text: str | None, note: str | None, is_kernel: bool) -> FileVersion:
        """Store a new version of a file, under its known path if it has one."""
        old = self.find(path)
        full = old.path if old else self.resolve(path)
        return self._store(FileVersion(full, text, note, is_kernel))

    def _store(self, version: FileVersion) -> FileVersion:
        """Make `version` the current one at its path, and update the indexes."""
        self._by_name[posixpath.basename(version.path)][version.path] = version
        self._kernels.pop(version.path, None)
        if version.is_kernel:
            self._kernels[version.path] = version
        if version.is_written:
            self._written.add(version.path)
        return version


def _is_source(file: FileVersion) -> bool:
    return file.path.endswith(roles.SOURCE_ENDINGS)


def _is_grader(file: FileVersion | None) -> bool:
    """Whether a file is the task's reference or grader, which an edit does not make a kernel."""
    return file is not None and not file.is_kernel and roles.belongs_to_task(file.path)
