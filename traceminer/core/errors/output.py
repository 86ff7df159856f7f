"""Pull the first real diagnostic out of a tool's output."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Literal

Kind = Literal["compiler", "linker", "triton", "exception", "message"]
NO_TRITON_REASON = "Triton gave no reason for failing at"

# Every later pattern sees bounded lines, and few of them, so time is linear in the output.
_LINE_LIMIT = 1000
_EDGE_LINES = 600
_CONSOLE_WIDTH = 80  # at which Rich wraps what it prints to a pipe

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_TELLING = ("rror", "ERROR", "fatal", "undefined ", "multiple def", "FAIL", "mismatch", "Exception")
_PREFIX = re.compile(
    r"^(?:\[(?:rank|default)\d+\]: ?|E(?: {3}|$)|std(?:err|out)(?: tail)?: ?"
    r"|[\w.]{1,40}: (?=\S+:\d+: \w*Warning: ))+"  # a field such as `error` may hold all of stderr
)
_NOISE = re.compile(
    r"\[\d+/\d+\] |\d* *\| |[~^ ]+$|In file included from|\[W\d|CUDA kernel errors might"
    r"|For debugging consider|Compile with `TORCH_USE|Search for `cuda|Advisory warnings"
    r"|(?:WARNING|Warning|warning|Remark)\b|(?:\S+ )?(?:\w*Warning|warning(?: #\S+)? ?|note):"
    r"|(?:\S*/)?(?:nvcc|hipcc|[\w-]*[cg]\+\+) -|warnings\.warn"
)
_PYTHON_WARNING = re.compile(r"\S+:\d+: \w*Warning: ")  # its source line is echoed under it
_FRAME = re.compile(r'File "([^"]*)", line \d+(?:, in (\S+))?')
_COMPILER = re.compile(
    r"(?<![^\s/:'\"])(?:"
    r"[\w.+-]+\(\d+(?:, ?\d+)?\): (?:catastrophic |internal |fatal )?error(?: #?[\w-]+)?"
    r"|[\w.+-]+\.(?:c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hip|inl|tcc|s):\d+(?::\d+)?: (?:fatal )?error"
    r"|(?:ptxas|nvcc|cicc|fatbinary)(?: \S+, line \d+;)? (?:error|fatal) *"
    r"|(?:[\w-]*[cg]\+\+|[\w-]*gcc|cc|cc1|cc1plus|clang|clang\+\+|<command-line>)"
    r": (?:fatal |internal compiler )?error"
    r"): (?!linker command failed)(.*)"
)
_LINKER = re.compile(
    r"(?:undefined reference to|multiple definition of|(?:undefined|duplicate) symbol:"
    r"|cannot find -l|unable to find library|nvlink (?:error|fatal)).*"
)
_LIBRARY = re.compile(r"[\w.+-]{1,100}\.so[.\d]{0,12}: $")
_LINKER_SUMMARY = re.compile(r"(?:ld returned \d+ exit status|linker command failed).*")
_TRITON = re.compile(r"(?:^\s*|: |['\"])at \d+:\d+:(?!\d)")
_EXCEPTION = re.compile(
    r"(?:^|(?<=: )|(?<=\s- ))((?:[a-zA-Z_]\w*\.)*(?:[A-Z]\w*)?(?:Error|Exception|Expired|Exit"
    r"|OutOfResources|UnsupportedLanguageConstruct|CompileTimeAssertionFailure|Unsupported"
    r"|BackendCompilerFailed|Interrupt))(?:: (.*)|\((.*)\)$|:?$)"
)
_KEY = r"((?:compilation|runtime|cuda|other)_error|error|correctness_issue)"
_FIELD = re.compile(rf"[\"']?{_KEY}[\"']?[:=] ?(.+)")
_NESTED_FIELD = re.compile(rf"""["']{_KEY}["']: ("[^"]+"|'[^']+')""")  # in a printed dict
_ERROR_NAME = re.compile(r"\w*error_name[\"']?[:=] ?[\"']?([\w.]+)")
_KERNEL_FAILED = re.compile(r"workload .*: (?:RUNTIME_ERROR|INCORRECT_\w+)$")
_NOT_RUN = re.compile(r"workload .*: (?:INVALID_REFERENCE|NO_TRACE)")
# These say only that something further in went wrong.
_WRAPPER = re.compile(
    r"CalledProcessError|ChildFailedError|ProcessRaisedException|SystemExit|BackendCompilerFailed"
)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One line that says what went wrong."""

    kind: Kind
    line: str  # as printed, less any leading directory
    message: str  # the same, less its location and exception type
    exception: str | None = None
    source: str = ""  # the lines after a compiler's message, which echo the offending source


@dataclass(frozen=True, slots=True)
class Output:
    """A tool's output, taken apart."""

    lines: tuple[str, ...]  # without commands, warnings, stack frames and echoed source
    frames: str  # the stack frames, each with the source line under it
    diagnostic: Diagnostic | None
    raised: Diagnostic | None  # the exception that escaped, which is often `diagnostic` too


def parse_output(text: str) -> Output:
    raw = _without_test_source(_split(text))
    if "workload " in text:
        raw = _without_aftermath(raw)
    lines: list[str] = []
    frames: list[str] = []
    frame_indent: int | None = None
    for above, line in pairwise(["", *raw]):
        stripped = line.strip()
        indent = len(line) - len(line.lstrip())
        if not stripped or (indent == 2 and _PYTHON_WARNING.match(above)):
            continue
        if 'File "' in line and _FRAME.match(stripped):
            frames.append(stripped)
            frame_indent = indent
        elif frame_indent is not None and _is_echo(stripped, indent, frame_indent):
            frames.append(stripped)
        else:
            frame_indent = None
            if not _NOISE.match(stripped):
                lines.append(stripped)
    exceptions = _exceptions(lines)
    raised = _escaped(lines, exceptions)
    diagnostic = (
        _from_toolchain(raw) or _from_triton(raw, exceptions) or _from_field(lines, exceptions)
    )
    return Output(tuple(lines), "\n".join(frames), diagnostic or raised, raised)


def _is_echo(stripped: str, indent: int, frame_indent: int) -> bool:
    """Whether a line is the source that a traceback prints under a stack frame."""
    # Copied text can lose its indentation, so equal depth needs a look at the line itself.
    if indent == frame_indent:
        return indent <= 1 and ": " not in stripped and not _EXCEPTION.match(stripped)
    return indent > frame_indent


def _split(text: str) -> list[str]:
    """The output's lines, without colours and prefixes such as a rank.

    From the middle of a long output, only lines that look like errors are kept.
    """
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if text.count("\\n") > text.count("\n"):  # the output was printed as JSON or as a repr
        text = text.replace("\\n", "\n").replace('\\"', '"').replace("\\'", "'")
    lines = text.replace("\xa0", " ").splitlines()
    if text.count(" \n") > 2 and sum(len(line) > _CONSOLE_WIDTH for line in lines) < 2:
        lines = _unwrapped(lines)
    if len(lines) > 3 * _EDGE_LINES:
        middle = lines[_EDGE_LINES:-_EDGE_LINES]
        telling = [line for line in middle if line and _is_telling(line)]
        lines = lines[:_EDGE_LINES] + telling[:_EDGE_LINES] + lines[-_EDGE_LINES:]
    return [_PREFIX.sub("", _shorten(line)) for line in lines]


def _unwrapped(lines: list[str]) -> list[str]:
    """Join lines that a console broke: full ones, and nearly full ones that end in a space."""
    joined: list[list[str]] = []
    for above, line in pairwise(["", *lines]):
        word = line.partition(" ")[0]
        is_full = len(above) == _CONSOLE_WIDTH
        broken = is_full or (above.endswith(" ") and len(above + word) > _CONSOLE_WIDTH)
        if word and broken and not _NOISE.match(line):
            cut_in_word = " " not in above
            joined[-1].append(line if cut_in_word or above.endswith(" ") else f" {line}")
        else:
            joined.append([line])
    return ["".join(parts) for parts in joined]


def _without_test_source(raw: list[str]) -> list[str]:
    """Drop the test source that pytest prints, which holds the messages of checks that passed."""
    kept: list[str] = []
    listed_from = None
    for line in raw:
        if line.startswith("    def "):
            listed_from = len(kept)
        elif listed_from is not None and line and not line.startswith("    "):
            if line.startswith(">   "):
                del kept[listed_from:]
            listed_from = None
        kept.append(line)
    return kept


def _without_aftermath(raw: list[str]) -> list[str]:
    """Drop the workloads that could not run after one had failed.

    They share a process, so a kernel's fault on the GPU can fail the later references too.
    """
    start = next((at for at, line in enumerate(raw) if _KERNEL_FAILED.match(line)), len(raw))
    return raw[:start] + [line for line in raw[start:] if not _NOT_RUN.fullmatch(line)]


def _is_telling(line: str) -> bool:
    return any(word in line for word in _TELLING) and not _NOISE.match(line[:_LINE_LIMIT].strip())


def _shorten(line: str) -> str:
    """Cut a long line to the limit, keeping the part around a late `: error`."""
    if len(line) <= _LINE_LIMIT:
        return line
    # When line breaks were lost, the diagnostic sits somewhere after a long command.
    start = max(0, line.find(": error", _LINE_LIMIT // 2) - _LINE_LIMIT // 5)
    return line[start : start + _LINE_LIMIT]


def _from_toolchain(raw: list[str]) -> Diagnostic | None:
    """The first compiler or linker error, or else the linker's summary of its failure."""
    summary = None
    for index, line in enumerate(raw):
        if ("error" in line or "fatal" in line) and (match := _COMPILER.search(line)):
            below = raw[index + 1 : index + 3]
            source = "\n".join(takewhile(lambda text: not _COMPILER.search(text), below))
            return Diagnostic("compiler", match[0].strip(), match[1].strip(), source=source)
        if (match := _LINKER.search(line)) and "Warning: " not in line[: match.start()]:
            # The library's name tells the kernel's own extension from a broken installation.
            library = _LIBRARY.search(line, max(0, match.start() - 120), match.start())
            said = line[(library or match).start() :].strip()
            return Diagnostic("linker", said, match[0].strip())
        if summary is None and (match := _LINKER_SUMMARY.search(line)):
            said = next((earlier for earlier in raw[:index] if "ld: " in earlier), match[0])
            said = said[max(0, said.find("ld: ")) :].strip()
            summary = Diagnostic("linker", said, said)
    return summary


def _from_field(lines: list[str], raised: list[Diagnostic]) -> Diagnostic | None:
    """Read a field such as `runtime_error:`. If a traceback has its text uncut, prefer that."""
    field = next((found for line in lines if (found := _field(line))), None)
    if field is None and not raised and len(lines) > 1 and lines[0].endswith("did not compile."):
        said = lines[1]  # an exception's message, without its type
        return None if said.startswith("unknown ") else Diagnostic("exception", said, said)
    if field is None:
        return None
    uncut = (found for found in raised if found.message.startswith(field.message.rstrip(".")))
    found = next(uncut, field)
    name = next((match[1] for line in lines if (match := _ERROR_NAME.match(line))), None)
    if name and not found.exception and field.kind == "exception":
        return replace(found, exception=name.rpartition(".")[2])
    return found


def _exceptions(lines: list[str]) -> list[Diagnostic]:
    """The exceptions printed in `lines`, except those that only wrap another failure."""
    raised = (found for line in lines if (found := _exception(line)))
    return [found for found in raised if not _WRAPPER.search(found.exception or "")]


def _escaped(lines: list[str], raised: list[Diagnostic]) -> Diagnostic | None:
    """The exception that escaped. Python prints it after those that were handled."""
    links = [at for at, line in enumerate(lines) if line.startswith("During handling of the above")]
    candidates = [*(_exceptions(lines[links[-1] :]) if links else ()), *raised]
    return next((found for found in candidates if found.message), next(iter(candidates), None))


def _from_triton(raw: list[str], raised: list[Diagnostic]) -> Diagnostic | None:
    """Find the reason for a Triton error: under the echoed kernel, or in a chained exception."""
    start = next((i for i, line in enumerate(raw) if "at " in line and _TRITON.search(line)), None)
    if start is None:
        return None
    reasons = (e for e in raised if e.message and not _TRITON.search(e.line))
    if reason := next(reasons, None):
        return replace(reason, kind="triton")
    rest = [line.strip() for line in raw[start:] if line.strip()]
    caret = rest.index("^") if "^" in rest else 0
    below = rest[caret + 1] if 0 < caret < len(rest) - 1 else ""
    if below and not re.match(r"\w+_error\w*:|error\w*:|Traceback|The above exception", below):
        return Diagnostic("triton", below, below)
    where = rest[caret - 1] if caret else rest[0]
    return Diagnostic("triton", f"{NO_TRITON_REASON}: {where}", NO_TRITON_REASON)


def _exception(line: str) -> Diagnostic | None:
    match = _EXCEPTION.search(line)
    if match is None or match[1] == "Error" or (match[3] is not None and match.start()):
        return None
    message = match[2] or _unquoted(match[3] or "")
    return Diagnostic("exception", match[0], message.strip(), match[1].rpartition(".")[2])


def _field(line: str) -> Diagnostic | None:
    """The diagnostic in a line such as `runtime_error: ...`; None if it is absent or empty."""
    match = _FIELD.match(line) or _NESTED_FIELD.search(line)
    if match is None or match[2].rstrip(",}") in ("None", "null", '""'):
        return None
    message = _unquoted(match[2].strip()).removeprefix("error: ").removeprefix("CUDA Error: ")
    kind: Kind = "exception" if match[1].endswith("_error") else "message"
    return _exception(message) or Diagnostic(kind, message, message)


def _unquoted(text: str) -> str:
    bare = text.rstrip(",}")
    quoted = len(bare) > 1 and bare[0] == bare[-1] and bare[0] in "\"'"
    return bare[1:-1] if quoted and bare[0] not in bare[1:-1] else text
