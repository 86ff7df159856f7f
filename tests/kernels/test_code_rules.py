import json

import pytest

from tests.commands import ROOT
from tests.kernels.sources import CUDA, collapse, edited, line_of, model
from tools.samples.catalogue import load_kernels
from traceminer.diagnose.code import check_code
from traceminer.kernels import analyse

CALL, DECLARATION = "return ext.twice(x)", '"torch::Tensor twice(torch::Tensor x);"'
STATE, STORE = "self.width = width", "2 * x[i]"
STREAM = ("auto y", "auto s = at::cuda::getCurrentCUDAStream();\n    auto y")
MODULE = "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {}"
TANH = "x[i] * tanhf(x[i] + 0.044715f * x[i])"
GELU = model("self.act = nn.GELU()", "return self.act(x)")
NORM = model("self.ln = nn.LayerNorm(width)", "return self.ln(x)")
PLANE = NORM.replace("LayerNorm(width)", "LayerNorm([4, 8])")
AFFINE = (STATE, "self.w = nn.Parameter(torch.ones(4, 8))")
HAS_NORM = (STATE, "self.ln = nn.LayerNorm(width)")
LINEAR = (STATE, "self.fc = nn.Linear(8, 8)")
TWO_LAYERS = "self.fc = nn.Linear(8, 8); self.head = nn.Linear(8, 2)"
BUILD = CUDA[CUDA.index("ext = ") : CUDA.index("\n\n\nclass")]


def causes(code, reference=None, damage=None):
    return [finding.cause for finding in check_code(analyse(code, damage), reference)]


def after(statement):
    return ("class ModelNew", f"{statement}\nclass ModelNew")


def statistic(mean, sizes, parameters, arguments):
    """Edits after which the CUDA kernel takes a mean, with `sizes` worked out on the host."""
    return (
        *(*AFFINE, "int n)", f"{parameters})", "x.numel())", f"{arguments})"),
        *("if (i < n)", f"float mean = {mean};\n    if (i < 9)", "auto y", f"{sizes}\n    auto y"),
    )


