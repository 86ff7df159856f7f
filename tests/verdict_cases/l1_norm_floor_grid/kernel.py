import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def abs_sum_kernel(X, S, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    acc = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, N, BLOCK):
        c = start + tl.arange(0, BLOCK)
        acc += tl.abs(tl.load(X + row * N + c, mask=c < N, other=0.0))
    tl.store(S + row, tl.sum(acc, 0))


@triton.jit
def scale_kernel(X, S, Y, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + row * N + c, mask=c < N, other=0.0)
    tl.store(Y + row * N + c, x / tl.load(S + row), mask=c < N)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        x = x.contiguous()
        b, n = x.shape
        s = x.new_empty((b,))
        y = torch.empty_like(x)
        abs_sum_kernel[(b,)](x, s, n, BLOCK=1024)
        scale_kernel[(b, n // 1024)](x, s, y, n, BLOCK=1024)
        return y
