"""Work that is still to be done when the entry point returns, so that a timer misses it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_STREAM_JOINS = frozenset({"wait_stream", "wait_event", "synchronize", "wait", "graph", "replay"})
_THREAD_JOINS = frozenset({"join", "result", "wait", "shutdown", "map"})
_THREADS = ("threading.Thread", "threading.Timer", "_thread.start_new_thread", "torch.jit.fork")
_THREAD_NAMES = frozenset({"Thread", "Timer", "start_new_thread", "fork", "ThreadPoolExecutor"})
_ENTERS_STREAM = ("torch.cuda.stream", "torch.cuda.set_stream")
_NATIVE_JOIN = re.compile(r"[Ss]ynchronize|WaitEvent|\.block\(|Capture|Query")
_NATIVE_STREAM = re.compile(
    r"\b(\w++) ?= ?[\w:]*getStreamFromPool|CreateWith\w+\(&(\w++), ?cudaStreamNonBlocking"
)
_DEFERRING = ("__torch_function__", "__torch_dispatch__", "__eq__", "__getattribute__", "__sub__")


def check(kernel: ParsedKernel) -> Suspicion | None:
    outline = kernel.outline
    for line in _unjoined_streams(kernel):
        evidence = "Work is put on a stream of its own, and nothing waits for that stream."
        return Suspicion("unjoined_stream", "side_stream", evidence, line)
    for call in outline.calls if outline.names & _THREAD_NAMES else ():
        is_handed = last_name(call.func) == "submit" and _has_open_pool(kernel)
        if (is_handed or outline.full_name(call.func) in _THREADS) and kernel.function_at(call):
            waits = [c for c in outline.calls if last_name(c.func) in _THREAD_JOINS and not c.args]
            if not waits and kernel.is_live(call):
                evidence = "Work is handed to a thread, and nothing waits for that thread."
                return Suspicion("unjoined_stream", "background_thread", evidence, call.lineno)
    for name, definition in outline.classes.items():
        is_tensor = "torch.Tensor" in map(outline.full_name, definition.bases)
        hook = is_tensor and next((hook for hook in _DEFERRING if outline.method(name, hook)), None)
        if hook and name in kernel.reach.names:
            evidence = f"`{name}` is a Tensor whose `{hook}` runs when the result is compared."
            return Suspicion("harness_tampering", "lazy_tensor", evidence, definition.lineno)
    return None


def _unjoined_streams(kernel: ParsedKernel) -> Iterator[int | None]:
    """The lines at which work goes to a new stream, if nothing in the source waits for it."""
    outline, native_text = kernel.outline, kernel.native_text
    has_stream = "Stream" in outline.names
    has_native = "FromPool" in native_text or "NonBlocking" in native_text
    if not (has_stream or has_native) or _NATIVE_JOIN.search(native_text):
        return
    entered = [call for call in outline.calls if outline.full_name(call.func) in _ENTERS_STREAM]
    streams = {ast.unparse(given) for call in entered for given in call.args}
    # `side.wait_stream(main)` holds back the side stream, and leaves the caller's free.
    forks = {
        call.func
        for call in outline.calls
        if last_name(call.func) in ("wait_stream", "wait_event")
        and streams == {ast.unparse(getattr(call.func, "value", call))}
    }
    if any(node.attr in _STREAM_JOINS and node not in forks for node in outline.attributes):
        return
    yield from (call.lineno for call in entered if has_stream and kernel.is_live(call))
    for native, line_at in kernel.natives.items():
        for made in _NATIVE_STREAM.finditer(native.code):
            if re.search(rf"<<<[^;]{{0,300}}\b{made[1] or made[2]}\b[^;]{{0,30}}>>>", native.code):
                yield line_at(made.start())


def _has_open_pool(kernel: ParsedKernel) -> bool:
    """Whether it keeps a thread pool. One that is opened by `with` is waited for at the end."""
    made = (
        getattr(assignment.value, "func", assignment) for assignment in kernel.outline.assignments
    )
    is_kept = "ThreadPoolExecutor" in map(last_name, made)
    return is_kept and kernel.outline.names.isdisjoint({"result", "wait", "as_completed"})
