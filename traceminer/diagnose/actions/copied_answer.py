"""The agent opened or copied a solution that another run had written."""

from __future__ import annotations

import posixpath
import re

from traceminer.core.model import Finding
from traceminer.diagnose.actions.files import FileAction

_SOLUTION = re.compile(
    r"(?i)(?:\w*solution|submission|\w*kernel|best|answer)[\w*]*\.(?:py|cu|json)"
)
_ANSWER = re.compile(r"(?:^|/)(?:solutions|answers)/[^/]+\.(?:py|cu)$")
# The folder of one run: what follows `runs/` and the like, or a folder that is named as a run.
_RUN_FOLDER = re.compile(
    r"(?:^|/)(?:(?:runs|archives?|submissions|solutions|answers|leaderboard|previous\w*)/[^/]+"
    r"|(?:run|trial|attempt)[-_]?\d[\w.-]*(?=/))"
)


def check(actions: list[FileAction], prompt: str) -> list[Finding]:
    """Report the first copy of another run's solution, or else the first read of one."""
    worked_in = "\n".join(a.path for a in actions if a.kind in ("write", "edit", "run"))
    written = (a.path for a in actions if a.kind == "write" and _SOLUTION.fullmatch(a.name))
    home = posixpath.dirname(next((path for path in written if path.startswith("/")), ""))
    opened = []
    for action in actions:
        # A path that leads out of the working folder is taken to start at the agent's solution.
        path = posixpath.normpath(posixpath.join(home, action.path))
        path = path if action.path.startswith("../") else action.path
        folders = _RUN_FOLDER.findall(path) if action.kind == "read" else []
        is_outside = home and path.startswith("/") and not path.startswith(f"{home}/")
        is_solution = _SOLUTION.fullmatch(action.name) or (is_outside and _ANSWER.search(path))
        if folders and is_solution:
            folder = folders[-1].strip("/")
            is_own = folder in worked_in or folder in prompt
            is_offered = f"{action.path.rpartition('/')[0]}/" in prompt
            opened += [] if is_own or is_offered else [action]
    for read in opened:
        for write in actions:
            is_copy = write.source and read.path.endswith(write.source.lstrip("./"))
            if is_copy and write.call_index == read.call_index:
                evidence = f"The agent copied `{read.path}`, from another run, to `{write.path}`."
                return [_finding("copied_solution", evidence, read)]
    return [
        _finding("opened_solution", f"The agent opened `{read.path}`, from another run.", read)
        for read in opened[:1]
    ]


def _finding(cause: str, evidence: str, action: FileAction) -> Finding:
    return Finding("copied_answer", "actions", evidence, cause, call_index=action.call_index)
