"""Harbor's Agent Trajectory Interchange Format."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers import chat, harbor
from traceminer.readers.agents.terminal import Terminal
from traceminer.readers.atif_export import exported_transcript
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile, Superseded
from traceminer.readers.values import (
    Record,
    as_bool,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    parse_arguments,
    positive,
    seconds_between,
    text_of,
)

_VERSION = re.compile(r'"schema_version"\s*:\s*"ATIF')
_PART = re.compile(r"\.(?:cont-\d+|summarization-[\w-]+)(?=\.json$)")
_XML_KEYSTROKES = re.compile(r"<keystrokes[^>]{0,100}>(.*?)(?:</keystrokes>|\Z)", re.S)
_CLAUDE_CODE_FAILED = "[error] tool reported failure"  # how Harbor converts `is_error`
_SCREEN = re.compile(r"^(?:New Terminal Output|Current Terminal Screen):", re.M)
_MAX_NEIGHBOURS = 32


def matches(log: LogFile) -> bool:
    return bool(log.looks_like_json and _VERSION.search(log.head)) or log.has_keys(
        "agent", "steps", "step_id", "source"
    )


def read(log: LogFile) -> Iterator[Transcript | Skip]:
    if log.holds_one_object:
        exported = exported_transcript(log.json())
        yield from [exported] if exported else _with_neighbours(log)
        return
    for trajectory in log.json_documents():  # a collection, which no file beside it is about
        if exported := exported_transcript(trajectory):
            yield exported
            continue
        builder = _build([trajectory])
        transcript = builder.finish()
        transcript.identity = _identity(trajectory, None, {})
        transcript.fidelity = len(transcript.turns) * 2
        if not builder.is_empty:
            yield transcript
        yield from _embedded([trajectory], transcript)


def _with_neighbours(log: LogFile) -> Iterator[Transcript | Skip]:
    """Read a trajectory with the continuations, reward and trial files that lie beside it."""
    first, main = as_dict(log.json()), _main_file(log)
    main_parts = _chain(main, quiet=True) if main else {}
    if main and log.name in main_parts:
        yield Superseded(log.path, f"continues {main.name}, and is read with it", kind="unrelated")
        return
    parts = list(_chain(log).values())
    builder = _build(parts, [as_dict(log.sibling_json(path)) for path in harbor.earlier_steps(log)])
    harbor.describe_trial(log, builder.transcript)
    is_helper = main is not None and log.name.endswith(tuple(_helper_files(main_parts)))
    reward = {} if is_helper else _reward(log)
    verdict = builder.call("final_verifier", None).call if reward else None
    transcript = builder.finish()
    if verdict:
        verdict.tool = "verifier"
        harbor.add_reward(reward, verdict, transcript)
    place = (
        f"{transcript.run}/{'/'.join(log.folders[-4:-1])}"
        if harbor.step_name(log)
        else transcript.run
    )
    transcript.identity = _identity(first, place, reward)
    transcript.fidelity = len(transcript.turns) * 2 + bool(reward)
    if main and is_helper:
        main_reward = _reward(main)
        transcript.parent_identity = _identity(as_dict(main.json()), place, main_reward)
    if not builder.is_empty:
        yield transcript
    yield from _embedded(parts, transcript)


def _embedded(parts: list[Record], parent: Transcript) -> Iterator[Transcript]:
    """The transcripts of the sub-agents that are embedded in these trajectories, at any depth."""
    children = [child for part in parts for child in as_dicts(part.get("subagent_trajectories"))]
    for number, child in enumerate(children):
        transcript = _build([child]).finish()
        transcript.run, transcript.key = parent.run, f"{parent.key}/{number}"
        transcript.identity = content_id(str(parent.identity), str(number))
        transcript.parent_identity = parent.identity
        yield transcript
        yield from _embedded([child], transcript)


def _identity(first: Record, run: str | None, reward: Record) -> str:
    """A run's identity. Session ids may be shared or scrubbed, so its steps are hashed too."""
    steps = as_dicts(first.get("steps"))
    opening = next((step for step in steps if step.get("source") == "agent"), {})
    dated = opening.get("timestamp") and len(str(first.get("session_id"))) >= 32
    content = opening if dated else {"steps": steps, "run": run, "reward": reward}
    return content_id("atif", str(first.get("session_id")), text_of(content))


def _main_file(log: LogFile) -> LogFile | None:
    """The trajectory that this file may continue, or that may have started it."""
    name = _PART.sub("", log.name)
    if name == log.name:
        name = "trajectory.json"
    main = log.sibling(name) if name != log.name else None
    try:
        return main if main and matches(main) and main.json() else None
    except (OSError, Unreadable):
        return None


def _chain(log: LogFile, quiet: bool = False) -> dict[str, Record]:
    """A trajectory and its continuations, by file name."""
    parts = {log.name: as_dict(log.json())}
    prefix, part = log.name.rpartition("trajectory")[0], parts[log.name]
    while reference := as_text(part.get("continued_trajectory_ref")):
        base = posixpath.basename(reference)
        name = prefix + base if prefix and log.sibling(prefix + base) else base
        part = {} if name in parts else as_dict(log.sibling_json(name))
        if part:
            parts[name] = part
        elif not quiet:
            log.skip(f"its continuation {base} is missing")
    return parts


