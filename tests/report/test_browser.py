"""The pages in headless Chromium, opened from files. The `page` fixture watches for errors."""

import random
from itertools import pairwise
from urllib.parse import urljoin

import pytest

from tests.report import logs
from tests.report.site import parse, transcript_page, write


def count(page):
    return page.inner_text("#count")


def explore(page, report, query=""):
    page.goto(f"{(report / 'explorer.html').as_uri()}?{query}")


def test_every_page_fits_a_phone_and_runs_nothing_from_a_log(page, report):
    page.set_viewport_size({"width": 360, "height": 700})
    for path in sorted(report.rglob("*.html")):
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate("[window.ran, document.querySelector('main img')]") == [None, None]


@pytest.mark.parametrize("name", ["report", "audited_report"])
def test_every_linked_number_opens_exactly_that_many_rows(page, name, request):
    report = request.getfixturevalue(name)
    expected = {}
    for path in report.rglob("*.html"):
        for link in parse(path).css("a[data-rows]"):
            address = urljoin(path.as_uri(), link.attrs["href"])
            assert expected.setdefault(address, link.attrs["data-rows"]) == link.attrs["data-rows"]
    assert len(expected) > 50
    explore(page, report)
    shown = page.evaluate(
        """addresses => addresses.map(address => {
            history.replaceState(null, "", address);
            dispatchEvent(new PopStateEvent("popstate"));
            return document.getElementById("count").textContent.split(" ")[0];
        })""",
        list(expected),
    )
    assert dict(zip(expected, shown, strict=True)) == expected


def test_filters_are_kept_in_the_address(page, report):
    explore(page, report)
    assert count(page) == "6 of 6 failures"
    page.select_option("select[name=model]", "beta")
    page.select_option("select[name=blame]", "agent")
    assert count(page) == "2 of 6 failures"
    page.fill("input[name=q]", "UNDEFINED factor")
    page.wait_for_url("**/*q=UNDEFINED*")
    page.reload()
    assert count(page) == "1 of 6 failures"
    assert page.input_value("select[name=model]") == "beta"
    page.go_back()
    assert count(page) == "3 of 6 failures"
    page.click("text=Clear all")
    assert count(page) == "6 of 6 failures"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("view=transcripts&level=2", "1 of 6 transcripts"),
        ("view=transcripts&run=monday&category=compile_error", "2 of 6 transcripts"),
        ("view=transcripts&category=compile_error&blame=environment", "0 of 6 transcripts"),
        ("view=transcripts&q=undefined", "3 of 6 transcripts"),
        ("view=constructor&page=-3&sort=nothing&model=nobody", "0 of 6 failures"),
    ],
)
def test_a_shared_address_gives_its_rows(page, report, query, expected):
    explore(page, report, query)
    assert count(page) == expected


def test_sorting_by_keyboard(page, report):
    explore(page, report, "view=transcripts")
    page.focus("th >> text=Failures")
    for expected in ("211110", "011112"):
        page.keyboard.press("Enter")
        cells = page.locator("td[data-label=Failures]").all_inner_texts()
        assert "".join(cells) == expected


def test_markup_in_a_name_is_shown_and_filtered_as_text(page, report):
    explore(page, report)
    page.select_option("select[name=model]", logs.MARKUP)
    assert page.locator("td[data-label=Transcript] a").all_text_contents() == [logs.MARKUP]
    page.click("td[data-label=Category] a")
    assert page.text_content("h1") == logs.MARKUP
    assert page.locator(".finding.targeted").is_visible()
    assert page.evaluate("window.ran") is None


def test_one_click_reaches_the_marked_line_beside_its_diagnostic(page, report):
    page.goto((report / "index.html").as_uri())
    page.click("text=See an offending line")
    line = page.locator("mark.targeted")
    assert 100 < line.bounding_box()["y"] < page.viewport_size["height"]
    assert line.get_attribute("data-line") == str(logs.BAD_LINE)
    assert "is undefined" in line.evaluate("line => getComputedStyle(line, '::after').content")


