"""Time ingest and the report beside claude-code-log, and time the pages in Chromium.

Usage: report_speed.py CORPUS [--venv DIR] [--no-rival] [--large CORPUS]

A corpus is a folder of Claude Code JSONL, in project folders. claude-code-log 1.7.0 is installed
in a venv of its own, and works on a copy, since it writes among the logs.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

import traceminer

TRACEMINER = (sys.executable, "-m", "traceminer")
RIVAL = "claude-code-log==1.7.0"
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    megabytes: float  # of its largest process, at the peak

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU, {self.megabytes:.0f} MB)"


def timed(*command: object, env: dict[str, str] | None = None) -> Timing:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    cpu = usage.ru_utime + usage.ru_stime
    return Timing(time.perf_counter() - started, cpu, usage.ru_maxrss / 1000)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def ours(logs: Path, out: Path) -> tuple[Timing, Timing]:
    db = out.with_suffix(".duckdb")
    ingest = timed(*TRACEMINER, "ingest", logs, "--db", db)
    command = (*TRACEMINER, "report", "--db", db, "--out", out)
    report, again = timed(*command), timed(*command)
    print(f"{logs}: {megabytes(logs):.0f} MB of logs")
    print(f"  ingest {ingest}; database {db.stat().st_size / 1e6:.0f} MB")
    print(f"  report {report}; pages {megabytes(out):.0f} MB")
    print(f"  with nothing changed {again}: {again.wall / report.wall:.0%} of the first")
    log = out.with_suffix(".json")
    log.write_text(json.dumps([{"role": role, "content": "Hi."} for role in ("user", "assistant")]))
    timed(*TRACEMINER, "ingest", log, "--db", db)
    added = timed(*command)
    print(f"  with one new log {added}: {added.wall / report.wall:.0%} of the first")
    return ingest, report


def rival(logs: Path, venv: Path, scratch: Path) -> Timing:
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", RIVAL], check=True)
    copy = Path(shutil.copytree(logs, scratch / "projects"))
    command = (
        venv / "bin" / "claude-code-log",
        "convert",
        "--all-projects",
        "--projects-dir",
        copy,
    )
    timing = timed(*command, env=os.environ | {"HOME": str(scratch)})
    print(f"{RIVAL}: {timing}; pages and cache {megabytes(copy) - megabytes(logs):.0f} MB")
    return timing


def time_actions(*actions: tuple[str, str | Path]) -> None:
    """Each is a page to open or a script to run, and is timed until the next frame is drawn."""

    def act(page: Page, action: str | Path) -> None:
        if isinstance(action, Path):
            page.goto(action.as_uri())
        else:
            page.evaluate(action)
        page.evaluate(NEXT_FRAME)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, action in actions:
            started = time.perf_counter()
            act(page, action)
            print(f"  {name}: {time.perf_counter() - started:.2f} s")


def time_summary_pages(report: Path) -> None:
    def go(query: str) -> str:
        return f"history.pushState(0, '', '?{query}'); dispatchEvent(new Event('popstate'))"

    def search(text: str, within: str = "") -> str:
        done = "document.getElementById('search').ariaBusy == 'false'"
        wait = f"new Promise(end => setInterval(() => {done} && end(), 10))"
        return f"{go(urlencode({'q': text, 'in': within}))}; {wait}"

    time_actions(
        ("open the overview", report / "index.html"),
        ("open the explorer", report / "explorer.html"),
        ("filter", go("category=compile_error&blame=agent")),
        ("filter by text", go("q=not+declared")),
        ("filter transcripts by text", go("view=transcripts&q=undefined")),
        ("sort by evidence", go("sort=evidence")),
        ("open the search", report / "search.html"),
        ("first search, for a word that is nowhere", search("zyzzyva")),
        ("search for a common phrase", search("shared memory")),
        ("search for an error", search("is undefined")),
        ("search for common words in an order that is nowhere", search("memory the kernel the")),
        ("the same, when each pair of its words is common", search("kernel is the error")),
        ("the slow case: a common phrase, in the wrong kind of text", search("PASSED:", "code")),
    )


def time_long_transcript(scratch: Path) -> None:
    messages: list[dict[str, object]] = [{"role": "user", "content": "Write ModelNew."}]
    for turn in range(300):
        body = "".join(f"        x = x * {turn + line % 7} + {line}\n" for line in range(200))
        code = f"import torch\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n{body}"
        call = {"name": "run_correctness", "arguments": json.dumps({"kernel_code": code})}
        output = "FAILED: Output mismatch\n" + "one line of the output\n" * (0 if turn else 450_000)
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "function": call}]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": output},
        ]
    log, out = scratch / "long.json", scratch / "long"
    log.write_text(json.dumps(messages))
    timed(*TRACEMINER, "run", log, "--db", scratch / "long.duckdb", "--out", out)
    page = max((out / "transcripts").iterdir(), key=lambda path: path.stat().st_size)
    print(f"300 turns, one with 10 MB of output: a page of {page.stat().st_size / 1e6:.0f} MB")
    time_actions(
        ("open it", page),
        ("unfold the output", "location.hash = 'call-0'"),
        ("unfold everything", "document.querySelector('[data-fold-all]').click()"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--venv", type=Path, help="keep the rival's venv here between runs")
    parser.add_argument("--no-rival", action="store_true")
    parser.add_argument("--large", type=Path, help="a corpus of 20,000, for the browser's times")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(traceminer.__file__).parent, quiet=1)  # as pip does on install
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        ingest, report = ours(arguments.corpus, scratch / "report")
        time_summary_pages(scratch / "report")
        if not arguments.no_rival:
            theirs = rival(arguments.corpus, arguments.venv or scratch / "venv", scratch).wall
            both = ingest.wall + report.wall
            print(f"Faster: report {theirs / report.wall:.1f}x, with ingest {theirs / both:.1f}x")
        if arguments.large:
            large_ingest, large_report = ours(arguments.large, scratch / "large")
            print(
                f"  {megabytes(arguments.large) / megabytes(arguments.corpus):.1f}x the logs:"
                f" ingest {large_ingest.wall / ingest.wall:.1f}x as long,"
                f" report {large_report.wall / report.wall:.1f}x"
            )
            time_summary_pages(scratch / "large")
        time_long_transcript(scratch)


if __name__ == "__main__":
    main()
