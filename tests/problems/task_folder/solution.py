import torch
from totals import running_total


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(width))
        self.shift = torch.nn.Parameter(torch.ones(width))

    def forward(self, x):
        return running_total(x) * self.gain + self.shift
