"""Score a scanner's answers against a file of labels."""

from __future__ import annotations

import csv
import io
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text
from traceminer.diagnose.scoring import Key, Label, Score, score_failures
from traceminer.scanners.questions import spelled
from traceminer.store import reads
from traceminer.store.database import connect

_ANSWERS = """SELECT transcript_id, path, level, problem, sample, call_index, answer
    FROM scans JOIN transcripts USING (transcript_id)
    LEFT JOIN (SELECT call_id, call_index FROM tool_calls) USING (call_id)
    WHERE scanner = $name AND answer IS NOT NULL AND NOT stale"""


def score_scanner(db: Path, name: str, file: Path) -> Score:
    """Score a scanner's stored answers against a CSV of labels by `transcript_id` or `path`."""
    key, labels = _read_labels(file)
    with connect(db) as connection:
        rows = reads.table(connection, _ANSWERS, {"name": name}).dicts()
    if not rows:
        raise TraceminerError(f"The scanner {name!r} has no answers in {db}. Scan first.")
    answers = [row | {"path": row[key], "category": row["answer"].lower()} for row in rows]
    return score_failures(labels, answers)


def _read_labels(file: Path) -> tuple[str, list[Label]]:
    """The name of the column that identifies transcripts, and the CSV file's labels."""
    text = read_text(file, "label file").lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.DictReader(io.StringIO(text, newline=None), restval="", delimiter=delimiter)
    try:
        columns = reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
        key = "transcript_id" if "transcript_id" in columns else "path"
        if key not in columns or "answer" not in columns:
            raise TraceminerError(
                f"The first line of {file} must name the columns answer, and transcript_id or path."
            )
        labels: dict[object, Label] = {}
        for row in reader:
            if not row["answer"].strip():
                continue  # not labelled yet
            where = f"{file}, line {reader.line_num}"
            if None in row:
                raise TraceminerError(f"{where} has more cells than there are columns.")
            label = Label(_key(row, key, where), spelled(row["answer"]).lower())
            if labels.setdefault(label.key, label) != label:
                raise TraceminerError(f"{where} contradicts an earlier label.")
    except csv.Error as error:
        raise TraceminerError(f"Can't read labels from {file}: {error}") from error
    if not labels:
        raise TraceminerError(f"{file} holds no labels.")
    return key, list(labels.values())


def _key(row: dict[str, str], path_column: str, where: str) -> Key:
    """The transcript, or the call, that a row of the label file is about."""
    cells = {name: cell.strip() for name, cell in row.items() if cell.strip()}
    try:
        level, sample, call = (
            int(cells[name]) if name in cells else None
            for name in ("level", "sample", "call_index")
        )
        return Key(cells[path_column], level, cells.get("problem"), sample, call)
    except KeyError:
        raise TraceminerError(f"{where} has no {path_column}.") from None
    except ValueError as error:
        raise TraceminerError(f"{where}: a level, sample or call_index is not whole.") from error