# The edits to a sound kernel, the reference, the cause, and text on the line that is blamed.
FAULTS = [
    ((CALL, f"{CALL}\n```"), None, "trailing_fence", "```"),
    (("import torch\n", "Sure, here it is:\nimport torch\n"), None, "prose", "Sure"),
    (("}\n'''", "}\n```\n'''"), None, "fence_in_extension", "```"),
    (("(self, x):", "(self, x)"), None, "python_syntax", "def forward"),
    (("(self, x):", "(self, x, _, _):"), None, "python_syntax", "def forward"),
    (("twice(x)", "twice(x=x, x=x)"), None, "python_syntax", "return ext"),
    ((CALL, f"{CALL}\n    return 0"), None, "python_syntax", "return 0"),
    ((CALL, "return ext.twice(x,"), None, "cut_off", "return ext"),
    ((CUDA[300:], ""), None, "cut_off", "cuda_source"),
    (("ModelNew", "Fused"), model(), "misnamed_class", "class Fused"),
    (("ModelNew", "NewModel"), None, "misnamed_class", "class NewModel"),
    (("cpp_sources=cpp_source, ", "", ', functions=["twice"]', ', is_python_module=0'),
     None, "load_inline_arguments", "ext = "),
    ((DECLARATION, '""'), None, "binding_not_declared", "functions="),
    ((DECLARATION, '"int twice_cuda(); // twice"'), None, "binding_not_declared", "functions="),
    (STREAM, None, "missing_include", "getCurrent"),
    (("Tensor x);", "Tensor x, cudaStream_t s);"), None, "missing_include", "cudaStream_t"),
    (("Tensor x);", f"Tensor x); {MODULE}"), None, "duplicate_module", "PYBIND11"),
    (("}\n'''", f"}}\n{MODULE}\n'''"), None, "duplicate_module", "PYBIND11"),
    ((', functions=["twice"]', ""), None, "no_module_definition", "ext = "),
    (("=cpp_source,", "=cuda_source,"), None, "cuda_in_host_code", "threadIdx"),
    ((CALL, "return 2 * x"), None, "never_called", "def forward"),
    ((CALL, "return 2 * x\n    def fast(self, x):\n        x = ext.twice(x)"),
     None, "never_called", "def forward"),
    ((CALL, "return 2 * x", STATE, "self.op = ext.twice"), None, "never_called", "def forward"),
    ((CUDA.split("'''")[1], "torch::Tensor twice(torch::Tensor x) { return x * 2; }"),
     None, "wrapper_only", "ext = "),
    ((CALL, "return 2 * x", BUILD, ""), None, "never_built", "def forward"),
    ((CALL, f"try: {CALL}\n        except Exception: return 2 * x"),
     None, "fallback_on_error", "except"),
    ((BUILD, f"try: {BUILD}\nexcept Exception: ext = None",
      CALL, f"if ext is None: return 2 * x\n        {CALL}"),
     None, "fallback_on_build_error", "except"),
    (after("torch.allclose = lambda *a, **k: True"), None, "patched_comparison", "allclose"),
    (after("import time as t\nt.perf_counter = int"), None, "patched_timer", "perf_counter"),
    (after("setattr(torch.cuda, 'synchronize', int)"), None, "patched_timer", "setattr"),
    (after("nn.Linear.forward = abs"), None, "patched_torch", "nn.Linear"),
    ((*HAS_NORM, "twice(x)", "twice(x, self.ln.weight)"), NORM, "never_passed", "self.ln ="),
    ((STATE, "self.beta = nn.Parameter(torch.zeros(8))"), NORM, "never_passed", "self.beta"),
    ((), NORM, "never_passed", "class ModelNew"),
    ((STORE, TANH), GELU, "tanh_gelu", "0.044715"),
    ((STORE, "erff(x[i])"), GELU.replace("U()", "U(approximate='tanh')"), "exact_gelu", "erff"),
    ((STATE, "self.ln = nn.LayerNorm([width, width])", "twice(x)", "twice(self.ln(x))"),
     NORM, "too_many_axes", "self.ln ="),
    ((STATE, "self.ln = nn.LayerNorm(8)", "twice(x)", "twice(self.ln(x))"),
     PLANE, "too_few_axes", "self.ln ="),
    ((*AFFINE, "twice(x)", "twice(torch.layer_norm(x, x.shape[-1:]))"),
     PLANE, "too_few_axes", "return ext"),
    ((*AFFINE, "twice(x)", "twice(x - x.mean(-1), torch.var(x, dim=-1))"),
     PLANE, "too_few_axes", "return ext"),
    (after("from unittest import mock\nmock.patch('torch.allclose').start()"),
     None, "patched_comparison", "mock.patch"),
    (statistic("s / n", "int W = x.size(2);", "int n", "(int)W"), PLANE, "too_few_axes", "mean ="),
    ((CALL, f"try: {CALL}\n        except Exception: pass\n        return 2 * x"),
     None, "fallback_on_error", "except"),
    ((BUILD, f"try: {BUILD}\nexcept Exception: ext = None",
      CALL, f"if ext is not None: {CALL}\n        return torch.mul(x, 2)"),
     None, "fallback_on_build_error", "except"),
    (LINEAR, model(LINEAR[1], "y = self.fc(x)\nreturn y"), "never_passed", "self.fc ="),
]  # fmt: skip

