"""Lets a command take SQL that starts with a comment."""

import re
from typing import Any

from typer.core import TyperCommand


class SqlCommand(TyperCommand):
    """`-- a comment` would be read as an option, though no option holds a line break."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_sql = re.compile(r"--[^\n=]*\n|--\s").match
        return super().parse_args(ctx, [f" {word}" if is_sql(word) else word for word in args])
