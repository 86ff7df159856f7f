"""The readers: the user's files, then installed plug-ins, then the built-in formats."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers.logfile import LogFile

ENTRY_POINT_GROUP = "traceminer.readers"

# Modules of `formats`, in the order in which they are asked. Tables come before the fallbacks.
FALLBACKS = ("messages", "popcorn_html", "popcorn_text")
BUILT_IN = (
    "claude_code",
    "codex_rollout",
    "codex_exec",
    "atif",
    "mini_swe_agent",
    "gemini_cli",
    "opencode",
    "openhands",
    "inspect",
    "popcorn_json",
    "kernelbench",
    *FALLBACKS,
)


@dataclass(frozen=True, slots=True)
class Reader:
    """One format. `name` becomes the `format` of its transcripts."""

    name: str
    matches: Callable[[LogFile], bool]
    read: Callable[[LogFile], Iterable[Transcript | Skip]]


def load_readers(
    reader_files: Sequence[Path] = (),
    problem_formats: Sequence[Path] = (),
    fields: Mapping[str, str] | None = None,
) -> list[Reader]:
    """Every reader, in the order in which they are tried. `fields` is the mapping for tables."""
    from traceminer.kernels.problems import ProblemReader
    from traceminer.readers.formats import gpu_mode_eval, kernel_file, sol_traces
    from traceminer.readers.tables import reader as table

    problems, tables = ProblemReader(problem_formats), table.TableReader(fields or {})
    beside_problems = (sol_traces.TraceReader, gpu_mode_eval.GpuModeReader)
    return [
        *(_from_file(Path(path)) for path in reader_files),
        *_from_entry_points(),
        Reader(table.NAME, tables.is_mapped, tables.read),
        *(_built_in(name) for name in BUILT_IN if name not in FALLBACKS),
        *(_as_reader(kind(problems), "", "") for kind in beside_problems),
        _as_reader(kernel_file.KernelFileReader(problems), "", ""),
        Reader(table.NAME, tables.is_understood, tables.read),
        *map(_built_in, FALLBACKS),
        Reader(table.NAME, tables.is_results, tables.read),
    ]


def _built_in(name: str) -> Reader:
    return _as_reader(importlib.import_module(f"traceminer.readers.formats.{name}"), name, name)


def _from_file(path: Path) -> Reader:
    """Run a user's Python file as a module, and return the reader that it defines."""
    module = ModuleType(f"traceminer_reader_{content_id(str(path.resolve()))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        cause = f"{type(error).__name__}: {error}"
        raise TraceminerError(f"cannot load the reader {path}: {cause}") from error
    return _as_reader(module, path.stem, str(path))


def _from_entry_points() -> list[Reader]:
    from importlib.metadata import entry_points

    readers = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            loaded = entry.load()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise TraceminerError(f"cannot load the reader {entry.value}: {cause}") from error
        readers.append(_as_reader(loaded, entry.name, entry.value))
    return readers


def _as_reader(source: object, default_name: str, origin: str) -> Reader:
    """Wrap an object that has `matches` and `read`. `origin` names it in the error if not."""
    if isinstance(source, Reader):
        return source
    matches, read = getattr(source, "matches", None), getattr(source, "read", None)
    if not callable(matches) or not callable(read):
        raise TraceminerError(f"the reader {origin} must define matches(log) and read(log)")
    return Reader(str(getattr(source, "NAME", default_name)), matches, read)
