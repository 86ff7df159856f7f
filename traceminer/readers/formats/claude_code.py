"""Claude Code: session files, sub-agent files and `--output-format stream-json`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from traceminer.core.model import Message, Skip, Transcript, Turn, content_id
from traceminer.readers import chat, harbor
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.claude_results import add_details, saved_output
from traceminer.readers.files import jsontext
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_int,
    as_text,
    positive,
    seconds_between,
    text_of,
)

_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "summary", "progress", "attachment")
_NOTES = ("result", "cost-state", "attachment", "stream_event", "system", "queue-operation")
_OUR_KEYS = ("sessionId", "leafUuid", "snapshot")
_EXIT_CODE = re.compile(r"exit code (-?\d{1,4})\)?$")
_MAX_NEIGHBOURS = 32  # files searched for a renamed parent; more would be quadratic
_UNIQUE_ID = 20  # characters; a shorter id may be a counter, the same in every run


def matches(log: LogFile) -> bool:
    return any(_is_ours(record) for record in log.opening_records())


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    threads: dict[tuple[str, str], _Thread] = {}
    latest: dict[str, _Thread] = {}  # by agent
    for line, record in log.json_lines():
        kind = record.get("type")
        if kind in _NOTES:
            if thread := latest.get(_agent(record)):
                thread.note(record)
        elif kind in ("user", "assistant") and isinstance(record.get("message"), dict):
            session, agent = _session(record), _agent(record)
            if (session, agent) not in threads:
                # A resumed session changes its id in mid-file; one appended to it has no parent.
                continues = agent in latest and (record.get("parentUuid") or not session)
                threads[session, agent] = latest[agent] if continues else _Thread(agent, log)
            latest[agent] = threads[session, agent]
            latest[agent].add(record)
        elif kind in ("user", "assistant") or kind is None:
            log.skip("a record with no message", line)
    distinct = list({id(thread): thread for thread in threads.values()}.values())
    for thread in distinct:
        if converted := harbor.converted_copy(log, thread.session):
            yield converted
        elif not thread.builder.is_empty:
            transcript = thread.finish()
            if thread.agent:
                parent = threads.get((thread.session, ""))
                transcript.parent_identity = (
                    parent.identity() if parent else _parent_on_disk(log, thread.session)
                )
            transcript.key = thread.agent if len(distinct) > 1 else ""
            yield transcript


def _is_ours(record: Record) -> bool:
    """Whether a record has the shape of a Claude Code message or bookkeeping entry."""
    kind = record.get("type")
    if kind in ("user", "assistant"):
        return "role" not in record and isinstance(record.get("message"), dict)
    return kind in _BOOKKEEPING and any(key in record for key in _OUR_KEYS)


def _session(record: Record) -> str:
    return as_text(record.get("sessionId") or record.get("session_id")) or ""


def _agent(record: Record) -> str:
    """The id of the sub-agent that a record belongs to; empty for the main conversation."""
    if record.get("isSidechain"):
        return as_text(record.get("agentId")) or "sidechain"
    return as_text(record.get("parent_tool_use_id")) or ""


def _identity(session: str, agent: str, responses: Iterable[Record]) -> str | None:
    """A thread's identity, from its session and first response, which all its copies share."""
    first = next(iter(responses), None)
    if first is None or not session:
        return None
    return content_id("claude_code", session, agent, _response_key(first))


def _response_key(record: Record) -> str:
    """A key for a response: the provider's id, with more added if that may not be unique."""
    message = record["message"]
    provider_id = str(message.get("id"))
    if len(provider_id) >= _UNIQUE_ID:
        return provider_id
    return f"{provider_id} {record.get('uuid')} {record.get('timestamp')} {message.get('content')}"


def _parent_on_disk(log: LogFile, session: str) -> str | None:
    """The identity of the session that started a sub-agent, from that session's own file."""
    folders = log.folders
    names = [f"{session}.jsonl", f"../{session}.jsonl"]
    if "subagents" in folders[1:]:
        up = folders[::-1].index("subagents") + 2
        names.insert(0, f"{'../' * up}{folders[-up]}.jsonl")
    for name in names:
        try:
            if (parent := log.sibling(name)) is not None:
                return _identity(session, "", filter(_is_own_response, _quietly(parent)))
        except (OSError, Unreadable):
            continue  # the parent reports this itself
    return _renamed_parent(log, session)


