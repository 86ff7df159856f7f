"""What Harbor leaves around a trajectory: the verdict, the task's name, the agent's own log."""

from __future__ import annotations

import posixpath
import re

from traceminer.core.model import Skip, ToolCall, Transcript
from traceminer.readers.evaluation import outcome_of
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.values import (
    Record,
    as_bool,
    as_dict,
    as_dicts,
    as_float,
    as_text,
    positive,
    text_of,
)

_LEVEL_AND_PROBLEM = re.compile(
    r"(?i)(?:level|\bl)[_-]?(\d{1,2})[_/-]+(?:problem|p)?[_-]?(\d{1,4})"
)


def converted_copy(log: LogFile, session: str | None) -> Skip | None:
    """A skip for an agent's own log, where Harbor has converted it to `agent/trajectory.json`.

    A log that has a `session` must have the same one as the trajectory.
    """
    if "agent/" not in log.path or "agent" not in (folders := log.folders):
        return None
    trajectory = log.sibling("../" * folders[::-1].index("agent") + "trajectory.json")
    try:
        head = trajectory.head if trajectory else ""
    except (OSError, Unreadable):
        return None  # then this log is the better one
    if trajectory and "ATIF" in head and (session is None or f'"{session}"' in head):
        return Superseded(log.path, f"the same run as {trajectory.path}", kind="unrelated")
    return None


def step_name(log: LogFile) -> str | None:
    """The step whose trajectory this is, in a trial of several: `TRIAL/steps/NAME/agent/`."""
    folders = log.folders
    return folders[-2] if folders[-3:-2] == ("steps",) and folders[-1] == "agent" else None


def describe_trial(log: LogFile, transcript: Transcript) -> None:
    """Take the run and the task from a trial folder, `JOB/TRIAL/`."""
    step = step_name(log)
    folders = log.folders[: -3 if step else -1]
    if len(folders) < 2 or log.folders[-1] != "agent":
        return
    result = _trial_result(log)
    task = as_text(result.get("task_name")) or folders[-1].partition("__")[0]
    transcript.run, transcript.problem, transcript.problem_name = folders[-2], task, task
    if found := _LEVEL_AND_PROBLEM.search(task):
        transcript.level, transcript.problem = int(found[1]), str(int(found[2]))
    if step:
        transcript.tags.update(step=step, trial=folders[-1])
    if failure := as_dict(_own_result(log).get("exception_info")):
        transcript.error = f"{failure.get('exception_type')}: {failure.get('exception_message')}"


def earlier_steps(log: LogFile) -> list[str]:
    """The paths of the trajectories of a trial's earlier steps, if its result gives their order."""
    step = step_name(log)
    names = (
        [r.get("step_name") for r in as_dicts(_trial_result(log).get("step_results"))]
        if step
        else []
    )
    earlier = names[: names.index(step)] if step in names else []
    return [f"../../{posixpath.basename(str(name))}/agent/trajectory.json" for name in earlier]


def _trial_result(log: LogFile) -> Record:
    """The contents of the trial's `result.json`; empty if it is missing."""
    return as_dict(log.sibling_json("../../../result.json" if step_name(log) else "../result.json"))


def _own_result(log: LogFile) -> Record:
    """The part of a trial's `result.json` that is about this trajectory."""
    result, step = _trial_result(log), step_name(log)
    steps = (part for part in as_dicts(result.get("step_results")) if part.get("step_name") == step)
    return next(steps, {}) if step else result


def find_reward(log: LogFile, name: str) -> Record:
    """The verdict in `name` beside the trajectory, or in the trial's `verifier/` or result."""
    reward = log.sibling_json(name)
    if reward is None and log.folders[-1:] == ("agent",):
        reward = log.sibling_json("../verifier/reward.json")
        if reward is None and (text := log.sibling_text("../verifier/reward.txt")):
            reward = as_float(text)
        if reward is None:
            reward = as_dict(_own_result(log).get("verifier_result")).get("rewards")
    return {"reward": reward} if isinstance(reward, int | float) else as_dict(reward)


def add_reward(reward: Record, verdict: ToolCall, transcript: Transcript) -> None:
    """Fill in the call that stands for the verifier's verdict."""
    score, correct = as_float(reward.get("reward")), as_bool(reward.get("correct"))
    verdict.compiled = as_bool(reward.get("compile_ok"))
    if correct is None and (verdict.compiled is False or reward.get("error") or score == 0):
        correct = False
    elif correct is None and score == 1:  # any other score may be partial credit
        correct = True
    verdict.ok = correct
    verdict.runtime_ms = positive(reward.get("runtime_ms"))
    verdict.ref_runtime_ms = positive(reward.get("ref_runtime_ms"))
    # Harbor wants numbers in this file, so its flags are often 0 and 1.
    flags = {key: as_bool(reward.get(key)) for key in ("correct", "compile_ok")}
    reward = reward | {key: flag for key, flag in flags.items() if flag is not None}
    keys = sorted((k for k in reward if reward[k] not in (None, "")), key=lambda k: k != "error")
    verdict.result = "\n".join(f"{key}: {text_of(reward[key])}" for key in keys)
    if "correct" in reward or "compile_ok" in reward:
        verdict.purpose = "submit"
        if verdict.code is None and verdict.code_note is None:
            verdict.code_note = "the log does not show the kernel that was graded"
    transcript.outcome = outcome_of(verdict)
