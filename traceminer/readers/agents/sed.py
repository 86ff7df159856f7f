"""The result of `sed -i`, for scripts that only substitute text and delete numbered lines."""

from __future__ import annotations

import re
import warnings

_COMMAND = re.compile(
    r"\s*(?:(?P<first>\d{1,9})(?:,(?P<last>\d{1,9}))?)?"
    r"(?:d|s(?P<mark>[/|#@,:!])(?P<old>(?:\\.|(?!(?P=mark))[^\\\n])++)(?P=mark)"
    r"(?P<new>(?:\\.|(?!(?P=mark))[^\\\n])*+)(?P=mark)(?P<all>g?))[ \t]*(?:[;\n]|\Z)"
)
_TOKEN = re.compile(r"\[\^?[^\]\[\\]+\]|\\.|.", re.S)
_SAME_IN_PYTHON = (".", r"\s", r"\w", r"\b", r"\t")
_FLAGS = re.compile(r"-[Er]?i(?:\.\w+)?|-[Er]|--in-place")
# Past these, matching could backtrack for a long time.
_MAX_REPEATS, _MAX_LINE = 2, 400


def files_and_script(words: list[str]) -> tuple[list[str], str, bool] | None:
    """The files, the script, and whether its syntax is extended; None if an option is not known."""
    scripts, operands, extended = [], [], False
    remaining = iter(words)
    for word in remaining:
        if word == "-e":
            scripts.append(next(remaining, ""))
        elif _FLAGS.fullmatch(word):
            extended |= word[1] in "Er"
        elif word.startswith("-"):
            return None
        else:
            operands.append(word)
    if scripts:
        return operands, "\n".join(scripts), extended
    return (operands[1:], operands[0], extended) if operands else None


def edited(text: str, script: str, extended: bool) -> str | None:
    """`text` after the script, or None if the script uses anything else of sed's language."""
    lines = dict(enumerate(text.removesuffix("\n").split("\n"), 1))
    count, position = len(lines), 0
    while script[position:].strip():
        command = _COMMAND.match(script, position)
        if command is None:
            return None
        position, first = command.end(), int(command["first"] or 1)
        last = max(first, int(command["last"] or command["first"] or count))
        chosen = [number for number in lines if first <= number <= last]
        if command["old"] is None:
            lines = {number: line for number, line in lines.items() if not first <= number <= last}
            continue
        try:
            longest = max(map(len, lines.values()))
            pattern = _pattern(command["old"], command["mark"], extended, longest)
            new = re.sub(r"\\.|&", _replacement_part, command["new"])
            for number in chosen:
                lines[number] = pattern.sub(new, lines[number], count=0 if command["all"] else 1)
                if len(lines[number]) > 1 << 16:
                    return None
        except (ValueError, IndexError, re.error, Warning):
            return None
    return "\n".join(lines.values()) + "\n" * bool(text.endswith("\n") and lines)


def _pattern(source: str, mark: str, extended: bool, longest_line: int) -> re.Pattern[str]:
    """A POSIX expression as Python's. Raises ValueError where the two could match differently."""
    if f"\\{mark}" in source and mark == "|":
        raise ValueError  # implementations of sed differ over this
    if source in (".*", ".*$"):
        source = "^.*"
    tokens, parts, repeats = _TOKEN.findall(source), [], 0
    for index, token in enumerate(tokens):
        symbol, escaped = token[-1], token[0] == "\\"
        is_anchor = (token, index) in (("^", 0), ("$", len(tokens) - 1))
        if is_anchor or token in _SAME_IN_PYTHON or (token[0] == "[" and len(token) > 1):
            parts.append(token)
        elif token == "*" or (symbol in "+?(){}|" and escaped != extended):
            if symbol in "{}|" or (symbol in "*+?" and parts[-1] in (")", "*", "+", "?")):
                raise ValueError
            repeats += symbol in "*+?"
            parts.append(symbol)
        elif token in ("[", "^", "$") or (escaped and (symbol.isalnum() or symbol in "<>`'")):
            raise ValueError
        else:
            parts.append(re.escape(symbol))
    with warnings.catch_warnings(action="error"):
        pattern = re.compile("".join(parts))
    if repeats > (_MAX_REPEATS if longest_line <= _MAX_LINE else 0):
        raise ValueError
    if repeats and "^" not in parts and re.fullmatch(pattern.pattern.replace(r"\b", ""), ""):
        raise ValueError  # sed and Python differ over empty matches
    return pattern


def _replacement_part(found: re.Match[str]) -> str:
    """An `&` or an escape in sed's replacement, as `re.sub` writes it; ValueError if unknown."""
    symbol = found[0][-1]
    if found[0] == "&" or symbol.isdigit():
        return rf"\g<{symbol.replace('&', '0')}>"
    if symbol.isalpha() and symbol not in "nt":
        raise ValueError
    return found[0] if symbol in "nt\\" else symbol
