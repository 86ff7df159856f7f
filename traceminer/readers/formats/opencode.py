"""OpenCode: `opencode export`, `opencode run --format json`, and its `storage/` folder."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from traceminer.core.model import Skip, Transcript, Turn, content_id
from traceminer.readers import chat, harbor
from traceminer.readers.agents.step import FileChange, Step
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_time,
    positive,
    seconds_between,
    text_of,
)

_SESSION_ID = re.compile(r'"(?:sessionID|id)"\s*+:\s*+"ses_\w{20}')
_STORED_PIECE = re.compile(r"(?:msg|prt)_\w+\.json")
_LISTED_LINE = re.compile(r"^(\d+)[:|] ?(.*)", re.M)


def matches(log: LogFile) -> bool:
    if not (log.looks_like_json and _SESSION_ID.search(log.head)):
        return False
    return log.has_keys("sessionID") or log.has_keys("projectID")


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    if _STORED_PIECE.fullmatch(log.name):
        yield Skip(log.path, "part of a session, and read with its file", kind="unrelated")
        return
    sessions: dict[str, _Session] = defaultdict(_Session)
    for record in _records(log):
        if name := as_text(record.get("sessionID")):
            sessions[name].add(record)
        elif str(record.get("id")).startswith("ses_"):
            sessions[record["id"]].info = record
    for name, session in sessions.items():
        transcript = session.transcript()
        transcript.key = name if len(sessions) > 1 else ""
        transcript.identity = content_id("opencode", name)
        if transcript.turns or transcript.messages:
            yield harbor.converted_copy(log, name) or transcript


def _records(log: LogFile) -> Iterator[Record]:
    """The sessions, messages and parts in a file, however it nests them."""
    if log.folders[-2:-1] == ("session",) and log.name.startswith("ses_"):
        yield from _stored(log, f"../../message/{log.name.removesuffix('.json')}")
    values: Iterable[object] = (value for _, value in log.json_values())
    if log.has_keys("info", "messages") and log.holds_one_object:
        values = [log.json()]  # this reads a cut export too
    for record in (record for value in values for record in as_dicts(value)):
        yield as_dict(record.get("info") or record.get("part")) or record
        for message in as_dicts(record.get("messages")):
            yield as_dict(message.get("info"))
            yield from as_dicts(message.get("parts"))


def _stored(log: LogFile, folder: str) -> Iterator[Record]:
    """The messages in a folder of `storage/`, each followed by its parts."""
    for name in log.sibling_names(folder):
        yield as_dict(log.sibling_json(f"{folder}/{name}"))
        if name.startswith("msg_"):
            yield from _stored(log, f"../../part/{name.removesuffix('.json')}")


@dataclass(slots=True)
class _Session:
    """Records come in any order, and their ids sort by time."""

    info: Record = field(default_factory=dict)
    messages: dict[str, Record] = field(default_factory=dict)
    parts: dict[str, dict[str, Record]] = field(default_factory=lambda: defaultdict(dict))
    error: str | None = None

    def add(self, record: Record) -> None:
        if "messageID" in record:
            self.parts[str(record["messageID"])][str(record.get("id"))] = record
        elif "role" in record:
            self.messages[str(record.get("id"))] = record
        elif record.get("type") == "error":
            self.error = _error_text(record.get("error"))

    def transcript(self) -> Transcript:
        builder = TranscriptBuilder(Transcript(error=self.error))
        builder.cwd = as_text(self.info.get("directory")) or "."
        for name in sorted(self.messages.keys() | self.parts.keys()):
            message = self.messages.get(name, {})
            parts = [part for _, part in sorted(self.parts[name].items())]
            if message.get("role") == "user":
                builder.prompt("user", text_of([p for p in parts if p.get("type") == "text"]))
            else:
                _add_response(builder, message, parts)
        transcript = builder.finish()
        times = as_dict(self.info.get("time"))
        started, ended = as_time(times.get("created")), as_time(times.get("updated"))
        transcript.started_at = started.isoformat() if started else None
        transcript.ended_at = ended.isoformat() if ended else None
        transcript.seconds = seconds_between(started, ended)
        if parent := as_text(self.info.get("parentID")):
            transcript.parent_identity = content_id("opencode", parent)
        transcript.fidelity = len(self.messages) + sum(map(len, self.parts.values()))
        return transcript


def _add_response(builder: TranscriptBuilder, message: Record, parts: list[Record]) -> None:
    """Add a turn for each step of an assistant's message; most have one."""
    turn, steps = builder.start_turn(), 0
    builder.transcript.model = builder.transcript.model or as_text(message.get("modelID"))
    for part in parts:
        kind = part.get("type")
        if kind == "step-start" and steps:
            turn = builder.start_turn()
        elif kind == "step-finish":
            _count(turn, part)
            steps += 1
        elif kind in ("text", "reasoning"):
            builder.say("assistant" if kind == "text" else "reasoning", text_of(part.get("text")))
        elif kind == "tool":
            state = as_dict(part.get("state"))
            step = builder.call(
                as_text(part.get("tool")), state.get("input"), as_text(part.get("callID"))
            )
            step.cwd = as_text(as_dict(step.arguments).get("workdir")) or step.cwd
            _answer(step, state)
            times = as_dict(state.get("time"))
            if (seconds := seconds_between(times.get("start"), times.get("end"))) is not None:
                turn.tool_seconds = round((turn.tool_seconds or 0) + seconds, 6)
    if not steps and positive(as_dict(message.get("tokens")).get("output")):
        _count(turn, message)
    if steps <= 1:
        times = as_dict(message.get("time"))
        turn.turn_seconds = seconds_between(times.get("created"), times.get("completed"))
    if as_dict(message.get("error")).get("name") != "MessageAbortedError":
        turn.error = _error_text(message.get("error"))


