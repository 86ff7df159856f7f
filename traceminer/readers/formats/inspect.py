"""Inspect AI logs: `.eval` archives and `.json` files. Each sample and epoch is a transcript."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from traceminer.core.model import ToolCall, Transcript, Turn, content_id
from traceminer.core.problems import kernelbench
from traceminer.readers import chat
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.evaluation import evaluation_call, outcome_of
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_text,
    as_time,
    text_of,
)

_HEADERS = ("header.json", "_journal/start.json")  # the first is written last
_EVAL = re.compile(r'"eval"\s*+:\s*+\{')
_ATTACHMENT = "attachment://"
_GRADES = {"C": True, "I": False, "N": False}
_WORDS = {"yes": True, "true": True, "no": False, "false": False}
_VERDICT_KEYS = ("correct", "correctness", "passed", "accuracy")
_KERNEL_CLASS = f"class {kernelbench.ENTRY}"


def matches(log: LogFile) -> bool:
    if log.member(_HEADERS[1]):
        return True
    if log.member(_HEADERS[0]):
        return any(name.startswith("samples/") for name in log.member_names())
    return (
        bool(_EVAL.search(log.head))
        and log.has_keys("task", "model")
        and any(map(log.has_keys, ("dataset", "samples")))
    )


def read(log: LogFile) -> Iterator[Transcript]:
    if not log.member_names():
        document = as_dict(log.json())
        for sample in as_dicts(document.get("samples")):
            yield _transcript(sample, as_dict(document.get("eval")))
        return
    header = next(filter(None, (_member(log, name) for name in _HEADERS)), {})
    for name in sorted(log.member_names()):
        if name.startswith("samples/") and (sample := _member(log, name)):
            yield _transcript(sample, as_dict(header.get("eval")))


def _member(log: LogFile, name: str) -> Record:
    """The JSON object in an archive member; empty if missing, or if unreadable (reported)."""
    member = log.member(name)
    try:
        return as_dict(member.json()) if member else {}
    except Unreadable as error:
        log.skip(f"{name}: {error}")
        return {}


def _transcript(sample: Record, task: Record) -> Transcript:
    attachments, metadata = as_dict(sample.get("attachments")), as_dict(sample.get("metadata"))
    name, epoch = str(sample.get("id")), as_int(sample.get("epoch"))
    builder = TranscriptBuilder(
        Transcript(
            run=as_text(task.get("task")),
            model=as_text(task.get("model")),
            level=as_int(metadata.get("level")),
            problem=as_text(metadata.get("problem_id")) or name,
            problem_name=as_text(metadata.get("problem_name") or metadata.get("name")),
            sample=epoch,
            error=as_text(as_dict(sample.get("error")).get("message")),
            started_at=sample.get("started_at") or task.get("created"),
            ended_at=sample.get("completed_at"),
            seconds=as_float(sample.get("total_time")),
            key=f"{name}/{epoch}",
        )
    )
    builder.cwd = "."
    messages = as_dicts(_resolved(sample.get("messages"), attachments))
    _add_conversation(builder, messages, _model_events(sample, attachments))
    if builder.turn and len(builder.transcript.turns) == 1 and not sample.get("events"):
        # With no events there is only the sample's total, which one turn can take as its own.
        total = as_dict(sample.get("model_usage")).get(str(task.get("model")))
        if builder.turn.output_tokens is None:
            _add_usage(
                builder, builder.turn, as_dict(as_dict(sample.get("output")).get("usage") or total)
            )
    scores = [(key, as_dict(score)) for key, score in as_dict(sample.get("scores")).items()]
    verdict = builder.call("final_score", None).call if scores else None
    transcript = builder.finish()
    if verdict:
        transcript.calls.pop()
        _add_score(transcript, verdict, *_resolved(list(scores[0]), attachments))
        transcript.tags.update({f"score.{k}": text_of(score.get("value")) for k, score in scores})
    if transcript.error and transcript.outcome is None:
        transcript.outcome = "error"
    # A retry keeps the task's id, and replaces the attempts that came before it.
    if unique := as_text(task.get("task_id") or sample.get("uuid") or task.get("eval_id")):
        transcript.identity = content_id("inspect", unique, transcript.key)
    created = as_time(task.get("created"))
    is_finished = bool(scores) and not transcript.error
    order = is_finished * 10**11 + (max(int(created.timestamp()), 0) if created else 0)
    transcript.fidelity = order * 10**5 + min(len(transcript.messages) + len(scores), 10**5 - 1)
    return transcript


def _resolved(value: Any, attachments: Record) -> Any:
    """`value` with each `attachment://` reference replaced by its text."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def _model_events(sample: Record, attachments: Record) -> list[Record]:
    """The solver's model outputs, tool results and scores of attempts, in order."""
    outputs: list[Record] = []
    own = {str(message.get("id")) for message in as_dicts(sample.get("messages"))}
    for event in as_dicts(sample.get("events") or as_dict(sample.get("transcript")).get("events")):
        if event.get("event") in ("span_begin", "step") and "scorer" in (
            f"{event.get('type')}"[:6],
            f"{event.get('name')}"[:6],
        ):
            break
        output = as_dict(event.get("output"))
        if event.get("event") == "score" and event.get("intermediate"):
            while outputs and _is_graders(as_dict(outputs[-1].get("message")), own):
                outputs.pop()
            outputs.append({"score": _resolved(as_dict(event.get("score")), attachments)})
        elif event.get("event") == "model" and (choices := as_dicts(output.get("choices"))):
            message = _resolved(as_dict(choices[0].get("message")), attachments)
            if message.get("content") or message.get("tool_calls") or output.get("usage"):
                outputs.append({**output, **choices[0], "message": message})
        elif event.get("event") == "tool":
            outputs.append({"tool": _resolved({**event, "events": None}, attachments)})
    return outputs


