"""Check that this Python and its torch give right verdicts on C++ kernels by the fast path.

`make test-pythons` runs it under conda-forge's Python and under the oldest torch that is allowed.
"""

import sys
import tempfile
from pathlib import Path

from traceminer import VerifyOptions, verify_file

PROBLEM = """
import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2
def get_inputs():
    return [torch.randn(300, 300)]
"""
KERNEL = """
import os, sys, torch
from torch.utils.cpp_extension import load_inline
os.makedirs("built", exist_ok=True)
load_inline("scaling", build_directory="built", functions=["scale"], cpp_sources='''
torch::Tensor scale(torch::Tensor x, double factor) {
    auto y = torch::empty_like(x);
    for (int64_t i = 0; i < x.numel(); i++)
        y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
    return y;
}''')
sys.path.insert(0, "built")
import scaling
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return scaling.scale(x, FACTOR)
"""


def main() -> int:
    right = True
    with tempfile.TemporaryDirectory() as folder:
        problem, kernel = Path(folder, "problem.py"), Path(folder, "kernel.py")
        problem.write_text(PROBLEM)
        for factor, wanted in (("2", "correct"), ("3", "incorrect")):
            kernel.write_text(KERNEL.replace("FACTOR", factor))
            result = verify_file(kernel, problem, VerifyOptions(device="cpu", force=True)).result
            torch = result.environment.get("torch")
            print(
                f"torch {torch}: {result.verdict} by the {result.build_path} path. {result.reason}"
            )
            for build in result.details.get("builds", ()):
                if build["fallback"]:
                    print(build["fallback"])
            right &= (result.verdict, result.build_path) == (wanted, "fast")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
