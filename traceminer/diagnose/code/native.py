"""C++ and CUDA as the rules read it: by words where that is enough, else as a syntax tree."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

_PARSER = Parser(Language(tree_sitter_cuda.language()))
_COMMENT_OR_STRING = re.compile(
    r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|\"(?:"
    r"(?<=R\")(\w{0,16})\((?s:.*?)(?:\)\1\"|\Z)"  # raw: it may hold a whole kernel, for NVRTC
    r"|(?:[^\"\\\n]++|\\.)*+\"?)"
)
_INCLUDE = re.compile(r"#[ \t]*+include[ \t]*+(?:<([^>\n]*+)>?|\"([^\"\n]*+)\"?|(\w++))")
_NAME_FIELDS = ("declarator", "function", "name", "left")
_CONDITIONAL = re.compile(r"#[ \t]*+(if|endif)")

# Headers that are known to declare nothing of CUDA's. Those with no extension are C++'s own.
_HOST_HEADERS = re.compile(
    r"\w++|(?:torch/(?:extension|types|torch|all|library|script|python)|ATen/(?:ATen|Parallel"
    r"|Dispatch)|c10/util/\w++|pybind11/\w++|math|stdio|stdint|stdlib|string|float|limits|assert"
    r"|omp|immintrin)\.h"
)

# These may declare CUDA's names, but none of the agent's own.
LIBRARY_HEADERS = re.compile(r"(?:ATen|c10|torch)/[\w/.]++|cu(?:da|blas|dnn|rand)\w*+\.h|mma\.h")


def without_comments(text: str) -> str:
    """The text with comments and strings replaced by spaces, so that offsets are kept."""
    return _COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), text)


def find_word(text: str, word: str, start: int = 0) -> int | None:
    """The offset of the first `word` that is a whole identifier."""
    while (position := text.find(word, start)) >= 0:
        start = position + len(word)
        around = text[max(position - 1, 0) : position] + text[start : start + 1]
        if not any(character.isalnum() or character == "_" for character in around):
            return position
    return None


def nodes_of(root: Node, *types: str) -> list[Node]:
    """The nodes of these types at or under `root`, in the source's order."""
    found, pending = [], [root]
    while pending:
        node = pending.pop()
        if node.type in types:
            found.append(node)
        pending += node.named_children[::-1]
    return found


def text_of(node: Node | None, field: str | None = None) -> str:
    """The source of a node, or of its child in `field`; empty if there is none."""
    node = node.child_by_field_name(field) if node and field else node
    return (node.text or b"").decode() if node else ""


def name_of(node: Node) -> str:
    """The name that a definition, declaration or parameter declares, or that a call calls."""
    while child := next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None):
        node = child
    return text_of(node).lstrip("& ")


class Native:
    """One C++ or CUDA source."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def code(self) -> str:
        return without_comments(self.text)

    @cached_property
    def tree(self) -> Node:
        """Parsed from ASCII, so that a node's `start_byte` is also its offset in `text`."""
        return _PARSER.parse(self.text.encode("ascii", "replace")).root_node

    @cached_property
    def functions(self) -> dict[str, Node]:
        """Each function's definition, by its name."""
        definitions = nodes_of(self.tree, "function_definition")
        return {name_of(definition): definition for definition in definitions}

    @cached_property
    def includes(self) -> list[str]:
        return [
            found[1] or found[2] or "?"
            for found in _INCLUDE.finditer(self.text)
            if self.code[found.start()] == "#"
        ]

    @property
    def has_only_host_headers(self) -> bool:
        return all(_HOST_HEADERS.fullmatch(header) for header in self.includes)

    def includes_only(self, also: re.Pattern[str]) -> bool:
        """Whether every included header is a known host header or matches `also`."""
        return all(_HOST_HEADERS.fullmatch(h) or also.fullmatch(h) for h in self.includes)

    def compiled_use(self, word: str) -> int | None:
        """The offset of the first `word`, unless it is in a macro or under an `#if`."""
        if word not in self.text:
            return None
        is_word = word.isidentifier()
        position = find_word(self.code, word) if is_word else self.code.find(word)
        if position is None or position < 0:
            return None
        depth = sum(1 if d == "if" else -1 for d in _CONDITIONAL.findall(self.code, 0, position))
        start = self.code.rfind("\n", 0, position) + 1
        in_macro = self.code[start:position].lstrip().startswith("#")
        return None if depth or in_macro or self.code[:start].endswith("\\\n") else position


native_of = lru_cache(maxsize=64)(Native)  # so that each text is read once
