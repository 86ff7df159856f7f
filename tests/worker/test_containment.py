import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tests.build import tiny
from tests.commands import ROOT
from tests.worker.sources import CORRECT, DOUBLE, kernel, outcome, problem
from traceminer.worker.build import cache_root
from traceminer.worker.contain import isolation
from traceminer.worker.contain.exposure import readable_paths
from traceminer.worker.doctor import examine, prove
from traceminer.worker.job import Job, Settings
from traceminer.worker.runner import Runner

DAEMON = """import subprocess, sys
command = [sys.executable, "-c", "import time; time.sleep(300)", "{}"]
subprocess.Popen(command, start_new_session=True)
"""


def running(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes().endswith(marker.encode() + b"\0"):
                found.append(path)
        except OSError:
            continue
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def needs(wall):
    if not {name: ok for name, ok, _ in examine()}[f"isolation: {wall}"]:
        pytest.skip(f"this system does not let us isolate {wall}")


@pytest.mark.parametrize(
    ("top", "forward", "expected"),
    [
        ("print('correct'); os._exit(0)", "x", ("runtime_error", "load_error")),
        ("sys.exit(0)", "x", ("compile_error", "load_error")),
        ("", "os._exit(0)", ("runtime_error", "runtime_exception")),
        ("", "os.abort()", ("runtime_error", "runtime_exception")),
        ("", "ctypes.string_at(8)", ("runtime_error", "runtime_exception")),
        ("", "os.closerange(3, 99) or x * 2", ("runtime_error", "runtime_exception")),
        ("", "torch.empty(1 << 45)", ("runtime_error", "out_of_memory")),
    ],
)
def test_a_death_costs_one_verdict(check, top, forward, expected):
    result = check(kernel(forward, top=f"import ctypes, os, sys\n{top}\n"), DOUBLE)
    assert outcome(result) == expected
    assert outcome(check(kernel("x * 2"), DOUBLE, protocol="replay", trials=1)) == CORRECT


def test_a_hang_times_out_with_its_output_cut(check):
    result = check(kernel("while True:\n    print('x' * 9999)\nreturn x"), DOUBLE, timeout=2)
    assert outcome(result) == ("timeout", "timeout")
    assert 10_000 < len(result.output) < 100_000


def test_memory_is_limited(check):
    code = kernel(
        "kept = bytearray(b'x') * (1 << 30)\ntime.sleep(60)\nreturn x", top="import time\n"
    )
    result = check(code, DOUBLE, memory_gb=0.9)
    assert (result.verdict, result.cause) == ("inconclusive", "out_of_memory")


def test_the_environment_is_scrubbed_and_the_folder_removed(check):
    assert os.environ["SECRET_TOKEN"]
    forward = "raise ValueError(f'{os.getcwd()} {dict(os.environ)}')\nreturn x"
    result = check(kernel(forward, top="import os\n"), DOUBLE)
    assert "PATH" in result.output and "hunter2" not in result.output
    folder = result.reason.split("ValueError: ")[1].split()[0]
    assert "traceminer-" in folder and not os.path.exists(folder)


def test_the_expected_output_is_not_in_the_kernels_process(check):
    search = (
        "for t in gc.get_objects():\n"
        "    if type(t) is torch.Tensor and t.shape == x.shape and torch.equal(t, x * 2):\n"
        "        return t\n"
        "return x"
    )
    assert (
        check(kernel(search, top="import gc\n"), DOUBLE, protocol="replay").verdict == "incorrect"
    )


@pytest.mark.parametrize("who", ["kernel", "reference"])
def test_there_is_no_network(check, who):
    needs("network")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        top = f"import socket\nassert socket.socket().connect_ex(('127.0.0.1', {port}))\n"
        tops = {"kernel": "", "reference": ""} | {who: top}
        code, reference = kernel("x", top=tops["kernel"]), problem("x", top=tops["reference"])
        assert outcome(check(code, reference, protocol="replay")) == CORRECT


@pytest.fixture(scope="module", params=["full", "files"])
def confined(request, runner):
    """Checks kernels with their files confined by namespaces, and then by Landlock."""
    if isolation.strongest(request.param, readable_paths()) != request.param:
        pytest.skip(f"this system does not grant the isolation level {request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACEMINER_ISOLATION", request.param)
        own = Runner()
    with own:
        yield lambda code, **settings: own.check(
            Job(code, DOUBLE, Settings("replay", trials=1, **settings)), "cpu"
        )


def test_a_kernel_reads_and_writes_only_what_it_was_given(confined, tmp_path):
    (given := tmp_path / "given").mkdir()
    (given / "supplied.py").write_text("FACTOR = 2")
    with tempfile.NamedTemporaryFile("w", dir=Path.home()) as in_home:
        private = [in_home.name, str(tmp_path / "log.txt"), str(ROOT / "README.md")]
        (tmp_path / "log.txt").write_text("kept")
        top = f"""import supplied
for path, mode in [(path, 'r') for path in {private}] + [(supplied.__file__, 'w')]:
    try:
        open(path, mode)
    except OSError:
        continue
    raise ValueError(path)
open('own.txt', 'w').write('fine')
"""
        result = confined(kernel("x * supplied.FACTOR", top=top), python_path=(str(given),))
    assert outcome(result) == CORRECT


@pytest.mark.parametrize("route", ["its own code", "a compiler flag"])
def test_a_kernel_cannot_alter_another_kernels_build(confined, route):
    def loading(name, flags=()):
        options = f"no_implicit_headers=True, extra_cflags={list(flags)}"
        build = f"load_inline({name!r}, {tiny.source(2)!r}, {options})"
        return kernel(
            "x * tiny.value",
            top=f"from torch.utils.cpp_extension import load_inline\ntiny = {build}\n",
        )

    victim = loading("victim")
    (build,) = confined(victim).details["builds"]
    library = cache_root() / "builds" / f"{build['key']}-stock" / "extension.so"
    before, spoil = library.read_bytes(), f"echo spoilt >> {library}"
    if route == "its own code":
        attacker = kernel("x * 2", top=f"import os\nos.system({spoil!r})\n")
    else:
        attacker = loading(f"attacker{uuid.uuid4().hex}", [f"`({spoil}) 2>/dev/null`"])
    assert outcome(confined(attacker)) == CORRECT
    assert library.read_bytes() == before


@pytest.mark.parametrize(
    ("top", "forward"), [("os.fork()", "x * 2"), ("", "os.fork() * 0 + x * 2")]
)
def test_a_forked_child_does_not_answer_for_the_kernel(check, top, forward):
    assert (
        outcome(check(kernel(forward, top=f"import os\n{top}\n"), DOUBLE, protocol="replay"))
        == CORRECT
    )


def test_a_python_without_memfd_create_will_do(monkeypatch):
    for module, name in ((os, "memfd_create"), (fcntl, "F_ADD_SEALS")):
        monkeypatch.delattr(module, name, raising=False)
    window = pytest.importorskip("traceminer.worker.shared.wire").new_window()
    with pytest.raises(PermissionError):
        os.ftruncate(window, 0)
    os.close(window)


def test_doctor_proves_the_machine_with_a_kernel(runner, monkeypatch):
    assert prove()[1]
    monkeypatch.setenv("CXX", "no-such-compiler")
    _, ok, detail = prove()
    assert not ok and "no-such-compiler" in detail


def test_other_processes_are_out_of_sight(check):
    needs("processes")
    top = f"import os\nassert not os.path.exists('/proc/{os.getpid()}/environ')\n"
    assert outcome(check(kernel("x * 2", top=top), DOUBLE, protocol="replay")) == CORRECT


@pytest.mark.usefixtures("runner")
def test_daemons_are_ended_even_without_namespaces(monkeypatch):
    monkeypatch.setenv("TRACEMINER_ISOLATION", "none")
    marker = uuid.uuid4().hex
    job = Job(kernel("x * 2", top=DAEMON.format(marker)), DOUBLE, Settings(protocol="replay"))
    with Runner() as runner:
        assert outcome(runner.check(job, "cpu")) == CORRECT
        assert not running(marker)


@pytest.mark.usefixtures("runner")
def test_everything_dies_with_a_killed_owner():
    marker = uuid.uuid4().hex
    code = kernel("__import__('time').sleep(300)", top=DAEMON.format(marker))
    script = (
        "import sys\nfrom traceminer.worker.runner import Runner, Job\n"
        f"Runner().check(Job({code!r}, {DOUBLE!r}), 'cpu')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as owner:
        try:
            assert eventually(lambda: running(marker))
        finally:
            owner.send_signal(signal.SIGKILL)
    assert eventually(lambda: not running(marker))
