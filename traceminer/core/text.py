"""Read text files, and keep text from logs inert where it is shown."""

import re
from pathlib import Path

from traceminer.core.exceptions import TraceminerError

# Colour codes carry no content, so they are dropped; any other control character is made visible.
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}[mK]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with nothing that a terminal would act on; newlines and tabs stay."""
    if not _CONTROL.search(text):
        return text
    plain = _COLOUR.sub("", text.replace("\r\n", "\n"))
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], plain)


def one_line(text: str, limit: int) -> str:
    """The start of `text` on one line, marked where it is cut."""
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit and len(text) <= limit * 8 else line[: limit - 1] + "…"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, as in "1 file" or "1,200 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def read_text(path: Path, what: str) -> str:
    """Read a UTF-8 or UTF-16 file. `what` names the kind of file in the error for the user."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise TraceminerError(f"Can't read the {what} {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TraceminerError(f"The {what} {path} is not UTF-8 text: {error}.") from error
    return text.replace("\r\n", "\n")
