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
    """The name of the sibling that this file backs up (`a.csv` for `a copy.csv`), or None."""
    name = _MARK.sub("", log.name)
    return name if name != log.name and log.sibling(name) else None
