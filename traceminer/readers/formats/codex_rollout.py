"""Codex's session files, `~/.codex/sessions/**/rollout-*.jsonl`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers import chat, harbor
from traceminer.readers.agents import verdicts
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_int,
    as_text,
    as_time,
    parse_arguments,
    seconds_between,
    text_of,
    token_counts,
)

_RECORDS = ("session_meta", "response_item", "event_msg", "turn_context")
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Exit code|Wall time|Process exited|Chunk ID|Original).*\n)+Output:\n"
)


def matches(log: LogFile) -> bool:
    return any(r.get("type") in _RECORDS and "payload" in r for r in log.opening_records())


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    session = _Session()
    for line, record in log.json_lines():
        if isinstance(record.get("payload"), dict):
            session.add(record, record["payload"])
        elif record.get("type") in _RECORDS:
            log.skip("a record with no payload", line)
    transcript = session.finish()
    if not session.builder.is_empty:
        yield harbor.converted_copy(log, session.name) or transcript


def _minted(name: Any) -> int | None:
    """When a version 7 UUID was made, in milliseconds."""
    found = _UUID7.match(str(name))
    return int(found[1] + found[2], 16) if found else None


class _Session:
    """`response_item` records are the conversation; most `event_msg` records repeat them."""

    def __init__(self) -> None:
        self.builder = TranscriptBuilder()
        self.name: str | None = None
        self._family = ""  # the oldest session that this one descends from
        self._forked_at: int | None = None  # set while the parent's history may be replaying
        self._replaying = False
        self._speaking = False  # the next item of the model belongs to the same response
        self._items: dict[int, list[str]] = {}  # what each turn holds, for its replay key
        self._totals: tuple[int | None, int | None] = (None, None)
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
        if as_time(record.get("timestamp")):
            transcript.started_at = transcript.started_at or record["timestamp"]
            transcript.ended_at = record["timestamp"]

    def finish(self) -> Transcript:
        if self._replaying:
            self.builder.forget_history()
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
        if self.name is not None:  # the parent's own, at the head of the replayed history
            if not self.builder.transcript.turns:
                self._family = as_text(meta.get("id")) or self._family
            return
        self.name, self._cwd = as_text(meta.get("id")), as_text(meta.get("cwd"))
        spawn = as_dict(as_dict(as_dict(meta.get("source")).get("subagent")).get("thread_spawn"))
        parent = as_text(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
        origin = as_text(meta.get("forked_from_id")) or parent
        self._family = origin or self.name or ""
        self._forked_at = _minted(self.name) if origin else None
        if parent:
            self.builder.transcript.parent_identity = content_id("codex", parent)
        self.builder.prompt("system", text_of(meta.get("base_instructions")))

    def _cross_fork(self, context: Record) -> None:
        """Replayed lines get new timestamps, but their turn ids are older than the fork's id."""
        minted = _minted(context.get("turn_id"))
        if self._forked_at is None or minted is None:
            return
        if minted < self._forked_at:
            self._replaying = True
            return
        if self._replaying:
            self.builder.forget_history()
            self._items.clear()
        self._forked_at, self._replaying, self._speaking = None, False, False

    def _add_item(self, item: Record, stamp: Any) -> None:
        builder, kind = self.builder, str(item.get("type"))
        if chat.is_model_item(item):
            if not self._speaking or builder.turn is None:
                builder.start_turn()
                self._speaking, self._asked_at = True, self._clock
            if step := chat.add_model_item(builder, item):
                step.cwd = as_text(as_dict(step.arguments).get("workdir")) or self._cwd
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
        output = item.get("output", item.get("tools"))
        wrapped, name = as_dict(parse_arguments(output)), as_text(item.get("call_id"))
        if "output" in wrapped and "metadata" in wrapped:
            text, code = text_of(wrapped["output"]), as_dict(wrapped["metadata"]).get("exit_code")
        else:
            text = text_of(output)
            code = verdicts.exit_code(text)
            if code == 0 and (header := _OUTPUT_HEADER.match(text)) and not self._is_poll(name):
                text = text[header.end() :]
        known = self.builder.find(name)
        ok = known.call.ok if known else None  # from an event that came first
        self.builder.result(name, text, ok if code is None else as_int(code) == 0)

    def _is_poll(self, call_id: str | None) -> bool:
        step = self.builder.find(call_id)
        return step is not None and step.call.tool == "write_stdin"

    def _add_event(self, event: Record) -> None:
        kind, builder = event.get("type"), self.builder
        if kind == "token_count":
            self._count_tokens(as_dict(event.get("info")))
        elif kind in ("exec_command_end", "patch_apply_end"):
            step = builder.find(as_text(event.get("call_id")))
            if step and not step.answered:
                ok = bool(event.get("success", event.get("exit_code") == 0))
                output = event.get("aggregated_output") or [
                    event.get("stdout"),
                    event.get("stderr"),
                ]
                step.answer(text_of(output), ok)
        elif kind == "error":
            builder.transcript.error = text_of(event.get("message"))

    def _count_tokens(self, info: Record) -> None:
        """The event is sent again, unchanged, whenever the rate limits move."""
        totals = token_counts(info.get("total_token_usage"))
        last = token_counts(info.get("last_token_usage"))
        if totals == self._totals if any(totals) else not any(last):
            return
        if not any(last):
            last = (
                (totals[0] or 0) - (self._totals[0] or 0),
                (totals[1] or 0) - (self._totals[1] or 0),
            )
        self._totals, self._speaking = totals, False
        turn = self.builder.turn or self.builder.start_turn()
        if last[0] is not None:
            turn.input_tokens = (turn.input_tokens or 0) + max(last[0], 0)
        if last[1] is not None:
            turn.output_tokens = (turn.output_tokens or 0) + max(last[1], 0)
