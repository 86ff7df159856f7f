"""Writing a report, and reading its pages without a browser."""

import base64
import zlib

from selectolax.lexbor import LexborHTMLParser

from traceminer.report import write_report
from traceminer.report.folder import STAMP
from traceminer.store.database import connect


def write(database, out, **options):
    with connect(database) as connection:
        return write_report(connection, out, **options)


def parse(path):
    return LexborHTMLParser(path.read_text("utf-8"))


def words(node):
    return " ".join(node.text().split())


def files(folder):
    """The content of every file but the stamp, by its path inside `folder`."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != STAMP)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def searchable(folder):
    """The text that the search page reads, unpacked."""
    chunks = (path for path in (folder / "search").iterdir() if "index" not in path.stem)
    return [zlib.decompress(base64.b64decode(path.read_text().split('"')[-2])) for path in chunks]


def transcript_page(folder, title, model="alpha"):
    [path] = [
        path
        for path in (folder / "transcripts").iterdir()
        if parse(path).css_first("title").text() == f"{title} · {model} · traceminer"
    ]
    return path
