"""Client for a server that speaks OpenAI's chat completions. Its replies are untrusted."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import one_line
from traceminer.support.masking import MASK, Masker

try:
    import openai
except ImportError:
    raise TraceminerError(
        "Asking a model needs the openai package: pip install 'traceminer[scan]'"
    ) from None

_OPENAI_HOST = "api.openai.com"
_CONNECT_SECONDS = 10
_TOO_LONG = re.compile(r"(?i)context[ _](?:length|size|window)|too (?:long|many tokens)|max\w* len")


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model said, or the `error` that stands in its place."""

    text: str = ""
    error: str | None = None
    too_long: bool = False  # the server refused the prompt for its length
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Client:
    """Raises `TraceminerError` for what would fail every request, such as a wrong key."""

    def __init__(self, llm: str, base_url: str | None, timeout: float) -> None:
        self.llm = llm
        self._url = base_url or os.environ.get("OPENAI_BASE_URL") or f"https://{_OPENAI_HOST}/v1"
        self.host = _host(self._url)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise TraceminerError("OPENAI_API_KEY holds a space or a character that no key has.")
        self._timeout = timeout
        self._answered = False
        self._takes_options: bool | None = None
        self._openai = openai.OpenAI(
            api_key=self._key or "none",  # local servers need none, but the library does
            base_url=self._url,
            timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            # A redirect would send logs to a host that the user was not shown.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def require_key(self) -> None:
        """Raise if the server is OpenAI's own and no key is set."""
        if self.host == _OPENAI_HOST and not self._key:
            raise TraceminerError("Set OPENAI_API_KEY, or name your own server with --base-url.")

    def ask(self, messages: list[dict[str, str]], schema: dict[str, Any], tokens: int) -> Reply:
        """Ask for a reply of at most `tokens` that follows `schema`, if the server takes those."""
        shape = {"name": "answer", "strict": True, "schema": schema}
        options = {
            "response_format": {"type": "json_schema", "json_schema": shape},
            "max_completion_tokens": tokens,
        }
        try:
            if self._takes_options is not False:
                try:
                    reply = self._send(messages, options)
                    self._takes_options = True
                    return reply
                except openai.APIStatusError as error:
                    refused = error.status_code in (400, 422, 500, 501) and not _too_long(error)
                    if self._takes_options or not refused:
                        raise
            reply = self._send(messages, {})
            self._takes_options = bool(self._takes_options)
            return reply
        except openai.APIStatusError as error:
            return self._status_error(error)
        except openai.APIConnectionError as error:
            return self._connection_error(error)

    def _send(self, messages: Any, options: dict[str, Any]) -> Reply:
        create = self._openai.chat.completions.with_raw_response.create
        body = create(model=self.llm, messages=messages, extra_body=options).text
        self._answered = True
        try:
            return _read(json.loads(self._without_key(body)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return Reply(error=f"not a chat completion: {self._safe(body)}")

    def _status_error(self, error: openai.APIStatusError) -> Reply:
        """An HTTP error as a `Reply`. Raises for a bad key, no credit, or a wrong model or URL."""
        status = error.status_code
        said = error.body.get("message") if isinstance(error.body, dict) else None
        cause = f"HTTP {status}: {self._safe(str(said or error.response.text))}"
        if status == 401 or (status == 403 and not self._answered):
            state = "refused the key in OPENAI_API_KEY" if self._key else "wants OPENAI_API_KEY"
            raise TraceminerError(f"{self.host} {state}. {cause}") from None
        if status == 402 or error.code == "insufficient_quota":
            raise TraceminerError(f"The account at {self.host} has no credit. {cause}") from None
        if (status in (404, 405) or status < 400) and not self._answered:
            raise TraceminerError(
                f"{self.host} does not serve {self.llm} at this address. Check --llm, and "
                f"--base-url, which usually ends in /v1. {cause}"
            ) from None
        kind = "rate limit" if status == 429 else "server error"
        return Reply(error=f"{kind}: {cause}", too_long=_too_long(error))

    def _connection_error(self, error: openai.APIConnectionError) -> Reply:
        """A timeout or lost connection as a `Reply`. Raises if the server can't be reached."""
        cause = self._safe(str(error.__cause__ or error))
        # By name, since the HTTP library beneath openai differs between its releases.
        if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            raise TraceminerError(f"Can't reach {self.host}: {cause}") from None
        if isinstance(error, openai.APITimeoutError):
            return Reply(error=f"timeout: no reply in {self._timeout:g} s")
        return Reply(error=f"connection lost: {cause}")

    def _without_key(self, text: str) -> str:
        """Mask the API key, which servers may echo. A short key may be a word, so it stays."""
        return text.replace(self._key, MASK) if len(self._key) >= 8 else text

    def _safe(self, text: str) -> str:
        """The server's text as one short line, with secrets masked."""
        return one_line(Masker().mask(self._without_key(text)[:5000]), 300)


def _host(url: str) -> str:
    """The host and port of `url`, without credentials. Raises unless it is an HTTP(S) URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise TraceminerError("The server's address must be a URL such as http://localhost:8000/v1.")


def _too_long(error: openai.APIStatusError) -> bool:
    """Whether the server refused the prompt for its length."""
    status = error.status_code
    return status == 413 or (status != 429 and bool(_TOO_LONG.search(error.response.text)))


def _read(completion: dict[str, Any]) -> Reply:
    """The text, refusal and token counts of a chat completion."""
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part.get("text", "") for part in text)
    refusal = message.get("refusal") or (ending == "content_filter" and "the provider's filter")
    counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
    prompt, completed = (n if type(n) is int and 0 <= n < 2**40 else None for n in counts)
    return Reply(
        text,
        error=f"refusal: {one_line(str(refusal), 300)}" if refusal else None,
        truncated=ending == "length",
        prompt_tokens=prompt,
        completion_tokens=completed,
    )
