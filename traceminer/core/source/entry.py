"""Find the class or function by which a kernel is called."""

from __future__ import annotations

from traceminer.core.files import split_files
from traceminer.core.problems import ENTRY_POINTS, declared_entry, from_text
from traceminer.core.source.syntax import starts_a_line


def kernel_files(code: str) -> dict[str, str]:
    """A kernel's files by path, entry file first. A lone file is named `kernel.py`."""
    return {file.path or "kernel.py": file.text for file in split_files(code)}


def defines(code: str, name: str) -> bool:
    """Whether the text defines, assigns or imports `name`. It need not parse."""
    pattern = rf"[ \t]*+class {name}\b|def {name}\(|{name} *+=|from .* import .*\b{name}\b"
    return starts_a_line(pattern, code, name)


def defined_entry(code: str) -> str | None:
    """The entry point of some known format that the source defines."""
    return next((name for name in ENTRY_POINTS if defines(code, name)), None)


def required_entry(code: str, reference: str | None) -> str | None:
    """What a harness would look for: by the kernel's own spec, else by the problem's format."""
    return declared_entry(kernel_files(code)) or (from_text(reference).entry if reference else None)
