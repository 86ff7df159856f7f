"""Messages and items of the OpenAI and Anthropic APIs, which several formats embed."""

from __future__ import annotations

from typing import Any

from traceminer.core.model import MessageKind, Turn
from traceminer.readers.agents.step import Step
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.values import Record, as_bool, as_dict, as_dicts, as_text, text_of

CUT_SHORT = ("max_tokens", "length", "model_length", "model_context_window_exceeded")
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "queries")
_RESULT_KEYS = ("error", "output", "outputs", "results")
PROMPT_ROLES: dict[str, MessageKind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
}


def blocks_of(content: Any) -> list[Record]:
    """A message's content as a list of blocks. A bare string becomes a text block."""
    items = content if isinstance(content, list) else [content]
    return [
        item if isinstance(item, dict) else {"type": "text", "text": item}
        for item in items
        if isinstance(item, dict | str)
    ]


def spoken(block: Record) -> tuple[MessageKind, str] | None:
    """The kind and text of a block that is the model's own words."""
    kind = block.get("type")
    if kind == "thinking":
        return "reasoning", text_of(block.get("thinking"))
    if kind == "reasoning":
        hidden = block.get("redacted")
        parts = [block.get("summary"), block.get("content"), block.get("text")]
        return "reasoning", text_of([*parts, None if hidden else block.get("reasoning")])
    if kind in ("text", "output_text", "refusal", None):
        return "assistant", text_of(block.get("text") or block.get("refusal"))
    return None


def add_tool_block(builder: TranscriptBuilder, block: Record) -> Step | None:
    """Add an Anthropic block that is a call or a result."""
    kind = str(block.get("type"))
    if kind.endswith("tool_use"):
        arguments = block.get("input", block.get("arguments"))
        step = builder.call(as_text(block.get("name")), arguments, as_text(block.get("id")))
        if "result" in block:  # Inspect keeps a provider's own tool in one block
            step.answer(text_of(block.get("error") or block["result"]), not block.get("error"))
        return step
    if kind.endswith("tool_result"):
        content = block.get("content")
        details = as_dict(content)  # a tool that Anthropic runs reports in an object
        ok = not (as_bool(block.get("is_error")) or "error_code" in details)
        step = builder.result(as_text(block.get("tool_use_id")), text_of(content), ok)
        if "error_code" in details and details["error_code"] != "execution_time_exceeded":
            step.call.result = f"action was not executed: {step.call.result}"
        elif details.get("start_line") == 1 and details.get("num_lines") == details.get(
            "total_lines"
        ):
            step.file_before = as_text(details.get("content"))
        return step
    return None


def add_prompt(builder: TranscriptBuilder, kind: MessageKind, content: Any) -> list[Step]:
    """Add a user or system message; return the calls whose results it carries."""
    steps, texts = [], []
    for block in blocks_of(content):
        if step := add_tool_block(builder, block):
            steps.append(step)
        else:
            texts.append(block)
    builder.prompt(kind, text_of(texts))
    return steps


def add_response(builder: TranscriptBuilder, message: Record) -> None:
    """Add an assistant message to the current turn."""
    for key in ("reasoning_content", "reasoning", "thinking"):
        if isinstance(message.get(key), str) and message[key]:
            builder.say("reasoning", message[key])
            break
    for block in blocks_of(message.get("content")):
        if words := spoken(block):
            say(builder, *words)
        else:
            add_tool_block(builder, block)
    for call in as_dicts(message.get("tool_calls")) + as_dicts(message.get("function_call")):
        function = as_dict(call.get("function")) or call
        name = as_text(function.get("name")) or as_text(call.get("function"))
        arguments = function.get("arguments", function.get("args"))
        builder.call(name, arguments, as_text(call.get("id")))


def say(builder: TranscriptBuilder, kind: MessageKind, text: str) -> None:
    """Add text to the turn, taking what is inside `<think>` tags as reasoning."""
    opened_by_template = "\n</think>\n" in text and "<think>" not in text
    if kind == "assistant" and (opened_by_template or text.lstrip().startswith("<think>")):
        thought, _, text = text.lstrip().removeprefix("<think>").partition("</think>")
        builder.say("reasoning", thought.strip())
        text = text.lstrip("\n")
    builder.say(kind, text)


def is_model_item(item: Record) -> bool:
    """Whether the model made this item of the Responses API."""
    kind = str(item.get("type"))
    return kind == "reasoning" or kind.endswith("_call") or item.get("role") == "assistant"


def add_model_item(builder: TranscriptBuilder, item: Record) -> Step | None:
    """Add an item of the Responses API to the current turn; return it if it is a call."""
    kind = str(item.get("type"))
    if not kind.endswith("_call"):
        if kind == "reasoning" and (words := spoken(item)):
            builder.say(*words)
        else:
            add_response(builder, item)
        return None
    arguments = next((item[key] for key in _ARGUMENT_KEYS if key in item), None)
    if "code" in item:
        arguments = {"code": item["code"]}
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    step = builder.call(name, arguments, as_text(item.get("call_id") or item.get("id")))
    if "call_id" not in item:  # the provider ran the tool, and the item holds the result
        results = [item[key] for key in _RESULT_KEYS if item.get(key) is not None]
        logs = [as_dict(part).get("logs", part) for found in results for part in _listed(found)]
        failed = item.get("status") == "failed" or bool(item.get("error"))
        if results or failed:
            step.answer(text_of(logs), False if failed else None)
        elif item.get("status") == "completed" and kind.endswith("search_call"):
            step.answer(None, True)
    return step


def add_response_object(builder: TranscriptBuilder, response: Record) -> Turn:
    """Add a whole response of the Responses API as a turn."""
    turn = builder.start_turn()
    for item in as_dicts(response.get("output")):
        if str(item.get("type")).endswith("_output"):
            add_output_item(builder, item)
        else:
            add_model_item(builder, item)
    builder.usage(response.get("usage"))
    builder.transcript.model = builder.transcript.model or as_text(response.get("model"))
    turn.truncated = (
        as_dict(response.get("incomplete_details")).get("reason") == "max_output_tokens"
    )
    turn.error = as_text(as_dict(response.get("error")).get("message"))
    return turn


def add_output_item(builder: TranscriptBuilder, item: Record) -> Step:
    """Add a result: a tool message, or an item of the Responses API that ends in `_output`."""
    failed = as_bool(item.get("is_error"))
    if item.get("type") == "apply_patch_call_output" and "status" in item:
        failed = item["status"] != "completed"
    call_id = item.get("tool_call_id") or item.get("call_id")
    if item.get("type") == "local_shell_call_output":
        call_id = call_id or item.get("id")
    text = text_of(item.get("content", item.get("output")))
    ok = None if failed is None else not failed
    return builder.result(as_text(call_id), text, ok, as_text(item.get("name")))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
