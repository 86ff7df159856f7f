"""Read problems from disk, in any known format. They are parsed, never run."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, cast

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Problem
from traceminer.core.problems import (
    FORMATS,
    USER_FORMAT,
    Location,
    ProblemError,
    ProblemFormat,
    ProblemSpec,
    from_text,
    kernelbench,
    to_text,
)
from traceminer.core.text import read_text

log = logging.getLogger(__name__)

SOLUTIONS_FOLDER = "solutions"  # inside a problem's folder, in any format
_EXPORTED = "traceminer_problem.json"  # marks a problem that `export kernels` wrote
_LEVEL = re.compile(r"level[_-]?(\d{1,9})", re.I)
_NUMBERED = re.compile(r"(\d{1,9})(?:_(.+))?")
_ANONYMOUS = frozenset({"reference", "ref", "model", "problem", "definition", "task", "workload"})


class ProblemReader:
    """Recognises the built-in formats, after those in the user's `format_files`."""

    def __init__(self, format_files: Sequence[Path] = ()) -> None:
        self._formats = [*map(_user_format, format_files), *((known, None) for known in FORMATS)]

    @property
    def solution_patterns(self) -> list[str]:
        """Globs for whatever may be a kernel beside a problem."""
        return ["*.py", *(pattern for format, _ in self._formats for pattern in format.SOLUTIONS)]

    def recognise(
        self, path: Path, kernel: Path | None = None
    ) -> tuple[ProblemFormat, ProblemSpec] | None:
        """The problem at this very file or folder. Raises `ProblemError` for a malformed one."""
        if path.is_dir() and (path / _EXPORTED).is_file():
            return _exported(location(path))
        for format, source in self._formats:
            if spec := format.read(location(path, kernel)):
                return format, replace(
                    spec, files=spec.files | {USER_FORMAT: source}
                ) if source else spec
        return None

    def one(self, path: Path, kernel: Path | None = None) -> Problem:
        """The problem that `--reference` names. Any other Python file is taken as KernelBench's."""
        if found := self.recognise(path, kernel):
            return Problem(to_text(found[1]), found[1].name, str(path))
        if path.is_dir() or path.suffix in (".json", ".jsonl", ".yml", ".yaml"):
            raise TraceminerError(f"{path} is not a problem in a known format: {self._names()}.")
        return Problem(read_text(path, "reference"), path=str(path))

    def under(self, folder: Path) -> list[Problem]:
        """Every problem in a folder. One that is malformed is reported, and the rest go on."""
        problems, malformed = self.survey(folder)
        for error in malformed.values():
            log.warning("Left out a problem. %s", error)
        return problems

    def survey(self, folder: Path) -> tuple[list[Problem], dict[Path, ProblemError]]:
        """The problems in a folder, and what is wrong with each malformed one."""
        if not folder.is_dir():
            state = "is not a folder" if folder.exists() else "does not exist"
            raise TraceminerError(f"The problems folder {folder} {state}.")
        root, errors = folder.resolve(), dict[Path, ProblemError]()
        problems = [named(spec, path, root) for path, spec in self._walk(root, errors)]
        if errors and not problems:
            raise ProblemError("\n".join(map(str, [*errors.values()][:10])))
        if not problems:
            raise TraceminerError(
                f"No problem in {folder}: expected Python files that define `class Model`, as "
                f"level<L>/[<variant>/]<P>_<name>.py, or another known format: {self._names()}."
            )
        return problems, errors

    def _walk(
        self, root: Path, errors: dict[Path, ProblemError]
    ) -> Iterator[tuple[Path, ProblemSpec]]:
        """Yield each problem under `root` with its path. Malformed ones go into `errors`."""
        visited: set[str] = set()
        for parent, folders, names in os.walk(root, followlinks=True):
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(f for f in folders if f[0] != "." and f != "site-packages")
            for path in (Path(parent), *(Path(parent, name) for name in sorted(names))):
                try:
                    found = self.recognise(path)
                except ProblemError as error:
                    errors[path] = error
                    if path.is_dir():
                        break
                    continue
                if found and path.is_dir() and found[0] is kernelbench:
                    continue  # its files are problems one by one
                if found:
                    yield path, found[1]
                    if path.is_dir():
                        folders[:] = [name for name in folders if name != SOLUTIONS_FOLDER]
                        break

    def _names(self) -> str:
        return ", ".join(format.NAME for format, _ in self._formats)


def load_problems(folder: Path, format_files: Sequence[Path] = ()) -> list[Problem]:
    return ProblemReader(format_files).under(folder)


def location(path: Path, kernel: Path | None = None) -> Location:
    return Location(path, _parse_yaml, kernel)


def named(spec: ProblemSpec, path: Path, root: Path) -> Problem:
    """A problem with the level, variant, number and name that its place under `root` gives it."""
    folders = [*root.parts[-2:], *path.relative_to(root).parts]
    stem = folders.pop() if path.is_dir() else Path(folders.pop()).stem
    if stem in _ANONYMOUS and path.parent != root:
        stem = folders.pop()
    level, variant = None, None
    for index, name in enumerate(folders):
        if found := _LEVEL.fullmatch(name):
            level, variant = int(found[1]), "/".join(folders[index + 1 :]) or None
    numbered = _NUMBERED.fullmatch(stem)
    return Problem(
        code=to_text(spec),
        name=spec.name or (numbered and numbered[2]) or stem,
        path=str(path),
        level=level,
        number=str(int(numbered[1])) if numbered else None,
        variant=variant,
    )


def folder_files(code: str) -> dict[str, str] | None:
    """The files of a folder that reads back as this problem. None for one that is a lone file."""
    spec = from_text(code)
    if spec.reference == code:
        return None
    manifest = asdict(spec) | {"files": list(spec.files)}
    return spec.files | {_EXPORTED: json.dumps(manifest, indent=2) + "\n"}


def _exported(folder: Location) -> tuple[ProblemFormat, ProblemSpec]:
    """Read back a problem folder that `export kernels` wrote."""
    manifest = folder.json(_EXPORTED)
    files = {}
    for name in manifest.get("files").elements():
        if os.path.isabs(name.of(str)) or ".." in Path(name.value).parts:
            raise name.error("must stay inside the problem's folder")
        files[name.value] = folder.text(name.value)
    if not files:
        raise manifest.get("files").error("is empty")
    spec = ProblemSpec(
        manifest.get("format").of(str),
        manifest.get("entry").of(str),
        files,
        manifest.get("name", "").of(str) or None,
        [name.of(str) for name in manifest.get("forbidden").elements()],
        manifest.get("options").of(dict),
    )
    users_own = SimpleNamespace(NAME=spec.format, ENTRY=spec.entry, SOLUTIONS=())
    known = (format for format in FORMATS if spec.format == format.NAME)
    return next(known, cast(ProblemFormat, users_own)), spec


def _user_format(file: Path) -> tuple[ProblemFormat, str | None]:
    """Run a user's format file, and return it as a module with its source."""
    source, module = read_text(file, "problem format"), ModuleType(file.stem)
    vars(module).update(NAME=file.stem, SOLUTIONS=(), __file__=str(file))
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise TraceminerError(f"The problem format {file} does not load: {error!r}") from error
    if missing := [name for name in ("ENTRY", "read", "harness") if not hasattr(module, name)]:
        raise TraceminerError(f"The problem format {file} does not define {', '.join(missing)}.")
    return cast(ProblemFormat, module), source


def _parse_yaml(text: str) -> Any:
    try:
        import yaml
    except ImportError:
        raise TraceminerError("This problem has a YAML file: `pip install pyyaml`.") from None
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
