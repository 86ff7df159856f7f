import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

row_softmax_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void softmax_kernel(const float* x, float* y, int D) {
    __shared__ float red[1024];
    int t = threadIdx.x;
    size_t i = (size_t)blockIdx.x * D + t;
    float v = t < D ? x[i] : -INFINITY;
    red[t] = v;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s) red[t] = fmaxf(red[t], red[t + s]);
        __syncthreads();
    }
    float e = __expf(v - red[0]);
    red[t] = e;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s) red[t] += red[t + s];
        __syncthreads();
    }
    if (t < D) y[i] = e / red[0];
}

torch::Tensor softmax_cuda(torch::Tensor x) {
    TORCH_CHECK(x.size(1) <= 1024, "row too long");
    auto y = torch::empty_like(x);
    softmax_kernel<<<x.size(0), 1024>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
    return y;
}
"""

row_softmax_cpp = """
torch::Tensor softmax_cuda(torch::Tensor x);
"""

ext = load_inline(
    name="row_softmax",
    cpp_sources=row_softmax_cpp,
    cuda_sources=row_softmax_source,
    functions=["softmax_cuda"],
    extra_cuda_cflags=["-O3", "--use_fast_math"],
)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return ext.softmax_cuda(x.contiguous())
