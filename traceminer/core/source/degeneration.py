"""Detect text that ends in a repetition loop or in gibberish."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections import Counter
from typing import NamedTuple

from traceminer.core.text import one_line

# (length, share): an ending of this length is a loop if it compresses to less than this share.
# Real kernels compress to about 30%, and 9% at the least. Longer endings catch longer repeats.
_LOOPS = ((500, 0.08), (2_000, 0.07), (6_000, 0.085), (24_000, 0.085))
_PADDING = re.compile(r"[ \t]{2,}|[-=#*/_~─═]{8,120}\n")  # indentation and rulers
_GIBBERISH_LENGTH = 600
_GIBBERISH_SCRIPTS = 4  # an ending that mixes this many unusual writing systems is gibberish
_ORDINARY_SCRIPTS = ("LATIN", "GREEK", "MATHEMATICAL", "MODIFIER", "SUPERSCRIPT", "MICRO")


class Degeneration(NamedTuple):
    cause: str  # repetition_loop or gibberish
    description: str  # completes "The text ends in ..."


def find_degeneration(text: str) -> Degeneration | None:
    """How `text` degenerates at its end, or None if it does not."""
    tail = text[-2 * _LOOPS[-1][0] :].rstrip()
    ending = re.sub(r"\d+", "0", _PADDING.sub(" ", tail))  # so that lines with a counter match
    for length, share in _LOOPS:
        window = ending[-length:].encode("utf-8", "replace")
        if len(ending) >= length and len(zlib.compress(window)) < share * len(window):
            return Degeneration("repetition_loop", _describe_loop(tail, tail[-length:]))
    ending = ending[-_GIBBERISH_LENGTH:]
    letters = (char for char in set(ending) if char.isalpha() and not char.isascii())
    scripts = {unicodedata.name(char, "LATIN").split()[0] for char in letters}
    if len(scripts.difference(_ORDINARY_SCRIPTS)) >= _GIBBERISH_SCRIPTS:
        return Degeneration("gibberish", f'gibberish: "{one_line(ending[-80:], 80)}"')
    return None


def _describe_loop(text: str, window: str) -> str:
    """Quote the line or word that repeats in `window`, the end of `text`, and count it."""
    for pieces in (window.splitlines(), window.split()):
        counts = Counter(piece.strip() for piece in pieces if piece.strip())
        repeated = max(counts, key=lambda piece: (counts[piece] - 1) * len(piece), default="")
        if counts[repeated] >= 3:
            times = max(counts[repeated], text.count(repeated))
            return f'a repetition loop: "{one_line(repeated, 80)}" occurs at least {times:,} times'
    return f'a repetition loop: "{one_line(window[-60:], 60)}"'
