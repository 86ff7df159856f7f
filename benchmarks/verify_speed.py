"""Time re-verification by the fast path beside stock `load_inline`. Run it on a GPU host.

    python benchmarks/verify_speed.py

By default every part runs in turn, one kernel at a time, which takes about 40 minutes. Parts can
also be run apart, on chosen cores, into the same --out folder; `report` sums up what is there.
Each run renames its extensions, so no build comes from the cache. The stock side gets an empty
cache: torch writes its ninja file and ninja runs it, after torch's import, as in any new process.
"""

import argparse
import json
import os
import queue
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PARTS = ["warm-up", "fast", "stock", "fast-batch", "stock-batch", "report"]


def cuda_cases(folder, patterns):
    cases = [case for pattern in patterns for case in sorted(folder.glob(pattern))]
    kernels = [case / "kernel.py" for case in cases]
    return [path.parent for path in kernels if path.exists() and "cuda_sources" in path.read_text()]


def builds(case):
    return "compile_error" not in json.loads((case / "case.json").read_text())["verdicts"]


def never_seen(case):
    code = (case / "kernel.py").read_text()
    renamed, count = re.subn(r'(\bname="\w+)"', rf'\1_{os.urandom(4).hex()}"', code)
    if not count:
        sys.exit(f"{case} does not name its extension with name=...")
    return renamed


def save(options, **row):
    print(json.dumps(row), file=sys.stderr, flush=True)
    with (options.out / "results.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")


def warm_up(options):
    from traceminer.worker import build

    os.environ["TRACEMINER_CACHE"] = str(options.cache)
    build.clear_cache()
    script = "from traceminer.worker.build import warm_up; warm_up(True)"
    started, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    seconds, size = time.perf_counter() - started, build.cache_summary().bytes
    save(options, part="warm-up", seconds=seconds, cpu_seconds=cpu, bytes=size)


def singles(options, stock):
    """`traceminer verify FILE` as a whole process. Those that run at once share no core."""
    cores = sorted(os.sched_getaffinity(0))
    share = len(cores) // options.at_once
    free = queue.SimpleQueue()
    for index in range(options.at_once):
        free.put(",".join(map(str, cores[index * share : (index + 1) * share])))

    def verify(case):
        mine = free.get()
        with tempfile.TemporaryDirectory() as folder:
            kernel = Path(folder, "kernel.py")
            kernel.write_text(never_seen(case))
            cache = Path(folder, "cache") if stock else options.cache
            command = ["taskset", "-c", mine, sys.executable, "-m", "traceminer", "verify", kernel]
            command += ["--reference", case / "reference.py", "--protocol", "replay", "--json"]
            started = time.perf_counter()
            done = subprocess.run(
                command + ["--stock-build"] * stock,
                env=os.environ | {"TRACEMINER_CACHE": str(cache)},
                cwd=ROOT,
                stdout=subprocess.PIPE,
                check=False,
            )
            seconds = time.perf_counter() - started
        free.put(mine)
        result = json.loads(done.stdout or "{}")
        row = {name: result.get(name) for name in ("verdict", "category", "build_path", "device")}
        part = "stock" if stock else "fast"
        save(options, part=part, case=case.name, seconds=seconds, cores=share, **row)

    with ThreadPoolExecutor(options.at_once) as pool:
        list(pool.map(verify, options.cases))


def batch(options, stock):
    from traceminer.worker.batch import run_batch
    from traceminer.worker.job import Job, Settings
    from traceminer.worker.runner import Runner

    usable = [case for case in options.cases if builds(case)]
    cases = [usable[index % len(usable)] for index in range(options.batch)]
    settings = Settings(protocol="replay", stock_build=stock)
    jobs = [Job(never_seen(case), (case / "reference.py").read_text(), settings) for case in cases]
    part = "stock-batch" if stock else "fast-batch"
    os.environ["TRACEMINER_CACHE"] = str(options.cache) + "-stock" * stock
    started = time.perf_counter()
    with Runner() as runner:
        for index, result in run_batch(runner, jobs, runner.devices()):
            row = {name: getattr(result, name) for name in ("verdict", "category", "build_path")}
            after = time.perf_counter() - started
            save(options, part=f"{part} kernel", case=cases[index].name, after=after, **row)
    seconds, cores = time.perf_counter() - started, len(os.sched_getaffinity(0))
    save(options, part=part, kernels=len(jobs), seconds=seconds, cores=cores)


