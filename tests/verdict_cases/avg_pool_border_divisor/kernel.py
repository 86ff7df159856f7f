import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

avg_pool_source = r"""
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
    float acc = 0.f;
    for (int h = h0; h < h1; ++h)
        for (int w = w0; w < w1; ++w) acc += plane[h * W + w];
    y[i] = acc / ((h1 - h0) * (w1 - w0));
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

avg_pool_cpp = """
torch::Tensor pool_forward(torch::Tensor x, int64_t k, int64_t s, int64_t p);
"""

ext = load_inline(
    name="avg_pool",
    cpp_sources=avg_pool_cpp,
    cuda_sources=avg_pool_source,
    functions=["pool_forward"],
)


class ModelNew(nn.Module):
    def __init__(self, kernel_size, stride, padding):
        super().__init__()
        self.k, self.s, self.p = kernel_size, stride, padding

    def forward(self, x):
        return ext.pool_forward(x.contiguous(), self.k, self.s, self.p)
