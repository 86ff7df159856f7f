import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, cin, cout, scale):
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, 3)
        self.bias = nn.Parameter(torch.randn(cout, 1, 1))
        self.scale = scale

    def forward(self, x):
        return F.hardswish((self.conv(x) + self.bias) * self.scale)


def get_inputs():
    return [torch.rand(16, 8, 45, 37)]


def get_init_inputs():
    return [8, 24, 2.0]
