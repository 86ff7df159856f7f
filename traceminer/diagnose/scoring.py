"""Score the rules against a file of labels."""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from traceminer.core.exceptions import TraceminerError

__all__ = ["CategoryScore", "Key", "Label", "Score", "read_labels", "score", "score_failures"]


class Key(NamedTuple):
    """Names a call in the same way on every machine. In a label, None matches anything."""

    path: str  # in a label, any whole-name suffix of the log's path
    level: int | None
    problem: str | None
    sample: int | None
    call_index: int | None  # None for a failure that belongs to no call


@dataclass(frozen=True, slots=True)
class Label:
    key: Key
    category: str


@dataclass(frozen=True, slots=True)
class CategoryScore:
    category: str
    labelled: int
    predicted: int
    agreed: int
    precision: float | None  # None when the rules never gave this category
    recall: float | None  # None when no label has it


@dataclass(frozen=True, slots=True)
class Score:
    scored: int  # labels that name exactly one failure
    agreed: int
    agreement: float | None
    not_found: list[Label]  # they name no failure, or several
    disagreements: list[tuple[Label, str]]  # each with the rules' category
    rows: list[CategoryScore]


def read_labels(path: str | Path) -> list[Label]:
    """Read a CSV file with the columns path, level, problem, sample, call_index and category."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            missing = {"path", "call_index", "category"} - set(reader.fieldnames or ())
            if missing:
                raise TraceminerError(f"{path} has no column named {', '.join(sorted(missing))}")
            labels = [_label(row, f"{path}, line {reader.line_num}") for row in reader]
    except (OSError, UnicodeError, csv.Error) as error:
        raise TraceminerError(f"Cannot read labels from {path}: {error}") from None
    if not labels:
        raise TraceminerError(f"{path} holds no labels")
    key, count = Counter(label.key for label in labels).most_common(1)[0]
    if count > 1:
        raise TraceminerError(f"{path} labels call {key.call_index} of {key.path} {count} times")
    return labels


def _label(row: Mapping[str, str | None], where: str) -> Label:
    def text(column: str) -> str | None:
        return (row.get(column) or "").strip() or None

    def number(column: str) -> int | None:
        value = text(column)
        try:
            return None if value is None else int(value)
        except ValueError:
            raise TraceminerError(f"{where}: {column} is {value!r}, not a whole number") from None

    path, category = text("path"), text("category")
    if path is None or category is None:
        raise TraceminerError(f"{where}: a label needs a path and a category")
    key = Key(path, number("level"), text("problem"), number("sample"), number("call_index"))
    return Label(key, category)


def score(labels: Sequence[Label], predicted: Mapping[Key, str]) -> Score:
    """Compare labels with the rules' categories, which are keyed like the labels."""
    pairs = [(label, predicted[label.key]) for label in labels if label.key in predicted]
    labelled = Counter(label.category for label, _ in pairs)
    given = Counter(category for _, category in pairs)
    agreed = Counter(category for label, category in pairs if category == label.category)
    rows = [
        CategoryScore(
            name,
            labelled[name],
            given[name],
            agreed[name],
            agreed[name] / given[name] if given[name] else None,
            agreed[name] / labelled[name] if labelled[name] else None,
        )
        for name in sorted(labelled | given, key=lambda name: (-labelled[name], name))
    ]
    return Score(
        len(pairs),
        agreed.total(),
        agreed.total() / len(pairs) if pairs else None,
        [label for label in labels if label.key not in predicted],
        [(label, category) for label, category in pairs if category != label.category],
        rows,
    )


def score_failures(labels: Sequence[Label], rows: Iterable[Mapping[str, object]]) -> Score:
    """Score rows that have a path, level, problem, sample, call_index and category."""
    by_file: dict[tuple[str, object], list[Mapping[str, object]]] = defaultdict(list)
    for row in rows:
        by_file[_parts(str(row["path"]))[-1], row["call_index"]].append(row)
    predicted = {}
    for label in labels:
        candidates = by_file[_parts(label.key.path)[-1], label.key.call_index]
        found = [row for row in candidates if _names(label.key, row)]
        if len(found) == 1:
            predicted[label.key] = str(found[0]["category"])
    return score(labels, predicted)


def _parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")


def _names(key: Key, row: Mapping[str, object]) -> bool:
    """Whether a label's key matches this row's path, problem, level and sample."""
    wanted = {"problem": key.problem, "level": key.level, "sample": key.sample}
    if any(value is not None and str(row[name]) != str(value) for name, value in wanted.items()):
        return False
    suffix = _parts(key.path)
    return _parts(str(row["path"]))[-len(suffix) :] == suffix
