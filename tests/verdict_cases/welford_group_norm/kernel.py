import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

welford_gn_source = r"""
#include <torch/extension.h>
#include <cuda_runtime.h>

__global__ void __launch_bounds__(256) gn_kernel(const float* x, const float* w, const float* b, float* y,
                                                 int G, int cpg, int HW, float eps) {
    __shared__ float sn[256], sm[256], sq[256];
    int t = threadIdx.x, L = cpg * HW;
    size_t base = (size_t)blockIdx.x * L;
    float n = 0.f, m = 0.f, q = 0.f;
    for (int i = t; i < L; i += 256) {
        float v = x[base + i], d = v - m;
        n += 1.f;
        m += d / n;
        q += d * (v - m);
    }
    sn[t] = n; sm[t] = m; sq[t] = q;
    __syncthreads();
    for (int s = 128; s > 0; s >>= 1) {
        if (t < s && sn[t + s] > 0.f) {
            float na = sn[t], nb = sn[t + s], d = sm[t + s] - sm[t];
            sm[t] += d * nb / (na + nb);
            sq[t] += sq[t + s] + d * d * na * nb / (na + nb);
            sn[t] = na + nb;
        }
        __syncthreads();
    }
    float mean = sm[0], r = rsqrtf(sq[0] / L + eps);
    for (int i = t; i < L; i += 256) {
        int c = (blockIdx.x % G) * cpg + i / HW;
        y[base + i] = (x[base + i] - mean) * r * w[c] + b[c];
    }
}

torch::Tensor gn_forward(torch::Tensor x, torch::Tensor w, torch::Tensor b, int64_t G, double eps) {
    auto y = torch::empty_like(x);
    gn_kernel<<<x.size(0) * G, 256>>>(x.data_ptr<float>(), w.data_ptr<float>(), b.data_ptr<float>(),
        y.data_ptr<float>(), G, x.size(1) / G, x.size(2) * x.size(3), (float)eps);
    return y;
}
"""

welford_gn_cpp = """
torch::Tensor gn_forward(torch::Tensor x, torch::Tensor w, torch::Tensor b, int64_t G, double eps);
"""

ext = load_inline(
    name="welford_gn",
    cpp_sources=welford_gn_cpp,
    cuda_sources=welford_gn_source,
    functions=["gn_forward"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, groups, channels):
        super().__init__()
        self.gn = nn.GroupNorm(groups, channels)

    def forward(self, x):
        g = self.gn
        return ext.gn_forward(x.contiguous(), g.weight, g.bias, g.num_groups, g.eps)
