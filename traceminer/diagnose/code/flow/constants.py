"""Work out the values in a source that are fixed once the sizes of its inputs are known.

Only numbers, strings, tuples and the shapes of tensors are computed. Nothing in the source is run.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from traceminer.core.source.outline import Function, Outline, targets_of, walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.flow.callees import decorators_of
from traceminer.diagnose.code.flow.conditions import Conditions

MAX_STEPS = 20_000
Variables = dict[str, Any]


class Opaque:
    """A value that is known only in part, so that testing or comparing it decides nothing."""

    def __bool__(self) -> bool:
        raise ValueError

    def __eq__(self, other: object) -> bool:
        raise ValueError

    def __hash__(self) -> int:
        raise ValueError


@dataclass(frozen=True, eq=False)
class Tensor(Opaque):
    shape: tuple[int, ...]
    dtype: Any  # such as "torch.float16", or UNKNOWN


@dataclass(frozen=True, eq=False)
class Named(Opaque):
    """A function of the source's, or something imported."""

    node: ast.Name | ast.Attribute


UNKNOWN, _VARIES, _MODEL, _GPU = Opaque(), Opaque(), Opaque(), Opaque()
_NOT_FIXED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError)
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: pow,
    ast.LShift: operator.lshift,
    ast.BitAnd: operator.and_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
_BUILTINS: dict[str, Any] = {f.__name__: f for f in (len, min, max, int, bool, tuple, abs)}
_TEXT_METHODS = ("lower", "strip", "join")
_HARMLESS_DECORATORS = frozenset({"cache", "lru_cache", "staticmethod"})
_DTYPE = re.compile(r"torch\.(?:b?float\d\w*|u?int\d+)")
_CASTS = {"half": "float16", "float": "float32", "double": "float64", "bfloat16": "bfloat16"}
_MAKERS = ("torch.rand", "torch.randn", "torch.zeros", "torch.ones", "torch.empty")
# A machine may well set these, whatever their default is.
_MACHINE_VARIABLE = re.compile(r"CUDA|CUTLASS|TORCH|TRITON|NV|LD_|CONDA|.*(?:PATH|HOME|DIR|ROOT)$")


