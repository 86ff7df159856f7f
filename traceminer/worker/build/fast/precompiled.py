"""Precompiled headers, with their templates already instantiated."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from traceminer.worker.build import toolchain
from traceminer.worker.build.fast.steps import Declined, read, resource, shared, step, write

HEADER = "precompiled.h"
_PLUGIN = "instantiate.cpp"
# Or GCC would optimise every virtual method in torch, only to drop them.
_NO_DEVIRTUALISING = "-fno-devirtualize"

_WITH_VALUE = ("-D", "-U", "-I", "-isystem", "-iquote")
# Older torches choose the C++ library's ABI, and pybind11's, by macros that the headers must see.
_NOT_FOR_THE_HEADER = re.compile(
    r"-D(?!_GLIBCXX_|PYBIND11_)|-[UIw]|-iquote|-W(?![apl],)|-pedantic$"
)
_DEBUG = re.compile(r"-g(?:gdb)?\d?")


def header(
    key: str, compiler: list[str], text: Callable[[], str], held: ExitStack, eager: bool
) -> Path:
    """A cached header that holds `text()`, precompiled from its second use on or if `eager`.

    Precompiling takes over twice as long as reading the header, and 0.9 GB, which is wasted on
    flags that only one kernel has.
    """
    first_use = False

    def write_text(folder: Path) -> None:
        nonlocal first_use
        first_use = True
        write(folder / HEADER, text())

    def precompile(folder: Path) -> None:
        _precompile(compiler, read(plain), folder)

    plain = shared(f"{key}-text", write_text, held) / HEADER
    if first_use and not eager:
        return plain
    return shared(f"{key}-precompiled", precompile, held) / HEADER


def is_precompiled(header: Path) -> bool:
    return header.with_name(f"{header.name}.gch").exists()


def _precompile(compiler: list[str], text: str, folder: Path) -> None:
    """Write HEADER and its precompiled form into `folder`."""
    write(folder / HEADER, f"{text}\n#pragma traceminer instantiate\n")
    # Without -ftoplevel-reorder, unused statics keep all of pybind11 alive in every object file.
    command = [
        *compiler,
        "-w",
        "-ftoplevel-reorder",
        _NO_DEVIRTUALISING,
        "-x",
        "c++-header",
        HEADER,
    ]
    write(folder / _PLUGIN, resource(_PLUGIN))
    try:
        step([compiler[0], "-shared", "-fPIC", _PLUGIN, "-o", "instantiate.so"], folder)
        step([*command, "-fplugin=./instantiate.so"], folder)
    except Declined:  # a g++ without plugins still gains from a plain precompiled header
        step(command, folder)


def use(header: Path) -> list[str]:
    """The compiler flags that include a header, in its precompiled form if it has one."""
    return ["-include", str(header), _NO_DEVIRTUALISING]


def compiler_identity(compiler: str) -> tuple[object, ...]:
    """GCC's version and its binary's size and date, for cache keys. Declines other compilers."""
    version = toolchain.version_of(compiler)
    if "Free Software Foundation" not in version:
        raise Declined(f"{compiler} is not GCC")
    program = step([compiler, "-print-prog-name=cc1plus"], Path("/")).strip()
    if not os.path.isfile(program):
        raise Declined(f"{compiler} has no C++ compiler")
    return version, os.path.getsize(program), int(os.path.getmtime(program))


def joined(words: list[str]) -> list[str]:
    """Flags with `-D X` written as `-DX`, so that each can be judged alone."""
    flags, rest = [], iter(words)
    for word in rest:
        flags.append(word + next(rest, "") if word in _WITH_VALUE else word)
    return flags


def without_debug_information(flags: list[str]) -> list[str]:
    return [flag for flag in flags if not _DEBUG.fullmatch(flag)]


def header_flags(flags: list[str]) -> list[str]:
    """The flags that call for a header of their own. GCC itself checks that macros agree."""
    last_of_each = reversed(dict.fromkeys(reversed(flags)))
    return [flag for flag in last_of_each if not _NOT_FOR_THE_HEADER.match(flag)]
