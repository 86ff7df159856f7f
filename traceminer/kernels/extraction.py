"""Collect every version of a kernel that a transcript holds."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterator

from traceminer.core.model import Damage, Extraction, KernelVersion, Transcript
from traceminer.core.problems import gpu_mode, kernelbench
from traceminer.core.source.entry import defined_entry
from traceminer.core.source.fences import PYTHON_LABELS, Block, fenced_blocks
from traceminer.core.source.syntax import parse
from traceminer.kernels.analysis import analyse

MAX_PROMPTS = 4  # the task, with its reference and examples, comes first

_ORDER_IN_TURN = {"message": 0, "file": 1, "call": 2, "final": 3}
_TELLING_ENTRIES = (kernelbench.ENTRY, gpu_mode.ENTRY)  # references define `Model` and `run` too
_NATIVE_LABELS = frozenset({"", "cuda", "cu", "cpp", "c++", "hip"})
_IMPORT = re.compile(r"^[ \t]*+(?:import|from) (?:torch|triton)\b", re.M)
_ELISION = re.compile(r"^[ \t]*+\.\.\.|(?:\"\"\"|''')\s*+\.\.\.", re.M)
_ELIDED_ARGUMENTS = re.compile(r"(?:\(|, )\.\.\.\)")
_REMARK = re.compile(r"#|//|/\*|(?<![\w>\]])\([^()]*+\Z")  # or a shape, as in `takes (N, ...)`
_TO_DO = re.compile(r"(?:#|//) ?\.\.\.")  # in reasoning, the mark of a sketch


def extract(transcript: Transcript) -> Extraction:
    """Each distinct source once, in order. A call outranks a file, and a file a message."""
    extraction = Extraction()
    by_id: dict[str, KernelVersion] = {}
    for index, call in enumerate(transcript.calls):
        if call.code and not call.code.isspace():
            kernel = analyse(call.code, call.code_damage)
            version = KernelVersion(kernel, "call", call.turn_index, call.code_path)
            extraction.by_call[index] = by_id.setdefault(kernel.kernel_id, version).kernel

    versions = list(by_id.values())
    others = [*_file_versions(transcript), *_message_versions(transcript)]
    seen = {_text_key(version, transcript) for version in versions} if others else set()
    for version in others:
        if (key := _text_key(version, transcript)) not in seen:
            seen.add(key)
            versions.append(version)
    extraction.versions = sorted(versions, key=_position)
    return extraction


def _text_key(version: KernelVersion, transcript: Transcript) -> str:
    """A key for finding duplicates. It ignores spacing if the log collapsed whitespace."""
    code = version.kernel.code
    return " ".join(code.split()) if transcript.whitespace_collapsed else code.strip()


def _position(version: KernelVersion) -> tuple[float, int]:
    """A sort key: the turn, then the order within the turn."""
    unnumbered = math.inf if version.origin in ("file", "final") else -math.inf
    turn = unnumbered if version.turn_index is None else version.turn_index
    return turn, _ORDER_IN_TURN[version.origin]


def _file_versions(transcript: Transcript) -> Iterator[KernelVersion]:
    for file in transcript.files:
        if file.code.strip():
            yield KernelVersion(
                analyse(file.code, file.damage), file.origin, file.turn_index, file.path
            )


def _message_versions(transcript: Transcript) -> Iterator[KernelVersion]:
    """The kernels in the model's fenced blocks, except sketches and copies from the prompt."""
    prompts = [transcript.reference or ""]
    truncated = {turn.index for turn in transcript.turns if turn.truncated}
    for message in transcript.messages:
        if message.kind in ("system", "user"):
            if len(prompts) <= MAX_PROMPTS:
                prompts.append(message.text)
            continue
        for block in fenced_blocks(message.text):
            code = textwrap.dedent(block.text) if block.text[:2] == "  " else block.text
            if message.kind == "reasoning" and _TO_DO.search(code):
                continue
            if not _is_kernel(block) or any(code.strip() in prompt for prompt in prompts):
                continue
            damage: Damage | None = "collapsed" if transcript.whitespace_collapsed else None
            # Unless the provider is known to have cut the response, the log may have.
            if not (block.closed or damage or message.turn_index in truncated or parse(code).tree):
                damage = "cut"
            yield KernelVersion(analyse(code, damage), "message", message.turn_index)


def _is_kernel(block: Block) -> bool:
    """Whether the block is a whole kernel file, not a snippet or a sketch with parts left out."""
    text = block.text
    if block.label in PYTHON_LABELS and _IMPORT.search(text):
        builds = "load_inline(" in text and ("__global__" in text or "Tensor " in text)
        unfinished = not block.closed and "__global__" in text
        whole = (
            defined_entry(text) in _TELLING_ENTRIES or builds or unfinished or "@triton.jit" in text
        )
        return bool(whole) and not _leaves_parts_out(text)
    binds = "PYBIND11_MODULE" in text or "TORCH_LIBRARY" in text or 'extern "C"' in text
    return block.label in _NATIVE_LABELS and binds and "#include" in text and "__global__" in text


def _leaves_parts_out(text: str) -> bool:
    """Whether `...` stands in for code or arguments."""
    for found in _ELIDED_ARGUMENTS.finditer(text):
        line = text[max(0, found.start() - 200) : found.start() + 1].rpartition("\n")[2]
        if not _REMARK.search(line):
            return True
    return bool(_ELISION.search(text))
