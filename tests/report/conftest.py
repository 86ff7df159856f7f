import os
import shutil

import pytest

from tests.report import audited, logs
from tests.report.logs import kernel, passing, step, write_log
from tests.report.site import write


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    """Six transcripts with 14 calls of 100 tokens each. Five calls fail; two passes are false."""
    folder = tmp_path_factory.mktemp("report") / "logs"
    broken, wrong, halved = kernel("factor"), kernel("3.0f"), kernel("0.5f")
    unused, right = kernel(result="x * 2"), kernel("2.f")
    hostile = kernel("factor", comment=logs.MARKUP)
    write_log(folder, [step("compile_kernel", broken, logs.COMPILE_ERROR), *passing(kernel())])
    write_log(folder, passing(halved), problem=2)
    write_log(folder, passing(unused), problem=3, level=2)
    write_log(
        folder,
        [
            step("compile_kernel", broken, logs.COMPILE_ERROR),
            step("submit_kernel", wrong, logs.MISMATCH),
        ],
        model="beta",
    )
    write_log(
        folder,
        [step("compile_kernel", right), step("submit_kernel", right, logs.NO_IMAGE)],
        model="beta",
        problem=2,
    )
    write_log(
        folder,
        [
            step("compile_kernel", hostile, logs.COMPILE_ERROR + logs.MARKUP, logs.MARKUP),
            *passing(kernel(comment="\x1b]0;title\x07 \x1b[31mred\x1b[0m")),
        ],
        model=logs.MARKUP,
        run=logs.MARKUP,
        name=logs.MARKUP,
    )
    path = logs.ingest(folder)
    logs.add_rerun(path, kernel(), "correct", speedup=1.5)
    logs.add_rerun(
        path, halved, "incorrect", category="wrong_values", reason="Every value is too small.",
        max_error=0.00041, tolerance=0.0001, line=logs.BAD_LINE, notes=[logs.MARKUP],
    )  # fmt: skip
    logs.add_rerun(path, right, "correct", reason="It matches on all inputs.")
    return path


@pytest.fixture(scope="session")
def report(database, tmp_path_factory):
    return write(database, tmp_path_factory.mktemp("site")).index.parent


@pytest.fixture(scope="session")
def audited_database(tmp_path_factory):
    return audited.build(tmp_path_factory.mktemp("audited"))


@pytest.fixture(scope="session")
def audited_report(audited_database, tmp_path_factory):
    return write(audited_database, tmp_path_factory.mktemp("audited_site")).index.parent


def _no_browser(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must run the browser tests, but {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        _no_browser("playwright is not installed")
    names = ("chromium", "chromium-browser", "google-chrome")
    installed = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=installed)
        except Error as error:
            _no_browser(f"Chromium did not start: {error.message.splitlines()[0]}")
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A tab that fails its test on any console error, or any request that is not for a file."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    tab.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    yield tab
    context.close()
    assert faults == []
