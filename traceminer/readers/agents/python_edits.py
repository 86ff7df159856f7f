"""Follow the Python scripts with which agents edit a file: read it, replace text, write it.

Nothing is executed. The script's syntax tree is evaluated for a few operations on strings, and
any other statement makes the kernels that the script names unknown.
"""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from itertools import islice
from posixpath import basename
from typing import Any

from traceminer.readers.agents.workspace import Workspace

_WRITES_A_FILE = re.compile(
    r"(?<!stdout)(?<!stderr)\.write(?:_text|lines)?\(|shutil\.(?:copy|move)|inplace=True"
)
_DESTINATION = re.compile(
    r"\bopen\((.{1,200}?), ?(?:mode ?= ?)?[\"'](?:[wax]|r\+)|(?<!\S)(\S*)\.write_text\("
    r"|\.open\([\"'][wa]|shutil\.(?:copy|move)|inplace=True"
)
_DATA_FILE = re.compile(r"\.(?:jsonl?|txt|log|csv|md)[\"']")
_RAISED = re.compile(r'File "<(?:stdin|string)>"')
_MAX_SCRIPT, _MAX_WRITES = 1 << 16, 16  # past these, a script may write anything
_MAX_TEXT = 1 << 20
_PLAIN_MODULES = {"pathlib", "os", "re", "sys"}  # importing any other may run a kernel
_STRING_METHODS = ("replace", "index", "rindex", "find", "rfind", "count", "strip", "lstrip")


def apply_python_edits(script: str, output: str, workspace: Workspace) -> bool:
    """Make the changes that a script makes to files; return whether it made any."""
    if not _WRITES_A_FILE.search(script):
        return False
    written = None if _RAISED.search(output) else _Evaluator(workspace).run(script)
    for path, text in (written or {}).items():
        workspace.write(path, text)
    if written or _writes_only_data(script):
        return bool(written)
    paths = [kernel.path for kernel in workspace.recent_kernels()] + list(workspace.helpers)
    named = {name for name in map(basename, paths) if name in script}
    workspace.lose_kernels("may have been rewritten by a script", named.__contains__)
    return bool(named)


def _writes_only_data(script: str) -> bool:
    """Whether each file that a script writes is plainly a record of its results."""
    if len(script) > _MAX_SCRIPT:
        return False
    places = [
        found[1] or found[2] or "" for found in islice(_DESTINATION.finditer(script), _MAX_WRITES)
    ]
    for place in places:
        values = re.findall(rf"\b{place} ?= ?(.*)", script) if place.isidentifier() else []
        for value in values or [place]:
            if not _DATA_FILE.search(value) or ".py" in value or "solution" in value:
                return False
    return 0 < len(places) < _MAX_WRITES


@dataclass(frozen=True, slots=True)
class _File:
    """A `Path`, or an open file."""

    path: str


class _Evaluator:
    """Raises ValueError, TypeError or LookupError for whatever it cannot follow."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: dict[str, Any] = {}
        self._written: dict[str, str] = {}

    def run(self, script: str) -> dict[str, str] | None:
        """The texts that a script writes, by path, or None if it does anything else."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self._statements(ast.parse(script).body)
        except (SyntaxError, ValueError, TypeError, LookupError, RecursionError, MemoryError):
            return None
        return self._written

    def _statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            match statement:
                case ast.Import(names=[*names]) if {n.name for n in names} <= _PLAIN_MODULES:
                    pass
                case ast.ImportFrom(module="pathlib"):
                    pass
                case ast.Expr(ast.Call(func=ast.Name("print"))):
                    pass
                case ast.Assign(targets=[ast.Name(name)]):
                    self._names[name] = self._value(statement.value)
                case ast.Expr(value):
                    self._value(value)
                case ast.Assert(test) if self._value(test):
                    pass
                case ast.If(test, chosen, other):
                    self._statements(chosen if self._value(test) else other)
                case ast.With([ast.withitem(opened, ast.Name(name))], inner):
                    self._names[name] = self._value(opened)
                    self._statements(inner)
                case _:
                    raise ValueError

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._names[name]
            case ast.BinOp(left, ast.Add(), right):
                return _bounded(self._value(left) + self._value(right))
            case ast.Subscript(text, ast.Slice(start, end, None)):
                return self._value(text)[self._value(start) : self._value(end)]
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                return (self._value(left) in self._value(right)) == isinstance(test, ast.In)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]):
                return (self._value(left) == self._value(right)) == isinstance(test, ast.Eq)
            case ast.Call(function, arguments, keywords) if all(
                keyword.arg == "encoding" for keyword in keywords
            ):
                return self._call(function, arguments)
        raise ValueError

    def _call(self, function: ast.expr, arguments: list[ast.expr]) -> Any:
        """Evaluate a supported call on a file or string; raise ValueError for any other."""
        match function:
            case ast.Name(name) | ast.Attribute(ast.Name("pathlib"), name):
                owner = None
            case ast.Attribute(value, name):
                owner = self._value(value)
            case _:
                raise ValueError
        match owner, name, [self._value(argument) for argument in arguments]:
            case None, "len", [str(text)]:
                return len(text)
            case None, "Path" | "open", [str(path) | _File(path), *mode] if mode in ([], ["r"]):
                return _File(path)
            case None, "open", [str(path) | _File(path), "w"]:
                self._written[path] = ""
                return _File(path)
            case _File(path), "read" | "read_text", []:
                if (known := self._written.get(path, self._workspace.text(path))) is not None:
                    return known
            case _File(path), "write" | "write_text", [str(text)]:
                start = self._written[path] if name == "write" else ""
                self._written[path] = _bounded(start + text)
                return None
            case _File(), "close", []:
                return None
            case str(text), "replace", [str(old), str(new), *_] if (
                text.count(old) * len(new) > _MAX_TEXT
            ):
                pass
            case str(text), _, values if name in _STRING_METHODS:
                return _bounded(getattr(text, name)(*values))
        raise ValueError


def _bounded(value: Any) -> Any:
    """Return `value`, or raise ValueError if it is text past the size limit."""
    if isinstance(value, str | bytes) and len(value) > _MAX_TEXT:
        raise ValueError
    return value
