"""The scanner that puts a question to a language model."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from traceminer.core.exceptions import TraceminerError
from traceminer.scanners.fitting import Fitted, estimate_tokens, fit
from traceminer.scanners.protocol import Answer, View
from traceminer.scanners.questions import Question

if TYPE_CHECKING:
    from traceminer.scanners.client import Client

_SMALLEST_LOG = 200  # tokens
_MAX_GROUPS = 60


class ModelScanner:
    """A quarter of `context` is kept for the reply, which includes a reasoning model's thoughts."""

    def __init__(self, question: Question, client: Client, context: int) -> None:
        self.question, self.client, self.context = question, client, context
        self.name, self.version = question.name, question.version
        self.per, self.where = question.per, question.where
        self.groups: list[str] = []  # the answers so far, when the model names groups
        if self._tokens_for_log(context) < _SMALLEST_LOG:
            raise TraceminerError(f"A context of {context:,} tokens leaves no room for the log.")

    def prompt(self, view: View, context: int | None = None) -> tuple[list[dict[str, str]], float]:
        """The messages to send, and the share of the view that they hold."""
        log = fit(view, max(self._tokens_for_log(context or self.context), _SMALLEST_LOG))
        return self.question.messages(log, self.groups[:_MAX_GROUPS]), log.shown

    def scan(self, view: View) -> Answer:
        """Ask the model about `view`, halving the context while the server finds it too long."""
        context = self.context
        while True:
            messages, shown = self.prompt(view, context)
            reply = self.client.ask(messages, self.question.schema(), context // 4)
            context //= 2  # the server's context is smaller than stated, or the estimate was low
            if not reply.too_long or self._tokens_for_log(context) < _SMALLEST_LOG:
                break
        answer = Answer(None, error=reply.error) if reply.error else self.question.read(reply.text)
        if answer.error and reply.truncated:
            answer = replace(answer, error=f"the reply ran out of tokens; {answer.error}")
        if self.question.answer == "group" and answer.answer not in (None, *self.groups):
            self.groups.append(str(answer.answer))
        return replace(
            answer,
            shown=shown,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )

    def _tokens_for_log(self, context: int) -> int:
        """The tokens of `context` left for the log, after the reply's quarter and the question."""
        # The prompt around an empty log, with a stand-in as long as the real heading marker.
        frame = self.question.messages(Fitted("", "#" * 9, 0), self.groups[:_MAX_GROUPS])
        return context * 3 // 4 - prompt_tokens(frame)


def prompt_tokens(messages: list[dict[str, str]]) -> int:
    """An estimate of the messages' tokens."""
    return sum(estimate_tokens(message["content"]) for message in messages)
