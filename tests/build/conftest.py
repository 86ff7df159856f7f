import os
import shutil

import pytest

from traceminer.worker import build
from traceminer.worker.build import planner

pytest.importorskip("torch")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return os.environ.get("TRACEMINER_CACHE") or str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def warm_cache(shared_cache, monkeypatch):
    """The cache in which torch's headers are precompiled once for all tests."""
    monkeypatch.setenv("TRACEMINER_CACHE", shared_cache)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEMINER_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TRACEMINER_CACHE_GB", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def records():
    return []


@pytest.fixture
def loaders(monkeypatch, records, tmp_path):
    """torch's cpp_extension with our loaders installed, for the length of a test."""
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    module = planner.cpp_extension()
    for name in ("load", "load_inline"):
        monkeypatch.setattr(module, name, getattr(module, name))
    monkeypatch.setattr(build.hook, "_versions", build.recipe.Versions())
    build.install(False, "9.0", lambda: None, records.append)
    return module
