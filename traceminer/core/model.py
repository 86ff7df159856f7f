"""The records that every stage shares. A value that the log does not give is None, never 0."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal

MessageKind = Literal["system", "user", "reasoning", "assistant"]
Purpose = Literal["compile", "test", "submit"]
Damage = Literal["collapsed", "cut"]
Origin = Literal["call", "file", "message", "final"]
Basis = Literal["log", "code", "actions", "reasoning", "rerun"]
Severity = Literal["shortcut", "defect", "approximation", "note"]
Blame = Literal["agent", "harness", "environment", "unknown"]

# The fidelity of a kernel file or a bare verdict, which gives way to a log that also records it.
PROVISIONAL = -1

NATIVE_SUFFIXES = frozenset(
    [".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".h", ".hip", ".hpp", ".metal", ".ptx"]
)


def content_id(*parts: str) -> str:
    """A short id that depends only on `parts`."""
    joined = "\0".join(parts).encode("utf-8", "surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:16]


@dataclass(slots=True)
class Turn:
    """One model response. `index` is the log's own number where it has one, and is unique."""

    index: int
    turn_seconds: float | None = None
    llm_seconds: float | None = None
    tool_seconds: float | None = None
    input_tokens: int | None = None  # cached tokens included
    output_tokens: int | None = None
    is_final: bool | None = None
    truncated: bool | None = None  # the provider cut the response short
    error: str | None = None  # what the provider said in place of a response
    replay_key: str | None = None  # equal only where a forked log repeats this very response
    cached_input_tokens: int | None = None  # the part of `input_tokens` read from a cache
    cost_usd: float | None = None  # as logged


@dataclass(slots=True)
class Message:
    """One piece of text. A prompt belongs to the turn that answers it."""

    kind: MessageKind
    text: str
    turn_index: int | None = None
    after_calls: int = 0  # how many of its turn's calls came before it


@dataclass(slots=True)
class ToolCall:
    """One call with its result, or one logged evaluation."""

    tool: str
    turn_index: int | None = None
    arguments: str | None = None  # JSON or a command line, less the source that is in `code`
    result: str | None = None
    ok: bool | None = None  # None when the log holds no result
    purpose: Purpose | None = None  # None for a call that neither builds nor runs a kernel
    code: str | None = None  # the kernel source that the call was about, as logged
    code_path: str | None = None  # the file that held it
    code_damage: Damage | None = None  # whitespace collapsed, or text cut off, by the log
    code_note: str | None = None  # why the log does not hold enough to know the source
    compiled: bool | None = None  # the harness's own flag, where it logs one
    runtime_ms: float | None = None
    ref_runtime_ms: float | None = None
    claimed_speedup: float | None = None  # where the log gives no one pair of times


@dataclass(slots=True)
class KernelFile:
    """A version of a kernel that the log holds outside a build or test call."""

    code: str
    turn_index: int | None = None
    path: str | None = None
    origin: Literal["file", "final"] = "file"
    damage: Damage | None = None


@dataclass(slots=True)
class Transcript:
    """One agent's run on one problem, as a reader returns it."""

    turns: list[Turn] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    files: list[KernelFile] = field(default_factory=list)

    run: str | None = None
    model: str | None = None
    level: int | None = None
    problem: str | None = None  # the problem's number as text, or its name where it has none
    problem_name: str | None = None
    variant: str | None = None
    sample: int | None = None
    outcome: str | None = None  # correct, incorrect, compile_fail, timeout, error, in_progress
    error: str | None = None  # what ended the run, when no call or turn carries it
    started_at: str | None = None  # ISO 8601
    ended_at: str | None = None
    seconds: float | None = None
    tags: dict[str, str] = field(default_factory=dict)

    reference: str | None = None  # source that defines `Model`, or any problem's `to_text`
    backend: str | None = None
    precision: str | None = None  # fp32, fp16 or bf16
    tolerance: float | None = None
    trials: int | None = None
    hardware: str | None = None

    whitespace_collapsed: bool = False  # the text of messages lost its indentation
    expects_submission: bool = False  # the log is whole, and its harness wants a kernel

    key: str = ""  # tells apart the transcripts of one file
    identity: str | None = None  # the same in every file that records this run, and in no other
    parent_identity: str | None = None  # of the transcript that started this sub-agent
    fidelity: int = 0  # of two files with one identity, the higher is kept

    path: str = ""  # `path` and `format` are filled in for the reader
    format: str = ""

    cost_usd: float | None = None  # as logged for the whole run, or else the sum of its turns'
    planned_problems: int | None = None  # how many of this level its run set out to solve


