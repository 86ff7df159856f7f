"""Confirm what can be confirmed without running a kernel: that it imports and builds."""

from __future__ import annotations

import re

from traceminer.worker.client import KernelClient
from traceminer.worker.job import Decided, Result

# A CUDA kernel may use the reference's names, but no reference defines these.
_NEVER_THE_REFERENCES = re.compile(r"name '(load_inline|load|cpp_extension|\w*(?:source|src)\w*)'")


def build_only(
    client: KernelClient, arch: str | None, lacking: Result, device: str = "cpu"
) -> Result:
    """Build and load the kernel only. `lacking` says why, and is returned unless this fails."""
    result = lacking
    try:
        client.start(device, arch)
        client.load(reference_is_optional=True)
        if client.job.reference is not None:
            client.construct()
        elif client.builds or not client.traits.builds:
            client.built = True
        if any(build.get("error") for build in client.builds):
            result.notes.append("An extension fails to build, and the source catches the error.")
    except Decided as decided:
        if not _depends_on_what_is_lacking(decided.result, client, device):
            return client.annotate(decided.result)
        client.built = None
        result.output = decided.result.output
        result.notes.append(f"It could not be loaded here. {decided.result.reason}")
    finally:
        client.process.end()
    done = "It parses"
    if client.built:
        done = "It parses, builds and loads" if client.builds else "It parses and loads"
    result.reason = f"{done}; its results were not checked. {result.reason}"
    if client.traits.triton and client.traits.kernels:
        result.notes.append("Triton compiles a kernel at its first call, so that was not checked.")
    return client.annotate(result)


def _depends_on_what_is_lacking(result: Result, client: KernelClient, device: str) -> bool:
    """Whether a missing GPU or reference, not the kernel, may explain a failure to load."""
    if result.cause == "no_gpu" or result.category == "reference_error":
        return True
    if result.category in ("compile_error", "link_error", "missing_model_class"):
        return False
    if client.job.reference is None and "NameError" in result.reason:
        return not client.traits.triton and not _NEVER_THE_REFERENCES.search(result.reason)
    on_cpu = device == "cpu" and client.traits.needs_gpu and result.verdict != "inconclusive"
    said = result.reason.partition(" raises ")[2]
    plain = re.match("NameError|TypeError|AttributeError|ImportError|ModuleNotFound", said)
    # Code that expects a GPU may assert that there is one, or launch a kernel as it loads.
    return on_cpu and not plain and (not said or bool(re.search("(?i)cuda|gpu|assert", said)))
