"""Write a view as text that fits a model's context."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

from traceminer.core.model import content_id
from traceminer.scanners.protocol import Passage, View

BYTES_PER_TOKEN = 3  # low for prose and about right for code, so estimates err on the safe side

_SMALLEST_PART = 150  # bytes; a passage that would get less is left out
_CUT = "\n[... cut ...]\n"
_GAP = "[... steps left out ...]"


@dataclass(frozen=True, slots=True)
class Fitted:
    text: str
    marker: str  # starts each heading; it comes from the content, so a log can't imitate it
    shown: float  # the share of the view's text that fitted


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def fit(view: View, tokens: int) -> Fitted:
    """Write `view` as text of at most about `tokens`.

    Long passages lose their middles first; then steps in the middle of the run are left out.
    """
    passages = [passage for passage in view.passages if passage.weight]
    marker = "#" + content_id(*(passage.text for passage in passages))[:8]
    headings = [_heading(passage, marker) for passage in passages]
    texts = [passage.text.encode() for passage in passages]
    fixed = [len(heading.encode()) + len(_CUT) + len(_GAP) + 4 for heading in headings]
    weights = [
        passage.weight * (1 + abs(2 * at / len(passages) - 1))
        for at, passage in enumerate(passages)
    ]

    def shares(level: int) -> list[int | None]:
        """The bytes that each passage gets at `level` bytes per unit of weight; None omits it."""
        rooms = (int(level * weight) for weight in weights)
        return [
            min(room, len(text)) if room >= _SMALLEST_PART else None
            for room, text in zip(rooms, texts, strict=True)
        ]

    def size(level: int) -> int:
        pairs = zip(shares(level), fixed, strict=True)
        return sum(share + extra for share, extra in pairs if share is not None)

    whole = sum(map(len, texts))
    level = int((whole + _SMALLEST_PART) / min(weights)) + 1
    if size(level) > (room := tokens * BYTES_PER_TOKEN):
        level = bisect_right(range(level), room, key=size) - 1
    kept = shares(level)
    blocks: list[str] = []
    for heading, text, share in zip(headings, texts, kept, strict=True):
        if share is not None:
            blocks.append(f"{heading}\n{_shortened(text, share)}")
        elif blocks[-1:] != [_GAP]:
            blocks.append(_GAP)
    return Fitted("\n".join(blocks), marker, sum(filter(None, kept)) / whole)


def _heading(passage: Passage, marker: str) -> str:
    turn = "" if passage.turn_index is None else f"turn {passage.turn_index}, "
    return f"{marker} {turn}{'' if passage.from_log else 'NOTE: '}{passage.title}"


def _shortened(text: bytes, size: int) -> str:
    """Keep `size` bytes of `text`: two thirds from its start, and the rest from its end."""
    if size >= len(text):
        return text.decode()
    head = size * 2 // 3
    return _CUT.join(part.decode(errors="ignore") for part in (text[:head], text[head - size :]))
