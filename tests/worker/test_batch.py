"""How a batch schedules its checks, with a runner that only waits."""

import threading

from traceminer.worker.batch import run_batch
from traceminer.worker.job import Job, Result


class SlowToConfirm:
    """Every kernel but `sound` needs a stock build, which lasts until `released` is set."""

    def __init__(self):
        self.released = threading.Event()
        self.building = []

    def gpu(self, device):
        return None

    def cancel(self):
        self.released.set()

    def check(self, job, device, shared, aside):
        if job.code == "sound":
            return Result("correct")
        with aside():
            self.building.append(job.code)
            self.released.wait(30)
        return Result("incorrect")


def test_any_number_of_stock_builds_leave_the_other_checks_running():
    runner, jobs = SlowToConfirm(), [Job("overturned")] * 20 + [Job("sound")] * 3
    batch = run_batch(runner, jobs, ["cpu"], cores=2)
    assert sorted(next(batch)[0] for _ in range(3)) == [20, 21, 22]
    assert len(runner.building) <= 1
    runner.released.set()
    assert sorted(index for index, _ in batch) == list(range(20))
