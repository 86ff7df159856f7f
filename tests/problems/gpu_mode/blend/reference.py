import torch
from utils import verdict


def generate_input(size, seed):
    generator = torch.Generator().manual_seed(seed)
    a, b = torch.randn(2, size, generator=generator)
    return a.clone(), b.clone(), torch.empty(size)


def ref_kernel(data):
    a, b, output = data
    output[...] = a + 2 * b
    return output


def check_implementation(data, output):
    return verdict(output, ref_kernel(data))