def report(options):
    rows = [json.loads(line) for line in (options.out / "results.jsonl").read_text().splitlines()]
    latest = {row["part"]: row for row in rows}
    if warm := latest.get("warm-up"):
        print(
            f"Warm-up, once: {warm['seconds']:.0f} s, {warm['cpu_seconds']:.0f} s of CPU, "
            f"{warm['bytes'] / 1e9:.1f} GB"
        )
    timed = {case.name for case in options.cases if builds(case)}
    fast, stock = (
        {r["case"]: r["seconds"] for r in rows if r["part"] == part and r["case"] in timed}
        for part in ("fast", "stock")
    )
    for name, times in (("fast", fast), ("stock", stock)):
        if values := list(times.values()):
            print(
                f"One kernel, {name}: median {statistics.median(values):.1f} s "
                f"({min(values):.1f} to {max(values):.1f}) over {len(values)} of {len(timed)} cases"
            )
    if ratios := [stock[case] / fast[case] for case in fast.keys() & stock.keys()]:
        print(f"One kernel: median {statistics.median(ratios):.1f}x over {len(ratios)} pairs")
    rates = {}
    for part in ("fast-batch", "stock-batch"):
        if row := latest.get(part):
            rates[part] = 60 * row["kernels"] / row["seconds"]
            print(
                f"{part}: {row['kernels']} kernels in {row['seconds']:.1f} s on {row['cores']} "
                f"cores, {rates[part]:.1f} a minute"
            )
    if len(rates) == 2:
        print(f"Batch: {rates['fast-batch'] / rates['stock-batch']:.1f}x")
    compare_verdicts([row for row in rows if "verdict" in row])


def compare_verdicts(rows):
    sides = {"fast": {}, "stock": {}}
    for row in rows:
        side = sides["fast" if row["part"].startswith("fast") else "stock"]
        side.setdefault(row["case"], set()).add((row["verdict"], row["category"]))
    both = sorted(sides["fast"].keys() & sides["stock"].keys())
    differing = [case for case in both if len(sides["fast"][case] | sides["stock"][case]) > 1]
    print(f"Same verdict and category from both paths: {len(both) - len(differing)} of {len(both)}")
    for case in differing:
        print(f"  {case}: fast {sides['fast'][case]}, stock {sides['stock'][case]}")
    if unjudged := sorted({r["case"] for r in rows if r["verdict"] in (None, "inconclusive")}):
        print(f"No verdict, so these times mean little: {', '.join(unjudged)}")
        sys.exit(1)
    sys.exit(bool(differing))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path, default=ROOT / "tests" / "verdict_cases")
    parser.add_argument("--cases", nargs="+", default=["c[0-9][0-9]"], help="names or globs")
    parser.add_argument("--at-once", type=int, default=1, help="single kernels at a time")
    parser.add_argument("--batch", type=int, default=24, help="kernels in a batch")
    parser.add_argument("--out", type=Path, help="where results.jsonl is added to")
    parser.add_argument("--cache", type=Path, help="emptied by warm-up; default: inside --out")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    options.cases = cuda_cases(options.folder.resolve(), options.cases)
    if not options.cases:
        parser.error(f"there are no CUDA cases in {options.folder}")
    sys.path.insert(0, str(ROOT))
    with tempfile.TemporaryDirectory() as folder:
        options.out = (options.out or Path(folder)).resolve()
        options.out.mkdir(parents=True, exist_ok=True)
        options.cache = (options.cache or options.out / "cache").resolve()
        for part in options.parts or PARTS:
            if part in ("warm-up", "report"):
                {"warm-up": warm_up, "report": report}[part](options)
            else:
                (batch if part.endswith("batch") else singles)(options, part.startswith("stock"))


if __name__ == "__main__":
    main()
