"""The kernel and the evaluation in one row of a table, or in one of its turns."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from typing import Any

from traceminer.core.files import join_files
from traceminer.core.model import NATIVE_SUFFIXES, ToolCall
from traceminer.core.problems import ProblemError
from traceminer.readers.beside import is_solution, solution_text
from traceminer.readers.evaluation import evaluation_call
from traceminer.readers.logfile import LogFile
from traceminer.readers.tables import contents
from traceminer.readers.tables.paths import Expression, Row, lookup, unpacked
from traceminer.readers.tables.plan import Expressions
from traceminer.readers.values import (
    Record,
    as_dict,
    as_dicts,
    as_text,
    positive,
    text_of,
)
from traceminer.readers.workloads import WorkloadResult, workloads_call

_MILLISECONDS_IN = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "s": 1e3, "sec": 1e3, "seconds": 1e3}
_OF_A_WORKLOAD = {
    "label": Expression("axes | shape | spec | name | uuid | index"),
    "ok": Expression("correct | correctness | passed | status"),
    "error": Expression("error | status"),
    "detail": Expression("detail | log"),
    "runtime": Expression("latency_ms | runtime_ms"),
    "reference": Expression("reference_latency_ms | ref_runtime_ms | baseline_latency_ms"),
}


def value_of(fields: Expressions, meaning: str, row: Row) -> Any:
    """The row's value for a meaning such as `kernel`; None if no field is mapped to it."""
    expression = fields.get(meaning)
    return expression(row) if expression else None


def attempt(fields: Expressions, row: Row, log: LogFile) -> ToolCall | None:
    """The evaluation that a row records, with its kernel. None if it has neither."""
    code, path = _kernel(fields, row, log)
    said = value_of(fields, "correct", row)
    ok = contents.verdict_of(said)
    if ok is None and said is not None and not contents.is_verdict(said):
        log.skip(f"{fields['correct'].text} is {said!r:.60}, so its verdict is unknown", row.line)
    compiled = contents.verdict_of(value_of(fields, "compiled", row))
    errors = _errors(fields, row)
    if ok is False and isinstance(said, str) and re.search(r"_|time|oom|\werror", said.lower()):
        errors["status"] = said  # such as compile_error: more than a bare "failed"
        compiled = False if compiled is None and "compil" in said.lower() else compiled
    if ok is False and not errors and (feedback := value_of(fields, "feedback", row)):
        errors["error"] = feedback
    if ok is False and contents.verdict_of(value_of(fields, "ran", row)):
        errors["verdict"] = "it ran, and its output is incorrect"
    if ok is False and (largest := value_of(fields, "max_error", row)):
        errors["max_absolute_error"] = largest
    call = evaluation_call({"compiled": compiled, "correctness": ok, "metadata": errors}, code)
    if workloads := as_dicts(unpacked(value_of(fields, "workloads", row))):
        sized = workloads_call([_workload(n, Row(w)) for n, w in enumerate(workloads)], code)
        if call.ok in (None, sized.ok):
            details = (call.result or "").removeprefix("evaluate PASSED.").partition("\n")[2]
            sized.result = "\n".join(filter(None, (sized.result, details)))
            call = sized
    call.code_path = path
    call.runtime_ms = _time(fields.get("runtime_ms"), row, log) or call.runtime_ms
    call.ref_runtime_ms = _time(fields.get("ref_runtime_ms"), row, log) or call.ref_runtime_ms
    if speedup := value_of(fields, "speedup", row):
        call.claimed_speedup = positive(contents.measure(speedup)[0])
    if call.ok is None and compiled:
        call.purpose, call.ok = "compile", True
    if code is None:
        call.code_note = "the table does not hold this attempt's kernel"
    return call if code or call.ok is not None else None


def response_text(value: Any) -> str:
    """The text of a value that is a string or a list of chat messages."""
    messages = contents.messages_in(value)
    return text_of([message.get("content") for message in messages] if messages else value)