class Constants:
    """`overrides` replace globals once the module has run; `arguments` construct `entry`."""

    def __init__(
        self,
        outline: Outline,
        entry: str = "",
        arguments: Sequence[Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self._outline, self._entry, self._steps = outline, entry, 0
        self._conditions = Conditions(outline)
        self._attributes: Variables = {}
        declared = (n for n in walk(outline.tree) if isinstance(n, ast.Global | ast.Nonlocal))
        self._shared = {name for node in declared for name in node.names}
        self._shared |= self._conditions.attribute_values.keys() & outline.stores.keys()
        self._globals: Variables = {}
        if outline.names.isdisjoint({"globals", "setattr", "__dict__", "exec"}):
            self._construct(arguments)
        self._globals |= overrides or {}

    def _construct(self, arguments: Sequence[Any] | None) -> None:
        """Note the globals, the class's constants and what its constructor assigns."""
        for statement in self._outline.tree.body:
            with suppress(*_NOT_FIXED):
                self._execute([statement], self._globals)
        if model := self._outline.classes.get(self._entry):
            constants: Variables = {}
            for statement in (node for node in model.body if not isinstance(node, Function)):
                self.note(statement, constants)
            assigned = self._conditions.attribute_values
            self._attributes = {n: v for n, v in constants.items() if n not in assigned}
        if constructor := self._outline.method(self._entry, "__init__"):
            with suppress(*_NOT_FIXED):
                self._execute(constructor.body, self.bind(constructor, arguments))

    def bind(self, function: Function, arguments: Sequence[Any] | None) -> Variables:
        """The parameters of the entry point or its constructor, given these arguments."""
        return self._parameters(function, arguments, {}, _MODEL)

    def enter(self, function: Function, call: ast.Call, variables: Variables) -> Variables:
        """The parameters of `function` in this call of it."""
        keywords = {k.arg or "": self.value(k.value, variables) for k in call.keywords}
        is_spread = "" in keywords or any(isinstance(a, ast.Starred) for a in call.args)
        arguments = None if is_spread else [self.value(a, variables) for a in call.args]
        receiver = self.value(getattr(call.func, "value", None), variables)
        return self._parameters(function, arguments, keywords, receiver)

    def _parameters(
        self, function: Function, arguments: Sequence[Any] | None, keywords: Variables, model: Any
    ) -> Variables:
        found: Variables = {n.arg: UNKNOWN for n in walk(function.args) if isinstance(n, ast.arg)}
        names = [given.arg for given in (*function.args.posonlyargs, *function.args.args)]
        if names and names[0] in ("self", "cls", "ctx"):
            found[names.pop(0)] = model if model is _MODEL else UNKNOWN
        if arguments is not None:
            defaults = (self.value(node, {}) for node in reversed(function.args.defaults))
            found |= zip(reversed(names), defaults, strict=False)
            found |= dict(zip(names, arguments, strict=False)) | keywords
        return found

    def returned(self, function: Function) -> Any:
        """What a function without parameters returns, or UNKNOWN."""
        with suppress(*_NOT_FIXED):
            return self._execute(function.body, {})[0]
        return UNKNOWN

    def note(self, node: ast.stmt, variables: Variables) -> None:
        """Update `variables` for a statement. What a loop or an open test assigns stays unknown."""
        if isinstance(node, ast.Assign | ast.AnnAssign):
            value = self.value(node.value, variables)
            for target in targets_of(node):
                self._assign(target, value, variables)
        elif isinstance(node, Function):
            name = ast.Name(node.name, lineno=node.lineno)
            self._assign(name, Named(name), variables)
        elif isinstance(node, ast.ClassDef):
            variables[node.name] = UNKNOWN
        elif not isinstance(node, ast.If) or self.outcome(node.test, variables) is None:
            for part in walk(node):
                if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
                    variables[part.id] = _VARIES
                elif isinstance(part, Function | ast.ClassDef):
                    variables[part.name] = _VARIES
                elif isinstance(part, ast.alias):
                    variables.pop(part.asname or part.name, None)

    def _assign(self, target: ast.expr, value: Any, variables: Variables) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            fits = isinstance(value, tuple) and len(value) == len(target.elts)
            for index, item in enumerate(target.elts):
                self._assign(item, value[index] if fits else UNKNOWN, variables)
        elif isinstance(target, ast.Starred):
            self._assign(target.value, UNKNOWN, variables)
        elif isinstance(target, ast.Name) and variables.get(target.id) is not _VARIES:
            is_shared = variables is self._globals and target.id in self._shared
            variables[target.id] = _VARIES if is_shared else value
        elif isinstance(target, ast.Attribute) and self.value(target.value, variables) is _MODEL:
            is_named = any(text.value == target.attr for text in self._outline.strings)
            if len(self._conditions.attribute_values.get(target.attr, ())) == 1 and not is_named:
                self._attributes[target.attr] = value

    def _execute(self, body: list[ast.stmt], variables: Variables) -> list[Any]:
        """A list of the value that `body` returns; empty if it runs to its end."""
        for node in body:
            if isinstance(node, ast.Return):
                return [self.value(node.value, variables) if node.value else None]
            self.note(node, variables)
            if (
                isinstance(node, ast.If)
                and (side := self.outcome(node.test, variables)) is not None
            ):
                if returned := self._execute(node.body if side else node.orelse, variables):
                    return returned
            elif not isinstance(node, Function | ast.ClassDef) and ast.Return in map(
                type, walk(node)
            ):
                raise ValueError
        return []

    def outcome(self, test: ast.expr, variables: Variables) -> bool | None:
        """The truth of `test`, or None if it is not fixed."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (inner := self.outcome(operand, variables)) is None else not inner
            case ast.BoolOp(op, operands):
                known = [self.outcome(operand, variables) for operand in operands]
                deciding = isinstance(op, ast.Or)
                return deciding if deciding in known else None if None in known else not deciding
        with suppress(*_NOT_FIXED):
            return bool(self.value(test, variables))
        return None

    def value(self, node: ast.expr | None, variables: Variables) -> Any:
        """The value of `node`, or UNKNOWN."""
        self._steps += 1
        with suppress(*_NOT_FIXED):
            if self._steps < MAX_STEPS:
                return self._compute(node, variables)
        return UNKNOWN

    def _compute(self, node: ast.expr | None, variables: Variables) -> Any:
        def of(part: ast.expr | None) -> Any:
            return self.value(part, variables)

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                held = variables.get(name, self._globals.get(name, UNKNOWN))
                if name not in variables and name in self._outline.imports:
                    return UNKNOWN if name in self._outline.stores else Named(node)
                return held
            case ast.Tuple(items):
                return self._items(items, variables)
            case ast.List(items) | ast.Set(items) if self._is_never_changed(node):
                return self._items(items, variables)
            case ast.Dict(keys, values) if self._is_only_indexed(node):
                return dict(zip(map(of, keys), map(of, values), strict=True))
            case ast.ListComp(
                item, [ast.comprehension(name, ast.Call(ast.Name("range"), [n]), [])]
            ):
                item = self.value(item, variables | {last_name(name): UNKNOWN})
                return (item,) * of(n) if of(n) < 16 and self._is_never_changed(node) else UNKNOWN
            case ast.Subscript(whole, ast.Slice(lower, upper, step)):
                return of(whole)[slice(*(part and of(part) for part in (lower, upper, step)))]
            case ast.Subscript(whole, index):
                return of(whole)[of(index)]
            case ast.JoinedStr(parts):
                return "".join(
                    of(
                        getattr(part, "value", None)
                        if isinstance(part, ast.FormattedValue)
                        else part
                    )
                    for part in parts
                )[:1000]
            case ast.UnaryOp(ast.USub(), operand):
                return -of(operand)
            case ast.BinOp(left, op, right):
                return _arithmetic(of(left), op, of(right))
            case ast.Compare(left, ops, others):
                sides = [of(side) for side in (left, *others)]
                return all(map(_compared, sides, ops, sides[1:]))
            case ast.IfExp(test, then, otherwise):
                return of({True: then, False: otherwise, None: None}[self.outcome(test, variables)])
            case ast.BoolOp(ast.Or(), [*first, last]):
                return next((value for value in map(of, first) if value), None) or of(last)
            case ast.BoolOp(_, operands) if self.outcome(node, variables):
                return of(operands[-1])
            case ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return UNKNOWN if (truth := self.outcome(node, variables)) is None else truth
            case ast.Attribute(owner, name):
                return self._attribute(node, of(owner), name)
            case ast.Call():
                return self._call(node, variables)
        return UNKNOWN

    def _items(self, items: list[ast.expr], variables: Variables) -> tuple[Any, ...]:
        parts = (
            self.value(item.value, variables)[:16]
            if isinstance(item, ast.Starred)
            else [self.value(item, variables)]
            for item in items
        )
        values = tuple(value for part in parts for value in part)
        inner = (item for value in values if isinstance(value, tuple) for item in value)
        if any(isinstance(item, tuple) for item in inner):
            raise ValueError  # nested further, a few lines could make a value of any size
        return values

    def _is_never_changed(self, literal: ast.expr) -> bool:
        """Whether a list or set is not given a name, through which it could be changed."""
        around = (a for a in self._outline.assignments if a.lineno <= literal.lineno)
        holders = (a.value for a in around if literal.lineno <= (a.end_lineno or 0))
        return all(
            isinstance(value, ast.Compare | ast.BoolOp) or _is_lookup_by_name(value)
            for value in holders
        )

    def _is_only_indexed(self, table: ast.Dict) -> bool:
        """Whether a dict has one name, which is used for nothing but `name[key]`."""
        names = [name for name, values in self._outline.values.items() if table in values]
        nodes = walk(self._outline.tree) if len(names) == 1 else []
        reads = {
            n.value for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Load)
        }
        return sum(n not in reads and last_name(n) == names[0] for n in nodes) == 1

    def _attribute(self, node: ast.Attribute, owner: Any, name: str) -> Any:
        if isinstance(owner, Named):
            full = self._outline.full_name(node)
            full = f"torch.{_CASTS[name]}" if name in _CASTS and full == f"torch.{name}" else full
            return full if _DTYPE.fullmatch(full) else Named(node) if full else UNKNOWN
        if isinstance(owner, Tensor):
            facts = {"shape": owner.shape, "ndim": len(owner.shape), "dtype": owner.dtype}
            return {**facts, "device": _GPU, "is_cuda": True, "requires_grad": False}[name]
        if owner is _GPU and name == "type":
            return "cuda"
        return self._attributes[name] if owner is _MODEL else True if name == "is_cuda" else UNKNOWN

    def _call(self, node: ast.Call, variables: Variables) -> Any:
        name, full = last_name(node.func), self._outline.full_name(node.func)
        owner = self.value(getattr(node.func, "value", None), variables)
        given = self._items(node.args, variables)
        keywords = {k.arg or "": self.value(k.value, variables) for k in node.keywords}
        if full in ("os.getenv", "os.environ.get"):
            is_only_read = sum(text.value == given[0] for text in self._outline.strings) == 1
            is_unset = is_only_read and not _MACHINE_VARIABLE.match(given[0]) and not keywords
            return (*given, None)[1] if is_unset else UNKNOWN
        if full in _MAKERS:
            shape = given[0] if isinstance(given[0], tuple) else given
            return Tensor(tuple(map(operator.index, shape)), keywords.get("dtype", "torch.float32"))
        if isinstance(owner, Tensor):
            return _tensor_method(owner, name, given, keywords)
        if isinstance(owner, str) and name in _TEXT_METHODS and len(owner) < 100:
            return getattr(owner, name)(*given)[:1000]
        if (
            isinstance(node.func, ast.Name)
            and name in _BUILTINS
            and not self._outline.defines(name)
        ):
            return _BUILTINS[name](*given, **keywords)
        named = [f for f in self._outline.functions if f.name == name]
        is_plain = isinstance(node.func, ast.Name) and name not in self._outline.stores
        is_method = owner is _MODEL and name not in self._conditions.attribute_values
        is_followed = len(named) == 1 and _HARMLESS_DECORATORS.issuperset(decorators_of(named[0]))
        if is_followed and (is_plain or is_method):
            return self._execute(named[0].body, self.enter(named[0], node, variables))[0]
        return UNKNOWN


def _is_lookup_by_name(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) in ("join", "getattr")


def _arithmetic(left: Any, op: ast.operator, right: Any) -> Any:
    """A binary operation on numbers or short texts. A scaled tensor keeps its shape."""
    if isinstance(left, Tensor) and isinstance(right, int | float):
        return left
    if isinstance(left, str) and isinstance(op, ast.Add):
        return (left + right)[:1000]
    limit = 64 if isinstance(op, ast.Pow | ast.LShift) else 2**64
    return (
        _OPERATORS[type(op)](left, right) if abs(left) < 2**64 and abs(right) < limit else UNKNOWN
    )


def _compared(left: Any, op: ast.cmpop, right: Any) -> bool:
    if isinstance(op, ast.Is | ast.IsNot) and right is None and isinstance(left, Tensor):
        return isinstance(op, ast.IsNot)
    # Python takes an object to equal itself without asking it, which is wrong for UNKNOWN.
    hash((left, right))
    return bool(_OPERATORS[type(op)](left, right))


def _tensor_method(tensor: Tensor, name: str, given: tuple[Any, ...], keywords: Variables) -> Any:
    if name == "size":
        axis = (*given, keywords.get("dim"))[0]
        return tensor.shape if axis is None else tensor.shape[axis]
    if name in _CASTS:
        return replace(tensor, dtype=f"torch.{_CASTS[name]}")
    if name == "to":
        dtype = keywords.get("dtype", given[-1] if given else UNKNOWN)
        is_dtype = isinstance(dtype, str) and _DTYPE.fullmatch(dtype)
        return replace(tensor, dtype=dtype if is_dtype else UNKNOWN)
    same = dict.fromkeys(("contiguous", "cuda", "detach", "clone"), tensor)
    return {**same, "numel": math.prod(tensor.shape), "dim": len(tensor.shape)}[name]
