import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return x / (1 + x.abs())


def get_inputs():
    return [torch.rand(333, 1001)]


def get_init_inputs():
    return []
