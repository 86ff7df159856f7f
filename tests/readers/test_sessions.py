"""Claude Code and Codex: the ways in which a session log invites double counting."""

from tests.readers import logs
from tests.readers.logs import SESSION, claude_line, codex_line, lines, read, read_one


def snapshot(text, tokens, **extra):
    about = {"id": "msg_1", "usage": {"output_tokens": tokens}, **extra}
    return claude_line("assistant", [{"type": "text", "text": text}], 1, message=about)


def test_streaming_snapshots_are_one_response(tmp_path):
    records = [snapshot("I will", 2), snapshot("I will tile it.", 9, stop_reason="max_tokens")]
    transcript = read_one(tmp_path / "a", lines(records))
    assert [(t.output_tokens, t.input_tokens, t.truncated) for t in transcript.turns] == [
        (9, None, True)
    ]
    assert [message.text for message in transcript.messages] == ["I will tile it."]


def test_repeated_lines_count_once(tmp_path):
    records = [{**record, "uuid": f"u{n}"} for n, record in enumerate(logs.claude_records())]
    once, twice = (read_one(tmp_path / "a", lines(records * n)) for n in (1, 2))
    assert (twice.turns, twice.calls, twice.messages) == (once.turns, once.calls, once.messages)
    assert [(t.llm_seconds, t.tool_seconds, t.turn_seconds) for t in once.turns] == [(3, 7, 10)] * 2


def test_a_growing_file_keeps_its_identity(tmp_path):
    early = read_one(tmp_path / "a", lines(logs.claude_records()[:3]))
    late = read_one(tmp_path / "b", logs.LOGS["claude_code"])
    assert logs.verdicts(early) == [("test", None, logs.WRONG)]
    assert (early.identity, early.outcome) == (late.identity, None)
    assert early.fidelity < late.fidelity


def test_a_result_whose_call_is_lost_still_counts(tmp_path):
    records = logs.claude_records()
    del records[2]
    assert logs.verdicts(read_one(tmp_path / "a", lines(records)))[0] == ("test", False, None)


def test_an_api_error_is_not_a_model(tmp_path):
    error = {**snapshot("API Error: 529", 0, model="<synthetic>"), "isApiErrorMessage": True}
    transcript = read_one(tmp_path / "a", lines([error]))
    assert (transcript.model, transcript.turns[0].error) == (None, "API Error: 529")


def test_a_fork_shares_replay_keys_and_not_its_identity(tmp_path):
    parent = read_one(tmp_path / "a", logs.LOGS["claude_code"])
    fork = read_one(
        tmp_path / "b",
        lines([*logs.claude_records("fork"), snapshot("More.", 1)]).replace(SESSION, "fork"),
    )
    assert fork.identity != parent.identity
    assert [t.replay_key for t in fork.turns[:2]] == [t.replay_key for t in parent.turns]
    assert len({turn.replay_key for turn in fork.turns} - {None}) == 3


def test_history_marked_as_forked_is_left_out(tmp_path):
    replayed = logs.claude_records(forkedFrom={"sessionId": "old"})[:4]
    transcript = read_one(tmp_path / "a", lines(replayed + logs.claude_records()[4:]))
    assert logs.verdicts(transcript) == [("submit", True, logs.RIGHT)]
    assert [turn.output_tokens for turn in transcript.turns] == [10]


def test_a_sub_agent_is_tied_to_its_parent(tmp_path):
    own = lines(logs.claude_records(isSidechain=True, agentId="x")).replace("msg_0", "msg_9")
    parent = read_one(tmp_path / f"{SESSION}.jsonl", logs.LOGS["claude_code"])
    for place in (f"{SESSION}/subagents/agent-x.jsonl", "agent-x.jsonl"):
        child = read_one(tmp_path / place, own)
        assert child.parent_identity == parent.identity != child.identity
    (main, inline), _ = read(tmp_path / "old", logs.LOGS["claude_code"] + own)
    assert (inline.parent_identity, len(main.calls), len(inline.calls)) == (main.identity, 2, 2)


