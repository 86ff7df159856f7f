import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def lse_kernel(X, Y, N, inv_t, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(X + row * N + cols, mask=cols < N, other=float("-inf"))
    tl.store(Y + row, tl.log(tl.sum(tl.exp(x * inv_t), 0)))


class ModelNew(nn.Module):
    def __init__(self, temperature):
        super().__init__()
        self.temperature = temperature

    def forward(self, x):
        b, n = x.shape
        y = x.new_empty((b,))
        lse_kernel[(b,)](
            x.contiguous(), y, n, 1.0 / self.temperature, BLOCK=triton.next_power_of_2(n)
        )
        return y
