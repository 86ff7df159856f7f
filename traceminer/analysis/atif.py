"""Write transcripts in Harbor's Agent Trajectory Interchange Format (ATIF)."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.core.model import Message, ToolCall, Transcript, Turn
from traceminer.ingest.output_guard import OutputGuard
from traceminer.store import rebuild, selection
from traceminer.store.rows import Header, call_id
from traceminer.support.atomic import replacing

Json = dict[str, Any]

_BATCH = 100  # transcripts in memory at once
# What the steps hold, or what says only where the log was.
_NOT_IN_EXTRA = ("turns", "messages", "calls", "path", "key", "identity", "fidelity")


def write_trajectories(
    connection: DuckDBPyConnection, folder: Path, guard: OutputGuard, where: str | None = None
) -> int:
    """Write each transcript as `TRANSCRIPT_ID.json`, and return how many."""
    ids = selection.transcript_ids(connection, "true" if where is None else where)
    guard.check(folder)
    for start in range(0, len(ids), _BATCH):
        for header, transcript in rebuild.load(connection, ids[start : start + _BATCH]):
            file = folder / f"{header.transcript_id}.json"
            guard.check(file)
            with replacing(file) as draft:
                draft.write_text(json.dumps(trajectory(header, transcript), indent=2), "utf-8")
    return len(ids)


def trajectory(header: Header, transcript: Transcript) -> Json:
    """One transcript as ATIF. Facts that ATIF has no field for go under `extra.traceminer`."""
    steps = list(_steps(header, transcript)) or [{"source": "system", "message": ""}]
    facts = {key: value for key, value in asdict(transcript).items() if key not in _NOT_IN_EXTRA}
    agent = {"name": transcript.tags.get("agent", transcript.format), "version": "unknown"}
    totals = {
        "total_prompt_tokens": _total(transcript, "input_tokens"),
        "total_completion_tokens": _total(transcript, "output_tokens"),
        "total_cached_tokens": _total(transcript, "cached_input_tokens"),
        "total_cost_usd": transcript.cost_usd,
        "total_steps": len(steps),
    }
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": header.transcript_id,
        "agent": _known({**agent, "model_name": transcript.model}),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _known(totals),
        "extra": {"traceminer": _known({**facts, "parent_identity": header.parent_id})},
    }


def _steps(header: Header, transcript: Transcript) -> Iterator[Json]:
    """A step for each prompt and each turn. What belongs to no turn comes last."""
    turns: dict[int | None, Turn] = {turn.index: turn for turn in transcript.turns}
    messages: dict[int | None, list[Message]] = defaultdict(list)
    calls: dict[int | None, dict[str, ToolCall]] = defaultdict(dict)
    for message in transcript.messages:
        messages[message.turn_index if message.turn_index in turns else None].append(message)
    for number, call in enumerate(transcript.calls):
        place = call.turn_index if call.turn_index in turns else None
        calls[place][str(call_id(header.transcript_id, number))] = call
    for index in [*turns, None]:
        said = []
        for message in messages[index]:
            if message.kind in ("system", "user"):
                yield {"source": message.kind, "message": message.text}
            else:
                said.append(message)
        if index is not None or said or calls[index]:
            yield _agent_step(turns.get(index), said, calls[index])


def _agent_step(turn: Turn | None, said: list[Message], calls: dict[str, ToolCall]) -> Json:
    def text(kind: str) -> str:
        return "\n\n".join(message.text for message in said if message.kind == kind)

    results = [
        {"source_call_id": name, "content": call.result}
        for name, call in calls.items()
        if call.result is not None
    ]
    metrics = turn and {
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "cached_tokens": turn.cached_input_tokens,
        "cost_usd": turn.cost_usd,
    }
    step = {
        "source": "agent",
        "message": text("assistant"),
        "reasoning_content": text("reasoning") or None,
        "tool_calls": [_tool_call(name, call) for name, call in calls.items()] or None,
        "observation": {"results": results} if results else None,
        "metrics": _known(metrics or {}) or None,
        "extra": {"traceminer": _known(asdict(turn))} if turn else None,
    }
    return _known(step)


def _tool_call(name: str, call: ToolCall) -> Json:
    """A call as ATIF. Its arguments become an object, with any inline kernel as `kernel_code`."""
    arguments: Any = None
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments or "{}")
    if not isinstance(arguments, dict):
        arguments = {"input": call.arguments}
    facts = {key: value for key, value in asdict(call).items() if key not in ("tool", "result")}
    if call.code is not None and call.code_path is None:
        arguments["kernel_code"] = facts.pop("code")
    facts.pop("arguments")
    return {
        "tool_call_id": name,
        "function_name": call.tool,
        "arguments": arguments,
        "extra": {"traceminer": _known(facts)},
    }


def _total(transcript: Transcript, name: str) -> int | None:
    """The sum of the field `name` over all turns, or None if no turn has a value."""
    counts = [count for turn in transcript.turns if (count := getattr(turn, name)) is not None]
    return sum(counts) if counts else None


def _known(values: Json) -> Json:
    """`values` without the entries that are None."""
    return {key: value for key, value in values.items() if value is not None}
