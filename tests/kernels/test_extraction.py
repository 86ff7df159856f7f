from dataclasses import replace

import pytest

from tests.kernels.sources import CUDA, collapse, edited, model, strip
from traceminer.core.model import KernelFile, Message, ToolCall, Transcript, Turn
from traceminer.kernels import extract

A, B, C, D = (edited(CUDA, "2 * x", f"{factor} * x") for factor in range(3, 7))


def said(code, turn=0, kind="assistant", label="python"):
    return Message(kind, f"Like this:\n```{label}\n{code}```\nDone.", turn)


def summary(transcript):
    return [(v.kernel.code, v.origin, v.turn_index) for v in extract(transcript).versions]


MIXED = Transcript(
    messages=[said(A, 0, "reasoning"), said(B, 0), said(C, 2), said(D, 3)],
    calls=[
        ToolCall("compile", 1, code=B.rstrip()),
        ToolCall("ls", 1),
        ToolCall("submit", 2, code=B.rstrip()),
    ],
    files=[KernelFile(B.rstrip(), 0), KernelFile(C, 2, "k.py"), KernelFile(D, origin="final")],
)


def test_each_source_appears_once_in_order_under_its_best_origin():
    assert summary(MIXED) == [
        (A, "message", 0),
        (B.rstrip(), "call", 1),
        (C, "file", 2),
        (D, "final", None),
    ]
    assert list(extract(MIXED).by_call) == [0, 2]


def test_a_transcript_rebuilt_from_its_versions_gives_the_same():
    first = extract(MIXED)
    files = [
        KernelFile(v.kernel.code, v.turn_index, v.path, v.origin, v.kernel.damage)
        for v in first.versions
        if v.origin in ("file", "final")
    ]
    assert extract(replace(MIXED, files=files)) == first


@pytest.mark.parametrize(
    "message",
    [
        said("y = ext.twice(x)\n"),
        said(model()),
        said(CUDA[CUDA.index("class ModelNew") :]),
        said(edited(CUDA, "return ext.twice(x)", "...")),
        said(edited(CUDA, "return y;", "// ..."), kind="reasoning"),
        said("__global__ void k() {}\n", label="cpp"),
        said(CUDA, kind="user"),
    ],
    ids=["snippet", "reference", "class alone", "sketch", "plan", "device code", "prompt"],
)
def test_not_every_block_is_a_kernel(message):
    assert summary(Transcript(messages=[message])) == []


def test_the_prompts_example_is_not_the_agents_but_its_own_kernel_fed_back_is():
    messages = [said(A, kind="user"), said(A), said(B), said(B, 1, "user")]
    assert summary(Transcript(messages=messages)) == [(B, "message", 0)]


def test_a_stray_fence_does_not_hide_the_next_block():
    assert summary(Transcript(messages=[Message("assistant", f"```\n{said(A).text}", 0)])) == [
        (A, "message", 0)
    ]


def test_collapsed_messages_are_restored_and_recognised_in_calls():
    call = ToolCall("submit", 0, code=collapse(A), code_damage="collapsed")
    messages = [said(strip(A)), said(strip(B))]
    draft, sent = extract(
        Transcript(messages=messages, calls=[call], whitespace_collapsed=True)
    ).versions
    assert (draft.origin, draft.kernel.damage, sent.origin) == ("message", "collapsed", "call")
    assert "        return ext.twice(x)" in draft.kernel.restored_code


@pytest.mark.parametrize(("truncated", "damage"), [(True, None), (None, "cut")])
def test_an_unfinished_block_is_the_agents_only_if_the_provider_cut_it(truncated, damage):
    transcript = Transcript(
        turns=[Turn(0, truncated=truncated)],
        messages=[Message("assistant", f"```python\n{CUDA[:300]}", 0)],
    )
    assert [version.kernel.damage for version in extract(transcript).versions] == [damage]


@pytest.mark.parametrize(
    "code",
    [
        edited(CUDA, "return y;", "return y;  // shape (N, ...)"),
        CUDA + "# y = twice(...)\n",
        CUDA + 'def f(x):\n    """Takes (batch, ...)."""\n',
        edited(CUDA, "__global__", "#define LOG(...) printf(__VA_ARGS__)\n__global__"),
    ],
)
def test_dots_in_a_comment_or_a_macro_leave_nothing_out(code):
    assert summary(Transcript(messages=[said(code)])) == [(code, "message", 0)]


@pytest.mark.parametrize(
    "gap", ["e = load_inline(...)", "e = load_inline(name='e', ...)", 's = """..."""']
)
def test_dots_in_place_of_code_make_a_sketch(gap):
    assert summary(Transcript(messages=[said(f"{CUDA}{gap}\n")])) == []
