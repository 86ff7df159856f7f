"""Each chunk's file for the search page: its text, and what the index needs to know of it.

It is a script, because a page opened from disk may load nothing else. Three comment lines come
first: the chunk's fingerprint, its words, and a Bloom filter of its runs of two or three words.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, compress, count
from pathlib import Path

import orjson

from traceminer.report import links
from traceminer.report.transcript.page import TranscriptPage

# reports/scripts/7-search.js has the same three constants.
_LONGEST_WORD = 64  # longer runs of letters and digits are encoded data
_REACH = 3  # a run holds this many characters of its first word and of its last
_SHORT_WORD = re.compile(b"[a-z]{1,4}")

_BITS_A_RUN = 10  # so one absent run in ten seems present
_WORD_BYTES = bytes(byte if re.match(b"[a-z0-9]", bytes([byte])) else 32 for byte in range(256))


def chunk_script(name: str, fingerprint: str, pages: list[TranscriptPage]) -> bytes:
    """The file of one chunk. Each distinct text and line is stored and indexed once."""
    transcripts, passages = [], []
    texts: dict[str, int] = defaultdict(count().__next__)
    for number, page in enumerate(pages):
        place = page.place
        transcripts.append((links.slug(place.transcript_id), place.title, place.context))
        for kind, anchor, label, text in _passages(page):
            if text:
                passages.append((number, kind, anchor, label, texts[text]))
    lines: dict[str, int] = defaultdict(count().__next__)  # versions of a kernel share most
    split = [list(map(lines.__getitem__, text.split("\n"))) for text in texts]
    by_line = list(map(bytes.split, _folded(lines)))
    tokens = list(chain(*by_line, *_seams(by_line, chain.from_iterable(split))))
    words = set(b" ".join(set(tokens)).translate(_WORD_BYTES).split())
    body = orjson.dumps([transcripts, passages, split, list(lines)])
    return b'// %s\n// %s\n// %s\ntraceminerSearch("%s", "%s");\n' % (
        fingerprint.encode(),
        b" ".join(sorted(word for word in words if len(word) <= _LONGEST_WORD)),
        _bloom_filter(_runs(tokens)),
        name.encode(),
        base64.b64encode(zlib.compress(body, 1)),
    )


def read_comments(script: Path, lines: int) -> list[str]:
    """The first `lines` comments of a file of the search page."""
    with script.open(encoding="ascii", errors="replace") as file:
        return [file.readline()[3:-1] for _ in range(lines)]


def _folded(lines: Iterable[str]) -> list[bytes]:
    """The lines as the index has them: lower-case ASCII, with `?` for other visible characters."""
    plain = (
        line if line.isascii() else " ".join(line.replace("\ufeff", " ").split()) for line in lines
    )
    return "\n".join(plain).encode("ascii", "replace").lower().split(b"\n")


def _seams(lines: list[list[bytes]], order: Iterable[int]) -> list[list[bytes]]:
    """The words around each line break, two a side. `order` is the text as indexes of `lines`."""
    visible = list(filter(lines.__getitem__, order))
    # The third line matters only when the second has one word.
    places = dict.fromkeys(zip(visible, visible[1:], visible[2:] + visible[:1], strict=False))
    return [
        lines[before][-2:] + (lines[after] + lines[third])[:2] for before, after, third in places
    ]


def _runs(tokens: list[bytes]) -> set[bytes]:
    """Each pair of adjacent words, and each short word with its two neighbours.

    Pairs alone would not do, since those such as "is the" are in every chunk.
    """
    short, middles = set(filter(_SHORT_WORD.fullmatch, set(tokens))), tokens[1:]
    pairs = set(zip(tokens, middles, strict=False))
    triples = compress(
        zip(tokens, middles, tokens[2:], strict=False), map(short.__contains__, middles)
    )
    return {first[-_REACH:] + last[:_REACH] for first, last in pairs} | {
        first[-_REACH:] + middle + last[:_REACH] for first, middle, last in triples
    }


def _bloom_filter(runs: set[bytes]) -> bytes:
    """Base64 of a bit array, in which each run sets the bit at its CRC-32 modulo the size."""
    size = 24 * (len(runs) * _BITS_A_RUN // 24 + 8)  # whole groups of base64
    bits, one = bytearray(b"0" * size), ord("1")
    for checksum in map(zlib.crc32, runs):
        bits[checksum % size] = one
    return base64.b64encode(int(bits, 2).to_bytes(size // 8))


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
