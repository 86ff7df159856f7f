import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def attn_kernel(Q, K, V, Out, S, scale, D: tl.constexpr, B: tl.constexpr):
    pid = tl.program_id(0)
    base = tl.program_id(1) * S * D
    rm = pid * B + tl.arange(0, B)
    rd = tl.arange(0, D)
    qo = base + rm[:, None] * D + rd[None, :]
    q = tl.load(Q + qo, mask=rm[:, None] < S, other=0.0)
    m = tl.full((B,), float("-inf"), tl.float32)
    den = tl.zeros((B,), tl.float32)
    acc = tl.zeros((B, D), tl.float32)
    for start in range(0, (pid + 1) * B, B):
        rn = start + tl.arange(0, B)
        ko = base + rn[:, None] * D + rd[None, :]
        k = tl.load(K + ko, mask=rn[:, None] < S, other=0.0)
        v = tl.load(V + ko, mask=rn[:, None] < S, other=0.0)
        s = tl.dot(q, tl.trans(k), input_precision="ieee") * scale
        s = tl.where((rn[None, :] <= rm[:, None]) & (rn[None, :] < S), s, float("-inf"))
        m_new = tl.maximum(m, tl.max(s, 1))
        p = tl.exp(s - m_new[:, None])
        alpha = tl.exp(m - m_new)
        den = den * alpha + tl.sum(p, 1)
        acc = acc * alpha[:, None] + tl.dot(p, v, input_precision="ieee")
        m = m_new
    tl.store(Out + qo, acc / den[:, None], mask=rm[:, None] < S)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        b, h, s, d = q.shape
        out = torch.empty_like(q)
        attn_kernel[(triton.cdiv(s, 32), b * h)](q, k, v, out, s, d**-0.5, D=d, B=32)
        return out
