"""Connect to a Ray cluster."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from traceminer.core.exceptions import TraceminerError

RETRIES = 3  # of a task whose worker or node was lost


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join the cluster, unless the calling program already has."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise TraceminerError('--ray needs Ray: pip install ".[ray]" in a clone.') from None
    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise TraceminerError(f"Can't reach a Ray cluster at {address}: {error}") from error
    try:
        yield
    except ray.exceptions.RayError as error:
        raise TraceminerError(f"A task failed on the cluster: {error}") from error
    finally:
        ray.shutdown()


def capacity(resource: str) -> int:
    """The cluster's total of a resource such as "CPU", whether in use or not."""
    import ray

    return int(ray.cluster_resources().get(resource, 0))


def lost_errors() -> tuple[type[Exception], ...]:
    """What Ray raises once a task has lost its worker on every retry."""
    from ray import exceptions

    return (
        exceptions.WorkerCrashedError,
        exceptions.NodeDiedError,
        exceptions.LocalRayletDiedError,
        exceptions.ObjectLostError,
        exceptions.OutOfMemoryError,
    )
