"""Find where a kernel uses an operator that its problem forbids."""

from __future__ import annotations

from collections.abc import Sequence

from traceminer.core.files import split_files
from traceminer.core.source.outline import outline_of
from traceminer.core.source.syntax import dotted

_SHORTHANDS = {"F": "torch.nn.functional", "nn": "torch.nn"}


def forbidden_use(code: str, forbidden: Sequence[str]) -> tuple[str, int] | None:
    """The first forbidden name in use, under any alias, and its line.

    Comments and strings don't count.
    """
    wanted = {spelling: name for name in forbidden for spelling in (name, _spelled_out(name))}
    for file in split_files(code) if wanted else ():
        outline = outline_of(file.text)
        used = [*outline.attributes, *(call.func for call in outline.calls)] if outline else []
        for node in sorted(used, key=lambda node: node.lineno):
            assert outline is not None
            if name := wanted.get(outline.full_name(node)) or wanted.get(dotted(node)):
                return name, file.offset + node.lineno
    return None


def _spelled_out(name: str) -> str:
    root, dot, rest = name.partition(".")
    return _SHORTHANDS.get(root, root) + dot + rest
