"""Evaluate a kernel's Python expressions to tags, and note the work that each path does."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from traceminer.core.source.outline import Function, Outline
from traceminer.core.source.syntax import dotted, last_name
from traceminer.diagnose.code import operators
from traceminer.diagnose.code.flow.callees import Callee, Callees, decorators_of
from traceminer.diagnose.code.flow.conditions import Conditions
from traceminer.diagnose.code.flow.constants import Constants, Named, Variables
from traceminer.diagnose.code.flow.tags import Tag, Value, moment, passed_through
from traceminer.diagnose.code.reach import Reach

MAX_STEPS = 20_000
MAX_DEPTH = 8
MAX_PATHS = 200
NOTHING: Value = frozenset()
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# What a heavy operator or a kernel makes is no longer any of these.
_SPENT = frozenset({Tag.KEPT, Tag.FRESH, Tag.MOMENT, Tag.GAUGED, Tag.STEP, Tag.COUNTER})


class Branch(NamedTuple):
    """One side of a test that could tell checking from timing, or of a `try`."""

    kind: str
    line: int
    taken: bool


class Path(NamedTuple):
    computes: bool = False  # some operator or kernel ran
    launches: bool = False  # something ran that may be the solution's own kernel
    lookup: int | None = None  # the line of the last test of what an earlier call kept
    branch: Branch | None = None  # a path through several is followed once for each
    got_none: bool = False  # the last function that may return None did so
    works: bool = False  # a heavy operator or a kernel was given the first argument


class Exit(NamedTuple):
    path: Path
    value: Value
    line: int


class Operator(NamedTuple):
    """A library operator that is applied to the inputs."""

    name: str
    line: int
    conditional: bool


@dataclass(slots=True)
class Frame:
    owner: str
    variables: dict[str, Value]
    known: Variables = field(default_factory=dict)  # the values that `Constants` worked out
    aliases: dict[str, ast.expr] = field(default_factory=dict)  # loop variables that are functions
    exits: list[Exit] = field(default_factory=list)


class Evaluator(ABC):
    """The half of `Paths` that knows expressions. `_paths` are those that reach this point."""

    def __init__(self, outline: Outline, reach: Reach, constants: Constants | None) -> None:
        self._outline, self._reach, self._constants = outline, reach, constants
        self._conditions = Conditions(outline)
        self._callees = Callees(outline, reach, self._conditions)
        self._paths = {Path()}
        self._frames: list[Frame] = []
        self._kept: dict[str, Value] = {}
        self._steps = self._nesting = 0
        self._own_calls: list[ast.expr] = []
        self._counters: set[str] = set()  # tags of the kept values that a call steps
        self._worked: set[str] = set()  # tags of the results of work on the first argument
        self._reuses: set[tuple[int, Value]] = set()  # a look-up's line, and what work then used
        self.operators: list[Operator] = []
        self.written: set[str] = set()  # tags of what the solution's kernels may have written
        self.fills: list[Value] = []  # what is copied into an output that was passed in
        self.identity_tests: set[int] = set()  # lines that compare an input with a kept one
        self.launches_on_input = False  # a kernel was given an argument's data or address

    @abstractmethod
    def _run(self, function: Function, frame: Frame) -> list[Exit]:
        """Follow a function's body, and return the ways out of it."""

    @abstractmethod
    def _fork(
        self, node: ast.If | ast.IfExp, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """Follow each side of a test that can be taken."""

    def _update(self, change: Callable[[Path], Path]) -> None:
        """Apply `change` to every path that reaches the current point."""
        self._paths = set(map(change, self._paths))

    def _store(self, target: ast.expr, value: Value) -> None:
        """Record an assignment. In a branch, or to an attribute or global, old tags stay too."""
        variables = self._frames[-1].variables
        if isinstance(target, ast.Tuple | ast.List):
            for item in target.elts:
                self._store(item, value)
        elif isinstance(target, ast.Name) and target.id not in self._reach.shared_variables:
            variables[target.id] = value | (
                variables.get(target.id, NOTHING) if self._nesting else NOTHING
            )
        elif isinstance(target, ast.Subscript):
            if Tag.STEP in value and isinstance(
                target.slice, ast.Constant
            ):  # only this item counts
                self._counters |= {f".[{target.slice.value!r}]"} & value
                value -= {Tag.STEP, Tag.COUNTER, f".[{target.slice.value!r}]"}
            self._write_into(target.value, value)
        else:
            self._keep(last_name(target), value)

    def _write_into(self, target: ast.expr, value: Value) -> None:
        """Record an in-place write of `value` into the tensor or container `target`."""
        held = self._value(target)
        if not self.written.isdisjoint(value):
            self.written |= held - {Tag.KEPT, Tag.SIZE}
        if Tag.INPUT in held:
            self.fills.append(value)
        name = last_name(target)
        if Tag.KEPT in held and type(target) is ast.Name and name not in self._frames[-1].variables:
            self._keep(name, value)
        else:
            self._store(target, held | value)

    def _keep(self, name: str, value: Value) -> None:
        """Record that an attribute or global, or an item of one, is given `value`."""
        is_stepped = Tag.STEP in value and f".{name}" in value
        self._counters |= {f".{name}"} if is_stepped else set()
        self._kept[name] = self._kept.get(name, NOTHING) | value

    def _value(self, node: ast.AST | None, *, on_host: bool = False) -> Value:
        """Return the tags of `node`. With `on_host` it only feeds a test or key, and is no work."""
        self._steps += 1
        if self._steps > MAX_STEPS or len(self._paths) > MAX_PATHS:
            raise RecursionError("too large")
        if type(node) is ast.Name:
            return self._variable(node.id)
        if node is None or type(node) is ast.Constant:
            return NOTHING
        if type(node) is ast.Attribute:
            if (owner := last_name(node.value)) == "self" or owner in self._outline.classes:
                return self._stored(node.attr)
            held = self._value(node.value, on_host=on_host) | self._kept.get(node.attr, NOTHING)
            return passed_through(node.attr, held)
        if type(node) is ast.Call:
            return self._call(node, on_host)
        if type(node) is ast.Subscript:
            whole = self._value(node.value, on_host=on_host)
            index = self._value(node.slice, on_host=on_host)
            if Tag.KEPT not in whole:
                return whole | index
            key = {f".[{node.slice.value!r}]"} if isinstance(node.slice, ast.Constant) else set()
            return whole | (index - {Tag.FRESH}) | key
        if isinstance(node, ast.IfExp):
            return self._fork(
                node, lambda: self._value(node.body), lambda: self._value(node.orelse)
            )
        if isinstance(node, ast.Lambda):
            return frozenset({Tag.FUNCTION})
        for loop in getattr(node, "generators", ()):
            self._store(loop.target, self._value(loop.iter))
        if isinstance(node, ast.NamedExpr):
            self._store(node.target, value := self._value(node.value))
            return value
        value = self._values(ast.iter_child_nodes(node), on_host)
        if type(node) is ast.BinOp:
            return value if on_host else self._arithmetic(node, value)
        is_bound = Tag.MOMENT in value and isinstance(getattr(node, "ops", [0])[0], _ORDERINGS)
        return value | {Tag.GAUGED} if is_bound else value

    def _values(self, nodes: Iterable[ast.AST], on_host: bool) -> Value:
        return NOTHING.union(*[self._value(n, on_host=on_host) for n in nodes if n._fields])

    def _variable(self, name: str) -> Value:
        if (value := self._frames[-1].variables.get(name)) is not None:
            return value
        if name in self._callees.functions:
            return frozenset({Tag.FUNCTION, Tag.KEPT})  # a function's attributes are kept
        if name not in self._outline.stores:
            return NOTHING
        is_constant = isinstance(self._outline.value_of(ast.Name(name, lineno=0)), ast.Constant)
        return NOTHING if is_constant else self._stored(name)

    def _stored(self, name: str) -> Value:
        """The tags of an attribute or a global, which outlives the call."""
        built = {Tag.BUILT} if name in self._reach.guarded_builds else set()
        own_tag = set() if "weight" in name or "bias" in name else {f".{name}"}
        return self._kept.get(name, NOTHING) - {Tag.FRESH} | {Tag.KEPT} | own_tag | built

    def _arithmetic(self, node: ast.BinOp | ast.AugAssign, value: Value) -> Value:
        """The tags of a binary operation. It counts as work if it is `@` or involves an input."""
        is_product = isinstance(node.op, ast.MatMult)
        if not value and not is_product:
            return value
        sides = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.value,)
        numbers = [side.value for side in sides if isinstance(side, ast.Constant)]
        if isinstance(node.op, ast.Mult) and numbers == [0]:
            return value & {Tag.INPUT}  # nothing that was written counts any more
        if Tag.INPUT not in value and not is_product:
            is_step = numbers == [1] and isinstance(node.op, ast.Add | ast.Sub)
            return value | {Tag.STEP} if is_step and Tag.KEPT in value else value
        return self._operator("matmul" if is_product else "arithmetic", node.lineno, value)

    def _operator(self, name: str, line: int, value: Value) -> Value:
        """Record that a library operator ran on `value`, and return the tags of its result."""
        if Tag.INPUT in value:
            self.operators.append(Operator(name, line, conditional=self._nesting > 0))
        self._update(lambda path: path._replace(computes=True))
        made = {Tag.COMPUTED, Tag.BUFFER, f"#{self._steps}"}
        made |= moment(name, value) if Tag.FRESH in value else set()
        if self.identity_tests and (name in operators.HEAVY or Tag.FRESH not in value):
            self._note_work(value, {f"#{self._steps}"})
        return value - (_SPENT if name in operators.HEAVY else {Tag.KEPT}) | made

    def _note_work(self, given: Value, results: set[str]) -> None:
        """Record work on `given`. `results` are the tags of what it is known to compute."""
        if Tag.FRESH not in given:
            self._reuses |= {(p.lookup, given) for p in self._paths if p.lookup and not p.works}
        else:
            self._worked |= results
            self._update(lambda path: path if path.works else path._replace(works=True))

    def _is_kernel(self, call: ast.Call) -> bool:
        """Whether this is a launch, as `kernel[grid](...)` is, or a call into an extension."""
        owner = getattr(call.func, "value", None)
        return isinstance(call.func, ast.Subscript) or self._callees.is_extension(owner)

    def _called(self, node: ast.expr) -> ast.expr:
        """The function that `node` is known to stand for at this point; else `node`."""
        frame = self._frames[-1]
        if self._constants and isinstance(held := self._constants.value(node, frame.known), Named):
            return held.node
        return frame.aliases.get(node.id, node) if type(node) is ast.Name else node

    def _call(self, node: ast.Call, on_host: bool) -> Value:
        """Record the work and the writes of a call, and return the tags of its result."""
        frame = self._frames[-1]
        called = self._called(node.func) if self._constants or frame.aliases else node.func
        callee = self._callees.resolve(called, frame.owner)
        is_method = isinstance(node.func, ast.Attribute)
        is_cast = is_method and callee.name in operators.MOVES
        on_host = on_host or (callee.name in operators.HOST_READS and not is_cast)
        arguments = [self._value(argument, on_host=on_host) for argument in node.args]
        keywords = {k.arg or "": self._value(k.value, on_host=on_host) for k in node.keywords}
        if callee.function and len(self._frames) < MAX_DEPTH:
            return self._enter(callee, callee.function, node, arguments, keywords)
        given = NOTHING.union(*arguments, *keywords.values())
        if callee.name in ("get", "pop"):
            given -= {Tag.FRESH}  # it is only a key
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        value = given | (
            self._value(receiver, on_host=on_host)
            if receiver and dotted(receiver) != "self"
            else NOTHING
        )
        if on_host and callee.kind == "own" and not node.args and not node.keywords:
            return value | self._stored(callee.name)  # such as a weak reference
        if callee.name == "next" and "itertools.count" in map(
            self._outline.full_name, self._made(node)
        ):
            return value | {Tag.COUNTER}
        if callee.kind == "builder":
            return frozenset({Tag.BUILT})
        if callee.kind in ("own", "python") or (
            Tag.FUNCTION in given and callee.name not in ("getattr", "hasattr", "setattr")
        ):
            self._own_calls.append(node.func)
            self._update(lambda path: path._replace(computes=True, launches=True))
            results = {tag for tag in given if tag[0] in "#." and tag[1] != "["}
            results.add(f"#{self._steps}")
            if self.identity_tests:
                read = given | (value & {Tag.FRESH})
                self._note_work(read, results if self._is_kernel(node) else set())
            self.launches_on_input |= not value.isdisjoint({Tag.INPUT, Tag.ADDRESS})
            self.written |= results
            self.written |= set() if given else {Tag.COMPUTED}  # a graph may write anything
            return given - _SPENT | {f"#{self._steps}"}
        if callee.name == "getattr" and len(node.args) > 1:
            return value | self._stored(str(getattr(node.args[1], "value", "")))
        if receiver and (callee.name.endswith("_") or callee.name in ("append", "setdefault")):
            self._write_into(receiver, given)
        for keyword in (k for k in node.keywords if k.arg == "out"):
            self._write_into(keyword.value, given)
        if callee.name in operators.ALLOCATIONS:
            return frozenset({Tag.BUFFER, f"#{self._steps}"})
        if callee.kind == "library" and not on_host:
            return self._operator(callee.name.removesuffix("_"), node.lineno, value)
        return passed_through(callee.name, value, to_host=on_host and not is_cast)

    def _made(self, call: ast.Call) -> list[ast.expr]:
        """The functions whose results are assigned to the name in a call's first argument."""
        name = last_name(call.args[0]) if call.args else ""
        attributes = self._conditions.attribute_values
        values = [*self._outline.values.get(name, ()), *attributes.get(name, ())]
        return [value.func for value in values if isinstance(value, ast.Call)]

    def _enter(
        self,
        callee: Callee,
        function: Function,
        call: ast.Call,
        arguments: list[Value],
        keywords: dict[str, Value],
    ) -> Value:
        """Follow a call into one of the source's own functions; return the tags of its result."""
        names = [a.arg for a in function.args.args if a.arg not in ("self", "cls", "ctx")]
        given = NOTHING.union(*arguments, *keywords.values())
        is_nested = function.col_offset > 0 and not callee.owner
        variables = dict(self._frames[-1].variables) if is_nested else {}
        if len(arguments) + len(keywords) < len(names) - len(function.args.defaults):
            variables |= dict.fromkeys(names, given)  # they were passed with `*`
        variables |= dict(zip(names, arguments, strict=False)) | keywords
        variables |= {
            rest.arg: given for rest in (function.args.vararg, function.args.kwarg) if rest
        }
        start = self._paths
        caller = self._frames[-1]
        known = self._constants.enter(function, call, caller.known) if self._constants else {}
        exits = self._run(function, Frame(callee.owner or caller.owner, variables, known))
        self._paths = {end.path for end in exits}
        value = NOTHING.union(*(end.value for end in exits))
        if Tag.NONE in value and len(value) > 1:
            self._paths = {e.path._replace(got_none=e.value == {Tag.NONE}) for e in exits}
            value = value - {Tag.NONE} | {Tag.OPTIONAL}
        if Tag.INPUT in given and {"lru_cache", "cache"}.intersection(decorators_of(function)):
            self._paths |= {path._replace(lookup=function.lineno) for path in start}
            return value | {Tag.KEPT}
        return value
