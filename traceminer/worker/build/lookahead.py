"""Build a kernel's extensions from its text alone, while the caller is still importing torch."""

from __future__ import annotations

import ast
import operator
import os
import textwrap
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from traceminer.core.exceptions import TraceminerError
from traceminer.worker.build import builder, templates, toolchain
from traceminer.worker.build.recipe import Recipe, Versions

_ARITHMETIC = {ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}
_STRING_METHODS = ("replace", "strip", "lstrip", "rstrip", "join")
_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_LONGEST = 2_000_000
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True, slots=True)
class Call:
    args: list[Any]
    kwargs: dict[str, Any]
    arch_list: str | None  # the kernel's own TORCH_CUDA_ARCH_LIST


def prefetch(code: str, stock: bool, arch: str | None) -> None:
    """Build into the cache what `code` will ask for, without running it or importing torch.

    It blocks, so give it a thread or a process. It skips whatever it cannot read or build, and
    does nothing until `warm_up` or a first build has recorded the toolchain.
    """

    def build(recipe: Recipe) -> None:
        with suppress(TraceminerError, OSError, UnicodeError):
            key, culprit = recipe.key(), None
            if not stock:
                with builder.build(recipe, key, "fast") as built:
                    if built.outcome.error is None:
                        return
                    culprit = built.outcome.culprit
            with builder.build(recipe, key, "stock", culprit):
                pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(build, predicted_recipes(code, arch)))


def predicted_recipes(code: str, arch: str | None) -> list[Recipe]:
    versions, recipes = Versions(), []
    for call in read_calls(code):
        with suppress(TraceminerError, OSError, *_UNREADABLE):
            cuda = call.kwargs.get("cuda_sources") or any(call.args[2:3])
            archs = (call.arch_list or toolchain.arch_list(arch)) if cuda else None
            if recipe := templates.predict(call.args, call.kwargs, archs):
                recipes.append(versions.rename(recipe))
    return recipes


def read_calls(code: str) -> list[Call]:
    """The `load_inline` calls whose arguments follow from the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        if any(_changes_the_toolchain(node) for node in ast.walk(tree)):
            return []
        return list(_calls(tree.body, {}))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _changes_the_toolchain(node: ast.AST) -> bool:
    settings = ("CC", "CXX", "CUDA_HOME", *toolchain.HIDDEN_SETTINGS)
    stores = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    return stores and getattr(getattr(node, "slice", None), "value", None) in settings


def _calls(body: list[ast.stmt], names: dict[str, Any]) -> Iterator[Call]:
    functions = []
    for statement in body:
        if isinstance(statement, ast.FunctionDef):
            functions.append(statement)  # it runs later, and sees names bound below it
        elif isinstance(statement, ast.ClassDef | ast.With | ast.If | ast.Try):
            yield from _calls(statement.body, names)
        else:
            for node in ast.walk(statement):
                if isinstance(node, ast.Call) and _last_name(node.func) == "load_inline":
                    with suppress(*_UNREADABLE):
                        yield _read_call(node, names)
            _bind(statement, names)
    for function in functions:
        own = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
        yield from _calls(function.body, {k: v for k, v in names.items() if k not in own})


def _read_call(node: ast.Call, names: dict[str, Any]) -> Call:
    needless = ("verbose", "build_directory")
    kwargs = {str(k.arg): _value(k.value, names) for k in node.keywords if k.arg not in needless}
    return Call([_value(arg, names) for arg in node.args], kwargs, names.get(_ARCH_LIST))


def _bind(statement: ast.stmt, names: dict[str, Any]) -> None:
    known = {}
    with suppress(*_UNREADABLE):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                known[name] = _value(value, names)
            case ast.Assign([ast.Subscript(_, ast.Constant("TORCH_CUDA_ARCH_LIST"))], value):
                known[_ARCH_LIST] = _value(value, names)
            case ast.AugAssign(ast.Name(name) as target, operation, value):
                known[name] = _value(ast.BinOp(target, operation, value), names)
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name(name), "append" | "extend"):
                names.pop(name, None)
    names.update(known)


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _value(node: ast.expr | None, names: dict[str, Any]) -> Any:
    value = _evaluate(node, names)
    if len(repr(value)) > _LONGEST:
        raise ValueError("too long")
    return value


def _evaluate(node: ast.expr | None, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names[name]
        case ast.List(items):
            return [_value(item, names) for item in items]
        case ast.Dict(keys, values):
            return {_value(k, names): _value(v, names) for k, v in zip(keys, values, strict=True)}
        case ast.JoinedStr(parts):
            return "".join(_value(part, names) for part in parts)
        case ast.FormattedValue(inner, -1, None):
            return format(_value(inner, names))
        case ast.BinOp(left, ast.Add(), right):
            return _value(left, names) + _value(right, names)
        case ast.BinOp(left, operation, right):
            numbers = _value(left, names), _value(right, names)
            if all(isinstance(number, int | float) for number in numbers):
                return _ARITHMETIC[type(operation)](*numbers)
        case ast.Call(function, [text], []) if _last_name(function) == "dedent":
            return textwrap.dedent(_value(text, names))
        case ast.Call(ast.Attribute(ast.Attribute(_, "environ"), "get"), args, []):
            return os.environ.get(*(_value(arg, names) for arg in args))
        case ast.Call(ast.Attribute(owner, method), args, []) if method in _STRING_METHODS:
            text, given = _value(owner, names), [_value(arg, names) for arg in args]
            if isinstance(text, str) and len(text) * len(repr(given)) < 50 * _LONGEST:
                return getattr(text, method)(*given)
    raise ValueError("not a constant")
