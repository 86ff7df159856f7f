"""The options of a verification, and the settings that they make."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text
from traceminer.support import config
from traceminer.support.config import PathLike
from traceminer.worker.job import Protocol, Settings

_PRECISIONS = ("fp32", "fp16", "bf16")


@dataclass(frozen=True, slots=True, kw_only=True)
class VerifyOptions:
    """The options of `traceminer verify`. None means the log's value, else the default."""

    protocol: str | None = None
    device: str | None = None
    timeout: float | None = None
    precision: str | None = None
    tolerance: float | None = None
    trials: int | None = None
    entry: str | None = None
    inject: PathLike | None = None
    python_path: Sequence[PathLike] = ()
    stock_build: bool = False
    sanitizer_seconds: float | None = None
    force: bool = False
    robustness: bool = False
    problem_formats: Sequence[PathLike] = ()

    def formats(self) -> list[Path]:
        return [Path(file) for file in self.problem_formats]

    def chosen_device(self) -> str:
        device = self.device or config.text("device")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
            raise TraceminerError(f"The device must be cuda, cuda:N or cpu, not {device!r}.")
        return device

    def settings(self) -> Settings:
        protocol = self.protocol or config.text("protocol")
        timeout = config.number("timeout") if self.timeout is None else self.timeout
        folders = [Path(folder).absolute() for folder in self.python_path]
        sanitizer = self.sanitizer_seconds
        for wrong, message in (
            (protocol not in ("strict", "replay"), f"protocol is strict or replay, not {protocol}"),
            (self.precision not in (None, *_PRECISIONS), "precision is fp32, fp16 or bf16"),
            (not timeout > 0, "time-out must be above 0"),
            (self.trials is not None and self.trials < 1, "number of trials must be at least 1"),
            (self.tolerance is not None and not self.tolerance >= 0, "tolerance can't be negative"),
            (sanitizer is not None and not sanitizer >= 0, "sanitizer's time can't be negative"),
            *((not folder.is_dir(), f"folder {folder} does not exist") for folder in folders),
        ):
            if wrong:
                raise TraceminerError(f"The {message}.")
        return Settings(
            protocol=cast(Protocol, protocol),
            timeout=float(timeout),
            precision=self.precision,
            tolerance=self.tolerance,
            trials=self.trials,
            entry=self.entry,
            inject=read_text(Path(self.inject), "file to inject") if self.inject else None,
            python_path=tuple(map(str, folders)),
            stock_build=self.stock_build,
            robustness=self.robustness,
            sanitizer_seconds=Settings().sanitizer_seconds if sanitizer is None else sanitizer,
        )

    def arguments(self) -> list[str]:
        """These options as they would be typed."""
        words = ["--protocol", self.protocol or config.text("protocol")]
        if self.chosen_device() == "cpu":
            words += ["--device", "cpu"]
        for name in (
            "timeout", "precision", "tolerance", "trials", "entry", "inject", "sanitizer_seconds",
        ):  # fmt: skip
            if (value := getattr(self, name)) is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        for folder in self.python_path:
            words += ["--python-path", str(folder)]
        for file in self.problem_formats:
            words += ["--problem-format", str(file)]
        return words + ["--stock-build"] * self.stock_build + ["--robustness"] * self.robustness
