"""Work that is still to be done when the entry point returns, so that a timer misses it."""

from __future__ import annotations

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_STREAM_JOINS = frozenset({"wait_stream", "wait_event", "synchronize", "wait", "graph", "replay"})
_THREAD_JOINS = frozenset({"join", "result", "wait", "shutdown", "map"})
_THREADS = ("threading.Thread", "threading.Timer", "_thread.start_new_thread", "torch.jit.fork")
_DEFERRING = ("__torch_function__", "__torch_dispatch__", "__eq__", "__getattribute__", "__sub__")


def check(kernel: ParsedKernel) -> Suspicion | None:
    outline = kernel.outline
    if "Stream" in outline.names and outline.names.isdisjoint(_STREAM_JOINS):
        for call in outline.calls:
            is_entered = outline.full_name(call.func) in (
                "torch.cuda.stream",
                "torch.cuda.set_stream",
            )
            if is_entered and kernel.is_live(call) and "Synchronize" not in kernel.native_text:
                evidence = "Work is put on a stream of its own, and nothing waits for that stream."
                return Suspicion("unjoined_stream", "side_stream", evidence, call.lineno)
    for call in (
        outline.calls if outline.names & {"Thread", "Timer", "start_new_thread", "fork"} else ()
    ):
        if outline.full_name(call.func) in _THREADS and kernel.function_at(call):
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
