"""What `python BUNDLE` runs on the GPU host. It uses the standard library and torch alone."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from traceminer.verify import folders, results_file
from traceminer.verify.executors import LocalExecutor, execute
from traceminer.verify.records import Target
from traceminer.worker.runner import Runner

_RECENT = 40


def main(unpacked: str) -> int:
    arguments = _parser().parse_args()
    index, count = arguments.shard
    out = arguments.out or Path(sys.argv[0]).with_suffix(".results")
    shard = _targets(Path(unpacked))[index::count]
    try:
        with Runner() as runner:
            executor = LocalExecutor(runner, arguments.device, arguments.jobs)
            done = set() if arguments.force else _settled(out)
            todo = [target for target in shard if target.subject.job_key not in done]
            print(f"{len(todo)} of this shard's {len(shard)} jobs are to do.", file=sys.stderr)
            _run(executor, todo, out / f"shard-{index}-of-{count}.jsonl")
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    print(f"Store the verdicts with: traceminer import {out}", file=sys.stderr)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run the verification jobs in this bundle.")
    parser.add_argument("--out", type=Path, help="folder for verdicts (default: BUNDLE.results)")
    parser.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="I/N", help="part I of N, from 0"
    )
    parser.add_argument("--device", type=_device, default="cuda", help="cuda, cuda:N or cpu")
    parser.add_argument("--jobs", type=int, help="builds at a time (default: every core)")
    parser.add_argument("--force", action="store_true", help="run finished jobs again")
    return parser


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise argparse.ArgumentTypeError("write I/N, with I from 0 to N - 1")
    return int(found[1]), int(found[2])


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", text):
        raise argparse.ArgumentTypeError("write cuda, cuda:N or cpu")
    return text


def _targets(unpacked: Path) -> list[Target]:
    """Read the bundle's jobs, pointing them at the unpacked `--python-path` folders."""
    root = unpacked / "python_path"
    folders.unpack((unpacked / "python_path.zip").read_bytes(), root)
    targets = map(Target.from_json, (unpacked / "jobs.jsonl").read_text("utf-8").splitlines())
    return [replace(t, job=t.job and folders.relocated(t.job, root)) for t in targets]


def _settled(out: Path) -> set[str]:
    """Jobs with a verdict from any shard, so that the number of shards may change."""
    found = (v for file in sorted(out.glob("*.jsonl")) for v in results_file.read(file))
    return {v.subject.job_key for v in found if v.result.verdict != "inconclusive"}


def _run(executor: LocalExecutor, todo: Sequence[Target], file: Path) -> None:
    print(
        "Starting. A new host first prepares torch's headers, for a minute or two.",
        file=sys.stderr,
    )
    arrivals: deque[float] = deque(maxlen=_RECENT)
    with closing(execute(executor, todo)) as arriving:
        for done, verification in enumerate(arriving, 1):
            results_file.append(file, verification)
            arrivals.append(time.monotonic())
            # By the recent pace, since the first verdicts also waited for the warm-up.
            left = (arrivals[-1] - arrivals[0]) / max(len(arrivals) - 1, 1) * (len(todo) - done)
            estimate = f", about {left:.0f} s left" if done >= _RECENT // 4 else ""
            line = f"[{done}/{len(todo)}{estimate}] {verification.subject.kernel_id}"
            line += f" {verification.headline}"
            if verification.result.verdict == "inconclusive":
                line += f": {verification.result.reason[:300]!a}"
            print(line, flush=True)
