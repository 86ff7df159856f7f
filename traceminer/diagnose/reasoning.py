"""Find where an agent says, as a fact, what was wrong with its own kernel.

Plans, guesses, questions and correct descriptions say no such thing, and must give nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from traceminer.diagnose.admissions import DIAGNOSES, SYMPTOMS, asserts

_REACH = 300  # characters on each side of a cue in which its sentence must end
_CACHED_LENGTH = 20_000

_CUE_WORDS = (
    *("wrong", "incorrect", "issue", "problem", "bug", "mistake", "forgot", "instead of"),
    *("fail", "match", "cause", "crash", "illegal", "timed out", "rather than", "error", "nan"),
    *("should ", "whereas", "but the ref", "but py", "but nn.", "only"),
    *(" why", "assumed", "there was", "accidentally", "misund", "misread", "is not what"),
    *("normalized over", "normalised over", "normalizing over", "normalising over", "separately"),
)
_MINE = (
    r"(?:my|our|the (?:previous|earlier|last|first|old|current))(?: \w+){0,2} "
    r"(?:kernel|code|implementation|attempt|version|submission|approach|layer ?norm|reduction)"
)
_VERDICT = r"(?:wrong(?:ly)?|incorrect(?:ly)?|mistakenly|erroneously|accidentally|a bug)\b"
_SHOULD = (
    # "My kernel should be ..." is a hope, unless it is set against what the kernel does.
    r"(?:instead of|rather than|(?<!kernel )(?<!code )(?<!implementation )should (?:have|be)"
    r"|should have \w+ed\b|(?:but|whereas|while) (?:the )?(?:ref|py|nn\.)"
    r"|only\b.{0,80}(?:but|whereas|while) (?:the )?layer.?norm)"
)
_SYMPTOM = r"(?:error|mismatch|fail|differ|discrepanc)"
# The two sides of a contrast between what the agent's kernel spans and what it should.
_I_REDUCED = (
    r"\b(?:i|we|my \w+)(?:'m| am| was| had been| have been)? (?:only )?"
    r"(?:normali[sz]|reduc|computed (?:the )?(?:mean|stat))"
)
_IT_SPANS = (
    r"(?:it (?:has|needs) to|(?:nn\.)?layer.?norm|the reference)[^.;]{0,40}?"
    r"\b(?:over|across|covers?|spans?|wants)\b"
)
_ADMISSION = re.compile(
    r"\b(?:the|my) (?:real |actual |main |root |key )?(?:bug|issue|mistake|cause)"
    r"(?: (?:with|in|of) [\w ]{1,40}?| here)?(?: (?:is|was)\b|:)"
    # "The problem" is as often the task itself.
    r"|\bthe (?:real |actual |main )?problem(?: (?:with|in) [\w ]{1,40}?)? (?:is|was)(?: that"
    r"| with|:)"
    r"|\b(?:i (?:see|found)|found) the (?:bug|issue|problem|mistake)"
    r"|\b(?:i|we) (?:forgot|should have)\b"
    rf"|\b(?:i|we) (?:had )?(?:{_VERDICT}|assumed\b[^,]{{0,120}},? but\b|misunderstood|misread"
    r"|made a mistake)"
    rf"|{_I_REDUCED}.{{0,80}}(?:\b(?:but|whereas|while)|only and|separately;) {_IT_SPANS}"
    rf"|{_IT_SPANS}.{{0,80}}\b(?:but {_I_REDUCED}|(?<!so )i only (?:normali[sz]|reduc)ed)"
    r"|\b(?:that|this)(?:'s| is) not (?:what|how) (?:the ref|py|nn\.|layer)"
    r"|\bwrong (?:ax[ie]s|dim\w*) (?:was|were) used|\b(?:ax[ie]s|dim\w*) (?:was|were) incorrect"
    r"|^\W*(?:root cause|bug|found it) ?:|\bthere was a (?:race|data race|bug)"
    rf"|\b(?:that|this|which)(?:'s| is| was) (?:{_VERDICT}|the (?:bug|mismatch|mistake))"
    rf"|\b(?:(?:that|this|which) (?:explains|caused)|hence) the (?:\w+ )?{_SYMPTOM}"
    rf"|\b(?:that|this|which)(?:'s| is| was) why (?:\w+ ){{1,3}}{_SYMPTOM}"
    rf"|(?:\b{_MINE}|\b(?:i|we)(?:'m| am| was| were| had|(?: only)? (?!need)\w+ed"
    rf"| took| got))\b.{{0,160}}"
    rf"\b(?:{_VERDICT}|{_SHOULD})"
    r"|\b(?:is|was|were|are) (?:being )?(?:computed|done|applied|normali[sz](?:ed|ing)|reduced)"
    rf" (?:(?:over|along|across) the )?{_VERDICT}|\b(?:was|were) wrong\b"
    r"|\b(?:failed|mismatch|failure|error|crash)\w* (?:because|since|(?:is|was) (?:caused by|due to"
    r"|because)|c[ao]mes? from)"
)
_HEDGE = re.compile(
    r"\?|\b(?:may|maybe|might|could|can|would|perhaps|possibl[ey]|likely|probably|potential(?:ly)?"
    r"|if|whether|unless|either|avoid|prevent|ensure|make sure|careful|risk|think|guess"
    r"|suspect(?:ed)?|worried|elsewhere|no bug|within (?:the )?tolerance|(?:the|an) example"
    r"|(?:issue|problem) with (?:an?|using)|(?:kernel|code) was (?:fine|correct|right)"
    r"|seems?|suggests?|wonder|plan to|hypothes\w+|assum(?:e|es|ing|ption)|suppose|in case"
    r"|otherwise|common|typical(?:ly)?"
    r"|will|i'll|must not|don't want|going to|let me (?:check|verify|see)|no longer|unlikely"
    r"|(?:is|was)(?: not|n't) (?:the|that|with|in|a|an|wrong)|nothing"
    r"|is (?:actually |in fact )?(?:fine|correct|right)|turned out (?:to be )?(?:fine|correct)"
    r"|(?:does|do|did)(?: not|n't) (?:\w+ ){1,3}the wrong)\b"
)
# "X instead of Y" also tells of a sound choice, or of one made for speed.
_APPROVES = re.compile(
    r"\b(?:matching|which matches|so it matches|to match|same as|which is what|consistent with"
    r"|and it (?:is|does)(?=\W*$))\b"
    r"|, (?:just |exactly )?(?:as|like) (?:in )?(?:the ref|py|nn\.)"
    r"|\b(?:(?:memory|compute).bound|bandwidth|occupancy|slow(?:er)?|faster|for speed|coalesc)"
    r"|\b(?:performance|on purpose|deliberate|intentional|following the ref|as specified)"
    r"|\b(?:instead of|rather than)\b.*\b(?:because|since|so that)\b(?! i | my )"
    r"|\b(?:whereas|while) [\w ]{1,40} also\b"
)
_CONDEMNS = re.compile(rf"\b(?:{_VERDICT}|forgot|the bug|{_SYMPTOM})")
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
    about_existing: bool = False  # about code that exists, as against a draft in the making


@dataclass(frozen=True, slots=True)
class Account:
    """What one message says of an attempt: what was seen, and why it happened."""

    symptom: Statement | None = None
    diagnoses: tuple[Statement, ...] = ()  # the first of each category


def read_account(text: str) -> Account:
    return (_read_cached if len(text) < _CACHED_LENGTH else _read)(text)


def _read(text: str) -> Account:
    prose = prose_of(text)
    symptom = None
    diagnoses: dict[str | None, Statement] = {}
    for start, end in _cued_sentences(prose):
        sentence = prose[start:end].strip()
        said = _plain(sentence)
        if _HEDGE.search(said):
            continue
        if symptom is None and (seen := next((r for r in SYMPTOMS if asserts(r, said)), None)):
            symptom = _statement(seen.category, seen.cause, sentence)
        if not _ADMISSION.search(said):
            continue
        if len(said) < 60 or _BLAMES_THE_LAST.search(said):
            sentence = _widened(prose, start, end, said)
            said = _plain(sentence)
        if _HEDGE.search(said) or (_APPROVES.search(said) and not _CONDEMNS.search(said)):
            continue
        context = _plain(prose[max(0, start - 2 * _REACH) : end + _REACH])
        rule = next((d.rule for d in DIAGNOSES if d.fits(said, context)), None)
        if rule is None and len(said) < 30:
            continue
        category, cause = (rule.category, rule.cause) if rule else (None, None)
        diagnoses.setdefault(category, _statement(category, cause, sentence))
    return Account(symptom, tuple(diagnoses.values()))


_read_cached = lru_cache(maxsize=1024)(_read)


def prose_of(text: str) -> str:
    """`text` without its fenced code."""
    return "\n".join(text.split("```")[::2])


def _plain(text: str) -> str:
    bare = text.lower().replace("\u2019", "'").replace("*", "").replace("`", "")
    return bare.replace("\n", " ")


def _statement(category: str | None, cause: str | None, sentence: str) -> Statement:
    said = _plain(sentence)
    earlier, existing = bool(_EARLIER.search(said)), bool(_EXISTING.search(said))
    return Statement(category, cause, " ".join(sentence.split()), earlier, existing)


def _cued_sentences(prose: str) -> Iterator[tuple[int, int]]:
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
    """A bare "That's wrong!" needs the sentence before it, and "I see the bug." the one after."""
    if _LOOKS_BACK.match(said) or _BLAMES_THE_LAST.match(said):
        before = prose[max(0, start - _REACH) : start].rstrip()
        start = _sentence_start(prose, max(0, start - _REACH) + max(0, len(before) - 1))
    elif said.endswith(":") or re.search(r"the (?:bug|issue|problem|mistake)(?: now)?\W*$", said):
        gap = re.match(r"\s*(?:\d\. )?", prose[end : end + 20])
        end = _sentence_end(prose, end + (gap.end() if gap else 0))
    return prose[start:end].strip()
