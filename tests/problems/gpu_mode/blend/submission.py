from task import input_t
from torch.utils.cpp_extension import load_inline

SOURCE = """
void blend(torch::Tensor a, torch::Tensor b, torch::Tensor out, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out.data_ptr<float>()[i] = a.data_ptr<float>()[i] + 2 * b.data_ptr<float>()[i];
}
"""
extension = load_inline("blend", SOURCE, functions=["blend"])


def custom_kernel(data: input_t):
    a, b, output = data
    extension.blend(a, b, output, len(a))
    return output
