"""The sample kernels, their recorded results, and the episodes that use them."""

from __future__ import annotations

import json
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from traceminer.core.model import content_id

HERE = Path(__file__).parent
TRACES = HERE.parents[1] / "sample_traces"
RESULTS = HERE / "results.json"


@dataclass(frozen=True)
class SampleKernel:
    name: str
    code: str
    problem: str  # its path under problems/, without the suffix
    backend: str
    device: str = "cuda"

    @property
    def reference(self) -> str:
        return (TRACES / "problems" / f"{self.problem}.py").read_text()

    @property
    def level(self) -> int:
        return int(self.problem.partition("/")[0].removeprefix("level"))

    @property
    def number(self) -> int:
        return int(self.problem.partition("/")[2].partition("_")[0])

    @property
    def digest(self) -> str:
        """Changes when a recorded result stops applying."""
        return content_id(self.code, self.reference)


@dataclass(frozen=True)
class Step:
    """One turn of an episode."""

    think: str
    say: str
    calls: list[tuple[str, SampleKernel]]


@dataclass(frozen=True)
class Episode:
    format: str
    run: str | None
    model: str
    max_turns: int
    steps: list[Step]

    @property
    def kernels(self) -> list[SampleKernel]:
        return [kernel for step in self.steps for _, kernel in step.calls]


def load_kernels() -> dict[str, SampleKernel]:
    kernels: dict[str, SampleKernel] = {}
    for name, entry in tomllib.loads((HERE / "kernels.toml").read_text()).items():
        if "base" not in entry:
            kernels[name] = SampleKernel(name, (HERE / f"kernels/{name}.py").read_text(), **entry)
            continue
        base = kernels[entry["base"]]
        code = base.code
        for old, new in entry["edits"]:
            if code.count(old) != 1:
                raise ValueError(f"{name}: {old!r} must occur exactly once in {base.name}")
            code = code.replace(old, new)
        kernels[name] = replace(base, name=name, code=code, device=entry.get("device", base.device))
    return kernels


def load_episodes() -> list[Episode]:
    kernels = load_kernels()

    def step(turn: dict) -> Step:
        calls = [(tool, kernels[name]) for tool, name in map(str.split, turn.get("calls", []))]
        return Step(turn.get("think", ""), turn.get("say", ""), calls)

    return [
        Episode(
            format=entry.get("format", "popcorn"),
            run=entry.get("run"),
            model=entry["model"],
            max_turns=entry.get("max_turns", 6),
            steps=[step(turn) for turn in entry["turns"]],
        )
        for entry in tomllib.loads((HERE / "episodes.toml").read_text())["episodes"]
    ]


def load_results() -> dict[str, dict]:
    """By kernel name, less any that were recorded for another version of the kernel."""
    kernels = load_kernels()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    return {
        name: result
        for name, result in results.items()
        if name in kernels and result["digest"] == kernels[name].digest
    }
