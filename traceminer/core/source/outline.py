"""An index of a Python module's calls, assignments, definitions and imports, made in one walk."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from traceminer.core.source.syntax import dotted, parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Assignment = ast.Assign | ast.AnnAssign | ast.AugAssign

_PLAIN_FIELDS = frozenset({"ctx", "op", "ops", "arg", "name", "asname", "type_comment"})


@dataclass(slots=True)
class Outline:
    """The nodes of a module by kind. Within a kind they are in the source's order."""

    tree: ast.Module
    calls: list[ast.Call] = field(default_factory=list)
    attributes: list[ast.Attribute] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    tries: list[ast.Try] = field(default_factory=list)
    strings: list[ast.Constant] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    classes: dict[str, ast.ClassDef] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)  # local name to full name
    names: set[str] = field(default_factory=set)  # of every variable and attribute
    stores: dict[str, int] = field(default_factory=dict)  # how often each name is bound
    values: dict[str, list[ast.expr]] = field(default_factory=dict)  # from plain `name = value`
    unconditional: set[ast.expr] = field(default_factory=set)  # values bound at the top level
    node_types: set[type] = field(default_factory=set)

    def full_name(self, node: ast.AST) -> str:
        """`torch.nn.functional.gelu` for `F.gelu`; empty unless its root was imported."""
        root, dot, rest = dotted(node).partition(".")
        return self.imports[root] + dot + rest if root in self.imports else ""

    def defines(self, name: str) -> bool:
        """Whether a class, function, variable or import has this name."""
        named = name in self.classes or name in self.stores or name in self.imports
        return named or any(function.name == name for function in self.functions)

    def value_of(self, node: ast.expr | None) -> ast.expr | None:
        """The value that a name is certain to have; in any other case, the node itself."""
        for _ in range(8):
            if not isinstance(node, ast.Name) or not (values := self.values.get(node.id)):
                break
            if self.stores[node.id] != len(values):
                break
            # Of several bindings, the last wins if none is conditional and all come before.
            settled = node.lineno > (values[-1].end_lineno or 0)
            if len(values) > 1 and not (settled and self.unconditional.issuperset(values)):
                break
            node = values[-1]
        return node

    def method(self, class_name: str, name: str) -> Function | None:
        """A method of a class, or of its first base that is defined here."""
        for _ in range(8):
            if (definition := self.classes.get(class_name)) is None:
                break
            for node in reversed(definition.body):
                if isinstance(node, Function) and node.name == name:
                    return node
            bases = (dotted(base) for base in definition.bases)
            class_name = next((base for base in bases if base in self.classes), "")
        return None


@lru_cache(maxsize=64)
def outline_of(code: str) -> Outline | None:
    """Index `code`; None when it does not parse."""
    tree = parse(code).tree
    if tree is None:
        return None
    outline = Outline(tree)
    outline.unconditional = {node.value for node in tree.body if isinstance(node, ast.Assign)}
    nodes: dict[type, list[Any]] = defaultdict(list)
    for node in walk(tree):
        nodes[type(node)].append(node)
        if isinstance(node, ast.stmt):
            _note_statement(outline, node)
    outline.node_types = set(nodes)
    outline.calls, outline.attributes = nodes[ast.Call], nodes[ast.Attribute]
    outline.strings = [node for node in nodes[ast.Constant] if type(node.value) is str]
    outline.names = {node.id for node in nodes[ast.Name]} | {a.attr for a in outline.attributes}
    bound = [node.id for node in nodes[ast.Name] if type(node.ctx) is not ast.Load]
    outline.stores = dict(Counter(bound + [node.arg for node in nodes[ast.arg]]))
    return outline


def walk(root: ast.AST) -> list[ast.AST]:
    """Like `ast.walk`, but in the source's order, without operators, and several times as fast."""
    nodes: list[ast.AST] = []
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        kind: type = type(node)
        if kind is ast.Name or kind is ast.Constant:
            nodes.append(node)
        elif kind is ast.Attribute:
            nodes.append(node)
            pending.append(node.value)
        elif kind is ast.Call:
            nodes.append(node)
            pending += node.keywords[::-1]
            pending += node.args[::-1]
            pending.append(node.func)
        elif (fields := _child_fields(kind)) is not None:
            nodes.append(node)
            for name in fields:
                child = getattr(node, name, None)
                if type(child) is list:
                    pending += child[::-1]
                elif child is not None:
                    pending.append(child)
    return nodes


@cache
def _child_fields(kind: type) -> tuple[str, ...] | None:
    """The fields that can hold nodes, last first; None for what is not a node."""
    if not issubclass(kind, ast.AST):
        return None
    return tuple(name for name in reversed(kind._fields) if name not in _PLAIN_FIELDS)


def targets_of(assignment: Assignment) -> list[ast.expr]:
    return assignment.targets if isinstance(assignment, ast.Assign) else [assignment.target]


def _note_statement(outline: Outline, node: ast.stmt) -> None:
    if isinstance(node, Assignment):
        outline.assignments.append(node)
        if node.value is not None and not isinstance(node, ast.AugAssign):
            for target in targets_of(node):
                _note_value(outline, target, node.value)
    elif isinstance(node, Function):
        outline.functions.append(node)
    elif isinstance(node, ast.ClassDef):
        outline.classes[node.name] = node
    elif isinstance(node, ast.Try):
        outline.tries.append(node)
    elif isinstance(node, ast.Import):
        for alias in node.names:
            root = alias.name.partition(".")[0]
            outline.imports[alias.asname or root] = alias.name if alias.asname else root
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            outline.imports[alias.asname or alias.name] = f"{node.module or ''}.{alias.name}"


def _note_value(outline: Outline, target: ast.expr, value: ast.expr) -> None:
    pairs = [(target, value)]
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        pairs = list(zip(target.elts, value.elts, strict=False))
    for name, item in pairs:
        if isinstance(name, ast.Name):
            outline.values.setdefault(name.id, []).append(item)
