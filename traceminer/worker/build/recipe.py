"""What stock torch would build: its generated sources and its ninja file."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from traceminer.worker.build import toolchain
from traceminer.worker.build.cache import digest

NAME = "TRACEMINER_EXTENSION_NAME"
FOLDER = "TRACEMINER_BUILD_FOLDER"
MAIN = "main.cpp"
CUDA = "cuda.cu"

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]{1,300})[>"]', re.MULTILINE)
_FORMAT = 2  # raise it when the same recipe would give a different entry


@dataclass(frozen=True, slots=True)
class Recipe:
    name: str
    sources: dict[str, str]  # by file name; empty for `load`, whose sources stay where they are
    ninja: str  # with NAME and FOLDER as placeholders

    def variable(self, name: str) -> str:
        """The value of a variable in the ninja file, or an empty string."""
        found = re.search(rf"^{name} = (.*)$", self.ninja, re.MULTILINE)
        return found[1].replace(NAME, self.name) if found else ""

    def words(self, name: str) -> list[str]:
        """A variable as the shell would split it."""
        try:
            return shlex.split(self.variable(name))
        except ValueError:
            return self.variable(name).split()

    def write(self, folder: Path) -> None:
        for name, text in self.sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        escaped = re.sub(r"([$ :])", r"$\1", str(folder))
        ninja = self.ninja.replace(NAME, self.name).replace(FOLDER, escaped)
        (folder / "build.ninja").write_text(ninja, encoding="utf-8")

    def key(self) -> str:
        """The cache key: a hash of the sources, flags, local files and toolchain."""
        ninja = [line.split() for line in self.ninja.splitlines()]
        native = _processor() if "native" in self.ninja else None
        inputs = (self.name, sorted(self.sources.items()), ninja, list(self._local_files()))
        # A kernel's own files lie in a throw-away folder, whose name must not matter.
        portable = ascii(inputs).replace(f"{os.getcwd()}/", "./").replace(f"{os.getcwd()}'", ".'")
        return digest(portable, self.toolchain(), native)

    def toolchain(self) -> tuple[object, ...]:
        """`settings()` and the versions of the compilers that this recipe uses."""
        compilers = [self.variable("cxx")]
        if CUDA in self.sources or "cuda_compile " in self.ninja:
            compilers += [self.variable("nvcc"), os.environ.get("CC", "gcc")]
        versions = [toolchain.version_of(compiler) for compiler in compilers]
        return (self.settings(), versions)

    def settings(self) -> tuple[object, ...]:
        """The cache format, torch's identity and the variables that affect compilers."""
        hidden = [os.environ.get(name) for name in toolchain.HIDDEN_SETTINGS]
        return (_FORMAT, toolchain.torch_identity(), hidden)

    def _local_files(self) -> Iterator[tuple[str, str]]:
        """The user's own headers, sources and libraries, with their contents' hashes."""
        words = [word for name in ("cflags", "cuda_cflags", "ldflags") for word in self.words(name)]
        folders = [Path(path) for path in _values(words, "-I", "-iquote", "--include-path=")]
        trusted = toolchain.torch_folder()
        for folder in _values(words, "-L"):
            for library in _values(words, "-l"):
                archive = Path(folder, f"lib{library}.a")
                if archive.is_file() and not archive.is_relative_to(trusted):
                    yield str(archive), f"{archive.stat().st_size} {archive.stat().st_mtime_ns}"
        listed = re.findall(r"^build .+?: (?:cuda_)?compile (/.+)$", self.ninja, re.MULTILINE)
        pending = [Path(path.replace("$ ", " ")) for path in listed]
        pending += [Path(word) for word in words if word.startswith("/")]
        for text in self.sources.values():
            pending += _candidates(text, folders)
        seen = set()
        while pending:
            path = pending.pop()
            if os.path.isfile(path) and (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                content = path.read_bytes()
                yield str(path), hashlib.sha256(content).hexdigest()
                pending += _candidates(content.decode(errors="replace"), [path.parent, *folders])


class Versions:
    """Stock renames an extension whose content changes within a process: NAME_v1, NAME_v2..."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Recipe, int]] = {}

    def rename(self, recipe: Recipe) -> Recipe:
        earlier, version = self._latest.get(recipe.name, (recipe, 0))
        version += earlier != recipe
        self._latest[recipe.name] = (recipe, version)
        return replace(recipe, name=f"{recipe.name}_v{version}") if version else recipe


def _candidates(text: str, folders: list[Path]) -> list[Path]:
    """Every path at which an `#include` in `text` might be found."""
    names = INCLUDE.findall(text)
    absolute = [Path(name) for name in names if name.startswith("/")]
    return absolute + [folder / name for name in names for folder in folders]


def _values(words: list[str], *options: str) -> list[str]:
    """The arguments of these options, whether written as `-Ix` or `-I x`."""
    return [
        word.removeprefix(option) or following
        for word, following in zip(words, [*words[1:], ""], strict=False)
        for option in options
        if word.startswith(option)
    ]


def _processor() -> list[str]:
    """The CPU's feature flags, on which a `-march=native` build depends."""
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else f"flags {os.uname().nodename}"
    return re.findall(r"^(?:flags|Features).*", text, re.MULTILINE)[:1]
