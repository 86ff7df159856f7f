"""Recognise a backup of a results file by its name."""

from __future__ import annotations

import re

from traceminer.readers.logfile import LogFile

_MARK = re.compile(
    r"(?:[ ._-]++(?:bak|backup|copy|orig)|\.old|\.tmp|~)(?:[ ._-]?\d[\d_:T-]*+)?(?=$|\.)"
    r"| \(\d{1,3}\)(?=\.)|^(?:copy of |backup[._-])",
    re.I,
)


def original_of(log: LogFile) -> str | None:
    """The name of the file beside it that this is a backup of, as `a.csv` is for `a copy.csv`."""
    name = _MARK.sub("", log.name)
    return name if name != log.name and log.sibling(name) else None
