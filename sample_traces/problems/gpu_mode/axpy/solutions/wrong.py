import triton
import triton.language as tl


@triton.jit
def axpy(x, y, output, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    tl.store(output + at, 2 * (tl.load(x + at, inside) + tl.load(y + at, inside)), mask=inside)


def custom_kernel(data):
    x, y, output = data
    size = x.numel()
    axpy[(triton.cdiv(size, 256),)](x.contiguous(), y.contiguous(), output, size, BLOCK=256)
    return output
