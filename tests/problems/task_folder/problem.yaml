name: running_total
precision: fp32
tolerance:
  float32: 1e-3
forbidden:
  - torch.cumsum
