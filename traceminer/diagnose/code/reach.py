"""Which names a kernel's entry point can lead to. Where in doubt, a name counts as reached."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Set
from functools import cached_property

from traceminer.core.source.outline import Assignment, Function, Outline, targets_of, walk
from traceminer.core.source.syntax import dotted, last_name

BUILDERS = frozenset({"load_inline", "load", "load_library", "CDLL"})

# Any other import could be a kernel library, or an extension that was built elsewhere.
_PLAIN_IMPORTS = (sys.stdlib_module_names | {"torch", "triton", "numpy", "einops"}) - {"ctypes"}

# Past any of these, what runs can't be told from names.
_OPAQUE = frozenset(
    {"ops", "exec", "eval", "globals", "vars", "__dict__", "modules", "children", "_modules"}
    | {"getattr", "import_module", "__import__", "module_from_spec", "load_module", "replay"}
)
_DECLARATIONS = (ast.Global, ast.Nonlocal)


class Reach:
    """A graph in which a name leads to every name that its definitions mention."""

    def __init__(self, outline: Outline, entry: str | None, paths: list[str]) -> None:
        self._outline, self._entry = outline, entry or ""
        self._own_modules = {part for path in paths for part in path.removesuffix(".py").split("/")}
        is_class = entry in outline.classes
        self.label = f"{entry}.forward" if is_class else str(entry)
        named = (f for f in outline.functions if f.name == entry)
        # The function that a harness calls. The entry file's comes first among several files'.
        self.forward = outline.method(self._entry, "forward") if is_class else next(named, None)
        self._edges: defaultdict[str, set[str]] = defaultdict(set)

    @cached_property
    def launchers(self) -> set[str]:
        """The names behind which custom code runs: builders of extensions and Triton kernels."""
        outline = self._outline
        imported = {name for name, full in outline.imports.items() if _is_builder(full)}
        dotted_in = (attribute for attribute in outline.attributes if attribute.attr in BUILDERS)
        names = imported & outline.names
        names |= {node.attr for node in dotted_in if _is_builder(outline.full_name(node))}
        return names | {kernel.name for kernel in self.triton_kernels}

    @cached_property
    def triton_kernels(self) -> list[Function]:
        return [
            function
            for function in self._outline.functions
            for decorator in function.decorator_list
            if self._outline.full_name(getattr(decorator, "func", decorator)) == "triton.jit"
        ]

    @cached_property
    def foreign(self) -> set[str]:
        """The imported names that could bring a kernel of their own."""
        imports = self._outline.imports.items()
        known = _PLAIN_IMPORTS | self._own_modules
        return {name for name, full in imports if full.partition(".")[0] not in known}

    def first_launch(self, kernel: Function) -> ast.Call | None:
        """The first `kernel[grid](...)`."""
        for call in self._outline.calls:
            if isinstance(call.func, ast.Subscript) and last_name(call.func.value) == kernel.name:
                return call
        return None

    @cached_property
    def names(self) -> set[str]:
        """All that `forward` leads to."""
        called = self._outline.method(self._entry, "__call__")
        model = self._outline.classes.get(self._entry)
        others = [*([called] if called else []), *(model.bases if model else [])]
        roots = {"self", "forward", self._entry}.union(*map(_mentions, others))
        return self._closure(roots | (_mentions(self.forward) if self.forward else set()))

    @cached_property
    def runs_kernel(self) -> bool:
        return self.forward is not None and self.launches(self.forward)

    @property
    def is_opaque(self) -> bool:
        return "setattr" in self._outline.names or self.reaches(_OPAQUE)

    def reaches(self, names: Set[str]) -> bool:
        """Whether `forward` leads to any of these."""
        return not names.isdisjoint(self._outline.names) and not names.isdisjoint(self.names)

    def launches(self, node: ast.AST) -> bool:
        """Whether running `node` could run custom code."""
        if not self.launchers:
            return False
        mentioned = _mentions(node)
        if self._leads_straight_to_launcher(mentioned):
            return True
        return not self._closure(mentioned - {"self"}).isdisjoint(self.launchers)

    def _leads_straight_to_launcher(self, mentioned: set[str]) -> bool:
        """The usual case, which needs no graph."""
        values = (value for name in mentioned for value in self._outline.values.get(name, ()))
        called = {last_name(value.func) for value in values if isinstance(value, ast.Call)}
        for function in self._outline.functions:  # such as one that builds on first use
            if function.name in mentioned and function.name != "forward":
                called |= _mentions(function)
        return not self.launchers.isdisjoint(mentioned | called)

    def _closure(self, roots: set[str]) -> set[str]:
        if not self._edges:
            self._link(self._outline.tree.body, local=set())
        reached, pending = set(roots), list(roots)
        while pending:
            new = self._edges[pending.pop()] - reached
            reached |= new
            pending += new
        return reached

    def _link(self, statements: list[ast.stmt], local: set[str], scope: str = "") -> None:
        """Add the edges of one scope. A function's own variables are kept apart from others'."""

        def qualified(*nodes: ast.AST) -> set[str]:
            return {scope + n if n in local else n for node in nodes for n in _mentions(node)}

        pending: list[ast.AST] = list(statements)
        while pending:
            node = pending.pop()
            if isinstance(node, Function):
                self._link_function(node)
            elif isinstance(node, ast.ClassDef):
                if node.name != self._entry:
                    self._edges[node.name] |= _mentions(node)
                pending += node.body
            elif isinstance(node, Assignment) and node.value:
                for target in targets_of(node):
                    self._add(qualified(target) - {"self"}, qualified(node.value))
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                call = node.value  # it may store its arguments in its receiver, or in each other
                given = qualified(*call.args, *call.keywords)
                receiver = qualified(call.func) if isinstance(call.func, ast.Attribute) else set()
                if dotted(call.func).count(".") > 1:
                    receiver.discard("self")
                if not receiver:
                    self._add(given, given | qualified(call.func))
                elif last_name(call.func) != "__init__":
                    self._add(receiver, given)
            elif isinstance(node, ast.For):
                self._add(qualified(node.target), qualified(node.iter))
                pending += [*node.body, *node.orelse]
            elif not isinstance(node, ast.expr):
                pending += ast.iter_child_nodes(node)

    def _link_function(self, function: Function) -> None:
        nodes = walk(function)
        local = {n.id for n in nodes if type(n) is ast.Name and type(n.ctx) is ast.Store}
        local -= {n for g in nodes if isinstance(g, _DECLARATIONS) for n in g.names}
        if function.name not in ("forward", "__init__"):  # those are reached through their class
            self._edges[function.name] |= _mentions(function)
        self._link(function.body, local, scope=f"{function.lineno}:")

    def _add(self, names: set[str], mentioned: set[str]) -> None:
        # One hub between the two sets keeps a statement with many names linear.
        hub = f"#{len(self._edges)}"
        self._edges[hub] |= mentioned
        for name in names:
            self._edges[name].add(hub)


def _is_builder(full_name: str) -> bool:
    is_known = full_name.startswith(("torch.utils.", "torch.ops.", "ctypes."))
    return is_known and full_name.rpartition(".")[2] in BUILDERS


def _mentions(root: ast.AST) -> set[str]:
    if type(root) is ast.Name:
        return {root.id}
    nodes = walk(root)
    variables = {node.id for node in nodes if type(node) is ast.Name}
    return variables | {node.attr for node in nodes if type(node) is ast.Attribute}