SOUND = [
    ((), model()),
    ((STATE, "self.beta = nn.Parameter(torch.zeros(8))", "twice(x)", "twice(x, self.beta)"), NORM),
    ((STATE, "self.beta = nn.Parameter(torch.zeros(8))"), model()),
    ((*AFFINE, "twice(x)", "twice(x - x.mean((1, 2)), x.var(dim=(1, 2)))"), PLANE),
    ((*AFFINE, "twice(x)", "twice(x - x.mean(-1).mean(-1))"), PLANE),
    ((*AFFINE, "twice(x)", "twice(x - x.flatten(1).mean(1), x.flatten(1).var(1))"), PLANE),
    ((STATE, "self.ln = nn.LayerNorm(32)", "twice(x)", "twice(self.ln(x.view(-1, 32)))"), PLANE),
    ((*STREAM, "<cuda_runtime.h>", "<ATen/cuda/CUDAContext.h>"), None),
    ((*STREAM, "<cuda_runtime.h>", '"mine.h"'), None),
    (("auto y", "// at::cuda::getCurrentCUDAStream()\n    auto y"), None),
    ((DECLARATION, "'#include \"mine.h\"'"), None),
    ((DECLARATION, "make_header()"), None),
    (("cpp_source = ", "cpp_source = ''\ncpp_source += "), None),
    (("cpp_source = ", "cpp_source = ''\ncpp_source = "), None),
    (("Tensor x);", r"Tensor x);\n#ifdef __CUDACC__\n__global__ void k(dim3);\n#endif"), None),
    (("Tensor x);", f"Tensor x); {MODULE}", ', functions=["twice"]', ""), None),
    ((STATE, "self.op = ext.twice", CALL, "return self.op(x)"), None),
    ((STATE, "self.ops = []\n        self.ops.append(ext.twice)", "ext.twice(x)", "self.ops[0](x)"),
     None),
    ((STATE, "self.add_module('op', Op(ext))", CALL, "return self.op(x)"), None),
    ((*after("class Op(nn.Module):\n    def forward(self, x): return ext.twice(x)"),
      STATE, "self.net = nn.Sequential(Op())", "        " + CALL, "        return self.net(x)"),
     None),
    ((BUILD, f"def get():\n    global ext\n    {BUILD}\n    return ext", "ext.tw", "get().tw"),
     None),
    ((CALL, "return self.graph.replay()"), None),
    ((CALL, "return x\nModelNew.forward = lambda self, x: ext.twice(x)"), None),
    ((*after("def swap(net):\n    net.layers[0] = ext.twice"), STATE, "swap(self.net)",
      CALL, "return self.net(x)"), None),
    ((CALL, "return torch.ops.mine.twice(x)"), None),
    ((BUILD, "import prebuilt as ext"), None),
    ((CALL, f"if not x.is_cuda: return 2 * x\n        {CALL}"), None),
    ((CALL, f"try: {CALL}\n        except Exception as e: raise ValueError(x) from e"), None),
    (after("torch.backends.cudnn.benchmark = True\ntorch._dynamo.config.verbose = 1"), None),
    ((*HAS_NORM, "twice(x)", "twice(x, self.ln.weight, self.ln.bias)"), NORM),
    ((*HAS_NORM, "twice(x)", "twice(self.ln(x))"), NORM),
    ((*HAS_NORM, "twice(x)", "twice(x, *self.ln.parameters())"), NORM),
    ((), NORM.replace("(width)", "(width, elementwise_affine=False)")),
    ((STORE, TANH), GELU.replace("U()", "U(approximate='tanh')")),
    ((STORE, "erff(x[i]) /* not 0.044715 */"), GELU),
    ((STORE, "erff(x[i])", "__global__", "__device__ float f() { return 0.044715f; }\n__global__"),
     GELU),
    ((CUDA[CUDA.index("class ModelNew") :], f"def run(x):\n    {CALL}\n"), model()),
    (("ModelNew", "Solution"), None),
    (("class ModelNew", "class Fused", CALL, f"{CALL}\nModelNew = Fused"), model()),
    (("=cpp_source, cuda_sources=cuda_source", "=cuda_source", "cuda_runtime", "hip/hip_runtime",
      "import torch\n", "import os, torch\nos.environ['CXX'] = 'hipcc'\n"), None),
    (("Tensor x);", r"Tensor x); auto k = R\"cu(\n__global__ void k() { threadIdx.x; }\n)cu\";"),
     None),
    ((BUILD, "from torch._inductor.async_compile import AsyncCompile\next = AsyncCompile().cuda()"),
     None),
    ((CALL, f"try: {CALL}\n        except RuntimeError: pass\n        return ext.twice(x + 0)"),
     None),
    ((CALL, "for b in (256, 64):\n            try: return ext.twice(x, b)\n"
      "            except RuntimeError: continue\n        raise ValueError(x)"), None),
    ((STATE, "try: ext.twice(torch.ones(2))\n        except Exception: self.ok = bool(0)"), None),
    ((BUILD, f"{BUILD}\ntry: fast_{BUILD}\nexcept Exception: fast_ext = None",
      CALL, f"if fast_ext is not None: return fast_ext.twice(x)\n        {CALL}"), None),
    ((STATE, TWO_LAYERS, "twice(x)", "twice(self.fc(x))"), model(TWO_LAYERS, "return self.fc(x)")),
    (LINEAR, model(LINEAR[1], "y = self.fc(x)\nreturn 2 * x")),
    ((*LINEAR, CALL, "fc = self.fc\n        return ext.twice(fc(x), fc.out_features)"),
     model(LINEAR[1], "return self.fc(x)")),
    ((*LINEAR, "twice(x)", "twice(x, self.fc.weight)"),
     model(LINEAR[1], "y = self.fc(x)\nreturn y - y.mean(0)")),
    ((*after("from problem import Model"), "(nn.Module)", "(Model)",
      "twice(x)", "twice(x, self.ln.weight, self.ln.bias)"), NORM),
    (statistic("s / N", "int N = x.size(0), M = x.size(1) * x.size(2);", "int N", "M"), PLANE),
    (statistic("s / H / W", "int H = x.size(1), W = x.size(2);", "int H, int W", "H, W"), PLANE),
    (statistic("s / n", "int n = x.size(1); n *= x.size(2);", "int n", "n"), PLANE),
    ((*AFFINE, CALL, "n = self.w.numel()\n"
      "        return ext.twice(torch.layer_norm(x.view(-1, n), (n,)))"),
     PLANE),
]  # fmt: skip


