"""The event stream of `codex exec --json`."""

from __future__ import annotations

from collections.abc import Iterator

from traceminer.core.model import Skip, Transcript, Turn, content_id
from traceminer.readers import harbor
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_int,
    as_text,
    cached_tokens,
    text_of,
    token_counts,
)

_EVENTS = ("thread.started", "turn.started", "item.started", "item.updated", "item.completed")
_CALLS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")


def matches(log: LogFile) -> bool:
    return any(record.get("type") in _EVENTS for record in log.opening_records())


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    threads: dict[str | None, _Thread] = {}
    thread = None
    for _, event in log.json_lines():
        if event.get("type") == "thread.started" or thread is None:
            name = as_text(event.get("thread_id"))
            thread = threads.setdefault(name, _Thread())
        thread.add(event)
    for name, thread in threads.items():
        if not thread.builder.is_empty:
            transcript = thread.builder.finish()
            transcript.key, transcript.fidelity = name or "", thread.events
            if name and len(name) >= 32:
                transcript.identity = content_id("codex", name)
            yield harbor.converted_copy(log, name) or transcript


class _Thread:
    """The stream gives usage only for a whole task, so that is what a turn is here."""

    def __init__(self) -> None:
        self.builder = TranscriptBuilder()
        self.builder.cwd = "."
        self.events = 0
        self._said: set[str] = set()
        self._reported = self._before_resume = (0, 0, 0)  # input, output and cached tokens

    def add(self, event: Record) -> None:
        builder, kind = self.builder, event.get("type")
        self.events += 1
        item = as_dict(event.get("item"))
        item_kind = item.get("type", item.get("item_type"))
        if kind == "thread.started":
            self._before_resume = self._reported
        elif kind == "turn.started":
            builder.start_turn()
            self._said.clear()
        elif kind == "turn.completed":
            builder.turn = builder.turn or builder.start_turn()
            self._count_tokens(builder.turn, event.get("usage"))
            builder.turn = None
        elif kind == "turn.failed":
            turn = builder.turn or builder.start_turn()
            turn.error = text_of(as_dict(event.get("error")).get("message")) or "the turn failed"
            builder.turn = None
        elif item_kind in _CALLS:
            builder.turn = builder.turn or builder.start_turn()
            self._add_call(str(item_kind), item, done=kind == "item.completed")
        elif kind == "item.completed" and item_kind in ("agent_message", "reasoning"):
            builder.turn = builder.turn or builder.start_turn()
            text = text_of(item.get("text"))
            if (name := f"{item.get('id')} {text}") not in self._said:
                self._said.add(name)
                builder.say("reasoning" if item_kind == "reasoning" else "assistant", text)

    def _count_tokens(self, turn: Turn, usage: object) -> None:
        """Set a turn's tokens, less earlier ones where a resumed thread reports its total."""
        read, written = turn.input_tokens, turn.output_tokens = token_counts(usage)
        cached = turn.cached_input_tokens = cached_tokens(usage)
        if read is None or written is None:
            return
        self._reported, before = (read, written, cached or 0), self._before_resume
        if read > before[0] and written > before[1]:
            turn.input_tokens, turn.output_tokens = read - before[0], written - before[1]
            turn.cached_input_tokens = cached and max(cached - before[2], 0)

    def _add_call(self, kind: str, item: Record, done: bool) -> None:
        """Add a call from its start or end event. The end event (`done`) gives its result."""
        if kind == "mcp_tool_call":
            tool, arguments = as_text(item.get("tool")), item.get("arguments")
            output = as_dict(item.get("error")).get("message")
            output = output or as_dict(item.get("result")).get("content")
        else:
            tool, output = kind, item.get("aggregated_output")
            arguments = {k: item[k] for k in ("command", "changes", "query", "prompt") if k in item}
        step = self.builder.call(tool, arguments, as_text(item.get("id")))
        status = item.get("status")
        if done and status == "declined":
            step.answer(text_of(output) or "rejected by user", False)
        elif done and as_int(item.get("exit_code")) is not None:
            step.exited(text_of(output), as_int(item["exit_code"]))
        elif done:
            unknown = kind == "command_execution" or status == "in_progress"
            step.answer(text_of(output), False if status == "failed" else None if unknown else True)
