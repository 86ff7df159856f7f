"""PopcornBench's `*_trajectory.json`."""

from __future__ import annotations

from collections.abc import Iterator

from traceminer.core.model import KernelFile, Transcript
from traceminer.readers import chat, popcorn
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.evaluation import evaluation_call, hardware_of
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import (
    Record,
    as_bool,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_text,
    positive,
    text_of,
)


def matches(log: LogFile) -> bool:
    named = log.has_keys("problem_id", "run_name", "model_name", "turns", "outcome")
    told_by = ("messages_in", "result_text", "llm_usage", "llm_latency_s")
    return named or (log.has_keys("turns", "turn_id") and any(map(log.has_keys, told_by)))


def read(log: LogFile) -> Iterator[Transcript]:
    for run in log.json_documents():
        yield _transcript(run, log)


def _transcript(run: Record, log: LogFile) -> Transcript:
    result, turns = as_dict(run.get("final_result")), as_dicts(run.get("turns"))
    builder = TranscriptBuilder(
        Transcript(
            run=as_text(run.get("run_name")),
            model=as_text(run.get("model_name")),
            level=as_int(run.get("level")),
            problem=as_text(run.get("problem_id")),
            problem_name=as_text(run.get("problem_name")),
            outcome=as_text(run.get("outcome")),
            error=as_text(run.get("skip_reason")),
            started_at=run.get("started_at"),
            ended_at=run.get("finished_at"),
            seconds=positive(run.get("agent_wall_clock_s")),
            backend=as_text(run.get("backend")),
            precision=as_text(run.get("precision")),
            hardware=hardware_of(result),
        )
    )
    folders = log.folders  # runs/RUN/VARIANT/MODEL
    if len(folders) >= 3 and folders[-3] == builder.transcript.run:
        builder.transcript.variant = folders[-2]
    previous: list[tuple[str, str]] = []
    for turn in turns:
        previous = _add_prompts(builder, turn, previous)
        _add_turn(builder, turn)
    code = next(filter(None, (as_text(turn.get("submitted_kernel")) for turn in turns[::-1])), None)
    if code is None and log.name.endswith("_trajectory.json"):
        code = log.sibling_text(log.name.removesuffix("trajectory.json") + "kernel.py")
    final = KernelFile(code, origin="final") if code else None
    runtimes = positive(result.get("runtime")), positive(result.get("ref_runtime"))
    transcript = popcorn.finish(builder, final, runtimes, whole=log.is_whole, rank=3)
    if result and log.is_whole and not any(call.purpose == "submit" for call in transcript.calls):
        last = transcript.turns[-1].index if transcript.turns else None
        transcript.calls.append(
            evaluation_call(result, code, turn_index=last, tool="submit_kernel")
        )
    return transcript


def _add_prompts(
    builder: TranscriptBuilder, turn: Record, previous: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Add the prompts that are new in this turn's history; return all, as the next `previous`."""
    items = as_dicts(turn.get("messages_in"))
    last = max((n for n, item in enumerate(items) if chat.is_model_item(item)), default=-1)
    prompts = [
        (number, kind, text_of(item.get("content")))
        for number, item in enumerate(items)
        if (kind := chat.PROMPT_ROLES.get(str(item.get("role"))))
    ]
    known = set(previous)
    grew = len(prompts) > len(previous)
    for number, kind, text in prompts:
        if (kind, text) not in known or (grew and last >= 0 and number > last):
            builder.prompt(kind, text)
    return [(kind, text) for _, kind, text in prompts] or previous


def _add_turn(builder: TranscriptBuilder, record: Record) -> None:
    turn = builder.start_turn(as_int(record.get("turn_id")))
    turn.turn_seconds = positive(record.get("turn_wall_clock_s"))
    turn.llm_seconds = as_float(record.get("llm_latency_s"))
    turn.tool_seconds = as_float(record.get("tools_wall_clock_s"))
    turn.is_final = as_bool(record.get("is_final"))
    turn.truncated = as_bool(record.get("provider_truncated"))
    builder.usage(record.get("llm_usage"))
    response = record.get("response")
    if isinstance(response, str):
        chat.say(builder, "assistant", response)
    for item in as_dicts(response):
        if item.get("type") in ("reasoning", "message", "function_call"):
            chat.add_model_item(builder, {**item, "call_id": None})
    for call in as_dicts(record.get("tool_calls")):
        text, ok = text_of(call.get("result_text")), as_bool(call.get("success"))
        step = builder.result(None, text, ok, as_text(call.get("tool_name")))
        step.ok_is_verdict = ok is not None
        # The response has the whole source, where `args` may be cut.
        step.arguments = step.arguments or call.get("args") or step.arguments
        metadata = as_dict(call.get("metadata"))
        step.call.compiled = as_bool(metadata.get("compiled"))
        step.call.runtime_ms = positive(metadata.get("runtime"))
    feedback = as_text(record.get("feedback_to_model"))
    if feedback and (feedback.startswith("LLM call failed") or not response):
        turn.error = feedback  # other feedback is in the next turn's prompts
