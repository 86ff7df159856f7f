import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, kernel_size, stride, padding):
        super().__init__()
        self.k, self.s, self.p = kernel_size, stride, padding

    def forward(self, x):
        return F.avg_pool2d(x, self.k, self.s, self.p)


def get_inputs():
    return [torch.rand(8, 16, 96, 80)]


def get_init_inputs():
    return [3, 2, 1]
