"""KernelBench run folders, Harbor trials, Inspect logs and message lists."""

import io
import json
import struct
import zipfile

import pytest
import zstandard

from tests.readers import logs
from tests.readers.logs import RIGHT, WRONG, atif, atif_step, indented, read, read_one, write
from traceminer.diagnose import classify
from traceminer.readers import find_reference, read_file

BUILD_ERROR = {
    "sample_id": 0,
    "compiled": False,
    "correctness": False,
    "metadata": {"hardware": "H100", "compilation_error": "a.cu(3): error: x\n  ^"},
    "runtime": -1.0,
}
CORRECT = {"sample_id": 1, "compiled": True, "correctness": True, "runtime": 2.5}


def test_a_kernelbench_run_has_a_transcript_for_each_sample(tmp_path):
    write(
        tmp_path / "generation_config.yaml", "level: 2\nmodel_name: m\nsubset: !!python/tuple [1]"
    )
    write(tmp_path / "level_2_problem_1_sample_0_kernel.py", WRONG)
    (tmp_path / "level_2_problem_1_sample_1_kernel.py").symlink_to(write(tmp_path / "x/k", RIGHT))
    (tmp_path / "level_2_problem_2_sample_0_kernel.py").symlink_to("gone")
    write(tmp_path / "level_2_problem_3_sample_0_kernel.py", RIGHT)
    results = indented({"1": [BUILD_ERROR, CORRECT], "2": BUILD_ERROR})
    (failed, passed, lost, waiting), skips = read(tmp_path / "eval_results.json", results)
    assert (failed.level, failed.model, failed.hardware, skips) == (2, "m", "H100", [])
    assert (failed.outcome, failed.calls[0].code, failed.calls[0].runtime_ms) == (
        "compile_fail",
        WRONG,
        None,
    )
    assert "a.cu(3): error: x\n  ^" in failed.calls[0].result
    assert (passed.sample, passed.calls[0].code, passed.calls[0].runtime_ms) == (1, RIGHT, 2.5)
    assert lost.calls[0].code is None and "kernel file" in lost.calls[0].code_note
    assert (waiting.outcome, waiting.calls, waiting.files[0].code) == (None, [], RIGHT)


def test_what_was_looked_for_is_a_companion(tmp_path):
    reading = read_file(write(tmp_path / "e.json", indented({"1": CORRECT})), logs.READERS)
    list(reading)
    digest = reading.digest
    assert {tmp_path, tmp_path / "generation_config.yaml"} <= set(reading.companions)
    write(tmp_path / "generation_config.yaml", "level: 1")
    assert [transcript.level for transcript in reading] == [1]
    assert reading.digest != digest


WRITES_KERNEL = atif_step(1, [("c", "write_file", {"path": "k.py", "content": WRONG})], [])


@pytest.mark.parametrize("place", ["agent/reward.json", "verifier/reward.json"])
@pytest.mark.parametrize(
    ("reward", "ok", "outcome"),
    [
        ({"reward": 1.7, "correct": True, "compile_ok": True, "error": None}, True, "correct"),
        ({"reward": 0.1, "correct": 0, "compile_ok": 1}, False, "incorrect"),
        ({"reward": 0, "compile_ok": False, "error": "no nvcc"}, False, "compile_fail"),
        ({"reward": 0.5}, None, None),
    ],
)
def test_a_reward_is_the_verdict_on_the_last_kernel(tmp_path, place, reward, ok, outcome):
    trial = tmp_path / "job/level1_problem_19__x7"
    write(trial / place, json.dumps(reward))
    transcript = read_one(trial / "agent/trajectory.json", indented(atif([WRITES_KERNEL])))
    assert logs.verdicts(transcript)[1:] == [("submit", ok, WRONG)]
    assert (transcript.outcome, transcript.run, transcript.level, transcript.problem) == (
        outcome,
        "job",
        1,
        "19",
    )
    assert (reward.get("error") or "reward") in transcript.calls[-1].result


