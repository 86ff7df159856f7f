"""PopcornBench's trajectory pages, in both layouts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from traceminer.core.model import KernelFile, Transcript
from traceminer.readers import popcorn
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.files import limits
from traceminer.readers.files.decoding import plain_spaces
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import as_int

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_MARK = re.compile(r"""<div\s+class=["']?(?:turn-head|tldr-grid)\b""")
_PAGE_START = re.compile(r"(?i)^\s*+<(?:!doctype|html|div|details|body|head)", re.M)
_TAG = re.compile(r"<(/?)(?!(?:meta|link|br|hr|img|input|p|li|td|tr|th|option)\b)[a-zA-Z]")
_PRE = re.compile(r"(<pre\b[^<>]{0,200}>)\n")


def matches(log: LogFile) -> bool:
    return bool(_MARK.search(log.head) and _PAGE_START.search(log.head, 0, 4096))


def read(log: LogFile) -> Iterator[Transcript]:
    text = plain_spaces(log.text().replace("&nbsp;", " "))
    whole = "</html>" in text.lower()[-4096:] or "</body>" in text.lower()[-4096:]
    if not whole:
        text = _without_cut_block(text, log)
    page = _parse(text)
    builder = TranscriptBuilder()
    transcript = builder.transcript
    popcorn.read_title(_text(page, ".site-title"), _text(page, ".site-subtitle"), transcript)
    facts = {_text(cell, ".l"): _text(cell, ".v") for cell in page.css(".tldr-cell")}
    popcorn.read_facts(facts, transcript)
    transcript.outcome = _text(page, ".tldr .outcome-badge") or None
    transcript.problem_name = _text(page, ".tldr .outcome-badge + span") or None
    for node in page.css(".turn-head, .turn .block"):
        if "turn-head" in _classes(node):
            label = _text(node, ".turn-id")
            turn = builder.start_turn(as_int(label.removeprefix("turn")))
            popcorn.read_header(node.text(separator=" ").replace(label, "", 1), turn)
        else:
            _add_block(builder, node)
    final = None
    for source in page.css("details.ref-source"):
        block = source.css_first("pre")
        if block is not None and _text(source, "summary").startswith("final"):
            final = KernelFile(block.text(), origin="final")
        elif block is not None:
            transcript.reference = block.text()
    if transcript.turns or transcript.outcome:
        yield popcorn.finish(builder, final, popcorn.runtimes_in(facts), whole=whole, rank=2)


def _without_cut_block(text: str, log: LogFile) -> str:
    """Report a cut page and drop its unfinished block, so half a kernel is not read as whole."""
    start = max(
        text.rfind('<div class="block'), text.rfind("<pre"), text.rfind('<div class="turn-')
    )
    if start >= 0 and "</div>" not in text[start:] and "</pre>" not in text[start:]:
        text = text[:start]
    log.skip("the page is cut here", text.count("\n") + 1)
    return text


def _parse(text: str) -> LexborHTMLParser:
    from selectolax.lexbor import LexborHTMLParser

    depth = 0
    for closing in _TAG.findall(text):  # an HTML parser takes quadratic time in the depth
        depth = max(0, depth - 1) if closing else depth + 1
        if depth > limits.MAX_NESTING:
            raise limits.too_deep()
    # HTML drops a line break that follows <pre>, and the harness does not allow for that.
    return LexborHTMLParser(_PRE.sub("\\1\n\n", text))


def _add_block(builder: TranscriptBuilder, node: LexborNode) -> None:
    classes, role = _classes(node), _text(node, ".role-tag")
    is_tool = "tool-args" in classes or "tool-out" in classes
    tool = _text(node, "b") if is_tool else ""
    body = node.text(deep=False)
    if "tool-args" in classes:
        builder.call(tool, popcorn.page_arguments(body)[0])
    elif "tool-out" in classes:
        step = builder.result(None, body.removeprefix("\n"), "fail" not in classes, tool)
        step.ok_is_verdict = True
    elif role == "feedback":
        popcorn.add_feedback(builder, body)
    else:
        builder.say("reasoning" if "reasoning" in classes else "assistant", body.rstrip("\n"))


def _classes(node: LexborNode) -> list[str]:
    return (node.attributes.get("class") or "").split()


def _text(parent: LexborHTMLParser | LexborNode, selector: str) -> str:
    """The text of the first match of a CSS selector, with whitespace collapsed; empty if none."""
    node = parent.css_first(selector)
    return " ".join(node.text().split()) if node is not None else ""
