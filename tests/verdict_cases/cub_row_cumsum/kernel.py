import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

cub_cumsum_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>
#include <cub/block/block_scan.cuh>

__global__ void scan_kernel(const float* x, float* y, int L) {
    using Scan = cub::BlockScan<float, 256>;
    __shared__ typename Scan::TempStorage tmp;
    size_t base = (size_t)blockIdx.x * L;
    float carry = 0.f;
    for (int s = 0; s < L; s += 256) {
        int i = s + threadIdx.x;
        float v = i < L ? x[base + i] : 0.f, out, total;
        Scan(tmp).InclusiveSum(v, out, total);
        if (i < L) y[base + i] = out + carry;
        carry += total;
        __syncthreads();
    }
}

torch::Tensor row_scan(torch::Tensor x) {
    auto y = torch::empty_like(x);
    scan_kernel<<<x.size(0), 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
    return y;
}
"""

cub_cumsum_cpp = """
torch::Tensor row_scan(torch::Tensor x);
"""

ext = load_inline(
    name="cub_cumsum",
    cpp_sources=cub_cumsum_cpp,
    cuda_sources=cub_cumsum_source,
    functions=["row_scan"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return ext.row_scan(x.contiguous())
