import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv1d(
            channels, channels, 5, stride=2, padding=3, dilation=2, groups=channels
        )

    def forward(self, x):
        return self.conv(x)


def get_inputs():
    return [torch.rand(12, 24, 1501)]


def get_init_inputs():
    return [24]
