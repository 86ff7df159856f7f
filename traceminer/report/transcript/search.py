"""The files behind the search page: each chunk's text, and an index of the words in them.

They are scripts, because a page opened from disk may load nothing else. The browser loads the
index, and then only the chunks that hold every word of the query.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from traceminer.report import links
from traceminer.report.transcript.page import TranscriptPage

INDEX_FILE = "search/index.js"

_LONGEST_WORD = 64  # longer runs of letters and digits are encoded data
_COMMON = 1 / 3  # a word in a larger share of the chunks is looked for in all
_WORD_BYTES = bytes(
    ord(chr(byte).lower()) if re.match("[A-Za-z0-9]", chr(byte)) else ord(" ")
    for byte in range(256)
)


def chunk_script(name: str, fingerprint: str, pages: list[TranscriptPage]) -> bytes:
    """Two comment lines, with the fingerprint and the words, and then the compressed text."""
    transcripts, passages, texts = [], [], []
    for number, page in enumerate(pages):
        place = page.place
        transcripts.append((links.slug(place.transcript_id), place.title, place.context))
        for kind, anchor, label, text in _passages(page):
            if text:
                passages.append((number, kind, anchor, label))
                texts.append(text)
    # Cleaned text holds no NUL.
    body = "\0".join(texts).encode("utf-8", "replace")
    distinct_lines = b" ".join(set(body.split(b"\n")))  # versions of a kernel share most lines
    words = set(distinct_lines.translate(_WORD_BYTES).split())
    header = json.dumps([transcripts, passages]).encode()
    return b'// %s\n// %s\ntraceminerSearch("%s", "%s");\n' % (
        fingerprint.encode(),
        b" ".join(sorted(word for word in words if len(word) <= _LONGEST_WORD)),
        name.encode(),
        base64.b64encode(zlib.compress(header + b"\0" + body, 1)),
    )


def read_comments(script: Path) -> tuple[str, list[str]]:
    """The fingerprint and the words of a file that `chunk_script` made."""
    with script.open(encoding="ascii", errors="replace") as file:
        return file.readline()[3:-1], file.readline()[3:].split()


def index_script(scripts: list[Path]) -> bytes:
    """The words of all chunks, grouped by the chunks that they are in."""
    found_in = defaultdict(list)
    for number, script in enumerate(scripts):
        for word in read_comments(script)[1]:
            found_in[word].append(number)
    groups = defaultdict(list)
    for word, numbers in found_in.items():
        groups[tuple(numbers) if len(numbers) <= _COMMON * len(scripts) else None].append(word)
    index = {
        "chunks": [script.stem for script in scripts],
        "groups": [(" ".join(words), numbers) for numbers, words in groups.items()],
    }
    text = json.dumps(index, separators=(",", ":"))
    return f'traceminerSearch("index", {json.dumps(text)});\n'.encode()


def _passages(page: TranscriptPage) -> Iterator[tuple[str, str, str, str | None]]:
    """The kind, anchor, label and text of all that can be searched, in the page's order."""
    for section in page.sections:
        turn = "" if section.index is None else f", turn {section.index}"
        for messages, step in section.in_order():
            for message in messages:
                kind = "reasoning" if message.kind == "reasoning" else "messages"
                label = message.kind.capitalize() + turn
                yield kind, f"message-{message.message_index}", label, message.text
            if step and step.kernel and step.introduces:
                label = f"Kernel {step.kernel.number}{turn}"
                yield "code", step.kernel.anchor, label, step.kernel.text
            if step and (call := step.call):
                anchor, arguments = f"call-{call.call_index}", (text for _, text in step.arguments)
                yield "calls", anchor, f"Call of {call.tool}{turn}", "\n".join(arguments)
                yield "results", anchor, f"Result of {call.tool}{turn}", call.result
