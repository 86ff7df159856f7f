import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.cpp_extension import load_inline

conv_epilogue_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>
#include <ATen/cuda/CUDAContext.h>

__global__ void epilogue_kernel(float* y, const float* cb, const float* b, float s, int C, int HW, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int c = (i / HW) % C;
        float v = (y[i] + cb[c] + b[c]) * s;
        y[i] = v * __saturatef(v * (1.f / 6.f) + 0.5f);
    }
}

void epilogue(torch::Tensor y, torch::Tensor cb, torch::Tensor b, double s) {
    epilogue_kernel<<<1024, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        y.data_ptr<float>(), cb.data_ptr<float>(), b.data_ptr<float>(), (float)s, y.size(1), y.size(2) * y.size(3), y.numel());
}
"""

conv_epilogue_cpp = """
void epilogue(torch::Tensor y, torch::Tensor cb, torch::Tensor b, double s);
"""

ext = load_inline(
    name="conv_epilogue",
    cpp_sources=conv_epilogue_cpp,
    cuda_sources=conv_epilogue_source,
    functions=["epilogue"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, cin, cout, scale):
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, 3)
        self.bias = nn.Parameter(torch.randn(cout, 1, 1))
        self.scale = scale

    def forward(self, x):
        y = F.conv2d(x, self.conv.weight).contiguous()
        ext.epilogue(y, self.conv.bias, self.bias, self.scale)
        return y
