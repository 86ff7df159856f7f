"""Device code or a kernel launch in `cpp_sources`, which the host compiler reads."""

from __future__ import annotations

from traceminer.diagnose.code.native import native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        if extension.cpp is None or kernel.picks_compiler:
            continue
        native = native_of(extension.cpp.text)
        # With CUDA's headers, a host compiler ignores the qualifiers, but not the rest.
        words = ["<<<", "threadIdx"]
        if "__" in native.text and native.has_only_host_headers and "define __" not in native.text:
            words += ["__global__", "__device__"]
        uses = [(at, word) for word in words if (at := native.compiled_use(word)) is not None]
        if uses:
            offset, word = min(uses)
            evidence = (
                f"`{word}` is in cpp_sources, which the C++ compiler reads and nvcc does not."
            )
            line = kernel.line_of(extension.cpp, offset)
            return Suspicion("compile_error", "cuda_in_host_code", evidence, line)
    return None