def _kernel(fields: Expressions, row: Row, log: LogFile) -> tuple[str | None, str | None]:
    """The kernel's source, and the name of the file that held it."""
    if pattern := value_of(fields, "kernel_file", row):
        return _kernel_file(pattern, row, log)
    value = unpacked(value_of(fields, "kernel", row))
    if is_solution(value):
        try:
            return solution_text(value, fields["kernel"].text), None
        except ProblemError as error:
            log.skip(str(error), row.line)
            return None, None
    sources = as_dicts(value.get("sources") if isinstance(value, dict) else value)
    if sources and all("path" in source and "content" in source for source in sources):
        files = {str(source["path"]): text_of(source["content"]) for source in sources}
        return join_files(files) if len(files) > 1 else next(iter(files.values())), None
    if isinstance(value, str):
        # A fence at only one end is the agent's slip, and stays as the harness got it.
        wrapped = value.count("```") > 1 or "</" in value[-20:]
        return (contents.code_in(value) if wrapped else None) or value, None
    response = value or (None if "kernel" in fields else value_of(fields, "response", row))
    return (contents.code_in(response_text(response)) if response else None), None


def _kernel_file(pattern: str, row: Row, log: LogFile) -> tuple[str | None, str | None]:
    """The one source file that a pattern such as `kernels/{id}*.py` names."""
    values = [str(Expression(path)(row)) for path in re.findall(r"\{([^{}]+)\}", pattern)]
    if any(posixpath.isabs(value) or ".." in re.split(r"[/\\]", value) for value in values):
        log.skip(f"a kernel's file must be inside the table's folder: {values!r:.200}", row.line)
        return None, None
    filled = iter(values)
    path = re.sub(r"\{[^{}]+\}", lambda _: next(filled), pattern)
    folder, name = posixpath.split(path)
    names = fnmatch.filter(log.sibling_names(folder), name) if "*" in pattern else [name]
    names = [name for name in names if posixpath.splitext(name)[1] in (".py", *NATIVE_SUFFIXES)]
    code = log.sibling_text(posixpath.join(folder, names[0])) if len(names) == 1 else None
    if code is None:
        log.skip(f"{path} names {'several' if names[1:] else 'no'} source files", row.line)
        return None, None
    return code, names[0]


def _errors(fields: Expressions, row: Row) -> Record:
    """The error texts by name. KernelBench's `metadata`, beside the verdict, is taken whole."""
    errors: Record = {}
    if "correct" in fields and fields["correct"].paths and "compiled" in fields:
        beside = (*fields["correct"].paths[0][:-1], "metadata")
        errors |= as_dict(unpacked(lookup(row.fields, beside)))
        errors = {k: v for k, v in errors.items() if re.search("error|issue|difference|trials", k)}
    for parts, value in fields["error"].all(row) if "error" in fields else ():
        if value not in errors.values():
            name = "".join(parts[-1:]).lower()
            errors[name if name not in errors else ".".join(parts)] = text_of(value).strip()
    return errors


def _time(expression: Expression | None, row: Row, log: LogFile) -> float | None:
    """A time in milliseconds, which is its unit unless the value or the field's name has one."""
    for parts, value in expression.all(row) if expression else ():
        unit = re.split(r"[\W_]+", "".join(parts[-1:]).lower().rstrip(")]"))[-1]
        time, written_unit = contents.measure(value)
        if time and time > 0:
            return time * _MILLISECONDS_IN.get(written_unit or unit, 1)
        if time is None and isinstance(value, str) and re.search(r"\d", value):
            log.skip(f"{'.'.join(parts)} is {value!r:.40}, which is no time", row.line)
    return None


def _workload(position: int, row: Row) -> WorkloadResult:
    """The result at one problem size. `position` is its label if the row gives none."""
    found = {name: expression(row) for name, expression in _OF_A_WORKLOAD.items()}
    label, error = found["label"], text_of(found["error"])
    if isinstance(label, dict):
        label = ", ".join(f"{name}={value}" for name, value in label.items())
    is_status = len(error) < 40 and " " not in error
    return WorkloadResult(
        as_text(label) or str(position),
        contents.verdict_of(found["ok"]),
        status=error if is_status else "",
        output=text_of(found["detail"]) if is_status else error,
        runtime_ms=positive(found["runtime"]),
        ref_runtime_ms=positive(found["reference"]),
    )
