"""Compile cuda.cu by running nvcc's own steps, each on as little of torch as it needs.

The source is preprocessed with the real macros. nvcc's front ends then read it after slim headers,
which yields the device code and the host code. The host code is compiled after the real headers,
precompiled. Nothing here parses C++: splitting host from device is left to nvcc.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.build.fast import base, module_block, nvcc, precompiled, regions, slim
from traceminer.worker.build.fast.steps import Declined, read, step, write
from traceminer.worker.build.recipe import CUDA, Recipe

_BOUNDARY = "extern int traceminer_source_starts_here;"
_FENCE = "extern int traceminer_further_headers;"
_SLIM = "slim.h"
_UNKNOWN_NAME = re.compile(r'identifier "(\w+)" is undefined|has no member "(\w+)"')
_LIBRARY_TYPES = re.compile(
    r"\b(?:at|c10|torch|caffe2|std|thrust)::(?!Half|BFloat16)|complete|namespace name"
)
_QUOTED_SOURCE = re.compile(r"^.*\n *\^$", re.MULTILINE)
_TORCH_ARGUMENT = re.compile(r"\.entry \w*?(?:N2at|N3c10(?!4Half|8BFloat16))")
# The body that a kernel template's launcher keeps if the device pass never met that instance.
_NO_LAUNCH = "::cudaLaunchKernel(0, 0, 0, 0, 0, 0);"
_LINK_ERROR = 'extern "C" __attribute__((visibility("hidden"))) void traceminer_no_such_kernel();\n'


@dataclass(frozen=True, slots=True)
class _Reading:
    one: nvcc.Pass
    base: base.Base
    rest: list[regions.Region]
    module: str  # the PYBIND11_MODULE block, if it is kept from the front ends


def prepare(recipe: Recipe, work: Path, held: ExitStack) -> None:
    """Cache the headers for every nvcc pass, without compiling the source."""
    pipeline = nvcc.pipeline(recipe, work)
    host, *_ = [
        base.load(recipe, pipeline, one, held) for one in (pipeline.host, *pipeline.devices)
    ]
    base.host_header(recipe, pipeline, host, held, eager=True)


def compile_cuda(recipe: Recipe, work: Path, held: ExitStack) -> str:
    """Write nvcc.OBJECT, and say which headers nvcc read."""
    if re.search(r"^[ \t]*#[ \t]*(?:line\b|\d)", recipe.sources[CUDA], re.MULTILINE):
        raise Declined("it has #line directives")
    pipeline = nvcc.pipeline(recipe, work)
    pipeline.write_module_id(work)
    module_block.mark(recipe.sources[CUDA], work)

    def preprocess(one: nvcc.Pass) -> _Reading:
        headers = base.load(recipe, pipeline, one, held)
        return _Reading(
            one, headers, *module_block.cut(headers.rest_of(recipe, work, pipeline.env))
        )

    with ThreadPoolExecutor(len(pipeline.devices) + 2) as pool:
        readings = list(pool.map(preprocess, [pipeline.host, *pipeline.devices]))
        host = readings[0]
        header = pool.submit(base.host_header, recipe, pipeline, host.base, held, eager=False)
        source = slim.source(recipe.sources[CUDA], host.base, [each.rest for each in readings])
        method, code = _front_ends(source, pipeline, readings, work, pool)
        code += host.module
        step(pipeline.pack, work, pipeline.env)
        write(
            work / "host.cpp",
            _LINK_ERROR + code.replace(_NO_LAUNCH, "traceminer_no_such_kernel();"),
        )
        command = [*pipeline.host_compiler, *precompiled.use(header.result()), "-x", "c++"]
        command += ["-Winvalid-pch", "-c", "host.cpp", "-o", nvcc.OBJECT]
        if refusal := re.search(r"\.gch: (.*)", step(command, work, pipeline.env)):
            method += f", but slowly: precompiled header {refusal[1]}"
        if not precompiled.is_precompiled(header.result()):
            method += ", not yet precompiled"
    return method


def _front_ends(
    source: slim.CudaSource,
    pipeline: nvcc.Pipeline,
    readings: list[_Reading],
    work: Path,
    pool: ThreadPoolExecutor,
) -> tuple[str, str]:
    """Run every pass with the slimmest headers that serve. Returns their name and the host code."""

    def attempt(headers: str | None) -> str:
        write(work / _SLIM, headers or "")
        runs = [pool.submit(_run, each, headers, pipeline, work) for each in readings]
        if failure := next(filter(None, [run.exception() for run in runs]), None):
            raise failure
        return _host_code(read(work / pipeline.host_source), source, runs[0].result())

    if source.needs_all_headers():
        return "all headers", attempt(None)
    if source.can_be_sketched():
        try:
            code = attempt(source.sketch())
            if not any(_TORCH_ARGUMENT.search(read(ptx)) for ptx in work.glob("*.ptx")):
                return "sketched headers", code
        except Declined as failure:
            if not _more_headers_may_help(failure, source):
                raise
    return "core headers", attempt(source.core())


def _run(
    reading: _Reading, headers: str | None, pipeline: nvcc.Pipeline, work: Path
) -> frozenset[str] | None:
    """One pass, after slim headers or after all. Returns the files that the slim ones read."""
    target = work / reading.one.text
    header = str(reading.base.folder / "base.h") if headers is None else _SLIM
    command = [*reading.base.preprocessor, "-E", "-x", "c++", header, "-o", target.name]
    step(command, work, pipeline.env)
    before, files = read(target), None
    if headers is not None and reading.one is pipeline.host:
        parts = regions.split(before)
        before, files = _further_headers_last(parts, reading.base.files), regions.headers(parts)
    after = [part for part in reading.rest if headers is None or part.file == CUDA]
    write(target, f'{before}\n# 1 "{CUDA}"\n{_BOUNDARY}{regions.join(after)}')
    for command in reading.one.steps:
        step(command, work, pipeline.env)
    return files


def _further_headers_last(parts: list[regions.Region], known: frozenset[str]) -> str:
    """Fence off the headers that are not precompiled, so as to find them in nvcc's output."""
    further = regions.headers(parts) - known
    first = regions.join(part for part in parts if part.file in known)
    fenced = regions.join(part for part in parts if part.file in further)
    last = regions.join(part for part in parts if part.file == _SLIM)
    return f"{first}{_FENCE}{fenced}{_FENCE}{last}"