def _is_graders(message: Record, own: set[str]) -> bool:
    """Whether a response before a score is the scorer's. `own` holds the agent's message ids."""
    return bool(message) and str(message.get("id")) not in own and not message.get("tool_calls")


def _add_conversation(
    builder: TranscriptBuilder, messages: list[Record], events: list[Record]
) -> None:
    """Add the messages, and from the events each response's usage and any compacted away."""
    outputs = [event for event in events if "message" in event]
    results = {str(event["tool"].get("id")): event["tool"] for event in events if "tool" in event}
    for before, event in pairwise(events):  # an attempt is scored right after its `submit`
        if "score" in event and "tool" in before:
            before["tool"]["score"] = event["score"]
    places = {output["message"].get("id"): number for number, output in enumerate(outputs)}
    done = 0
    for message in messages:
        role = str(message.get("role"))
        if role == "assistant" and message.get("source") != "input":
            place = places.get(message["id"]) if as_text(message.get("id")) else done
            if place is None and (place := _before_rewriting(message, outputs, done)) is not None:
                message = outputs[place]["message"]
            if place is None or not done <= place < len(outputs):
                _add_turn(builder, message, {}, results)
                continue
            for output in outputs[done:place]:
                _add_turn(builder, output["message"], output, results)
            _add_turn(builder, message, outputs[place], results)
            done = place + 1
        elif role == "tool":
            call_id = as_text(message.get("tool_call_id"))
            tool = as_text(message.get("function"))
            if not ((step := builder.find(call_id)) and step.ok_is_verdict):
                builder.result(call_id, *_outcome(message, "content"), tool)
        else:
            builder.prompt(chat.PROMPT_ROLES.get(role, "user"), text_of(message.get("content")))
    for output in outputs[done:]:
        _add_turn(builder, output["message"], output, results)


def _before_rewriting(message: Record, outputs: list[Record], start: int) -> int | None:
    """The index of the response that became `message` when `react()` took its `submit` out."""
    kept = {str(call.get("id")) for call in as_dicts(message.get("tool_calls"))}
    for place in range(start, len(outputs)):
        sent = outputs[place]["message"]
        if kept < {str(call.get("id")) for call in as_dicts(sent.get("tool_calls"))}:
            texts = (chat.blocks_of(part.get("content")) for part in (sent, message))
            old, new = (text_of([b for b in blocks if b.get("type") == "text"]) for blocks in texts)
            if new.startswith(old):
                return place
    return None


