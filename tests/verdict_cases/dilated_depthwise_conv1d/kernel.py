import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def dw_kernel(X, W, Bias, Y, C, L, OL, stride, pad, dil, K: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    c = row % C
    o = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    acc = tl.zeros((BLOCK,), tl.float32)
    for k in tl.static_range(K):
        i = o * stride - pad + k * dil
        x = tl.load(X + row * L + i, mask=(o < OL) & (i >= 0) & (i < L), other=0.0)
        acc += x * tl.load(W + c * K + k)
    tl.store(Y + row * OL + o, acc + tl.load(Bias + c), mask=o < OL)


class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv1d(
            channels, channels, 5, stride=2, padding=3, dilation=2, groups=channels
        )

    def forward(self, x):
        x = x.contiguous()
        b, c, n = x.shape
        m = self.conv
        k, s, p, d = m.kernel_size[0], m.stride[0], m.padding[0], m.dilation[0]
        ol = (n + 2 * p - d * (k - 1) - 1) // s + 1
        y = x.new_empty((b, c, ol))
        dw_kernel[(b * c, triton.cdiv(ol, 256))](
            x, m.weight, m.bias, y, c, n, ol, s, p, d, K=k, BLOCK=256
        )
        return y
