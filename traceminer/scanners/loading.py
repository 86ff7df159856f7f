"""Load the scanner that the user names: a built-in one, a TOML question or a Python file."""

from __future__ import annotations

import runpy
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import content_id
from traceminer.core.text import read_text
from traceminer.scanners.protocol import Answer, Per, View
from traceminer.scanners.questions import Question

_SETTINGS = {"question": str, "answer": str, "labels": list, "per": str, "where": str}


@dataclass(frozen=True, slots=True)
class FunctionScanner:
    """A user's function, which returns an `Answer` or just its value."""

    name: str
    version: str
    per: Per
    where: str | None
    function: Callable[[View], Any]

    def scan(self, view: View) -> Answer:
        result = self.function(view)
        return result if isinstance(result, Answer) else Answer(result)


def built_in() -> dict[str, Path]:
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("built_in/*.toml"))}


def load(name_or_file: str) -> Question | FunctionScanner:
    """Load a built-in scanner by name, or a .toml or .py file.

    A bare name is never looked for on disk, so no folder can supply a scanner unasked.
    """
    file = built_in().get(name_or_file, Path(name_or_file))
    if file.suffix.lower() == ".toml":
        return _question(file)
    if file.suffix.lower() == ".py":
        return _function(file)
    raise TraceminerError(
        f"There is no scanner {name_or_file!r}. Name a .toml or .py file, or one of "
        f"{', '.join(built_in())}."
    )


def _question(file: Path) -> Question:
    """Read and validate a TOML scanner."""
    text = read_text(file, "scanner")
    try:
        settings = tomllib.loads(text)
        for name, value in settings.items():
            if name not in _SETTINGS:
                raise TraceminerError(f"It takes {', '.join(_SETTINGS)}, and not {name}.")
            if not isinstance(value, _SETTINGS[name]):
                raise TraceminerError(f"{name} must be a {_SETTINGS[name].__name__}.")
        return Question(
            file.stem,
            settings.get("question", "").strip(),
            settings.get("answer", "label" if "labels" in settings else "text"),
            [str(label) for label in settings.get("labels", ())],
            settings.get("per", "transcript"),
            settings.get("where"),
        )
    except (tomllib.TOMLDecodeError, TraceminerError) as error:
        raise TraceminerError(f"The scanner {file} is not valid: {error}") from error


def _function(file: Path) -> FunctionScanner:
    """Run a Python scanner's file, and wrap the `scan` function that it defines."""
    version = content_id(read_text(file, "scanner"))
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise TraceminerError(f"Can't load the scanner {file}: {cause}") from error
    if not callable(names.get("scan")):
        raise TraceminerError(f"The scanner {file} must define scan(view).")
    per = names.get("PER", "transcript")
    return FunctionScanner(file.stem, version, per, names.get("WHERE"), names["scan"])
