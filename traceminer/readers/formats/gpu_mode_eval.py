"""What GPU MODE's `eval.py` reports: lines such as `test.0.status: pass`, or those keys as JSON."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from traceminer.core.model import Transcript, Turn
from traceminer.kernels.problems import ProblemReader
from traceminer.readers.beside import Surroundings
from traceminer.readers.evaluation import outcome_of
from traceminer.readers.logfile import LogFile
from traceminer.readers.tables.contents import verdict_of
from traceminer.readers.values import as_dict, positive
from traceminer.readers.workloads import WorkloadResult, workloads_call

_COUNT = re.compile(r"^(?:test|benchmark)-count: \d+\s+(?:test|benchmark)\.0\.spec: ", re.M)
_KEY = re.compile(r"^((?:test|benchmark)(?:-count|\.\d{1,6}\.\w+)|check):[ \t]?", re.M)
_MAX_PREAMBLE = 2000  # characters; further in, it is an agent's log that quotes such output
_SUBMISSION = "submission.py"


class GpuModeReader:
    NAME = "gpu_mode_eval"

    def __init__(self, problems: ProblemReader) -> None:
        self._problems = problems

    def matches(self, log: LogFile) -> bool:
        if log.name.endswith((".py", ".md")) or ".0.spec" not in log.head:
            return False
        if log.head.lstrip().startswith("{"):
            return any(_is_report(record) for record in log.opening_records())
        return bool(_COUNT.search(log.head, 0, _MAX_PREAMBLE))

    def read(self, log: LogFile) -> Iterator[Transcript]:
        around, reports = Surroundings(log, self._problems), _reports(log)
        submission = log.sibling(_SUBMISSION)
        code = None
        if submission:
            file = submission.disk_path
            code = around.kernel(file, ("utils.py",)) if file else submission.text()
        transcript = Transcript(turns=[Turn(0, is_final=True)])
        around.describe(transcript)
        call = workloads_call([result for report in reports for result in _results(report)], code)
        checks = {verdict_of(report.get("check")) for report in reports}
        if call.ok and checks != {True}:
            call.ok, call.result = (False if False in checks else None), log.text()
        call.code_path = _SUBMISSION if code else None
        call.code_note = None if code else f"no {_SUBMISSION} lies beside this output"
        transcript.calls, transcript.outcome = [call], outcome_of(call)
        transcript.identity = None if code else log.path  # two such outputs may be the same text
        yield transcript


def _is_report(record: object) -> bool:
    return bool({"test.0.spec", "benchmark.0.spec"} & as_dict(record).keys())


def _reports(log: LogFile) -> list[dict[str, str]]:
    """The keys of each run of `eval.py`, such as the test and then the benchmark."""
    if log.head.lstrip().startswith("{"):
        found = filter(_is_report, log.json_documents())
        return [{key: str(value) for key, value in record.items()} for record in found]
    reports: list[dict[str, str]] = []
    parts = _KEY.split(log.text().replace("\r\n", "\n"))
    for key, value in zip(parts[1::2], parts[2::2], strict=True):
        if key.endswith("-count") or not reports:
            reports.append({})
        reports[-1][key] = (value if key.endswith(".error") else value.partition("\n")[0]).strip()
    return reports


def _results(report: dict[str, str]) -> Iterator[WorkloadResult]:
    """The result of each test or benchmark case in one report."""
    cases: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in report.items():
        if key.count(".") == 2:
            case, _, field = key.rpartition(".")
            cases[case][field] = value
    for case, fields in cases.items():
        nanoseconds = positive(fields.get("mean"))
        # A case that was begun and has no result was cut off, or crashed the harness.
        ok = verdict_of(fields["status"]) if "status" in fields else bool(nanoseconds) or None
        yield WorkloadResult(
            fields.get("spec", case),
            ok,
            output=fields.get("error", ""),
            runtime_ms=nanoseconds and nanoseconds / 1e6,
        )
