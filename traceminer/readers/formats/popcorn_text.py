"""Text copied from PopcornBench's pages. It starts and stops anywhere, and labels are glued on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from traceminer.core.errors.outcome import tool_named_in
from traceminer.core.model import KernelFile, Transcript, Turn
from traceminer.readers import popcorn
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.files.decoding import plain_spaces
from traceminer.readers.logfile import LogFile

# Arrows and dots are matched loosely, since a change of encoding spoils them.
_MARKER = re.compile(
    r"""^[ \t]*+(?:[▶▼►▸▾][ ]?)?(?:
      (?P<folded>turn[ ](?P<folded_number>\d{1,6})[ ]\S{1,2}[ ].{0,20}\d[ ]tool[ ]call\(s\).*)
    | (?P<turn>(?i:turn)[ ](?P<digits>\d{1,12}+)(?P<gap>\s{0,8})
        (?P<header>(?:[\d.]{1,12}s[ ]turn\b|llm[ ]latency:).*(?:\n\s{0,4}\W{0,3}FINAL$)?))
    | (?P<call>call[ ](?:→|->|[?\ufffd]{1,3}|â\S{1,2})[ ](?P<called>[\w.-]+))
    | (?P<result>result[ ](?:←|<-|[?\ufffd]{1,3}|â\S{1,2})[ ]
        (?P<tool>[\w.?-]+)[ ]\((?P<status>ok|fail)\))
    | (?P<bare_call>(?:call|CALL)\s?(?P<bare_called>[a-z]\w+)(?=[ \t]*\n\s{0,8}\{))
    | (?P<bare_result>(?P<bare_status>ok|fail|OK|FAIL)\s?(?P<bare_tool>[a-z]\w+)
        (?=\s{1,8}(?P=bare_tool)[ ](?:PASSED|FAILED)))
    | (?P<reasoning>reasoning|REASONING)
    | (?P<final>final[ ]submitted[ ]kernel[ ]\(.*)
    | (?P<reference>reference[ ]PyTorch[ ]source\b.*)
    | (?P<title>L\d{1,3}[ ]\S{1,2}[ ]problem[ ]\d{1,9})
    )[ \t]*$
    | ^(?P<assistant>(?:assistant|ASSISTANT)(?![s'_.,:)]|[ ][a-z=]))
    | ^(?P<feedback>feedback[ \n]?(?=LLM[ ]call))""",
    re.M | re.X,
)
_TELLING = ("turn", "folded", "call", "result", "bare_result")
_FACTS = ("model", "backend", "started", "wall clock", "runtime", "ref runtime")
_OUTCOME = re.compile(
    r"^[ \t]*(correct|incorrect|compile_fail|timeout|error|in_progress)\s*(\d\S*)$", re.M
)


@dataclass(slots=True)
class _Page:
    builder: TranscriptBuilder = field(default_factory=TranscriptBuilder)
    facts: dict[str, str] = field(default_factory=dict)
    final: KernelFile | None = None
    folded: Turn | None = None  # a turn whose summary has been read, and its header not yet
    spaced: bool = False  # some text has its runs of spaces
    collapsed: bool = False  # a call shows that they were lost


def matches(log: LogFile) -> bool:
    if not any(word in log.head for word in ("turn", "TURN", "call", "result", "PASSED", "FAILED")):
        return False
    return any(
        found.lastgroup in _TELLING or (found["bare_call"] and '"kernel_code"' in log.head)
        for found in _MARKER.finditer(plain_spaces(log.head))
    )


def read(log: LogFile) -> Iterator[Transcript]:
    text = _single_spaced(plain_spaces(log.text()))
    markers, page = _markers(text), _Page()
    if markers:
        _read_opening(text[: markers[0].start()], markers[0], page, log)
    ends = [marker.start() for marker in markers[1:]]
    for marker, end in zip(markers, [*ends, len(text)], strict=False):
        if _starts_another_run(marker, page):
            yield _finish(page)
            page = _Page()
        _add(marker, text[marker.end() : end].removeprefix("\n").rstrip(), page)
    if not page.builder.is_empty:
        yield _finish(page)


def _single_spaced(text: str) -> str:
    """Undo a blank line after every line."""
    body = text.strip("\n")
    return body.replace("\n\n", "\n") if "\n" not in body.replace("\n\n", "") else text


def _markers(text: str) -> list[re.Match[str]]:
    """The markers, less a label that repeats its summary and words that only look like one."""
    markers: list[re.Match[str]] = []
    for found in _MARKER.finditer(text):
        kind, last = found.lastgroup, markers[-1] if markers else None
        before = last.lastgroup if last else None
        repeats = last and kind == f"bare_{before}" and not text[last.end() : found.start()].strip()
        in_output = before in ("result", "bare_result", "final", "reference")
        if not repeats and not (in_output and kind in ("assistant", "reasoning")):
            markers.append(found)
    return markers


def _read_opening(text: str, first: re.Match[str], page: _Page, log: LogFile) -> None:
    """Read the text before the first marker as the end of a cut call, or report it as skipped."""
    tool = first["tool"] or first["bare_tool"]
    if tool and '"kernel_code"' in text:
        _add_call(tool, text[text.rfind("\n", 0, text.index('"kernel_code"')) + 1 :], page)
    elif text.strip():
        log.skip("text before the first turn, call or result", 1)


def _starts_another_run(marker: re.Match[str], page: _Page) -> bool:
    """Whether a marker begins a new run: a title after content, or a turn that is no later."""
    turns = page.builder.transcript.turns
    if marker["title"]:
        return not page.builder.is_empty
    if marker["folded"]:
        return bool(turns) and int(marker["folded_number"]) <= turns[-1].index
    if marker["turn"] and turns:
        number = _turn_number(marker, page)[0]
        return number <= turns[-1].index and not (page.folded and number == page.folded.index)
    return False


def _add(marker: re.Match[str], body: str, page: _Page) -> None:
    """Add the section that `marker` opens, whose text is `body`, to the page."""
    builder, kind = page.builder, marker.lastgroup
    page.spaced = page.spaced or "  " in body
    if kind == "folded":
        page.folded = builder.start_turn(int(marker["folded_number"]))
        popcorn.read_header(marker[0], page.folded)
    elif kind == "turn":
        number, header = _turn_number(marker, page)
        summarised = page.folded if page.folded and page.folded.index == number else None
        popcorn.read_header(f"{header} {body[:200]}", summarised or builder.start_turn(number))
        page.folded = None
    elif kind in ("call", "bare_call"):
        tool = marker["called"] or marker["bare_called"]
        _add_call(tool, _without_label(body, "call", tool), page)
    elif kind in ("result", "bare_result"):
        status = (marker["status"] or marker["bare_status"]).lower()
        tool = marker["tool"] or marker["bare_tool"]
        output = _without_label(body, status, tool)
        step = builder.result(None, output or None, status == "ok", tool or tool_named_in(output))
        step.ok_is_verdict = True
    elif kind in ("reasoning", "assistant"):
        builder.say("reasoning" if kind == "reasoning" else "assistant", body.strip())
    elif kind == "feedback":
        popcorn.add_feedback(builder, body)
    elif kind == "final" and body:
        page.final = _final_kernel(body, marker[0], page.collapsed)
    elif kind == "reference" and re.search(r"\n(?:  |\t)", body):
        builder.transcript.reference = body + "\n"
    elif kind == "title":
        _read_top(marker[0], body, page)


def _final_kernel(code: str, caption: str, collapsed: bool) -> KernelFile:
    """The final kernel, marked as damaged if it lost spaces or its caption's length differs."""
    found = re.search(r"(\d[\d,]{0,12}) chars", caption)
    missing = int(found[1].replace(",", "")) - len(code) if found else 0
    if 0 <= missing <= 4 and not collapsed:  # only its last line breaks are gone
        return KernelFile(code + "\n" * missing, origin="final")
    lost_spaces = collapsed or not re.search(r"\n[ \t]", code)
    return KernelFile(code, origin="final", damage="collapsed" if lost_spaces else "cut")


def _without_label(body: str, label: str, tool: str) -> str:
    """`body` without an opening line that only repeats the label and the tool's name."""
    return re.sub(rf"\A\s*(?i:{label})\s*{re.escape(tool)}[ \t]*(?:\n|\Z)", "", body).strip("\n")


def _add_call(tool: str, body: str, page: _Page) -> None:
    arguments, is_cut = popcorn.page_arguments(body)
    call = page.builder.call(tool, arguments).call
    if isinstance(arguments, dict) and isinstance(arguments.get("kernel_code"), str):
        # The page indents the arguments by two spaces, so an intact copy has a run of them.
        collapsed = "  " not in body
        page.collapsed = page.collapsed or collapsed
        call.code_damage = "cut" if is_cut else "collapsed" if collapsed else None


def _turn_number(marker: re.Match[str], page: _Page) -> tuple[int, str]:
    """The turn's number and the rest of its header. Pasting glues the number to the duration,
    as in `turn 3168.9s`, so the model's and tools' times and the last turn decide the split.
    """
    digits, header = marker["digits"], marker["header"]
    if marker["gap"] or not header.startswith("."):
        return int(digits), header
    parts = Turn(0)
    popcorn.read_header(f"0{header}", parts)
    least = (parts.llm_seconds or 0) + (parts.tool_seconds or 0) - 0.25
    splits = [
        (int(digits[:cut]), digits[cut:])
        for cut in range(1, len(digits))
        if digits[:cut] == str(int(digits[:cut])) and digits[cut:] == str(int(digits[cut:]))
    ] or [(int(digits), "0")]
    possible = [split for split in splits if int(split[1]) + 1 > least] or splits[:1]
    turns = page.builder.transcript.turns
    expected = page.folded.index if page.folded else turns[-1].index + 1 if turns else None
    number, seconds = next((split for split in possible if split[0] == expected), possible[-1])
    return number, seconds + header


def _read_top(title: str, body: str, page: _Page) -> None:
    """Read the top of a page: its title, labelled facts and outcome."""
    transcript = page.builder.transcript
    lines = [line.strip() for line in body[:20_000].split("\n") if line.strip()]
    popcorn.read_title(title, lines[0] if lines else "", transcript)
    for label, value in pairwise(lines):
        if label.lower() in _FACTS:
            page.facts.setdefault(label.lower(), value)
    popcorn.read_facts(page.facts, transcript)
    if found := _OUTCOME.search("\n".join(lines)):
        transcript.outcome, transcript.problem_name = found[1], found[2]


def _finish(page: _Page) -> Transcript:
    page.builder.transcript.whitespace_collapsed = page.collapsed or not page.spaced
    runtimes = popcorn.runtimes_in(page.facts)
    return popcorn.finish(page.builder, page.final, runtimes, whole=False, rank=1)
