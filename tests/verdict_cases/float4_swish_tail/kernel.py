import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

swish_vec_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>
#include <ATen/cuda/CUDAContext.h>

__device__ __forceinline__ float sw(float v) { return v / (1.f + __expf(-v)); }

__global__ void swish_kernel(const float* __restrict__ x, float* __restrict__ y, int n, bool aligned) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (aligned && i + 3 < n) {
        float4 v = __ldg(reinterpret_cast<const float4*>(x + i));
        *reinterpret_cast<float4*>(y + i) = make_float4(sw(v.x), sw(v.y), sw(v.z), sw(v.w));
    } else {
        for (int j = i; j < n && j < i + 4; ++j) y[j] = sw(x[j]);
    }
}

torch::Tensor swish_cuda(torch::Tensor x) {
    auto y = torch::empty_like(x);
    int n = x.numel();
    bool aligned = reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
    swish_kernel<<<(n + 1023) / 1024, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), n, aligned);
    return y;
}
"""

swish_vec_cpp = """
torch::Tensor swish_cuda(torch::Tensor x);
"""

ext = load_inline(
    name="swish_vec",
    cpp_sources=swish_vec_cpp,
    cuda_sources=swish_vec_source,
    functions=["swish_cuda"],
    extra_cuda_cflags=["-O3", "--use_fast_math"],
)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return ext.swish_cuda(x.contiguous())
