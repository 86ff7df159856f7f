import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

half_rms_source = r"""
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

template <typename S>
__global__ void rms_kernel(const S* x, S* y, int D, float eps) {
    size_t base = (size_t)blockIdx.x * D;
    float q = 0.f;
    for (int i = threadIdx.x; i < D; i += blockDim.x) {
        float v = static_cast<float>(x[base + i]);
        q += v * v;
    }
    float r = rsqrtf(block_sum(q) / D + eps);
    for (int i = threadIdx.x; i < D; i += blockDim.x)
        y[base + i] = static_cast<S>(static_cast<float>(x[base + i]) * r);
}

torch::Tensor rms_forward(torch::Tensor x, double eps) {
    auto y = torch::empty_like(x);
    int B = x.size(0), D = x.size(1);
    AT_DISPATCH_FLOATING_TYPES_AND2(at::ScalarType::Half, at::ScalarType::BFloat16, x.scalar_type(), "rms", ([&] {
        rms_kernel<scalar_t><<<B, 256>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), D, (float)eps);
    }));
    return y;
}
"""

half_rms_cpp = """
torch::Tensor rms_forward(torch::Tensor x, double eps);
"""

ext = load_inline(
    name="half_rms",
    cpp_sources=half_rms_cpp,
    cuda_sources=half_rms_source,
    functions=["rms_forward"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        return ext.rms_forward(x.contiguous(), self.eps)
