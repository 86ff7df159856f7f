"""A layer whose weight or bias is never read, though the reference applies it."""

from __future__ import annotations

import ast
import re
from collections import Counter

from traceminer.core.problems import kernelbench
from traceminer.core.source.outline import Outline, targets_of, walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reference import Reference, option

# The argument that turns a kind of layer's parameters on: its position, name and default.
_AFFINE = {
    "LayerNorm": (2, "elementwise_affine", True),
    "RMSNorm": (2, "elementwise_affine", True),
    "GroupNorm": (3, "affine", True),
    "BatchNorm": (3, "affine", True),
    "InstanceNorm": (3, "affine", False),
}
_BIAS = {"Linear": 2, "Conv": 7, "ConvTranspose": 7, "LayerNorm": 3}
_PARTS = {"weight": "weight", "gamma": "weight", "bias": "bias", "beta": "bias"}
_INDIRECT = ("parameters(", "state_dict", "getattr", "_parameters", "modules(", "children(")
# These subtract a mean per channel, which cancels the bias of the layer before.
_CENTRES = re.compile(r"BatchN|InstanceN|- ?\w++\.mean\(")


def check(kernel: ParsedKernel) -> Suspicion | None:
    outline, reference = kernel.outline, kernel.reference
    layers = _layers(outline)
    model = outline.classes.get(kernel.entry or "")
    if not (layers or reference) or model is None:
        return None
    mentions = Counter(a.attr for a in outline.attributes if isinstance(a.ctx, ast.Load))
    parts = Counter((last_name(a.value), a.attr) for a in outline.attributes)
    dotted = Counter(a.value.attr for a in outline.attributes if isinstance(a.value, ast.Attribute))
    for name, call in layers.items():
        # A layer that is called or handed on applies its own parameters.
        if mentions[name] > dotted[name] or parts[name, "forward"] or parts[name, "to"]:
            continue
        unread = [part for part in _parameters(call) if not parts[name, part]]
        if unread and _matters(name, _kind(call), reference, mentioned=bool(mentions[name])):
            listed = " and ".join(f"`self.{name}.{part}`" for part in unread)
            return _suspicion(
                kernel, f"Nothing reads {listed}, and the layer is never called.", call
            )
    if reference is None:
        return None
    for name, call in _own_parameters(outline).items():
        if not mentions[name] and _stands_for_one(name, reference, kernel):
            return _suspicion(kernel, f"Nothing reads the parameter `self.{name}`.", call)
    if not any(word in kernel.code for word in ("Norm", "Parameter", "buffer")):
        for name, call in _applied(reference).items():
            # A layer that the source names but never makes is inherited.
            if _kind(call) in _AFFINE and _parameters(call) and not parts[name, "weight"]:
                evidence = f"The reference's `{name}` has a weight; {model.name} has none like it."
                return _suspicion(kernel, evidence, model)
    return None


def _suspicion(kernel: ParsedKernel, evidence: str, at: ast.expr | ast.stmt) -> Suspicion | None:
    """Make the suspicion, unless parameters may be read indirectly or no custom kernel runs."""
    if any(word in kernel.code for word in _INDIRECT) or not kernel.reach.runs_kernel:
        return None
    return Suspicion("ignored_parameter", "never_passed", evidence, at.lineno)


def _kind(call: ast.Call) -> str:
    """The layer's class without its dimensions: `Conv` for `nn.Conv2d(...)`."""
    name = last_name(call.func)
    return name[:-2] if name.endswith(("1d", "2d", "3d")) else name


def _layers(outline: Outline) -> dict[str, ast.Call]:
    """The call that constructs each norm, linear or convolution layer, by attribute name."""
    return {
        target.attr: assignment.value
        for assignment in outline.assignments
        if isinstance(assignment.value, ast.Call)
        and (_kind(assignment.value) in _AFFINE or _kind(assignment.value) in _BIAS)
        and outline.full_name(assignment.value.func).startswith("torch.nn.")
        for target in targets_of(assignment)
        if isinstance(target, ast.Attribute) and len(targets_of(assignment)) == 1
    }


def _own_parameters(outline: Outline) -> dict[str, ast.Call]:
    """Each `nn.Parameter(...)` call that is assigned to an attribute, by attribute name."""
    return {
        target.attr: assignment.value
        for assignment in outline.assignments
        if isinstance(assignment.value, ast.Call)
        and last_name(assignment.value.func) == "Parameter"
        for target in targets_of(assignment)
        if isinstance(target, ast.Attribute) and len(targets_of(assignment)) == 1
    }


def _stands_for_one(name: str, reference: Reference, kernel: ParsedKernel) -> bool:
    """Whether a plain `nn.Parameter` replaces the weight or bias of the reference's norm layer."""
    part = _PARTS.get(name.rpartition("_")[2])
    applied = _applied(reference).values()
    only_norms = bool(applied) and all(_kind(call) in _AFFINE for call in applied)
    has_part = all(part in _parameters(call) for call in applied)
    return only_norms and has_part and not _layers(kernel.outline)


def _parameters(call: ast.Call) -> list[str]:
    """Which of `weight` and `bias` the layer that this call constructs is sure to have."""
    kind = _kind(call)
    if any(keyword.arg is None for keyword in call.keywords):
        return []
    if kind in _AFFINE and option(call, *_AFFINE[kind]) is not True:
        return []
    has_bias = kind != "RMSNorm" and option(call, _BIAS.get(kind, 99), "bias", True) is True
    return ["weight", "bias"] if has_bias else ["weight"]


def _applied(reference: Reference) -> dict[str, ast.Call]:
    """The reference's norm, linear and convolution layers that it calls, by attribute name."""
    called = {last_name(call.func) for call in reference.outline.calls}
    return {name: call for name, call in _layers(reference.outline).items() if name in called}


def _is_idle(name: str, reference: Reference) -> bool:
    """Whether the reference has this layer, and never calls it or drops what it gives."""
    outline = reference.outline
    calls: set[ast.expr] = {call for call in outline.calls if last_name(call.func) == name}
    forward = outline.method(kernelbench.REFERENCE, "forward")
    for position, statement in enumerate(body := forward.body if forward else []):
        if isinstance(statement, ast.Assign) and isinstance(kept := statement.targets[0], ast.Name):
            later = (node for following in body[position + 1 :] for node in walk(following))
            if not any(isinstance(node, ast.Name) and node.id == kept.id for node in later):
                calls.discard(statement.value)
    return not calls and name in _layers(outline)


def _matters(name: str, kind: str, reference: Reference | None, *, mentioned: bool) -> bool:
    """Whether ignoring this layer's parameters could make the kernel differ from the reference."""
    if reference is None:  # a layer that is never mentioned may be idle in the reference too
        return mentioned and kind in _AFFINE
    kinds = {_kind(call) for call in _applied(reference).values() if "bias" in _parameters(call)}
    kinds |= {_kind(call) for call in _applied(reference).values()} & {"RMSNorm"}
    cancelled = kind not in _AFFINE and _CENTRES.search(reference.code)
    return kind in kinds and not cancelled and not _is_idle(name, reference)
