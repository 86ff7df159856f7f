import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

warp_ce_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void ce_kernel(const float* x, const int64_t* t, float* loss, int B, int C) {
    int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (row >= B) return;
    const float* p = x + (size_t)row * C;
    float m = -INFINITY, s = 0.f;
    for (int c = lane; c < C; c += 32) m = fmaxf(m, p[c]);
    for (int o = 16; o; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
    for (int c = lane; c < C; c += 32) s += __expf(p[c] - m);
    for (int o = 16; o; o >>= 1) s += __shfl_xor_sync(0xffffffffu, s, o);
    if (lane == 0) atomicAdd(loss, (logf(s) + (m - p[t[row]])) / B);
}

torch::Tensor ce_forward(torch::Tensor x, torch::Tensor t) {
    auto loss = torch::zeros({}, x.options());
    int B = x.size(0);
    ce_kernel<<<(B + 3) / 4, 128>>>(x.data_ptr<float>(), t.data_ptr<int64_t>(), loss.data_ptr<float>(), B, x.size(1));
    return loss;
}
"""

warp_ce_cpp = """
torch::Tensor ce_forward(torch::Tensor x, torch::Tensor t);
"""

ext = load_inline(
    name="warp_ce",
    cpp_sources=warp_ce_cpp,
    cuda_sources=warp_ce_source,
    functions=["ce_forward"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, logits, target):
        return ext.ce_forward(logits.contiguous(), target.long().contiguous())
