"""The records of a JSON, JSON Lines, CSV or Parquet file. Large files are streamed."""

from __future__ import annotations

import csv
import glob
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
from traceminer.readers.tables.paths import Row
from traceminer.readers.values import as_dicts

STREAMED_BYTES = 32 * limits.MIB  # a larger file is not held in memory, and must be UTF-8
_MAX_CSV_ROW = 16 * limits.MIB
_ROWS_AT_ONCE = 2048
_NO_VALUE = ["", "NA", "N/A", "NaN", "nan", "None", "null", "NULL"]
_BEFORE_THE_HEADER = re.compile(r"(?:(?:sep=.|#.*|[ \t,;]*)\r?\n)*")


def kind_of(log: LogFile) -> str | None:
    name = log.name.lower()
    if log.head.startswith("PAR1"):
        return "parquet"
    if re.search(r"\.[ct]sv\b", name):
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
    before = 0

    def report_here(cause: str, line: int | None) -> None:
        report(cause, before + (line or 1))

    with log.open() as stream:
        while chunk := stream.read(4 * limits.MIB):
            chunk += stream.readline(limits.MAX_FILE_BYTES)
            for line, value in jsontext.records(decoding.to_utf8(chunk), report_here):
                yield before + line, value
            before += chunk.count(b"\n")


def csv_header(log: LogFile) -> tuple[int, str, list[str]]:
    """The number of lines up to the first row, the separator, and the columns' names."""
    head = re.sub(r"\r\n?", "\n", log.head)
    preamble = _BEFORE_THE_HEADER.match(head)
    start = preamble.end() if preamble else 0
    header = head[start:].partition("\n")[0][: csv.field_size_limit()]
    separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", header).count)
    names = next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])
    return head.count("\n", 0, start) + 1, separator, [name.strip() for name in names]


def _csv_records(log: LogFile, report: Report) -> Iterator[Row]:
    skipped, separator, names = csv_header(log)
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise limits.Unreadable(f"it has two columns named {twice[0]}")
    # Where a semicolon separates the columns, a comma in a number is its decimal point.
    cell = r"regexp_replace(COLUMNS(*), '^(-?\d+),(\d+)$', '\1.\2')" if separator == ";" else "*"
    columns = {f"c{position}": "VARCHAR" for position in range(len(names))}
    sql = f"""SELECT {cell} FROM read_csv(
        ?, delim = ?, skip = {skipped}, columns = {columns}, nullstr = {_NO_VALUE}, header = false,
        auto_detect = false, quote = '"', escape = '"', store_rejects = true,
        compression = 'none', max_line_size = {_MAX_CSV_ROW}, buffer_size = {2 * _MAX_CSV_ROW})"""
    with _engine(log, as_text=True) as (connection, file):
        result = connection.execute(sql, [file, separator])
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            yield from (Row(dict(zip(names, row, strict=True))) for row in rows if any(row))
        rejected = "SELECT line, min(error_type::VARCHAR) FROM reject_errors GROUP BY 1 ORDER BY 1"
        for line, error in connection.execute(rejected).fetchall():
            report(f"a broken row: {error.lower()}", line)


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
