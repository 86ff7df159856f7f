name: bias_relu
precision: fp32
tolerance:
  float32: 0.0001
forbidden:
  - torch.relu
  - F.relu
