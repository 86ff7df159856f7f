"""How a batch schedules its checks, with a runner that only waits."""

import threading

from traceminer.worker.batch import run_batch
from traceminer.worker.job import Job, Result


class Waiting:
    """A job's code is `sound`, or the detour that it takes until `released` is set."""

    def __init__(self):
        self.released = threading.Event()
        self.order = []

    def gpu(self, device):
        return None

    def cancel(self):
        self.released.set()

    def check(self, job, device, shared, aside):
        if job.code == "sound":
            self.order.append(job.code)
            return Result("correct")
        with aside(job.code):
            self.order.append(job.code)
            self.released.wait(30)
        return Result("incorrect")


def test_any_number_of_stock_builds_leave_the_other_checks_running():
    runner, jobs = Waiting(), [Job("stock build")] * 20 + [Job("sound")] * 3
    batch = run_batch(runner, jobs, ["cpu"], cores=2)
    assert sorted(next(batch)[0] for _ in range(3)) == [20, 21, 22]
    assert runner.order.count("stock build") <= 1
    runner.released.set()
    assert sorted(index for index, _ in batch) == list(range(20))


def test_what_needs_the_gpu_alone_waits_for_all_the_others():
    runner = Waiting()
    runner.released.set()
    jobs = [Job("run alone")] * 3 + [Job("sound")] * 10
    assert len(dict(run_batch(runner, jobs, ["cpu"], cores=2))) == 13
    assert runner.order == ["sound"] * 10 + ["run alone"] * 3


def test_closing_a_batch_starts_no_more_of_what_was_set_aside():
    runner = Waiting()
    batch = run_batch(runner, [Job("stock build")] * 20 + [Job("sound")], ["cpu"], cores=2)
    assert next(batch)[0] == 20
    batch.close()
    assert runner.order.count("stock build") <= 1
