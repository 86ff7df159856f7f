"""A KernelBench run folder, read from its `eval_results.json`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from traceminer.core.model import KernelFile, Skip, Transcript, Turn
from traceminer.readers.evaluation import evaluation_call, hardware_of, outcome_of, trials_of
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.references import find_reference
from traceminer.readers.values import Record, as_dict, as_dicts, as_int, as_text

_RESULTS = "eval_results.json"
_FIRST_PROBLEM = re.compile(r'^\W{0,4}\{\s*+"\d+"\s*+:\s*+(?:[\[{]|null)', re.M)
_KERNEL_FILE = re.compile(r"level_(\d{1,6})_problem_(\d{1,9})_sample_(\d{1,9})_kernel\.py")


def matches(log: LogFile) -> bool:
    return log.has_keys("compiled", "correctness") and bool(_FIRST_PROBLEM.search(log.head))


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    if _is_backup(log):
        yield Superseded(log.path, f"another copy of the samples in {_RESULTS}", kind="unrelated")
        return
    results, config = as_dict(log.json()), _config(log)
    found = filter(None, map(_KERNEL_FILE.fullmatch, log.sibling_names()))
    files = {(int(name[1]), str(int(name[2])), int(name[3])): name[0] for name in found}
    levels = {level for level, _, _ in files}
    level = as_int(config.get("level"))
    if len(levels) == 1:  # the config is overwritten by the next level's run
        level = levels.pop()
    run = Transcript(
        run=as_text(config.get("run_name")) or "".join(log.folders[-1:]) or None,
        model=as_text(config.get("model_name")),
        level=level,
        backend=as_text(config.get("backend")),
        precision=as_text(config.get("precision")),
    )
    for problem, entry in results.items():
        evaluations = as_dicts(entry)
        if not evaluations and entry != []:
            log.skip(f"problem {problem} has no evaluation")
        for position, evaluation in enumerate(evaluations):
            sample = as_int(evaluation.get("sample_id"))
            sample = position if sample is None else sample
            name = files.pop((level or 0, problem, sample), None)
            transcript = _sample(run, problem, sample, name, log)
            _add_evaluation(transcript, evaluation, name)
            yield transcript
    for (file_level, problem, sample), name in sorted(files.items()):  # not evaluated yet
        transcript = _sample(replace(run, level=file_level), problem, sample, name, log)
        if transcript.files:
            yield transcript


def _is_backup(log: LogFile) -> bool:
    """Whether this is a file such as `eval_results.json.bak`, beside the one that counts."""
    if log.name == _RESULTS or "eval_results" not in log.name or "level" in log.name.lower():
        return False
    current = log.sibling(_RESULTS)
    return current is not None and matches(current)


def _config(log: LogFile) -> Record:
    import yaml

    try:  # BaseLoader builds nothing but strings, and lets `!!python/tuple` through
        config = as_dict(
            yaml.load(log.sibling_text("generation_config.yaml") or "", yaml.BaseLoader)
        )
    except (yaml.YAMLError, RecursionError) as error:
        log.skip(f"generation_config.yaml: {error}")
        return {}
    return {key: value for key, value in config.items() if value not in ("null", "None")}


def _sample(
    run: Transcript, problem: str, sample: int, name: str | None, log: LogFile
) -> Transcript:
    code = log.sibling_text(name) if name else None
    prompt = log.sibling_text(name.replace("kernel.py", "prompt.txt")) if name else None
    return replace(
        run,
        turns=[Turn(0, is_final=True)],
        calls=[],
        files=[KernelFile(code, 0, name, "final")] if code else [],
        problem=problem,
        sample=sample,
        reference=find_reference(prompt),
        key=f"{run.level}/{problem}/{sample}",
    )


def _add_evaluation(transcript: Transcript, evaluation: Record, name: str | None) -> None:
    code = transcript.files.pop().code if transcript.files else None
    call = evaluation_call(evaluation, code, turn_index=0)
    call.code_path = name
    if code is None:
        call.code_note = "the run folder does not hold this sample's kernel file"
    transcript.calls.append(call)
    transcript.outcome, transcript.trials = outcome_of(call), trials_of(call)
    transcript.hardware = hardware_of(evaluation)
