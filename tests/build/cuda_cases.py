"""CUDA sources in the styles that agents write. Each good one computes `f(x) = 2 * x`."""

from dataclasses import dataclass

import torch

EXTENSION = "#include <torch/extension.h>\n"
KERNEL = """
__global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
"""
TEMPLATE = """
template <typename T, int K> __global__ void scale(const T* x, T* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = static_cast<T>(K) * x[i];
}
"""
ARGUMENTS = "(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());"
LAUNCH = f"twice<<<4, 64>>>{ARGUMENTS}"


@dataclass(frozen=True)
class Case:
    cuda: str
    headers: str | None = None  # what the fast path gives nvcc; None if stock rejects the source
    cpp: str = "torch::Tensor f(torch::Tensor x);"
    functions: tuple[str, ...] | None = ("f",)
    flags: tuple[str, ...] = ("-O3",)

    def arguments(self, name):
        return {
            "name": name,
            "cpp_sources": self.cpp,
            "cuda_sources": self.cuda,
            "functions": self.functions and list(self.functions),
            "extra_cuda_cflags": list(self.flags),
        }


def source(body=LAUNCH, device=KERNEL, includes="", first=EXTENSION):
    function = f"torch::Tensor f(torch::Tensor x) {{\nauto y = torch::empty_like(x);\n{body}\n"
    return f"{first}{includes}\n{device}\n{function}return y;\n}}\n"


def with_device_statement(statement, before=""):
    return source(device=before + KERNEL.replace("if (i < n)", f"{statement} if (i < n)"))


MODULE = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f, py::arg("x")); }\n'
CONTEXT = "#include <ATen/cuda/CUDAContext.h>\n"
OPERATORS = " ".join(sorted({*dir(torch._C._VariableFunctions), *dir(torch.Tensor)}))

ACCEPTED = {
    "plain": Case(source(), "sketched"),
    "implicit_headers_only": Case(source(first=""), "sketched"),
    "no_flags": Case(source(), "sketched", flags=()),
    "own_flags": Case(
        with_device_statement("static_assert(TILE == 32); y[0] = expf(x[0]) * 0 + 2 * x[0];"),
        "sketched",
        flags=("-O3", "--use_fast_math", "-DTILE=32", "-arch=sm_90", "-lineinfo"),
    ),
    # Its further macros are named in the precompiled header, which GCC then wants made with them.
    "features_of_one_architecture": Case(
        source(), "sketched", flags=("-O3", "-gencode=arch=compute_90a,code=sm_90a")
    ),
    "checks": Case(
        source(
            'TORCH_CHECK(x.is_cuda() && x.dtype() == torch::kFloat32, "bad ", x.sizes());'
            f'AT_ASSERTM(x.is_contiguous(), "gaps"); if (x.dim() > 9) AT_ERROR("rank"); {LAUNCH}'
        ),
        "sketched",
    ),
    "dispatch_with_halves": Case(
        source(
            'AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "f", [&] {'
            "scale<scalar_t, 2><<<4, 64>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), 256);"
            "});",
            TEMPLATE,
        ),
        "sketched",
    ),
    "anonymous_namespace_and_constant_memory": Case(
        source(
            "float two = 2; cudaMemcpyToSymbol(factor, &two, sizeof two);"
            "cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);"
            f"twice<<<max(4, 1), 64, 65536>>>{ARGUMENTS}",
            f"namespace {{ __constant__ float factor; {KERNEL.replace('2 *', 'factor *')} }}",
        ),
        "sketched",
    ),
    "stream_and_guard": Case(
        source(
            "const at::cuda::OptionalCUDAGuard guard(device_of(x));"
            f"twice<<<4, 64, 0, at::cuda::getCurrentCUDAStream()>>>{ARGUMENTS}"
            "C10_CUDA_KERNEL_LAUNCH_CHECK();",
            includes=f"{CONTEXT}#include <c10/cuda/CUDAGuard.h>",
        ),
        "sketched",
    ),
    "torch_operators": Case(
        source(
            "std::vector<int64_t> shape = x.sizes().vec();"
            "auto best = std::get<0>(torch::max(x.view({-1, 1}), 1));"
            "auto zero = torch::zeros(shape, x.options().dtype(torch::kFloat32));"
            "x = (torch::cat({best.reshape(shape)}, 0) + zero * 3).to(torch::kFloat).contiguous();"
            + LAUNCH
        ),
        "sketched",
    ),
    "cublas": Case(
        source(
            "y.copy_(x); float two = 2;"
            "cublasSscal(at::cuda::getCurrentCUDABlasHandle(), 256, &two, y.data_ptr<float>(), 1);",
            includes=f"#include <cublas_v2.h>\n{CONTEXT}",
        ),
        "sketched",
    ),
    "tensor_cores_and_groups": Case(
        source(
            device="using namespace nvcuda; namespace cg = cooperative_groups;"
            + KERNEL.replace(
                "if (i < n)",
                "wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;"
                "wmma::fill_fragment(a, __float2half(0)); cg::this_thread_block().sync();"
                "if (i < n)",
            ),
            includes="#include <mma.h>\n#include <cooperative_groups.h>",
        ),
        "sketched",
    ),
    "group_reductions": Case(
        source(includes="#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>"),
        "sketched",
    ),
    "own_module": Case(source() + MODULE, "sketched", cpp="", functions=None),
    "accessors": Case(
        source(
            "copy<<<4, 64>>>(x.packed_accessor32<float, 1, torch::RestrictPtrTraits>(),"
            "y.packed_accessor32<float, 1, torch::RestrictPtrTraits>());",
            "using View = torch::PackedTensorAccessor32<float, 1, torch::RestrictPtrTraits>;"
            "__global__ void copy(View x, View y) {"
            "int i = blockIdx.x * 64 + threadIdx.x; y[i] = 2 * x[i]; }",
        ),
        "core",
    ),
    "a_message_may_name_any_operator": Case(
        source(f'TORCH_CHECK(x.is_cuda(), "not a CUDA tensor: {OPERATORS}"); {LAUNCH}'), "sketched"
    ),
    "indexing_by_numbers": Case(source(f"x.index({{0}}); {LAUNCH}"), "core"),
    "using_namespace_std": Case(source(includes="using namespace std;"), "all"),
}

