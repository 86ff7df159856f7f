import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, k):
        super().__init__()
        self.k = k

    def forward(self, x):
        return torch.topk(x, self.k, dim=1).values


def get_inputs():
    return [torch.rand(600, 777)]


def get_init_inputs():
    return [5]
