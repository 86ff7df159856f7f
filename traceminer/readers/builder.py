"""Put a transcript together from what happened, in the order in which it happened."""

from __future__ import annotations

import re
from typing import Any

from traceminer.core.errors.outcome import tool_named_in
from traceminer.core.model import Message, MessageKind, ToolCall, Transcript, Turn
from traceminer.readers.agents.calls import interpret
from traceminer.readers.agents.step import Step
from traceminer.readers.evaluation import outcome_of, trials_of
from traceminer.readers.references import find_reference, precision_asked
from traceminer.readers.values import (
    as_dict,
    cached_tokens,
    parse_arguments,
    positive,
    token_counts,
)

_MAX_PARALLEL_CALLS = 128
_MAX_BACKGROUND_CALLS = 1000  # searched for a command whose notice does not name its call
_NOTIFICATION = re.compile(
    r"<task-id>([\w-]{1,200})</task-id>(?:\s*<tool-use-id>([\w-]{1,200}))?"
    r"(?:(?!</task-notification>).){0,4000}?exit code (-?\d{1,4})\)?</summary>",
    re.S,
)


class TranscriptBuilder:
    """Pairs calls with results, and works out which kernel each call was about."""

    def __init__(self, transcript: Transcript | None = None) -> None:
        self.transcript = transcript or Transcript()
        self.turn: Turn | None = None  # the one that `say` and `call` add to
        self.cwd: str | None = None  # where each command starts, if `cd` does not carry over
        self._steps: list[Step] = []
        self._by_id: dict[str, Step] = {}
        self._unanswered: list[Message] = []
        self._inherited = 0  # how many steps are another log's
        self._turn_calls = 0
        self._reference: str | None = None

    def prompt(self, kind: MessageKind, text: str) -> None:
        """Add system or user text. It will belong to the next turn."""
        if text:
            self.notify(text)
            self._unanswered.append(Message(kind, text))
            self.transcript.messages.append(self._unanswered[-1])
            if self._reference is None and (reference := find_reference(text)):
                self._reference = reference
                self.transcript.precision = self.transcript.precision or precision_asked(text)

    def start_turn(self, index: int | None = None) -> Turn:
        """Begin a model response. Without a usable `index`, it follows the previous one."""
        turns = self.transcript.turns
        if index is None or (turns and index <= turns[-1].index):
            index = turns[-1].index + 1 if turns else 0
        self.turn = Turn(index)
        turns.append(self.turn)
        self._turn_calls = 0
        for message in self._unanswered:
            message.turn_index = index
        self._unanswered.clear()
        return self.turn

    def usage(self, usage: Any) -> None:
        """Set the turn's tokens and cost. Of several reports for a response, the largest counts."""
        read, written = token_counts(usage)
        if self.turn and read is not None:
            self.turn.input_tokens = max(read, self.turn.input_tokens or 0)
        if self.turn and written is not None:
            self.turn.output_tokens = max(written, self.turn.output_tokens or 0)
        if self.turn and (cached := cached_tokens(usage)) is not None:
            self.turn.cached_input_tokens = max(cached, self.turn.cached_input_tokens or 0)
        for key in ("cost", "cost_usd", "total_cost"):  # harnesses log 0 for an unknown price
            if self.turn and (cost := positive(as_dict(usage).get(key))):
                self.turn.cost_usd = cost

    def say(self, kind: MessageKind, text: str) -> Message:
        """Add reasoning or assistant text to the turn."""
        message = Message(kind, text, self.turn.index if self.turn else None, self._turn_calls)
        self.transcript.messages.append(message)
        return message

    def call(self, tool: str | None, arguments: Any, call_id: str | None = None) -> Step:
        """Add a call to the turn. One that is listed again under its id counts once."""
        arguments = parse_arguments(arguments)
        step = self._by_id.get(call_id or "")
        turn_index = self.turn.index if self.turn else None
        same_place = step and (step.call.turn_index, step.call.tool) == (turn_index, tool)
        if step and same_place and (not step.answered or step.arguments == arguments):
            step.arguments = arguments or step.arguments
            return step
        step = Step(
            ToolCall(tool or "unknown", turn_index), arguments, has_id=bool(call_id), cwd=self.cwd
        )
        self._steps.append(step)
        self._turn_calls += 1
        if call_id:
            self._by_id[call_id] = step
        return step

    def find(self, call_id: str | None) -> Step | None:
        """The call that has this id, if there is one."""
        return self._by_id.get(call_id or "")

    def result(
        self, call_id: str | None, text: str | None, ok: bool | None = None, tool: str | None = None
    ) -> Step:
        """Add a result; `ok` is the log's own flag, where it has one.

        Without an id, it answers the turn's first open call (of `tool`, if given). A result whose
        call is not in the log becomes a call if its tool is known, and otherwise a user message.
        """
        step = self.find(call_id) or self._first_open(tool, call_id)
        if step is None and (tool := tool or tool_named_in(text)):
            step = self.call(tool, None, call_id)
        elif step is None:
            self.prompt("user", text or "")
            step = Step(ToolCall("unknown"), None)
        step.answer(text, ok)
        return step

    def notify(self, text: str) -> None:
        """Take exit codes from Claude Code's notices that background commands have ended."""
        for task, call_id, code in _NOTIFICATION.findall(text) if "<task-id>" in text else ():
            recent = reversed(self._steps[-_MAX_BACKGROUND_CALLS:])
            started = (step for step in recent if f"ID: {task}" in (step.call.result or ""))
            if step := self.find(call_id) or next(started, None):
                step.exited(step.call.result, int(code))

    def exited(self, call_id: str | None, code: int) -> None:
        """Record the exit code of a command that went on after its call was answered."""
        if step := self.find(call_id):
            step.exited(step.call.result, code)

    def forget_history(self) -> None:
        """Leave out everything so far, which another log holds. The files it wrote stay known."""
        self.transcript.turns.clear()
        self.transcript.messages.clear()
        self._unanswered.clear()
        self._by_id.clear()
        self._inherited, self.turn = len(self._steps), None

    @property
    def is_empty(self) -> bool:
        transcript = self.transcript
        return not (transcript.turns or transcript.messages or len(self._steps) > self._inherited)

    def finish(self) -> Transcript:
        """Work out each call's kernel and verdict, fill in totals, and return the transcript."""
        transcript = self.transcript
        inherited, own = self._steps[: self._inherited], self._steps[self._inherited :]
        problem_file = interpret(inherited, own, transcript)
        costs = [t.cost_usd for t in transcript.turns if t.cost_usd or t.output_tokens]
        if transcript.cost_usd is None and costs and None not in costs:
            transcript.cost_usd = sum(filter(None, costs))
        transcript.reference = transcript.reference or self._reference or problem_file
        submits = [call for call in transcript.calls if call.purpose == "submit"]
        if submits:
            last = submits[-1]
            transcript.outcome = transcript.outcome or outcome_of(last)
            transcript.trials = transcript.trials or trials_of(last)
            turn = transcript.turns[-1] if transcript.turns else None
            if turn and turn.is_final is None and turn.index == last.turn_index:
                turn.is_final = True
        return transcript

    def _first_open(self, tool: str | None, call_id: str | None) -> Step | None:
        """The current turn's first unanswered call that a result with no known id can answer."""
        turn_index, first = self.turn.index if self.turn else None, None
        known = len(self._steps) - self._inherited
        for back in range(1, min(known, _MAX_PARALLEL_CALLS) + 1):
            step = self._steps[-back]
            if step.call.turn_index != turn_index:
                break
            fits = tool in (None, step.call.tool) and not (call_id and step.has_id)
            if fits and not step.answered:
                first = step
        return first
