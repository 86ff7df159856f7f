"""PyTorch's names, grouped by what a call does to a tensor's data."""

from __future__ import annotations

import builtins
import re
import sys


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These describe a tensor without reading its elements.
METADATA = _names("""shape size stride numel nelement dim ndim dtype device is_cuda is_contiguous
    element_size storage_offset requires_grad layout len type isinstance is_floating_point""")
IDENTITY = _names("data_ptr id _version _cdata untyped_storage storage")
# These bring elements to the host, to decide something or to make a key.
HOST_READS = _names("item tolist tobytes equal allclose float int bool hash")
MOMENTS = _names("std var mean std_mean var_mean median")
STATISTICS = MOMENTS | _names("norm vector_norm abs")
ALLOCATIONS = _names("""empty empty_like empty_strided zeros zeros_like ones ones_like full
    full_like new_empty new_zeros new_ones new_full tensor arange rand randn randn_like""")
# These pass data on unchanged: views, copies and casts, and the methods of containers.
MOVES = _names("""view view_as reshape reshape_as contiguous clone detach to cuda cpu numpy half
    bfloat16 float double long int type_as squeeze unsqueeze flatten unflatten transpose permute t
    expand expand_as narrow as_strided unbind split chunk copy_ zero_ fill_ record_stream
    get pop items keys values append add setdefault update clear move_to_end popitem index""")
# The operators that are the real work of a problem.
HEAVY = _names("""matmul mm bmm addmm baddbmm einsum linear _scaled_mm _int_mm _grouped_mm mv
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution
    scaled_dot_product_attention softmax log_softmax layer_norm group_norm batch_norm rms_norm
    instance_norm topk sort argsort cumsum cumprod bincount histc sum mean var logsumexp
    cross_entropy relu gelu silu sigmoid tanh max_pool2d avg_pool2d geqrf qr eigh cholesky""")
PRODUCTS = _names("matmul mm bmm addmm baddbmm mv linear einsum _scaled_mm")
_NATIVE_OPERATOR = re.compile(
    rf"\b((?:at|torch)::(?:{'|'.join(sorted(HEAVY))})(?:_out)?|cublas\w*(?:emm|Matmul)\w*)\("
)
_QUALIFIED_CALL = re.compile(r"::(\w+?)(?:_out)?\(")
_LIGHT = _names("""sub mul div pow exp log sqrt rsqrt square neg clamp clamp_min max min amax
    amin argmax argmin all any where masked_fill gather scatter index_select index_add repeat
    repeat_interleave flip tril triu sin cos isnan isfinite""")
TENSOR_METHODS = HEAVY | STATISTICS | _LIGHT

BUILTINS = frozenset(dir(builtins)) - {"eval", "exec", "map", "next", "super"}
# Calls into these run nothing on a GPU.
HOST_MODULES = (sys.stdlib_module_names | {"triton", "numpy"}) - {"ctypes", "importlib"}
# Calling one of these is no kernel of the solution's own. The last are a problem's own files.
LIBRARIES = _names("""torch einops flash_attn flash_attn_interface flashinfer xformers vllm
    sgl_kernel sglang fla deep_gemm liger_kernel apex transformer_engine cudnn torchao
    bitsandbytes sonicmoe mamba_ssm causal_conv1d aiter scipy reference _reference task shapes""")


def heavy_native_calls(code: str) -> list[str]:
    """The calls of heavy ATen and cuBLAS operators in C++, such as `at::matmul`."""
    may_have_one = "cublas" in code or not HEAVY.isdisjoint(_QUALIFIED_CALL.findall(code))
    return _NATIVE_OPERATOR.findall(code) if may_have_one else []
