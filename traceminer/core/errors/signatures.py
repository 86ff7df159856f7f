"""Mask what varies in a diagnostic, so that one kind of error has one signature."""

from __future__ import annotations

import re

_LIMIT = 160
# What follows these is advice, or a dump of values.
_TAIL = re.compile(
    r"(?<=out of memory)\. .*|(?<=incompatible function arguments)\. .*|; did you mean.*"
    r"|\.? Did you mean.*|, (?:url|cf-ray|request id): .*| \(required by .*| \(when checking .*"
    r"|; \S+ first defined here.*|; sent SIG.*| \(operand types are .*| \[-[\w=+-]+\]$"
    r"|(?<=Error building extension) .*|\.? ?CUDA kernel errors might.*|(?<=SyntaxError) \(.*"
)
# Status names, numbered codes and quoted sentences are the error itself, so they stay.
_STATUS = r"[A-Z]+_STATUS_\w+|CUDA_ERROR_\w+|(?:cuda|hip)Error\w*|nccl\w+Error|[A-Z_]+_ERROR"
_QUOTED_ERROR = re.compile(rf"{_STATUS}|(?!const|unsigned|signed|long)[A-Za-z]+(?: [A-Za-z-]+)+")
_TOKEN = re.compile(
    rf"(?P<kept>\b(?:{_STATUS}"
    r"|__(?:host|device|global|shared)__|(?i:error|errno|code|status"
    r"|signal)[ :=(]{1,3}-?\d{1,3}\b(?!\.\d)))"
    r"|(?P<quoted>\"[^\"]*\"|(?<!\w)[`'\u2018][^'\u2019`]*['\u2019`])"
    r"|(?P<path>(?<![\w)/])(?:[\w.~:-]*/[\w.@+~-]+){2,}/?|(?<![\w)/])/[\w.@+~-]{2,}"
    r"|(?<![\w.+/-])[\w.+/-]+\.(?:so|py|cu|cuh|cpp|hpp|h|o|ptx)\b[.\d]*)"
    r"|(?P<shape>(?:torch\.Size\()?\[[-\d, ]*\]\)?|\(\d+(?:, ?\d*)+\)|\b[1-9]\d*(?:x\d+)+\b)"
    r"|(?P<number>(?<![\w.])-?(?:0x[\da-fA-F]+|\d[\d,]*(?<!,)(?:\.\d+)*(?:[eE][-+]?\d+)?)"
    r"(?: ?(?:[KMGT]i?B|bytes|ms|s)\b|\b))"
    r"|(?P<name>\b[A-Za-z_][\w.]*(?=\(\))|\b[A-Za-z\d]*_\w+|\b[\da-f]{12,}\b)"
)
_FIELD = re.compile(r"^(?:\w+ FAILED: |\w+_(?:error|issue): )")
_MASKS = {"path": "<path>", "shape": "<shape>", "number": "<n>", "name": "<name>"}


def mask(message: str, *, keep_names: bool = False) -> str:
    """Mask paths, names and numbers. `keep_names` tells errors about different names apart."""

    def replace(match: re.Match[str]) -> str:
        kind, text = match.lastgroup or "", match[0]
        if kind == "kept" or (keep_names and kind in ("quoted", "name") and "/" not in text):
            return text
        if kind != "quoted":
            return _MASKS[kind]
        inner = text[1:-1]
        if _QUOTED_ERROR.fullmatch(inner):
            return f"'{inner}'"
        return "<name>" if any(char.isalnum() for char in inner) else f"'{inner}'"

    message = _FIELD.sub("", message)
    masked = _TOKEN.sub(replace, _TAIL.sub("", message[: 3 * _LIMIT]))
    return " ".join(masked.split()).rstrip(".!: ")[:_LIMIT]
