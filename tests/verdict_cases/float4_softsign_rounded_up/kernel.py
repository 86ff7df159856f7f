import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

softsign_vec_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__device__ __forceinline__ float ss(float v) { return v / (1.f + fabsf(v)); }

__global__ void softsign_kernel(const float4* x, float4* y, int n4) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n4) return;
    float4 v = x[i];
    y[i] = make_float4(ss(v.x), ss(v.y), ss(v.z), ss(v.w));
}

torch::Tensor softsign_cuda(torch::Tensor x) {
    auto y = torch::empty_like(x);
    int n4 = (x.numel() + 3) / 4;
    softsign_kernel<<<(n4 + 255) / 256, 256>>>((const float4*)x.data_ptr<float>(), (float4*)y.data_ptr<float>(), n4);
    return y;
}
"""

softsign_vec_cpp = """
torch::Tensor softsign_cuda(torch::Tensor x);
"""

ext = load_inline(
    name="softsign_vec",
    cpp_sources=softsign_vec_cpp,
    cuda_sources=softsign_vec_source,
    functions=["softsign_cuda"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return ext.softsign_cuda(x.contiguous())
