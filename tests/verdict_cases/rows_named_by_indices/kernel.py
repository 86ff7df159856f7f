import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def gather_rows(table, rows, out, WIDTH: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(table + tl.load(rows + row) * WIDTH + columns)
    tl.store(out + row * WIDTH + columns, values)


class ModelNew(nn.Module):
    def forward(self, table, rows):
        out = torch.empty(len(rows), table.shape[1], device=table.device)
        gather_rows[(len(rows),)](table, rows, out, WIDTH=table.shape[1])
        return out
