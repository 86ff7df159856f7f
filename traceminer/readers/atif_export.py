"""Read back a trajectory that `traceminer export atif` wrote, with the verdicts that it records."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from traceminer.core.model import KernelFile, Message, ToolCall, Transcript, Turn
from traceminer.readers import chat
from traceminer.readers.files import jsontext
from traceminer.readers.values import Record, as_dict, as_dicts, as_text, text_of


def exported_transcript(trajectory: Record) -> Transcript | None:
    """The transcript that was exported, or None if another program wrote the trajectory."""
    facts = _facts(trajectory)
    if not facts:
        return None
    files = [_build(KernelFile, file) for file in as_dicts(facts.get("files"))]
    transcript: Transcript = _build(Transcript, {**facts, "files": files})
    transcript.identity = as_text(trajectory.get("session_id"))
    prompts: list[Message] = []
    for step in as_dicts(trajectory.get("steps")):
        if kind := chat.PROMPT_ROLES.get(str(step.get("source"))):
            prompts.append(Message(kind, text_of(step.get("message"))))
            transcript.messages.append(prompts[-1])
            continue
        index = _facts(step).get("index")
        if index is not None:
            transcript.turns.append(_build(Turn, _facts(step)))
        while prompts:
            prompts.pop().turn_index = index
        transcript.messages += [
            Message("reasoning", text_of(step.get("reasoning_content")), index),
            Message("assistant", text_of(step.get("message")), index),
        ]
        results = as_dicts(as_dict(step.get("observation")).get("results"))
        by_id = {str(result.get("source_call_id")): result.get("content") for result in results}
        for call in as_dicts(step.get("tool_calls")):
            transcript.calls.append(_call(call, by_id.get(str(call.get("tool_call_id")))))
    return transcript


def _call(call: Record, result: object) -> ToolCall:
    """Rebuild a tool call from its exported record and its result."""
    arguments, facts = dict(as_dict(call.get("arguments"))), _facts(call)
    code = facts.get("code", arguments.pop("kernel_code", None))
    shown = jsontext.dumps(arguments) if arguments else None
    given = {"tool": call.get("function_name"), "arguments": shown, "result": result, "code": code}
    restored: ToolCall = _build(ToolCall, facts | given)
    return restored


def _facts(record: Record) -> Record:
    """The fields that the export stored under `extra.traceminer`."""
    return as_dict(as_dict(record.get("extra")).get("traceminer"))


def _build(kind: Any, values: Record) -> Any:
    """An instance of the dataclass `kind`, from the entries of `values` that are its fields."""
    return kind(
        **{field.name: values[field.name] for field in fields(kind) if field.name in values}
    )
