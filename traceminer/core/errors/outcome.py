"""Whether a tool's output plainly says that it passed or failed. `matching` says why it failed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from traceminer.core.errors.output import parse_output

_ENDS = 32_000  # a verdict is near the start or the end of an output
_COLOUR = re.compile(r"\x1b\[[\d;]{0,32}[mK]")
_HEADLINE = re.compile(r"\s*+(\w++) (PASSED|FAILED)\b")
_FLAG = (
    r"\b(?:correct(?:ness)?|compiled|compile_ok|allclose|match(?:es)?|passed|success|ok)"
    r"(?: check)?[\"']?\??\s?[:=]\s{0,8}"
)
# Reports of failure that hold no compiler's diagnostic and no exception.
_FAILURE = re.compile(
    r"^Traceback \(most recent call last\)|^ninja: build stopped|^make(?:\[\d+\])?: \*\*\*"
    r"|\b[1-9]\d{0,5} errors? in \d[\d.]*s\b|\bCUDA error: (?!no error)"
    r"|Segmentation fault|\(core dumped\)|ERROR SUMMARY: [1-9]|Output mismatch"
    r"|(?<!\b0 )\b(?:FAIL(?:ED)?\b|INCORRECT|MISMATCH|RUNTIME_ERROR|COMPILE_ERROR)"
    r"(?!\w{0,20}(?: [a-zA-Z]{1,12})? ?[:=] ?0(?![\w./]| ?/| of))"  # as in `FAILED tests: 0`
    r"|(?<!\b0/)\b[1-9]\d{0,5} failed\b|Tensor-likes are not close"
    r"|CUDA out of memory|illegal memory access was|\b[Tt]imed out after \d"
    r"|Error building extension"
    r"|(?i:^(?:exit(?:[ _]code| status)?|rc)[:= ]{1,2}[1-9]\d{0,2}$)"
    r"|(?i:^\W{0,4}(?:correctness |compilation |build |test |verification )+(?:check )?failed\b)"
    r"|(?i:\b(?:status|result|verdict|check)[\"']?: ?[\"']?(?:fail(?:ed|ure)?|incorrect)\b)"
    rf"|(?i:{_FLAG}false\b)",
    re.M,
)
_MEASURE = re.compile(r"\d[\d.e+-]*+\s*+(?:$|\(|PASS|OK)")  # as in `MaxError: 3e-8`
_TALLY = re.compile(r"\b(\d{1,6}) ?/ ?(\d{1,6})\)? (?:\w{1,20} ){0,2}(?:passed|correct)\b")
_COUNTED = re.compile(r"(?i)\b(?:trial|test|case|run|shape|seed|step|check) \(?$")
_CLOSE = r"\ball ?close(?: ?\([^()\n]{0,60}\))?[?:= ]{1,8}"
_PASS = re.compile(
    r"(?i)(?:\b(?-i:PASS)\b|\bpassed\b|^\W{0,4}(?:ok|correct|success)\b|successfully"
    rf"|all close(?![?:= ]{{1,8}}false)|(?:{_FLAG}|{_CLOSE})true\b"
    r"|\b(?:status|result|verdict|check)[\"']?: ?[\"']?(?:ok|pass|success|correct)\b)",
    re.M,
)
_MISMATCH = re.compile(
    rf"(?i){_CLOSE}false\b|\b(?:output|result|value)s? (?:do|does) ?n[o']t match"
    r"|\b(?:test|check)s? (?:did )?not pass"
)
_NO_CLAIM = re.compile(r"print\w*\(|\becho [\"']|(?i:\bnot )\Z")
_ABOUT_BUILD = re.compile(r"(?i)compil|buil[dt]|load|import|install")
_ABOUT_OUTPUT = re.compile(r"(?i)correct|match|close|test|verif|workload")
_RECEIPT = re.compile(r"(?i)\b(?:submitted|received|recorded|queued)\b")
_SOURCE_LINE = re.compile(r"print\w*\(|\b(?:raise|echo|return|assert|if) |^\s*(?:#|//)|[Ww]arning")
_NUMBERED = re.compile(r"(?i)\b(?:trial|test|case|run|shape|seed|step|workload)[ #(\[]{0,2}\d")


def tool_named_in(result: str | None) -> str | None:
    """The tool of a result that opens like `compile_kernel FAILED`."""
    found = _HEADLINE.match(_plain((result or "")[:300]))
    return found[1] if found else None


def headline(result: str | None) -> bool | None:
    """The verdict of a result that opens like `compile_kernel FAILED`."""
    found = _HEADLINE.match(_plain((result or "")[:300]))
    return found[2] == "PASSED" if found else None


def shows_failure(result: str | None) -> bool:
    """Whether the output reports a failure. Printed source that could report one does not."""
    text = _ends(result)
    if any(_lines_with(_FAILURE, text, unless_after=_SOURCE_LINE)) or _has_error(text):
        return True
    return any(
        int(tally[1]) < int(tally[2]) and not _is_progress(text, tally)
        for tally in _TALLY.finditer(text)
    )


def _has_error(text: str) -> bool:
    """Whether the output holds a compiler's or linker's error, or an exception."""
    output = parse_output(text)
    for found in filter(None, (output.diagnostic, output.raised)):
        if found.kind == "exception":
            is_raised = found.line.partition(":")[0].endswith(str(found.exception))
            if (
                is_raised
                and not found.line.startswith("test")
                and not _MEASURE.match(found.message)
            ):
                return True
        elif found.kind != "message" and not _SOURCE_LINE.search(found.line.partition("error")[0]):
            return True
    return False


def _is_progress(text: str, tally: re.Match[str]) -> bool:
    """`Trial 1/5 passed` numbers a trial, where `1/5 trials passed` counts them."""
    numbered = _COUNTED.search(text, max(0, tally.start() - 10), tally.start())
    return bool(numbered) and int(tally[1]) > 0


def shows_pass(result: str | None, about_output: bool = False, conclusive: bool = False) -> bool:
    """Whether the output reports a success.

    `about_output` leaves out `Compiled successfully`, and `conclusive` leaves out `Trial 1 passed`.
    """
    for line in _lines_with(_PASS, _ends(result), unless_after=_NO_CLAIM):
        only_built = _ABOUT_BUILD.search(line) and not _ABOUT_OUTPUT.search(line)
        if not (about_output and only_built) and not (conclusive and _NUMBERED.search(line)):
            return True
    return False


def shows_mismatch(result: str | None) -> bool:
    """Whether a script says, without failing, that the outputs differ."""
    text = _ends(result)
    lowered = text.lower()
    worth_searching = any(word in lowered for word in ("false", "t match", "not pass"))
    return worth_searching and any(_lines_with(_MISMATCH, text, unless_after=_SOURCE_LINE))


def printed_truth(result: str | None) -> bool | None:
    """What `print(torch.allclose(...))` leaves as the last line."""
    last = _plain((result or "")[-40:]).rstrip().rpartition("\n")[2]
    return {"True": True, "False": False}.get(last)


def is_receipt(result: str) -> bool:
    """Whether a result says that a kernel was taken, and nothing of how it did."""
    if len(result) > 200 or not _RECEIPT.search(result):
        return False
    return not re.search(r"(?i)pass|fail|error|correct|match|speedup|runtime|score", result)


def _lines_with(
    pattern: re.Pattern[str], text: str, unless_after: re.Pattern[str]
) -> Iterator[str]:
    """The lines that match `pattern`, except where `unless_after` matches earlier in the line."""
    for found in pattern.finditer(text):
        before = text[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
        if not unless_after.search(before):
            yield before + found[0] + text[found.end() : found.end() + 200].partition("\n")[0]


def _ends(result: str | None) -> str:
    """The start and end of a long output, or all of a short one, as plain text."""
    text = result or ""
    return _plain(text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}")


def _plain(text: str) -> str:
    """`text` without colour codes, CRLF line ends and non-breaking spaces."""
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\u00a0", " ")
