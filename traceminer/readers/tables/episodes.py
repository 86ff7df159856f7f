"""Make a transcript of one row of a table."""

from __future__ import annotations

import re

from traceminer.core.model import Message, ToolCall, Transcript, Turn
from traceminer.readers.chat import PROMPT_ROLES
from traceminer.readers.evaluation import outcome_of, trials_of
from traceminer.readers.formats.messages import conversation
from traceminer.readers.logfile import LogFile
from traceminer.readers.references import find_reference
from traceminer.readers.tables import contents
from traceminer.readers.tables.attempts import attempt, response_text, value_of
from traceminer.readers.tables.fields import TAG
from traceminer.readers.tables.paths import Row
from traceminer.readers.tables.plan import Expressions, Plan, turns_of
from traceminer.readers.values import Record, as_float, as_int, as_text, text_of

_LABELS = ("model", "run", "variant", "backend", "precision", "hardware", "problem_name")
_ROW_VALUES = frozenset(
    [*_LABELS, "dataset", "reward", "sample", "tolerance", "reference", "level", "problem"]
)
_LEVEL = re.compile(r"(?i)(?:level|l)?[\W_]?(\d{1,6})(?:\.0)?")
_PLACE = re.compile(
    r"(?i)(?:.*?\b(?:level|l)[ _-]?(?P<level>\d{1,2})[\W_]++(?:problem|p)?[ _-]?)?"
    r"(?P<number>\d{1,9})(?:\.0|\.py|_(?P<name>.+))?"
)


def transcript_of(row: Row, plan: Plan, log: LogFile) -> Transcript:
    steps = [(plan.turn, turn) for turn in turns_of(row, plan)]
    steps = steps or [(fields, row) for fields in plan.steps]
    messages = [] if steps else _conversation(row, plan.row)
    final = attempt(plan.row, row, log)
    if messages:
        transcript = conversation(messages, {}, log)
        _conclude_conversation(transcript, final)
    else:
        transcript = Transcript()
        prompts = (value_of(plan.row, name, row) for name in ("prompt", "messages"))
        if steps and not value_of(steps[0][0], "prompt", steps[0][1]):
            _add_prompt(transcript, next(filter(None, prompts), None), 0)
        for index, (fields, step) in enumerate(steps or [(plan.row, row)]):
            _add_turn(transcript, index, fields, step)
            if steps and (call := attempt(fields, step, log)):
                call.turn_index = index
                call.purpose = "test" if call.purpose == "submit" else call.purpose
                transcript.calls.append(call)
        transcript.turns[-1].is_final = True
        _conclude_turns(transcript, final)
    _label(transcript, plan.row, row)
    return transcript


def _conversation(row: Row, fields: Expressions) -> list[Record]:
    """The row's messages: one list, or a prompt and a completion that are both lists."""
    whole = contents.messages_in(value_of(fields, "messages", row))
    completion = contents.messages_in(value_of(fields, "response", row))
    if whole and any(message.get("role") not in PROMPT_ROLES for message in whole):
        return whole
    prompt = value_of(fields, "prompt", row)
    opening = whole or contents.messages_in(prompt) or [{"role": "user", "content": prompt}]
    return [*opening, *completion] if completion else []


def _add_prompt(transcript: Transcript, prompt: object, turn: int) -> None:
    """Add a prompt that is text, or the messages that open a conversation."""
    for message in contents.messages_in(prompt) or [{"role": "user", "content": prompt}]:
        if (kind := PROMPT_ROLES.get(str(message.get("role")))) is None:
            break
        if text := text_of(message.get("content")):
            transcript.messages.append(Message(kind, text, turn))
            transcript.reference = transcript.reference or find_reference(text)


