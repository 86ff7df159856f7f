import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.diagnose.transcripts import ILLEGAL, UNDEFINED, call, failures, mismatch, transcript

WRONG = mismatch(1)


def test_a_failure_is_charged_from_its_turn_to_its_fix():
    steps = call(None, True), call("test", WRONG), call(None, True), call("test", True, 1)
    (failure,) = failures(transcript(*steps, call("submit", True, 1)))
    assert (failure.cost_turns, failure.cost_tokens, failure.cost_seconds) == (3, 300, 30)
    assert (failure.cost_input_tokens, failure.cost_usd) == (None, None)


def test_open_failures_share_each_turn_until_the_end():
    built = transcript(call("test", WRONG), call("test", WRONG, 1), call(None, True))
    assert [failure.cost_tokens for failure in failures(built)] == [200, 100]


def test_an_abandoned_probe_costs_only_its_own_turn():
    steps = call("test", ILLEGAL, code_path="probe.py"), call(None, True), call(None, True)
    assert failures(transcript(*steps))[0].cost_turns == 1


def test_a_run_that_submits_nothing_is_lost_whole():
    built = transcript(call("test", True), call(None, True), expects_submission=True)
    assert [(f.category, f.cost_tokens) for f in failures(built)] == [("no_submission", 200)]


def test_cached_input_is_kept_apart_and_a_logged_total_is_spread():
    built = transcript(call("test", WRONG), call("test", True, 1), call(None, True), cost_usd=3.0)
    for turn in built.turns:
        turn.input_tokens, turn.cached_input_tokens = 1000, 900
    (failure,) = failures(built)
    assert (failure.cost_input_tokens, failure.cost_cached_tokens) == (200, 1800)
    assert failure.cost_usd == pytest.approx(2)


CALLS = st.builds(
    call,
    st.sampled_from(["compile", "test", "submit", None]),
    st.sampled_from([True, None, WRONG, UNDEFINED, ILLEGAL]),
    st.integers(0, 3),
    code_path=st.sampled_from([None, "a.py", "probe.py"]),
)
AMOUNTS = st.none() | st.integers(0, 10**6)


@given(st.lists(st.lists(CALLS, max_size=3), max_size=8), st.booleans(), st.data())
def test_costs_never_exceed_the_transcripts_totals(steps, whole, data):
    built = transcript(*steps, expects_submission=whole)
    for turn in built.turns:
        turn.output_tokens, turn.turn_seconds, turn.cost_usd, turn.input_tokens = (
            data.draw(AMOUNTS) for _ in range(4)
        )
        turn.cached_input_tokens = data.draw(st.none() | st.integers(0, turn.input_tokens or 0))
    built.cost_usd = sum(turn.cost_usd or 0 for turn in built.turns) or data.draw(AMOUNTS)
    found = failures(built)

    def total(field):
        return sum(getattr(turn, field) or 0 for turn in built.turns)

    totals = {
        "cost_turns": len(built.turns),
        "cost_tokens": total("output_tokens"),
        "cost_input_tokens": total("input_tokens") - total("cached_input_tokens"),
        "cost_cached_tokens": total("cached_input_tokens"),
        "cost_seconds": total("turn_seconds"),
        "cost_usd": built.cost_usd or 0,
    }
    for column, limit in totals.items():
        shares = [getattr(failure, column) or 0 for failure in found]
        assert min(shares, default=0) >= 0
        assert sum(shares) <= limit + 1e-6, column
