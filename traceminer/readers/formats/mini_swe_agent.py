"""mini-swe-agent's trajectories, `*.traj.json`, of versions 1 and 2."""

from __future__ import annotations

import re
from collections.abc import Iterator

from traceminer.core.model import Skip, Transcript
from traceminer.readers import chat, harbor
from traceminer.readers.agents import outputs
from traceminer.readers.agents.step import Step
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import Record, as_dict, as_dicts, as_int, as_text, positive, text_of

_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.S)
_OBSERVATION = re.compile(
    r"<returncode>(-?\d{1,4})</returncode>\n(?:<output>\n(.*)</output>)?", re.S
)
_TIMED_OUT = "</command> timed out"
_NORMAL_ENDS = ("Submitted", "LimitsExceeded", "TimeExceeded")


def matches(log: LogFile) -> bool:
    return log.has_keys("info", "mini_version") or (
        log.has_keys("info", "exit_status") and '"mini-swe-agent' in log.text()[-300:]
    )


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    for document in log.json_documents():
        info = as_dict(document.get("info"))
        model = as_dict(as_dict(info.get("config")).get("model"))
        builder = TranscriptBuilder(
            Transcript(
                model=as_text(model.get("model_name")),
                problem=as_text(document.get("instance_id")),
                cost_usd=positive(as_dict(info.get("model_stats")).get("instance_cost")),
            )
        )
        builder.cwd = "."  # each command gets a new shell
        if status := as_text(info.get("exit_status")):
            builder.transcript.tags["exit_status"] = status
        messages = as_dicts(document.get("messages"))
        _add_messages(builder, messages)
        if status and status not in _NORMAL_ENDS and messages:
            builder.transcript.error = f"{status}: {text_of(messages[-1].get('content'))}"
        if not builder.is_empty:
            yield harbor.converted_copy(log, None) or builder.finish()


def _add_messages(builder: TranscriptBuilder, messages: list[Record]) -> None:
    asked: Step | None = None  # a command given in a message's text, whose result has no id
    for message in messages:
        role, extra = message.get("role"), as_dict(message.get("extra"))
        text = text_of(message.get("content", message.get("output")))
        if role == "assistant" or message.get("object") == "response":
            asked = _add_response(builder, message, extra)
        elif call_id := as_text(message.get("tool_call_id") or message.get("call_id")):
            _answer(builder.result(call_id, text), text, extra)
        elif asked and ("returncode" in extra or _OBSERVATION.search(text) or _TIMED_OUT in text):
            _answer(asked, text, extra)
            asked = None
        elif role != "exit":
            if response := as_dict(extra.get("response")):  # one that held no usable command
                said = as_dicts(response.get("choices")) or [{"message": response}]
                _add_response(builder, as_dict(said[0].get("message")), extra, ran=False)
            builder.prompt(chat.PROMPT_ROLES.get(str(role), "user"), text)


def _add_response(
    builder: TranscriptBuilder, message: Record, extra: Record, ran: bool = True
) -> Step | None:
    """Add a turn; return its call if that was written in its text."""
    response = as_dict(extra.get("response"))
    choice = next(iter(as_dicts(response.get("choices"))), {})
    if message.get("object") == "response":
        chat.add_response_object(builder, message if ran else {**message, "output": []})
    else:
        turn = builder.start_turn()
        whole = {**as_dict(choice.get("message")), **message}
        chat.add_response(builder, whole if ran else {**whole, "tool_calls": None})
        builder.usage(response.get("usage"))
        turn.truncated = (
            choice["finish_reason"] in chat.CUT_SHORT if "finish_reason" in choice else None
        )
    builder.usage({"cost": extra.get("cost")})
    if "actions" in extra:
        commands = [a.get("command") for a in as_dicts(extra["actions"]) if "tool_call_id" not in a]
    else:
        commands = _COMMAND.findall(text_of(message.get("content")))
    # It runs a command only if the text holds exactly one.
    return builder.call("bash", {"command": commands[0]}) if ran and len(commands) == 1 else None


def _answer(step: Step, shown: str, extra: Record) -> None:
    """Use the whole output where the log has it, and otherwise what the model was shown."""
    if "raw_output" in extra and "returncode" in extra:
        text = text_of([extra["raw_output"], extra.get("exception_info")])
        step.exited(text, as_int(extra["returncode"]))
        if step.exit_code == -1 and outputs.was_refused(extra.get("exception_info")):
            step.exited(None, None)  # the run ended first, as it does at the command that submits
    elif found := _OBSERVATION.search(shown):
        step.exited(shown if found[2] is None else found[2], int(found[1]))
    else:
        step.answer(shown, False if _TIMED_OUT in shown else None)
