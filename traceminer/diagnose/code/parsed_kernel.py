"""What a code rule is given, and what it answers."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from posixpath import splitext
from typing import NamedTuple

from traceminer.core.files import SourceFile, split_files
from traceminer.core.model import NATIVE_SUFFIXES, Severity
from traceminer.core.problems import ENTRY_POINTS, from_text, kernelbench
from traceminer.core.source.entry import required_entry
from traceminer.core.source.extensions import Extension, Unit, extensions_of
from traceminer.core.source.outline import Function, Outline
from traceminer.core.source.syntax import dotted, last_name
from traceminer.diagnose.code.flow.evaluator import Branch, Exit
from traceminer.diagnose.code.flow.paths import Paths
from traceminer.diagnose.code.flow.problem_sizes import Arguments, arguments_of, declared_arguments
from traceminer.diagnose.code.native import Native, native_of
from traceminer.diagnose.code.reach import Reach
from traceminer.diagnose.code.reference import Reference, read_reference
from traceminer.kernels.literals import line_in_literal, line_in_source

# A function or class with such a name checks or serves a solution, and is not one.
_NO_SOLUTION = re.compile(r"(?i)^_|^get_|^main$|ref|test|bench|check|naive|baseline|torch|eager")


class Suspicion(NamedTuple):
    """What a rule answers."""

    category: str
    cause: str | None
    evidence: str
    line: int | None = None
    severity: Severity | None = None  # None for the usual one of its category


def is_python_file(file: SourceFile) -> bool:
    return file.path is None or file.path.endswith(".py")


def python_of(files: list[SourceFile]) -> str:
    """A kernel's Python files as one module, with each line at its number in the joined text."""
    code = ""
    for file in filter(is_python_file, files):
        code += "\n" * (file.offset - code.count("\n")) + file.text
    return code


