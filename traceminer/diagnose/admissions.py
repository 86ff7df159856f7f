"""The category of a fault that an agent admits. Patterns see one sentence, in lower case."""

import re
from dataclasses import dataclass

from traceminer.core.errors.rule import Rule

# Words that deny what follows them in their clause, or tell how it was avoided.
_DENIAL = re.compile(
    r"(?:\b(?:no|not|never|without|instead of|rather than|rules? out|ruled out|safe from|free of"
    r"|eliminat\w+|avoids|prevents)|n't) "
    r"(?:(?!(?:but|and|because|since|so|that|against|for) )[\w-]+ ){0,2}$"
)
_DENIAL_REACH = 50


def asserts(rule: Rule, sentence: str) -> bool:
    """Whether the rule matches something that the sentence does not deny."""
    starts = (match.start() for match in rule.matches(sentence))
    return any(not _DENIAL.search(sentence, max(0, at - _DENIAL_REACH), at) for at in starts)


@dataclass(frozen=True, slots=True)
class Topic:
    """What an admission is about. One of the words in `near` must occur in or around it."""

    rule: Rule
    near: tuple[str, ...] = ("",)

    def fits(self, sentence: str, context: str) -> bool:
        """Whether `sentence` asserts the rule's pattern, and `context` has a word of `near`."""
        return any(word in context for word in self.near) and asserts(self.rule, sentence)


# Ways to say that something was left out: before the thing, and after it.
OMITTED = (
    r"(?:forg[eo]t\w*|omit\w*|left out|leav\w+ out|miss(?:ing|ed)|skipp?(?:s|ed|ing)|dropped"
    r"|ignor\w+|lack\w*|neglected|fail(?:s|ed) to|never|(?:did|do|does|was|am|is|'m)(?: not|n't))"
)
ABSENT = (
    r"(?:is|was|are|were|gets?)(?: (?:being )?(?:missing|ignored|omitted|dropped|skipped|left out)"
    r"|(?:n't| not| never)(?: being)? (?:added|applied|used|zeroed|written|cleared|initiali[sz]ed))"
)
_AXIS = r"(?:ax[ie]s|dim(?:ension)?s?)"
_OVER = r"\b(?:over|across|along|per)\b"
_CONTRAST = r"(?:instead of|rather than|, not|\b(?:but|whereas|while) (?:the ref|py|nn\.|it))"
_EXTENT = (
    rf"(?:{_OVER}|\b(?:{_AXIS}|channels?|last|entire|whole|full|all|both|[b-hlnw]{{1,3}})\b|[\[(])"
)
# A sentence can mention the axes in passing while it blames something else, or clears them.
_NOT_THE_AXES = (
    r"\b(?:(?:batch|group|instance|rms|l2) ?norm|softmax|sync|overflow|eps|bias\b|as it should"
    rf"|(?:right|correct) {_AXIS}|correctly|the wrong (?!{_AXIS}|layer|norm)[a-z]|threads\b"
    r"|weights?\b|matches\b|tf32|(?:bug|issue|mismatch|error) (?:is|was|c[ao]mes?) "
    r"(?:in|with|because of|due to|from|caused by) the "
    r"(?!layer|norm|mean|var|stat|reduc|ax|dim|way|fact|wrong))"
    rf"|(?:instead of|rather than) (?!.{{0,40}}{_EXTENT})"
)


def _left_out(thing: str) -> str:
    """A regular expression for saying that `thing` was omitted, as in "forgot the bias"."""
    return rf"\b{OMITTED} (?:[\w'-]+ ){{0,4}}(?:{thing})|\b(?:{thing})\S* (?:\w+ ){{0,2}}{ABSENT}"


def _topic(category: str, *patterns: str, near: tuple[str, ...] = ("",)) -> Topic:
    return Topic(Rule(category, None, "|".join(patterns)), near)


