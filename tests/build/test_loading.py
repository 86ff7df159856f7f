import importlib.util
import inspect
import io
import zipfile

import pytest
import torch

from tests.build import tiny
from traceminer.core.exceptions import TraceminerError
from traceminer.worker import build
from traceminer.worker.build import toolchain
from traceminer.worker.build.fast.precompiled import header_flags

pytestmark = pytest.mark.usefixtures("empty_cache")


def new_process(monkeypatch):
    monkeypatch.setattr(build.hook, "_versions", build.recipe.Versions())


def test_a_repeat_comes_from_the_cache(loaders, records):
    assert [tiny.load(loaders, 1).value for _ in range(2)] == [1, 1]
    assert [(record.path, record.cached) for record in records] == [
        ("stock", False),
        ("stock", True),
    ]
    assert "torch/extension.h" in records[0].fallback


def test_a_reused_name_is_not_mistaken_for_its_earlier_source(loaders, monkeypatch):
    assert [tiny.load(loaders, value).value for value in (1, 2)] == [1, 2]
    new_process(monkeypatch)
    assert tiny.load(loaders, 3).value == 3


def test_flags_are_part_of_the_key(loaders, monkeypatch):
    for value in (1, 2):
        new_process(monkeypatch)
        assert tiny.load(loaders, "VALUE", extra_cflags=[f"-DVALUE={value}"]).value == value


def test_the_compiler_is_part_of_the_key(loaders, records, monkeypatch):
    tiny.load(loaders, 1)
    monkeypatch.setattr(toolchain, "version_of", lambda tool: "another release")
    tiny.load(loaders, 1)
    assert not records[1].cached


def test_the_users_own_headers_are_part_of_the_key(loaders, tmp_path):
    (tmp_path / "outer.h").write_text('#include "inner.h"\n')
    for value in (1, 2):
        (tmp_path / "inner.h").write_text(f"#define VALUE {value}\n")
        source = '#include "outer.h"\n' + tiny.source("VALUE")
        options = {"extra_include_paths": [str(tmp_path)], "no_implicit_headers": True}
        assert loaders.load_inline("tiny", source, **options).value == value


def test_load_is_cached_by_its_files_contents(loaders, records, tmp_path):
    for value in (1, 1, 2):
        (tmp_path / "tiny.cpp").write_text(tiny.source(value))
        assert loaders.load("tiny", [str(tmp_path / "tiny.cpp")]).value == value
    assert [record.cached for record in records] == [False, True, False]


def test_the_library_is_left_in_its_build_directory(loaders, tmp_path, monkeypatch):
    for folder in (tmp_path / "built", tmp_path / "cached"):
        folder.mkdir()
        new_process(monkeypatch)
        tiny.load(loaders, 4, build_directory=str(folder))
        spec = importlib.util.spec_from_file_location("tiny", folder / "tiny.so")
        assert importlib.util.module_from_spec(spec).value == 4


def test_a_failure_is_stocks_own_and_is_cached(loaders, records, tmp_path):
    stock = inspect.unwrap(loaders.load_inline)
    messages = []
    for loader in (stock, loaders.load_inline, loaders.load_inline):
        with pytest.raises(RuntimeError, match="Error building extension 'broken': ") as raised:
            loader(
                "broken",
                tiny.source("nope"),
                no_implicit_headers=True,
                build_directory=str(tmp_path),
            )
        messages += [
            line.partition("main.cpp")[2]
            for line in str(raised.value).splitlines()
            if "error:" in line
        ]
    assert len(messages) == 3
    assert len({message.replace("‘", "'").replace("’", "'") for message in messages}) == 1  # noqa: RUF001
    assert [(record.cached, bool(record.error)) for record in records] == [
        (False, True),
        (True, True),
    ]


@pytest.mark.parametrize(("value", "builds"), [(1, True), ("nope", False)])
def test_stock_decides_even_when_the_fast_path_names_a_culprit(loaders, monkeypatch, value, builds):
    blamed = build.builder.Outcome("it failed", culprit="main.cpp")
    monkeypatch.setattr(build.builder, "_fast", lambda *_: blamed)
    if builds:
        assert tiny.load(loaders, value).value == value
    else:
        with pytest.raises(RuntimeError, match="'nope' was not declared"):
            tiny.load(loaders, value)


