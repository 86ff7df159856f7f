"""Remake the pictures in docs/images/ from a report on sample_traces/.

Usage: screenshots.py REPORT_FOLDER [--out DIR]
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WIDTH = 1200


def save(page: Page, path: Path, height: int) -> None:
    page.screenshot(
        path=path, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height}
    )
    print(path)


def bottom(page: Page, selector: str) -> int:
    """Just below an element, so that a picture does not end in the middle of one."""
    edge = page.locator(selector).first.evaluate("e => e.getBoundingClientRect().bottom + scrollY")
    return round(edge) + 12


def interest(page: Page, transcript: Path) -> tuple[bool, bool, int, str]:
    """Best is a marked line in the first turn, then a recovery after many attempts."""
    page.goto(transcript.as_uri())
    marked = page.locator(".turn:first-child .finding.bad mark").count() > 0
    recovered = page.locator(".attempts .bad ~ .good").count() > 0
    return marked, recovered, page.locator(".attempts li").count(), transcript.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--out", type=Path, default=IMAGES)
    arguments = parser.parse_args()
    report, out = arguments.report.absolute(), arguments.out
    if not (report / "index.html").is_file():
        parser.error(f"{report} holds no report")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        page.goto((report / "index.html").as_uri())
        save(page, out / "overview.png", bottom(page, ".split"))

        page.goto((report / "audit.html").as_uri())
        if page.locator("article").count() >= 3:
            save(page, out / "audit.png", bottom(page, "article:nth-of-type(3)"))

        page.emulate_media(color_scheme="dark")
        page.goto(
            max((report / "transcripts").iterdir(), key=lambda path: interest(page, path)).as_uri()
        )
        save(page, out / "transcript.png", bottom(page, ".turn:has(.finding mark)"))


if __name__ == "__main__":
    main()
