"""Check an answer's quotes against the transcript."""

from __future__ import annotations

import re
from collections.abc import Sequence

from traceminer.scanners.protocol import Passage, View

_WRAPPING = "\"'`“”‘’ "  # noqa: RUF001
_HUNK_HEADER = re.compile(r"^@@ .* @@$", re.MULTILINE)


def locate(quotes: Sequence[str], view: View) -> list[Passage | None]:
    """The passage of the log that holds each quote, word for word but for white space.

    Of several, it is the failure's own call, or else the first in a turn that the model was shown.
    """
    call = view.failure and view.failure["call_index"]
    passages = sorted(
        (passage for passage in view.passages if passage.from_log),
        key=lambda passage: (
            call is None or passage.call_index != call,
            not passage.weight,
            passage.turn_index is None,
        ),
    )
    texts = [(_plain(_logged_text(passage)), passage) for passage in passages] if quotes else []

    def holder(quote: str) -> Passage | None:
        wanted = _plain(quote).strip(_WRAPPING)
        wanted = wanted.removeprefix("...").removesuffix("...").strip()
        return next((passage for text, passage in texts if wanted and wanted in text), None)

    return [holder(quote) for quote in quotes]


def _logged_text(passage: Passage) -> str:
    """The passage's text without a diff's hunk headers, which are not from the log."""
    return _HUNK_HEADER.sub("", passage.text) if passage.kind == "diff" else passage.text


def _plain(text: str) -> str:
    """Normalise white space and ellipses, for comparing quotes."""
    return " ".join(text.replace("…", "...").split())
