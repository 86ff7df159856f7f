"""Map a compiler's or Python's diagnostic to a line of the kernel's own source."""

from __future__ import annotations

import re

from traceminer.core.source.extensions import Extension, Unit, extensions_of
from traceminer.core.source.syntax import MAX_SOURCE_CHARS, is_python, source_lines
from traceminer.kernels.literals import line_in_source
from traceminer.kernels.tracebacks import python_line, triton_line

MAX_DIAGNOSTIC_CHARS = 200_000

# Lines that load_inline puts before the kernel's own. torch 2.x adds three to cuda.cu.
_PREPENDED = {"main.cpp": 1, "cuda.cu": 3}

_NATIVE = re.compile(r"\.(?:cu|cpp|cc|cuh|hip)(?:\((\d{1,7})\)|:(\d{1,7})(?::\d++)?): ?([^\n]*+)")
_FILE_NAME = re.compile(r"[\w.-]++\Z")
_ERROR = re.compile(r"(?:fatal |catastrophic )?error\b")
_LEADS_THERE = re.compile(r" *+required from here|note: in expansion of macro")
_GUTTER = re.compile(r" *+\d++ \| ")
_QUOTED = re.compile(r"[\"'\u2018]([A-Za-z_]\w*+)[\"'\u2019]")
_BINDING = re.compile(r'm\.def\("(\w++)", (?:torch::wrap_pybind_function\()?\1\b')


def locate(code: str, diagnostic: str) -> int | None:
    """The line of `code`, from 1, that `diagnostic` is about; None when unsure."""
    if len(code) > MAX_SOURCE_CHARS:
        return None
    text = diagnostic[:MAX_DIAGNOSTIC_CHARS]
    places = list(_NATIVE.finditer(text))
    errors = [place for place in places if _ERROR.match(place[3])]
    # An error inside a header is the fault of the line that led there.
    leads = [place for place in places if _LEADS_THERE.match(place[3])]
    if errors or leads:
        lines = (_native_line(code, text, place) for place in errors[:1] + leads[:1])
        return next(filter(None, lines), None)
    return triton_line(code, text) or python_line(code, text)


def _native_line(code: str, text: str, place: re.Match[str]) -> int | None:
    """The line of `code` for one location in a C++ or CUDA compiler's output."""
    stem = _FILE_NAME.search(text[max(0, place.start() - 100) : place.start()])
    file = (stem[0] if stem else "") + re.split(r"[(:]", place[0], maxsplit=1)[0]
    number = int(place[1] or place[2])
    echo = _echo(text[place.end() : place.end() + 4000])
    lines = source_lines(code)
    if not is_python(code):
        return _confirmed(lines, number, echo) if echo else _within(lines, number)

    extensions = extensions_of(code)
    if binding := _BINDING.search(echo or ""):
        for name in (name for extension in extensions for name in extension.functions):
            if name.value == binding[1]:
                return name.lineno
    found = {
        line
        for extension in (extensions if file in _PREPENDED else ())
        if (line := _extension_line(code, extension, file, number, echo, place[3]))
    }
    if len(found) == 1:
        return found.pop()
    return _only_line(lines, echo) if echo else None


def _extension_line(
    code: str, extension: Extension, file: str, number: int, echo: str | None, message: str
) -> int | None:
    """The line of `code` that became line `number` of the generated main.cpp or cuda.cu."""
    unit = extension.cpp if file == "main.cpp" else extension.cuda
    if unit is None or not unit.text:
        return None
    lines = unit.text.split("\n")
    usual = 0 if extension.option("no_implicit_headers") else _PREPENDED[file]
    names = _QUOTED.findall(message)
    if file == "main.cpp" and number - usual > len(lines):  # in the bindings that torch wrote
        if "PyInit_" in message and "PYBIND11_MODULE" in unit.text:
            return line_in_source(code, unit, unit.text.index("PYBIND11_MODULE"))
        return next((name.lineno for name in extension.functions if name.value in names), None)
    for prepended in (usual, *range(6)):
        index = number - prepended - 1
        if not 0 <= index < len(lines) or not lines[index].strip():
            continue
        if echo:
            fits = _squeezed(lines[index]) == _squeezed(echo)
        else:
            fits = any(name in lines[index] for name in names)
        if fits:
            return _source_line(code, unit, lines, index)
    # nvcc echoes a line after expanding its macros, so only the number is left to go by.
    index = number - usual - 1
    expanded = echo is None or "#define" in unit.text or _shares_start(lines, index, echo)
    if expanded and 0 <= index < len(lines) and lines[index].strip() and (echo or not names):
        return _source_line(code, unit, lines, index)
    return None


def _shares_start(lines: list[str], index: int, echo: str) -> bool:
    return 0 <= index < len(lines) and _squeezed(lines[index])[:8] == _squeezed(echo)[:8]


def _source_line(code: str, unit: Unit, lines: list[str], index: int) -> int | None:
    """The line of `code` that holds line `index` (from 0) of the unit's text."""
    return line_in_source(code, unit, sum(map(len, lines[:index])) + index)


def _echo(after: str) -> str | None:
    """The source line that a compiler prints under its message, above a caret."""
    following = after.split("\n", 6)[1:6]
    for line, below in zip(following, [*following[1:], ""], strict=False):
        if _NATIVE.search(line):
            break
        if gutter := _GUTTER.match(line):
            return line[gutter.end() :].strip() or None
        if below.strip() == "^":
            return line.strip() or None
    return None


def _confirmed(lines: list[str], number: int, echo: str) -> int | None:
    """`number` if that line matches the echoed source, else the only line that does."""
    return number if _is_line(lines, number, echo) else _only_line(lines, echo)


def _is_line(lines: list[str], number: int, echo: str) -> bool:
    return 1 <= number <= len(lines) and _squeezed(lines[number - 1]) == _squeezed(echo)


def _within(lines: list[str], number: int) -> int | None:
    return number if 1 <= number <= len(lines) else None


def _only_line(lines: list[str], echo: str) -> int | None:
    """The number of the line that matches the echoed source, if exactly one does."""
    wanted = _squeezed(echo)
    word = next(iter(re.findall(r"\w++", echo.partition("//")[0])), "")
    likely = ((number, line) for number, line in enumerate(lines, 1) if word in line)
    found = [number for number, line in likely if _squeezed(line) == wanted]
    return found[0] if wanted and len(found) == 1 else None


def _squeezed(line: str) -> str:
    """The line without whitespace and its `//` comment, which compilers change in an echo."""
    return "".join(line.partition("//")[0].split())
