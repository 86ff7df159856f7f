"""Terminals, Harbor's steps, Inspect's scores, providers' own tools and OpenHands' older events."""

import json

import pytest

from tests.readers import logs
from tests.readers.logs import RIGHT, WRONG, atif, atif_step, indented, read, read_one, write

PROMPT = "root@box:/app# "
SAVE = f"cat > kernel.py <<'E'\n{WRONG}E\n"
ECHO = PROMPT + SAVE.replace("\n", "\n> ").removesuffix("> ")
CHECK = "python check.py\n"
MEND = "sed -i 's/3/2/' kernel.py\n"


def judged(transcript):
    return [(call.ok, call.code) for call in transcript.calls if call.purpose]


def typed(*turns):
    steps = []
    for number, (keys, screen) in enumerate(turns, 1):
        calls = [(f"{number}.{n}", "bash_command", {"keystrokes": k}) for n, k in enumerate(keys)]
        steps.append(atif_step(number, calls, [{"content": f"New Terminal Output:\n{screen}"}]))
    return indented(atif(steps))


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (
            [
                (
                    [SAVE, CHECK, MEND, CHECK],
                    f"{ECHO}{PROMPT}{CHECK}FAIL: 3\n{PROMPT}{MEND}{PROMPT}{CHECK}PASS\n{PROMPT}",
                )
            ],
            [(False, WRONG), (True, RIGHT)],
        ),
        (
            [
                ([SAVE, CHECK], f"{ECHO}{PROMPT}{CHECK}trial 0 passed\n"),
                ([""], f"FAIL: 3\n{PROMPT}"),
            ],
            [(False, WRONG)],
        ),
        ([([SAVE, CHECK], f"{ECHO}{PROMPT}{CHECK}trial 0 passed\n")], [(None, WRONG)]),
        (
            [
                ([SAVE, CHECK], f"{ECHO}{PROMPT}{CHECK}FAIL: 3\n{PROMPT}"),
                (
                    [MEND, CHECK],
                    f"{PROMPT}{CHECK}FAIL: 3\n{PROMPT}{MEND}{PROMPT}{CHECK}PASS\n{PROMPT}",
                ),
            ],
            [(False, WRONG), (True, RIGHT)],
        ),
        (
            [
                (
                    [*SAVE.splitlines(True), CHECK, "ls\n"],
                    f"FAIL: 3\n{PROMPT}ls\nkernel.py\n{PROMPT}",
                )
            ],
            [(False, WRONG)],
        ),
        (
            [
                (
                    [SAVE, CHECK, "cat old.log\n"],
                    f"{ECHO}{PROMPT}{CHECK}PASS\n{PROMPT}cat old.log\nFAIL\n{PROMPT}",
                )
            ],
            [(True, WRONG)],
        ),
        (
            [
                ([SAVE, CHECK, MEND, CHECK], f"{ECHO}{PROMPT}{CHECK}building\n"),
                ([""], f"FAIL: 3\n{PROMPT}{MEND}{PROMPT}{CHECK}PASS\n{PROMPT}"),
            ],
            [(False, WRONG), (True, RIGHT)],
        ),
    ],
    ids=[
        "two runs",
        "late output",
        "unfinished",
        "old run in view",
        "scrolled",
        "another's text",
        "typed ahead",
    ],
)
def test_each_typed_command_gets_its_own_part_of_the_screen(tmp_path, turns, expected):
    assert judged(read_one(tmp_path / "a", typed(*turns))) == expected


def test_a_later_step_of_a_trial_grades_the_files_of_earlier_ones(tmp_path):
    rewards = {"write": 0, "tune": 1}
    results = [
        {"step_name": s, "verifier_result": {"rewards": {"reward": r}}} for s, r in rewards.items()
    ]
    write(tmp_path / "job/relu__a/result.json", json.dumps({"step_results": results}))
    first, second = (
        read_one(
            tmp_path / f"job/relu__a/steps/{name}/agent/trajectory.json", typed(([keys], PROMPT))
        )
        for name, keys in zip(rewards, (SAVE, MEND), strict=True)
    )
    assert (judged(first), judged(second)) == ([(False, WRONG)], [(True, RIGHT)])
    assert (second.run, second.problem, second.tags["step"], len(second.turns)) == (
        "job",
        "relu",
        "tune",
        1,
    )


