"""Compile pybind11's runtime once, where stock compiles it into every extension.

In a copy of pybind11's headers its large functions lose their bodies, and one object file made from
the real headers defines them all. Argument conversion and error messages stay pybind11's own.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.build import cache
from traceminer.worker.build.fast.overlay import copy_pybind11
from traceminer.worker.build.fast.steps import Declined, step, write

_ALSO_LARGE = (
    "initialize_generic",
    "ensure_internals",
    "get_local_internals",
    "try_translate_exceptions",
    "get_cached_module",
    "cache_completed_module",
    "cached_create_module",
    "raise_from",
)
# pybind11 is formatted by a tool, so a body ends at the first brace as far in as its head.
_LARGE = re.compile(
    r"(?<!>\n)^(?P<indent> *)"
    rf"(?:PYBIND11_NOINLINE |(?:inline )?(?=[\w:]+ [*&]?(?:{'|'.join(_ALSO_LARGE)})\())"
    r"(?P<head>(?:static )?[\w:<>, *&\n]*[ *&\n]\w+\([^{};#]*\)(?: const)?) \{\n"
    r"(?P<body>(?:.*\n)*?(?P=indent)\})",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Runtime:
    flags: list[str]  # go before torch's own include paths
    objects: list[str]


def runtime(compiler: list[str], identity: object, held: ExitStack) -> Runtime:
    """The edited headers and their object file; neither if this pybind11 resists the edit."""

    def make(folder: Path) -> None:
        write(folder / "runtime.cpp", "#include <pybind11/pybind11.h>\n")
        command = [compiler[0], "-isystem.", *compiler[1:], "-w", "runtime.cpp"]
        try:
            _copy_headers(folder, _always_emitted)
            step([*command, "-c", "-o", "checked.o"], folder)
            _copy_headers(folder, _declared)
            step([*command, "-fsyntax-only"], folder)
            (folder / "checked.o").rename(folder / "runtime.o")
        except Declined:
            shutil.rmtree(folder / "pybind11", ignore_errors=True)

    key = cache.digest(compiler, identity) + "-pybind"
    folder = held.enter_context(cache.entry(cache.HEADERS, key, make))
    if not (folder / "runtime.o").exists():
        return Runtime([], [])
    return Runtime([f"-isystem{folder}"], [str(folder / "runtime.o")])


def _copy_headers(folder: Path, edit: Callable[[re.Match[str]], str]) -> None:
    copy_pybind11(folder, lambda header: _LARGE.sub(edit, header))


def _always_emitted(found: re.Match[str]) -> str:
    """Rewrite a matched function so that the compiler emits it even when unused."""
    return f"{found['indent']}__attribute__((used)) inline {found['head']} {{\n{found['body']}"


def _declared(found: re.Match[str]) -> str:
    """Reduce a matched function to its declaration, keeping the line numbers."""
    return f"{found['indent']}{found['head']};" + "\n" * (found["body"].count("\n") + 1)
