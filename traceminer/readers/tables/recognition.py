"""Work out what a table's fields mean, from their names and a sample of their values."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from traceminer.readers.beside import is_solution
from traceminer.readers.tables import contents
from traceminer.readers.tables.fields import OF_AN_ATTEMPT, OF_THE_ROW
from traceminer.readers.tables.paths import plain, unpacked
from traceminer.readers.values import Record, as_dicts

_MAX_DEPTH = 3
_MAX_COLUMNS = 2000
_DECISIVE = ("kernel", "correct", "problem", "model", "level")  # a wrong choice changes the counts
_JOINED = ("error", "problem")  # every field that fits is used
_NEED_EVIDENCE = ("kernel", "correct", "compiled", "problem", "turns", "messages", "workloads")
_NOT_OF_THE_KERNEL = ("ref", "baseline", "judge", "grader", "extra_info.tools")


def _is_label(value: Any) -> bool:
    """Whether a value is a number or one short line of text."""
    if isinstance(value, str):
        return len(value) <= 300 and "\n" not in value
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or bool(contents.messages_in(value))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(as_dicts(value)) and not contents.messages_in(value)


def _is_code(value: Any) -> bool:
    is_code = isinstance(value, str) and bool(re.search(r"[\n(=;#]", value))
    return is_code and not contents.is_reference(value)


def _is_number(value: Any) -> bool:
    return contents.measure(value)[0] is not None or contents.count_of(value) is not None


_FITS: dict[str, Callable[[Any], bool]] = {
    "kernel": lambda value: contents.is_gpu_code(value) and not contents.is_reference(value),
    "correct": contents.is_verdict,
    "compiled": contents.is_verdict,
    "ran": contents.is_verdict,
    "reference": lambda value: isinstance(value, str) and "\n" in value,
    "messages": lambda value: bool(contents.messages_in(value)),
    "error": lambda value: isinstance(value, str | list),
    **dict.fromkeys(("turns", "workloads"), _is_records),
    **dict.fromkeys(("prompt", "response", "reasoning", "feedback"), _is_text),
    **dict.fromkeys(("runtime_ms", "ref_runtime_ms", "speedup", "reward"), _is_number),
    **dict.fromkeys(("input_tokens", "output_tokens", "tolerance", "sample"), _is_number),
}


@dataclass
class Columns:
    """The values of some records, by path and then by the record's position."""

    values: dict[str, dict[int, Any]] = field(default_factory=lambda: defaultdict(dict))
    paths: dict[str, None] = field(default_factory=dict)  # with those that are always empty

    @classmethod
    def of(cls, records: Sequence[Record]) -> Columns:
        columns = cls()
        for position, record in enumerate(records):
            for path, value in _leaves(record, "", _MAX_DEPTH):
                if len(columns.paths) < _MAX_COLUMNS or path in columns.paths:
                    columns.paths[path] = None
                    if value is not None and value not in ("", [], {}):
                        columns.values[path][position] = value
        return columns

    def fitting(self, meaning: str) -> list[list[str]]:
        """The paths whose name and values fit a meaning, in tiers from the likeliest."""
        fits = _FITS.get(meaning, _is_label)
        # A failed attempt may hold anything in place of its kernel, but a verdict is exact.
        needed = {"kernel": 0.0, "correct": 0.9}.get(meaning, 0.5)
        tiers = []
        for names in _tiers(meaning):
            paths = [path for name in names for path in self._by_name.get(name, ())]
            paths = [path for path in paths if path in self.values]
            if meaning != "ref_runtime_ms":
                paths = [p for p in paths if not ("." in p and p.startswith(_NOT_OF_THE_KERNEL))]
            share = 0.999999 if names == ("reward",) and meaning == "correct" else needed
            tiers.append([path for path in paths if self.share(path, fits) > share])
        if meaning == "kernel":
            sure = [path for path in self.values if self.share(path, contents.is_bare_kernel) > 0.3]
            tiers.append([path for path in sure if not path.startswith(_NOT_OF_THE_KERNEL)])
        if meaning == "reference":
            tiers.append([p for p in self.values if self.share(p, contents.is_reference) > 0.9])
        return [tier for tier in tiers if tier]

    def unfilled(self, meaning: str) -> list[str]:
        """The paths that have a usual name, but no value yet to confirm it: later rows may."""
        named = (path for name in _tiers(meaning)[0] for path in self._by_name.get(name, ()))
        return [path for path in named if path not in self.values]

    def source_code(self) -> list[str]:
        """The columns that are named like a kernel and mostly hold code, GPU code or not."""
        names = (
            name for tier in _tiers("kernel") for name in tier if re.search("code|kernel", name)
        )
        paths = (path for name in names for path in self._by_name.get(name, ()))
        return [path for path in paths if path in self.values and self.share(path, _is_code) > 0.5]

    def share(self, path: str, fits: Callable[[Any], bool]) -> float:
        """The fraction of a column's non-empty values that `fits` accepts."""
        values = self.values[path].values()
        return sum(map(fits, values)) / len(values)

    def agree(self, paths: Sequence[str], meaning: str) -> bool:
        """Whether these paths say the same in every record that has more than one of them."""
        read = contents.verdict_of if meaning == "correct" else lambda value: str(value).strip()
        said: dict[int, set[object]] = defaultdict(set)
        for path in paths:
            for position, value in self.values.get(path, {}).items():
                said[position].add(read(value))
        return all(len(readings - {None}) <= 1 for readings in said.values())

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The paths by their normalised last part, less any `final` prefix, shallowest first."""
        paths = defaultdict(list)
        for path in sorted(self.paths, key=lambda path: path.count(".")):
            paths[plain(path.rpartition(".")[2]).removeprefix("final")].append(path)
        return paths


@dataclass
class Recognised:
    """An expression for each meaning that was found, and the rival fields of each one in doubt."""

    fields: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, list[str]] = field(default_factory=dict)


def recognise(columns: Columns, meanings: Sequence[str]) -> Recognised:
    """Choose the columns for each meaning, and note where rival columns disagree."""
    found = Recognised()
    for meaning in meanings:
        if not (tiers := _candidates(columns, meaning)):
            continue
        best = tiers[0]
        if meaning in ("problem", "model", "level"):  # a row's own field outranks a nested one
            best = [path for path in best if path.count(".") == min(p.count(".") for p in best)]
        if meaning == "problem":  # rows from several sources may each fill another field
            best, rest = best[:1], [path for tier in tiers for path in tier if path != best[0]]
            found.fields[meaning] = " | ".join([*best, *rest])
        elif meaning in _JOINED or columns.agree(best, meaning):
            found.fields[meaning] = " | ".join(best)
        elif meaning in _DECISIVE:
            found.doubts[meaning] = best
        elif len({path.rpartition(".")[2] for path in best}) == len(best):
            found.fields[meaning] = best[0]
    return found


def _candidates(columns: Columns, meaning: str) -> list[list[str]]:
    """The columns that may have a meaning, likeliest tier first. Some may have no values yet."""
    tiers, unfilled = columns.fitting(meaning), columns.unfilled(meaning)
    if meaning == "error":
        tiers = [[*(tiers[0] if tiers else ()), *unfilled]]
    elif meaning == "kernel" and not tiers and columns.fitting("correct"):
        tiers = [columns.source_code() or unfilled]
    elif (not tiers and meaning not in _NEED_EVIDENCE) or (
        meaning == "correct" and not tiers and columns.fitting("kernel")
    ):
        tiers = [unfilled]
    return [tier for tier in tiers if tier]


def holds_attempts(columns: Columns) -> bool:
    """Whether each of these records is an attempt or an episode."""
    if any(columns.fitting(meaning) for meaning in ("kernel", "correct", "messages")):
        return True
    turns = (columns.values[path].values() for tier in columns.fitting("turns") for path in tier)
    return any(
        holds_attempts(Columns.of([turn for value in values for turn in as_dicts(value)][:200]))
        for values in turns
    )


def row_paths(values: Sequence[Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Where the attempts are in these values: `()` if they are the values themselves."""
    values = [value for value in map(unpacked, values) if isinstance(value, dict | list)][:200]
    records = [value for value in values if isinstance(value, dict)]
    if not values or len(path) > 5:
        return
    if not records or all(map(_is_keyed_by_data, records)):
        inner = (value.values() if isinstance(value, dict) else value for value in values)
        yield from row_paths([item for items in inner for item in items], (*path, "*"))
        return
    columns = Columns.of(records)
    whole = any(columns.fitting(meaning) for meaning in ("kernel", "messages", "turns"))
    if whole and holds_attempts(columns):
        yield path
        return
    workloads = {name for tier in columns.fitting("workloads") for name in tier}
    nested = [
        found
        for name in dict.fromkeys(name for record in records for name in record)
        if name not in (*workloads, "sources")  # the sizes or the files of one attempt
        for found in row_paths([record.get(name) for record in records], (*path, str(name)))
        if found[-1] == "*"
    ]
    is_result = columns.fitting("correct") and columns.fitting("problem") and len(records) > 1
    yield from nested if nested and not is_result else [path] * holds_attempts(columns)


