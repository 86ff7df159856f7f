"""Time ingest, its repeat, the named queries and --help, beside Inspect Scout.

Usage: ingest_speed.py CORPUS [--large CORPUS] [--scout PATH/TO/scout]

A corpus is a folder of Claude Code JSONL. Scout belongs in a venv of its own:
pip install inspect-scout==0.6.2
"""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import traceminer
from traceminer.store import reads
from traceminer.store.database import connect
from traceminer.store.named_queries import named_queries

TRACEMINER = [sys.executable, "-m", "traceminer"]
SCANNER = """
from inspect_scout import Scanner, Transcript, grep_scanner, scanner

@scanner(messages="all")
def failures() -> Scanner[Transcript]:
    return grep_scanner([
        "did not compile", "illegal memory access", "Output mismatch",
        "Syntax error", "timed out", "undefined",
    ])
"""


@dataclass
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def tree_memory(pid: int) -> int:
    """Resident bytes of a process and all below it; shared pages count for each."""
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(tree_memory(int(child)) for child in children.read_text().split())
    return total


def measure(*command: object, cwd: Path | None = None) -> Cost:
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, tree_memory(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01 if time.perf_counter() - started < 2 else 0.1)
    if process.returncode:
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - started, peak / 1e9)


def median_seconds(*command: object) -> float:
    return statistics.median(measure(*command).seconds for _ in range(5))


def bare_json_seconds(corpus: Path) -> float:
    """One core's time to parse every line, and do nothing with it."""
    started = time.perf_counter()
    for file in corpus.rglob("*.jsonl"):
        for line in file.read_bytes().splitlines():
            json.loads(line)
    return time.perf_counter() - started


def ours(corpus: Path, db: Path) -> float:
    first = measure(*TRACEMINER, "ingest", corpus, "--db", db)
    again = median_seconds(*TRACEMINER, "ingest", corpus, "--db", db)
    print(f"{corpus}: ingest {first}; unchanged {again:.2f} s ({again / first.seconds:.1%})")
    times = {}
    for name in named_queries():
        started = time.perf_counter()
        with connect(db) as connection:
            reads.table(connection, name, {"text": "bank conflict"} if name == "search" else {})
        times[name] = time.perf_counter() - started
    slowest = sorted(times, key=times.__getitem__, reverse=True)[:4]
    print("  slowest queries:", ", ".join(f"{name} {times[name]:.2f} s" for name in slowest))
    print(f"  database: {db.stat().st_size / 1e6:.0f} MB")
    return first.seconds


def rival(scout: Path, corpus: Path, scratch: Path) -> float:
    (scratch / "scanner.py").write_text(SCANNER)
    load = measure(scout, "import", "claude_code", "-P", f"path={corpus}", "-T", "db", cwd=scratch)
    scan = measure(scout, "scan", "scanner.py", "-T", "db", "--display", "none", cwd=scratch)
    print(f"Scout: import {load}; scan {scan}")
    return load.seconds + scan.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--large", type=Path, help="a corpus ten times the size")
    parser.add_argument("--scout", type=Path)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(traceminer.__file__).parent, quiet=1)  # as pip does on install
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        seconds = ours(arguments.corpus, scratch / "small.duckdb")
        print(f"  {seconds / bare_json_seconds(arguments.corpus):.1f}x a bare json.loads")
        helping = median_seconds(*TRACEMINER, "--help")
        print(f"--help: {helping:.2f} s")
        if arguments.large:
            print(f"  {ours(arguments.large, scratch / 'large.duckdb') / seconds:.1f}x the time")
        if arguments.scout:
            theirs = rival(arguments.scout.absolute(), arguments.corpus.absolute(), scratch)
            their_help = median_seconds(arguments.scout, "--help")
            print(f"Scout's --help: {their_help:.2f} s")
            print(f"Faster: ingest {theirs / seconds:.1f}x, --help {their_help / helping:.1f}x")


if __name__ == "__main__":
    main()
