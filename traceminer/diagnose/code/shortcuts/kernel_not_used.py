"""An entry point that runs no kernel of its own, or that does not use what its kernel computes."""

from __future__ import annotations

import ast

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code import operators
from traceminer.diagnose.code.flow.tags import Tag
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion


def check(kernel: ParsedKernel) -> Suspicion | None:
    reach = kernel.reach
    if kernel.start is None or kernel.has_rival_entry:
        return None
    # Where the entry point is a guess, the source may be a helper, unless it does a task's work.
    is_heavy = (
        used.name in operators.HEAVY for used in ([] if kernel.entry else kernel.paths.operators)
    )
    if not (kernel.entry or any(is_heavy) or _uses_reference(kernel)):
        return None
    if not reach.launchers and not reach.may_launch_unseen:
        model = kernel.outline.classes.get(kernel.start)
        is_stub = model and not reach.forward and set(map(last_name, model.bases)) <= {"Module"}
        return None if is_stub else _without_kernel(kernel, getattr(reach.forward, "lineno", None))
    if not reach.launchers or reach.forward is None or kernel.start in kernel.outline.stores:
        return None
    exits = kernel.paths.exits
    unreached = not (reach.runs_kernel or reach.reaches(reach.launchers) or reach.is_opaque)
    plain = [end for end in exits if not end.path.branch]
    if (unreached and not reach.may_launch_unseen) or (plain and not kernel.paths.launched):
        built = "extension" if reach.builders else "kernel"
        evidence = f"{reach.label} never calls the {built} that the source defines."
        return Suspicion("kernel_not_used", "never_called", evidence, reach.forward.lineno)
    written = kernel.paths.written
    results = [end.value for end in exits]
    if not kernel.paths.launches_on_input:  # so no kernel wrote to an output that was passed in
        results = [value for end in exits for value in kernel.paths.results_of(end)]
    if plain and all(Tag.COMPUTED in value and written.isdisjoint(value) for value in results):
        evidence = "PyTorch computes what is returned here, from nothing that the kernel wrote."
        return Suspicion("kernel_not_used", "result_unused", evidence, plain[-1].line)
    has_choice = any(end.path.computes and not end.path.launches for end in plain)
    has_choice |= (
        bool({ast.IfExp, ast.Dict} & kernel.outline.node_types) and kernel.paths.chooses_callee
    )
    if has_choice and all(paths.exits and not paths.launched for paths in kernel.paths_by_size()):
        evidence = (
            f"With the problem's inputs and the default settings, {reach.label} takes only paths "
            "that leave its kernel out."
        )
        return Suspicion("kernel_not_used", "never_called", evidence, reach.forward.lineno)
    return None


def _uses_reference(kernel: ParsedKernel) -> bool:
    imports = kernel.outline.imports
    modules = (imports[name].partition(".")[0] for name in imports.keys() & kernel.outline.names)
    return any(module.lstrip("_") == "reference" for module in modules)


def _without_kernel(kernel: ParsedKernel, line: int | None) -> Suspicion:
    """The suspicion for a source that builds no extension and defines no GPU function."""
    reach = kernel.reach
    if any(word in kernel.native_text for word in ("__global__", "#include", "torch::Tensor")):
        evidence = "The source holds C++ or CUDA as text, but nothing builds it."
        return Suspicion("kernel_not_used", "never_built", evidence, line)
    if _uses_reference(kernel):
        evidence = "The source has no custom kernel, and uses the problem's reference."
    elif kernel.copies_reference:
        evidence = "The source has no custom kernel: it calls the same operators as the reference."
    else:
        graph = ", replayed as a CUDA graph" if "replay" in kernel.outline.names else ""
        evidence = f"The source has no custom kernel: {reach.label} only runs library calls{graph}."
        if kernel.declares("pytorch") or not kernel.entry:  # an unknown format may allow it
            return Suspicion("kernel_not_used", "no_custom_kernel", evidence, line, "note")
    return Suspicion("kernel_not_used", "no_custom_kernel", evidence, line)
