import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from traceminer.core.exceptions import TraceminerError
from traceminer.worker import build
from traceminer.worker.build import cache

pytestmark = pytest.mark.usefixtures("empty_cache")


def put(key, size=1000):
    with cache.entry(cache.BUILDS, key, lambda folder: (folder / "data").write_bytes(b"x" * size)):
        pass


def has(key):
    with cache.existing(cache.BUILDS, key) as folder:
        return folder is not None


def python(code, **options):
    prelude = "import sys\nfrom traceminer.worker.build import cache\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code], text=True, **options)


def test_the_root_follows_the_environment(monkeypatch, tmp_path):
    assert build.cache_root() == tmp_path / "cache"
    monkeypatch.delenv("TRACEMINER_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert build.cache_root() == tmp_path / "traceminer"


def test_it_can_be_shown_and_cleared():
    assert (build.cache_summary().entries, build.cache_summary().bytes) == (0, 0)
    for key in ("a-fast", "a-stock", "b-fast"):
        put(key)
    assert (build.cache_summary().entries, build.cache_summary().bytes) == (2, 3000)
    build.clear_cache()
    assert (build.cache_summary().entries, build.cache_summary().bytes) == (0, 0)


def test_clearing_leaves_other_files_alone(empty_cache):
    put("a-fast")
    mine = [empty_cache / "notes.txt", empty_cache / "builds" / "thesis" / "chapter.tex"]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    build.clear_cache()
    assert all(file.exists() for file in mine)


def test_the_least_recently_used_goes_first(monkeypatch, empty_cache):
    monkeypatch.setenv("TRACEMINER_CACHE_GB", "0.0000025")
    for age, key in enumerate(["a-fast", "b-fast"]):
        put(key)
        os.utime(empty_cache / "builds" / key, (age, age))
    put("a-fast")
    put("c-fast")
    assert [has(key) for key in ("a-fast", "b-fast", "c-fast")] == [True, False, True]


def test_an_entry_in_use_is_not_evicted(monkeypatch):
    monkeypatch.setenv("TRACEMINER_CACHE_GB", "0")
    put("a-fast")
    with cache.existing(cache.BUILDS, "a-fast") as folder:
        put("b-fast")
        build.clear_cache()
        assert (folder / "data").exists()


@pytest.mark.parametrize("limit", ["lots", "-1", "nan"])
def test_a_bad_limit_is_named(monkeypatch, limit):
    monkeypatch.setenv("TRACEMINER_CACHE_GB", limit)
    with pytest.raises(TraceminerError, match="TRACEMINER_CACHE_GB"):
        build.cache_summary()


def test_many_processes_and_threads_make_an_entry_once(tmp_path):
    log = tmp_path / "log"
    code = f"""
import time
def make(folder):
    open({str(log)!r}, "a").write("made\\n")
    time.sleep(0.2)
    (folder / "data").write_text("whole")
with cache.entry("builds", "a-fast", make) as folder:
    assert (folder / "data").read_text() == "whole"
"""
    processes = [python(code) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: exec(code, {"cache": cache}), range(3)))
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert log.read_text() == "made\n"


def test_a_kill_in_mid_build_leaves_no_entry_lock_or_litter(empty_cache):
    code = """
def make(folder):
    (folder / "data").write_text("half")
    print("making", flush=True)
    sys.stdin.read()
with cache.entry("builds", "a-fast", make):
    pass
"""
    with python(code, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "making\n"
        process.send_signal(signal.SIGKILL)
    assert not has("a-fast")
    put("a-fast")
    assert has("a-fast")
    assert not list((empty_cache / "scratch").iterdir())


def test_a_damaged_entry_is_made_again(empty_cache):
    put("a-fast")
    data = empty_cache / "builds" / "a-fast" / "data"
    data.write_bytes(b"")
    put("a-fast")
    assert data.stat().st_size == 1000


def test_importing_the_package_leaves_torch_out():
    assert python("assert 'torch' not in sys.modules").wait() == 0
