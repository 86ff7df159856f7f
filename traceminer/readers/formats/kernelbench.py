"""A KernelBench run folder: its `eval_results.json`, or else its kernel files one by one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from traceminer.core.model import PROVISIONAL, KernelFile, Skip, Transcript, Turn
from traceminer.readers.backups import original_of
from traceminer.readers.evaluation import evaluation_call, hardware_of, outcome_of, trials_of
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.references import find_reference
from traceminer.readers.values import Record, as_dict, as_dicts, as_int, as_text

_RESULTS = "eval_results.json"
_FIRST_PROBLEM = re.compile(r'^\W{0,4}\{\s*+"\d+"\s*+:\s*+(?:[\[{]|null)', re.M)
_KERNEL_FILE = re.compile(r"level_(\d{1,6})_problem_(\d{1,9})_sample_(\d{1,9})_kernel\.py")
_LEVEL_SIZES = {1: 100, 2: 100, 3: 50, 4: 20}
_TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 1e-2}
_EARLY_TOLERANCE = 1e-2  # of v0 and v0.1, which had only fp32


def matches(log: LogFile) -> bool:
    return _is_results(log) or bool(_KERNEL_FILE.fullmatch(log.name))


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    if not _is_results(log):
        yield _lone_kernel(log)
    elif original := _original_of(log):
        yield Superseded(log.path, f"another copy of the samples in {original}", kind="unrelated")
    else:
        yield from _run_folder(log)


def _is_results(log: LogFile | None) -> bool:
    """Whether a file has the layout of `eval_results.json`: evaluations by problem number."""
    if log is None or not log.has_keys("compiled", "correctness"):
        return False
    return bool(_FIRST_PROBLEM.search(log.head))


def _original_of(log: LogFile) -> str | None:
    """The results file that counts, if this is a copy of it such as `eval_results.json.bak`."""
    is_variant = "eval_results" in log.name and "level" not in log.name.lower()
    name = original_of(log) or (_RESULTS if is_variant else None)
    return name if name and name != log.name and _is_results(log.sibling(name)) else None


def _lone_kernel(log: LogFile) -> Transcript | Skip:
    """An unevaluated transcript for a kernel file, or a skip if a results file covers it."""
    if _is_results(log.sibling(_RESULTS)):
        return Superseded(log.path, f"read with {_RESULTS}", kind="unrelated")
    level, problem, sample = _place(log.name)
    run = _run(log, _config(log), level)
    run.fidelity = PROVISIONAL
    transcript = _sample(run, problem, sample, log.name, log)
    _add_evaluation(transcript, {}, log.name)
    return transcript


def _run_folder(log: LogFile) -> Iterator[Transcript]:
    """A transcript for each sample in the results file, then for each kernel not yet evaluated."""
    results, config = as_dict(log.json()), _config(log)
    files = {_place(name): name for name in filter(_KERNEL_FILE.fullmatch, log.sibling_names())}
    levels = {level for level, _, _ in files}
    # The config is overwritten by the next level's run, so the files' names come first.
    run = _run(log, config, levels.pop() if len(levels) == 1 else as_int(config.get("level")))
    seen = {*results, *(problem for level, problem, _ in files if level == run.level)}
    run.planned_problems = max(len(seen), _planned(config, run.level))
    run.tolerance = _tolerance(results, config)
    for problem, entry in results.items():
        evaluations = as_dicts(entry)
        if not evaluations and entry != []:
            log.skip(f"problem {problem} has no evaluation")
        for position, evaluation in enumerate(evaluations):
            sample = as_int(evaluation.get("sample_id"))
            sample = position if sample is None else sample
            name = files.pop((run.level or 0, problem, sample), None)
            transcript = _sample(run, problem, sample, name, log)
            _add_evaluation(transcript, evaluation, name)
            yield transcript
    for (level, problem, sample), name in sorted(files.items()):  # not evaluated yet
        about = run if level == run.level else replace(run, level=level, planned_problems=None)
        transcript = _sample(about, problem, sample, name, log)
        if transcript.files:
            yield transcript


def _place(kernel_file: str) -> tuple[int, str, int]:
    """The level, problem and sample in a kernel file's name."""
    level, problem, sample = map(int, re.findall(r"\d+", kernel_file))
    return level, str(problem), sample


def _run(log: LogFile, config: Record, level: int | None) -> Transcript:
    """What all the samples of a folder have in common."""
    return Transcript(
        run=as_text(config.get("run_name")) or "".join(log.folders[-1:]) or None,
        model=as_text(config.get("model_name")),
        level=level,
        backend=as_text(config.get("backend")),
        precision=as_text(config.get("precision")),
        tolerance=_tolerance({}, config),
    )


def _planned(config: Record, level: int | None) -> int:
    """How many problems the configuration asks for; 0 where it does not say."""
    listed, subset = config.get("problem_ids"), config.get("subset")
    if isinstance(listed, list) and listed:
        return len(listed)
    size = _LEVEL_SIZES.get(level or 0, 0)
    bounds = [as_int(bound) for bound in subset] if isinstance(subset, list) else []
    if len(bounds) == 2 and bounds[1] is not None:
        return min(bounds[1], size or bounds[1]) - (bounds[0] or 1) + 1
    return size if str(config.get("dataset_name")).endswith("/KernelBench") else 0


def _tolerance(results: Record, config: Record) -> float | None:
    """The tolerance that the harness used, inferred from precision and version; else None."""
    if precision := as_text(config.get("precision")):
        return _TOLERANCES.get(precision.lower())
    if any("ref_runtime" in entry for value in results.values() for entry in as_dicts(value)):
        return None  # evaluated by a later version than the one that wrote the config
    one_result_a_problem = any(isinstance(entry, dict) for entry in results.values())
    return _EARLY_TOLERANCE if one_result_a_problem or "dataset_src" in config else None


def _config(log: LogFile) -> Record:
    """The settings in `generation_config.yaml`, without null ones; empty if it is unreadable."""
    config = _parse_config(log.sibling_text("generation_config.yaml") or "")
    if isinstance(config, str):
        log.skip(f"generation_config.yaml: {config}")
    return {key: value for key, value in as_dict(config).items() if value not in ("null", "None")}


@lru_cache(maxsize=8)
def _parse_config(text: str) -> Record | str:
    """The settings, or why they can't be read."""
    import yaml

    try:  # BaseLoader builds nothing but strings, and lets `!!python/tuple` through
        return as_dict(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        return str(error)


def _sample(
    run: Transcript, problem: str, sample: int, name: str | None, log: LogFile
) -> Transcript:
    """A copy of `run` for one sample, with the kernel in file `name` and its reference."""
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
    """Turn the transcript's kernel file into a submission that has this evaluation."""
    code = transcript.files.pop().code if transcript.files else None
    call = evaluation_call(evaluation, code, turn_index=0)
    call.code_path = name
    if code is None:
        missing = "the run folder does not hold this sample's kernel file"
        call.code_note = "the kernel file is empty" if name else missing
    transcript.calls.append(call)
    transcript.outcome, transcript.trials = outcome_of(call), trials_of(call)
    transcript.hardware = hardware_of(evaluation)
