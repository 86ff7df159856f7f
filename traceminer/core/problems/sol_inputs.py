"""The inputs of a SOL-ExecBench or FlashInfer-Bench workload: read and checked, then drawn."""

from __future__ import annotations

import ast
import base64
import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from traceminer.core.problems.base import Runtime
from traceminer.core.problems.location import Field, Location

_DTYPE = re.compile(
    r"b?float(?:16|32|64|8_e4m3fn|8_e5m2|4_e2m1(?:fn_x2)?)|u?int(?:8|16|32|64)|bool"
)
_MAX_STORED_BYTES = 4 << 20  # of one tensor from a safetensors file, which travels with the problem
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Pow: math.pow,
}  # fmt: skip
_FP4_BOUNDS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)  # halfway between the values of e2m1
_DECAY_RANGES = {"A": (-1, -1e-3), "A_log": (-5, -1), "A_cumsum": (-0.1, 0), "g": (-5, 0)}


def read_workload(definition: Field, workload: Field, location: Location) -> dict[str, Any]:
    """The axes that a workload gives, every axis, and where each input comes from."""
    given = {name: value.of(int) for name, value in workload.get("axes").items()}
    axes = dict(given)
    declared = definition.get("axes").items()
    for name, axis in sorted(declared, key=lambda pair: pair[1].get("type").value == "expr"):
        kind = axis.get("type")
        if kind.value not in ("var", "const", "expr"):
            raise kind.error("must be var, const or expr")
        if kind.value == "expr":
            axes[name] = _evaluated(axis.get("expression"), axes)
        elif name not in given:
            holder = axis.get("value") if kind.value == "const" else workload.get("axes").get(name)
            axes[name] = holder.of(int)
    for _, tensor in definition.get("inputs").items() + definition.get("outputs").items():
        if not _DTYPE.fullmatch(tensor.get("dtype").of(str)):
            raise tensor.get("dtype").error(f"is {tensor.value['dtype']}, which is no known type")
        for dim in tensor.get("shape", []).elements():
            if not (str(dim.of(str, int)).isdigit() or dim.value in axes):
                raise dim.error(f"names the axis {dim.value}, which is not defined")
    sources = {
        name: _source(how, definition, location) for name, how in workload.get("inputs", {}).items()
    }
    return {"given": given, "axes": axes, "sources": sources}


def shape_of(tensor: Mapping[str, Any], axes: Mapping[str, int]) -> list[int] | None:
    """The tensor's shape with axis names replaced by sizes; None for a Python scalar."""
    shape = tensor.get("shape")
    return shape and [axes[dim] if dim in axes else int(dim) for dim in shape]


def dtype_of(tensor: Mapping[str, Any], torch: Any) -> Any:
    name = tensor["dtype"]
    return getattr(torch, "float4_e2m1fn_x2" if name.startswith("float4") else name)


def _evaluated(expression: Field, axes: Mapping[str, int]) -> int:
    """The value of an arithmetic expression over the axes, worked out without `eval`."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name):
                return axes[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, operation, right):
                return _OPERATORS[type(operation)](value(left), value(right))
        raise ValueError

    try:
        return int(value(ast.parse(expression.of(str), mode="eval").body))
    except (SyntaxError, ValueError, KeyError, ArithmeticError, RecursionError):
        raise expression.error("is not arithmetic on the other axes") from None


def _source(how: Field, definition: Field, location: Location) -> dict[str, Any]:
    """Where one input comes from: random, scalar, custom or a safetensors file."""
    kind = how.get("type")
    if kind.value == "scalar":
        return {"type": "scalar", "value": how.get("value").of(float, bool)}
    if kind.value == "safetensors":
        path = how.get("path").of(str)
        data = _stored_bytes(location.folder, path, how.get("tensor_key").of(str))
        return {"type": "safetensors", "path": path, "data": data}
    if kind.value == "custom":
        definition.get("custom_inputs_entrypoint").of(str)
    elif kind.value != "random":
        raise kind.error("must be random, scalar, custom or safetensors")
    return {"type": kind.value}


def _stored_bytes(folder: Path, path: str, key: str) -> str | None:
    """A tensor of a safetensors file, in base 64. The path starts at the data set's root."""
    for root in (folder, *folder.absolute().parents[:3]):
        try:
            with (root / path).open("rb") as file:
                length = min(int.from_bytes(file.read(8), "little"), _MAX_STORED_BYTES)
                start, end = json.loads(file.read(length))[key]["data_offsets"]
                file.seek(8 + length + start)
                fits = 0 <= end - start <= _MAX_STORED_BYTES
                return base64.b64encode(file.read(end - start)).decode() if fits else None
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


