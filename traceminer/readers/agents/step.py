"""A tool call as a reader found it, with what the log records beside its result."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from traceminer.core.model import ToolCall
from traceminer.readers.agents.shell import Command


@dataclass(slots=True)
class FileChange:
    """A change that a tool reports having made. With no `text` or `hunks`, its result is lost."""

    path: str
    text: str | None = None  # the whole file afterwards
    hunks: str | None = None  # of a unified diff
    moved_to: str | None = None
    deleted: bool = False


@dataclass(slots=True)
class Step:
    call: ToolCall
    arguments: Any
    has_id: bool = False
    answered: bool = False
    ok_is_verdict: bool = False  # the log's flag is about the kernel, and not only the tool
    cwd: str | None = None
    file_before: str | None = None  # the whole file that it read or edited, where that is logged
    changes: list[FileChange] = field(default_factory=list)  # these outrank its arguments
    exit_code: int | None = None  # from a field of the log, which no program can print
    running: bool = False  # its command was not seen to end
    unread: bool = False  # its output went to a file that the log does not show
    commands: list[Command] | None = None  # its shell script, if it is one
    parts: list[Step] | None = None  # the calls that its script made, which stand in its place

    def answer(self, text: str | None, ok: bool | None) -> None:
        """Record the result, with the log's own flag for it."""
        self.call.result, self.call.ok, self.answered = text, ok, True

    def exited(self, text: str | None, code: int | None) -> None:
        """Record a command's output and exit code."""
        self.answer(text, None if code is None else code == 0)
        self.exit_code = code
