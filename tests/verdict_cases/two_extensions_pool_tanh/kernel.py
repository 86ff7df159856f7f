import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

max_pool_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void pool_kernel(const float* x, float* y, int H, int W, int OH, int OW, int k, int s, int p, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int w0 = (i % OW) * s - p, h0 = (i / OW % OH) * s - p;
    int w1 = min(w0 + k, W), h1 = min(h0 + k, H);
    w0 = max(w0, 0);
    h0 = max(h0, 0);
    const float* plane = x + (size_t)(i / (OW * OH)) * H * W;
    float acc = -INFINITY;
    for (int h = h0; h < h1; ++h)
        for (int w = w0; w < w1; ++w) acc = fmaxf(acc, plane[h * W + w]);
    y[i] = acc;
}

torch::Tensor pool_forward(torch::Tensor x, int64_t k, int64_t s, int64_t p) {
    int H = x.size(2), W = x.size(3);
    int OH = (H + 2 * p - k) / s + 1, OW = (W + 2 * p - k) / s + 1;
    auto y = torch::empty({x.size(0), x.size(1), OH, OW}, x.options());
    int n = y.numel();
    pool_kernel<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), H, W, OH, OW, k, s, p, n);
    return y;
}
"""

max_pool_cpp = """
torch::Tensor pool_forward(torch::Tensor x, int64_t k, int64_t s, int64_t p);
"""

pool_ext = load_inline(
    name="max_pool",
    cpp_sources=max_pool_cpp,
    cuda_sources=max_pool_source,
    functions=["pool_forward"],
    extra_cuda_cflags=["-O3"],
)

tanh_act_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void tanh_kernel(float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = tanhf(y[i]);
}

torch::Tensor tanh_inplace(torch::Tensor y) {
    int n = y.numel();
    tanh_kernel<<<(n + 255) / 256, 256>>>(y.data_ptr<float>(), n);
    return y;
}
"""

tanh_act_cpp = """
torch::Tensor tanh_inplace(torch::Tensor y);
"""

act_ext = load_inline(
    name="tanh_act",
    cpp_sources=tanh_act_cpp,
    cuda_sources=tanh_act_source,
    functions=["tanh_inplace"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, kernel_size, stride, padding):
        super().__init__()
        self.k, self.s, self.p = kernel_size, stride, padding

    def forward(self, x):
        return act_ext.tanh_inplace(pool_ext.pool_forward(x.contiguous(), self.k, self.s, self.p))