def _host_code(written: str, source: slim.CudaSource, slim_files: frozenset[str] | None) -> str:
    """What the host compiler has yet to read, once it has the precompiled header."""
    before, found, own = written.partition(_BOUNDARY)
    if not found or before.count(_FENCE) != (0 if slim_files is None else 2):
        raise Declined("nvcc's front end wrote something unfamiliar")
    own = f'# 1 "{CUDA}"\n{own}'
    if slim_files is None:
        return own
    if stray := slim_files - source.files:
        raise Declined(f"the slim headers read {min(stray)}, which stock does not")
    # Further headers come from the front end if it read them, and else as they are.
    unread = regions.headers(source.rest) - slim_files - source.base.files
    raw = regions.join(part for part in source.rest if part.file in unread)
    return before.split(_FENCE)[1] + raw + own


def _more_headers_may_help(failure: Declined, source: slim.CudaSource) -> bool:
    """Guess whether the compile error comes from a declaration that the sketch omits."""
    if not str(failure).startswith(("cudafe++", "cicc")):
        return False
    unknown = _UNKNOWN_NAME.search(str(failure))
    if unknown is None:
        return bool(_LIBRARY_TYPES.search(_QUOTED_SOURCE.sub("", failure.diagnostic)))
    real = source.base.text + regions.join(part for part in source.rest if part.file != CUDA)
    name = unknown[1] or unknown[2]
    if unknown[1] and name.islower() and not name.endswith("_t"):
        return f"{name}(" in real or f"{name} (" in real
    return name in real