def _renamed_parent(log: LogFile, session: str) -> str | None:
    """The identity of a parent session whose file was renamed, found by searching the folder."""
    names = [name for name in log.sibling_names() if not name.startswith("agent-")]
    for name in names if len(names) <= _MAX_NEIGHBOURS else ():
        try:
            other = log.sibling(name)
            records = other.opening_records() if other and session in other.head else ()
            first = next(filter(_is_own_response, records), None)
        except (OSError, Unreadable):
            continue
        if first and _session(first) == session:
            return _identity(session, "", [first])
    return None


def _quietly(log: LogFile) -> Iterator[Record]:
    """Another file's records, the first few twice, without reporting its broken lines."""
    yield from log.opening_records()
    for _, value in jsontext.records(log.text().encode(), lambda cause, line: None):
        yield as_dict(value)


def _is_own_response(record: Record) -> bool:
    """Whether a record is a response in the main conversation, and not a sub-agent's."""
    return record.get("type") == "assistant" and _is_ours(record) and not _agent(record)


@dataclass(slots=True)
class _Response:
    """One model response, which takes a line for each block or for each streaming snapshot."""

    turn: Turn
    asked_at: Any
    answered_at: Any = None
    tools_done_at: Any = None
    texts: list[Message] = field(default_factory=list)


