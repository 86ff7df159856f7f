"""Split source into logical lines, and note the names that each reads and writes.

Python's own tokenizer is no help here: it gives up on inconsistent indentation.
"""

from __future__ import annotations

import keyword
import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<string>'''(?:[^'\\]++|\\.|'(?!''))*+'''|\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\""""
    r"""|(?!''')'(?:[^'\\\n]++|\\.)*+'|(?!\"\"\")"(?:[^"\\\n]++|\\.)*+")"""
    r"""|(?P<comment>#[^\n]*+)|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<joined>\\\r?\n)"""
    r"""|(?P<newline>\n)|(?P<code>[^'"#()\[\]{}\\\n]++)|(?P<stray>.)""",
    re.S,
)
_CLOSES_FIRST = re.compile(r"[ \t]*+[)\]}]")
_FIELD = re.compile(r"\{([^{}:!]*+)")
_FIRST_WORD = re.compile(r"(?:async\s++)?(@|\w*+)")
_NAME = re.compile(r"(?<![\w.])(?:self\.)?[A-Za-z_]\w*+")
_USE = re.compile(r"(?<![\w.])(?:self\.)?[A-Za-z_]\w*+(?!\s*+=[^=])")
_ASSIGNS = re.compile(r"(?<![=!<>])(\*\*|//|<<|>>|[-+*/%&|^@])?=(?!=)|(<<|>>)=")
_BOUND = re.compile(r"\b(?:for\s([\w\s,()]{1,200}?)\sin\b|lambda\b([\w\s,*]{0,200}+))")
_ANNOTATED = re.compile(r"\s*+[\w.]++ *+(:[^=;]++)=(?!=)")
_ALIAS = re.compile(r"\bas\s++(\w++)")
_PARAMETER = re.compile(r"[(,]\s*+\**+(\w++)")
_FILLS = re.compile(r"((?:self\.)?\w++)(?:\.(?:append|extend|add|insert|update|add_module)\(|\[)")

BLOCK_WORDS = frozenset(
    {"class", "def", "if", "elif", "else", "for", "while", "with", "try", "except", "finally"}
)
EXITS = frozenset({"return", "raise", "break", "continue"})


@dataclass(slots=True)
class Statement:
    """One logical line. Line numbers count from 0."""

    line: int
    indented: bool  # the one space that collapsing leaves
    after_blank: bool
    comments: list[int]  # the comment lines above it
    continuations: list[tuple[int, int]] = field(default_factory=list)  # line, open brackets
    text: str = ""  # without strings and comments
    word: str = ""  # its keyword, or `@`; empty for a plain statement
    opens: bool = False  # its body is on the following lines
    reads: set[str] = field(default_factory=set)  # `self.x` counts as a name of its own
    writes: set[str] = field(default_factory=set)
    fills: set[str] = field(default_factory=set)  # containers that it adds to


def split_statements(code: str) -> list[Statement] | None:
    """The logical lines of `code`; None when a string or a bracket is unbalanced."""
    statements: list[Statement] = []
    current: Statement | None = None
    parts: list[str] = []
    outer: list[str] = []  # the parts outside brackets, with the rest blanked
    comments: list[int] = []
    line = line_start = brackets = 0
    blank = False
    source = code + "\n"
    for token in _TOKEN.finditer(source):
        kind, text = token.lastgroup, token[0]
        if kind == "stray":
            return None
        if kind in ("newline", "joined"):
            if current is None:
                blank = blank or not source[line_start : token.start()].strip()
            elif brackets or kind == "joined":
                closes = bool(_CLOSES_FIRST.match(source, token.end()))
                current.continuations.append((line + 1, min(max(brackets, 1) - closes, 8)))
                parts.append(" ")
                outer.append(" ")
            else:
                statements.append(_described(current, "".join(parts), "".join(outer)))
                current, parts, outer = None, [], []
            line, line_start = line + 1, token.end()
        elif kind == "comment":
            if current is None:
                comments.append(line)
        elif current is not None or not text.isspace():
            if current is None:
                current = Statement(line, source[line_start] in " \t\xa0", blank, comments)
                blank, comments = False, []
            if kind == "string":
                line += text.count("\n")
                formatted = parts and parts[-1][-2:].lower().endswith(("f", "fr"))
                text = f"({','.join(_FIELD.findall(text))})" if formatted else "''"
            brackets -= kind == "close"
            if brackets < 0:
                return None
            parts.append(text)
            outer.append(" " * len(text) if brackets or kind == "string" else text)
            brackets += kind == "open"
    return statements if current is None else None


def _described(statement: Statement, text: str, outer: str) -> Statement:
    """Fill in the statement's text, keyword and names.

    `outer` is `text` with strings and the contents of brackets blanked.
    """
    statement.text = text.strip()
    statement.opens = outer.rstrip().endswith(":")
    first = _FIRST_WORD.match(statement.text)
    word = first[1] if first else ""
    if keyword.iskeyword(word) or word == "@" or (statement.opens and word in ("match", "case")):
        statement.word = word
    if word in ("def", "class"):
        statement.writes = set(_PARAMETER.findall(text)) if word == "def" else set()
        return statement
    if word in ("import", "from"):
        statement.writes = _names(_NAME, text)
        return statement
    if not statement.word and (annotated := _ANNOTATED.match(outer)):
        start, end = annotated.span(1)
        text, outer = text[:start] + text[end:], outer[:start] + outer[end:]
    start = 0
    for end in [*(found.start() for found in re.finditer("[;:]", outer)), len(text)]:
        _note_names(statement, text[start:end], outer[start:end])
        start = end + 1
    return statement


def _note_names(statement: Statement, text: str, outer: str) -> None:
    """Record the names that one simple statement or header reads, writes and adds to."""
    reads: set[str] = set()
    writes = set(_ALIAS.findall(outer))
    start = 0
    for equals in _ASSIGNS.finditer(outer):
        target = text[start : equals.start()]
        if "[" in target or "." in target.replace("self.", ""):
            reads |= _names(_NAME, target)
            if filled := _FILLS.match(target.strip()):
                statement.fills.add(filled[1])
        else:
            writes |= _names(_NAME, target)
            reads |= _names(_NAME, target) if equals[0] != "=" else set()
        start = equals.end()
    reads |= _names(_USE, text[start:]) - set(_ALIAS.findall(outer))
    for bound in _BOUND.finditer(text):
        names = _names(_NAME, bound[1] or bound[2] or "")
        reads -= names
        if statement.word == "for" and outer[bound.start()] == "f":
            writes |= names
    if not start and (filled := _FILLS.match(text.strip())) and filled[0].endswith("("):
        statement.fills.add(filled[1])
    statement.reads |= reads - statement.writes
    statement.writes |= writes


def _names(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name for name in pattern.findall(text) if not keyword.iskeyword(name)}
