import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, fin, fout):
        super().__init__()
        self.fc = nn.Linear(fin, fout)

    def forward(self, x):
        return F.gelu(self.fc(x) * 4.0)


def get_inputs():
    return [torch.rand(300, 256)]


def get_init_inputs():
    return [256, 500]