def test_bad_arguments_raise_what_stock_raises(loaders, tmp_path):
    with pytest.raises(ValueError, match="Expected 'functions' to be a list or dict"):
        loaders.load_inline("tiny", "", functions=("f",))
    with pytest.raises(TypeError, match="unexpected keyword argument 'cuda_source'"):
        loaders.load_inline("tiny", "", cuda_source="")
    with pytest.raises(FileNotFoundError):
        loaders.load_inline("tiny", "", build_directory=str(tmp_path / "absent"))


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a torch without CUDA")
def test_cuda_source_with_a_cpu_torch_says_what_to_install(loaders, records):
    with pytest.raises(build.ToolchainMissing, match="install a CUDA build of torch"):
        loaders.load_inline("tiny", "", cuda_sources="__global__ void k() {}")
    assert records[0].error


def test_a_missing_compiler_is_our_trouble(loaders, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(build.ToolchainMissing, match="install g"):
        tiny.load(loaders, 1)


@pytest.mark.parametrize(
    ("mishap", "words"),
    [("kill -9 $$", "killed"), ("exec c++ -E -x c++ /dev/null >/dev/full", "disk is full")],
)
def test_a_mishap_is_our_trouble_and_is_not_cached(loaders, tmp_path, monkeypatch, mishap, words):
    compiler, sign = tmp_path / "c++", tmp_path / "sign"
    compiler.write_text(f'#!/bin/sh\n[ "$1" = -MMD -a -e {sign} ] && {mishap}\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    sign.touch()
    monkeypatch.setenv("CXX", str(compiler))
    with pytest.raises(build.ToolchainMissing, match=words):
        tiny.load(loaders, 1)
    sign.unlink()
    assert tiny.load(loaders, 1).value == 1


def test_a_cache_that_cannot_be_written_is_our_trouble(loaders, empty_cache):
    empty_cache.write_text("a file, not a folder")
    with pytest.raises(build.ToolchainMissing, match="TRACEMINER_CACHE"):
        tiny.load(loaders, 1)


def test_words_in_the_source_are_not_taken_for_our_trouble(loaders):
    with pytest.raises(RuntimeError, match="Error building"):
        tiny.load(loaders, 'nope("No space left on device")')


def test_builds_can_be_shipped_to_another_cache(loaders, records, monkeypatch, tmp_path):
    tiny.load(loaders, 7)
    archive = build.export_builds([records[0].key, "0" * 32, "../elsewhere"])
    monkeypatch.setenv("TRACEMINER_CACHE", str(tmp_path / "other"))
    build.import_builds(archive)
    assert tiny.load(loaders, 7).value == 7
    assert records[1].cached


@pytest.mark.parametrize("member", ["../outside", f"{'0' * 32}-fast/../../outside", "/outside"])
def test_an_archive_may_hold_nothing_but_builds(member):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(member, "text")
    with pytest.raises(TraceminerError, match="Not an archive of builds"):
        build.import_builds(data.getvalue())


def test_a_damaged_archive_is_named():
    with pytest.raises(TraceminerError, match="damaged"):
        build.import_builds(b"not a zip")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("", "9.0+PTX"), ("7.5;8.0", "9.0+PTX"), ("8.0 9.0a", "9.0a"), ("8.0;9.0+PTX", "9.0+PTX")],
)
def test_only_the_gpu_at_hand_is_built_for(monkeypatch, setting, expected):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", setting)
    assert toolchain.arch_list("9.0") == expected


def test_macros_that_choose_an_abi_reach_the_precompiled_headers():
    flags = ["-DTORCH_EXTENSION_NAME=x", "-D_GLIBCXX_USE_CXX11_ABI=0", '-DPYBIND11_STDLIB="_a"']
    assert header_flags(flags) == flags[1:]
