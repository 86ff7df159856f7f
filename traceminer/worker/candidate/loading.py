"""Import a kernel's source, with its builds cached and reported."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from traceminer.core.files import split_files
from traceminer.core.source.entry import kernel_files
from traceminer.core.source.traits import traits_of
from traceminer.worker.build import BuildRecord, install
from traceminer.worker.build.service import BuildClient
from traceminer.worker.candidate.launches import Launches
from traceminer.worker.contain.channel import Channel, Message
from traceminer.worker.job import Job
from traceminer.worker.shared.problem import LoadedProblem, write_files

_LONGEST_TEXT = 200_000
_PACKAGE = f"{Path(__file__).parents[2]}/"


class Loader:
    def __init__(
        self, job: Job, channel: Channel, builder: BuildClient, launches: Launches, arch: str | None
    ) -> None:
        self._job, self._channel, self._launches = job, channel, launches
        self._process, self._reporting = os.getpid(), threading.Lock()
        install(job.settings.stock_build, arch, self._building, self._built, builder)
        if traits_of(job.code).triton:
            self._watch_triton()

    def _watch_triton(self) -> None:
        """Count its launches, and stop the clock while it compiles a kernel or its launcher."""
        with contextlib.suppress(ImportError, AttributeError):  # the kernel's import will say so
            self._launches.watch_triton()
            for name, function in (("compiler", "compile"), ("runtime.build", "_build")):
                module = importlib.import_module(f"triton.{name}")
                setattr(module, function, self._as_build(getattr(module, function)))

    def load(self, problem: LoadedProblem) -> Any:
        files = kernel_files(self._job.code)
        write_files(files)
        for name in files:  # a helper may be named like one of the problem's
            sys.modules.pop(name.removesuffix(".py"), None)
        return problem.harness.load(files, traits_of(self._job.code).backend)

    def _building(self) -> None:
        if os.getpid() == self._process:  # a forked child must not talk to the judge
            with self._reporting:
                self._channel.send({"event": "building"})

    def _built(self, record: BuildRecord | None) -> None:
        """Report a finished build to the judge, and wait for permission to continue."""
        if os.getpid() != self._process:
            return
        event: Message = {"event": "built"}
        if record is not None:
            if isinstance(record.module, types.ModuleType):
                self._launches.watch_extension(record.module)
            error = record.error and _shortened(record.error)
            fallback = record.fallback and record.fallback[:500]
            event["build"] = {"key": record.key, "path": record.path, "error": error}
            event["build"] |= {"cached": record.cached, "seconds": record.seconds}
            event["build"] |= {"method": record.method, "fallback": fallback}
        with self._reporting:
            self._channel.send(event)
            self._channel.receive()  # the judge may have lent the GPU to another kernel meanwhile

    def _as_build(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap `function` so that the judge counts its time as build time."""

        @functools.wraps(function)
        def build(*args: Any, **kwargs: Any) -> Any:
            self._building()
            try:
                return function(*args, **kwargs)
            finally:
                self._built(None)

        return build


def described(error: BaseException, code: str = "") -> Message:
    """An exception as plain data, with our own frames and the throw-away folder left out."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
    offsets = {os.path.abspath(file.path or "kernel.py"): file.offset for file in split_files(code)}
    own = [frame for frame in report.stack if frame.filename in offsets]
    text = "".join(report.format()).replace(f'"{os.getcwd()}/', '"')
    message = ""
    with contextlib.suppress(Exception):
        message = str(error)
        if type(error).__module__.startswith("triton") and error.__cause__:
            message += f"\n{error.__cause__}"
    return {
        "kind": type(error).__name__,
        "message": _shortened(message),
        "traceback": _shortened(text),
        "line": (own[-1].lineno or 0) + offsets[own[-1].filename] if own else None,
    }


def _shortened(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"
