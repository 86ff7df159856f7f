"""Find where an agent says, as a fact, what was wrong with its own kernel.

Plans, guesses, questions and correct descriptions say no such thing, and must give nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from traceminer.diagnose.admissions import ABSENT, DIAGNOSES, OMITTED, SYMPTOMS, asserts

_REACH = 300  # characters on each side of a cue in which its sentence must end
_CACHED_LENGTH = 20_000

# Only sentences with one of these are read, since a plain search is much faster than a pattern.
_CUE_WORDS = (
    *("wrong", "incorrect", "issue", "problem", "bug", "mistake", "culprit", "cause", "error"),
    *("fail", "match", "crash", "illegal", "nan", "instead of", "rather than", "should ", " why"),
    *("whereas", "but ", "only", "assumed", "there was", "accidental", "misund", "misread"),
    *("forg", "missing", "missed", "omit", "left out", "never ", "ignor", "skip", "dropped"),
    *("i didn", "i did not", "i wasn", "is not what", "separately", "swapped", "mixed up"),
)
_MINE = (
    r"(?:my|our|the (?:previous|earlier|last|first|old|current))(?: \w+){0,2} "
    r"(?:kernel|code|implementation|attempt|version|submission|approach|layer ?norm|reduction)"
)
_I_DID = rf"(?:{_MINE}|(?:i|we)(?:'m| am| was| were| had|(?: only)? (?!need)\w+ed| took| got))\b"
_VERDICT = r"(?:wrong(?:ly)?|incorrect(?:ly)?|mistakenly|erroneously|accidentally|a bug)\b"
_SYMPTOM = r"(?:error|mismatch|fail|differ|discrepanc)"
_FAULT = r"(?:bug|issue|mistake|cause|culprit|error)"
_ADMISSION = re.compile(
    "|".join(
        (
            # It names the fault: "the bug is", "root cause:". "The problem" is as often the task.
            rf"\b(?:the|my) (?:\w+ )?{_FAULT}(?: (?:with|in|of) [\w ]{{1,40}}?| here)?"
            r"(?: (?:is|was)\b|:)",
            r"\bthe (?:\w+ )?problem(?: (?:with|in) [\w ]{1,40}?)?"
            r"(?: (?:is|was)(?: that| with)|:)",
            rf"\b(?:see|found|spotted) the (?:{_FAULT}|problem)|^\W*(?:root cause|bug|found it) ?:",
            r"\bthere was a (?:race|data race|bug)",
            # It left something out, or got it wrong.
            rf"\b(?:i|we|{_MINE}|the kernel)(?: had| have| was| is|'m)? ?(?:{OMITTED} |should have"
            rf"|{_VERDICT}|assumed\b[^,]{{0,120}},? but\b|misunderstood|misread|swapped|mixed up)",
            rf"\b{ABSENT}|\b(?:was|were) {_VERDICT}",
            rf"\b(?:is|are) (?:being )?\w+(?:ed|ing|one) (?:\w+ the )?{_VERDICT}",
            rf"\b(?:that|this|which)(?:'s| is| was) (?:{_VERDICT}|the (?:bug|mismatch|mistake)"
            r"|not (?:what|how) (?:the ref|py|nn\.|layer))",
            # It sets what it did against what is right. "My kernel should be" is only a hope.
            rf"\b{_I_DID}.{{0,160}}\b(?:{_VERDICT}|instead of|rather than|should have \w+ed\b"
            r"|(?<!kernel )(?<!code )(?<!implementation )should (?:have|be)"
            r"|(?:but|whereas|while) (?:the )?(?:ref|py|nn\.|layer.?norm))",
            r"\b(?:the reference|layer.?norm)\b.{0,120}(?:but|;) i (?:only )?(?:normali|reduc)",
            # It explains the symptom.
            rf"\b(?:explains|caused|hence|why) (?:\w+ ){{1,3}}{_SYMPTOM}",
            r"\b(?:fail|mismatch|error|crash)\w* (?:because|since|c[ao]mes? from"
            r"|(?:is|was) (?:caused by|due to|because))",
        )
    )
)
# What the agent will do about a fault is no hedge on the fault itself.
_PLAN = re.compile(
    r"(?:[;,:\u2014]| -+| and| so)(?: so| and)?(?: now)? ?(?:i(?:'ll| will| need to| must| can)"
    r"|we(?:'ll| will| need to)|let(?: me|'s)|the fix is|fixing|adding)\b.*"
)
_HEDGE = re.compile(
    r"\?|\b(?:may|maybe|might|could|can|would|perhaps|possibl[ey]|(?:un)?likely|probably"
    r"|potential(?:ly)?|if|whether|unless|either|avoid|prevent|ensure|make sure|careful|risk"
    r"|think|guess|suspect(?:ed)?|worried|elsewhere|no bug|within (?:the )?tolerance"
    r"|(?:the|an) example|(?:issue|problem) with (?:an?|using)|seems?|suggests?|wonder|plan to"
    r"|hypothes\w+|assum(?:e|es|ing|ption)|suppose|in case|otherwise|common|typical(?:ly)?"
    r"|will|i'll|must not|(?:don't|not|never) (?:want|need|have|see|know|hit|sure)|going to"
    r"|let me (?:check|verify|see)|no longer|nothing"
    r"|(?:is|was)(?: not|n't) (?:the|that|with|in|a|an|wrong)"
    r"|(?:is|was|turned out)(?: actually| in fact| to be)? (?:fine|correct|right)"
    r"|(?:does|do|did)(?: not|n't) (?:\w+ ){1,3}the wrong)\b"
)
# "X instead of Y" and "I skipped X" also tell of a sound choice, or of one made for speed.
_APPROVES = re.compile(
    r"\b(?:matching|which matches|so it matches|to match|same as|which is what|consistent with"
    r"|and it (?:is|does)(?=\W*$))\b"
    r"|, (?:just |exactly )?(?:as|like) (?:in )?(?:the ref|py|nn\.)"
    r"|\b(?:(?:memory|compute).bound|bandwidth|occupancy|slow(?:er)?|faster|for speed|coalesc)"
    r"|\b(?:performance|on purpose|deliberate|intentional|following the ref|as specified)"
    r"|\b(?:because|since|so that|when)\b(?! i | my | there )"
    r"|\b(?:whereas|while) [\w ]{1,40} also\b"
)
_CONDEMNS = re.compile(rf"\b(?:{_VERDICT}|forgot|the bug|{_SYMPTOM})")
# A diagnosis of no known category must call itself one, and be about the agent's own work. Reviews
# head their successes with "root cause" too.
_NAMES_A_FAULT = re.compile(
    r"\A(?!\W*root cause|.*\bis that the (?:\w+ )?(?:reference|harness))"
    rf".*(?:{_CONDEMNS.pattern}|\b(?:{_FAULT}|problem|should have))"
)
_SENTENCE_END = re.compile(r"[.!?:](?=\s)|\n")
_LOOKS_BACK = re.compile(r"(?:but |so |and |wait, |no, )?(?:that|this|which)\b")
_BLAMES_THE_LAST = re.compile(r"^the (?:reference|original) does (?:it|this|that)\b")
_EARLIER = re.compile(
    r"\b(?:previous|earlier|last|prior|first) (?:\w+ )?"
    r"(?:attempt|kernel|version|submission|implementation|run|try)\b"
)
_EXISTING = re.compile(
    rf"\b(?:{_MINE}|was|were|had|forgot|used|got|normali[sz]ed|computed|reduced"
    r"|treated|assumed|applied|summed|i'm normali[sz]ing|i am normali[sz]ing)\b"
)


@dataclass(frozen=True, slots=True)
class Statement:
    """One thing that the agent said about its own attempt."""

    category: str | None  # None for a diagnosis that no rule has a name for
    cause: str | None
    sentence: str
    names_attempt: bool = False  # "my previous kernel"
    about_existing: bool = False  # about code that was written, not a draft


@dataclass(frozen=True, slots=True)
class Account:
    """What one message says of an attempt: what was seen, and why it happened."""

    symptom: Statement | None = None
    diagnoses: tuple[Statement, ...] = ()  # the first of each category


def read_account(text: str) -> Account:
    """Find the symptom and the diagnoses that one message states as fact."""
    return (_read_cached if len(text) < _CACHED_LENGTH else _read)(text)


def _read(text: str) -> Account:
    prose = prose_of(text)
    symptom = None
    diagnoses: dict[str | None, Statement] = {}
    for start, end in _cued_sentences(prose):
        sentence = prose[start:end].strip()
        said = _claim(sentence)
        if _HEDGE.search(said):
            continue
        if symptom is None and (seen := next((r for r in SYMPTOMS if asserts(r, said)), None)):
            symptom = _statement(seen.category, seen.cause, sentence)
        if not _ADMISSION.search(said):
            continue
        if len(said) < 60 or _BLAMES_THE_LAST.search(said):
            sentence = _widened(prose, start, end, said)
            said = _claim(sentence)
        if _HEDGE.search(said) or (_APPROVES.search(said) and not _CONDEMNS.search(said)):
            continue
        context = _plain(prose[max(0, start - 2 * _REACH) : end + _REACH])
        rule = next((d.rule for d in DIAGNOSES if d.fits(said, context)), None)
        if rule is None and (len(said) < 30 or not _NAMES_A_FAULT.search(said)):
            continue
        category, cause = (rule.category, rule.cause) if rule else (None, None)
        diagnoses.setdefault(category, _statement(category, cause, sentence))
    return Account(symptom, tuple(diagnoses.values()))


_read_cached = lru_cache(maxsize=1024)(_read)


def prose_of(text: str) -> str:
    """`text` without its fenced code."""
    return "\n".join(text.split("```")[::2])


def _plain(text: str) -> str:
    """`text` in lower case on one line, without Markdown's asterisks and backticks."""
    bare = text.lower().replace("\u2019", "'").replace("*", "").replace("`", "")
    return bare.replace("\n", " ")


