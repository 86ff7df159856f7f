import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, dim, depth, classes):
        super().__init__()
        self.fcs = nn.ModuleList(nn.Linear(dim, dim) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(depth))
        self.head = nn.Linear(dim, classes)

    def forward(self, x):
        for fc, norm in zip(self.fcs, self.norms):
            x = norm(x + F.relu(fc(x)))
        return self.head(x)


def get_inputs():
    return [torch.rand(96, 200)]


def get_init_inputs():
    return [200, 8, 10]