def _count(turn: Turn, record: Record) -> None:
    """Set a turn's tokens and cost. OpenCode counts cached tokens apart from the input."""
    tokens = as_dict(record.get("tokens"))
    cache = as_dict(tokens.get("cache"))
    turn.cached_input_tokens, turn.cost_usd = (
        as_int(cache.get("read")),
        positive(record.get("cost")),
    )
    read, written = as_int(tokens.get("input")), as_int(tokens.get("output"))
    if read is not None and written is not None:
        turn.input_tokens = (
            read + (turn.cached_input_tokens or 0) + (as_int(cache.get("write")) or 0)
        )
        # Only some versions count reasoning in `output`. The total settles it.
        total = as_int(tokens.get("total")) or 0
        turn.output_tokens = max(written, total - turn.input_tokens)
    if reason := record.get("reason") or record.get("finish"):
        turn.truncated = reason in chat.CUT_SHORT


def _answer(step: Step, state: Record) -> None:
    """Record a tool's result from its `state`, with any file that it read or changed."""
    details, output = as_dict(state.get("metadata")), text_of(state.get("output"))
    if state.get("status") == "error":
        step.answer(text_of(state.get("error")), False)
    elif state.get("status") != "completed":
        return
    elif step.call.tool == "bash":
        step.exited(output, as_int(details.get("exit")))
        if "terminated command after exceeding timeout" in output[-500:]:
            step.call.ok = False
    else:
        step.answer(output, True)
    if step.call.tool == "read" and "(End of file" in output and "(line truncated" not in output:
        rows = _LISTED_LINE.findall(output.rpartition("(End of file")[0])
        if rows and int(rows[0][0]) == 1 and all(len(line) < 2000 for _, line in rows):
            step.file_before = "\n".join(line for _, line in rows).removesuffix("\n") + "\n"
    # Its edits match loosely, so only the logged result is exact.
    for file in as_dicts(details.get("filediff") or details.get("files")):
        path, patch = as_text(file.get("file") or file.get("filePath")), as_text(file.get("patch"))
        hunks = patch[patch.find("\n@@") + 1 :] if patch and file.get("type") != "add" else None
        after, moved = as_text(file.get("after")), as_text(file.get("movePath"))
        if not (path and (after or hunks or file.get("type") == "delete")):
            step.changes = []
            break
        step.changes.append(FileChange(path, after, hunks, moved, file.get("type") == "delete"))
    if step.call.tool == "edit":
        step.file_before = as_text(as_dict(details.get("filediff")).get("before"))
        if as_dict(step.arguments).get("oldString") == "":  # it creates the file
            step.changes = []


def _error_text(error: object) -> str | None:
    details = as_dict(error)
    words = (details.get("name"), as_dict(details.get("data")).get("message"))
    return ": ".join(map(str, filter(None, words))) or None
