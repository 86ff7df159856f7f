import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, cin, cout):
        super().__init__()
        self.conv = nn.Conv1d(cin, cout, 5)
        self.act = nn.PReLU(cout)

    def forward(self, x):
        return self.act(self.conv(x))


def get_inputs():
    return [torch.rand(32, 6, 700)]


def get_init_inputs():
    return [6, 20]
