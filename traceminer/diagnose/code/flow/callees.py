"""Work out what a call in a kernel's Python calls."""

from __future__ import annotations

import ast
from collections import Counter
from typing import Literal, NamedTuple

from traceminer.core.source.outline import Function, Outline, targets_of, walk
from traceminer.core.source.syntax import dotted, last_name
from traceminer.diagnose.code import operators
from traceminer.diagnose.code.flow.conditions import Conditions
from traceminer.diagnose.code.reach import Reach

# With one of these decorators, a function still does what its body says.
_TRANSPARENT = frozenset(
    {"no_grad", "inference_mode", "staticmethod", "classmethod", "compile", "disable", "wraps"}
    | {"lru_cache", "cache", "custom_fwd", "autocast", "script"}
)
_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict", "DataParallel")
_HOST_PARTS = ("cuda", "backends", "utils", "device", "finfo", "iinfo", "Size", "no_grad")
_HOST_PREFIXES = ("is_", "get_", "set_", "inference_", "autocast", "amp", "_C._cuda_")


class Callee(NamedTuple):
    # `python` is a function in the source; `host` touches no tensor; `own` is anything unknown,
    # since it may be the solution's kernel.
    kind: Literal["python", "host", "builder", "library", "own"]
    name: str
    function: Function | None = None
    owner: str = ""  # the class of a method


def decorators_of(function: Function) -> list[str]:
    return [last_name(getattr(given, "func", given)) for given in function.decorator_list]


