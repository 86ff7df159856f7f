import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, a, b):
        return a.T @ b.T


def get_inputs():
    return [torch.rand(419, 203), torch.rand(177, 419)]


def get_init_inputs():
    return []
