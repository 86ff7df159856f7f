import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

argmax_dim_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

using namespace std;

template <typename S>
__global__ void argmax_kernel(const S* x, int64_t* y, int R, int inner, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const S* p = x + (size_t)(i / inner) * R * inner + i % inner;
    S best = p[0];
    int arg = 0;
    for (int r = 1; r < R; ++r) {
        S v = p[(size_t)r * inner];
        if (v > best || (v != v && best == best)) { best = v; arg = r; }
    }
    y[i] = arg;
}

torch::Tensor argmax_cuda(torch::Tensor x, int64_t dim) {
    vector<int64_t> shape = x.sizes().vec();
    int R = shape[dim], inner = 1;
    for (int d = dim + 1; d < x.dim(); ++d) inner *= shape[d];
    shape.erase(shape.begin() + dim);
    auto y = torch::empty(shape, x.options().dtype(torch::kLong));
    int n = y.numel();
    AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "argmax_cuda", ([&] {
        argmax_kernel<scalar_t><<<(n + 127) / 128, 128>>>(x.data_ptr<scalar_t>(), y.data_ptr<int64_t>(), R, inner, n);
    }));
    return y;
}
"""

argmax_dim_cpp = """
torch::Tensor argmax_cuda(torch::Tensor x, int64_t dim);
"""

ext = load_inline(
    name="argmax_dim",
    cpp_sources=argmax_dim_cpp,
    cuda_sources=argmax_dim_source,
    functions=["argmax_cuda"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return ext.argmax_cuda(x.contiguous(), self.dim % x.dim())
