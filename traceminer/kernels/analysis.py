"""From source as logged to a `Kernel`: damage undone, then the agent's slip mended."""

from __future__ import annotations

from functools import lru_cache

from traceminer.core.files import split_files
from traceminer.core.model import Damage, Kernel, content_id
from traceminer.core.source.backend import backend_of
from traceminer.core.source.slips import find_slip, wrappings
from traceminer.core.source.syntax import MAX_SOURCE_CHARS, is_python, parse
from traceminer.kernels.indentation import restore_indentation


def analyse(code: str, damage: Damage | None = None) -> Kernel:
    """Read one source without running it. `damage` is what the log is known to have done to it."""
    if len(code) > MAX_SOURCE_CHARS:
        return Kernel(content_id(code), code, None if damage else code, damage=damage)
    return _analyse(code, damage)


@lru_cache(maxsize=256)
def _analyse(code: str, damage: Damage | None) -> Kernel:
    readings = [] if damage == "cut" else _readings(code) if damage else [code]
    slip = find_slip(readings[0]) if readings and len(split_files(code)) == 1 else None
    return Kernel(
        kernel_id=content_id(code),
        code=code,
        restored_code=readings[0] if readings else None,
        repaired_code=slip.mended if slip else None,
        damage=damage,
        other_readings=tuple(readings[1:]),
        slip=slip.words if slip else None,
        backend=backend_of(code),
    )


def _readings(code: str) -> list[str]:
    """Possible originals of source whose indentation was collapsed, likeliest first.

    A fence or prose around the code is left in place.
    """
    if parse(code).tree or not is_python(code):
        return [code]
    if readings := restore_indentation(code):
        return readings
    for wrapped in wrappings(code):
        if readings := restore_indentation(code[wrapped.start : wrapped.end]):
            return [code[: wrapped.start] + body + code[wrapped.end :] for body in readings]
    return [code] if find_slip(code) else []