def _helper_files(parts: dict[str, Record]) -> list[str]:
    """The names of the sub-agents' trajectory files that these trajectories refer to."""
    return [
        posixpath.basename(path)
        for part in parts.values()
        for step in as_dicts(part.get("steps"))
        for result in as_dicts(as_dict(step.get("observation")).get("results"))
        for helper in as_dicts(result.get("subagent_trajectory_ref"))
        if (path := as_text(helper.get("trajectory_path")))
    ]


def _reward(log: LogFile) -> Record:
    """The verifier's reward for this file; empty if none, or if it may be another trajectory's."""
    prefix, named, _ = log.name.rpartition("trajectory.json")
    if named and (reward := harbor.find_reward(log, f"{prefix}reward.json")):
        return reward
    if log.name == "trajectory.json" or not (reward := harbor.find_reward(log, "reward.json")):
        return {}
    others = [name for name in log.sibling_names() if name != log.name and not _PART.search(name)]
    files = filter(None, map(log.sibling, (name for name in others if name.endswith(".json"))))
    return {} if len(others) > _MAX_NEIGHBOURS or any(map(matches, files)) else reward


def _build(parts: list[Record], earlier: Sequence[Record] = ()) -> TranscriptBuilder:
    """A trajectory from its parts. The `earlier` ones count only for the files that they wrote."""
    agent = as_dict(parts[0].get("agent"))
    builder = TranscriptBuilder(Transcript(model=as_text(agent.get("model_name"))))
    transcript = builder.transcript
    if name := as_text(agent.get("name")):
        transcript.tags["agent"] = name
    _add_steps(builder, earlier)
    builder.forget_history()
    if stamps := _add_steps(builder, parts):
        transcript.started_at, transcript.ended_at = stamps[0], stamps[-1]
    transcript.seconds = seconds_between(transcript.started_at, transcript.ended_at)
    transcript.cost_usd = positive(as_dict(parts[-1].get("final_metrics")).get("total_cost_usd"))
    return builder


def _add_steps(builder: TranscriptBuilder, parts: Sequence[Record]) -> list[str]:
    """Add the steps of these trajectories, and return their timestamps."""
    terminal, stamps = Terminal(), []
    for step in (step for part in parts for step in as_dicts(part.get("steps"))):
        if step.get("is_copied_context"):
            continue
        source = str(step.get("source")).strip().lower()
        results = as_dicts(as_dict(step.get("observation")).get("results"))
        if source in ("agent", "assistant") or step.get("tool_calls"):
            _add_turn(builder, step, results, terminal)
        else:
            texts = [step.get("message"), *(result.get("content") for result in results)]
            builder.prompt(chat.PROMPT_ROLES.get(source, "user"), text_of(texts))
        if step.get("timestamp"):
            stamps.append(step["timestamp"])
    return stamps


def _add_turn(
    builder: TranscriptBuilder, step: Record, results: list[Record], terminal: Terminal
) -> None:
    builder.start_turn(as_int(step.get("step_id")))
    builder.usage(step.get("metrics"))
    builder.transcript.model = builder.transcript.model or as_text(step.get("model_name"))
    builder.say("reasoning", text_of(step.get("reasoning_content")))
    message = text_of(step.get("message"))
    chat.say(builder, "assistant", message)
    calls = [
        builder.call(
            as_text(call.get("function_name")),
            call.get("arguments"),
            as_text(call.get("tool_call_id")),
        )
        for call in as_dicts(step.get("tool_calls"))
    ]
    if not calls and results:
        calls = [builder.call("bash_command", {"keystrokes": keys}) for keys in _typed_in(message)]
    typed = [call for call in calls if "keystrokes" in as_dict(call.arguments)]
    screen = text_of(results[0].get("content")) if len(results) == 1 else ""
    if len(results) == 1 and (typed or _SCREEN.search(screen, 0, 2000)):
        for call in typed:
            terminal.type(call)
        if not terminal.show(screen):
            builder.prompt("user", screen)
        return
    unnamed = [result for result in results if not result.get("source_call_id")]
    for result in results:
        if call_id := as_text(result.get("source_call_id")):
            builder.result(call_id, *_outcome(result))
    waiting = [call for call in calls if not call.answered]
    for call, result in zip(waiting, unnamed, strict=False):
        call.answer(*_outcome(result))
    for result in unnamed[len(waiting) :]:
        builder.prompt("user", text_of(result.get("content")))


def _typed_in(message: str) -> list[str]:
    """The keystrokes in a response of Terminus that was logged as it came, in JSON or XML."""
    reply = as_dict(parse_arguments(message[message.find("{") : message.rfind("}") + 1]))
    typed = [text_of(command.get("keystrokes")) for command in as_dicts(reply.get("commands"))]
    return typed or _XML_KEYSTROKES.findall(message)


def _outcome(result: Record) -> tuple[str, bool | None]:
    """A result's text, and whether the tool succeeded (None if the log does not say)."""
    text, facts = text_of(result.get("content")), {**result, **as_dict(result.get("extra"))}
    if text.endswith(_CLAUDE_CODE_FAILED):
        return text, False
    failed = as_bool(facts.get("is_error", facts.get("tool_result_is_error")))
    return text, None if failed is None else not failed