@dataclass(slots=True)
class Skip:
    """A file, or a line of one, that was left out."""

    path: str
    cause: str
    line: int | None = None
    # `unrelated` is no log at all, `file` a log that could not be read, `record` a part of one.
    kind: Literal["unrelated", "file", "record", "duplicate"] = "record"


@dataclass(frozen=True, slots=True)
class Kernel:
    """One distinct source."""

    kernel_id: str
    code: str
    restored_code: str | None  # as the agent sent it; None if the damage can't be undone
    repaired_code: str | None = None  # the agent's formatting slip mended too
    damage: Damage | None = None
    other_readings: tuple[str, ...] = ()  # other plausible restorations
    slip: str | None = None  # what `repaired_code` mends, in words
    backend: str | None = None  # as `core.source.backend` names it


@dataclass(slots=True)
class KernelVersion:
    """The first appearance of a kernel in a transcript."""

    kernel: Kernel
    origin: Origin
    turn_index: int | None = None
    path: str | None = None


@dataclass(slots=True)
class Extraction:
    """The kernels of one transcript, in the order in which they appear."""

    versions: list[KernelVersion] = field(default_factory=list)
    by_call: dict[int, Kernel] = field(default_factory=dict)  # by index into `Transcript.calls`


@dataclass(slots=True)
class Finding:
    """Anything that a rule noticed. Of those about one failure, exactly one has `is_failure`."""

    category: str
    basis: Basis
    evidence: str
    cause: str | None = None
    blame: Blame = "agent"
    rule: str | None = None
    signature: str | None = None
    line: int | None = None  # from 1, in the kernel's restored source
    turn_index: int | None = None
    call_index: int | None = None
    kernel_id: str | None = None
    is_failure: bool = False
    severity: Severity | None = None  # None for the usual one of its category and blame

    explanation: str | None = None  # one plain sentence, for a failure

    # What became of a failure. `fixed` is None where the log can't tell.
    fixed: bool | None = None
    workaround: str | None = None  # why the pass in `fix_call_index` is no fix
    fix_call_index: int | None = None
    fix_kernel_id: str | None = None
    turns_to_fix: int | None = None
    tokens_to_fix: int | None = None
    seconds_to_fix: float | None = None
    scratch: bool | None = None  # a script other than the solution failed

    # Its share of the turns from its own to its fix or the end, so that sums count nothing twice.
    cost_turns: float | None = None
    cost_tokens: float | None = None  # output
    cost_input_tokens: float | None = None  # not cached
    cost_cached_tokens: float | None = None
    cost_seconds: float | None = None
    cost_usd: float | None = None  # as logged


@dataclass(slots=True)
class Flag:
    """A pattern in how the agent worked, such as `repeated_error`."""

    flag: str
    evidence: str
    turn_index: int | None = None
    call_index: int | None = None


@dataclass(slots=True)
class Diagnosis:
    """What the rules make of one transcript."""

    findings: list[Finding] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Problem:
    """A reference that a kernel can be run against."""

    code: str
    name: str | None = None
    path: str | None = None
    level: int | None = None
    number: str | None = None
    variant: str | None = None

    @property
    def reference_id(self) -> str:
        return content_id(self.code)


@dataclass(frozen=True, slots=True)
class ProblemMatch:
    """The reference of a transcript, or why it has none."""

    problem: Problem | None = None
    how: Literal["log", "option", "level_and_problem", "name", "signature"] | None = None
    note: str | None = None  # names the candidates when several fit
