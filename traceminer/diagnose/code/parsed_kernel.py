"""What a code rule is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from posixpath import splitext

from traceminer.core.files import SourceFile, split_files
from traceminer.core.model import NATIVE_SUFFIXES
from traceminer.core.problems import ENTRY_POINTS
from traceminer.core.source.entry import required_entry
from traceminer.core.source.extensions import Extension, Unit, extensions_of
from traceminer.core.source.faults import SourceFault
from traceminer.core.source.outline import Outline
from traceminer.diagnose.code.native import Native, native_of
from traceminer.diagnose.code.reach import Reach
from traceminer.diagnose.code.reference import Reference, read_reference
from traceminer.kernels.literals import line_in_literal, line_in_source

Suspicion = SourceFault  # what a rule answers: category, cause, evidence and line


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
        self.outline = outline
        self.reference: Reference | None = read_reference(problem) if problem else None
        self.required_entry = required_entry(text, problem)

    @cached_property
    def entry(self) -> str | None:
        """The class or function that a harness calls: the required one, else any format's."""
        if not is_python_file(self.files[0]):
            return None
        names = (self.required_entry, *ENTRY_POINTS)
        return next((name for name in names if name and self.outline.defines(name)), None)

    @cached_property
    def extensions(self) -> tuple[Extension, ...]:
        return extensions_of(self.code)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.outline, self.entry, [file.path for file in self.files if file.path])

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
        return line_in_source(self.code, unit, offset)


def _line_in_file(file: SourceFile, offset: int) -> int:
    return file.offset + file.text.count("\n", 0, offset) + 1
