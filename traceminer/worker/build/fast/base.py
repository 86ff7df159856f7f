"""The headers that a CUDA source starts with, read once for each set of flags."""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from traceminer.worker.build import cache, toolchain
from traceminer.worker.build.fast import declarations, overlay, precompiled, regions
from traceminer.worker.build.fast.module_block import MARKED
from traceminer.worker.build.fast.nvcc import Pass, Pipeline
from traceminer.worker.build.fast.steps import Declined, read, shared, step, write
from traceminer.worker.build.recipe import CUDA, Recipe

_IMPLICIT = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n"
_LEADING_INCLUDES = re.compile(r"(?:\s+|//[^\n\\]*\n|/\*.*?\*/|#include *<[^>\n]*>)*+", re.DOTALL)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_UMBRELLAS = {"extension": "extension", "torch": "extension", "all": "all"}
_MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once", re.MULTILINE)
_HOST_AND_DEVICE = "__attribute__((host)) __attribute__((device))"
_CUDA_ATTRIBUTE = re.compile(r"__attribute__\(\((?:device|global|constant|shared|managed)\)\)")
_TRAILER = "#define _NV_ANON_NAMESPACE"


@dataclass(frozen=True)
class Base:
    """The headers as one pass sees them."""

    folder: Path
    preprocessor: list[str]

    @cached_property
    def text(self) -> str:
        return read(self.folder / "base.ii")

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(read(self.folder / "files").splitlines())

    @cached_property
    def declarations(self) -> dict[str, list[list[str]]]:
        found: dict[str, list[list[str]]] = json.loads(read(self.folder / "declarations.json"))
        return found

    def rest_of(self, recipe: Recipe, work: Path, env: dict[str, str]) -> list[regions.Region]:
        """What follows these headers in the source, preprocessed with all their macros."""
        compiler, *flags = self.preprocessor
        seen = [f"-isystem{self.folder / 'seen'}", "-imacros", str(self.folder / "macros.h"), "-w"]
        name = f"-DTORCH_EXTENSION_NAME={recipe.name}"
        output = f"{self.folder.name}.ii"
        step([compiler, *seen, *flags, name, "-E", "-x", "c++", MARKED, "-o", output], work, env)
        parts = regions.split(read(work / output))
        ours = os.path.realpath(self.folder)
        return [part for part in parts if not part.file.startswith(ours)]


def includes(source: str) -> str:
    """The implicit includes, and a wider header too if nothing but includes comes before it."""
    if not source.startswith(_IMPLICIT):
        raise Declined("its CUDA source does not start with torch's implicit headers")
    leading = _LEADING_INCLUDES.match(source)
    text = _COMMENT.sub("", leading[0] if leading else "")
    wider = [header for name, header in _UMBRELLAS.items() if f"<torch/{name}.h>" in text]
    return _IMPLICIT + (f"#include <torch/{wider[0]}.h>\n" if wider else "")


def load(recipe: Recipe, pipeline: Pipeline, one: Pass, held: ExitStack) -> Base:
    """The source's leading headers, preprocessed for one nvcc pass and cached."""
    text = '#include "cuda_runtime.h"\n' + includes(recipe.sources[CUDA])
    compiler, *flags = one.preprocessor
    command = [compiler, overlay.include_flag(held), overlay.pybind11_flag(held), *flags]

    def make(folder: Path) -> None:
        write(folder / "base.h", text)
        _save_preprocessor_state(command, folder, pipeline.env)
        if one is pipeline.host:
            step([*command, "-E", "-x", "c++", "base.h", "-o", "base.ii"], folder, pipeline.env)
            _describe(folder)

    identity = (recipe.toolchain(), precompiled.compiler_identity(compiler))
    key = cache.digest(command, text, identity) + "-macros"
    return Base(shared(key, make, held), command)


