"""Decide the conditions whose outcome is fixed when a harness runs a kernel on a GPU."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from traceminer.core.source.outline import Outline, targets_of
from traceminer.core.source.syntax import last_name

_UNKNOWN = object()
_TRUE_ON_A_GPU = ("is_cuda", "is_available")


class Conditions:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    @cached_property
    def attribute_values(self) -> dict[str, list[ast.expr | None]]:
        """What is assigned to each attribute, by its last name. None stands for a changed value."""
        found: dict[str, list[ast.expr | None]] = defaultdict(list)
        for assignment in self._outline.assignments:
            for target in targets_of(assignment):
                items, value = getattr(target, "elts", [target]), assignment.value
                values = [value] if items == [target] else getattr(value, "elts", [])
                is_plain = len(values) == len(items) and not isinstance(assignment, ast.AugAssign)
                for index, item in enumerate(items):
                    if isinstance(item, ast.Attribute):
                        found[item.attr].append(values[index] if is_plain else None)
        return dict(found)

    def outcome(self, test: ast.expr) -> bool | None:
        """The value that `test` is sure to have under a harness, or None if it is not fixed."""
        value = self._value(test, depth=8)
        return None if value is _UNKNOWN else bool(value)

    def _value(self, node: ast.expr | None, depth: int) -> object:
        """The constant that `node` evaluates to under a harness, or `_UNKNOWN`."""
        if isinstance(node, ast.Name) and node.id not in self.attribute_values:
            node = self._outline.value_of(node)
        if not depth:
            return _UNKNOWN
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Attribute(attr=name) | ast.Call(ast.Attribute(attr=name)) if (
                name in _TRUE_ON_A_GPU
            ):
                return True
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                values = self.attribute_values.get(name, [])
                is_flag = len(values) == 1 and type(getattr(values[0], "value", 0)) is bool
                if is_flag and not self._may_be_set_elsewhere(name):
                    return self._value(values[0], depth - 1)
            case ast.Call(args=[_, default]) if self._reads_environment(node):
                return self._value(default, depth - 1)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = self._value(operand, depth - 1)
                return inner if inner is _UNKNOWN else not inner
            case ast.BoolOp(op=op, values=operands):
                known = [self._value(operand, depth - 1) for operand in operands[:6]]
                deciding = isinstance(op, ast.Or)
                if any(v is not _UNKNOWN and bool(v) == deciding for v in known):
                    return deciding
                return _UNKNOWN if _UNKNOWN in known or len(operands) > 6 else not deciding
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[right]):
                a, b = self._value(left, depth - 1), self._value(right, depth - 1)
                if _UNKNOWN not in (a, b):
                    return (a == b) == isinstance(op, ast.Eq)
        return _UNKNOWN

    def _may_be_set_elsewhere(self, name: str) -> bool:
        outline = self._outline
        return name in outline.stores or any(text.value == name for text in outline.strings)

    def _reads_environment(self, call: ast.Call) -> bool:
        """Whether the call reads an environment variable that the source names nowhere else."""
        if last_name(call.func) not in ("get", "getenv"):
            return False
        name = getattr(call.args[0], "value", None)
        is_only_read = sum(text.value == name for text in self._outline.strings) == 1
        return is_only_read and self._outline.full_name(call.func).startswith("os.")