def test_a_kernel_unfolds_by_keyboard_is_highlighted_and_copies_verbatim(page, report):
    page.goto(transcript_page(report, "scale_1").as_uri())
    fold = page.locator("details[id^=kernel-]").first
    assert not fold.locator("pre").is_visible()
    fold.locator("summary").press("Enter")
    fold.locator("pre.numbered").wait_for()
    assert {"__global__", "import"} <= set(fold.locator(".keyword").all_text_contents())
    assert fold.locator(".line").count() == logs.kernel().count("\n")
    fold.locator("[data-copy]").click()
    fold.locator("text=Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == logs.kernel("factor")


def test_the_diff_from_the_attempt_before_and_folding_all(page, report):
    page.goto(transcript_page(report, "scale_1").as_uri())
    page.click("text=Unfold all")
    page.locator("#diff-1-2 .diff").scroll_into_view_if_needed()
    assert page.text_content("#diff-1-2 .removed b") == "factor"
    assert page.text_content("#diff-1-2 .added b") == "2.0f"
    page.click("text='Fold all'")
    assert page.locator(".turns details[open]").count() == 0


def test_highlighting_and_diffs_lose_nothing_on_random_text(page, report):
    rng = random.Random(0)
    atoms = ['"""', "'", '"', "\\", "\n", "\n", "\n", "/*", "#", "__global__", "r", "1", "@", "😀"]
    texts = ["".join(rng.choices(atoms, k=rng.randrange(40))) for _ in range(400)]
    scripts = (report / "assets" / "report.js").read_text("utf-8").rstrip().removesuffix("}")
    page.goto((report / "audit.html").as_uri())
    page.add_script_tag(content=scripts + "window.inner = {highlightedLines, diffRows}; }")
    joined, rebuilt = page.evaluate(
        """texts => [
            texts.map(text => inner.highlightedLines(text).flat().map(token => token[1]).join("")),
            texts.slice(1).map((text, index) => {
                const [before, after] = [texts[index].split("\\n"), text.split("\\n")];
                const rows = inner.diffRows(before, after);
                const side = left => rows.filter(row => row.kind !== left)
                    .map(row => row.kind === "added" ? after[row.after] : before[row.before]);
                return [side("added").join("\\n"), side("removed").join("\\n")];
            }),
        ]""",
        texts,
    )
    assert joined == texts
    assert rebuilt == [list(pair) for pair in pairwise(texts)]


def test_the_theme_follows_the_system_until_it_is_switched(page, report):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto((report / "index.html").as_uri())
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("[data-theme-switch]")
    page.goto((report / "audit.html").as_uri())
    assert background() == light


def test_a_huge_output_and_many_turns_are_whole_and_laid_out_only_in_view(page, tmp_path):
    output = "run_correctness FAILED\n" + "".join(
        f"line {n} <of> the output\n" for n in range(400_000)
    )
    steps = [logs.step("run_correctness", logs.kernel(f"{n}.f"), logs.MISMATCH) for n in range(299)]
    logs.write_log(tmp_path / "logs", [logs.step("run_correctness", logs.kernel(), output), *steps])
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent
    page.goto(transcript_page(out, "scale_1").as_uri() + "#call-0")
    assert page.evaluate("document.querySelector('#call-0 pre').textContent.length") == len(output)
    laid_out = """[...document.querySelectorAll('#call-0 .part')]
        .filter(part => part.offsetHeight !== 2500).length"""
    assert page.evaluate(laid_out) < 10
    assert page.locator(".turn").count() == 300
    assert page.locator("pre.source.numbered").count() == 0

    explore(page, out, "page=3")
    assert page.locator("tbody tr").count() == 100
    page.click("button:text('Previous')")
    assert page.inner_text("[data-part=page]") == "Page 2 of 3"
