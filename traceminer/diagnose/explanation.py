"""Give each failure its sentence of explanation, with the line of source where that is known."""

from __future__ import annotations

from traceminer.core.errors.explanations import quoting
from traceminer.core.model import Extraction, Finding
from traceminer.core.source.syntax import source_lines
from traceminer.core.text import one_line
from traceminer.diagnose.ruleset import RuleSet


def explain_failures(failures: list[Finding], extraction: Extraction, rules: RuleSet) -> None:
    sources = {v.kernel.kernel_id: v.kernel.restored_code for v in extraction.versions}
    for failure in failures:
        meaning = rules.categories[failure.category].description
        if failure.basis == "reasoning":
            said = quoting(meaning, "").removesuffix(".")
            failure.explanation = quoting(f"{said}, by the agent's own account", failure.evidence)
        elif failure.basis != "log":  # these rules write their evidence as a sentence
            said = one_line(failure.evidence, 400)
            is_parser_message = failure.cause == "python_syntax"
            failure.explanation = (
                f"The source is not valid Python: {said}" if is_parser_message else said
            )
        elif not failure.explanation:
            failure.explanation = quoting(meaning, failure.evidence)
        elif failure.line and (code := sources.get(failure.kernel_id or "")):
            text = "".join(source_lines(code)[failure.line - 1 : failure.line])
            where = f" (line {failure.line}: `{one_line(text, 100)}`)." if text.strip() else "."
            failure.explanation = failure.explanation.removesuffix(".") + where
