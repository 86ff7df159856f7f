"""Choose the reference that a transcript's kernels should be run against."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePath

from traceminer.core.model import Extraction, Problem, ProblemMatch, Transcript
from traceminer.core.problems import from_text, kernelbench
from traceminer.kernels.signatures import Signature, signature_of

MAX_NAMED = 8  # candidates named in a note


class ProblemLibrary:
    """Problems to match transcripts with. A wrong match is worse than none."""

    def __init__(self, problems: Iterable[Problem] = ()) -> None:
        self._problems = list(problems)
        self._by_number: defaultdict[str | None, list[Problem]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Problem]] = defaultdict(list)
        for problem in self._problems:
            self._by_number[problem.number].append(problem)
            for name in _names(problem):
                self._by_name[name].append(problem)

    def match(self, transcript: Transcript, extraction: Extraction) -> ProblemMatch:
        """From the log, else by level and problem, else by name, else by signature."""
        number, name = _logged_problem(transcript)
        if transcript.reference:
            logged = Problem(
                code=transcript.reference,
                name=transcript.problem_name,
                level=transcript.level,
                number=number,
                variant=transcript.variant,
            )
            return ProblemMatch(logged, "log")
        if not self._problems:
            return ProblemMatch(note="the log holds no reference, and no --problems were given")

        def allowed(problems: Iterable[Problem]) -> list[Problem]:
            return [p for p in problems if not _contradicts(p, transcript, number, name)]

        numbered = self._by_number.get(number, []) if number else []
        placed = [p for p in allowed(numbered) if name or p.level == transcript.level]
        if placed and (name or transcript.level is not None):
            if len(found := _narrowed(placed, transcript, extraction)) == 1:
                return ProblemMatch(found[0], "level_and_problem")
            return _several(found)
        if name and (named := self._named(name, transcript)):
            if len(found := _narrowed(named, transcript, extraction)) == 1:
                return ProblemMatch(found[0], "name")
            return _several(found)

        kernels = _kernel_signatures(extraction)
        fitting = allowed(
            problem
            for problem, signature in (self._signatures if kernels else ())
            if any(kernel.fits(signature) for kernel in kernels)
        )
        if len(found := _distinct(fitting)) == 1:
            return ProblemMatch(found[0], "signature")
        if found:
            return _several(found)
        if rivals := [p for p in numbered if p.level == transcript.level and (name or p.variant)]:
            return ProblemMatch(note=f"the log's name or variant contradicts {_listed(rivals)}")
        return ProblemMatch(note="no problem fits by level and number, by name or by signature")

    def _named(self, name: str, transcript: Transcript) -> list[Problem]:
        """The problems of this name, whatever their number, which changes between releases."""
        named = self._by_name.get(name, [])
        return [problem for problem in named if not _contradicts(problem, transcript, None, name)]

    @cached_property
    def _signatures(self) -> list[tuple[Problem, Signature]]:
        pairs = ((problem, _problem_signature(problem)) for problem in self._problems)
        return [(problem, signature) for problem, signature in pairs if signature]


def _logged_problem(transcript: Transcript) -> tuple[str | None, str]:
    """The problem's number and normalised name, as far as the log gives them."""
    problem = transcript.problem or ""
    if problem.isdecimal():
        name = _plain(transcript.problem_name)
        return problem.lstrip("0") or "0", "" if name.isdecimal() else name
    return None, _plain(transcript.problem_name or problem)


def _plain(name: str | None) -> str:
    """Normalise a name, so that `12_Gemm_ReLU_.py` and `gemm-relu` are equal."""
    stem = (name or "").rpartition("/")[2].removesuffix(".py")
    return re.sub(r"^\d++_|[\W_]", "", stem).lower()


def _names(problem: Problem) -> set[str]:
    """A problem's normalised names: its own, and its folder's if it is a folder."""
    is_folder = problem.path and not PurePath(problem.path).suffix
    return {_plain(problem.name), _plain(problem.path if is_folder else problem.name)}


def _contradicts(problem: Problem, transcript: Transcript, number: str | None, name: str) -> bool:
    """Whether the problem's level, variant, number or name differs from one that the log gives."""
    pairs = [
        (problem.level, transcript.level),
        (problem.variant, transcript.variant),
        (problem.number, number),
    ]
    if name and problem.name and name not in _names(problem):
        return True
    return any(None not in pair and pair[0] != pair[1] for pair in pairs)


def _narrowed(
    problems: list[Problem], transcript: Transcript, extraction: Extraction
) -> list[Problem]:
    """Keep the problems of the logged variant, then those whose signature a kernel fits.

    A filter that would leave none is skipped.
    """
    if transcript.variant:
        problems = [p for p in problems if p.variant == transcript.variant] or problems
    if len(problems := _distinct(problems)) == 1:
        return problems
    kernels = _kernel_signatures(extraction)
    fitting = [
        problem
        for problem in problems
        if (signature := _problem_signature(problem))
        and any(kernel.fits(signature) for kernel in kernels)
    ]
    return fitting or problems


def _problem_signature(problem: Problem) -> Signature | None:
    return signature_of(from_text(problem.code).reference, kernelbench.REFERENCE)


def _kernel_signatures(extraction: Extraction) -> set[Signature]:
    kernels = (version.kernel for version in extraction.versions)
    sources = (kernel.repaired_code or kernel.restored_code for kernel in kernels)
    return {found for code in sources if code and (found := signature_of(code, kernelbench.ENTRY))}


def _distinct(problems: list[Problem]) -> list[Problem]:
    """The first problem of each distinct source."""
    by_code: dict[str, Problem] = {}
    for problem in problems:
        by_code.setdefault(problem.code, problem)
    return list(by_code.values())


def _several(problems: list[Problem]) -> ProblemMatch:
    """No match, with a note that lists the problems that fit."""
    return ProblemMatch(note=f"{len(problems)} problems fit: {_listed(problems)}")


def _listed(problems: list[Problem]) -> str:
    more = f" and {len(problems) - MAX_NAMED} more" if len(problems) > MAX_NAMED else ""
    return ", ".join(_label(problem) for problem in problems[:MAX_NAMED]) + more


def _label(problem: Problem) -> str:
    level = None if problem.level is None else f"level{problem.level}"
    file = PurePath(problem.path).name if problem.path else problem.name
    if problem.path and problem.name and problem.name not in (file or ""):
        file = "/".join(PurePath(problem.path).parts[-2:])
    return "/".join(filter(None, [level, problem.variant, file]))
