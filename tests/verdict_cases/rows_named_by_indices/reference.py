import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, table, rows):
        return table.index_select(0, rows)


def get_inputs():
    return [torch.randn(16384, 512), torch.randint(0, 16384, (4096,))]


def get_init_inputs():
    return []
