import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def get_inputs():
    return [torch.rand(2, 4, 150, 32), torch.rand(2, 4, 150, 32), torch.rand(2, 4, 150, 32)]


def get_init_inputs():
    return []
