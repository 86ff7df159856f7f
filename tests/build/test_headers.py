import shutil
from contextlib import ExitStack

import pytest

from traceminer.worker.build import toolchain
from traceminer.worker.build.fast import base, precompiled
from traceminer.worker.build.fast.regions import Region
from traceminer.worker.build.fast.steps import step

DEVICE = "__attribute__((device)) int f();"
BOTH = f"__attribute__((host)) {DEVICE}"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs GCC")
@pytest.mark.parametrize(("eager", "expected"), [(False, [False, True]), (True, [True, True])])
def test_a_header_is_precompiled_at_its_second_use(empty_cache, tmp_path, eager, expected):
    (tmp_path / "user.cpp").write_text("static_assert(three == 3);")
    texts, loaded = ["constexpr int three = 3;"], []
    for _ in expected:
        with ExitStack() as held:
            header = precompiled.header("0a", ["g++"], texts.pop, held, eager)
            command = ["g++", *precompiled.use(header), "-H", "-fsyntax-only", "user.cpp"]
            loaded.append(f"! {header}.gch" in step(command, tmp_path))
            assert precompiled.is_precompiled(header) == loaded[-1]
    assert loaded == expected


@pytest.mark.parametrize(
    ("file", "text", "start"),
    [
        ("c10/Load.h", "int f();", 2),
        ("c10/Load.h", BOTH, 2),
        ("c10/Load.h", DEVICE, 4),
        ("c10/Load.h", "__attribute__((global)) void k();", 4),
        ("/cuda/std/array", BOTH, 4),
    ],
)
def test_only_plain_cpp_is_kept_from_the_front_end(file, text, start):
    include = toolchain.torch_folder().resolve() / "include"
    headers = [
        ("/cuda/cuda_fp16.h", DEVICE),
        ("ATen/core/TensorBase.h", ""),
        ("ATen/ops/abs.h", ""),
        (file, text),
        ("ATen/ops/add.h", ""),
    ]
    parts = [Region(str(include / name), "", code) for name, code in headers]
    assert base.start_of_plain_cpp(parts) == start
    assert base.start_of_plain_cpp(parts[:2]) == 2
