"""Fills the templates in `reports/`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from traceminer import __version__
from traceminer.analysis.stats import wilson
from traceminer.core.model import content_id
from traceminer.core.text import counted
from traceminer.report import code, formats, links
from traceminer.report.jinja import FastEnvironment, escape_content
from traceminer.support.assets import asset_folder


@dataclass(frozen=True, slots=True)
class Page:
    """A file of the report: its name, its template, and what the template calls `page`."""

    name: str
    template: str
    data: object


@dataclass(frozen=True, slots=True)
class Site:
    """What every page knows. It holds no counts, so a new log leaves the other pages alone."""

    redacted: bool
    scanned: bool
    masked: str | None = None  # how much was masked, once the transcripts are written
    version: str = __version__


def render(page: Page, site: Site) -> bytes:
    template = _templates(site, "../" * page.name.count("/")).get_template(page.template)
    return template.render(page=page.data).encode("utf-8", "backslashreplace")


@lru_cache(maxsize=4)
def _templates(site: Site, root: str) -> FastEnvironment:
    """The Jinja environment for pages whose relative path to the report's folder is `root`."""
    templates = FastEnvironment(
        loader=FileSystemLoader(asset_folder("reports") / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_compiled_templates(),
    )
    templates.globals.update(site=site, root=root, links=links, tones=formats.TONES, wilson=wilson)
    templates.filters.update(
        number=formats.count,
        compact=formats.compact,
        percent=formats.percent,
        range=formats.percent_range,
        duration=formats.duration,
        figure=formats.figure,
        points=formats.points,
        spaced=formats.spaced,
        preview=formats.preview,
        sentences=formats.sentences,
        dollars=formats.dollars,
        tenths=formats.tenths,
        flag_in_words=formats.flag_in_words,
        counted=counted,
        content=_content,
        long_content=_long_content,
        breakable=_breakable,
        ticks=_ticks,
    )
    templates.globals.update(doubtful_endings=formats.DOUBTFUL_ENDINGS)
    templates.globals.update(kernel_files=code.files, problem_files=code.problem_files)
    return templates


def _compiled_templates() -> FileSystemBytecodeCache | None:
    """Jinja's cache in a private temporary folder. It saves a second, most of a small report."""
    try:
        return FileSystemBytecodeCache(pattern=f"traceminer-{renderer_version()}-%s.cache")
    except (OSError, RuntimeError):
        return None


def assets() -> dict[str, str]:
    """The one stylesheet and the one script, each joined from its source files, and the icon."""
    folder = asset_folder("reports")

    def joined(pattern: str) -> str:
        return "\n".join(path.read_text("utf-8") for path in sorted(folder.glob(pattern)))

    return {
        "assets/report.css": joined("styles/*.css"),
        "assets/report.js": f'"use strict";\n{{\n{joined("scripts/*.js")}}}\n',
        "assets/icon.svg": joined("icon.svg"),
    }


@cache
def renderer_version() -> str:
    """A hash of the code and templates that make the pages."""
    code_files = Path(__file__).parent.rglob("*.py")
    templates = (asset_folder("reports") / "templates").rglob("*.html")
    return content_id(*(path.read_text("utf-8") for path in sorted([*code_files, *templates])))


def _content(text: str) -> Markup:
    """Escape text for an element's content. Quotes stay, so never use it in an attribute."""
    return str.__new__(Markup, escape_content(text))


def _long_content(text: str) -> Markup:
    """Escape text, and split a long one into spans that a browser lays out one at a time."""
    if len(text) <= code.PART_SIZE:
        return _content(text)
    return Markup(
        "".join(f'<span class="part">{_content(part)}</span>' for part in code.parts(text))
    )


@lru_cache(maxsize=256)
def _breakable(name: str) -> Markup:
    """Escape `name`, and let the browser wrap it after each `_` and `/`."""
    return Markup(str(escape(name)).replace("_", "_<wbr>").replace("/", "/<wbr>"))


def _ticks(text: str) -> Markup:
    """A category's own description, with `names` set as code. Never used on text from logs."""
    return Markup(re.sub(r"`([^`]{1,200})`", r"<code>\1</code>", str(escape(text))))