def test_sessions_joined_in_one_file_stay_apart(tmp_path):
    transcripts, _ = read(
        tmp_path / "a", lines(logs.claude_records("a") + logs.claude_records("b"))
    )
    assert [len(transcript.calls) for transcript in transcripts] == [2, 2]


def uuid7(millisecond):
    return f"00000000-{millisecond:04x}-7000-8000-000000000000"


def test_a_codex_fork_drops_turns_older_than_itself(tmp_path):
    records = [
        codex_line("session_meta", id=uuid7(5), forked_from_id=uuid7(1)),
        codex_line("session_meta", id=uuid7(1)),
        codex_line("turn_context", turn_id=uuid7(2)),
        *logs.rollout_step(0),
        codex_line("turn_context", turn_id=uuid7(6)),
        *logs.rollout_step(1),
    ]
    transcript = read_one(tmp_path / "a", lines(records))
    assert logs.verdicts(transcript) == [("submit", True, logs.RIGHT)]
    assert [turn.output_tokens for turn in transcript.turns] == [10]


def test_an_unmarked_codex_fork_shares_replay_keys_with_its_family_only(tmp_path):
    def keys(*meta):
        transcript = read_one(tmp_path / "a", lines([*meta, *logs.rollout_records()[1:]]))
        return [turn.replay_key for turn in transcript.turns]

    parent = keys(codex_line("session_meta", id="p"))
    assert keys(codex_line("session_meta", id="f", forked_from_id="p")) == parent
    assert not set(keys(codex_line("session_meta", id="stranger"))) & set(parent)


def test_a_rollout_outranks_the_exec_stream_of_its_thread(tmp_path):
    rollout, stream = (
        read_one(tmp_path / n, logs.LOGS[n]) for n in ("codex_rollout", "codex_exec")
    )
    assert rollout.identity == stream.identity
    assert rollout.fidelity > stream.fidelity


def test_a_failed_codex_turn_keeps_the_providers_words(tmp_path):
    failed = {"type": "turn.failed", "error": {"message": "401"}}
    transcript = read_one(tmp_path / "a", lines([*logs.exec_records()[:2], failed]))
    assert [(turn.error, turn.output_tokens) for turn in transcript.turns] == [("401", None)]


def test_a_sub_agent_is_tied_to_a_parent_that_was_renamed(tmp_path):
    own = lines(logs.claude_records(isSidechain=True, agentId="x")).replace("msg_0", "msg_9")
    read_one(tmp_path / "another.jsonl", lines(logs.claude_records("another")))
    parent = read_one(tmp_path / "tuesday.log", logs.LOGS["claude_code"])
    assert read_one(tmp_path / "child", own).parent_identity == parent.identity


def test_a_resumed_codex_thread_reports_its_total_so_far(tmp_path):
    total = {"type": "turn.completed", "usage": {"input_tokens": 500, "output_tokens": 25}}
    stream = [*logs.exec_records(), *logs.exec_records()[:-1], total]
    turns = read_one(tmp_path / "a", lines(stream)).turns
    assert [(t.input_tokens, t.output_tokens) for t in turns] == [(200, 20), (300, 5)]


def test_a_repeated_api_error_counts_once(tmp_path):
    error = {**snapshot("API Error: 529", 0), "isApiErrorMessage": True, "uuid": "e"}
    assert len(read_one(tmp_path / "a", lines([error, error])).turns) == 1


def test_a_queued_notice_ends_the_background_command_that_it_names(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "python kernel.py"}}
    started = "Command running in background with ID: b1."
    notice = "<task-id>b1</task-id>\n<summary>It failed with exit code 2</summary>"
    records = [
        claude_line("assistant", [use]),
        claude_line("user", [{"type": "tool_result", "tool_use_id": "t", "content": started}]),
        {"type": "queue-operation", "sessionId": SESSION, "content": notice},
    ]
    assert [read_one(tmp_path / "a", lines(records[:n])).calls[0].ok for n in (2, 3)] == [
        None,
        False,
    ]
