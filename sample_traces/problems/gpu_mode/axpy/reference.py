import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def generate_input(size, seed):
    generator = torch.Generator(device=DEVICE).manual_seed(seed)
    x, y = (torch.randn(size, device=DEVICE, generator=generator) for _ in range(2))
    return x, y, torch.empty(size, device=DEVICE)


def ref_kernel(data):
    x, y, output = data
    output[...] = 2 * x + y
    return output


def check_implementation(data, output):
    x, y, _ = data
    wrong = int((~torch.isclose(output, 2 * x + y, rtol=1e-5, atol=1e-5)).sum())
    return wrong == 0, f"Number of mismatched elements: {wrong}" if wrong else ""