class InputMaker:
    """Draws a workload's inputs. SOL-ExecBench picks a distribution `by_name` of the input."""

    def __init__(self, runtime: Runtime, by_name: bool) -> None:
        self._runtime, self._torch, self._by_name = runtime, runtime.torch, by_name

    def make(self, definition: Mapping[str, Any], workload: Mapping[str, Any]) -> list[Any]:
        sources, axes, device = workload["sources"], workload["axes"], self._runtime.device
        values = {name: how["value"] for name, how in sources.items() if how["type"] == "scalar"}
        if custom := [name for name, how in sources.items() if how["type"] == "custom"]:
            draw = getattr(self._runtime.module, definition["custom_inputs_entrypoint"])
            drawn = draw(axes | values, device)
            values |= {name: drawn[name] for name in custom}
        for name, tensor in definition["inputs"].items():
            shape, dtype = shape_of(tensor, axes), dtype_of(tensor, self._torch)
            if name in values:
                continue
            if sources.get(name, {}).get("type") == "safetensors":
                values[name] = self._stored(sources[name], dtype).reshape(shape or ())
            elif shape is None:
                values[name] = self._random([], dtype).item()
            elif self._by_name and dtype.is_floating_point and dtype.itemsize > 1:
                values[name] = self._named(name, shape, tensor.get("description") or "", dtype)
            else:
                values[name] = self._random(shape, dtype)
        return [values[name] for name in definition["inputs"]]

    def _stored(self, source: Mapping[str, Any], dtype: Any) -> Any:
        if source["data"] is None:
            limit = _MAX_STORED_BYTES >> 20
            raise FileNotFoundError(
                f"{source['path']} is missing, or its tensor is over {limit} MB"
            )
        data = bytearray(base64.b64decode(source["data"]))
        return (
            self._torch.frombuffer(data, dtype=dtype) if data else self._torch.empty(0, dtype=dtype)
        )

    def _random(self, shape: list[int], dtype: Any) -> Any:
        torch, device = self._torch, self._runtime.device
        if not dtype.is_floating_point:
            bound = 2 if dtype == torch.bool else 128 if dtype.itemsize == 1 else 1024
            low = -bound if dtype.is_signed else 0
            return torch.randint(low, bound, shape, dtype=dtype, device=device)
        if dtype.itemsize > 1:
            return torch.randn(shape, dtype=dtype, device=device)
        normal = torch.randn(shape, device=device)
        if "float8" in str(dtype):
            return normal.clamp_(-2, 2).to(dtype)
        sizes = torch.bucketize(normal.abs(), torch.tensor(_FP4_BOUNDS, device=device))
        codes = (sizes + 8 * (normal < 0)).to(torch.uint8)
        return (codes[..., ::2] + 16 * codes[..., 1::2]).view(dtype)

    def _named(self, name: str, shape: list[int], description: str, dtype: Any) -> Any:
        """Draw a tensor to suit the input's name: ones for a norm weight, 0 or 1 for a mask."""
        torch, said, normal = self._torch, description.lower(), self._random(shape, dtype)
        square = len(shape) > 1 and shape[-1] == shape[-2]
        if found := re.fullmatch(r"(?:norm|.*(?:_norm|layernorm)|.*norm\d*)_(weight|bias)", name):
            return normal.fill_(found[1] == "weight")
        causal = name in ("attention_mask", "causal_mask") or (
            "attention mask" in said and "causal" in said
        )
        if square and causal:
            return normal.fill_(torch.finfo(dtype).min).triu_(1)
        binary = re.search(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked", said)
        if re.fullmatch(r"(?:x|text|aspect_ratio|drop|attention)_mask", name) or (
            binary and name.endswith("_mask")
        ):
            return (normal > 0).to(dtype)
        if found := re.fullmatch(r"(cos|sin)(?:_cached)?|rope_(cos|sin)", name):
            angles = normal.float().clamp_(-math.pi, math.pi)
            return getattr(torch, found[1] or found[2])(angles).to(dtype)
        if re.fullmatch(r"(?:.*_)?(?:r?std|var|variance)\d*", name):
            return normal.abs_().add_(0.1)
        if name in _DECAY_RANGES:
            decay = normal.uniform_(*_DECAY_RANGES[name])
            return decay.cumsum(-1) if name == "A_cumsum" else decay
        if re.fullmatch(r"(?:attn|attention|routing)_weights", name) or (
            "softmax" in said and "output" in said
        ):
            return normal.float().softmax(-1).to(dtype)
        if len(shape) > 1 and re.fullmatch(
            r"(?:weight|.*_(?:weights?|projs?|weight_matrix))\d*", name
        ):
            return normal / math.sqrt(shape[-1])
        return normal
