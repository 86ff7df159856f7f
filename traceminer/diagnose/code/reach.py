"""Which names a kernel's entry point can lead to. Where in doubt, a name counts as reached."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Set
from functools import cached_property, lru_cache

from traceminer.core.source.outline import Assignment, Function, Outline, targets_of, walk
from traceminer.core.source.syntax import dotted, last_name
from traceminer.diagnose.code.operators import HOST_MODULES, LIBRARIES

BUILDERS = frozenset(
    {"load_inline", "load", "load_library", "CDLL", "LoadLibrary", "RawKernel", "RawModule"}
)
_BUILDER_MODULES = ("torch.utils.", "torch.ops.", "ctypes.", "cupy.", "tvm_ffi.")
_DEVICE_DECORATORS = re.compile(
    r"(?:triton|tilelang|cutlass|cuda|numba|helion|cupyx|warp)\.(?:\w+\.)*"
    r"(?:jit|kernel|prim_func|rawkernel)"
)

# Any other import could be a compiler, or an extension that was built elsewhere.
_PLAIN_IMPORTS = HOST_MODULES | LIBRARIES | {"utils"}
_OTHER_COMPILERS = (
    *("jiterator", "_compile_kernel", "compile_shader", "AsyncCompile", "_run_ninja_build"),
    *("triton.jit(", "triton.compile", "gluon", "JITFunction", "cpp_extension import *"),
)
_LOADS_CODE = frozenset({"exec", "__import__", "module_from_spec", "load_module", "run_path"})
# Past any of these, which of the source's kernels runs can't be told from names.
_OPAQUE = frozenset(
    {"ops", "eval", "globals", "vars", "__dict__", "modules", "children", "_modules", "getattr"}
)
_DECLARATIONS = (ast.Global, ast.Nonlocal)
_MAX_TRIES = 32


class Reach:
    """A graph in which a name leads to every name that its definitions mention."""

    def __init__(self, code: str, outline: Outline, entry: str | None, paths: list[str]) -> None:
        self._code, self._outline, self._entry = code, outline, entry or ""
        self.own_modules = {part for path in paths for part in path.removesuffix(".py").split("/")}
        is_class = entry in outline.classes
        self.label = f"{entry}.forward" if is_class else str(entry)
        named = (f for f in outline.functions if f.name == entry)
        # The function that a harness calls. The entry file's comes first among several files'.
        self.forward = outline.method(self._entry, "forward") if is_class else next(named, None)
        self._edges: defaultdict[str, set[str]] = defaultdict(set)

    @cached_property
    def builders(self) -> set[str]:
        """The names by which the source builds or loads an extension."""
        outline = self._outline
        imported = {name for name, full in outline.imports.items() if _is_builder(full)}
        dotted_in = (attribute for attribute in outline.attributes if attribute.attr in BUILDERS)
        names = {node.attr for node in dotted_in if _is_builder(outline.full_name(node))}
        return names | (imported & outline.names)

    @cached_property
    def building_functions(self) -> set[str]:
        """The source's functions that call a builder themselves."""
        lines = [c.lineno for c in self._outline.calls if last_name(c.func) in self.builders]
        return {
            function.name
            for function in self._outline.functions
            if any(function.lineno <= line <= (function.end_lineno or 0) for line in lines[:16])
        }

    @cached_property
    def launchers(self) -> set[str]:
        """The names behind which custom code runs: builders, and functions compiled for a GPU."""
        return self.builders | {function.name for function in self.device_functions}

    @cached_property
    def device_functions(self) -> dict[Function, str]:
        """Kernels written in Python, as in Triton or TileLang, with the decorator of each."""
        return {
            function: name
            for function in self._outline.functions
            for given in function.decorator_list
            if _DEVICE_DECORATORS.fullmatch(
                name := self._outline.full_name(getattr(given, "func", given))
            )
        }

    @cached_property
    def triton_kernels(self) -> list[Function]:
        return [f for f, decorator in self.device_functions.items() if decorator == "triton.jit"]

    @cached_property
    def guarded_builds(self) -> dict[str, int]:
        """The names that a `try` around a build assigns, each with the line of its `except`."""
        found: dict[str, int] = {}
        for attempt in self._outline.tries[:_MAX_TRIES] if self.builders else ():
            builds = self.builders | (self.building_functions - {"__init__"})
            nodes = walk(attempt)
            if attempt.handlers and not builds.isdisjoint(map(last_name, nodes)):
                stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
                found |= dict.fromkeys(map(last_name, stored), attempt.handlers[-1].lineno)
        return found

    @cached_property
    def shared_variables(self) -> set[str]:
        """The names that some function declares `global` or `nonlocal`."""
        statements = (node for function in self._outline.functions for node in function.body)
        return {
            name for node in statements if isinstance(node, _DECLARATIONS) for name in node.names
        }

    @cached_property
    def may_launch_unseen(self) -> bool:
        """Whether a kernel could come from somewhere that the source does not show."""
        outline = self._outline
        custom = (a for a in outline.attributes if last_name(a.value) == "ops" and a.attr != "aten")
        return (
            "*" in self.foreign
            or self._entry in self.foreign
            or self.reaches(self.foreign)
            or not _LOADS_CODE.isdisjoint(outline.names)
            or any(compiler in self._code for compiler in _OTHER_COMPILERS)
            or (not self.builders and any(custom))
        )

    @cached_property
    def foreign(self) -> set[str]:
        """The imported names that could bring a kernel of their own."""
        imports = self._outline.imports.items()
        known = _PLAIN_IMPORTS | self.own_modules
        return {name for name, full in imports if full.partition(".")[0] not in known}

    def first_launch(self, kernel: Function) -> ast.Call | None:
        """The first `kernel[grid](...)`."""
        for call in self._outline.calls:
            if isinstance(call.func, ast.Subscript) and last_name(call.func.value) == kernel.name:
                return call
        return None

    @cached_property
    def names(self) -> set[str]:
        """Every name that the entry point can lead to."""
        called = self._outline.method(self._entry, "__call__")
        model = self._outline.classes.get(self._entry)
        others = [*([called] if called else []), *(model.bases if model else [])]
        roots = {"self", "forward", self._entry}.union(*map(_mentions, others))
        return self._closure(roots | (_mentions(self.forward) if self.forward else set()))

    @cached_property
    def runs_kernel(self) -> bool:
        """Whether the entry point can lead to custom code: an extension or a GPU function."""
        return self.forward is not None and self.launches(self.forward)

    @property
    def is_opaque(self) -> bool:
        """Whether dynamic features, such as `getattr` or a graph replay, hide which kernels run."""
        return "setattr" in self._outline.names or self.reaches(_OPAQUE | {"replay"})

    def reaches(self, names: Set[str]) -> bool:
        """Whether the entry point can lead to any of these names."""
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
        """Whether a name is, or directly builds, a kernel. Most do, which spares the graph."""
        values = (value for name in mentioned for value in self._outline.values.get(name, ()))
        called = {last_name(value.func) for value in values if isinstance(value, ast.Call)}
        for function in self._outline.functions:  # such as one that builds on first use
            if function.name in mentioned and function.name != "forward":
                called |= _mentions(function)
        return not self.launchers.isdisjoint(mentioned | called)

    def _closure(self, roots: set[str]) -> set[str]:
        """`roots` and every name that they lead to. The graph is built on first use."""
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
            parts = [part for node in nodes for part in walk(node)]
            variables = (part.id for part in parts if type(part) is ast.Name)
            # An attribute is shared even if a variable has its name, as in `self.layers = layers`.
            attributes = {part.attr for part in parts if type(part) is ast.Attribute}
            return attributes | {scope + name if name in local else name for name in variables}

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
        """Make each of `names` lead to each of `mentioned`."""
        # One hub between the two sets keeps a statement with many names linear.
        hub = f"#{len(self._edges)}"
        self._edges[hub] |= mentioned
        for name in names:
            self._edges[name].add(hub)


def _is_builder(full_name: str) -> bool:
    is_known = full_name.startswith(_BUILDER_MODULES)
    return is_known and full_name.rpartition(".")[2] in BUILDERS


@lru_cache(maxsize=32)  # several rules ask about the same functions
def _mentions(root: ast.AST) -> set[str]:
    """Every variable and attribute name at or under `root`."""
    if type(root) is ast.Name:
        return {root.id}
    nodes = walk(root)
    variables = {node.id for node in nodes if type(node) is ast.Name}
    return variables | {node.attr for node in nodes if type(node) is ast.Attribute}
