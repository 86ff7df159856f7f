"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the step's name, items done, items in all


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""
