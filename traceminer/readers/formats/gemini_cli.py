"""Gemini CLI: its chat files, `~/.gemini/tmp/*/chats/`, and `--output-format stream-json`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers import harbor
from traceminer.readers.agents.step import FileChange, Step
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    seconds_between,
    text_of,
)

_SHELL = "run_shell_command"
_OUTPUT_START = re.compile(r"^(?:Output|Stdout): (?:\(empty\))?", re.M)
# The lines that follow a command's output. Newer versions leave out an exit code of 0.
_FOOTER = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (-?\d+|\(none\)))?(?:\nSignal: (.*))?"
    r"(?:\nBackground PIDs: .*)?\nProcess Group PGID: .*(?:\n</untrusted_context>)?\s*\Z"
)


def matches(log: LogFile) -> bool:
    if log.has_keys("sessionId", "projectHash"):
        return True
    return any(r.get("type") == "init" and "session_id" in r for r in log.opening_records())


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    sessions: dict[str, list[Record]] = {}
    name = ""
    for record in log.json_documents():
        name = as_text(record.get("sessionId") or record.get("session_id")) or name
        sessions.setdefault(name, []).append(record)
    for name, records in sessions.items():
        builder = TranscriptBuilder()
        builder.cwd = "."
        is_stream = any(record.get("type") == "init" for record in records)
        (_read_stream if is_stream else _read_chat)(builder, records)
        transcript = builder.finish()
        transcript.seconds = seconds_between(transcript.started_at, transcript.ended_at)
        transcript.key = name if len(sessions) > 1 else ""
        transcript.identity = content_id("gemini_cli", name) if len(name) >= 32 else None
        transcript.fidelity = (
            (not is_stream) * 10**9 + len(transcript.turns) + len(transcript.calls)
        )
        if records[0].get("kind") == "subagent" and log.folders[-2:-1] == ("chats",):
            transcript.parent_identity = content_id("gemini_cli", log.folders[-1])
        if not builder.is_empty:
            yield harbor.converted_copy(log, name) or transcript


def _read_chat(builder: TranscriptBuilder, records: list[Record]) -> None:
    """Add a chat file's messages, each in its last version, even if rewound or compressed."""
    messages: dict[str, Record] = {}
    for record in records:
        for message in as_dicts(record.get("messages")) or [record]:
            if "id" in message and "type" in message:
                messages[str(message["id"])] = message
        for message in as_dicts(as_dict(record.get("$set")).get("messages")):
            messages.setdefault(str(message.get("id")), message)
    transcript = builder.transcript
    for message in messages.values():
        content = message.get("content")
        parts = content if isinstance(content, list) else [content]
        text = text_of([p for p in parts if isinstance(p, str) or "text" in as_dict(p)])
        if message["type"] == "gemini":
            _add_turn(builder, message, text)
            transcript.error = None
        elif message["type"] == "user":
            builder.prompt("user", text)
        elif message["type"] == "error":
            transcript.error = text
        transcript.started_at = transcript.started_at or message.get("timestamp")
        transcript.ended_at = message.get("timestamp") or transcript.ended_at


def _add_turn(builder: TranscriptBuilder, message: Record, text: str) -> None:
    turn, tokens = builder.start_turn(), as_dict(message.get("tokens"))
    turn.input_tokens = as_int(tokens.get("input"))
    turn.cached_input_tokens = as_int(tokens.get("cached"))
    if (written := as_int(tokens.get("output"))) is not None:
        turn.output_tokens = written + (as_int(tokens.get("thoughts")) or 0)
    builder.transcript.model = builder.transcript.model or as_text(message.get("model"))
    for thought in as_dicts(message.get("thoughts")):
        builder.say("reasoning", text_of([thought.get("subject"), thought.get("description")]))
    builder.say("assistant", text)
    for call in as_dicts(message.get("toolCalls")):
        step = _add_call(builder, call.get("name"), call.get("args"), call.get("id"))
        replies = (as_dict(part.get("functionResponse")) for part in as_dicts(call.get("result")))
        said = [as_dict(reply.get("response")) for reply in replies]
        _answer(
            step, text_of([r.get("error") or r.get("output") for r in said]), call.get("status")
        )
        path, shown = as_text(as_dict(step.arguments).get("file_path")), call.get("resultDisplay")
        if path and step.call.ok and isinstance(as_dict(shown).get("newContent"), str):
            # Its edits match loosely, so only the logged result is exact.
            step.file_before = as_text(as_dict(shown).get("originalContent"))
            step.changes = [FileChange(path, as_dict(shown)["newContent"])]
        elif step.call.tool == "read_file" and step.call.ok and not shown:  # else it gives a range
            step.file_before = step.call.result


def _add_call(builder: TranscriptBuilder, tool: object, arguments: object, name: object) -> Step:
    step = builder.call(as_text(tool), arguments, as_text(name))
    if step.call.tool == _SHELL:
        step.cwd = as_text(as_dict(arguments).get("dir_path")) or step.cwd
    return step


def _answer(step: Step, text: str, status: object) -> None:
    """Record a call's result. For a shell, `success` means only that the command was run."""
    if status == "cancelled":
        step.answer(f"cancelled by user\n{text}", False)
    elif step.call.tool == _SHELL and (footer := _FOOTER.search(text, max(0, len(text) - 1000))):
        start = _OUTPUT_START.search(text, 0, footer.start())
        killed = footer[2] not in (None, "(none)")
        code = -1 if killed else as_int(footer[1] or 0)
        output = text[start.end() if start else 0 : footer.start()]
        is_cut = text.startswith("Output too large") and "truncated" not in output
        step.exited("[... truncated ...]\n" * is_cut + output, code)
    elif status == "error" or text.startswith("Command was automatically cancelled"):
        step.answer(text, False)
    elif status == "success":
        step.answer(text, None if step.call.tool == _SHELL else True)


def _read_stream(builder: TranscriptBuilder, events: list[Record]) -> None:
    """Add `stream-json` events. A turn spans a whole prompt, as tokens are given only for that."""
    transcript, said = builder.transcript, None
    for event in events:
        kind = event.get("type")
        transcript.started_at = transcript.started_at or event.get("timestamp")
        transcript.ended_at = event.get("timestamp") or transcript.ended_at
        if kind == "init":
            transcript.model = as_text(event.get("model"))
        elif kind == "message" and event.get("role") == "user":
            builder.prompt("user", text_of(event.get("content")))
            builder.turn = said = None
        elif kind in ("message", "tool_use", "result"):
            builder.turn = builder.turn or builder.start_turn()
        if kind == "message" and builder.turn:
            said = said or builder.say("assistant", "")
            said.text += text_of(event.get("content"))
        elif kind == "tool_use":
            _add_call(
                builder, event.get("tool_name"), event.get("parameters"), event.get("tool_id")
            )
            said = None
        elif kind == "tool_result" and (step := builder.find(as_text(event.get("tool_id")))):
            text = event.get("output") or as_dict(event.get("error")).get("message")
            _answer(step, text_of(text), event.get("status"))
        elif kind == "result":
            stats = as_dict(event.get("stats"))
            builder.usage({**stats, "cached_tokens": stats.get("cached")})
            read, total = as_int(stats.get("input_tokens")), as_int(stats.get("total_tokens"))
            if read and total:  # its own count of output tokens leaves out the thoughts
                builder.usage({"output_tokens": total - read})
            transcript.error = as_text(as_dict(event.get("error")).get("message"))