class _Thread:
    """The main conversation of a session, or one sub-agent's."""

    def __init__(self, agent: str, log: LogFile) -> None:
        self.agent, self.session, self._log = agent, "", log
        self._uncounted: dict[int, Turn] = {}  # those whose output tokens the stream has not given
        self._counted = 0  # the output tokens of the others, since the last `result`
        self.builder = TranscriptBuilder()
        self._responses: dict[str, _Response] = {}
        self._by_turn: dict[int | None, _Response] = {}
        self._first: list[Record] = []
        self._seen: set[str] = set()
        self._clock: Any = None
        self._records = 0

    def add(self, record: Record) -> None:
        transcript, line_id = self.builder.transcript, as_text(record.get("uuid"))
        self.session = _session(record) or self.session
        self._records += 1
        is_new = line_id is None or line_id not in self._seen
        if record["type"] == "assistant":
            self._respond(record, is_new)
        elif is_new:
            self._listen(record)
        self._seen.add(line_id or "")
        self._clock = record.get("timestamp") or self._clock
        if record.get("forkedFrom"):
            self.builder.forget_history()
            self._responses.clear()
        elif self._clock:
            transcript.started_at = transcript.started_at or self._clock
            transcript.ended_at = self._clock

    def note(self, record: Record) -> None:
        """Take what a record that is not a message says about prompts, commands and usage."""
        builder, kind = self.builder, record["type"]
        attachment, event = as_dict(record.get("attachment")), as_dict(record.get("event"))
        if attachment.get("type") == "queued_command" and not record.get("forkedFrom"):
            if (line_id := as_text(record.get("uuid"))) is None or line_id not in self._seen:
                builder.prompt("user", text_of(attachment.get("prompt")))
            self._seen.add(line_id or "")
        elif record.get("subtype") == "task_notification":
            if found := _EXIT_CODE.search(str(record.get("summary"))):
                builder.exited(as_text(record.get("tool_use_id")), int(found[1]))
        elif event.get("type") == "message_delta":
            self._end_response(str(record.get("api_message_id")), event)
        elif kind == "queue-operation":  # a notice is queued even if the session ends first
            builder.notify(text_of(record.get("content")))
        elif kind == "result":
            self._end_prompt(record)
        if cost := positive(record.get("total_cost_usd") or record.get("totalCostUSD")):
            builder.transcript.cost_usd = max(cost, builder.transcript.cost_usd or 0)

    def _end_response(self, name: str, event: Record) -> None:
        """Read a stream's `message_delta`, which has the response's real output tokens."""
        response = self._responses.get(name)
        turn = response.turn if response else self.builder.turn
        if turn and self._uncounted.pop(turn.index, None):
            self.builder.turn = turn
            self.builder.usage(event.get("usage"))
            turn.truncated = as_dict(event.get("delta")).get("stop_reason") in chat.CUT_SHORT
            self._counted += turn.output_tokens or 0

    def _end_prompt(self, result: Record) -> None:
        """Read a stream's `result`. Output tokens that it only totals go to the last turn."""
        reason = result.get("result") or result.get("errors") or result.get("subtype")
        self.builder.transcript.error = text_of(reason) if result.get("is_error") else None
        total = as_int(as_dict(result.get("usage")).get("output_tokens"))
        if self._uncounted and total is not None and total > self._counted:
            self._uncounted[max(self._uncounted)].output_tokens = total - self._counted
        self._uncounted, self._counted = {}, 0

    def identity(self) -> str | None:
        return _identity(self.session, self.agent, self._first)

    def finish(self) -> Transcript:
        for response in self._responses.values():
            turn, answered = response.turn, response.answered_at
            turn.llm_seconds = seconds_between(response.asked_at, answered)
            turn.tool_seconds = seconds_between(answered, response.tools_done_at)
            if turn.llm_seconds is not None:
                turn.turn_seconds = round(turn.llm_seconds + (turn.tool_seconds or 0), 6)
        transcript = self.builder.finish()
        transcript.seconds = seconds_between(transcript.started_at, transcript.ended_at)
        transcript.identity, transcript.fidelity = self.identity(), self._records
        return transcript

    def _listen(self, record: Record) -> None:
        """Add a user record: a prompt, or the results of tool calls."""
        steps = chat.add_prompt(self.builder, "user", record["message"].get("content"))
        for step in steps:
            if response := self._by_turn.get(step.call.turn_index):
                response.tools_done_at = record.get("timestamp")
            if (step.call.result or "").startswith("<persisted-output>"):
                step.call.result = saved_output(self._log, step.call.result or "")
        details = as_dict(record.get("toolUseResult") or record.get("tool_use_result"))
        if len(steps) == 1 and details:
            add_details(steps[0], details)

    def _respond(self, record: Record, is_new: bool) -> None:
        """Add an assistant record to its response's turn, starting that turn if it is the first."""
        builder, message = self.builder, record["message"]
        self._first = self._first or [record]
        if message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            if is_new and (record.get("isApiErrorMessage") or record.get("error")):
                builder.start_turn().error = text_of(message.get("content"))
            return
        name = as_text(message.get("id") or record.get("requestId") or record.get("uuid"))
        response = self._responses.get(name or "")
        if response is None:
            response = _Response(builder.start_turn(), self._clock)
            self._responses[name or f"#{self._records}"] = response
            self._by_turn[response.turn.index] = response
            if name and (len(name) >= _UNIQUE_ID or record.get("timestamp")):
                response.turn.replay_key = content_id(_response_key(record))
        builder.turn, response.answered_at = response.turn, record.get("timestamp")
        usage = {**as_dict(message.get("usage")), "cost": record.get("costUSD")}
        if "session_id" in record and not message.get("stop_reason"):
            usage.pop("output_tokens", None)  # a placeholder, written as the response began
            if response.turn.output_tokens is None:
                self._uncounted[response.turn.index] = response.turn
        builder.usage(usage)
        builder.transcript.model = builder.transcript.model or message.get("model")
        if reason := message.get("stop_reason"):
            response.turn.truncated = reason in chat.CUT_SHORT
        for block in chat.blocks_of(message.get("content")):
            if words := chat.spoken(block):
                self._say(response, Message(*words))
            elif step := chat.add_tool_block(builder, block):
                step.cwd = as_text(record.get("cwd"))

    def _say(self, response: _Response, new: Message) -> None:
        """Add text to a response, merging it with any streamed snapshot of the same block."""
        for old in response.texts[-8:]:
            if old.kind == new.kind and new.text.startswith(old.text):
                old.text = new.text  # a later snapshot of the same block
                return
            if old.kind == new.kind and old.text.startswith(new.text):
                return
        response.texts.append(self.builder.say(new.kind, new.text))
