"""The address at which users' readers import the records of `traceminer.core.model`."""

from traceminer.core.model import *  # noqa: F403
