"""The records of a JSON, JSON Lines, CSV or Parquet file. Large files are streamed."""

from __future__ import annotations

import csv
import glob
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from traceminer.readers.files import decoding, jsontext, limits
from traceminer.readers.files.jsontext import Report
from traceminer.readers.logfile import LogFile
from traceminer.readers.tables.fields import USUAL_NAMES
from traceminer.readers.tables.paths import Row, plain
from traceminer.readers.values import as_dicts

STREAMED_BYTES = 32 * limits.MIB  # a larger file is not held in memory, and must be UTF-8
_MAX_CSV_ROW = 16 * limits.MIB
_ROWS_AT_ONCE = 2048
_NO_VALUE = ["", "NA", "N/A", "NaN", "nan", "None", "null", "NULL"]
_TOTAL = re.compile(r"(?i)\s*(?:(?:grand )?totals?|average|overall):?\s*")
_DECIMAL_COMMA = re.compile(r"-?\d[\d. \u00a0\u202f]*,\d+")


def kind_of(log: LogFile) -> str | None:
    """`parquet`, `csv` or `json`, by the file's name and first bytes; None for any other file."""
    name = log.name.lower()
    if log.head.startswith("PAR1"):
        return "parquet"
    if re.search(r"\.[ct]sv\b", name) and log.head.strip():
        return "csv"
    is_data = re.search(r"\.(?:json|jsonl|ndjson)\b", name) or log.head.startswith(('{"', "[{"))
    return "json" if is_data and log.looks_like_json else None


def records(log: LogFile, report: Report) -> Iterator[Row]:
    """Each top-level record. `report` is told of those that are broken."""
    kind = kind_of(log)
    if kind == "json":
        return _json_records(log, report)
    return _csv_records(log, report) if kind == "csv" else _parquet_records(log)


def _json_records(log: LogFile, report: Report) -> Iterator[Row]:
    lines = ".jsonl" in log.name.lower() or jsontext.is_one_to_a_line(log.head.encode())
    if lines and log.is_larger_than(STREAMED_BYTES):
        values = _streamed_lines(log, report)
    elif lines or log.is_json_lines:
        values = log.json_values(report)
    else:
        yield from map(Row, as_dicts(log.json(report)))
        return
    for line, value in values:
        if not isinstance(value, dict | list):
            report("not a JSON object", line)
        yield from (Row(record, line) for record in as_dicts(value))


def _streamed_lines(log: LogFile, report: Report) -> Iterator[tuple[int, Any]]:
    """Each value of a large JSON Lines file with its line number, read a chunk at a time."""
    before = 0

    def report_here(cause: str, line: int | None) -> None:
        report(cause, before + (line or 1))

    with log.open() as stream:
        while chunk := stream.read(4 * limits.MIB):
            chunk += stream.readline(limits.MAX_FILE_BYTES)
            for line, value in jsontext.records(decoding.to_utf8(chunk), report_here):
                yield before + line, value
            before += chunk.count(b"\n")


def _csv_header(log: LogFile) -> tuple[int, str, list[str]]:
    """The number of lines up to the first row, the separator, and the columns' names.

    Titles may come first, so the header is the first line with the most usual names in it.
    """
    headers = []
    for number, line in enumerate(re.split(r"\r*\n|\r", log.head, maxsplit=20)[:20], 1):
        separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", line).count)
        cells = csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True)
        names = [name.strip() for name in next(cells, [])]
        if sum(map(bool, names)) > 1 and not line.startswith("# "):
            headers.append((number, separator, names))
    return max(headers, key=lambda header: _usual_names(header[2]), default=(1, ",", ["only"]))


def _usual_names(names: list[str]) -> int:
    """How many column names are known ones. A single one counts as 0, as it may be a value."""
    found = len({plain(name.rpartition(".")[2]) for name in names} & USUAL_NAMES)
    return found if found > 1 else 0


def _csv_records(log: LogFile, report: Report) -> Iterator[Row]:
    skipped, separator, names = _csv_header(log)
    if twice := sorted(
        {name for name in names if names.count(name) > 1 and plain(name) in USUAL_NAMES}
    ):
        raise limits.Unreadable(f"it has two columns named {twice[0]}")
    columns = {f"c{position}": "VARCHAR" for position in range(len(names))}
    sql = f"""FROM read_csv(
        ?, delim = ?, skip = {skipped}, columns = {columns}, nullstr = {_NO_VALUE}, header = false,
        auto_detect = false, quote = '"', escape = '"', store_rejects = true,
        compression = 'none', max_line_size = {_MAX_CSV_ROW}, buffer_size = {2 * _MAX_CSV_ROW})"""
    with _engine(log, as_text=True) as (connection, file):
        result = connection.execute(sql, [file, separator])
        is_empty = True
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            is_empty = False
            for cells in filter(any, rows):
                if _TOTAL.fullmatch(cells[0] or "") and not any(map(_has_words, cells[1:])):
                    report("a row of totals", None)
                    continue
                values = (None if cell and cell.strip() in _NO_VALUE else cell for cell in cells)
                if separator == ";":
                    values = (_with_decimal_point(cell) for cell in values)
                yield Row(dict(zip(names, values, strict=True)))
        rejected = "SELECT line, min(error_type::VARCHAR) FROM reject_errors GROUP BY 1 ORDER BY 1"
        for line, error in connection.execute(rejected).fetchall():
            if is_empty and _usual_names(names):
                raise limits.Unreadable(f"no row fits the header: {error.lower()} on line {line}")
            report(f"a broken row: {error.lower()}", line)


def _has_words(cell: str | None) -> bool:
    return any(map(str.isalpha, cell or ""))


def _with_decimal_point(cell: str | None) -> str | None:
    """Where a semicolon separates the columns, a comma in a number is its decimal point."""
    if cell and _DECIMAL_COMMA.fullmatch(cell):
        return re.sub(r"[.\s]", "", cell).replace(",", ".")
    return cell


def _parquet_records(log: LogFile) -> Iterator[Row]:
    with _engine(log, as_text=False) as (connection, file):
        # As JSON, dates, decimals and nested values become what the other formats hold.
        sql = "SELECT to_json(t) FROM read_parquet(?, hive_partitioning = false) t"
        result = connection.execute(sql, [file])
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            yield from (Row(jsontext.loads(text)) for (text,) in rows)


@contextmanager
def _engine(log: LogFile, as_text: bool) -> Iterator[tuple[Any, str]]:
    """A DuckDB connection, and a path at which it can read the file's plain bytes."""
    import duckdb

    with (
        tempfile.TemporaryDirectory(prefix="traceminer-") as folder,
        duckdb.connect(config={"threads": 1, "temp_directory": folder}) as connection,
    ):
        file = Path(folder, "table")
        if as_text and not log.is_larger_than(STREAMED_BYTES):
            file.write_bytes(re.sub(r"\r+\n?", "\n", log.text()).encode(errors="replace"))
        elif as_text:  # DuckDB takes only one kind of line ending in a file
            with log.open() as stream, file.open("w", encoding="utf-8") as text:
                shutil.copyfileobj(io.TextIOWrapper(stream, "utf-8-sig", "replace"), text)
        elif log.disk_path:
            file = log.disk_path
        else:
            with log.open() as stream, file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            yield connection, glob.escape(str(file))
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].replace(str(file), log.name)
            raise limits.Unreadable(f"the table is cut or damaged: {cause}") from None
