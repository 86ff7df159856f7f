import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.rand(256, 2048), torch.rand(2048, 320)]


def get_init_inputs():
    return []
