"""What a scan does when the server answers, refuses, limits, hangs or sends rubbish."""

import json
import re
import signal
import socket
import threading

import pytest

from tests.commands import start, traceminer, wait_until
from tests.scanners.server import answering, completion, failing, prompt
from traceminer import TraceminerError

FIRST = "problem = '1'"


def problem(request):
    return int(re.search(r"problem: (\d+)", prompt(request))[1])


def test_trouble_is_recorded_for_its_row_and_only_those_are_asked_again(scan, server):
    replies = {
        1: answering,
        2: lambda: completion(None, refusal="I can't help with that."),
        3: lambda: failing(429, "Slow down"),
        4: lambda: completion('{"answer": "ye', finish="length"),
        5: lambda: (200, b"<html>\xff"),
        6: lambda: None,
    }
    server.respond = lambda request: replies[problem(request)]()
    rows = scan()
    assert [(row["answer"], row["grounded"]) for row in rows] == [("yes", True)] + [(None,) * 2] * 5
    assert [row["error"].partition(":")[0] for row in rows[1:]] == [
        "refusal", "rate limit", "the reply ran out of tokens; malformed reply",
        "not a chat completion", "connection lost",
    ]  # fmt: skip
    assert list(map(problem, server.requests)).count(3) == 3  # the library's two retries

    server.requests.clear()
    server.respond = lambda request: answering("no")
    assert [row["answer"] for row in scan()] == ["yes"] + ["no"] * 5
    assert sorted(map(problem, server.requests)) == [2, 3, 4, 5, 6]


def test_a_server_that_hangs_times_out(scan, server):
    server.respond = lambda request: server.hang()
    assert [row["error"] for row in scan(where=FIRST, timeout=0.3)] == [
        "timeout: no reply in 0.3 s"
    ]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (failing(401, "Incorrect key not-a-real-key"), "refused the key .* Incorrect key"),
        (failing(404, "No such model"), "does not serve tiny .* No such model"),
        (failing(429, "Pay first", code="insufficient_quota"), "has no credit"),
        (failing(307, "Moved"), "HTTP 307"),
    ],
)
def test_what_would_fail_every_request_stops_the_scan(db, scan, server, reply, cause):
    server.respond = lambda request: reply
    with pytest.raises(TraceminerError, match=cause) as raised:
        scan(concurrency=1)
    assert "not-a-real-key" not in str(raised.value)
    assert {(problem(sent), sent["path"]) for sent in server.requests} == {
        (1, "/v1/chat/completions")
    }
    assert db.query("FROM scans").is_empty()


def test_an_unreachable_server_stops_the_scan(db, server):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(TraceminerError, match=f"Can't reach {host}: .*refused"):
            db.scan("Did it?", name="did", llm="tiny", base_url=f"http://{host}/v1")


def test_a_server_without_optional_features_is_asked_plainly(scan, server):
    def respond(request):
        if request.keys() - {"model", "messages", "path", "authorization"}:
            return failing(400, "Unknown parameter")
        return 200, {"choices": answering()[1]["choices"]}

    server.respond = respond
    assert {(row["answer"], row["prompt_tokens"]) for row in scan(concurrency=1)} == {("yes", None)}
    assert len(server.requests) == 7


def test_a_view_is_cut_further_when_the_server_finds_it_too_long(scan, server):
    too_long = failing(400, "This model's maximum context length is 800 tokens")
    server.respond = lambda request: too_long if len(prompt(request)) > 2500 else answering()
    [row] = scan(where=FIRST)
    assert row["answer"] == "yes" and row["cut"] and 0 < row["shown"] < 1


def test_requests_overlap(scan, server):
    together = threading.Barrier(3, timeout=60)
    server.respond = lambda request: answering(together.wait())
    assert sorted(row["number"] for row in scan(concurrency=3)) == [0, 0, 1, 1, 2, 2]


def test_a_budget_stops_the_scan_and_the_next_carries_on(scan, server, caplog):
    assert len(scan(where="problem <> '1'", budget=3500)) == 3  # each costs 1,010
    assert "left 2 transcripts unasked" in caplog.text
    assert len(scan()) == len(server.requests) == 6


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_loses_no_answer(db, scan, server, how):
    server.respond = lambda request: answering() if problem(request) < 4 else server.hang()
    options = ("--name", "did", "--llm", "tiny", "--concurrency", 1, "--yes", "--db", db.path)
    with start("scan", "Did it?", *options) as process:
        wait_until(lambda: len(server.requests) == 4 or process.poll() is not None)
        assert db.query("FROM transcripts").height == 6  # the scan holds no lock
        process.send_signal(how)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    if how == signal.SIGINT:
        assert (process.returncode, db.query("FROM scans").height) == (130, 3)
    server.respond = lambda request: answering()
    assert len(scan()) == 6 and len(server.requests) == 7
    assert not list(db.path.parent.glob("*.answers"))


def test_the_command_says_what_it_will_send_and_asks_first(db, server):
    command = ("scan", "Did it?", "--name", "did", "--llm", "tiny", "--base-url", server.url)
    command += ("--db", db.path, "--limit", 2)
    refused = traceminer(*command, input="", status=2)
    plan = rf"2 transcripts, about [\d,]+ tokens, will go to tiny at 127.0.0.1:{server.server_port}"
    assert re.search(plan, refused.stderr) and not server.requests

    server.respond = lambda request: answering(explanation=request["authorization"])
    done = traceminer(*command, "--json", input="y\n")
    assert [row["explanation"] for row in json.loads(done.stdout)] == ["Bearer [redacted]"] * 2
    assert server.requests[0]["authorization"] == "Bearer not-a-real-key"
    assert b"not-a-real-key" not in db.path.read_bytes() + done.stderr.encode()

    again = traceminer(*command, input="")
    assert "answers for 2 of 2 transcripts, in the opinion of tiny" in again.stdout
    assert len(server.requests) == 2
