"""Rows as a table, JSON, CSV or Markdown. In each, text from a log stays text."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import shutil
import sys
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from traceminer.core.text import one_line, printable

if TYPE_CHECKING:
    from traceminer.store.reads import Table

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_NARROWEST = 24


def as_table(table: Table, width: int | None = None) -> str:
    """Aligned columns, one line a row. Long text is cut only to fit `width`."""
    cells = [table.columns, *([_cell(value) for value in row] for row in table.rows)]
    cells = [
        [printable(cell).replace("\n", "\\n").replace("\t", " ") for cell in row] for row in cells
    ]
    widths = [max(len(row[i]) for row in cells) for i in range(len(table.columns))]
    if width:
        widths = _fitted(widths, width)
    numeric = [any(_is_number(row[i]) for row in table.rows) for i in range(len(table.columns))]
    # One huge cell must not pad every other row to its size.
    pads = [min(size, 200) for size in widths]

    def line(row: list[str]) -> str:
        parts = []
        for cell, size, pad, right in zip(row, widths, pads, numeric, strict=True):
            shown = cell if len(cell) <= size else one_line(cell, size)
            parts.append(shown.rjust(pad) if right else shown.ljust(pad))
        return "  ".join(parts).rstrip() + "\n"

    return line(cells[0]) + line(["-" * pad for pad in pads]) + "".join(map(line, cells[1:]))


def as_json(table: Table) -> str:
    rows = ",\n".join(json.dumps(_jsonable(row)) for row in table.dicts())
    return f"[\n{rows}\n]\n" if rows else "[]\n"


def as_csv(table: Table) -> str:
    def field(value: Any) -> str:
        text = "" if value is None else _text(value)
        # A leading apostrophe makes a spreadsheet show the text and not evaluate it.
        return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text

    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(field, row) for row in (table.columns, *table.rows))
    return buffer.getvalue()


def as_markdown(table: Table) -> str:
    def line(row: Any) -> str:
        texts = (_MARKDOWN.sub(r"\\\g<0>", printable(_cell(value))) for value in row)
        return "| " + " | ".join(text.replace("\n", "<br>") for text in texts) + " |\n"

    rule = "|" + "---|" * len(table.columns) + "\n"
    return line(table.columns) + rule + "".join(map(line, table.rows))


WRITERS: dict[str, Callable[[Table], str]] = {
    "table": as_table,
    "json": as_json,
    "csv": as_csv,
    "markdown": as_markdown,
}


def print_table(table: Table, format_name: str = "table") -> None:
    if not sys.stdout.isatty():
        sys.stdout.write(WRITERS[format_name](table))
    elif format_name == "table":
        sys.stdout.write(as_table(table, shutil.get_terminal_size().columns))
    else:
        sys.stdout.write(printable(WRITERS[format_name](table)))
    sys.stdout.flush()


def _fitted(widths: list[int], room: int) -> list[int]:
    """Narrow the widest columns equally until the table fits, but never cut an id."""
    limit = min(max(widths), room)
    while limit > _NARROWEST and sum(min(size, limit) + 2 for size in widths) - 2 > room:
        limit -= 1
    return [min(size, limit) for size in widths]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    return repr(float(f"{value:.10g}")) if isinstance(value, float) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(_jsonable(value), ensure_ascii=False)
    return str(value)


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)
