"""Makes text from the database fit for a page. Every string passes through here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from traceminer.core.text import printable
from traceminer.support.masking import Masker

Row = TypeVar("Row")

_PLAIN_BYTES = bytes([*b"\t\n", *range(32, 127)])


def _may_hold_controls(text: str) -> bool:
    """Whether `printable` might change `text`. On long text it is ten times as fast."""
    unusual = text.encode("utf-8", "surrogatepass").translate(None, _PLAIN_BYTES)
    return bool(unusual) and not unusual.decode("utf-8", "surrogatepass").isprintable()


class Cleaner:
    """Neutralises terminal escapes and, when `redacted`, masks home folders and keys."""

    def __init__(self, redacted: bool, names: Sequence[str]) -> None:
        """`names` are values that pages filter by. Two that are alike once masked get a number."""
        self.masker = Masker() if redacted else None
        self._renamed: dict[str, str] = {}
        shown = {name: self.text(name) for name in names}
        taken = {name for name in names if shown[name] == name}
        for name in names:
            if shown[name] != name:
                label, number = shown[name], 1
                while label in taken:
                    number += 1
                    label = f"{shown[name]} ({number})"
                taken.add(label)
                self._renamed[name] = label

    def text(self, text: str) -> str:
        """`text` made safe to show: printable, and masked if the report is redacted."""
        if self._renamed and text in self._renamed:
            return self._renamed[text]
        if not text.isprintable() and _may_hold_controls(text):
            text = printable(text)
        return self.masker.mask(text) if self.masker else text

    def records(self, record: type[Row], rows: Iterable[Sequence[Any]]) -> list[Row]:
        """Build a `record` from each row, cleaning its string values."""
        clean = self.text
        return [
            record(*[clean(value) if type(value) is str else value for value in row])
            for row in rows
        ]
