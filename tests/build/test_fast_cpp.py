import inspect

import pytest
import torch

from traceminer.worker import build
from traceminer.worker.build import builder, planner

pytestmark = pytest.mark.usefixtures("warm_cache")

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
    TORCH_CHECK(factor > 0, "the factor is ", factor);
    auto y = torch::empty_like(x);
    AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "scale", [&] {
        for (int i = 0; i < x.numel(); i++)
            y.data_ptr<scalar_t>()[i] = x.data_ptr<scalar_t>()[i] * factor;
    });
    return y;
}
std::vector<torch::Tensor> pair(const torch::Tensor& x, std::optional<torch::Tensor> bias) {
    return {torch::nn::functional::relu(x), bias ? x + *bias : x};
}
"""


def fast_error(loaders, source, **options):
    arguments = {"name": "tried", "cpp_sources": source, **options}
    recipe = planner.plan(inspect.unwrap(loaders.load_inline), arguments, None)
    return builder.build(recipe, "fast").outcome.error


def test_an_extension_behaves_as_pybind11_makes_it(loaders, records):
    assert build.warm_up(cuda=False) > 0
    module = loaders.load_inline("scaling", SOURCE, functions=["scale", "pair"])
    assert (records[0].path, records[0].module) == ("fast", module)
    x = torch.tensor([-1.0, 2.0])
    assert module.scale(x.double(), 3).tolist() == [-3, 6]
    assert [y.tolist() for y in module.pair(x, None)] == [[0, 2], [-1, 2]]
    with pytest.raises(RuntimeError, match="the factor is -1"):
        module.scale(x, -1)
    with pytest.raises(TypeError, match="incompatible function arguments"):
        module.scale(x)


def test_two_extensions_may_share_a_name(loaders, records):
    modules = [
        loaders.load_inline("twin", f"int f() {{ return {value}; }}", functions="f")
        for value in (1, 2)
    ]
    assert [module.f() for module in modules] == [1, 2]
    assert [record.path for record in records] == ["fast", "fast"]


def test_a_module_of_its_own_with_a_class(loaders, records):
    source = """
    struct Box { int size = 3; };
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
        py::class_<Box>(m, "Box").def(py::init<>()).def_readonly("size", &Box::size);
        m.def("add", [](int a, int b) { return a + b; }, py::arg("a"), py::arg("b") = 4);
    }"""
    module = loaders.load_inline("boxes", source)
    assert (module.Box().size, module.add(a=1), records[0].path) == (3, 5, "fast")


def test_a_library_of_operators(loaders, records):
    source = 'TORCH_LIBRARY(built_here, m) { m.def("one", []() -> int64_t { return 1; }); }'
    loaders.load_inline("operators", source, is_python_module=False)
    assert (torch.ops.built_here.one(), records[0].path) == (1, "fast")


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("", {"functions": ["f"]}, "'f' was not declared"),
        ("void f(cudaStream_t);", {}, "declared void"),
        ("float pause;", {}, "redeclared"),
        ("using namespace torch; int data; int f() { return data; }", {}, "ambiguous"),
        ("using namespace torch::nn; struct Linear {}; Linear it;", {}, "training API"),
        ("", {"extra_cflags": ["-Werror"]}, "-Werror"),
        ("", {"extra_cflags": ["$(pkg-config --cflags x)"]}, "shell"),
        ("#include <vector>", {"no_implicit_headers": True}, "does not start"),
    ],
)
def test_it_stands_aside_for_errors_and_doubts(loaders, source, options, words):
    assert words in fast_error(loaders, source, **options)


def test_a_fast_build_that_does_not_load_is_left_to_stock(loaders, records, monkeypatch):
    stock = builder.Outcome("stock has the last word", expires=0)
    monkeypatch.setattr(builder, "_stock", lambda *_: stock)
    with pytest.raises(RuntimeError, match="stock has the last word"):
        loaders.load_inline("unlinked", "int never_defined();", functions="never_defined")
    assert records[0].path == "stock"
    assert "undefined symbol" in records[0].fallback


def test_the_fast_path_can_be_turned_off(loaders, records, monkeypatch):
    monkeypatch.setattr(builder, "_stock", lambda *_: builder.Outcome("stock", expires=0))
    build.install(True, None, lambda: None, records.append)
    with pytest.raises(RuntimeError, match="stock"):
        loaders.load_inline("twin", "int f() { return 1; }", functions="f")
    assert (records[0].path, records[0].fallback) == ("stock", None)