def _claim(sentence: str) -> str:
    """The sentence in lower case, without the plan that may end it."""
    return _PLAN.sub("", _plain(sentence))


def _statement(category: str | None, cause: str | None, sentence: str) -> Statement:
    said = _plain(sentence)
    earlier, existing = bool(_EARLIER.search(said)), bool(_EXISTING.search(said))
    return Statement(category, cause, " ".join(sentence.split()), earlier, existing)


def _cued_sentences(prose: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each sentence that has one of `_CUE_WORDS`."""
    lowered = prose.lower()
    if len(lowered) != len(prose):  # a few letters grow when lowered
        lowered = prose
    cues = []
    for word in _CUE_WORDS:
        position = lowered.find(word)
        while position >= 0:
            cues.append(position)
            position = lowered.find(word, position + len(word))
    end = 0
    for cue in sorted(cues):
        if cue >= end:
            start, end = _sentence_start(prose, cue), _sentence_end(prose, cue)
            yield start, end


def _sentence_start(prose: str, position: int) -> int:
    floor = max(0, position - _REACH)
    found = max(prose.rfind(mark, floor, position) for mark in ("\n", ". ", "! ", "? "))
    return found + 1 if found >= 0 else floor


def _sentence_end(prose: str, position: int) -> int:
    for match in _SENTENCE_END.finditer(prose, position, position + _REACH):
        if match[0] != ":":
            return match.end()
    return min(len(prose), position + _REACH)


def _widened(prose: str, start: int, end: int, said: str) -> str:
    """Add the sentence before a bare "That's wrong!", or the one after "I see the bug."."""
    if _LOOKS_BACK.match(said) or _BLAMES_THE_LAST.match(said):
        before = prose[max(0, start - _REACH) : start].rstrip()
        start = _sentence_start(prose, max(0, start - _REACH) + max(0, len(before) - 1))
    elif said.endswith(":") or re.search(r"the (?:bug|issue|problem|mistake)(?: now)?\W*$", said):
        gap = re.match(r"\s*(?:\d\. )?", prose[end : end + 20])
        end = _sentence_end(prose, end + (gap.end() if gap else 0))
    return prose[start:end].strip()