def _save_preprocessor_state(command: list[str], folder: Path, env: dict[str, str]) -> None:
    """Keep the headers' macros, and an empty twin of each header that says `#pragma once`."""
    dump = [*command, "-E", "-dM", "-x", "c++"]
    predefined = step([*dump, "/dev/null"], folder, env)
    step([*dump, "base.h", "-MD", "-MF", "base.d", "-o", "macros.h"], folder, env)
    macros = read(folder / "macros.h")
    removed = sorted(set(_MACRO.findall(predefined)) - set(_MACRO.findall(macros)))
    write(folder / "macros.h", macros + "".join(f"#undef {name}\n" for name in removed))
    roots = _include_folders(command)
    listed = re.findall(r"(?<= )/(?:\\ |\S)+", read(folder / "base.d"))
    for file in {os.path.realpath(name.replace("\\ ", " ")) for name in listed}:
        if _ONCE.search(Path(file).read_bytes()):
            for root in filter(file.startswith, roots):
                twin = folder / "seen" / file.removeprefix(root)
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.touch()


def _include_folders(command: list[str]) -> list[str]:
    flags = [re.match(r"-(?:I|isystem)(/.*)", flag) for flag in precompiled.joined(command)]
    return list(dict.fromkeys(os.path.realpath(found[1]) + "/" for found in flags if found))


def _describe(folder: Path) -> None:
    """Save the file list, declaration index and hash of the preprocessed headers."""
    text = read(folder / "base.ii")
    parts = regions.split(text)
    write(folder / "files", "\n".join(sorted(regions.headers(parts))))
    write(folder / "declarations.json", json.dumps(declarations.index(parts)))
    write(folder / "digest", hashlib.sha256((folder / "base.ii").read_bytes()).hexdigest())


def host_header(
    recipe: Recipe, pipeline: Pipeline, base: Base, held: ExitStack, eager: bool
) -> Path:
    """The headers as the host compiler reads them. `eager` precompiles them on their first use."""
    compiler = precompiled.header_flags(pipeline.host_compiler)
    compiler = [flag for flag in compiler if not flag.startswith("-isystem")]
    # GCC refuses a header that was made without a macro that it mentions.
    compiler += [flag for flag in pipeline.host_compiler if flag.startswith(("-D", "-U"))]
    folders = _include_folders(pipeline.host_compiler)
    compiler += [f"-isystem{one}" for one in folders if Path(one, "crt/host_runtime.h").exists()]
    [front_end] = pipeline.host.steps
    options = [word for word in front_end if word.startswith("-")]

    def host_text() -> str:
        parts = regions.split(base.text)
        plain = start_of_plain_cpp(parts)
        with cache.scratch() as work:
            write(work / pipeline.host.text, regions.join(parts[:plain]))
            pipeline.write_module_id(work)
            step(front_end, work, pipeline.env)
            text, found, _ = read(work / pipeline.host_source).rpartition(_TRAILER)
        if not found:
            raise Declined("nvcc's front end wrote something unfamiliar")
        return text + regions.join(parts[plain:])

    identity = (recipe.toolchain(), precompiled.compiler_identity(compiler[0]))
    key = cache.digest(read(base.folder / "digest"), compiler, options, identity)
    return precompiled.header(key, compiler, host_text, held, eager)


def start_of_plain_cpp(parts: list[regions.Region]) -> int:
    """The index from which the headers hold no CUDA for nvcc's front end to take out.

    The front end spends most of its time on this part, only to print it again. It starts at one of
    torch's operator headers, since those are included outside any namespace.
    """
    torch, start = os.path.realpath(toolchain.torch_folder()), len(parts)
    for index, part in reversed(list(enumerate(parts))):
        # GCC ignores these attributes on torch's functions, whose bodies must suit the host.
        text = part.text.replace(_HOST_AND_DEVICE, "") if part.file.startswith(torch) else part.text
        if _CUDA_ATTRIBUTE.search(text):
            break
        if "/ATen/ops/" in part.file:
            start = index
    return start
