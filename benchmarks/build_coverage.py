"""Which kernels the fast path builds, and whether stock agrees. It needs nvcc, but no GPU.

    python benchmarks/build_coverage.py LOGS --sample 8

Each kernel is imported in the sandbox, and never called. Stock builds those that the fast path
does not, and a seeded sample of the rest, whose device code is compared.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from real_kernels import real_kernels

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from traceminer.worker.build import builder, cache
from traceminer.worker.job import Job, Settings
from traceminer.worker.runner import Runner

# One-byte placeholders that CUDA's C++ library leaves in any module that includes it.
UNUSED = re.compile(r"^\.global \.align 1 \.b8 _ZN\d+_INTERNAL_")


def kernels(paths):
    found = []
    for path in paths:
        found += [k.code for k in real_kernels(path)] if path.is_dir() else [path.read_text()]
    return [code for code in dict.fromkeys(found) if "load_inline(" in code]


def device_code(library):
    """A digest of the PTX, or of the machine code where there is no PTX."""
    for form in ("-ptx", "-sass"):
        dump = subprocess.run(["cuobjdump", form, library], capture_output=True, text=True).stdout
        lines = [line.strip() for line in dump.splitlines() if not UNUSED.search(line)]
        if code := [line for line in lines if ";" in line]:
            return cache.digest(code)
    return None


def device_codes(result):
    codes = []
    for build in result.details["builds"]:
        with cache.existing(cache.BUILDS, f"{build['key']}-{build['path']}") as folder:
            codes.append(device_code(folder / builder.LIBRARY))
    return codes


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="+", type=Path, help="the real logs, or kernel files")
    parser.add_argument("--sample", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.sample and not shutil.which("cuobjdump"):
        parser.error("cuobjdump is needed to compare device code; install it, or give --sample 0")
    with Runner() as runner, ThreadPoolExecutor(options.jobs) as pool:

        def built(code, stock=False):
            return runner.check(Job(code, None, Settings(stock_build=stock)), "cpu")

        codes = kernels(options.paths)
        results = dict(zip(codes, pool.map(built, codes), strict=True))
        names = {True: "built", False: "rejected", None: "not built here"}
        tally = Counter((names[r.built], r.build_path or "no build") for r in results.values())
        for (outcome, path), count in tally.most_common():
            print(f"{count:4} {outcome}, {path}")
        fast = [code for code, r in results.items() if r.built and r.build_path == "fast"]
        sample = random.Random(0).sample(fast, min(options.sample, len(fast)))
        stock = zip(sample, pool.map(lambda code: built(code, stock=True), sample), strict=True)
        pairs = [(device_codes(results[code]), device_codes(r)) for code, r in stock if r.built]
    readable = [ours == theirs for ours, theirs in pairs if any(ours + theirs)]
    print(f"Sample of {len(sample)}: stock builds {len(pairs)}")
    print(f"Same device code in {sum(readable)} of the {len(readable)} that cuobjdump read")
    sys.exit(len(pairs) < len(sample) or not all(readable))


if __name__ == "__main__":
    main()
