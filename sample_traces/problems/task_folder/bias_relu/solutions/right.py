import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def bias_relu(x, bias, y, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * columns + column, column < columns
    total = tl.load(x + at, inside) + tl.load(bias + column, inside)
    tl.store(y + at, tl.maximum(total, 0.0), mask=inside)


class Model(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(columns))

    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        rows, columns = x.shape
        bias_relu[(rows,)](x, self.bias, y, columns, BLOCK=triton.next_power_of_2(columns))
        return y
