import torch

ROWS, WIDTH = 4, 8


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(width))
        self.shift = torch.nn.Parameter(torch.zeros(width))

    def forward(self, x):
        return torch.cumsum(x, dim=0) * self.gain + self.shift


def get_inputs():
    return [torch.randn(ROWS, WIDTH)]


def get_init_inputs():
    return [WIDTH]
