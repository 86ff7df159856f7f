"""Time the ingest of a table of short rows, at two sizes.

Usage: python -m benchmarks.table_rows [ROWS...]    (default: 100000 1000000)
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

KERNEL = "import torch\nclass ModelNew(torch.nn.Module):\n    def forward(self, x): return x * {}\n"


def write_table(file: Path, rows: int) -> None:
    """There are 100 distinct kernels, and one row in three fails."""
    with file.open("w") as stream:
        for number in range(rows):
            passed = number % 3 > 0
            row = {"problem_id": number % 100, "level": 1, "model": f"model-{number % 7}"}
            row |= {"code": KERNEL.format(number % 100), "correct": passed}
            stream.write(json.dumps(row | {"error": None if passed else "Output mismatch"}) + "\n")


def resident_megabytes(session: int) -> float:
    """Of all the processes in a session together. Linux only."""
    pages = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_text().rpartition(")")[2].split()
            pages += int(fields[21]) if int(fields[3]) == session else 0
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> None:
    for rows in map(int, sys.argv[1:] or ["100000", "1000000"]):
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder, "rows.jsonl"), rows)
            command = [sys.executable, "-m", "traceminer", "ingest", f"{folder}/rows.jsonl"]
            child = subprocess.Popen(
                [*command, "--db", f"{folder}/rows.duckdb"], start_new_session=True
            )
            before, megabytes = os.times(), 0.0
            while child.poll() is None:
                megabytes = max(megabytes, resident_megabytes(child.pid))
                time.sleep(0.25)
            if child.returncode:
                sys.exit(f"The ingest of {rows:,} rows failed.")
            seconds = sum(os.times()[2:4]) - sum(before[2:4])
            print(f"{rows:,} rows: {seconds:.1f} s of CPU, {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
