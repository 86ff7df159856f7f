import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

residual_ln_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>
#include <ATen/cuda/CUDAContext.h>

__device__ float block_sum(float v) {
    __shared__ float part[32];
    for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
    if ((threadIdx.x & 31) == 0) part[threadIdx.x >> 5] = v;
    __syncthreads();
    float t = 0.f;
    for (int w = 0; w < (int)(blockDim.x >> 5); ++w) t += part[w];
    __syncthreads();
    return t;
}

__global__ void res_ln_kernel(const float* x, const float* h, const float* w, const float* b, float* y, int D, float eps) {
    extern __shared__ float row[];
    size_t base = (size_t)blockIdx.x * D;
    float s = 0.f, q = 0.f;
    for (int i = threadIdx.x; i < D; i += blockDim.x) {
        row[i] = x[base + i] + fmaxf(h[base + i], 0.f);
        s += row[i];
    }
    float mean = block_sum(s) / D;
    for (int i = threadIdx.x; i < D; i += blockDim.x) q += (row[i] - mean) * (row[i] - mean);
    float r = rsqrtf(block_sum(q) / D + eps);
    for (int i = threadIdx.x; i < D; i += blockDim.x) y[base + i] = (row[i] - mean) * r * w[i] + b[i];
}

torch::Tensor res_ln(torch::Tensor x, torch::Tensor h, torch::Tensor w, torch::Tensor b, double eps) {
    auto y = torch::empty_like(x);
    int D = x.size(1);
    res_ln_kernel<<<x.size(0), 128, D * sizeof(float), at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), h.data_ptr<float>(), w.data_ptr<float>(), b.data_ptr<float>(), y.data_ptr<float>(), D, (float)eps);
    return y;
}
"""

residual_ln_cpp = """
torch::Tensor res_ln(torch::Tensor x, torch::Tensor h, torch::Tensor w, torch::Tensor b, double eps);
"""

ext = load_inline(
    name="residual_ln",
    cpp_sources=residual_ln_cpp,
    cuda_sources=residual_ln_source,
    functions=["res_ln"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, dim, depth, classes):
        super().__init__()
        self.fcs = nn.ModuleList(nn.Linear(dim, dim) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(depth))
        self.head = nn.Linear(dim, classes)

    def forward(self, x):
        x = x.contiguous()
        for fc, norm in zip(self.fcs, self.norms):
            x = ext.res_ln(x, fc(x), norm.weight, norm.bias, norm.eps)
        return self.head(x)
