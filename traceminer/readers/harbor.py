"""What Harbor leaves around a trajectory: the verdict, the task's name, the agent's own log."""

from __future__ import annotations

import re

from traceminer.core.model import Skip, ToolCall, Transcript
from traceminer.readers.evaluation import outcome_of
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.values import Record, as_bool, as_dict, as_float, as_text, positive, text_of

_LEVEL_AND_PROBLEM = re.compile(
    r"(?i)(?:level|\bl)[_-]?(\d{1,2})[_/-]+(?:problem|p)?[_-]?(\d{1,4})"
)


def converted_copy(log: LogFile, session: str | None) -> Skip | None:
    """A skip for an agent's own log, where Harbor has converted it to `agent/trajectory.json`."""
    if not session or "agent/" not in log.path or "agent" not in (folders := log.folders):
        return None
    trajectory = log.sibling("../" * folders[::-1].index("agent") + "trajectory.json")
    try:
        if trajectory and "ATIF" in trajectory.head and f'"{session}"' in trajectory.head:
            return Superseded(log.path, f"the same run as {trajectory.path}", kind="unrelated")
    except (OSError, Unreadable):
        pass  # then this log is the better one
    return None


def describe_trial(log: LogFile, transcript: Transcript) -> None:
    """Take the run and the task from a trial folder, `JOB/TRIAL/agent/trajectory.json`."""
    folders = log.folders
    if len(folders) < 3 or folders[-1] != "agent":
        return
    result = as_dict(log.sibling_json("../result.json"))
    task = as_text(result.get("task_name")) or folders[-2].partition("__")[0]
    transcript.run, transcript.problem, transcript.problem_name = folders[-3], task, task
    if found := _LEVEL_AND_PROBLEM.search(task):
        transcript.level, transcript.problem = int(found[1]), str(int(found[2]))
    failure = as_dict(result.get("exception_info"))
    if failure:
        transcript.error = f"{failure.get('exception_type')}: {failure.get('exception_message')}"


def find_reward(log: LogFile, name: str) -> Record:
    """The verdict in `name` beside the trajectory, or in the trial's `verifier` folder."""
    reward = log.sibling_json(name)
    if reward is None and log.folders[-1:] == ("agent",):
        reward = log.sibling_json("../verifier/reward.json")
        if reward is None and (text := log.sibling_text("../verifier/reward.txt")):
            reward = as_float(text)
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
