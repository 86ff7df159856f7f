def compute(x, scale, scaled, total):
    scaled.copy_(scale * x)
    total.copy_(x.sum(dim=-1))
