"""Time and peak memory of `scan` on growing parts of a database, against a server on loopback.

Usage: python -m benchmarks.scan_memory DATABASE. The database is copied, and left as it is.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from itertools import count
from pathlib import Path

from tests.commands import command, environment
from tests.scanners.server import Server, answering


def measure(server: Server, db: Path, limit: int) -> str:
    requests = count()
    server.respond = lambda request: next(requests) is not None and answering()
    options = ("--name", "gave_up", "--llm", "none", "--base-url", server.url, "--yes")
    process = subprocess.Popen(
        command("scan", "Did it give up?", *options, "--limit", limit, "--db", db),
        env=environment(OPENAI_API_KEY=""),
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The scan failed.")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return f"{next(requests):,} requests, {seconds:.1f} s of CPU, peak {megabytes:.0f} MB"


def main(database: Path) -> None:
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        server.requests = deque(maxlen=0)
        for limit in (200, 1000, 2000):
            db = Path(shutil.copy(database, folder))
            print(f"{limit:,} transcripts: {measure(server, db, limit)}", flush=True)
        print(f"The same again: {measure(server, db, limit)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
