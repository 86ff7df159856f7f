"""Read a problem's files, with errors that name the file and the field at fault."""

from __future__ import annotations

import ast
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text

MAX_FILE_BYTES = 16 << 20
_KINDS = {dict: "a mapping", list: "a list", str: "text", int: "a whole number"}
_KINDS |= {float: "a number", bool: "true or false"}
_REQUIRED: Any = object()


class ProblemError(TraceminerError):
    """A problem is in a known format, but malformed."""


@dataclass(frozen=True, slots=True)
class Field:
    """A value in a JSON or YAML file, with its place there."""

    value: Any
    file: str
    path: str = ""

    def error(self, complaint: str) -> ProblemError:
        return ProblemError(f"{self.file}: {self.path or 'the top level'} {complaint}.")

    def of(self, *kinds: type) -> Any:
        """The value, which must be of one of these types. A whole number will do for a float."""
        if type(self.value) in kinds or (float in kinds and type(self.value) is int):
            return self.value
        wanted = " or ".join(_KINDS[kind] for kind in kinds)
        raise self.error(f"must be {wanted}, not {repr(self.value)[:60]}")

    def get(self, key: str, default: Any = _REQUIRED) -> Field:
        """A member of this mapping. Null counts as absent."""
        value = self.of(dict).get(key)
        member = Field(default if value is None else value, self.file, self._below(key))
        if member.value is _REQUIRED:
            raise member.error("is missing")
        return member

    def items(self) -> list[tuple[str, Field]]:
        return [(str(k), Field(v, self.file, self._below(k))) for k, v in self.of(dict).items()]

    def elements(self) -> list[Field]:
        return [Field(v, self.file, f"{self.path}[{i}]") for i, v in enumerate(self.of(list))]

    def _below(self, key: object) -> str:
        return f"{self.path}.{key}" if self.path else str(key)


@dataclass(frozen=True, slots=True)
class Location:
    """A file or folder that may hold a problem. Names are relative to `folder`."""

    path: Path
    parse_yaml: Callable[[str], Any]  # raises ValueError; core has no YAML parser of its own
    kernel: Path | None = None  # the file that is to be run against it, if one is known

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def means(self, *names: str) -> bool:
        """Whether `path` has one of these names, or is a folder that holds such a file."""
        return any(map(self.has, names)) if self.path.is_dir() else self.path.name in names

    def text(self, name: str) -> str:
        file = self.folder / name
        if file.is_file() and file.stat().st_size > MAX_FILE_BYTES:
            raise ProblemError(f"{file} is larger than {MAX_FILE_BYTES >> 20} MB.")
        try:
            return read_text(file, "file")
        except TraceminerError as error:
            raise ProblemError(str(error)) from error

    def json(self, name: str) -> Field:
        return _parsed(self.text(name), json.loads, str(self.folder / name), "JSON")

    def json_lines(self, name: str) -> list[Field]:
        lines = enumerate(self.text(name).split("\n"), 1)
        file = self.folder / name
        return [_parsed(t, json.loads, f"{file}, line {n}", "JSON") for n, t in lines if t.strip()]

    def yaml(self, name: str) -> Field:
        return _parsed(self.text(name), self.parse_yaml, str(self.folder / name), "YAML")

    def python(self, name: str, *required: str) -> str:
        """The text of a Python file that parses and mentions each required name."""
        source = self.text(name)
        require_python(Field(source, str(self.folder / name), "the source"), *required)
        return source


def require_python(source: Field, *required: str) -> None:
    """Raise `ProblemError` unless the source parses and mentions each required name."""
    try:
        ast.parse(source.of(str))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise source.error(f"is not valid Python: {error}") from None
    for name in required:
        if name not in source.value:
            raise source.error(f"does not define {name}")


def _parsed(text: str, parse: Callable[[str], Any], file: str, language: str) -> Field:
    try:
        return Field(parse(text), file)
    except (ValueError, RecursionError) as error:
        raise ProblemError(f"{file} is not valid {language}: {error}") from None
