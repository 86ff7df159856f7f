"""What an agent's own words amount to. Patterns see one unhedged sentence, in lower case."""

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
    """A rule over a sentence that admits a fault. `near` must occur in or around the sentence."""

    rule: Rule
    near: tuple[str, ...] = ("",)

    def fits(self, sentence: str, context: str) -> bool:
        return any(word in context for word in self.near) and asserts(self.rule, sentence)


_AXIS = r"(?:ax[ie]s|dim(?:ension)?s?)"
_OVER = r"\b(?:over|across|along|per)\b"
_EXTENT = (
    rf"(?:{_OVER}|\b(?:{_AXIS}|channels?|last|entire|whole|full|all|both|[b-hlnw]{{1,3}})\b|[\[(])"
)
# A sentence can mention the axes in passing while it blames something else, or clears them.
_NOT_THE_AXES = (
    r"\b(?:(?:batch|group|instance|rms|l2) ?norm|softmax|race\b|sync|overflow|uninit|eps|bounds"
    rf"|bias\b|as it should|(?:right|correct) {_AXIS}|correctly|the wrong (?!{_AXIS}|layer"
    r"|norm)[a-z]|threads\b|weights?\b|matches\b"
    r"|tf32|(?:bug|issue|mismatch|error) (?:is|was|c[ao]mes?) "
    r"(?:in|with|because of|due to|from|caused by) the "
    r"(?!layer|norm|mean|var|stat|reduc|ax|dim|way|fact|wrong))"
    rf"|(?:instead of|rather than) (?!.{{0,40}}{_EXTENT})"
)
_LAYER_NORM = ("layernorm", "layer norm", "layer_norm", "layer-norm")

DIAGNOSES = (
    Topic(
        Rule(
            "wrong_layernorm_axis",
            None,
            rf"\A(?!.*(?:{_NOT_THE_AXES})).*(?:"
            rf"(?:normali[sz]|layer.?norm|\bmean\b|statistics).{{0,80}}(?:{_OVER}|wrong {_AXIS})"
            rf"|layer.?norm(?: \w+)? {_AXIS}|layer.?norm.{{0,40}}{_AXIS} (?:instead of|rather than)"
            rf"|wrong {_AXIS}.{{0,40}}layer.?norm"
            rf"|(?:reduc\w+|variance).{{0,40}}{_OVER} (?:only )?(?:the )?(?:last|channel|each)"
            r"|normali[sz]ing (?:each|only)"
            rf"|wrong normali[sz]\w+.(?:{_AXIS}|shape))",
        ),
        _LAYER_NORM,
    ),
    Topic(
        Rule(
            "wrong_reduction_axis",
            None,
            rf"\b(?:reduc\w+|softmax|sum\w*|mean|max|averag\w+|normali[sz]\w+)\b.{{0,60}}"
            rf"(?:wrong {_AXIS}|{_OVER} (?:the )?(?:\w+ )?(?:{_AXIS}|rows|columns)\b.{{0,30}}"
            rf"(?:instead of|rather than|, not) (?:the |only )?(?:{_OVER}|{_AXIS}|rows|columns"
            r"|-?\d|first|last|batch|channel))",
        )
    ),
    Topic(
        Rule(
            "activation_approximation",
            None,
            r"(?:us(?:ed|ing|es)|my|the) (?:\w+ ){0,2}(?:tanh[- ](?:\w+ )?(?:approx|gelu)"
            r"|gelu approx|approximate gelu).{0,80}\b(?:exact|erf)",
        ),
        ("gelu",),
    ),
    Topic(
        Rule(
            "wrong_constant",
            None,
            r"wrong (?:eps(?:ilon)?|dilation|scal(?:e|ing) factor|constant)"
            r"|\b(?:eps(?:ilon)?|dilation|(?:un)?biased variance)\b.{0,40}(?:(?:instead of"
            r"|rather than) .{0,30}(?:\d|biased|ref)|but (?:the ref|py))"
            r"|(?:forgot|ignored) (?:\w+ ){0,4}(?:dilation|eps)",
        )
    ),
    Topic(
        Rule(
            "ignored_parameter",
            None,
            r"(?:forgot(?: to (?:add|apply|include|pass))?|never (?:add|appl|pass)\w*|ignor\w+"
            r"|(?:not|n't) (?:add|apply|pass)(?:ing)?) (?:the )?(?:\w+ )?(?:bias|affine|gamma"
            r"|beta)\b",
        )
    ),
    Topic(
        Rule(
            "wrong_layout",
            None,
            r"forgot (?:to|the) transpose|(?:input|tensor|weight|\bx)s? (?:is|was|are|were)"
            r"(?: not |n't | non-)contiguous|wrong (?:memory )?(?:layout|strides?)"
            r"|assumed (?:\w+ ){1,4}contiguous\W+but|\[in\w*, ?out\w*\].{0,60}\[out\w*, ?in"
            r"|\bi .{0,40}(?:row|column)-major.{0,60}(?:instead of|rather than|but).{0,60}-major",
        )
    ),
    Topic(
        Rule(
            "data_race",
            None,
            r"\b(?:a|the) (?:data race|race condition)|(?:missing"
            r"|forgot) (?:\w+ ){0,2}__syncthreads",
        )
    ),
    Topic(
        Rule(
            "unwritten_output",
            None,
            r"forgot to (?:zero|initiali[sz]e)|(?:output|accumulator|buffer|element)\w* (?:\w+ )?"
            r"(?:is|was|are|were) (?:never written|(?:never |not |un)initiali[sz]ed|(?:never"
            r"|not) zeroed)",
        )
    ),
    Topic(
        Rule(
            "out_of_bounds",
            None,
            r"(?:read|writ|wrote|access|index)\w* (?:\w+ )?(?:out.of.bounds|past the end)"
            r"|out.of.bounds (?:read|write|access)|(?:missing|forgot) (?:the |a )?bounds check",
        )
    ),
    Topic(
        Rule(
            "reduced_precision",
            None,
            r"accumulat\w+ (?:\w+ ){0,2}in (?:fp16|half|bf16|float16|bfloat16)",
        )
    ),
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
