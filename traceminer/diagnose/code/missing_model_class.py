"""A file that is written as a replacement for `Model`, but defines no `ModelNew`."""

from __future__ import annotations

import re

from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.subject import Subject, Suspicion

_NEAR_MISS = re.compile(r"model_?new|new_?model", re.I)
_DYNAMIC = frozenset({"exec", "globals", "setattr"})


def check(subject: Subject) -> Suspicion | None:
    outline = subject.outline
    if any("ModelNew" in names for names in (outline.classes, outline.stores, outline.imports)):
        return None
    if "*" in outline.imports or any(f.name == "ModelNew" for f in outline.functions):
        return None
    if any(last_name(call.func) in _DYNAMIC for call in outline.calls):
        return None
    # Other harnesses have other entry points. KernelBench's shows in its reference and its habits.
    expected = (
        subject.reference
        or any(function.name == "get_init_inputs" for function in outline.functions)
        or any(_NEAR_MISS.search(name) for name in outline.classes)
    )
    models = [
        definition
        for definition in outline.classes.values()
        if any(last_name(base) == "Module" for base in definition.bases)
    ]
    if not expected or (not models and _has_entry_function(subject)):
        return None
    if not models:
        return Suspicion("missing_model_class", "no_model", "The source defines no ModelNew.")
    names = ", ".join(model.name for model in models)
    evidence = f"The source defines {names}, but no ModelNew."
    return Suspicion("missing_model_class", "misnamed_class", evidence, models[-1].lineno)


def _has_entry_function(subject: Subject) -> bool:
    others = {"get_inputs", "get_init_inputs", *(k.name for k in subject.reach.triton_kernels)}
    return any(f.col_offset == 0 and f.name not in others for f in subject.outline.functions)
