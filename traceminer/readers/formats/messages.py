"""Plain OpenAI or Anthropic message lists, as JSON or JSON Lines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traceminer.core.model import Transcript
from traceminer.readers import chat
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import Record, as_dict, as_dicts, as_int, as_text, text_of

_ROLES = (*chat.PROMPT_ROLES, "assistant", "tool", "function")
_PROSE_ENDINGS = (".md", ".mdx", ".rst", ".html", ".ipynb")
_NAMES_THE_RUN = ("model", "model_name", "run", "run_name", "level", "problem_id", "metadata")
_LISTS = ("messages", "conversation", "history", "input")


def matches(log: LogFile) -> bool:
    if not any(map(log.has_keys, ("role", "content", "messages", "call_id"))):
        return False
    if log.name.endswith(_PROSE_ENDINGS) and not log.head.lstrip().startswith(("{", "[")):
        return False  # a guide that shows some messages
    records = log.opening_records()
    return any(is_message(record) or _messages_in(record) for record in records)


def read(log: LogFile) -> Iterator[Transcript]:
    """Yield each conversation that has a response. Bare prompts are a data set, not a run."""
    return (found for found in _conversations(log) if found.turns or found.calls)


def _conversations(log: LogFile) -> Iterator[Transcript]:
    """Each conversation in a file, whether its records are messages or whole conversations."""
    loose: list[Record] = []
    about: Record = {}
    for line, record in _without_earlier_requests(_records(log)):
        if is_message(record):
            loose.append(record)
        elif messages := _messages_in(record):
            yield conversation(messages, record, log)
        elif choices := as_dicts(record.get("choices")):
            loose.append(_from_completion(record, choices[0]))
        elif "model" in record or "system" in record:
            about = record
        else:
            log.skip("not a message", line)
    if loose:
        yield conversation(loose, about, log)


def _records(log: LogFile) -> Iterator[tuple[int, Record]]:
    """Each record with its line number. A bare list of messages becomes `{"messages": ...}`."""
    for line, value in log.json_values():
        is_one = not isinstance(value, list) or any(map(is_message, as_dicts(value)))
        for item in [value] if is_one else value:
            yield line, {"messages": item} if isinstance(item, list) else as_dict(item)


def _without_earlier_requests(
    records: Iterator[tuple[int, Record]],
) -> Iterator[tuple[int, Record]]:
    """A log of API requests repeats the history in each, so only the last of a run counts."""
    held = next(records, None)
    for following in records:
        if held and not _continues(following[1], held[1]):
            yield held
        held = following
    if held:
        yield held


def _continues(later: Record, earlier: Record) -> bool:
    """Whether `later` is of the same run as `earlier`, and repeats and extends its messages."""
    if any(later.get(key) != earlier.get(key) for key in _NAMES_THE_RUN):
        return False
    old, new = _messages_in(earlier), _messages_in(later)
    return 0 < len(old) < len(new) and new[: len(old)] == old


def _is_response(record: Record) -> bool:
    """Whether a record is a whole response of the Responses API."""
    return record.get("object") == "response" and isinstance(record.get("output"), list)


def is_message(record: Record) -> bool:
    """Whether a record is a chat message, or an item or response of the Responses API."""
    kind = str(record.get("type"))
    is_item = kind.endswith(("_call", "_call_output")) and ("call_id" in record or "id" in record)
    if (
        is_item
        or kind in ("function_call", "function_call_output", "reasoning")
        or _is_response(record)
    ):
        return True
    return _role(record) in _ROLES and ("content" in record or "tool_calls" in record)


def _role(message: Record) -> str:
    role = str(message.get("role")).strip().lower()
    return "assistant" if role in ("ai", "model", "gpt") else role


def _with_plain_role(message: Record) -> Record:
    """The message with its role in lower case, and aliases such as `gpt` as `assistant`."""
    return {**message, "role": _role(message)} if "role" in message else message


def _messages_in(record: Record) -> list[Record]:
    lists = (as_dicts(record.get(key)) for key in _LISTS)
    return next((found for found in lists if any(map(is_message, found))), [])


def _from_completion(completion: Record, choice: Record) -> Record:
    """A chat completion's message, with its usage, model and stop reason."""
    extra = {key: completion.get(key) for key in ("usage", "model")}
    return {**as_dict(choice.get("message")), **extra, "stop_reason": choice.get("finish_reason")}


