"""The user's table of token prices, which turns costs in tokens into money."""

from __future__ import annotations

import math
import tomllib
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text
from traceminer.store.schema import transaction

Price = tuple[str, float, float, float]  # model, input, cached input, output

_KEYS = ("input", "cached_input", "output")
_EXAMPLE = 'Write each model as ["model-name"], in quotes, with input, output and cached_input.'


def read_prices(file: Path) -> list[Price]:
    """Read a TOML file with a table for each model, in US dollars a million tokens."""
    try:
        models = tomllib.loads(read_text(file, "price file"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TraceminerError(f"{file} is not valid TOML: {error}. {_EXAMPLE}") from None
    if not models:
        raise TraceminerError(f"{file} holds no prices. {_EXAMPLE}")
    return [_price(model, table, f"{file}, {model}") for model, table in models.items()]


def _price(model: str, table: object, where: str) -> Price:
    """Validate one model's table of prices. `cached_input` defaults to `input`."""
    if not isinstance(table, dict):
        raise TraceminerError(f"{where}: this is not a table. {_EXAMPLE}")
    if unknown := table.keys() - set(_KEYS):
        raise TraceminerError(f"{where}: unknown key {min(unknown)}. {_EXAMPLE}")
    prices = {"cached_input": table.get("input"), **table}
    for key in _KEYS:
        value = prices.get(key)
        if value is None or type(value) not in (int, float) or not 0 <= value < math.inf:
            raise TraceminerError(f"{where}: {key} must be a number of dollars, 0 or more.")
    return model, prices["input"], prices["cached_input"], prices["output"]


def store_prices(connection: DuckDBPyConnection, prices: list[Price]) -> None:
    """Replace the database's prices."""
    with transaction(connection):
        connection.execute("DELETE FROM prices")
        for price in prices:
            connection.execute("INSERT INTO prices VALUES (?, ?, ?, ?)", price)
