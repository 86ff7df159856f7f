"""What a scanner is given, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Per = Literal["transcript", "failure"]
Kind = Literal[
    "system", "user", "reasoning", "assistant", "arguments", "result", "kernel", "diff",
    "reference", "note",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Passage:
    """One piece of a transcript, with its secrets masked. A `note` is traceminer's own."""

    kind: Kind
    title: str
    text: str
    turn_index: int | None = None
    call_index: int | None = None
    weight: float = 1  # its claim on a model's context; 0 keeps it from the model
    from_log: bool = True  # only the log's own text grounds a quote


@dataclass(frozen=True, slots=True)
class View:
    """A transcript's passages in order, and the row of `failures` that is asked about, if any."""

    transcript_id: str
    passages: list[Passage]
    failure: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer with its evidence, or the `error` that stands in its place."""

    answer: bool | float | str | None
    explanation: str | None = None
    quotes: Sequence[str] = ()
    error: str | None = None
    shown: float | None = None  # the share of the view that fitted in the model's context
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Scanner(Protocol):
    """Answers one question. Its answers are kept for as long as `version` stays the same."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def per(self) -> Per: ...

    @property
    def where(self) -> str | None:
        """The transcripts or failures that it applies to, in the form of `--where`."""

    def scan(self, view: View) -> Answer:
        """A `TraceminerError` stops the scan. Any other exception is recorded for this row."""
