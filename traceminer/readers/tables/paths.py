"""A row of a table, and the expressions that take a value from it."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from traceminer.readers.files import jsontext
from traceminer.readers.values import Record, as_bool, as_float

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le,
    ">": operator.gt, "<": operator.lt,
}  # fmt: skip
_COMPARISON = re.compile(rf"([^=<>!]+)({'|'.join(_COMPARISONS)})(.+)")
_CONSTANT = re.compile(r"'(.*)'|(true|false)")
_MAX_LITERAL = 1 << 20


@dataclass(slots=True)
class Row:
    """One record. Where records are nested, `outer` has the fields of what holds this one."""

    fields: Record
    line: int | None = None
    outer: Record = field(default_factory=dict)


def descend(row: Row, parts: Sequence[str]) -> Iterator[Row]:
    """The records at a path such as `levels.*.*`. A mapping's keys become fields `@1`, `@2`."""
    return _descend(row.fields, parts, row.line, row.outer)


def _descend(value: Any, parts: Sequence[str], line: int | None, outer: Record) -> Iterator[Row]:
    value = unpacked(value)
    if not parts and isinstance(value, dict):
        yield Row(value, line, outer)
    elif isinstance(value, list):
        for item in value:
            yield from _descend(item, parts[1:], line, outer)
    elif parts and isinstance(value, dict) and parts[0] == "*":
        name = f"@{sum(key.startswith('@') for key in outer) + 1}"
        for key, item in value.items():
            yield from _descend(item, parts[1:], line, {**outer, name: key})
    elif parts and isinstance(value, dict):
        others = {key: item for key, item in value.items() if key != parts[0]}
        yield from _descend(_member(value, parts[0]), parts[1:], line, outer | others)


@lru_cache(maxsize=4096)
def parts_of(path: str) -> tuple[str, ...]:
    """Split a path into its steps: `turns[-1].code` gives `turns`, `-1`, `code`. `[]` is `*`."""
    dotted = re.sub(r"\[(-?\d+|\*?)\]", lambda found: f".{found[1] or '*'}", path.strip())
    return tuple(part for part in dotted.split(".") if part)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name in lower case without separators, so that `Problem ID` matches `problem_id`."""
    return re.sub(r"[\W_]", "", name).lower()


def unpacked(value: Any) -> Any:
    """A list or mapping that was stored as text, as in a CSV cell; any other value as it is."""
    if isinstance(value, str) and value[:1] in ("{", "[") and value.rstrip()[-1] in "}]":
        with suppress(ValueError):
            return jsontext.loads(value)
        if len(value) <= _MAX_LITERAL:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return ast.literal_eval(value)  # how pandas writes one
    return value


def lookup(value: Any, parts: Sequence[str]) -> Any:
    """The value at a path of keys and indexes, or None. A `*` collects from a list's items."""
    for position, part in enumerate(parts):
        value = unpacked(value)
        if isinstance(value, dict):
            if part not in value and (dotted := ".".join(parts[position:])) in value:
                return value[dotted]
            value = _member(value, part)
        elif isinstance(value, list) and part == "*":
            found = (lookup(item, parts[position + 1 :]) for item in value)
            return [item for item in found if item is not None] or None
        elif isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", part):
            value = value[int(part)] if -len(value) <= int(part) < len(value) else None
        else:
            return None
    return value


def _member(record: Record, name: str) -> Any:
    """A record's field by exact name, or else ignoring case and separators."""
    if name in record:
        return record[name]
    wanted = plain(name)
    return next((value for key, value in record.items() if plain(str(key)) == wanted), None)


class Expression:
    """A path, paths separated by `|`, a `'constant'`, or a comparison such as `reward > 0`."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip()
        constant, comparison = _CONSTANT.fullmatch(text), _COMPARISON.fullmatch(text)
        self.constant = constant and (constant[1] or constant[2])
        self._test = None
        if comparison and not constant:
            text, self._test = comparison[1], (comparison[2], comparison[3].strip(" '\"").lower())
        self.paths = [] if constant else [parts_of(path) for path in text.split("|")]

    def all(self, row: Row) -> list[tuple[tuple[str, ...], Any]]:
        """Each of the paths that has a value in this row, with that value."""
        found: list[tuple[tuple[str, ...], Any]] = [((), self.constant)] if self.constant else []
        for parts in self.paths:
            value = lookup(row.fields, parts)
            if value is None and row.outer and parts[0] not in row.fields:
                value = lookup(row.outer, parts)
            if value.strip() if isinstance(value, str) else value is not None:
                found.append((parts, self._compared(value) if self._test else value))
        return found

    def __call__(self, row: Row) -> Any:
        found = self.all(row)
        return found[0][1] if found else None

    def _compared(self, value: Any) -> bool | None:
        """The result of this expression's comparison on `value`; None if it cannot be ordered."""
        assert self._test
        sign, wanted = self._test
        for convert in (as_float, as_bool):
            if (left := convert(value)) is not None and (right := convert(wanted)) is not None:
                return _COMPARISONS[sign](left, right)
        return _COMPARISONS[sign](str(value).strip().lower(), wanted) if sign[0] in "=!" else None
