"""The commented, parameterised SQL files in `queries/`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.support.assets import asset_folder

Value = str | int | float | bool | None

# -- $name = default: what it does
_PARAMETER = re.compile(r"^-- \$(\w+)(?: = ([^:\n]*))?: .*$", re.MULTILINE)
_STATEMENTS = {"checkpoint", "describe", "select", "show", "summarize"}


@dataclass(frozen=True, slots=True)
class Query:
    """SQL, with the defaults of the parameters that its header declares."""

    sql: str
    name: str | None = None
    defaults: dict[str, Value] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("-- ")

    def bind(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """The defaults overridden by `given`. A named query refuses unknown parameters."""
        if self.name and (unknown := given.keys() - self.defaults.keys()):
            raise TraceminerError(
                f"{self.name} has no parameter {', '.join(sorted(unknown))}. "
                f"It takes: {', '.join(self.defaults) or 'none'}."
            )
        return {**self.defaults, **given}


def named_queries() -> dict[str, Query]:
    files = sorted(asset_folder("queries").glob("*.sql"))
    return {file.stem: _parse(file.read_text("utf-8"), file.stem) for file in files}


def resolve(text: str) -> Query:
    """`text` as the path of a .sql file, the name of a query, or SQL."""
    text = text.strip()
    if not text:
        raise TraceminerError("The query is empty.")
    if text.endswith(".sql") and "\n" not in text and len(text) < 255 and Path(text).is_file():
        return _parse(Path(text).read_text("utf-8-sig"), None)
    if not re.fullmatch(r"[\w./-]+", text) or text.lower() in _STATEMENTS:
        return _parse(text, None)
    known = named_queries()
    name = text.removeprefix("queries/").removesuffix(".sql").replace("-", "_")
    if name in known:
        return known[name]
    close = difflib.get_close_matches(name, known, n=3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise TraceminerError(
        f"There is no query or file named {text}.{hint} `traceminer query --list` lists them."
    )


def _parse(sql: str, name: str | None) -> Query:
    return Query(sql, name, {key: default or None for key, default in _PARAMETER.findall(sql)})