class Callees:
    def __init__(self, outline: Outline, reach: Reach, conditions: Conditions) -> None:
        self._outline, self._reach, self._conditions = outline, reach, conditions
        methods = {node for owner in outline.classes.values() for node in owner.body}
        plain = [function for function in outline.functions if function not in methods]
        self._method_names = {node.name for node in methods if isinstance(node, Function)}
        counts = Counter(function.name for function in plain)
        given = reach.forward.args if reach.forward else None
        required = given.args[: -len(given.defaults) or None] if given else []
        self._inputs = {argument.arg for argument in required}
        self.functions = {f.name: f for f in plain if counts[f.name] == 1}

    def resolve(self, callee: ast.expr, owner: str) -> Callee:
        """What is called, from inside a method of the class `owner`."""
        outline, callee = self._outline, self._unaliased(callee)
        name = last_name(callee)
        receiver = last_name(callee.value) if isinstance(callee, ast.Attribute) else None
        root, _, rest = outline.full_name(callee).partition(".")
        if name in self._reach.builders:
            return Callee("builder", name)
        if receiver == "self":
            return self._member(name, owner)
        if receiver in outline.classes:
            return self._method(receiver or "", "forward" if name == "apply" else name)
        if name in self.functions and (receiver is None or root in self._reach.own_modules):
            return _python(self.functions[name] if name not in outline.stores else None, name)
        if root:
            return _imported(root, rest, name)
        if receiver is None:
            is_builtin = name in operators.BUILTINS and name not in outline.stores
            return Callee("host" if is_builtin or name == "super" else "own", name)
        if name in self._method_names and (kind := self._class_of(receiver)):
            return self._method(kind, name)
        if name == "forward" and self._is_reference_method(callee, owner):
            return Callee("library", name)
        if name in self._method_names or self.is_extension(getattr(callee, "value", None)):
            return Callee("own", name)
        if name in _PASSIVE:
            return Callee("host", name)
        if receiver in self._inputs and name.removesuffix("_") in operators.TENSOR_METHODS:
            return Callee("library", name)
        is_tensor = dotted(callee).partition(".")[0] in ("", "self") or receiver in outline.stores
        is_method = name.removesuffix("_") in operators.TENSOR_METHODS and is_tensor
        is_method = is_method and not self._reach.launches(ast.Name(receiver, ast.Load()))
        return Callee("library" if is_method else "own", name)

    def _class_of(self, name: str | None) -> str | None:
        """The class of the source's that a variable or attribute is sure to be an instance of."""
        outline, name = self._outline, name or ""
        values = [*outline.values.get(name, ()), *self._conditions.attribute_values.get(name, ())]
        is_bound_once = len(values) == 1 and outline.stores.get(name, 0) == (name in outline.values)
        kind = dotted(values[0].func) if is_bound_once and isinstance(values[0], ast.Call) else None
        return kind if kind in outline.classes else None

    def _is_reference_method(self, callee: ast.expr, owner: str) -> bool:
        """Whether this is `super().forward` in a subclass of the problem's reference."""
        match callee:
            case ast.Attribute(ast.Call(ast.Name("super")), "forward") if (
                owner in self._outline.classes
            ):
                bases = map(self._outline.full_name, self._outline.classes[owner].bases)
                return any(base.startswith("reference.") for base in bases)
        return False

    def _unaliased(self, callee: ast.expr) -> ast.expr:
        """`f` for a global that is bound once, to `f` or to `torch.compile(f)`."""
        value = self._outline.value_of(callee) if isinstance(callee, ast.Name) else None
        return (value in self._outline.unconditional and self._uncompiled(value)) or callee

    def _uncompiled(self, value: ast.expr | None) -> ast.expr | None:
        """`f` for `f` and for `torch.compile(f)`; None for anything else."""
        if isinstance(value, ast.Call) and self._outline.full_name(value.func) == "torch.compile":
            value = value.args[0] if value.args else None
        return value if isinstance(value, ast.Name | ast.Attribute) else None

    def listed(self, node: ast.expr) -> list[ast.expr]:
        """The items of a list or tuple of the source's functions; empty for anything else."""
        if isinstance(node, ast.Name) and {"append", "insert", "extend"} & self._outline.names:
            return []
        items = getattr(self._outline.value_of(node), "elts", [])[:8]
        names = self.functions.keys() | self._method_names
        return items if all(last_name(item) in names for item in items) else []

    def is_extension(self, node: ast.expr | None, depth: int = 5) -> bool:
        """Whether this is a built module, whose `add` or `transpose` is no tensor's method."""
        if node is None or not depth or not self._reach.builders:
            return False
        if isinstance(node, ast.Call):
            name = last_name(node.func)
            if name in self._reach.builders or name in self._reach.building_functions:
                return True
            named = (function for function in self._outline.functions if function.name == name)
            returned = [n.value for f in named for n in walk(f) if isinstance(n, ast.Return)]
            return any(self.is_extension(value, depth - 1) for value in returned[-2:])
        if isinstance(node, ast.Subscript):  # one of several, kept in a dict
            return self._is_table_of_extensions(last_name(node.value), depth - 1)
        name = last_name(node)
        values = [
            *self._outline.values.get(name, ()),
            *self._conditions.attribute_values.get(name, ()),
        ]
        return any(self.is_extension(value, depth - 1) for value in values[:4])

    def _is_table_of_extensions(self, name: str, depth: int) -> bool:
        stored = [
            assignment.value
            for assignment in self._outline.assignments
            for target in targets_of(assignment)
            if isinstance(target, ast.Subscript) and last_name(target.value) == name
        ]
        for table in self._outline.values.get(name, ()):
            stored += table.values if isinstance(table, ast.Dict) else []
        return any(self.is_extension(value, depth) for value in stored[:4])

    def _member(self, name: str, owner: str) -> Callee:
        """Resolve `self.name(...)` to a method, or to a layer that is assigned once."""
        attributes = self._conditions.attribute_values
        values = attributes.get(name, [])
        if not values:
            return self._method(owner, name)
        if len(values) == 1 and isinstance(made := values[0], ast.Call):
            kind, full = last_name(made.func), self._outline.full_name(made.func)
            if kind in self._outline.classes:
                return self._method(
                    kind, "__call__" if self._outline.method(kind, "__call__") else "forward"
                )
            if full.startswith(("torch.nn.", "reference.")) and self._holds_only_layers(made):
                spelled = kind.lower().replace("transpose", "_transpose").replace("norm", "_norm")
                return Callee("library", spelled)
        if len(values) == 1 and (alias := self._uncompiled(values[0])):
            if dotted(alias) in self.functions or self._outline.full_name(alias):
                return self.resolve(alias, owner)
            if dotted(alias) == f"self.{last_name(alias)}" and last_name(alias) not in attributes:
                return self._method(owner, last_name(alias))
        return Callee("own", name)

    def _holds_only_layers(self, made: ast.Call) -> bool:
        """False for a container that may hold, or later be given, a module of the source's own."""
        if last_name(made.func) not in _CONTAINERS:
            return True
        outline = self._outline
        is_closed = made.args and outline.names.isdisjoint({"add_module", "append", "insert"})
        layers = (outline.full_name(getattr(given, "func", made)) for given in made.args)
        return bool(is_closed) and all(
            layer.startswith("torch.nn.") and not layer.endswith(_CONTAINERS) for layer in layers
        )

    def _method(self, owner: str, name: str) -> Callee:
        return _python(self._outline.method(owner, name), name)._replace(owner=owner)


_PASSIVE = operators.METADATA | operators.IDENTITY | operators.HOST_READS | operators.MOVES
_PASSIVE |= operators.ALLOCATIONS | {"startswith", "endswith", "bit_length", "hexdigest"}


def _python(function: Function | None, name: str) -> Callee:
    """A callee whose body can be followed; `own` if it is missing or has an unknown decorator."""
    if function and _TRANSPARENT.issuperset(decorators_of(function)):
        return Callee("python", name, function)
    return Callee("own", name)


def _imported(root: str, rest: str, name: str) -> Callee:
    """Classify a call of `root.rest`, where `root` is an imported module."""
    if root in operators.HOST_MODULES:
        return Callee("host", name)
    if root not in operators.LIBRARIES or (rest.startswith("ops.") and ".aten." not in rest):
        return Callee("own", name)
    is_host = rest.partition(".")[0] in _HOST_PARTS or rest.startswith(_HOST_PREFIXES)
    return Callee("host" if is_host or (name in _PASSIVE and name != "add") else "library", name)
