import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def topk_kernel(X, Y, N, K: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(X + row * N + cols, mask=cols < N, other=float("-inf"))
    for j in tl.static_range(K):
        best = tl.max(x, 0)
        first = tl.min(tl.where(x == best, cols, BLOCK), 0)
        tl.store(Y + row * K + j, best)
        x = tl.where(cols == first, float("-inf"), x)


class ModelNew(nn.Module):
    def __init__(self, k):
        super().__init__()
        self.k = k

    def forward(self, x):
        b, n = x.shape
        y = x.new_empty((b, self.k))
        topk_kernel[(b,)](x.contiguous(), y, n, K=self.k, BLOCK=triton.next_power_of_2(n))
        return y
