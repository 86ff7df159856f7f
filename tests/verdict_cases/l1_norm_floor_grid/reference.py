import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return x / x.abs().sum(dim=1, keepdim=True)


def get_inputs():
    return [torch.rand(64, 32784)]


def get_init_inputs():
    return []
