import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, temperature):
        super().__init__()
        self.temperature = temperature

    def forward(self, x):
        return torch.logsumexp(x / self.temperature, dim=1)


def get_inputs():
    return [torch.rand(512, 900)]


def get_init_inputs():
    return [0.05]
