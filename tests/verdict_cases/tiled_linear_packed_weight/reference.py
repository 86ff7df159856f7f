import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, fin, fout):
        super().__init__()
        self.fc = nn.Linear(fin, fout)

    def forward(self, x):
        return F.leaky_relu(self.fc(x), 0.1)


def get_inputs():
    return [torch.rand(150, 333)]


def get_init_inputs():
    return [333, 205]
