"""Codex's session files, `~/.codex/sessions/**/rollout-*.jsonl`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers import chat, codex_items, harbor
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.codex_history import earlier_records, made_at
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_float,
    as_text,
    as_time,
    cached_tokens,
    seconds_between,
    text_of,
    token_counts,
)

_RECORDS = ("session_meta", "response_item", "event_msg", "turn_context")
_TOKEN_KEYS = ("input_tokens", "cached_input_tokens", "output_tokens")


def matches(log: LogFile) -> bool:
    return any(r.get("type") in _RECORDS and "payload" in r for r in log.opening_records())


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    session, earlier = _Session(), earlier_records(log)
    if earlier is None:
        log.skip("the rollout that it continues (history_base) is missing")
    for record in earlier or ():
        session.add(record, as_dict(record.get("payload")))
    for line, record in log.json_lines():
        if isinstance(record.get("payload"), dict):
            session.add(record, record["payload"])
        elif record.get("type") in _RECORDS:
            log.skip("a record with no payload", line)
    transcript = session.finish()
    if earlier is None and session.continues_itself:  # no copy of the thread's other files
        transcript.identity = content_id("codex", str(session.name), str(transcript.started_at))
    if not session.builder.is_empty:
        yield harbor.converted_copy(log, session.name) or transcript


class _Session:
    """`response_item` records are the conversation, and events say what its calls did."""

    def __init__(self) -> None:
        self.builder = TranscriptBuilder()
        self.name: str | None = None
        self.continues_itself = False  # an earlier file holds the start of this thread
        self._family = ""  # the oldest session that this one descends from
        self._forked_at: int | None = None  # set while the parent's history may be replaying
        self._replaying = False
        self._speaking = False  # the next item of the model belongs to the same response
        self._items: dict[int, list[str]] = {}  # what each turn holds, for its replay key
        self._scripts = codex_items.Scripts()
        self._has_items = False  # every command and patch has an event
        self._totals: Record = {}
        self._responses: set[str] = set()  # those that have a `token_usage_record`
        self._early_usage: Any = None  # of a response whose items have not come yet
        self._cwd: str | None = None
        self._clock: Any = None
        self._asked_at: Any = None
        self._records = 0

    def add(self, record: Record, payload: Record) -> None:
        kind, transcript = record.get("type"), self.builder.transcript
        self._records += 1
        if kind == "turn_context" or payload.get("type") == "task_started":
            self._cross_fork(payload)
            transcript.error = None  # an earlier one did not end the run
            self._cwd = as_text(payload.get("cwd")) or self._cwd
            transcript.model = transcript.model or as_text(payload.get("model"))
        elif kind == "session_meta":
            self._describe(payload)
        elif kind == "response_item":
            self._add_item(payload, record.get("timestamp"))
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "token_usage_record":
            self._add_usage(payload)
        elif kind == "compacted":
            self._end_silent_response()
        if as_time(record.get("timestamp")):
            transcript.started_at = transcript.started_at or record["timestamp"]
            transcript.ended_at = record["timestamp"]

    def finish(self) -> Transcript:
        self._end_silent_response()
        if self._replaying:
            self.builder.forget_history()
        if self._has_items:
            self._scripts.finish()
        transcript = self.builder.finish()
        for turn in transcript.turns:
            if self._family and turn.index in self._items:
                turn.replay_key = content_id(
                    self._family, str(turn.index), *self._items[turn.index]
                )
        transcript.seconds = seconds_between(transcript.started_at, transcript.ended_at)
        if self.name and len(self.name) >= 32:
            transcript.identity = content_id("codex", self.name)
        transcript.fidelity = 10**9 + self._records  # above the same run's `exec` stream
        return transcript

    def _describe(self, meta: Record) -> None:
        """Read the header of this file, of an earlier one, or of a parent that it replays."""
        name, base = as_text(meta.get("id")), as_dict(meta.get("history_base"))
        if self.name is not None and (name == self.name or not base):
            if not self.builder.transcript.turns:
                self._family = name or self._family
            return
        if self.name is not None:  # a fork, after its parent's records
            self._forget_history()
            transcript = self.builder.transcript
            transcript.started_at = transcript.model = transcript.parent_identity = None
        self.name, self._cwd = name, as_text(meta.get("cwd"))
        spawn = as_dict(as_dict(as_dict(meta.get("source")).get("subagent")).get("thread_spawn"))
        parent = as_text(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
        origin = as_text(meta.get("forked_from_id")) or parent
        self.continues_itself = bool(base) and base.get("thread_id") != origin
        self._family = origin or self.name or ""
        self._forked_at = made_at(self.name) if origin else None
        if parent:
            self.builder.transcript.parent_identity = content_id("codex", parent)
        self.builder.prompt("system", text_of(meta.get("base_instructions")))

    def _cross_fork(self, context: Record) -> None:
        """Track a fork's replay of its parent's turns, and drop them at its first own turn."""
        made = made_at(context.get("turn_id"))
        if self._forked_at is None or made is None:
            return
        if made < self._forked_at:
            self._replaying = True
            return
        if self._replaying:
            self._forget_history()
        self._forked_at, self._replaying, self._speaking = None, False, False

    def _forget_history(self) -> None:
        self.builder.forget_history()
        self._items.clear()
        self._early_usage = None

    def _add_item(self, item: Record, stamp: Any) -> None:
        """Add a `response_item` (model output, result or prompt), and update turn times."""
        builder, kind = self.builder, str(item.get("type"))
        if chat.is_model_item(item):
            if not self._speaking or builder.turn is None:
                builder.start_turn()
                builder.usage(self._early_usage)
                self._speaking, self._asked_at, self._early_usage = True, self._clock, None
            if step := chat.add_model_item(builder, item):
                step.cwd = as_text(as_dict(step.arguments).get("workdir")) or self._cwd
                if step.call.tool == "exec" and isinstance(step.arguments, str):
                    moment = as_time(stamp)
                    self._scripts.add(step, round(moment.timestamp() * 1000) if moment else 0)
            assert builder.turn is not None
            builder.turn.llm_seconds = seconds_between(self._asked_at, stamp)
            self._items.setdefault(builder.turn.index, []).append(text_of(item))
        elif kind.endswith("_output"):
            self._speaking = False
            self._add_output(item)
        elif role := chat.PROMPT_ROLES.get(str(item.get("role"))):
            self._speaking = False
            builder.prompt(role, text_of(item.get("content")))
        else:
            return
        self._clock = stamp
        if (turn := builder.turn) and (self._speaking or kind.endswith("_output")):
            turn.turn_seconds = seconds_between(self._asked_at, stamp)
            if not self._speaking and turn.turn_seconds is not None:
                turn.tool_seconds = round(turn.turn_seconds - (turn.llm_seconds or 0), 6)

    def _add_output(self, item: Record) -> None:
        """Add what the model was shown of a result, unless the call's event has given it whole."""
        text, name = text_of(item.get("output", item.get("tools"))), as_text(item.get("call_id"))
        known = self.builder.find(name)
        if known is None or known.call.ok is None:
            step = self.builder.result(name, text)
            if step.call.tool in ("exec", "wait"):
                self._scripts.note_output(text)

    def _add_event(self, event: Record) -> None:
        kind, builder = event.get("type"), self.builder
        item = as_dict(event.get("item")) if kind == "item_completed" else event
        self._has_items |= kind == "item_completed" and item.get("type") == "UserMessage"
        if kind == "token_count":
            self._count_tokens(as_dict(event.get("info")))
        elif str(item.get("type")) in codex_items.TOOLS:
            step = builder.find(as_text(item.get("id") or item.get("call_id")))
            if step and step.call.tool != "exec":
                codex_items.answer_with_item(step, item)
            elif kind == "item_completed":
                self._has_items |= self._scripts.add_item(
                    item, as_float(event.get("started_at_ms"))
                )
        elif kind == "error" or (kind == "task_complete" and event.get("error")):
            error = as_dict(event.get("error")) or event
            builder.transcript.error = text_of(error.get("message") or event.get("error"))

    def _add_usage(self, record: Record) -> None:
        """Count one response's tokens. A compaction is a response that has no items."""
        name, turn = as_text(record.get("response_id")) or f"#{self._records}", self.builder.turn
        if name in self._responses:
            return
        self._responses.add(name)
        if turn and turn.input_tokens is None and turn.output_tokens is None:
            self.builder.usage(record.get("usage"))
            self._speaking = False
        else:
            self._end_silent_response()
            self._early_usage, self._speaking = record.get("usage"), False

    def _end_silent_response(self) -> None:
        """Add a turn for any pending response that reported token usage but had no items."""
        if self._early_usage:
            self.builder.start_turn()
            self.builder.usage(self._early_usage)
            self._early_usage = None

    def _count_tokens(self, info: Record) -> None:
        """Count tokens in a log with no usage records. The event repeats when rate limits move."""
        totals, last = as_dict(info.get("total_token_usage")), as_dict(info.get("last_token_usage"))
        has_totals, has_last = any(token_counts(totals)), any(token_counts(last))
        if self._responses or (totals == self._totals if has_totals else not has_last):
            return
        if not has_last:
            last = {
                key: (as_float(totals[key]) or 0) - (as_float(self._totals.get(key)) or 0)
                for key in _TOKEN_KEYS
                if key in totals
            }
        self._totals, self._speaking = totals, False
        turn = self.builder.turn or self.builder.start_turn()
        read, written = token_counts(last)
        for key, count in zip(_TOKEN_KEYS, (read, cached_tokens(last), written), strict=True):
            if count is not None:
                setattr(turn, key, (getattr(turn, key) or 0) + max(count, 0))