def conversation(messages: list[Record], about: Record, log: LogFile) -> Transcript:
    """The transcript of one list of messages. `about` is the record that holds the list."""
    facts: dict[str, Any] = {**as_dict(about.get("metadata")), **about}
    builder = TranscriptBuilder(
        Transcript(
            model=as_text(facts.get("model") or facts.get("model_name")),
            run=as_text(facts.get("run") or facts.get("run_name")),
            level=as_int(facts.get("level")),
            problem=as_text(facts.get("problem_id")) or as_text(facts.get("problem_name")),
            problem_name=as_text(facts.get("problem_name")),
        )
    )
    response = as_dict(about.get("response"))
    if _is_response(response):  # a logged request, with its answer
        messages = [*messages, response]
    builder.prompt("system", text_of(about.get("system") or about.get("instructions")))
    speaking = False
    for message in _without_snapshots([_with_plain_role(message) for message in messages]):
        role, kind = str(message.get("role")), str(message.get("type"))
        if _is_response(message):
            chat.add_response_object(builder, message)
            speaking = False
            continue
        if chat.is_model_item(message):
            # Items of the Responses API share a turn; each chat message is one of its own.
            is_item = role != "assistant" or "status" in message or speaking
            if not speaking:
                builder.start_turn()
            _add_response(builder, message)
            speaking = is_item
            continue
        speaking = False
        if role in ("tool", "function") or kind.endswith("_output"):
            chat.add_output_item(builder, message)
        elif role in chat.PROMPT_ROLES:
            chat.add_prompt(builder, chat.PROMPT_ROLES[role], message.get("content"))
        elif not kind.startswith("mcp_"):  # lists of tools and approvals hold no work
            log.skip(f"a message with the unknown role {role}")
    turns = builder.transcript.turns
    if len(turns) == 1 and turns[0].output_tokens is None:
        builder.usage(about.get("usage"))
    return builder.finish()


def _add_response(builder: TranscriptBuilder, message: Record) -> None:
    chat.add_model_item(builder, message)
    builder.usage(message.get("usage"))
    builder.transcript.model = builder.transcript.model or as_text(message.get("model"))
    reason = message.get("stop_reason") or message.get("finish_reason")
    if builder.turn and reason:
        builder.turn.truncated = reason in chat.CUT_SHORT


def _without_snapshots(messages: list[Record]) -> list[Record]:
    """Join neighbouring assistant messages that have one id."""
    joined: list[Record] = []
    for message in messages:
        last = joined[-1] if joined else {}
        same = message.get("id") and message["id"] == last.get("id")
        if not same or message.get("role") != "assistant" or last.get("role") != "assistant":
            joined.append(message)
            continue
        new = chat.blocks_of(message.get("content"))
        blocks = (
            last["content"] if last.get("joined") is True else chat.blocks_of(last.get("content"))
        )
        recent = -max(len(new), 8)
        blocks[recent:] = [old for old in blocks[recent:] if not _superseded(old, new)] + new
        joined[-1] = {**last, **message, "content": blocks, "joined": True}
    return joined


def _superseded(old: Record, blocks: list[Record]) -> bool:
    """Whether one of `blocks` repeats the block `old`, or continues its text."""
    words = chat.spoken(old)
    for block in blocks:
        later = chat.spoken(block)
        if words and later and words[0] == later[0] and later[1].startswith(words[1]):
            return True
    return old in blocks
