"""A call of `load_inline` that lacks an argument, or of it or `load` with one that it refuses."""

from __future__ import annotations

from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

# Names that models invent for the source. Each has its own, so no version of PyTorch takes these.
_NO_KEYWORDS = {
    "load": {"code", "source", "cuda_sources", "cpp_sources", "functions"},
    "load_inline": {"code", "source", "sources", "cuda_source", "cpp_source"},
}


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        for position, name in enumerate(("name", "cpp_sources")):
            # With `*` or `**` in the call, none of its sources is known.
            if extension.cuda is not None and argument(extension.call, position, name) is None:
                evidence = f"load_inline is called without `{name}`."
                line = extension.call.lineno
                return Suspicion("load_error", "load_inline_arguments", evidence, line)
    calls = [extension.call for extension in kernel.extensions]
    for call in kernel.outline.calls if "load" in kernel.reach.builders else calls:
        name = last_name(call.func)
        for given in call.keywords:
            is_refused = given.arg in _NO_KEYWORDS.get(name, ())
            if is_refused and ".cpp_extension." in kernel.outline.full_name(call.func):
                evidence = f"{name} is called with `{given.arg}`, which it does not take."
                return Suspicion("load_error", "load_inline_arguments", evidence, given.lineno)
    return None
