"""Run work in a throw-away process and folder, under limits, and leave nothing behind.

The work lasts as long as somebody holds the other end of the control socket, so it also ends
when its owner is killed.
"""

from __future__ import annotations

import contextlib
import glob
import os
import resource
import select
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

from traceminer.worker.contain import linux
from traceminer.worker.contain.channel import Channel, Closed

_OUTPUT_KEPT = 32 << 10  # from each end
_LARGEST_FILE = 8 << 30
_MOST_PROCESSES = 512
_POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Ending:
    """How a contained process ended."""

    code: int | None = None  # None when it was still running
    output: str = ""
    exceeded: str | None = None  # memory or processes


@dataclass(frozen=True, slots=True)
class Task:
    """A process to start: `work(*descriptors)`."""

    work: Callable[..., None]
    descriptors: Sequence[int]


def supervise(
    control: Channel, tasks: list[Task], folder: str, memory_gb: float | None
) -> NoReturn:
    """Run the tasks for as long as `tasks[0]` lives, then remove `folder`."""
    try:
        reader, writer = os.pipe()
        linux.adopt_orphans()
        handed = {descriptor for task in tasks for descriptor in task.descriptors}
        children = []
        for task in tasks:
            children.append(os.fork())
            if children[-1] == 0:
                control.close()
                for descriptor in (reader, *handed.difference(task.descriptors)):
                    os.close(descriptor)
                _run(task, writer)
        for descriptor in (writer, *handed):
            os.close(descriptor)
        try:
            limit = memory_gb * 2**30 if memory_gb else 0.75 * _machine_memory()
            ending = _watch(children[0], control, reader, limit)
        finally:
            _end_tree(children[0])
            shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(Closed, OSError):
            control.send(asdict(ending), timeout=1)
    finally:
        os._exit(0)


def _run(task: Task, output: int) -> NoReturn:
    try:
        os.setsid()
        linux.die_with_parent()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        task.work(*task.descriptors)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(70)


def _watch(child: int, control: Channel, reader: int, memory: float) -> Ending:
    """Collect output until the child ends, exceeds a limit, or its owner hangs up."""
    head, tail, code, exceeded = b"", b"", None, None
    sources = [control.socket.fileno(), reader]
    next_count = 0.0
    while code is None and exceeded is None:
        ready = select.select(sources, [], [], _POLL_SECONDS if reader in sources else 0.01)[0]
        if reader in ready:
            data = os.read(reader, 1 << 20)
            room = _OUTPUT_KEPT - len(head)
            head, tail = head + data[:room], (tail + data[room:])[-_OUTPUT_KEPT:]
            if not data:
                sources.remove(reader)
        if control.socket.fileno() in ready:
            break
        if reader not in ready or time.monotonic() >= next_count:
            ended, status = os.waitpid(child, os.WNOHANG)
            code = linux.exit_code(status) if ended else None
        if time.monotonic() >= next_count:
            next_count = time.monotonic() + _POLL_SECONDS
            tree = _descendants()
            if len(tree) > _MOST_PROCESSES:
                exceeded = "processes"
            elif sum(map(_private_bytes, tree)) > memory:
                exceeded = "memory"
    gap = b"\n[...]\n" if len(tail) == _OUTPUT_KEPT else b""
    return Ending(code, (head + gap + tail).decode(errors="replace"), exceeded)


def _end_tree(child: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    deadline = time.monotonic() + 30  # a process stuck in the GPU's driver cannot be waited for
    while time.monotonic() < deadline:
        for process in _descendants():
            with contextlib.suppress(OSError):
                os.kill(process, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.01)


def _descendants() -> list[int]:
    own = os.getpid()
    if not os.path.exists(f"/proc/{own}/task/{own}/children"):
        return _descendants_by_search()
    found = [own]
    for process in found:
        for listing in glob.glob(f"/proc/{process}/task/*/children"):
            with contextlib.suppress(OSError), open(listing, "rb") as file:
                found += map(int, file.read().split())
    return found[1:]


def _descendants_by_search() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        if name.isdigit():
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
                children.setdefault(parent, []).append(int(name))
    found = children.pop(os.getpid(), [])
    for process in found:
        found.extend(children.pop(process, ()))
    return found


def _private_bytes(process: int) -> int:
    try:
        _, resident, shared, *_ = Path(f"/proc/{process}/statm").read_text().split()
    except (OSError, ValueError):
        return 0
    return (int(resident) - int(shared)) * resource.getpagesize()


def _machine_memory() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    with contextlib.suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
