"""Find and mend formatting slips: fences, prose or escaping around otherwise valid source."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from traceminer.core.source.entry import defined_entry, defines
from traceminer.core.source.fences import PYTHON_LABELS, fenced_blocks, find_fences
from traceminer.core.source.syntax import is_python, parse

MAX_TRIES = 8  # each costs a parse

_FIRST_CODE = re.compile(r"^(?:import [\w.]++(?:$|[,;\r]| as | *+#)|from [\w.]++ import )", re.M)
_LABEL = re.compile(r"\s*+(?:python3?|py)[ \t\r]*+\n")
_TAG = re.compile(r"</?[A-Za-z|][\w:|.-]*+(?: [^<>\n]{0,80})?>|\]\]>")
_SENTENCE = re.compile(r"(?:[-*>]++ ?|\d++\. )?[*`]*+[A-Za-z][\w'\u2019*`,:-]*+(?: [^\s=]++){2}")
_STATEMENT = re.compile(
    r"(?:import|from|def|class|return|if|elif|for|while|with|assert|raise|del|except|async)\b"
)


@dataclass(frozen=True, slots=True)
class Slip:
    """A mended source, with what was wrong."""

    mended: str
    cause: str
    words: str
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Wrapped:
    """Source in `code[start:end]`, with something else around it."""

    start: int
    end: int
    cause: str
    words: str


def find_slip(code: str) -> Slip | None:
    """The slip in `code`, if mending it gives Python that parses."""
    parsed = parse(code)
    if parsed.error is None and not (parsed.tree and _LABEL.match(code)):
        return None
    for slip in _mendings(code):
        if is_python(slip.mended) and _keeps_model(code, slip.mended) and parse(slip.mended).tree:
            return slip
    return None


def wrappings(code: str) -> Iterator[Wrapped]:
    """The ways in which `code` could be source with a fence, a tag or prose around it."""
    fences = find_fences(code)
    starts = [0, *(fence.end + 1 for fence in fences)]
    ends = [*(fence.start for fence in fences), len(code)]
    if fences:
        # The outermost fences come first: those between them may be inside a string.
        spans = [(0, ends[-2]), (starts[1], ends[-2]), (starts[1], len(code))]
        spans += reversed(list(zip(starts, ends, strict=True)))
        tried = 0
        for start, end in dict.fromkeys(spans):
            if start < end and is_python(code[start:end]) and tried < MAX_TRIES:
                tried += 1
                if _keeps_model(code, code[start:end]):
                    yield _fenced(code, start, end)
        return
    first = _FIRST_CODE.search(code, code.rfind("</think>") + 1)
    if label := _LABEL.match(code):
        yield Wrapped(label.end(), len(code), "language_label", "a fence's language label")
        return
    tag = _TAG.match(code)
    start = tag.end() if tag else 0
    if first and _is_prose(code[: first.start()]):
        start = first.start()
    end = _end_of_code(code, start)
    for span in dict.fromkeys([(start, len(code)), (0, end), (start, end)]):
        if outside := (code[: span[0]] + code[span[1] :]).strip():
            if _TAG.match(outside):
                yield Wrapped(*span, "markup_tag", "a markup tag around the code")
            else:
                yield Wrapped(*span, "prose", "prose around the code")


def _mendings(code: str) -> Iterator[Slip]:
    """Candidate repairs of `code`, not yet checked to parse."""
    for wrapped in wrappings(code):
        body = code[wrapped.start : wrapped.end].rstrip(" \t")
        first_stray = len(code) - len(code.lstrip())
        if first_stray >= wrapped.start:
            first_stray = len(code) - len(code[wrapped.end :].lstrip())
        yield Slip(body, wrapped.cause, wrapped.words, code.count("\n", 0, first_stray) + 1)
    blocks = [block.text for block in fenced_blocks(code) if block.label in PYTHON_LABELS]
    if len(blocks) > 1:
        yield Slip("\n".join(blocks), "fence", "source split over several Markdown fences")
    if code.lstrip("\r\n").startswith((" ", "\t")):
        yield Slip(textwrap.dedent(code), "indented_source", "the whole source is indented", 1)
    if "\\n" in code and "\n" not in code.strip():
        for quoted in (code.strip(), f'"{code.strip()}"'):
            if unescaped := _json_string(quoted):
                yield Slip(unescaped, "escaped_source", "line breaks escaped twice", 1)


def _fenced(code: str, start: int, end: int) -> Wrapped:
    """Describe `code[start:end]` by the fences and text that lie outside it."""
    outside = (code[:start] + "\n" + code[end:]).splitlines()
    if any(line.strip() and not line.lstrip().startswith("```") for line in outside):
        return Wrapped(start, end, "fence_and_prose", "a Markdown fence and text around the code")
    if start and end < len(code):
        return Wrapped(start, end, "fence", "Markdown fences around the code")
    if start:
        return Wrapped(start, end, "leading_fence", "a Markdown fence before the code")
    return Wrapped(start, end, "trailing_fence", "a Markdown fence after the code")


def _keeps_model(code: str, mended: str) -> bool:
    """Whether the mended source still has the entry point and the imports."""
    if (entry := defined_entry(code)) and not defines(mended, entry):
        return False
    return "import " in mended or not _FIRST_CODE.search(code)


def _is_prose(text: str) -> bool:
    lines = (line.strip() for line in text.splitlines())
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return _is_prose_line(first)


def _is_prose_line(line: str) -> bool:
    if _TAG.match(line):
        return True
    return bool(_SENTENCE.match(line)) and not _STATEMENT.match(line) and " = " not in line


def _end_of_code(code: str, start: int) -> int:
    """Where the first unindented sentence or tag after the last definition begins."""
    position = max(code.rfind("def "), code.rfind("\nclass ") + 1, start)
    for line in code[position:].splitlines(keepends=True):
        if _is_prose_line(line):
            return position
        position += len(line)
    closing = code.rfind("</", start)
    return closing if closing > 0 and _TAG.fullmatch(code[closing:].rstrip()) else len(code)


def _json_string(quoted: str) -> str | None:
    try:
        value = json.loads(quoted, strict=False) if quoted.startswith('"') else None
    except ValueError:
        return None
    return value if isinstance(value, str) else None
