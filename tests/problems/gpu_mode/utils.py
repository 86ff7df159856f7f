import torch


def verdict(got, expected):
    close = got.shape == expected.shape and torch.allclose(got, expected, rtol=1e-5, atol=1e-6)
    return close, "" if close else "mismatch found"