def first_records(value: Any) -> tuple[str, ...]:
    """The path through any lists and keys down to the first records, whatever their fields."""
    if isinstance(value, dict) and _is_keyed_by_data(value):
        value = list(value.values())
    if not isinstance(value, list):
        return ()
    return ("*", *first_records(next(filter(None, value), None)))


def _is_keyed_by_data(record: Record) -> bool:
    """Whether a record's keys are data, such as problems or models, and not field names."""
    values = [value for value in record.values() if value is not None]
    if not values or not all(isinstance(value, dict | list) for value in values):
        return False
    if all(any(map(str.isdigit, str(key))) for key in record):
        return True
    shapes = {frozenset(item) for value in values for item in as_dicts(value)[:1]}
    return len(values) > 1 and all(map(as_dicts, values)) and len(shapes) == 1


def _leaves(record: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Each dotted path in a record with its value, down to `depth` levels of nesting."""
    for name, stored in record.items():
        value = unpacked(stored)
        if isinstance(value, dict) and is_solution(value):
            yield f"{prefix}{name}", value
            yield from ((f"{prefix}{name}.definition", v) for v in [value.get("definition")] if v)
        elif isinstance(value, dict) and depth and not _is_keyed_by_data(value):
            yield from _leaves(value, f"{prefix}{name}.", depth - 1)
        else:
            yield f"{prefix}{name}", value


@cache
def _tiers(meaning: str) -> list[tuple[str, ...]]:
    """A meaning's usual field names, normalised, in groups from the likeliest."""
    names = (OF_THE_ROW | OF_AN_ATTEMPT)[meaning]
    return [tuple(map(plain, tier.split())) for tier in names.split("/")]
