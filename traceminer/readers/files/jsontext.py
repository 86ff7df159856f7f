"""JSON documents and JSON Lines, read through ordinary damage in linear time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import orjson

from traceminer.readers.files import limits
from traceminer.readers.files.decoding import decode, plain_spaces

Report = Callable[[str, int | None], None]  # takes a cause and a line number

_DOCUMENT_START = re.compile(r'^[ \t]*+(?=\{\s*+["}]|\[\s*+[\[{\]])', re.M)
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.S)
_SPACE = re.compile(r"\s*")
_BLANK_LINES = re.compile(rb"\s*\n")
_MENDING_TRIES = 4
_OPENING = 32  # characters, enough to tell a document from the records inside it


def loads(data: bytes | str) -> Any:
    """Parse one value. Accepts NaN, lone surrogates and bad bytes; raises ValueError."""
    try:
        return orjson.loads(data)
    except ValueError:
        text = data if isinstance(data, str) else decode(data)
    try:
        return _whole_value(text)
    except ValueError:
        if (plain := plain_spaces(text)) == text:
            raise
        return _whole_value(plain)


def dumps(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def document(data: bytes, report: Report) -> tuple[Any, bool]:
    """The value in a file, and whether it is whole. A cut file gives what precedes the cut."""
    try:
        return loads(data), True
    except ValueError:
        text = plain_spaces(decode(data))
    found = _DOCUMENT_START.search(text)
    if not found:
        raise limits.Unreadable("not JSON")
    if text[: found.start()].strip():
        report("text before the JSON", 1)
    return _mended(text, found.end(), report)


def records(data: bytes, report: Report) -> Iterator[tuple[int, Any]]:
    """Each value of a JSON Lines file with its line number. Indented records are read too."""
    if is_indented(data):
        yield from _indented_records(plain_spaces(decode(data)), report)
        return
    broken = 0
    for number, line in _lines(data):
        try:
            values = [orjson.loads(line)]
        except ValueError:
            values = _damaged_line(line, number, report)
            broken += not values
            if broken > limits.MAX_BROKEN_LINES:
                cause = f"more than the limit of {limits.MAX_BROKEN_LINES:,} lines are not JSON"
                raise limits.PastLimit(cause) from None
        for value in values:
            yield number, value


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number. A run of blank lines is passed in one step."""
    stream, number, count = BytesIO(data), 0, 0
    for line in stream:
        number += 1
        if not line.isspace():
            if (count := count + 1) > limits.MAX_LINES:
                raise limits.too_many_lines()
            yield number, line
        elif blank := _BLANK_LINES.match(data, stream.tell()):
            number += data.count(b"\n", *blank.span())
            stream.seek(blank.end())


def is_one_to_a_line(data: bytes) -> bool:
    """Whether the first value is an object that ends on its line, and another follows."""
    openings = (found[0] for found in re.finditer(rb"^[\[{].*", data, re.M))
    first = next(openings, b"")
    return first.startswith(b"{") and first[-8:].rstrip().endswith(b"}") and any(openings)


def is_indented(data: bytes) -> bool:
    """Whether the first value spans several lines, and no line is a record of its own."""
    head = data[: limits.HEAD_BYTES]
    if head.startswith(b'{"'):
        return False
    opening = re.search(rb"^[\[{][ \t\r]*$", head, re.M)
    return opening is not None and not re.search(rb'^\{ ?".*\}[ \t\r]*$', head, re.M)


def _value_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and the position after it."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except RecursionError:
        raise limits.too_deep() from None


def _skip_space(text: str, start: int) -> int:
    found = _SPACE.match(text, start)
    return found.end() if found else start


def _whole_value(text: str) -> Any:
    """Parse `text` as exactly one JSON value; raise ValueError if anything follows it."""
    value, end = _value_at(text, _skip_space(text, 0))
    if text[end:].strip():
        raise ValueError("text after the value")
    return value


def _damaged_line(line: bytes, number: int, report: Report) -> list[Any]:
    """The whole records in a line that is not valid JSON. The rest of the line is reported."""
    if b"{" not in line:
        if plain_spaces(decode(line)).strip() not in ("", "[", "]"):
            report("not JSON", number)
        return []
    try:
        return [loads(line)]
    except limits.PastLimit as error:
        report(str(error), number)
        return []
    except ValueError:
        text = plain_spaces(decode(line)).strip()
    values, start = [], 0
    try:
        while text.startswith("{", start):  # whole records with no line break between them
            value, end = _value_at(text, start)
            values.append(value)
            start = _skip_space(text, end)
    except (ValueError, limits.PastLimit):
        pass
    rest = text[start:]
    if rest in ("", ","):  # a comma follows a record in a list that has one to a line
        return values
    last = _last_record(rest)
    if last is not None:
        report("a cut record, followed by a whole one", number)
        return [*values, last]
    report("a cut or broken JSON record" if rest.startswith("{") else "not JSON", number)
    return values


