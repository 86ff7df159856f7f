"""Each chunk's file for the search page: its text, and what the index needs to know of it.

It is a script, because a page opened from disk may load nothing else. Three comment lines come
first: the chunk's fingerprint, its words, and a Bloom filter of its pairs of adjacent words.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count
from operator import add, itemgetter
from pathlib import Path

import orjson

from traceminer.report import links
from traceminer.report.transcript.page import TranscriptPage

# reports/scripts/7-search.js has the same two constants.
_LONGEST_WORD = 64  # longer runs of letters and digits are encoded data
_PAIR_REACH = 3  # a pair is this many characters on each side of a space

_BITS_A_PAIR = 10  # so one absent pair in ten seems present
_WORD_BYTES = bytes(byte if re.match(b"[a-z0-9]", bytes([byte])) else 32 for byte in range(256))
_start, _end = itemgetter(slice(_PAIR_REACH)), itemgetter(slice(-_PAIR_REACH, None))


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
    folded = _folded(lines)
    tokens = b" ".join(folded).split()
    words = set(b" ".join(set(tokens)).translate(_WORD_BYTES).split())
    pairs = set(map(add, map(_end, tokens), map(_start, tokens[1:])))
    pairs.update(_pairs_across(folded, chain.from_iterable(split)))
    body = orjson.dumps([transcripts, passages, split, list(lines)])
    return b'// %s\n// %s\n// %s\ntraceminerSearch("%s", "%s");\n' % (
        fingerprint.encode(),
        b" ".join(sorted(word for word in words if len(word) <= _LONGEST_WORD)),
        _bloom_filter(pairs),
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
    return list(map(bytes.strip, "\n".join(plain).encode("ascii", "replace").lower().split(b"\n")))


def _pairs_across(lines: list[bytes], order: Iterable[int]) -> Iterator[bytes]:
    """The pairs of words that span a line break. `order` gives the text as indexes of `lines`."""
    ends, starts = list(map(_end, lines)), list(map(_start, lines))
    visible = list(filter(lines.__getitem__, order))
    breaks = zip(map(ends.__getitem__, visible), map(starts.__getitem__, visible[1:]), strict=False)
    return (end.split()[-1] + start.split()[0] for end, start in set(breaks))


def _bloom_filter(pairs: set[bytes]) -> bytes:
    """Base64 of a bit array, in which each pair sets the bit at its CRC-32 modulo the size."""
    size = 24 * (len(pairs) * _BITS_A_PAIR // 24 + 8)  # whole groups of base64
    bits, one = bytearray(b"0" * size), ord("1")
    for checksum in map(zlib.crc32, pairs):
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
