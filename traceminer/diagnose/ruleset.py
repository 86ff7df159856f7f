"""The built-in categories together with a user's own categories and rules, read from TOML."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import cast, get_args

from traceminer.core.errors.rule import Rule
from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Basis, Blame, Finding
from traceminer.core.taxonomy import CATEGORIES, STAGES, Category
from traceminer.diagnose.user_pattern import UserPattern

_TARGETS = ("output", "diagnostic", "signature", "code", "reasoning")
_CATEGORY_KEYS = ("name", "stage", "description", "advice", "blame")
_RULE_KEYS = ("name", "category", "cause", "blame", "pattern", "contains", "on")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


@dataclass(frozen=True, slots=True)
class UserRule:
    """One `[[rule]]` table."""

    name: str
    on: str
    rule: Rule
    pattern: UserPattern


@dataclass(frozen=True, eq=False)
class RuleSet:
    """The categories in force, and the user's rules, which go before the built-in ones."""

    categories: dict[str, Category] = field(default_factory=lambda: dict(CATEGORIES))
    user_rules: tuple[UserRule, ...] = ()

    @staticmethod
    def parse(toml_text: str | None) -> RuleSet:
        """The built-ins plus what `toml_text` adds. Raises TraceminerError for any mistake."""
        return _parse(toml_text or "")

    def finding(self, user: UserRule, basis: Basis, evidence: str) -> Finding:
        """Make the finding for a match of one of the user's rules."""
        rule = user.rule
        blame = rule.blame or self.categories[rule.category].blame
        return Finding(rule.category, basis, evidence, rule.cause, blame, user.name)


# One text gives one object, so what is cached for a rule set lasts across calls.
@lru_cache(maxsize=8)
def _parse(text: str) -> RuleSet:
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Write patterns in 'single quotes'." if "\\" in str(error) else ""
        raise TraceminerError(f"The rules file is not valid TOML: {error}.{hint}") from None
    for key in document:
        _choose(key, ("category", "rule"), "table", "top level")
    categories = dict(CATEGORIES)
    for where, table in _tables(document, "category", _CATEGORY_KEYS):
        category = _category(table, where)
        if category.name in categories:
            raise _mistake(where, f"the category {category.name!r} exists already")
        categories[category.name] = category
    tables = _tables(document, "rule", _RULE_KEYS)
    return RuleSet(categories, tuple(_rule(table, where, categories) for where, table in tables))


def _tables(
    document: dict[str, object], name: str, keys: tuple[str, ...]
) -> list[tuple[str, dict[str, str]]]:
    """Validate the `[[name]]` tables, and return each with a label for errors, such as "rule 2"."""
    tables = document.get(name, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise _mistake("top level", f"write each {name} under [[{name}]], with double brackets")
    numbered = [(f"{name} {number}", table) for number, table in enumerate(tables, 1)]
    for where, table in numbered:
        for key, value in table.items():
            _choose(key, keys, "key", where)
            if not isinstance(value, str) or not value.strip():
                raise _mistake(where, f"{key} must be a string that is not empty")
    return numbered


def _category(table: dict[str, str], where: str) -> Category:
    name = _required(table, "name", where)
    if not _NAME.fullmatch(name):
        raise _mistake(where, f"the name {name!r} must be lower-case letters, digits and _")
    return Category(
        name,
        _choose(_required(table, "stage", where), STAGES, "stage", where),
        _required(table, "description", where),
        table.get("advice", ""),
        _blame(table, where) or ("environment" if table["stage"] == "harness" else "agent"),
    )


def _rule(table: dict[str, str], where: str, categories: dict[str, Category]) -> UserRule:
    category = _choose(_required(table, "category", where), categories, "category", where)
    if ("pattern" in table) == ("contains" in table):
        raise _mistake(where, "give either pattern (a regular expression) or contains (plain text)")
    pattern = table.get("pattern") or re.escape(table["contains"])
    rule = Rule(category, table.get("cause"), pattern, _blame(table, where))
    try:
        matches_nothing = rule.search("")
    except (re.error, OverflowError, RecursionError) as error:
        raise _mistake(where, f"the pattern is not a regular expression: {error}") from None
    if matches_nothing:
        raise _mistake(where, "the pattern matches empty text, so it would claim every failure")
    on = _choose(table.get("on", "output"), _TARGETS, "value of on", where)
    return UserRule(
        f"user.{table.get('name', rule.cause or category)}", on, rule, UserPattern(pattern)
    )


def _blame(table: dict[str, str], where: str) -> Blame | None:
    if "blame" not in table:
        return None
    return cast(Blame, _choose(table["blame"], get_args(Blame), "blame", where))


def _required(table: dict[str, str], key: str, where: str) -> str:
    if key not in table:
        raise _mistake(where, f"{key} is missing")
    return table[key]


def _choose(value: str, allowed: Collection[str], what: str, where: str) -> str:
    """Return `value` if it is allowed; otherwise raise an error that suggests what was meant."""
    if value in allowed:
        return value
    close = difflib.get_close_matches(value, list(allowed), 1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(allowed)}"
    raise _mistake(where, f"unknown {what} {value!r}; {hint}")


def _mistake(where: str, problem: str) -> TraceminerError:
    return TraceminerError(f"In the rules file, {where}: {problem}")
