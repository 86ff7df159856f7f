"""Follow every path through a kernel's entry point, without running it.

Calls of the source's own functions are followed, and a loop runs once. A value is a set of tags
that say what it was made from. Paths that agree in all that the rules ask about are merged.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from traceminer.core.source.outline import Assignment, Function, Outline, targets_of, walk
from traceminer.core.source.syntax import dotted, last_name
from traceminer.diagnose.code.flow.callees import decorators_of
from traceminer.diagnose.code.flow.constants import Constants
from traceminer.diagnose.code.flow.evaluator import NOTHING, Branch, Evaluator, Exit, Frame, Path
from traceminer.diagnose.code.flow.problem_sizes import Arguments
from traceminer.diagnose.code.flow.tags import (
    Tag,
    Value,
    asks_if_none,
    branch_kind,
    is_comparison,
    is_empty_input,
    is_gauge,
    is_lookup,
)
from traceminer.diagnose.code.reach import Reach


class Paths(Evaluator):
    """`exits` is empty when the entry point is too large or too dynamic to follow.

    With `arguments`, tests of sizes and other constants are decided too, which is slower.
    """

    def __init__(
        self, outline: Outline, reach: Reach, entry: str, arguments: Arguments | None = None
    ) -> None:
        constants = Constants(outline, entry, arguments.constructor) if arguments else None
        super().__init__(outline, reach, constants)
        self.size_tests: set[int] = set()  # look-ups that also compare the inputs' sizes or types
        self.switches: list[int] = []  # lines where the inputs' mean or spread picks a kernel
        self._saw_capture = False
        self.fallbacks: list[int] = []  # the lines of handlers that compute in a kernel's place
        self.exits: list[Exit] = []
        if function := self._start(entry):
            names = [a.arg for a in function.args.args[: -len(function.args.defaults) or None]]
            names += [function.args.vararg.arg] if function.args.vararg else []
            given = {name: NOTHING | {Tag.INPUT} for name in names if name != "self"}
            given |= {name: given[name] | {Tag.FRESH} for name in list(given)[:1]}
            known = constants.bind(function, arguments.inputs) if constants and arguments else {}
            try:
                self.exits = self._run(function, Frame(entry, given, known))
            except RecursionError:
                self.fallbacks = []

    @property
    def chooses_callee(self) -> bool:
        """Whether something that may be a kernel is called through a variable."""
        tables = (last_name(c.value) for c in self._own_calls if isinstance(c, ast.Subscript))
        is_variable = any(isinstance(callee, ast.Name | ast.Call) for callee in self._own_calls)
        return is_variable or any(name in self._outline.stores for name in tables)

    def results_of(self, end: Exit) -> list[Value]:
        """What an exit returns; if that is nothing, what was copied into the outputs."""
        return [end.value] if end.value or not self.fills else self.fills

    @property
    def reused_work(self) -> int | None:
        """The line of a test of the input's identity, after which kept work on it is used."""
        for line, used in sorted(self._reuses, key=lambda reuse: reuse[0]):
            kept = used.union(*(self._kept.get(tag[1:], ()) for tag in used if tag[0] == "."))
            # What holds the argument itself may be a prepared launch, which reads it again.
            is_launch = Tag.FRESH in kept or Tag.FUNCTION in kept
            if line in self.identity_tests and not is_launch and kept & self._worked:
                return line
        return None

    def is_extension(self, node: ast.expr | None) -> bool:
        return self._callees.is_extension(node)

    @property
    def launched(self) -> set[str]:
        """The names of the calls that may be kernels. A graph counts as what it captured."""
        callees = (c.value if isinstance(c, ast.Subscript) else c for c in self._own_calls)
        return set(map(last_name, callees)) - ({"replay"} if self._saw_capture else set())

    def _start(self, entry: str) -> Function | None:
        """The function that runs first: the entry point, or the wrapper in its decorator."""
        function = self._outline.method(entry, "__call__") or self._reach.forward
        is_replaced = (
            entry in self._outline.stores or "forward" in self._conditions.attribute_values
        )
        if self._outline.stores.get(entry) == 1 and function is None:
            return self._assigned(next(iter(self._outline.values.get(entry, ())), None))
        if function is None or is_replaced:
            return None
        for name in decorators_of(function):
            if decorator := self._callees.functions.get(name):
                return [node for node in walk(decorator) if isinstance(node, Function)][-1]
        return function

    def _assigned(self, value: ast.expr | None) -> Function | None:
        """The function `f` in `entry = f`, or the one that `make` returns in `entry = make()`."""
        functions = self._callees.functions
        if isinstance(value, ast.Call) and (maker := functions.get(dotted(value.func))):
            value = getattr(maker.body[-1], "value", None)
        found = functions.get(value.id) if isinstance(value, ast.Name) else None
        return found if found and not found.decorator_list else None

    def _run(self, function: Function, frame: Frame) -> list[Exit]:
        self._frames.append(frame)
        self._block(function.body)
        self._leave(NOTHING, function.end_lineno or function.lineno)
        return self._frames.pop().exits

    def _leave(self, value: Value, line: int) -> None:
        """End every current path as an exit of the current function, returning `value`."""
        self._frames[-1].exits += [Exit(path, value, line) for path in self._paths]
        self._paths = set()

    def _block(self, statements: list[ast.stmt]) -> Value:
        for statement in statements:
            if self._paths:
                self._statement(statement)
        return NOTHING

    def _statement(self, node: ast.stmt) -> None:
        if self._constants and not isinstance(node, Assignment):
            self._constants.note(node, self._frames[-1].known)
        if isinstance(node, Assignment):
            self._assign(node)
        elif isinstance(node, ast.Return):
            is_none = isinstance(node.value, ast.Constant) and node.value.value is None
            self._leave(frozenset({Tag.NONE}) if is_none else self._value(node.value), node.lineno)
        elif isinstance(node, ast.If):
            self._fork(node, lambda: self._block(node.body), lambda: self._block(node.orelse))
        elif isinstance(node, ast.Try):
            self._try(node)
        elif isinstance(node, ast.Raise):
            self._paths = set()
        elif isinstance(node, ast.For):
            self._loop(node)
        elif isinstance(node, ast.Expr):
            calls = len(self._own_calls)
            value = self._value(node.value)
            if self._own_calls[calls:] and Tag.BUFFER not in value:  # so it works in place
                self.written |= value - {Tag.KEPT, Tag.SIZE}
        elif isinstance(node, ast.While | ast.With):
            opened = (
                getattr(item.context_expr, "func", node) for item in getattr(node, "items", ())
            )
            names = set(map(last_name, opened))
            self._saw_capture |= "graph" in names
            if "suppress" in names:
                is_import = "ImportError" in map(last_name, walk(node))
                caught = ast.Name("ImportError") if is_import else None
                ignore = ast.ExceptHandler(caught, None, [], lineno=node.lineno)
                self._try(ast.Try(node.body, [ignore], [], [], lineno=node.lineno))
            else:
                self._block(node.body)
        elif isinstance(node, ast.Match):
            raise RecursionError("not followed")

    def _assign(self, node: Assignment) -> None:
        targets = targets_of(node)
        first = targets[0]
        if type(node) is ast.AugAssign:
            value = self._arithmetic(node, self._value(node.value) | self._value(first))
            is_counted = Tag.STEP in value and not isinstance(first, ast.Name)
            self._store(first, value | {Tag.COUNTER} if is_counted else value)
        elif type(first) is ast.Tuple and type(node.value) is ast.Tuple and len(targets) == 1:
            values = [self._value(item) for item in node.value.elts]
            for target, value in zip(first.elts, values, strict=False):
                self._store(target, value)
        else:
            value = self._value(node.value)
            for target in targets:
                self._store(target, value)
        if self._constants:
            self._constants.note(node, self._frames[-1].known)

    def _loop(self, node: ast.For) -> None:
        """Follow a loop once, or once for each function in a list of them."""
        self._store(node.target, self._value(node.iter))
        aliases, name = self._frames[-1].aliases, last_name(node.target)
        is_tried = name and isinstance(node.body[0], ast.Try)
        for function in (self._callees.listed(node.iter) if is_tried else []) or [node.target]:
            aliases |= {} if function is node.target else {name: function}
            self._block(node.body)
            aliases.pop(name, None)

    def _fork(
        self, node: ast.If | ast.IfExp, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        tested = self._value(node.test, on_host=True)
        if not self._counters.isdisjoint(tested):
            tested |= {Tag.COUNTER}
        outcome = (
            False if is_empty_input(node.test, tested) else self._conditions.outcome(node.test)
        )
        if outcome is None and self._constants:
            outcome = self._constants.outcome(node.test, self._frames[-1].known)
        if outcome is not None:
            return then() if outcome else otherwise()
        looks_up = is_lookup(node.test, tested)
        if looks_up:
            self._look_up(node.lineno)
            if Tag.SIZE in tested and any(map(is_comparison, walk(node.test))):
                self.size_tests.add(node.lineno)
            self.identity_tests |= {node.lineno} if tested & {Tag.ADDRESS, Tag.INPUT} else set()
        kind, start = branch_kind(node, tested), self._paths
        ends: set[Path] = set()
        value = NOTHING
        launched: list[list[ast.expr]] = []
        self._nesting += 1
        for taken, side in ((True, then), (False, otherwise)):
            self._paths = start
            if Tag.OPTIONAL in tested and (asks := asks_if_none(node.test)) is not None:
                self._paths = {path for path in start if path.got_none == (asks == taken)}
            if kind:
                branch = Branch(kind, node.lineno, taken)
                self._paths = self._paths | {
                    p._replace(branch=branch) for p in self._paths if not p.branch
                }
            if not looks_up and not taken and ends and all(p.computes for p in ends):
                # If no work follows, this test is the reason, and not an earlier look-up.
                self._update(lambda path: path._replace(lookup=None))
            calls = len(self._own_calls)
            value |= side()
            launched.append(self._own_calls[calls:])
            ends |= self._paths
        if is_gauge(node.test, tested):
            first, second = ([ast.dump(callee) for callee in calls] for calls in launched)
            self.switches += [node.lineno] if first != second or Tag.FUNCTION in value else []
        self._nesting -= 1
        self._paths = ends
        return value

    def _look_up(self, line: int) -> None:
        """Mark the paths that have computed nothing yet as testing a kept value at `line`."""
        self._update(lambda path: path if path.computes else path._replace(lookup=line))

    def _try(self, node: ast.Try) -> None:
        """Follow a `try`; note in `fallbacks` each handler that computes in a kernel's place."""
        start, calls = self._paths, len(self._own_calls)
        if any(last_name(h.type or h) in ("KeyError", "AttributeError") for h in node.handlers):
            self._look_up(node.lineno)
        self._block(node.body)
        tried = self._own_calls[calls:]
        self._block(node.orelse)
        ends = self._paths
        self._nesting += 1
        for handler in node.handlers:
            if not tried:  # nothing was launched, so a handler only takes another route
                self._paths = start
            elif last_name(handler.type or node) != "ImportError" and self._launches(tried):
                self._paths = {Path(branch=Branch("except", handler.lineno, True))}
            else:
                self._paths = {path._replace(computes=True, launches=True) for path in start}
            self._block(handler.body)
            done = {p for p in self._paths if p.branch and p.branch.line == handler.lineno}
            done = {path for path in done if path.computes and not path.launches}
            self.fallbacks += [handler.lineno] if done else []
            ends = ends | (self._paths - done)
        self._nesting -= 1
        self._paths = ends
        self._block(node.finalbody)

    def _launches(self, callees: list[ast.expr]) -> bool:
        return self._reach.launches(ast.Tuple(callees, ast.Load()))
