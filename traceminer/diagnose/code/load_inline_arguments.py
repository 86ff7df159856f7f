"""A call of `load_inline` without an argument that it requires."""

from __future__ import annotations

from traceminer.core.source.syntax import argument
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        for position, name in enumerate(("name", "cpp_sources")):
            # With `*` or `**` in the call, none of its sources is known.
            if extension.cuda is not None and argument(extension.call, position, name) is None:
                evidence = f"load_inline is called without `{name}`."
                line = extension.call.lineno
                return Suspicion("load_error", "load_inline_arguments", evidence, line)
    return None