def _add_usage(builder: TranscriptBuilder, turn: Turn, usage: Record) -> None:
    builder.usage(usage)
    cached = sum(as_int(usage.get(f"input_tokens_cache_{way}")) or 0 for way in ("read", "write"))
    # Some providers' input tokens include the cached ones, which the total gives away.
    counted = (turn.input_tokens or 0) + (turn.output_tokens or 0)
    if cached and as_int(usage.get("total_tokens")) != counted:
        turn.input_tokens = (turn.input_tokens or 0) + cached


def _add_turn(builder: TranscriptBuilder, message: Record, output: Record, results: Record) -> None:
    turn = builder.start_turn()
    _add_usage(builder, turn, as_dict(output.get("usage")))
    turn.llm_seconds, turn.error = as_float(output.get("time")), as_text(output.get("error"))
    turn.truncated = output["stop_reason"] in chat.CUT_SHORT if "stop_reason" in output else None
    chat.add_response(builder, message)
    for call in as_dicts(message.get("tool_calls")):
        if event := results.get(str(call.get("id"))):
            step = builder.result(as_text(call.get("id")), *_outcome(event, "result"))
            if "score" in event and (grade := _grade(event["score"].get("value"))) is not None:
                said = f"{step.call.tool} {'PASSED' if grade else 'FAILED'}."
                step.answer(text_of([said, event["score"].get("explanation")]), grade)
                step.ok_is_verdict = True
            if (seconds := as_float(event.get("working_time"))) is not None:
                turn.tool_seconds = (turn.tool_seconds or 0) + seconds


def _outcome(record: Record, key: str) -> tuple[str, bool | None]:
    """A tool's text, with False on an error and otherwise None: `bash` gives no exit status."""
    error = as_dict(record.get("error")).get("message") or record.get("error")
    return text_of([error, record.get(key)]), False if error else None


def _grade(value: Any) -> bool | None:
    """Whether Inspect reads a score's value as 1 or as 0. Partial credit is neither."""
    if isinstance(value, dict):
        named = [value[key] for key in _VERDICT_KEYS if key in value] or list(value.values())
        grades = set(map(_grade, named))
        return grades.pop() if len(grades) == 1 else None
    if isinstance(value, str) and (value in _GRADES or value.lower() in _WORDS):
        return _GRADES.get(value, _WORDS.get(value.lower()))
    number = value if isinstance(value, bool) else as_float(value)
    return number == 1 if number in (0, 1) else None


def _add_score(transcript: Transcript, verdict: ToolCall, scorer: str, score: Record) -> None:
    """Set the outcome from a score, and add the score as a call if it judges a kernel."""
    details = {**as_dict(score.get("metadata")), **as_dict(score.get("value"))}
    sent = next((call.code for call in reversed(transcript.calls) if call.code), None)
    said = [message.text for message in transcript.messages if message.kind == "assistant"]
    answer = _only_kernel(text_of(score.get("answer")))
    code = answer or verdict.code or sent
    if code is None and verdict.purpose is None and said:
        code = _only_kernel(said[-1])
    call = evaluation_call(details if "correctness" in details else None, code, tool=scorer)
    if call.ok is None:
        call.ok = _grade(score.get("value"))
    call.result = text_of([call.result, score.get("explanation")]) or text_of(score.get("value"))
    call.turn_index, call.code_path = verdict.turn_index, verdict.code_path
    call.code_note = None if code else verdict.code_note
    transcript.outcome = outcome_of(call)
    wrote_one = any(_KERNEL_CLASS in text for text in said)
    submits = [c for c in transcript.calls if c.purpose == "submit"]
    judged = any(c.ok is call.ok and c.code in (code, None) for c in submits[-1:])
    if (code or verdict.purpose or wrote_one or "correctness" in details) and not judged:
        transcript.calls.append(call)


def _only_kernel(answer: str) -> str | None:
    """The kernel in an answer that is bare source, or that has it in just one fenced block."""
    pieces = re.split(r"^```.*\n?", answer, flags=re.M)
    kernels = [piece for piece in pieces[1:-1:2] or pieces if _KERNEL_CLASS in piece]
    bare = len(pieces) == 1 and answer.lstrip().startswith(("import ", "from ", "#", '"""'))
    return kernels[0] if len(kernels) == 1 and (bare or len(pieces) > 2) else None
