"""Read commands and patches from the JavaScript of Codex's `exec` tool.

This is for logs that lack Codex's own events for each command and patch.
"""

from __future__ import annotations

import re
import shlex
from contextlib import suppress

from traceminer.readers.files import jsontext

_TOKEN = re.compile(
    r"""(?P<command>\bcmd["']?\s{0,8}:\s{0,8}|["']cmd["']\s{0,8}:\s{0,8})?
    (?P<literal>"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?)
    (?P<joined>\s{0,8}\+)?""",
    re.X | re.S,
)
_THROWN_AT = re.compile(r"exec_main\.mjs:(\d{1,9}):(\d{1,9})")
_NOT_JSON = {'"': '\\"', "\\'": "'", "\\`": "`", "\\$": "$"}


def as_shell(source: str, result: str) -> str:
    """The commands and patches that are spelled out in `source` and ran, as one shell script."""
    threw = result.startswith("Script failed")
    if place := _THROWN_AT.search(result) if threw else None:
        lines = source.split("\n")[: int(place[1])]
        source = "\n".join([*lines[:-1], *(line[: int(place[2]) - 1] for line in lines[-1:])])
    applies = "apply_patch(" in source
    # Without the place of an error, only a refused patch shows how far the script got.
    is_known = not threw or place or "apply_patch verification failed" in result
    commands, patched = [], False
    for token in _TOKEN.finditer(source):
        text = _value(token)
        if text and token["command"]:
            commands.append(text)
        elif text and applies and is_known and text.lstrip().startswith("*** Begin Patch"):
            commands.append(f"apply_patch {shlex.quote(text)}")
            patched = True
    if applies and (not patched or (threw and source.count("apply_patch(") > 1)):
        commands.insert(0, "patch")  # a `patch` with no diff makes every kernel unknown
    return "\n".join(commands)


def commands_in(source: str) -> list[str]:
    """The commands that are spelled out in `source`."""
    return [
        text for token in _TOKEN.finditer(source) if token["command"] and (text := _value(token))
    ]


def _value(token: re.Match[str]) -> str | None:
    """The text of a string literal, unless it is only part of a longer one."""
    body = token["literal"][1:-1]
    if token["joined"] or (token["literal"].startswith("`") and "${" in body):
        return None
    if token.string.endswith("String.raw", 0, token.start("literal")):
        return body
    escaped = re.sub(r'\\.|"', lambda found: _NOT_JSON.get(found[0], found[0]), body)
    with suppress(ValueError):
        return str(jsontext.loads(f'"{escaped}"'))
    return None