def _add_turn(transcript: Transcript, index: int, fields: Expressions, row: Row) -> None:
    turn = Turn(index)
    turn.input_tokens = contents.count_of(value_of(fields, "input_tokens", row))
    turn.output_tokens = contents.count_of(value_of(fields, "output_tokens", row))
    transcript.turns.append(turn)
    if prompt := value_of(fields, "prompt", row) or value_of(fields, "messages", row):
        _add_prompt(transcript, prompt, index)
    if reasoning := value_of(fields, "reasoning", row):
        transcript.messages.append(Message("reasoning", response_text(reasoning), index))
    if response := value_of(fields, "response", row):
        transcript.messages.append(Message("assistant", response_text(response), index))
    if feedback := value_of(fields, "feedback", row):
        transcript.messages.append(Message("user", response_text(feedback), index, after_calls=1))


def _conclude_turns(transcript: Transcript, final: ToolCall | None) -> None:
    """Mark the attempt that the row ends on: the one that it calls final, or else its last."""
    code = final and final.code and final.code.strip()
    same = [call for call in transcript.calls if not code or (call.code or "").strip() == code]
    agreeing = [call for call in same if code and final and call.ok == final.ok]
    last = next(iter((agreeing or same)[-1:]), None)
    if final and (last is None or last.ok is None):
        if last:
            transcript.calls = [call for call in transcript.calls if call is not last]
            final.code, final.code_note = last.code, last.code_note
        final.turn_index = last.turn_index if last else transcript.turns[-1].index
        transcript.calls.append(last := final)
    if last and last.purpose != "compile":
        last.purpose = "submit"
        has_own_verdict = final and final.ok is not None and final.purpose != "compile"
        transcript.outcome = outcome_of(final if final and has_own_verdict else last)
        transcript.trials = trials_of(last)


def _conclude_conversation(transcript: Transcript, final: ToolCall | None) -> None:
    """Add the row's verdict, as a call unless the conversation ends on that very result."""
    if final is None:
        return
    checks = [call for call in transcript.calls if call.purpose in ("test", "submit")]
    said = (m.text for m in reversed(transcript.messages) if m.kind == "assistant")
    written = [call.code for call in checks[-1:]] + [file.code for file in transcript.files[-1:]]
    final.code = final.code or next(filter(None, [*written, *map(contents.code_in, said)]), None)
    final.code_note = None if final.code else final.code_note
    final.turn_index = transcript.turns[-1].index if transcript.turns else None
    if not (checks and checks[-1].code == final.code and final.ok in (None, checks[-1].ok)):
        transcript.calls.append(final)
    if final.purpose == "submit":
        transcript.outcome = outcome_of(final) or transcript.outcome


def _label(transcript: Transcript, fields: Expressions, row: Row) -> None:
    """Set the transcript's model, run, problem, tags and other metadata from the row."""
    values = {
        meaning: expression(row)
        for meaning, expression in fields.items()
        if meaning in _ROW_VALUES or meaning.startswith(TAG)
    }
    for meaning, value in values.items():
        if meaning in _LABELS and (text := as_text(value)):
            setattr(transcript, meaning, text.strip())
        elif value is not None and (meaning in ("dataset", "reward") or meaning.startswith(TAG)):
            transcript.tags[meaning.removeprefix(TAG)] = text_of(value)
    transcript.sample = as_int(values.get("sample"))
    transcript.tolerance = as_float(values.get("tolerance"))
    transcript.reference = as_text(values.get("reference")) or transcript.reference
    level = _LEVEL.fullmatch(str(values.get("level")).strip())
    transcript.level = int(level[1]) if level else None
    if values.get("level") is not None and not level:
        transcript.tags["level"] = text_of(values["level"])
    transcript.problem = (as_text(values.get("problem")) or "").strip() or None
    # `level1/12_Gemm.py` gives a level, a number and a name.
    place = _PLACE.fullmatch(transcript.problem or "")
    if place and (place["level"] or transcript.level is not None or not place["name"]):
        transcript.level = int(place["level"]) if place["level"] else transcript.level
        transcript.problem_name = transcript.problem_name or place["name"]
        transcript.problem = str(int(place["number"]))
    if transcript.problem_name:
        transcript.problem_name = transcript.problem_name.removesuffix(".py")