REJECTED = {
    "stream_without_its_header": Case(
        source(f"twice<<<4, 64, 0, at::cuda::getCurrentCUDAStream()>>>{ARGUMENTS}")
    ),
    "header_only_in_cpp": Case(
        source("at::cuda::getCurrentCUDAStream();"), cpp=f"{CONTEXT}{Case.cpp}"
    ),
    "header_only_in_cuda": Case(
        source(includes=CONTEXT), cpp=f"{Case.cpp} void g(cudaStream_t stream);"
    ),
    "header_after_its_use": Case(source("at::cuda::getCurrentCUDAStream();") + CONTEXT),
    "undeclared_binding": Case(source(), cpp=""),
    "declared_differently": Case(source(), cpp="torch::Tensor f(const torch::Tensor& x);"),
    "second_module": Case(source() + MODULE),
    "pybind_without_extension_h": Case(source("py::object none;", first="")),
    "device_function_called_from_host": Case(
        source("one();", "__device__ float one() { return 1; }")
    ),
    "host_function_called_from_device": Case(
        with_device_statement("y[0] = one();", "float one() { return 1; }")
    ),
    "tensor_method_in_device_code": Case(
        source("", "__global__ void k(torch::Tensor x, float* y) { *y = x.size(0); }")
    ),
    "half_operators_are_off": Case(
        with_device_statement("__half h = __float2half(1); y[0] = __half2float(h * h);")
    ),
    "half_operators_turned_on_too_late": Case(
        source(
            "",
            "__global__ void k(__half* h) { *h = *h * *h; }",
            "#undef __CUDA_NO_HALF_OPERATORS__\n#include <cuda_fp16.h>",
        )
    ),
    "macro_that_breaks_the_headers": Case(source(first=f"#define T 128\n{EXTENSION}")),
    "name_of_a_torch_macro": Case(with_device_statement("int TORCH_VERSION_MAJOR = 1;")),
    "name_from_a_system_header": Case(with_device_statement("", "__constant__ float pause[4];")),
    "ambiguous_in_device_code": Case(
        with_device_statement("y[0] = mutex;", "using namespace std; __device__ float mutex;")
    ),
    "standard_header_not_included": Case(with_device_statement("y[0] = sizeof(std::regex);")),
    "type_to_dispatch_on": Case(source('AT_DISPATCH_FLOATING_TYPES(x.dtype(), "f", [&] {});')),
    "pointer_type_that_torch_lacks": Case(source("x.data_ptr<__half>();")),
    "too_much_shared_memory": Case(
        with_device_statement(
            "__shared__ float s[1 << 16]; s[i] = x[i]; __syncthreads(); *y = s[n];"
        )
    ),
}