def test_a_reward_that_two_trajectories_could_claim_is_neithers(tmp_path):
    write(tmp_path / "reward.json", '{"correct": false}')
    assert read_one(tmp_path / "a.json", indented(atif([WRITES_KERNEL]))).outcome == "incorrect"
    assert read_one(tmp_path / "b.json", indented(atif([WRITES_KERNEL]))).outcome is None


def test_a_continuation_joins_its_trajectory_less_the_copied_steps(tmp_path):
    user, first, second = atif()["steps"]
    start = atif([user, first], continued_trajectory_ref="trajectory.cont-1.json")
    rest = atif([{**first, "is_copied_context": True}, {**second, "step_id": 2}])
    (alone,), (missing,) = read(tmp_path / "trajectory.json", indented(start))
    assert (len(alone.calls), "trajectory.cont-1.json" in missing.cause) == (1, True)
    nothing, (skip,) = read(tmp_path / "trajectory.cont-1.json", indented(rest))
    assert (nothing, skip.kind) == ([], "unrelated")
    joined = read_one(tmp_path / "trajectory.json")
    assert logs.verdicts(joined) == [("test", False, WRONG), ("submit", True, RIGHT)]
    assert [turn.index for turn in joined.turns] == [2, 3]


def test_an_atif_sub_agent_is_tied_to_its_parent(tmp_path):
    spawn = {"subagent_trajectory_ref": [{"trajectory_path": "helper.json"}]}
    main = atif([atif_step(1, [("c", "delegate", {})], [spawn])], subagent_trajectories=[atif()])
    (parent, embedded), _ = read(tmp_path / "trajectory.json", indented(main))
    helper = read_one(tmp_path / "helper.json", indented(atif()))
    assert helper.parent_identity == embedded.parent_identity == parent.identity


def test_one_screen_goes_to_the_command_that_ran_the_kernel(tmp_path):
    typed = [f"cat > k.py <<'E'\n{WRONG}E\n", "python test.py\n", "ls\n"]
    calls = [(f"c{n}", "bash_command", {"keystrokes": keys}) for n, keys in enumerate(typed)]
    step = atif_step(1, calls, [{"content": "$ python test.py\nAssertionError: differs"}])
    assert logs.verdicts(read_one(tmp_path / "a", indented(atif([step]))))[1] == (
        "test",
        False,
        WRONG,
    )


def test_the_agents_own_log_gives_way_to_harbors_conversion(tmp_path):
    write(tmp_path / "agent/trajectory.json", indented(atif(session_id=logs.SESSION)))
    transcripts, (skip,) = read(tmp_path / "agent/sessions/p/s.jsonl", logs.LOGS["claude_code"])
    assert (transcripts, "trajectory.json" in skip.cause) == ([], True)


