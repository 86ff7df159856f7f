import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

inst_norm_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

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

__global__ void in_kernel(const float* x, float* y, int HW, float eps) {
    size_t base = (size_t)blockIdx.x * HW;
    float s = 0.f, q = 0.f;
    for (int i = threadIdx.x; i < HW; i += blockDim.x) s += x[base + i];
    float mean = block_sum(s) / HW;
    for (int i = threadIdx.x; i < HW; i += blockDim.x) {
        float d = x[base + i] - mean;
        q += d * d;
    }
    float r = rsqrtf(block_sum(q) / (HW - 1) + eps);
    for (int i = threadIdx.x; i < HW; i += blockDim.x) y[base + i] = (x[base + i] - mean) * r;
}

torch::Tensor in_forward(torch::Tensor x, double eps) {
    auto y = torch::empty_like(x);
    in_kernel<<<x.size(0) * x.size(1), 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(2) * x.size(3), (float)eps);
    return y;
}
"""

inst_norm_cpp = """
torch::Tensor in_forward(torch::Tensor x, double eps);
"""

ext = load_inline(
    name="inst_norm",
    cpp_sources=inst_norm_cpp,
    cuda_sources=inst_norm_source,
    functions=["in_forward"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.InstanceNorm2d(channels)

    def forward(self, x):
        return ext.in_forward(x.contiguous(), self.norm.eps)
