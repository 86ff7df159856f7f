"""Messages and items of the OpenAI and Anthropic APIs, which several formats embed."""

from __future__ import annotations

from typing import Any

from traceminer.core.model import MessageKind
from traceminer.readers.agents.step import Step
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.values import Record, as_bool, as_dict, as_dicts, as_text, text_of

CUT_SHORT = ("max_tokens", "length", "model_length", "model_context_window_exceeded")
PROMPT_ROLES: dict[str, MessageKind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
}


def blocks_of(content: Any) -> list[Record]:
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
        ok = not as_bool(block.get("is_error"))
        return builder.result(as_text(block.get("tool_use_id")), text_of(block.get("content")), ok)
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
    """Open models put their reasoning in the text, inside `<think>` tags."""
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
    arguments = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    step = builder.call(name, arguments, as_text(item.get("call_id")))
    if "call_id" not in item and item.get("status") in ("completed", "failed"):
        step.answer(None, item["status"] == "completed")  # the provider ran it
    return step