def _last_record(text: str) -> Any:
    """The object that ends `text`, found by matching brackets from the end."""
    if not text.endswith("}"):
        return None
    depth, backwards = 0, text[::-1]
    # Read backwards, a quote is escaped when an odd number of backslashes follows it.
    for token in re.finditer(r'"(?:[^"]++|"(?=\\(?:\\\\)*+(?!\\)))*+"?|[{}]', backwards):
        depth += {"}": 1, "{": -1}.get(token[0], 0)
        if not depth:
            try:
                return _whole_value(text[len(text) - token.end() :])
            except (ValueError, limits.PastLimit):
                return None
    return None


def _indented_records(text: str, report: Report) -> Iterator[tuple[int, Any]]:
    """Each value of a file of pretty-printed JSON values, with the number of its first line."""
    starts = [found.start() for found in re.finditer(r"^[\[{]", text, re.M)]
    if not re.search(r"^[ \t]", text, re.M):  # the indentation is gone: one document
        starts = starts[:1]
    number = text.count("\n", 0, starts[0]) + 1 if starts else 1
    if starts and text[: starts[0]].strip():
        report("text before the JSON", 1)
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):

        def report_here(cause: str, line: int | None, first: int = number) -> None:
            report(cause, first + (line or 1) - 1)

        try:
            yield number, _mended(text[start:end], 0, report_here)[0]
        except limits.Unreadable as error:
            report(str(error), number)
        number += text.count("\n", start, end)


def _mended(text: str, start: int, report: Report) -> tuple[Any, bool]:
    """Parse after dropping a few broken lines, or else up to the first; also say if it is whole."""
    first_error: json.JSONDecodeError | None = None
    attempt, dropped = text, list[int]()
    for _ in range(_MENDING_TRIES):
        try:
            value, end = _value_at(attempt, start)
        except json.JSONDecodeError as error:
            first_error = first_error or error
            before, after = attempt.rfind("\n", 0, error.pos), attempt.find("\n", error.pos)
            if before < start or after < 0 or attempt[before:after].rstrip(", \r")[-1:] in "[]{}":
                break
            attempt = attempt[: before + 1] + attempt[after:]
            dropped.append(error.lineno)
            continue
        rest = attempt[end:].strip()
        if rest.startswith((",", "}", "]")) and first_error:
            break
        for number in dropped:
            report("a broken line of JSON", number)
        if rest:
            report("text after the JSON", attempt.count("\n", 0, _skip_space(attempt, end)) + 1)
        return value, True
    assert first_error is not None
    if (rewritten := _written_again(text, start)) is not None:
        report("a cut record, followed by a whole one", first_error.lineno)
        return rewritten, True
    try:
        value = _whole_value(_closed(text[start : first_error.pos]))
    except ValueError:
        cause = f"broken JSON at line {first_error.lineno}: {first_error.msg}"
        raise limits.Unreadable(cause) from None
    report("the JSON is cut or broken here; the rest is left out", first_error.lineno)
    return value, False


def _written_again(text: str, start: int) -> Any:
    """The whole document at the end of `text`, if a writer was cut off and then started again."""
    again = text.rfind(text[start : start + _OPENING], start + 1)
    try:
        return _whole_value(text[again:]) if again > 0 else None
    except ValueError:
        return None


def _closed(prefix: str) -> str:
    """End a cut document after its last whole top-level member, or element of an outer list.

    Half a turn or half a verdict could be misread, so nothing deeper is kept.
    """
    closers: list[str] = []
    lists, end, ending = 0, 0, ""
    for token in _STRUCTURE.finditer(prefix):
        mark, position = token[0], token.end()
        if mark in ("{", "["):
            closers.append("}" if mark == "{" else "]")
            lists += mark == "["
        elif mark in ("}", "]") and closers:
            lists -= closers.pop() == "]"
        elif mark == ",":
            position -= 1
        else:
            continue
        in_outer_list = lists == 1 and closers[-1:] == ["]"]
        if (len(closers) == 1 or in_outer_list) and len(closers) < 8:
            end, ending = position, "".join(reversed(closers))
    return prefix[:end] + ending
