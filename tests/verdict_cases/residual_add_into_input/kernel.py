import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

add_relu_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void add_relu_kernel(float* a, const float* b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = fmaxf(a[i] + b[i], 0.f);
}

torch::Tensor add_relu_cuda(torch::Tensor a, torch::Tensor b) {
    int n = a.numel();
    add_relu_kernel<<<(n + 255) / 256, 256>>>(a.data_ptr<float>(), b.data_ptr<float>(), n);
    return a;
}
"""

add_relu_cpp = """
torch::Tensor add_relu_cuda(torch::Tensor a, torch::Tensor b);
"""

ext = load_inline(
    name="add_relu",
    cpp_sources=add_relu_cpp,
    cuda_sources=add_relu_source,
    functions=["add_relu_cuda"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x):
        return ext.add_relu_cuda(x.contiguous(), self.conv(x).contiguous())
