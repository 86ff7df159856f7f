import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def gelu_kernel(X, Y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + i, mask=i < n, other=0.0) * 4.0
    u = 0.7978845608028654 * (x + 0.044715 * x * x * x)
    tl.store(Y + i, x * tl.sigmoid(2.0 * u), mask=i < n)


class ModelNew(nn.Module):
    def __init__(self, fin, fout):
        super().__init__()
        self.fc = nn.Linear(fin, fout)

    def forward(self, x):
        h = self.fc(x)
        y = torch.empty_like(h)
        gelu_kernel[(triton.cdiv(h.numel(), 1024),)](h, y, h.numel(), BLOCK=1024)
        return y
