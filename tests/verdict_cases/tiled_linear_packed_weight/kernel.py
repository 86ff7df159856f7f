import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

packed_linear_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

#define TILE 16
__global__ void gemm_kernel(const float* A, const float* B, const float* bias, float* C, int M, int N, int K) {
    __shared__ float As[TILE][TILE + 1], Bs[TILE][TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    int r = blockIdx.y * TILE + ty, c = blockIdx.x * TILE + tx;
    float acc = 0.f;
    for (int k0 = 0; k0 < K; k0 += TILE) {
        As[ty][tx] = (r < M && k0 + tx < K) ? A[r * K + k0 + tx] : 0.f;
        Bs[ty][tx] = (c < N && k0 + ty < K) ? B[(k0 + ty) * N + c] : 0.f;
        __syncthreads();
        #pragma unroll
        for (int k = 0; k < TILE; ++k) acc = fmaf(As[ty][k], Bs[k][tx], acc);
        __syncthreads();
    }
    if (r < M && c < N) {
        acc += bias[c];
        C[r * N + c] = acc > 0.f ? acc : 0.1f * acc;
    }
}

torch::Tensor gemm_act(torch::Tensor x, torch::Tensor w, torch::Tensor b) {
    int M = x.size(0), K = x.size(1), N = w.size(1);
    auto y = torch::empty({M, N}, x.options());
    dim3 grid((N + TILE - 1) / TILE, (M + TILE - 1) / TILE), block(TILE, TILE);
    gemm_kernel<<<grid, block>>>(x.data_ptr<float>(), w.data_ptr<float>(), b.data_ptr<float>(), y.data_ptr<float>(), M, N, K);
    return y;
}
"""

packed_linear_cpp = """
torch::Tensor gemm_act(torch::Tensor x, torch::Tensor w, torch::Tensor b);
"""

ext = load_inline(
    name="packed_linear",
    cpp_sources=packed_linear_cpp,
    cuda_sources=packed_linear_source,
    functions=["gemm_act"],
)


class ModelNew(nn.Module):
    def __init__(self, fin, fout):
        super().__init__()
        fc = nn.Linear(fin, fout)
        self.weight_t = nn.Parameter(fc.weight.detach().t().contiguous())
        self.bias = nn.Parameter(fc.bias.detach().clone())

    def forward(self, x):
        return ext.gemm_act(x.contiguous(), self.weight_t, self.bias)
