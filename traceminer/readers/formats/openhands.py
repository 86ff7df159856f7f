"""OpenHands: the events of its SDK (version 1) and of its earlier agent (version 0).

They may be a list, one to a line, the `history` of an evaluation's record, or one to a file in a
conversation's `events/` folder.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from traceminer.core.model import Skip, Transcript, content_id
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
    parse_arguments,
    positive,
    seconds_between,
    text_of,
)

_KIND = re.compile(r'"kind"\s*+:\s*+"(?:SystemPrompt|Message|Action|Observation|AgentError)Event"')
_OLD_KIND = re.compile(
    r'"(?:action|observation)"\s*+:\s*+"(?:system|message|run|run_ipython|read|edit|recall)"'
)
_EVENT_FILE = re.compile(r"(?:event-(\d{5,9})-[\w-]+|(\d{1,9}))\.json")
_OLD_TOOLS = {"run": "execute_bash", "run_ipython": "execute_ipython_cell"}
_OLD_TOOLS |= {name: name for name in ("read", "write", "edit", "browse", "call_tool_mcp")}
_NOT_ARGUMENTS = ("kind", "thought", "impl_source", "confirmation_state", "security_risk")


def matches(log: LogFile) -> bool:
    if _event_number(log) is not None and log.has_keys("id", "source", "timestamp"):
        return True
    if not log.has_keys("source"):
        return False
    return bool(_KIND.search(log.head) or (log.has_keys("args") and _OLD_KIND.search(log.head)))


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    if number := _event_number(log):
        yield Skip(
            log.path, f"event {number} of a conversation, read with event 0", kind="unrelated"
        )
        return
    events: list[Record] = []
    about: Record = {}
    if number == 0:
        names = filter(None, map(_EVENT_FILE.fullmatch, log.sibling_names()))
        ordered = sorted(names, key=lambda name: int(name[1] or name[2]))
        events = [as_dict(log.sibling_json(name[0])) for name in ordered]
        about = as_dict(log.sibling_json("../base_state.json"))
    else:
        for record in log.json_documents():
            if history := as_dicts(record.get("history") or record.get("events")):
                yield _transcript(history, record)
            elif "source" in record:
                events.append(record)
    if events and ((transcript := _transcript(events, about)).turns or transcript.messages):
        yield harbor.converted_copy(log, None) or transcript


def _event_number(log: LogFile) -> int | None:
    """The number of a file that holds one event of a conversation."""
    found = _EVENT_FILE.fullmatch(log.name) if log.folders[-1:] == ("events",) else None
    return int(found[1] or found[2]) if found else None


def _transcript(events: list[Record], about: Record) -> Transcript:
    """One conversation's transcript. `about` is its saved state, or the evaluation's record."""
    conversation = _Conversation(about)
    for event in {str(event.get("id", at)): event for at, event in enumerate(events)}.values():
        conversation.add(event)
    transcript = conversation.builder.finish()
    transcript.problem = as_text(about.get("instance_id"))
    transcript.error = as_text(about.get("error")) or transcript.error
    transcript.started_at = events[0].get("timestamp")
    transcript.ended_at = events[-1].get("timestamp")
    transcript.seconds = seconds_between(transcript.started_at, transcript.ended_at)
    if transcript.started_at:
        first = (transcript.started_at, events[0].get("id"), transcript.problem)
        transcript.identity = content_id("openhands", *map(str, first))
    transcript.fidelity = len(events) * 2 + bool(about)
    return transcript


class _Conversation:
    def __init__(self, about: Record) -> None:
        by_use = as_dict(as_dict(about.get("stats")).get("usage_to_metrics"))
        metrics = as_dicts(list(by_use.values())) or as_dicts(about.get("metrics"))
        costs = [positive(part.get("accumulated_cost")) for part in metrics]
        model = as_dict(as_dict(about.get("agent")).get("llm")).get("model")
        self.builder = TranscriptBuilder(
            Transcript(model=as_text(model), cost_usd=sum(filter(None, costs)) or None)
        )
        self._usage: dict[str, Record] = {}  # by response
        for part in metrics:
            usages, prices = as_dicts(part.get("token_usages")), as_dicts(part.get("costs"))
            for at, usage in enumerate(usages):
                cost = prices[at].get("cost") if len(prices) == len(usages) else None
                self._usage[str(usage.get("response_id"))] = {**usage, "cost": cost}
        self._response: str | None = None

    def add(self, event: Record) -> None:
        builder, kind = self.builder, event.get("kind")
        call_id = as_text(event.get("tool_call_id"))
        if kind == "SystemPromptEvent":
            builder.prompt(
                "system", text_of([event.get("system_prompt"), event.get("dynamic_context")])
            )
        elif kind == "MessageEvent" and event.get("source") == "agent":
            self._start_response(event.get("llm_response_id"))
            chat.add_response(builder, as_dict(event.get("llm_message")))
        elif kind == "MessageEvent":
            builder.prompt("user", text_of(as_dict(event.get("llm_message")).get("content")))
        elif kind == "ActionEvent":
            self._start_response(event.get("llm_response_id"))
            builder.say("reasoning", text_of(event.get("reasoning_content")))
            builder.say("assistant", text_of(event.get("thought")))
            sent = parse_arguments(as_dict(event.get("tool_call")).get("arguments"))
            self._call(
                as_text(event.get("tool_name")), as_dict(event.get("action") or sent), call_id
            )
        elif kind == "ObservationEvent":
            seen = as_dict(event.get("observation"))
            text = text_of(seen.get("content", seen.get("output")))
            failed = bool(seen.get("is_error") or seen.get("error"))
            _add_details(builder.result(call_id, text, not failed), seen)
        elif kind == "AgentErrorEvent":
            builder.result(call_id, f"<tool_use_error>{event.get('error')}</tool_use_error>", False)
        elif kind == "UserRejectObservation":
            builder.result(call_id, f"rejected by user: {event.get('rejection_reason')}", False)
        elif kind == "ConversationErrorEvent":
            builder.transcript.error = f"{event.get('code')}: {event.get('detail')}"
        elif isinstance(event.get("action"), str):
            self._add_old_action(event["action"], event)
        elif isinstance(event.get("observation"), str):
            self._add_old_observation(event["observation"], event)

    def _start_response(self, name: object, usage: object = None) -> None:
        """Start a turn, unless the event is another call of the same response."""
        if name is None or name != self._response:
            self.builder.start_turn()
            self.builder.usage(self._usage.get(str(name)) if name else None)
            self.builder.usage(usage)
        self._response = as_text(name)

    def _call(self, tool: str | None, action: Record, call_id: str | None) -> None:
        """Add a call, less OpenHands' own fields. A `finish` also adds its text as a message."""
        arguments = {k: v for k, v in action.items() if v is not None and k not in _NOT_ARGUMENTS}
        if tool == "finish":
            self.builder.say(
                "assistant", text_of(action.get("message") or action.get("final_thought"))
            )
        self.builder.call(tool, arguments, call_id)

    def _add_old_action(self, action: str, event: Record) -> None:
        """Add a version 0 action: a prompt, a response or a tool call."""
        builder, arguments = self.builder, as_dict(event.get("args"))
        details = as_dict(event.get("tool_call_metadata"))
        response = as_dict(details.get("model_response"))
        tool = as_text(details.get("function_name")) or _OLD_TOOLS.get(action)
        if action == "system" or (action == "message" and event.get("source") != "agent"):
            builder.prompt(
                "system" if action == "system" else "user", text_of(arguments.get("content"))
            )
        elif event.get("source") == "agent" and (tool or action in ("message", "finish")):
            self._start_response(response.get("id"), response.get("usage"))
            builder.transcript.model = builder.transcript.model or as_text(response.get("model"))
            builder.say(
                "assistant", text_of(arguments.get("content" if action == "message" else "thought"))
            )
            if action == "read":  # the action fills in a range even where it reads the whole file
                arguments = {
                    "command": "view",
                    **{k: arguments.get(k) for k in ("path", "view_range")},
                }
            elif action == "edit" and arguments.get("command"):  # `content` is for another editor
                arguments = {**arguments, "content": None}
            if action != "message":
                self._call(tool or action, arguments, as_text(event.get("id")))
        if cost := positive(as_dict(event.get("llm_metrics")).get("accumulated_cost")):
            builder.transcript.cost_usd = max(cost, builder.transcript.cost_usd or 0)

    def _add_old_observation(self, kind: str, event: Record) -> None:
        """Add a version 0 observation: a call's result, or the error that stopped the agent."""
        text, extras = text_of(event.get("content")), as_dict(event.get("extras"))
        if step := self.builder.find(as_text(event.get("cause"))):
            if kind == "user_rejected":
                text = f"rejected by user: {text}"
            step.answer(text, not (kind in ("error", "user_rejected") or text.startswith("ERROR:")))
            if kind == "run_ipython":
                step.call.ok = None  # a cell has no status
            _add_details(step, extras)
        elif extras.get("agent_state") == "error":
            self.builder.transcript.error = as_text(extras.get("reason"))


def _add_details(step: Step, seen: Record) -> None:
    """Take a command's exit code, or an edited file's text, from an observation."""
    status, text = {**seen, **as_dict(seen.get("metadata"))}, step.call.result
    code, path = as_int(status.get("exit_code")), as_text(as_dict(step.arguments).get("path"))
    if "is NOT executed" in text_of(status.get("suffix")):
        step.answer(f"action was not executed{status['suffix']}", False)
    elif code == -1 and step.call.ok:  # still running when the terminal stopped waiting
        step.answer(text, None)
        step.running = True
    elif code not in (None, -1):
        step.exited(text, code)
    elif path and step.call.ok and isinstance(seen.get("new_content"), str):
        step.file_before = as_text(seen.get("old_content"))
        step.changes = [FileChange(path, seen["new_content"])]
