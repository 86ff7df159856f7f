"""The rows about one transcript. Fields are named after their columns."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from traceminer.report.formats import preview
from traceminer.report.opinions import Opinion
from traceminer.report.records import TITLE_LIMIT, Doubt, Finding, Place, Rerun


@dataclass(slots=True)
class Header:
    transcript_id: str
    title: str
    path: str | None
    format: str | None
    run: str | None
    model: str | None
    level: int | None
    problem: str | None
    variant: str | None
    sample: int | None
    outcome: str | None
    error: str | None
    started_at: datetime | None
    backend: str | None
    precision: str | None
    hardware: str | None
    parent_id: str | None
    reference: str | None
    reference_name: str | None
    reference_match: str | None
    reference_note: str | None
    whitespace_collapsed: bool | None
    input_tokens: int | None
    output_tokens: int | None
    total_seconds: float | None
    rerun_verdict: str | None
    speedup: float | None
    rerun_speedup: float | None
    contradicted: bool
    cost_usd: float | None
    ending: str | None
    problem_key: str | None  # None unless the problem has a page
    rerun_device: str | None

    def __post_init__(self) -> None:
        self.title = preview(self.title, TITLE_LIMIT)


@dataclass(slots=True)
class Turn:
    transcript_id: str
    turn_index: int
    turn_seconds: float | None
    llm_seconds: float | None
    tool_seconds: float | None
    input_tokens: int | None
    output_tokens: int | None
    is_final: bool | None
    truncated: bool | None
    error: str | None


@dataclass(slots=True)
class Message:
    transcript_id: str
    turn_index: int | None
    message_index: int
    kind: str
    text: str | None
    after_calls: int


@dataclass(slots=True)
class Call:
    transcript_id: str
    call_id: str
    turn_index: int | None
    call_index: int
    tool: str | None
    ok: bool | None
    result: str | None
    kernel_id: str | None
    purpose: str | None
    arguments: str | None
    code_note: str | None
    runtime_ms: float | None
    ref_runtime_ms: float | None

    @property
    def status(self) -> str:
        if self.ok is None:
            return "no result" if self.result is None else "no verdict"
        if not self.ok:
            return "failed"
        return {None: "done", "compile": "compiled"}.get(self.purpose, "passed")


@dataclass(slots=True)
class Version:
    transcript_id: str
    version_index: int
    kernel_id: str
    turn_index: int | None
    origin: str | None
    path: str | None
    code: str
    restoration: str | None
    repaired_code: str | None
    damage: str | None
    ambiguous: bool | None
    slip: str | None
    backend: str | None

    @property
    def sent(self) -> str | None:
        """The source as the agent sent it, which line numbers refer to; None if it is lost."""
        return self.code if self.damage is None else self.restoration


@dataclass(slots=True)
class Flag:
    transcript_id: str
    turn_index: int | None
    call_id: str | None
    flag: str
    evidence: str | None


@dataclass(slots=True)
class Tag:
    transcript_id: str
    key: str | None
    value: str | None


@dataclass(slots=True)
class Audit:
    transcript_id: str
    call_id: str
    agreement: str
    explanation: str | None


@dataclass(slots=True)
class Logged:
    """All the rows about one transcript."""

    header: Header
    turns: list[Turn]
    messages: list[Message]
    calls: list[Call]
    versions: list[Version]
    findings: list[Finding]
    flags: list[Flag]
    tags: list[Tag]
    audits: list[Audit]
    doubts: list[Doubt]
    reruns: list[Rerun]
    opinions: list[Opinion]
    parent: Place | None
    children: list[Place]
