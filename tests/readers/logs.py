"""Small logs in every format, all of one run: a kernel fails, is mended, and is submitted."""

import html
import json
from dataclasses import replace

from traceminer.core.model import Skip, Transcript
from traceminer.readers import load_readers, read_file

REFERENCE = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2

def get_inputs():
    return [torch.rand(8)]

def get_init_inputs():
    return []
"""
WRONG = """import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x * 3
"""
RIGHT = WRONG.replace("3", "2")
PROMPT = f"Speed this up, s'il vous plaît.\n```python\n{REFERENCE}```"
THOUGHT = "Doubling is cheap."
FAILED = "run_correctness FAILED: the outputs differ."
PASSED = "submit_kernel PASSED: (5 / 5) trials."
STEPS = [("run_correctness", WRONG, False, FAILED), ("submit_kernel", RIGHT, True, PASSED)]
SESSION = "11111111-2222-4333-8444-555555555555"


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def indented(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def claude_line(kind, content, second=0, session=SESSION, message=None, **extra):
    return {
        "type": kind,
        "sessionId": session,
        "timestamp": f"2026-01-01T00:00:{second:02}Z",
        "message": {"role": kind, "content": content, **(message or {})},
        **extra,
    }


def claude_records(session=SESSION, **extra):
    records = [claude_line("user", PROMPT, 0, session, **extra)]
    for n, (tool, code, ok, text) in enumerate(STEPS):
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
        about = {"id": f"msg_{n:024}", "model": "m", "usage": usage}
        use = {"type": "tool_use", "id": f"t{n}", "name": tool, "input": {"kernel_code": code}}
        reply = {"type": "tool_result", "tool_use_id": f"t{n}", "content": text, "is_error": not ok}
        for block in ({"type": "thinking", "thinking": THOUGHT}, use):
            records.append(claude_line("assistant", [block], 10 * n + 3, session, about, **extra))
        records.append(claude_line("user", [reply], 10 * n + 10, session, **extra))
    return records


def codex_line(kind, /, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def codex_tokens(responses):
    last = {"input_tokens": 100, "output_tokens": 10}
    total = {key: value * responses for key, value in last.items()}
    info = {"last_token_usage": last, "total_token_usage": total}
    return codex_line("event_msg", type="token_count", info=info)


def function_call(n):
    arguments = json.dumps({"kernel_code": STEPS[n][1]})
    return {
        "type": "function_call",
        "name": STEPS[n][0],
        "arguments": arguments,
        "call_id": f"t{n}",
    }


def rollout_step(n):
    return [
        codex_line("response_item", type="reasoning", summary=[{"text": THOUGHT}]),
        codex_line("event_msg", type="agent_reasoning", text=THOUGHT),
        codex_line("response_item", **function_call(n)),
        codex_tokens(n + 1),
        codex_line(
            "response_item", type="function_call_output", call_id=f"t{n}", output=STEPS[n][3]
        ),
        codex_tokens(n + 1),
    ]


def rollout_records():
    return [
        codex_line("session_meta", id=SESSION),
        codex_line("turn_context", model="m"),
        codex_line("response_item", type="message", role="user", content=[{"text": PROMPT}]),
        *rollout_step(0),
        *rollout_step(1),
    ]


def exec_records():
    records = [{"type": "thread.started", "thread_id": SESSION}, {"type": "turn.started"}]
    for n, (tool, code, _, text) in enumerate(STEPS):
        item = {"id": f"i{n}", "type": "mcp_tool_call", "tool": tool}
        item["arguments"] = {"kernel_code": code}
        done = {**item, "status": "completed", "result": {"content": [{"text": text}]}}
        records += [
            {"type": "item.started", "item": item},
            {"type": "item.completed", "item": done},
        ]
    usage = {"input_tokens": 200, "cached_input_tokens": 80, "output_tokens": 20}
    return [*records, {"type": "turn.completed", "usage": usage}]


def openai_messages():
    messages = [{"role": "user", "content": PROMPT}]
    for n, (_, _, _, text) in enumerate(STEPS):
        call = {"id": f"t{n}", "function": function_call(n)}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        messages.append(
            {"role": "assistant", "content": None, "tool_calls": [call], "usage": usage}
        )
        messages.append({"role": "tool", "tool_call_id": f"t{n}", "content": text})
    return messages


def anthropic_messages():
    return [record["message"] for record in claude_records()]


def atif_step(n, calls, results):
    return {
        "step_id": n,
        "source": "agent",
        "message": "",
        "tool_calls": [
            {"tool_call_id": i, "function_name": f, "arguments": a} for i, f, a in calls
        ],
        "observation": {"results": results},
        "metrics": {"prompt_tokens": 100, "cached_tokens": 40, "completion_tokens": 10},
    }


def atif(steps=None, **extra):
    if steps is None:
        steps = [{"step_id": 1, "source": "user", "message": PROMPT}]
        for n, (tool, code, _, text) in enumerate(STEPS):
            steps.append(
                atif_step(n + 2, [(f"t{n}", tool, {"kernel_code": code})], [{"content": text}])
            )
    agent = {"name": "a", "model_name": "m"}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": "s",
        "agent": agent,
        "steps": steps,
        **extra,
    }


def inspect_sample():
    messages, events = [{"role": "user", "content": "attachment://p"}], []
    usage = {"input_tokens": 60, "input_tokens_cache_read": 40, "output_tokens": 10}
    for n, (tool, code, _, text) in enumerate(STEPS):
        call = {"id": f"t{n}", "function": tool, "arguments": {"kernel_code": code}}
        said = {"id": f"m{n}", "role": "assistant", "content": "", "tool_calls": [call]}
        messages += [said, {"role": "tool", "tool_call_id": f"t{n}", "content": text}]
        events.append(
            {"event": "model", "output": {"choices": [{"message": said}], "usage": usage}}
        )
    extra = {"events": events, "attachments": {"p": PROMPT}, "scores": {"judge": {"value": "C"}}}
    return {"id": 7, "epoch": 1, "uuid": "u7", "messages": messages, **extra}


def inspect_header():
    return {"version": 2, "eval": {"task": "r", "run_id": "x", "dataset": {}, "model": "m"}}


def popcorn_run(steps=STEPS):
    turns = [
        {
            "turn_id": n,
            "messages_in": [{"role": "user", "content": PROMPT}],
            "response": [{"type": "reasoning", "summary": [{"text": THOUGHT}]}, function_call(n)],
            "llm_latency_s": 3.04,
            "turn_wall_clock_s": 10.0,
            "tools_wall_clock_s": 7.0,
            "is_final": tool == "submit_kernel",
            "submitted_kernel": code if tool == "submit_kernel" else None,
            "llm_usage": {"input_tokens": 100, "output_tokens": 10},
            "tool_calls": [{"tool_name": tool, "args": {}, "result_text": text, "success": ok}],
        }
        for n, (tool, code, ok, text) in enumerate(steps)
    ]
    names = {"problem_id": 7, "level": 1, "run_name": "r", "model_name": "m", "precision": "fp32"}
    outcome = "correct" if len(steps) == 2 else "in_progress"
    return {**names, "started_at": "2026-01-01T00:00:00Z", "outcome": outcome, "turns": turns}


def page_call(tool, code):
    body = html.escape(json.dumps({"kernel_code": code}, indent=2))
    label = f'<span class="role-tag">call</span><b>{tool}</b>'
    return f'<details><summary>call → {tool}</summary><div class="block tool-args">{label}\n{body}</div></details>'  # noqa: E501


def page_result(tool, ok, text):
    word, style = ("ok", "") if ok else ("fail", " fail")
    label = f'<span class="role-tag">{word}</span><b>{tool}</b>'
    block = f'<div class="block tool-out{style}">{label}\n{html.escape(text)}</div>'
    return f"<details><summary>result ← {tool} ({word})</summary>{block}</details>"


def page(turns=None, final=RIGHT):
    turns = turns or [page_call(t, code) + page_result(t, ok, text) for t, code, ok, text in STEPS]
    header = "10.0s turn · 3.0s LLM · 7.0s tools · tokens in=100 · out=10"
    body = "".join(
        f'<div class="turn"><div class="turn-head"><span class="turn-id">turn {n}</span>'
        f"<span>{header}</span></div>{turn}</div>\n"
        for n, turn in enumerate(turns)
    )
    source = (
        '<details class="ref-source"><summary>{}</summary><pre class="block">{}</pre></details>'
    )
    return f"""<!DOCTYPE html>
