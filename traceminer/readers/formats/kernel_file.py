"""A kernel with no log: a file beside its problem, or a solution's JSON anywhere."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from traceminer.core.model import PROVISIONAL, ToolCall, Transcript, Turn, content_id
from traceminer.core.problems import ProblemError, from_text
from traceminer.core.source.entry import defined_entry, defines
from traceminer.kernels.problems import SOLUTIONS_FOLDER, ProblemReader
from traceminer.readers.beside import Surroundings, is_solution, solution_text
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import as_dict, as_dicts, as_text

_USUAL_NAME = re.compile(r"(?:kernel|solution|submission|model_new).*\.py", re.I)


class KernelFileReader:
    NAME = "kernel_file"

    def __init__(self, problems: ProblemReader) -> None:
        self._problems = problems
        self._patterns = {Path(pattern).name for pattern in problems.solution_patterns}

    def matches(self, log: LogFile) -> bool:
        if log.name.endswith(".json") and log.has_keys("sources") and _is_solution_file(log):
            return True
        file = log.disk_path
        if file is None or not any(fnmatchcase(file.name, name) for name in self._patterns):
            return False
        usual = bool(_USUAL_NAME.fullmatch(file.name)) or SOLUTIONS_FOLDER in file.parts[-4:-1]
        try:
            found = Surroundings(log, self._problems).problem()
        except ProblemError:
            return usual and defined_entry(log.head) is not None
        if found is None:
            return False
        folder, format, problem = found
        if any(_fits(file.relative_to(folder), pattern) for pattern in format.SOLUTIONS):
            return True
        return usual and defines(log.head, problem.entry) and not _is_in_a_solution(log)

    def read(self, log: LogFile) -> Iterator[Transcript]:
        around = Surroundings(log, self._problems)
        solution = log.json() if log.name.endswith(".json") and _is_solution_file(log) else {}
        transcript = Transcript(turns=[Turn(0, is_final=True)], fidelity=PROVISIONAL)
        transcript.model = as_text(solution.get("author"))
        around.describe(transcript, as_text(solution.get("definition")))
        if log.disk_path is None:
            code = solution_text(solution, log.path)
        else:
            code = around.kernel(log.disk_path, tuple(from_text(transcript.reference or "").files))
        transcript.calls.append(ToolCall("evaluate", 0, purpose="submit", code=code))
        transcript.calls[0].code_path = None if solution else log.name
        about = (transcript.run, transcript.model, transcript.problem, transcript.reference)
        transcript.identity = content_id(self.NAME, log.name, code, *map(str, about))
        yield transcript


def _fits(path: Path, pattern: str) -> bool:
    """Whether a relative path matches a glob, in which `**` may stand for no folder at all."""
    if "/" not in pattern and len(path.parts) > 1:
        return False
    return fnmatchcase(path.as_posix(), pattern.replace("**/", ""))


def _is_solution_file(log: LogFile) -> bool:
    """Whether the file is one solution's JSON, and not a result that holds a solution."""
    named = log.has_keys("entry_point") or "solution" in log.name
    return named and log.holds_one_object and is_solution(log.json())


def _is_in_a_solution(log: LogFile) -> bool:
    """Whether a solution's JSON beside this file lists it as a source."""
    names = (name for name in log.sibling_names() if fnmatchcase(name, "*solution*.json"))
    solutions = (as_dict(log.sibling_json(name)) for name in names)
    return any(
        source.get("path") == log.name
        for solution in solutions
        for source in as_dicts(solution.get("sources"))
    )