class ParsedKernel:
    """A kernel whose Python parses. What is worked out about it is shared by all the rules."""

    def __init__(self, text: str, outline: Outline, problem: str | None) -> None:
        self.files = split_files(text)
        self.code = python_of(self.files)
        self.outline, self._problem = outline, problem
        self.reference: Reference | None = read_reference(problem) if problem else None
        self.required_entry = required_entry(text, problem)
        self.format = from_text(problem).format if problem else None
        self.forbidden = from_text(problem).forbidden if problem else []
        self.modules = {full.partition(".")[0] for full in outline.imports.values()}

    @cached_property
    def entry(self) -> str | None:
        """The class or function that a harness calls: the required one, else any format's."""
        if not is_python_file(self.files[0]):
            return None
        names = (self.required_entry, *ENTRY_POINTS)
        return next((name for name in names if name and self.outline.defines(name)), None)

    @cached_property
    def start(self) -> str | None:
        """The entry point; in no known format, the one public function or module that is unused."""
        if (
            self.entry
            or len(self.files) > 1
            or self.required_entry not in (None, kernelbench.ENTRY)
        ):
            return self.entry
        outline = self.outline
        found = [
            node.name
            for node in outline.tree.body
            if isinstance(node, Function | ast.ClassDef)
            and node.name not in outline.names
            and not _NO_SOLUTION.search(node.name)
            and (
                not self.required_entry and outline.method(node.name, "forward")
                if isinstance(node, ast.ClassDef)
                else node.args.args and not any("jit" in ast.dump(d) for d in node.decorator_list)
            )
        ]
        return found[0] if len(found) == 1 else None

    @cached_property
    def extensions(self) -> tuple[Extension, ...]:
        return extensions_of(self.code)

    @cached_property
    def reach(self) -> Reach:
        return Reach(
            self.code, self.outline, self.start, [file.path for file in self.files if file.path]
        )

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.outline, self.reach, self.start or "")

    def paths_by_size(self) -> Iterator[Paths]:
        """The paths at each of the problem's sizes; if those are unknown, once for any size."""
        is_for_problem = self._problem and self.entry and self.entry == self.required_entry
        sizes = arguments_of(self._problem) if self._problem and is_for_problem else []
        if sizes and self.format == kernelbench.NAME:
            # KernelBench's sizes have changed, and a solution may show that it is for others.
            own = declared_arguments(self.outline, {}).inputs
            sizes = sizes if own is None or repr(own) == repr(sizes[0].inputs) else []
        for arguments in sizes or [Arguments()]:
            yield Paths(self.outline, self.reach, self.start or "", arguments)

    def full_name(self, node: ast.expr) -> str:
        """As `Outline.full_name`, but also through a variable or a default that holds a module."""
        outline = self.outline
        root, dot, rest = dotted(node).partition(".")
        if outline.stores.get(root) != 1:
            return outline.full_name(node)
        held = outline.values.get(root) or [
            default
            for function in outline.functions
            for given, default in zip(
                function.args.args[::-1], function.args.defaults[::-1], strict=False
            )
            if given.arg == root
        ]
        full = outline.full_name(held[0]) if held else ""
        return full + dot + rest if full else outline.full_name(node)

    @cached_property
    def exits_by_branch(self) -> dict[Branch, list[Exit]]:
        """The entry point's exits, grouped by the branch that their path took, if it took one."""
        found: dict[Branch, list[Exit]] = {}
        for end in self.paths.exits:
            if end.path.branch:
                found.setdefault(end.path.branch, []).append(end)
        return dict(sorted(found.items()))

    @property
    def has_rival_entry(self) -> bool:
        """Whether the entry class may be a copy of the reference, beside a misnamed solution."""
        unused = (name for name in self.outline.classes if name not in self.outline.names)
        is_guess = self.entry == kernelbench.REFERENCE != self.required_entry
        return is_guess and any(
            n != self.entry and self.outline.method(n, "forward") for n in unused
        )

    @property
    def copies_reference(self) -> bool:
        """Whether it makes just the calls that the reference makes."""
        if self.reference is None:
            return False
        mine, theirs = (
            {last_name(call.func) for call in outline.calls} - {"no_grad", "rand", "randn"}
            for outline in (self.outline, self.reference.outline)
        )
        return mine == theirs

    def declares(self, *languages: str) -> bool:
        """Whether the kernel's solution.json names one of `languages`, which is then allowed."""
        spec = self.files[-1]
        return spec.path == "solution.json" and any(json.dumps(n) in spec.text for n in languages)

    def function_at(self, node: ast.expr) -> Function | None:
        """The innermost function around a node."""
        functions = reversed(self.outline.functions)
        return next((f for f in functions if f.lineno <= node.lineno <= (f.end_lineno or 0)), None)

    def is_live(self, node: ast.expr) -> bool:
        """False for code that no harness runs: a self-test, or a function that nothing names."""
        if any(node.lineno in lines for lines in self._self_tests):
            return False
        function = self.function_at(node)
        if function is None or function.decorator_list or function.name.startswith("__"):
            return True
        may_be_entry = function is self.reach.forward or not (self.entry or self._self_tests)
        return may_be_entry or function.name in self._named_outside_self_tests

    @cached_property
    def _self_tests(self) -> list[range]:
        """The lines of each `if __name__ == "__main__"`."""
        return [
            range(node.lineno, (node.body[-1].end_lineno or 0) + 1)
            for node in self.outline.tree.body
            if isinstance(node, ast.If)
            and last_name(getattr(node.test, "left", node)) == "__name__"
        ]

    @cached_property
    def _named_outside_self_tests(self) -> set[str]:
        called = (c for c in self.outline.calls if any(c.lineno in s for s in self._self_tests))
        only_tested = {last_name(call.func) for call in called} - self.reach.names
        return (self.outline.names | {"forward"}) - only_tested

    @cached_property
    def picks_compiler(self) -> bool:
        """Whether `cpp_sources` may go to a GPU compiler, as HIP kernels ask with CXX=hipcc."""
        return "CXX" in self.code and any(text.value == "CXX" for text in self.outline.strings)

    @cached_property
    def natives(self) -> dict[Native, Callable[[int], int | None]]:
        """Its C++ and CUDA, from strings and files, each with the map from an offset to a line."""
        found: dict[Native, Callable[[int], int | None]] = {}
        for literal in self.outline.strings:
            if "{" in (text := str(literal.value)) and ";" in text:
                found[native_of(text)] = partial(line_in_literal, self.code, literal)
        for file in self.files:
            if splitext(file.path or "")[1] in NATIVE_SUFFIXES:
                found[native_of(file.text)] = partial(_line_in_file, file)
        return found

    @cached_property
    def native_text(self) -> str:
        """All of its C++ and CUDA, without comments or strings."""
        return "\n".join(native.code for native in self.natives)

    def line_of(self, unit: Unit, offset: int) -> int | None:
        """The line of the kernel's source at `offset` in an extension's C++ or CUDA text."""
        return line_in_source(self.code, unit, offset)


def _line_in_file(file: SourceFile, offset: int) -> int:
    return file.offset + file.text.count("\n", 0, offset) + 1
