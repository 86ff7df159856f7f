"""Traces of SOL-ExecBench and FlashInfer-Bench: one record for each solution and workload."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Skip, Transcript, Turn
from traceminer.kernels.problems import ProblemReader, location
from traceminer.readers.backups import original_of
from traceminer.readers.beside import Surroundings
from traceminer.readers.evaluation import outcome_of
from traceminer.readers.files.jsontext import dumps
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.tables.contents import verdict_of
from traceminer.readers.values import Record, as_dict, as_text, positive, text_of
from traceminer.readers.workloads import WorkloadResult, workloads_call


class TraceReader:
    NAME = "sol_traces"

    def __init__(self, problems: ProblemReader) -> None:
        self._problems = problems

    def matches(self, log: LogFile) -> bool:
        keys = ("definition", "workload", "evaluation", "status")
        return log.has_keys(*keys) and any(map(_is_trace, log.opening_records()))

    def read(self, log: LogFile) -> Iterator[Transcript | Skip]:
        if original := original_of(log):
            yield Superseded(log.path, f"a backup of {original}", kind="unrelated")
            return
        around = Surroundings(log, self._problems)
        for (definition, solution, repeat), traces in _evaluations(log).items():
            evaluation = traces[0]["evaluation"]
            transcript = Transcript(
                turns=[Turn(0, is_final=True)],
                sample=repeat,
                hardware=as_text(as_dict(evaluation.get("environment")).get("hardware")),
                started_at=evaluation.get("timestamp"),
                ended_at=traces[-1]["evaluation"].get("timestamp"),
                tags={"solution": solution},
                key=f"{definition}/{solution}/{repeat}",
            )
            around.describe(transcript, definition)
            code, transcript.model = _solution(log, around, definition, solution)
            call = workloads_call([_result(trace) for trace in traces], code)
            if code is None:
                call.code_note = f"no solution named {solution} lies beside the traces"
            transcript.calls, transcript.outcome = [call], outcome_of(call)
            yield transcript


def _is_trace(record: Record) -> bool:
    named = isinstance(record.get("definition"), str) and "workload" in record
    return named and "status" in as_dict(record.get("evaluation"))


def _evaluations(log: LogFile) -> dict[tuple[str, str, int], list[Record]]:
    """The traces by definition, solution and repeat. A workload seen again is the next repeat."""
    grouped = defaultdict(list)
    seen: Counter[tuple[str, str, str]] = Counter()
    for line, trace in log.json_lines():
        if not _is_trace(trace):
            if trace.get("evaluation", True) is not None:  # a workload alone has a null one
                log.skip("not a trace", line)
            continue
        names = trace["definition"], str(trace.get("solution"))
        workload = (*names, dumps(trace["workload"]))
        grouped[*names, seen[workload]].append(trace)
        seen[workload] += 1
    return grouped


def _result(trace: Record) -> WorkloadResult:
    evaluation, workload = trace["evaluation"], as_dict(trace["workload"])
    axes = ", ".join(f"{name}={value}" for name, value in as_dict(workload.get("axes")).items())
    errors, times = (as_dict(evaluation.get(key)) for key in ("correctness", "performance"))
    lines = [f"{key}: {value}" for key, value in errors.items() if value]
    if errors.get("has_nan") or errors.get("has_inf"):
        lines = [f"The output contains {'NaN' if errors.get('has_nan') else 'Inf'} values."]
    status = str(evaluation["status"]).strip().upper()
    return WorkloadResult(
        axes or str(workload.get("uuid")),
        verdict_of(status),
        status,
        "\n".join([*lines, text_of(evaluation.get("log"))]),
        positive(times.get("latency_ms")),
        positive(times.get("reference_latency_ms")),
    )


def _solution(
    log: LogFile, around: Surroundings, definition: str, name: str
) -> tuple[str | None, str | None]:
    """The kernel and the author of the solution that a trace names."""
    for file in around.solutions(definition):
        try:
            solution = as_dict(location(file).json(file.name).value)
            if (solution.get("name"), solution.get("definition")) == (name, definition):
                return around.kernel(file), as_text(solution.get("author"))
        except TraceminerError as error:
            log.skip(str(error))
    return None, None