<html><body><div class="site-title">L1 · problem 7</div><div class="site-subtitle">m · v · r</div>
<div class="tldr"><span class="outcome-badge">correct</span><span>7_Double.py</span>
<div class="tldr-grid">
<div class="tldr-cell"><div class="l">started</div><div class="v">2026-01-01T00:00:00Z</div></div>
<div class="tldr-cell"><div class="l">runtime</div><div class="v">1.50 μs</div></div></div></div>
{source.format("reference PyTorch source", html.escape(REFERENCE))}
{body}{source.format("final submitted kernel", html.escape(final))}
</body></html>
"""


def pasted():
    text = ""
    for n, (tool, code, ok, result) in enumerate(STEPS):
        word = "ok" if ok else "fail"
        text += f"turn {n}10.0s turn · 3.0s LLM · 7.0s tools · tokens in=100 · out=10\n"
        text += f"reasoning\n{THOUGHT}\ncall → {tool}\ncall{tool}\n"
        text += json.dumps({"kernel_code": code}, indent=2)
        text += f"\nresult ← {tool} ({word})\n{word}{tool}\n{result}\n"
    return text


LINE_LOGS = {
    "claude_code": lines(claude_records()),
    "codex_rollout": lines(rollout_records()),
    "codex_exec": lines(exec_records()),
    "messages-openai-lines": lines(openai_messages()),
    "messages-anthropic-lines": lines(anthropic_messages()),
}
LOGS = {
    **LINE_LOGS,
    "messages-list": indented(openai_messages()),
    "messages-request": indented({"model": "m", "messages": anthropic_messages()}),
    "atif": indented(atif()),
    "inspect": indented({**inspect_header(), "samples": [inspect_sample()]}),
    "popcorn_json": indented(popcorn_run()),
    "popcorn_html": page(),
    "popcorn_text": pasted(),
}
READERS = load_readers()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, content=None, readers=READERS):
    """The transcripts and the skips of a file, which is written first if `content` is given."""
    items = list(read_file(path if content is None else write(path, content), readers))
    transcripts = [item for item in items if isinstance(item, Transcript)]
    return transcripts, [item for item in items if isinstance(item, Skip)]


def read_one(path, content=None):
    (transcript,), skips = read(path, content)
    assert skips == []
    return transcript


def substance(transcripts):
    """Less what depends on where and how the file was saved."""
    return [replace(transcript, path="", key="", identity=None) for transcript in transcripts]


def verdicts(transcript):
    return [(call.purpose, call.ok, call.code) for call in transcript.calls]
