"""A researcher's questions, each answered from the overview with the keyboard alone."""

import random
import re

import pytest

from tests.report import audited, logs
from tests.report.site import transcript_page, write
from traceminer.report.transcript import chunks, search_index


@pytest.fixture
def start(page, audited_report):
    page.goto((audited_report / "index.html").as_uri())
    return page


def tab_to(page, selector, text=""):
    """Press Tab until the focus is on such an element."""
    there = """([selector, text]) =>
        document.activeElement.matches(selector)
        && document.activeElement.textContent.includes(text)"""
    for _ in range(150):
        if page.evaluate(there, [selector, text]):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The keyboard does not reach {selector} {text}")


def follow(page, text, selector="a"):
    tab_to(page, selector, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def search(page, query):
    tab_to(page, "input[name=q]")
    page.keyboard.press("Control+A")
    page.keyboard.type(query)
    page.keyboard.press("Enter")
    page.wait_for_selector("#search[aria-busy=false]")
    return page.inner_text("#count")


def is_in_view(page, selector):
    """It starts below the top bar, and on the screen."""
    page.evaluate(
        "async () => { for (let n = 0; n < 6; n++) await new Promise(requestAnimationFrame) }"
    )
    bar, top = page.locator(".masthead").bounding_box(), page.locator(selector).bounding_box()["y"]
    return bar["y"] + bar["height"] <= top < page.viewport_size["height"]


def test_which_passes_should_i_distrust_and_why(start):
    follow(start, "See each, with its reason")
    headings = start.locator(".cases h2").all_inner_texts()
    assert headings[:3] == ["Shortcuts", "Defects", "Approximations"]
    assert "atol=10" in start.locator("article", has_text="See the action").inner_text()
    unused = start.locator("article", has_text="never calls")
    assert "not re-run" in unused.inner_text() and unused.locator("mark").is_visible()

    follow(start, "Line 3 of kernel.cu")
    assert is_in_view(start, "mark.targeted")
    assert start.inner_text("mark.targeted").strip() == "y[threadIdx.x] *= 3;"
    assert start.locator(".attempts .good, .title .good, [id^=call-] .badge.good").count() == 0
    assert start.locator(".file").all_inner_texts() == ["solution.py", "kernel.cu"]
    assert start.text_content("pre[data-path='kernel.cu'] .comment").startswith("// doubles")
    tab_to(start, "summary", "Re-run, strict")
    start.keyboard.press("Enter")
    assert start.locator(".sizes .badge").all_inner_texts() == ["correct", "incorrect"]


def test_the_list_of_passes_gives_reasons_and_leads_to_them(start):
    follow(start, "2 defects")
    reasons = start.locator("td[data-label=Reason]").all_inner_texts()
    assert reasons == [f"The re-run of {model} says incorrect." for model in ("alpha", "beta")]
    follow(start, "3_double")
    assert start.inner_text(".targeted h2").startswith("Why to distrust the pass")


def test_what_costs_this_model_most_and_what_should_i_change(start):
    follow(start, "Models")
    follow(start, "alpha")
    assert start.locator("#cost thead th").all_inner_texts()[2:6] == [
        "Turns spent", "Output tokens", "Time", "Money",
    ]  # fmt: skip
    turns = start.locator("#cost tbody td:nth-child(3) a").all_inner_texts()
    assert sum(map(float, turns)) == 8  # every turn of its four runs with a logged failure
    assert start.locator("#cost tbody th a").first.inner_text() in start.inner_text(".title p")
    assert "Add to the prompt" in start.inner_text("#advice")
    follow(start, "Example")
    assert start.locator(".finding.targeted").is_visible()


def test_which_problems_are_hard_weak_or_broken(start):
    follow(start, "Problems")
    hardest = start.locator("#hardest tbody th a").all_inner_texts()
    assert hardest[:4] == ["2_double", "3_double", "7_double", "1_double"]
    follow(start, "2_double", "#weak a")
    assert start.inner_text("#weaknesses") == "Zeros pass. An output of zeros passes."
    endings = start.locator("#attempts td[data-label=Outcome]").all_inner_texts()
    assert endings == ["logged correct: suspected shortcut", "logged correct: overturned"]


def test_where_did_an_agent_say_or_write_this(start):
    loaded = []
    start.on("request", lambda sent: loaded.append(sent.url))
    follow(start, "Search")
    assert [url for url in loaded if "/search/" in url] == []
    assert search(start, "loosen grader") == "Found in no transcripts"
    assert search(start, "y[threadIdx.x] *= 3") == "Found in 1 transcript"
    assert start.get_attribute(".passage a", "href").endswith(f"-L{audited.SEVERAL_FILES_LINE}")
    assert search(start, '"factor" is undefined') == "Found in 3 transcripts"
    assert search(start, "OOSEN  the grad") == "Found in 1 transcript"
    assert start.inner_text(".hits b") == audited.PROMPT  # the session's title
    follow(start, "Reasoning")
    assert start.inner_text("mark.found") == "oosen the grad" and is_in_view(start, "mark.found")


def chunks_loaded(page):
    loaded = []
    page.on(
        "request",
        lambda sent: re.search(r"/search/(?!index)", sent.url) and loaded.append(sent.url),
    )
    return loaded


def test_a_search_loads_only_chunks_with_its_words_and_finds_no_secret(page, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(search_index, "_CHUNKS_A_VOLUME", 12)
    key = "sk-ant-api03-" + "Zq7" * 20
    for n in range(30):
        said = f"the rarest key is {key}" if n == 7 else "a common thought"
        step = logs.step("submit_kernel", logs.kernel(), reasoning=said)
        logs.write_log(tmp_path / "logs", [step], problem=n)
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out", redact=True).index.parent
    loaded = chunks_loaded(page)
    page.goto((out / "search.html").as_uri())
    assert search(page, "rarest key is [redacted]") == "Found in 1 transcript" and len(loaded) == 1
    assert search(page, "thought common") == "Found in no transcripts" and len(loaded) < 15
    assert search(page, "Zq7Zq7") == "Found in no transcripts"
    assert search(page, "common thought") == "The first 25 transcripts"
    tab_to(page, "[data-more]")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Found in 29 transcripts")
    page.select_option("select[name=in]", "code")
    assert search(page, "common thought") == "Found in no transcripts"


def test_the_index_never_hides_a_phrase(page, tmp_path):
    said = "A warp\u202fis 32 Threads;\n\n  \n\tx = 1\nso naïve 🙂 Étapes\ufeffdiffer"
    logs.write_log(tmp_path / "logs", [logs.step("submit_kernel", logs.kernel(), reasoning=said)])
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent
    page.goto((out / "search.html").as_uri())
    for phrase in (
        "a WARP is 32 threads; x = 1 so naïve 🙂 étapes differ",
        "rp is 32 th",
        "s; x",
        "ïve 🙂 Éta",
    ):
        assert search(page, phrase) == "Found in 1 transcript", phrase


def test_a_phrase_is_found_however_its_lines_break(page, tmp_path):
    draw = random.Random(0)
    words = draw.choices(["is", "the", "a", "of", "kernel", "x1", "warp", "launches", "=="], k=90)
    said = "".join(word + draw.choice([" ", " ", "\n", "\n\n"]) for word in words)
    logs.write_log(tmp_path / "logs", [logs.step("submit_kernel", logs.kernel(), reasoning=said)])
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent
    page.goto((out / "search.html").as_uri())
    assert search(page, " ".join(words)) == "Found in 1 transcript"


def test_a_phrase_of_common_pairs_does_not_load_every_chunk(page, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 1)
    said = "The kernel is slow. What is the cause? See the error."
    for n in range(12):
        step = logs.step("submit_kernel", logs.kernel(), reasoning=said)
        logs.write_log(tmp_path / "logs", [step], problem=n)
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent
    loaded = chunks_loaded(page)
    page.goto((out / "search.html").as_uri())
    assert search(page, "kernel is the error") == "Found in no transcripts" and len(loaded) < 6


def test_how_fast_are_the_correct_kernels(start):
    follow(start, "Models")
    curve = start.locator("#speed figure", has_text="alpha")
    assert curve.locator("tbody td").all_inner_texts() == ["83%", "50%", "33%", "50%", "17%", "17%"]
    logged, checked = (
        curve.locator(f"path.{name}").bounding_box() for name in ("logged", "audited")
    )
    assert logged["y"] < checked["y"] and audited.H100 in curve.inner_text()


def test_the_list_filters_by_problem_and_outcome(start):
    follow(start, "13 transcripts")
    tab_to(start, "select[name=problem_key]")
    start.keyboard.type("L1/7")
    assert start.inner_text("#count") == "2 of 13 transcripts"
    tab_to(start, "button", "Clear all")
    start.keyboard.press("Enter")
    tab_to(start, "select[name=ending]")
    start.keyboard.type("overturned")
    assert start.inner_text("#count") == "3 of 13 transcripts"


def test_words_and_filters_pick_what_they_name(page, audited_report):
    for query, expected in {
        "view=transcripts&q=Problem+7": "2 of 13 transcripts",
        "view=transcripts&q=correct&problem=7": "0 of 13 transcripts",
        "view=verdicts&category=compile_error": "3 of 18 verdicts",
        "blame=agent&blame=harness": "11 of 11 failures",
    }.items():
        page.goto(f"{(audited_report / 'explorer.html').as_uri()}?{query}")
        assert page.inner_text("#count") == expected
    page.select_option("select[name=blame]", label="All")
    assert "blame" not in page.url


def test_turns_fixes_and_lines_have_links(page, audited_report):
    page.goto(transcript_page(audited_report, "1_double").as_uri() + "#turn-1")
    assert page.locator("#turn-1 > details:not([open])").count() == 0
    assert page.locator("#turn-0 > details[open]").count() == 0
    for name in ("call-1", "diff-1-2"):
        assert page.get_attribute(f"#{name} > summary a", "href") == f"#{name}"
    tab_to(page, "#turn-1 summary", "The fix")
    page.keyboard.press("Enter")
    assert "2.0f" in page.text_content("#turn-1 .finding .added")
    page.click("#turn-1 >> text='Fixed'")
    assert is_in_view(page, "#call-2")
    kernel = page.locator("#turn-1 > [id^=kernel-]")
    kernel.scroll_into_view_if_needed()
    kernel.locator(".line[data-line='4']").click(position={"x": 20, "y": 5})
    assert page.url.endswith(f"#{kernel.get_attribute('id')}-L4")