@pytest.mark.parametrize(
    ("outcome", "values"),
    [
        ("correct", ["C", "Yes", "TRUE", True, 1, 1.0, "1.00", {"correct": "C", "speedup": 0.4}]),
        ("incorrect", ["I", "N", "no", "False", False, 0, "0.0", {"a": 0, "b": "I"}]),
        (None, ["P", 0.5, "c", None, [1], {"a": 0, "b": 1}]),
    ],
)
def test_a_score_is_read_as_inspect_reads_it(tmp_path, outcome, values):
    samples = [{"id": n, "scores": {"s": {"value": value}}} for n, value in enumerate(values)]
    transcripts, _ = read(tmp_path / "a", indented({**logs.inspect_header(), "samples": samples}))
    assert [transcript.outcome for transcript in transcripts] == [outcome] * len(values)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"stdout": "", "stderr": "bad", "return_code": 1}, [(False, WRONG)]),
        ({"stdout": "", "stderr": "", "return_code": 0}, [(True, WRONG)]),
        ({"error_code": "execution_time_exceeded"}, [(False, WRONG)]),
        ({"error_code": "unavailable"}, []),
    ],
)
def test_a_tool_that_anthropic_ran_reports_in_its_block(tmp_path, content, expected):
    create = {"command": "create", "path": "kernel.py", "file_text": WRONG}
    blocks = [
        {
            "type": "server_tool_use",
            "id": "a",
            "name": "text_editor_code_execution",
            "input": create,
        },
        {
            "type": "server_tool_use",
            "id": "b",
            "name": "bash_code_execution",
            "input": {"command": CHECK},
        },
        {"type": "bash_code_execution_tool_result", "tool_use_id": "b", "content": content},
    ]
    assert (
        judged(read_one(tmp_path / "a", indented([{"role": "assistant", "content": blocks}])))
        == expected
    )


@pytest.mark.parametrize(
    ("item", "ok"),
    [
        ({"outputs": [{"type": "logs", "logs": "x\nAssertionError: differs"}]}, False),
        ({"outputs": [{"type": "logs", "logs": "PASS"}]}, True),
        ({"outputs": None}, None),
    ],
)
def test_a_tool_that_openai_ran_reports_in_its_item(tmp_path, item, ok):
    call = {
        "type": "code_interpreter_call",
        "id": "c",
        "status": "completed",
        "code": WRONG,
        **item,
    }
    assert judged(
        read_one(tmp_path / "a", indented([{"role": "user", "content": "Go."}, call]))
    ) == [(ok, WRONG)]


def old_events():
    def action(number, kind, tool, **arguments):
        response = {
            "id": f"r{number}",
            "model": "m",
            "usage": {"prompt_tokens": 9, "completion_tokens": 2},
        }
        details = {"function_name": tool, "model_response": response}
        return {
            "id": number,
            "source": "agent",
            "action": kind,
            "args": arguments,
            "tool_call_metadata": details,
        }

    def seen(number, kind, text, **extras):
        return {
            "id": number,
            "source": "agent",
            "cause": number - 1,
            "observation": kind,
            "content": text,
            "extras": extras,
        }

    return [
        {"id": 0, "source": "user", "action": "message", "args": {"content": "Go."}},
        action(
            1,
            "edit",
            "str_replace_editor",
            command="create",
            path="/w/kernel.py",
            file_text=WRONG,
            content="",
        ),
        seen(2, "edit", "File created successfully"),
        action(3, "run", "execute_bash", command=CHECK, is_input=False),
        seen(4, "run", "building", metadata={"exit_code": -1}),
        action(5, "run", "execute_bash", command="", is_input=True),
        seen(6, "run", "bad", metadata={"exit_code": 1}),
    ]


@pytest.mark.parametrize(
    "text", [indented(old_events()), logs.lines([{"instance_id": "p", "history": old_events()}])]
)
def test_the_events_of_openhands_version_0(tmp_path, text):
    transcript = read_one(tmp_path / "a", text)
    assert (transcript.format, transcript.model, judged(transcript)) == (
        "openhands",
        "m",
        [(False, WRONG)],
    )
    assert [turn.output_tokens for turn in transcript.turns] == [2, 2, 2]


def test_version_1_of_mini_swe_agent_has_its_commands_in_the_text(tmp_path):
    messages = []
    for command, shown in [(SAVE, ""), (CHECK, "Process exited with code 1\nPASS\n")]:
        messages.append({"role": "assistant", "content": f"Next.\n```bash\n{command}```"})
        messages.append(
            {"role": "user", "content": f"<returncode>0</returncode>\n<output>\n{shown}</output>"}
        )
    run = {"info": {"mini_version": "1.15.0"}, "messages": messages, "instance_id": "p"}
    transcript = read_one(tmp_path / "a", indented(run))
    assert (transcript.problem, judged(transcript)) == ("p", [(True, WRONG)])