def zstandard_zip(members):
    """zipfile cannot write method 93, so stored members are relabelled."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, value in members.items():
            archive.writestr(name, zstandard.compress(json.dumps(value).encode()))
        offsets = [member.header_offset + 8 for member in archive.infolist()]
    data = bytearray(packed.getvalue())
    offsets += [at + 10 for at in range(len(data)) if data[at : at + 4] == b"PK\1\2"]
    for offset in offsets:
        struct.pack_into("<H", data, offset, 93)
    return bytes(data)


@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_an_eval_archive_is_the_same_run_as_its_json(tmp_path, header):
    members = {header: logs.inspect_header(), "samples/7_epoch_1.json": logs.inspect_sample()}
    packed = read_one(tmp_path / "a.eval", zstandard_zip(members))
    plain = read_one(tmp_path / "a.json", logs.LOGS["inspect"])
    assert (logs.substance([packed]), packed.identity) == (logs.substance([plain]), plain.identity)
    assert packed.path == str(tmp_path / "a.eval")


def test_a_graders_tokens_are_not_the_agents_and_its_score_is_a_verdict(tmp_path):
    def model(text, tokens):
        message = {"id": text, "role": "assistant", "content": text}
        output = {"choices": [{"message": message}], "usage": {"output_tokens": tokens}}
        return {"event": "model", "output": output}

    answer = model(f"```python\n{WRONG}```", 5)
    sample = {
        "id": 1,
        "messages": [answer["output"]["choices"][0]["message"]],
        "events": [answer, {"event": "span_begin", "name": "scorers"}, model("GRADE: I", 900)],
        "scores": {"judge": {"value": "I", "explanation": "Output mismatch"}},
    }
    transcript = read_one(tmp_path / "a", indented({**logs.inspect_header(), "samples": [sample]}))
    assert [turn.output_tokens for turn in transcript.turns] == [5]
    assert logs.verdicts(transcript) == [("submit", False, WRONG)]


def test_each_line_may_be_a_conversation(tmp_path):
    row = {"messages": logs.openai_messages(), "model": "m", "metadata": {"problem_id": 4}}
    transcripts, _ = read(tmp_path / "a", logs.lines([row, row]))
    assert [(t.model, t.problem, len(t.calls)) for t in transcripts] == [("m", "4", 2)] * 2
    assert transcripts[0].identity != transcripts[1].identity
    bare, _ = read(tmp_path / "b", logs.lines([logs.openai_messages()] * 3))
    assert [len(transcript.calls) for transcript in bare] == [2, 2, 2]


def test_think_tags_are_reasoning(tmp_path):
    message = {"role": "assistant", "content": "<think>Tile it.</think>\nDone."}
    said = read_one(tmp_path / "a", json.dumps([message])).messages
    assert [(m.kind, m.text) for m in said] == [("reasoning", "Tile it."), ("assistant", "Done.")]


EXAMPLE = logs.REFERENCE.replace("x * 2", "x + x")


@pytest.mark.parametrize("fence", ["", "```\n"])
def test_a_worked_example_is_not_the_reference(fence):
    example = f"An example.\nInput:\n{fence}{EXAMPLE}{fence}Optimized:\n{fence}{RIGHT}{fence}"
    block = f"{fence}{logs.REFERENCE}{fence}"
    task = f"You are given the following architecture:\n\n{block}\nNote: be quick.\n"
    assert find_reference(example + task) == logs.REFERENCE
    assert find_reference(task + example) == logs.REFERENCE
    assert (
        find_reference(example + task.replace("You are given the following", "Your"))
        == logs.REFERENCE
    )
    assert find_reference(example) is None
    assert (
        find_reference(f"One:\n{fence}{EXAMPLE}{fence}Two:\n{fence}{logs.REFERENCE}{fence}") is None
    )


@pytest.mark.parametrize(("built", "category"), [(1, "wrong_values"), (0.0, "compile_error")])
def test_a_reward_of_numbers_says_what_failed(tmp_path, built, category):
    write(tmp_path / "reward.json", json.dumps({"reward": 0, "correct": 0, "compile_ok": built}))
    verdict = read_one(tmp_path / "trajectory.json", indented(atif([WRITES_KERNEL]))).calls[-1]
    assert classify(verdict.result).category == category


def test_a_kernelbench_run_may_open_with_a_missing_result(tmp_path):
    (passed,), (skip,) = read(tmp_path / "a", indented({"1": None, "2": CORRECT}))
    assert (passed.problem, skip.cause) == ("2", "problem 1 has no evaluation")


def test_an_inspect_log_without_events_gives_its_one_turn_the_usage(tmp_path):
    usage = {"m": {"input_tokens": 7, "output_tokens": 3}, "grader": {"input_tokens": 99}}
    sample = {"id": 1, "messages": [{"role": "assistant", "content": "Hm."}], "model_usage": usage}
    log = {"eval": {"task": "t", "model": "m"}, "samples": [sample]}
    (turn,) = read_one(tmp_path / "a", indented(log)).turns
    assert (turn.input_tokens, turn.output_tokens) == (7, 3)


def test_a_trajectory_needs_little_more_than_its_turns(tmp_path):
    sent = {"tool_name": "submit_kernel", "args": {"kernel_code": RIGHT}, "result_text": "queued"}
    run = {"turns": [{"turn_id": 0, "tool_calls": [{**sent, "success": True}]}]}
    assert logs.verdicts(read_one(tmp_path / "a", indented(run))) == [("submit", True, RIGHT)]


@pytest.mark.parametrize("between", ["", "\n"])
@pytest.mark.parametrize("document", [atif(), logs.popcorn_run(), logs.openai_messages()])
def test_a_cut_document_followed_by_the_whole_one_gives_the_whole(tmp_path, document, between):
    whole = indented(document)
    found, skips = read(tmp_path / "a", whole[: len(whole) // 3] + between + whole)
    assert logs.substance(found[-1:]) == logs.substance([read_one(tmp_path / "a", whole)])
    assert (len(found), bool(skips)) == (1, True)


@pytest.mark.parametrize("unused", [0, None])
def test_a_gateway_may_log_both_names_for_tokens(tmp_path, unused):
    usage = {"prompt_tokens": 9, "completion_tokens": 4}
    usage |= {"input_tokens": unused, "output_tokens": unused}
    message = {"role": "assistant", "content": "Hm.", "usage": usage}
    (turn,) = read_one(tmp_path / "a", json.dumps([message])).turns
    assert (turn.input_tokens, turn.output_tokens) == (9, 4)


def test_a_chat_template_may_have_opened_the_think_tag(tmp_path):
    message = {"role": "assistant", "content": "Tile it.\n</think>\nDone."}
    said = read_one(tmp_path / "a", json.dumps([message])).messages
    assert [(m.kind, m.text) for m in said] == [("reasoning", "Tile it."), ("assistant", "Done.")]


@pytest.mark.parametrize(
    "result",
    [
        {"content": "Killed", "extra": {"tool_result_is_error": True}},
        {"content": "Killed\n\n[error] tool reported failure"},
    ],
)
def test_harbor_keeps_claude_codes_error_flag(tmp_path, result):
    run = atif_step(2, [("d", "Bash", {"command": "./verify"})], [result])
    transcript = read_one(tmp_path / "a", indented(atif([WRITES_KERNEL, run])))
    assert logs.verdicts(transcript)[-1] == ("test", False, WRONG)


@pytest.mark.parametrize("save", [logs.lines, indented])
@pytest.mark.parametrize(
    "runs",
    [
        [logs.popcorn_run(), {**logs.popcorn_run(), "problem_id": 8}],
        [atif(), atif(session_id="other")],
    ],
    ids=["popcorn_json", "atif"],
)
def test_one_file_may_hold_many_trajectories(tmp_path, runs, save):
    alone = [read_one(tmp_path / "a", indented(run)) for run in runs]
    together, skips = read(tmp_path / "a", save(runs))
    assert (logs.substance(together), skips) == (logs.substance(alone), [])
    assert [t.identity for t in together] == [t.identity for t in alone]


def test_a_note_or_a_blank_line_among_trajectories_costs_none(tmp_path):
    text = f"# exported\n{json.dumps(atif())}\n  \n{json.dumps(atif(session_id='other'))}\n"
    transcripts, skips = read(tmp_path / "a", text)
    assert (len(transcripts), [skip.line for skip in skips]) == (2, [1])


def test_requests_that_repeat_the_history_are_one_conversation(tmp_path):
    messages = logs.openai_messages()
    requests = [{"model": "m", "messages": messages[:count]} for count in (1, 3, 5)]
    assert len(read_one(tmp_path / "a", logs.lines(requests)).calls) == 2
