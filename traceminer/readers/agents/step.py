"""A call as a reader found it, before anything is made of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from traceminer.core.model import ToolCall


@dataclass(slots=True)
class Step:
    call: ToolCall
    arguments: Any
    has_id: bool = False
    answered: bool = False
    ok_is_verdict: bool = False  # the log's flag is about the kernel, and not only the tool
    cwd: str | None = None
    file_before: str | None = None  # the whole file that it read or edited, where that is logged

    def answer(self, text: str | None, ok: bool | None) -> None:
        self.call.result, self.call.ok, self.answered = text, ok, True
