"""What the user asks for, and the scanner that it comes to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from traceminer.core.exceptions import TraceminerError
from traceminer.scanners.asking import ModelScanner
from traceminer.scanners.loading import load
from traceminer.scanners.protocol import Per, Scanner
from traceminer.scanners.questions import Question
from traceminer.support.config import PathLike


@dataclass(frozen=True, slots=True, kw_only=True)
class ScanOptions:
    """The options of `traceminer scan` that say how to ask."""

    answer: str | None = None  # text, yes-no, number, label or group
    labels: Sequence[str] = ()
    per: Per | None = None
    context: int = 32_768  # tokens
    budget: int | None = None  # tokens
    concurrency: int | None = None
    timeout: float = 120  # seconds for one reply
    force: bool = False

    def __post_init__(self) -> None:
        for name in ("context", "budget", "concurrency", "timeout"):
            if (value := getattr(self, name)) is not None and not 0 < value < 2**40:
                raise TraceminerError(f"--{name} must be a number above 0, not {value}.")


def choose_scanner(
    question: str | None,
    scanner: Scanner | PathLike | None,
    name: str | None,
    llm: str | None,
    base_url: str | None,
    options: ScanOptions,
) -> Scanner:
    if (question is None) == (scanner is None):
        raise TraceminerError("Give either a question or --scanner. --list shows the scanners.")
    chosen: Scanner | Question
    if scanner is None:
        if not name:
            raise TraceminerError("A question needs --name, under which its answers are stored.")
        answer = options.answer or ("label" if options.labels else "text")
        chosen = Question(name, question or "", answer, options.labels, options.per or "transcript")
    elif options.answer or options.labels or options.per:
        raise TraceminerError("--answer, --label and --per go with a question, not --scanner.")
    elif isinstance(scanner, str | os.PathLike):
        loaded = load(os.fspath(scanner))
        chosen = replace(loaded, name=name or loaded.name)
    else:
        chosen = scanner
    if chosen.per not in ("transcript", "failure"):
        raise TraceminerError(f"A scanner runs per transcript or per failure, not {chosen.per!r}.")
    if not isinstance(chosen, Question):
        return chosen
    if not llm:
        raise TraceminerError("Name the model to ask with --llm.")
    from traceminer.scanners.client import Client  # openai is slow to import, and optional

    return ModelScanner(chosen, Client(llm, base_url, options.timeout), options.context)
