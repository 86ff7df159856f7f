"""A Jinja environment whose compiled templates do less work for each value and each call.

A transcript's page makes about a hundred macro calls and escapes about six hundred values, and
stock Jinja spends most of its time around those. Pages come out the same, with two limits:
`a.b` never means `a["b"]`, and autoescaping is always on.
"""

from __future__ import annotations

from collections.abc import Callable, MutableMapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, nodes, runtime
from jinja2.compiler import CodeGenerator, Frame
from jinja2.utils import missing
from markupsafe import Markup

_SHORT = 200  # characters. Such values are mostly names, which recur.


def escape(value: object) -> str:
    """Like `markupsafe.escape`, without wrapping a result that is only joined to others."""
    if type(value) is Markup:
        return value
    text = str(value)
    return _escape_short(text) if len(text) <= _SHORT else _escape_text(text)


def _escape_text(text: str) -> str:
    return escape_content(text).replace('"', "&#34;").replace("'", "&#39;")


_escape_short = lru_cache(maxsize=4096)(_escape_text)


def escape_content(text: str) -> str:
    """Escape text for an element's content. Quotes stay, so never use it in an attribute."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def macro(environment: Environment, body: Callable[..., str], *details: Any) -> Callable[..., str]:
    """Like Jinja's `Macro`, with a short path for a call that has only positional arguments."""
    general = runtime.Macro(environment, body, *details)
    if general.caller or general.catch_kwargs or general.catch_varargs:
        return general
    absent = (missing,) * len(general.arguments)

    def call(*arguments: object, **keywords: object) -> str:
        if keywords:
            return general(*arguments, **keywords)
        return str.__new__(Markup, body(*arguments, *absent[len(arguments) :]))

    return call


class _Generator(CodeGenerator):
    """Compiles attribute look-ups and calls to plain Python ones."""

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(node, frame)
        self.writeline(f"from {__name__} import escape, macro as Macro")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self.write("(")
        self.visit(node.node, frame)
        self.write(f").{node.attr}")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if forward_caller or node.kwargs or node.dyn_args or node.dyn_kwargs:
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        self.visit(node.node, frame)
        self.write("(")
        for argument in node.args:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")


class FastEnvironment(Environment):
    code_generator_class = _Generator

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A copy, where Jinja makes a ChainMap that every render would have to flatten."""
        return {**self.globals, **(d or {})}