# The first that fits wins.
DIAGNOSES = (
    _topic(
        "data_race",
        r"\b(?:a|the) (?:data race|race\b)|race condition:",
        _left_out(r"_*syncthreads|barrier|synchroni[sz]"),
    ),
    _topic(
        "out_of_bounds",
        r"(?:read|writ|wrote|access|index|r[au]n|go|went)\w* (?:\w+ )?"
        r"(?:out.of.bounds|(?:past|beyond) the end)|out.of.bounds (?:read|write|access)",
        _left_out(r"bounds? check|boundary check"),
    ),
    _topic(
        "unwritten_output",
        _left_out(r"zero (?:out|the)|(?:initiali[sz]|zero|clear)\w* the (?:\w+ )?(?:out|acc|buf)"),
        rf"(?:output|accumulator|buffer|element)\w* (?:\w+ )?(?:{ABSENT}|(?:is|was) uninitiali)",
    ),
    _topic("ignored_parameter", _left_out(r"(?:bias|affine|gamma|beta)\b")),
    _topic(
        "wrong_layernorm_axis",
        rf"\A(?!.*(?:{_NOT_THE_AXES})).*(?:"
        rf"(?:normali[sz]|layer.?norm|\bmean\b|statistics).{{0,80}}(?:{_OVER}|wrong {_AXIS})"
        rf"|layer.?norm(?: \w+)? {_AXIS}|layer.?norm.{{0,40}}{_AXIS} (?:instead of|rather than)"
        rf"|wrong {_AXIS}.{{0,40}}layer.?norm"
        rf"|(?:reduc\w+|variance).{{0,40}}{_OVER} (?:only )?(?:the )?(?:last|channel|each)"
        rf"|normali[sz]ing (?:each|only)|wrong normali[sz]\w+.(?:{_AXIS}|shape))",
        near=("layernorm", "layer norm", "layer_norm", "layer-norm"),
    ),
    _topic(
        "wrong_reduction_axis",
        rf"\b(?:reduc\w+|softmax|sum\w*|mean|max|averag\w+|normali[sz]\w+)\b.{{0,60}}"
        rf"(?:wrong {_AXIS}|{_OVER} (?:the )?(?:\w+ )?(?:{_AXIS}|rows|columns)\b.{{0,30}}"
        rf"{_CONTRAST}.{{0,25}}(?:{_OVER}|{_AXIS}|rows|columns|-?\d|first|last|batch|channel))",
    ),
    _topic(
        "activation_approximation",
        r"(?:tanh[- ](?:\w+ )?(?:approx|gelu|form)|gelu approx|approximate gelu).{0,80}"
        r"\b(?:exact|erf)",
        near=("gelu",),
    ),
    _topic(
        "wrong_constant",
        r"wrong (?:eps(?:ilon)?|dilation|scal(?:e|ing) factor|constant)",
        rf"\b(?:eps(?:ilon)?|dilation|(?:un)?biased variance)\b.{{0,40}}{_CONTRAST}"
        r".{0,30}(?:\d|biased|ref|use)",
        _left_out(r"dilation|eps|scal(?:e|ing) factor"),
    ),
    _topic(
        "wrong_layout",
        _left_out(r"transpos|\S*contiguous\(\)"),
        r"(?:input|tensor|weight|\bx)s? (?:is|was|are|were)(?: not |n't | non-)contiguous",
        r"wrong (?:memory )?(?:layout|strides?)|(?:swapped|mixed up) the (?:\w+ ){0,3}strides",
        rf"assumed (?:\w+ ){{1,4}}contiguous\W+but|-major.{{0,60}}{_CONTRAST}.{{0,60}}-major",
        r"\[in\w*, ?out\w*\].{0,60}\[out\w*, ?in",
    ),
    _topic("reduced_precision", r"accumulat\w+ (?:\w+ ){0,3}in (?:fp16|half|bf16|b?float16)"),
)

SYMPTOMS = (
    Rule(
        "wrong_shape",
        None,
        r"\b(?:failed (?:with|due to)|got|there(?:'s| is| was)) (?:an? )?(?:output )?shape mismatch"
        r"|\boutput shape (?:was wrong|did(?: not|n't) match)",
    ),
    Rule(
        "illegal_memory_access",
        None,
        r"\b(?:(?:crashed|failed) with|got|hit|caused|triggered|there was|'m getting) "
        r"(?:an? )?(?:cuda )?illegal memory access",
    ),
    Rule(
        "compile_error",
        None,
        r"^(?:the |my )?(?:(?:previous|last|earlier) )?(?:(?:compilation|build) failed"
        r"|(?:kernel|attempt|version) (?:failed to|did(?: not|n't)) (?:compile|build))",
    ),
    Rule(
        "non_finite_output",
        None,
        r"\b(?:kernel|attempt|version|outputs?) (?:produced|returned|gave|contained) nans?\b",
    ),
    Rule(
        "wrong_values",
        None,
        r"^(?:\w+, )?(?:the |my )?(?:outputs?|results?) (?:still )?(?:do(?:es)?|did)(?: not"
        r"|n't) match(?! exactly| bit)"
        r"|^(?:still (?:an )?)?output mismatch\b"
        r"|^(?:the )?correctness (?:check |test )?(?:has |still )?failed"
        r"|\b(?:kernel|attempt|version|submission) failed (?:the )?correctness",
    ),
)