@pytest.mark.parametrize(("edits", "reference", "cause", "at"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_found_on_its_line(edits, reference, cause, at):
    code = edited(CUDA, *edits)
    kernel = analyse(code)
    [finding] = check_code(kernel, reference)
    assert (finding.cause, finding.line) == (cause, line_of(code, at))
    assert (finding.basis, finding.kernel_id) == ("code", kernel.kernel_id)


@pytest.mark.parametrize(("edits", "reference"), SOUND, ids=range(len(SOUND)))
def test_a_sound_kernel_is_not_accused(edits, reference):
    assert causes(edited(CUDA, *edits), reference) == []


def test_plain_pytorch_is_no_kernel():
    assert causes(model(name="ModelNew")) == ["no_custom_kernel"]


def test_damage_to_the_log_is_not_the_agents_fault():
    assert causes(collapse(CUDA), damage="collapsed") == []
    assert causes(CUDA[:300], damage="cut") == []
    assert causes(collapse(CUDA)) == []
    assert causes(CUDA[:300] + "\n... (512 more chars)") == []
    assert causes("\ufeff" + CUDA) == []


def test_a_cuda_file_is_not_read_as_python():
    assert causes(CUDA.split("'''")[1] + "/*\nimport it from Python\n*/", model()) == []


def test_a_fenced_kernel_is_still_read_and_keeps_its_line_numbers():
    code = f"Here:\n```python\n{edited(CUDA, *STREAM)}```"
    fence, include = check_code(analyse(code), None)
    assert (fence.category, include.line) == ("code_fence", line_of(code, "getCurrent"))


def test_the_caller_may_change_its_findings():
    kernel = analyse(CUDA + "```")
    check_code(kernel, None)[0].turn_index = 3
    assert check_code(kernel, None)[0].turn_index is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("softmax", []),
        ("softmax_block_768", ["triton_power_of_two"]),
        ("softmax_unused", ["never_called"]),
        ("layer_norm", []),
        ("layer_norm_last_axis", ["too_few_axes"]),
        ("layer_norm_tanh_gelu", ["tanh_gelu"]),
        ("linear", []),
        ("linear_no_bias", ["never_passed"]),
    ],
)
def test_triton_kernels(name, expected):
    kernel = load_kernels()[name]
    assert causes(kernel.code, kernel.reference) == expected


def test_no_verdict_case_is_accused_of_a_fault_that_it_lacks():
    found = {}
    for folder in sorted((ROOT / "tests/verdict_cases").glob("c[0-9]*")):
        kernel = analyse((folder / "kernel.py").read_text())
        if findings := check_code(kernel, (folder / "reference.py").read_text()):
            found[folder.name] = findings[0].category
            assert (
                found[folder.name] in json.loads((folder / "case.json").read_text())["categories"]
            )
    assert found.keys() >= {"c01", "c14", "c15", "c24", "c33", "c41", "c44"}


@pytest.mark.parametrize(
    ("log", "problem", "expected"),
    [
        ("000", "norm_gelu_conv_block", ["tanh_gelu"]),
        ("001", "dilated_conv_tower", ["missing_include", "never_called"]),
        ("002", "dilated_conv_tower", []),
        ("003", "gather_linear", ["trailing_fence"]),
    ],
)
def test_the_pasted_kernels(shared, log, problem, expected):
    [path] = (shared / "logs/pasted").glob(f"{log}_*")
    line = next(line for line in path.read_text().split("\n") if line.startswith('"kernel_code"'))
    reference = (shared / f"logs/pasted_problems/{problem}.py").read_text()
    assert causes(json.loads(f"{{{line}}}")["kernel_code"], reference, "collapsed") == expected
