"""What harnesses write around a tool's output: an exit code, a refusal, the mark of a cut."""

from __future__ import annotations

import re

from traceminer.readers.agents.step import Step
from traceminer.readers.values import as_dict, as_int, parse_arguments, text_of

_EXIT_CODE = re.compile(
    r"(?:^Exit [Cc]ode:? |^Process exited with code |<(?:exit_code|returncode)>|^\[exit_code\] "
    r"|^\[(?:The command completed with exit|Command finished with exit|exited with) code )"
    r"(-?\d{1,4})",
    re.M,
)
_CODEX_HEADER = re.compile(
    r"(?:(?:(?:Exit code|Wall time|Process |Chunk ID|Original|Total output|Script ).*\n)+"
    r"Output:\n)"
)
_REFUSED = re.compile(
    r"<tool_use_error>|The user doesn't want to|Permission to use |requires approval"
    r"|requested permissions to|rejected by user|\[Request interrupted|aborted by user"
    r"|cancelled by user|The user rejected permission|action was not executed"
)
_CUT = re.compile(
    r"(?i)</persisted-output>|</elided_chars>|<response clipped>|\.\.\. \[truncated\]"
    r"|(?:\[|\.\.\.|…)[^\n\[…]{0,40}\b(?:truncated|omitted)\b[^\n\]…]{0,60}(?:\]|\.\.\.|…)"
)
_CODE_KEYS = ("exit_code", "return_code", "returncode")
_TEXT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")


def exit_code(result: str | None) -> int | None:
    """The exit code that a harness wrote before or after a command's output."""
    text = result or ""
    if header := _CODEX_HEADER.match(text):
        text = header[0]  # what follows is the program's own
    found = _EXIT_CODE.search(text[:300]) or _EXIT_CODE.search(text[-300:])
    return int(found[1]) if found else None


def was_refused(result: str | None) -> bool:
    """Whether the harness or the user kept the call from running."""
    return bool(_REFUSED.search(result or "", 0, 300))


def after_cut(output: str) -> str:
    """The part of an output after the last place where the harness cut it; all, if it is whole."""
    marked = any(word in output for word in ("runcated", "omitted", "-output>", "elided", "clipp"))
    cuts = [found.end() for found in _CUT.finditer(output)] if marked else []
    return output[cuts[-1] :] if cuts else output


def unwrap(step: Step) -> None:
    """Split a result that has a header, or is JSON, into the command's output and exit code."""
    text = step.call.result or ""
    if step.exit_code is not None or not text:
        return
    header = _CODEX_HEADER.match(text)
    body = text[header.end() :].lstrip("\n") if header else text
    if header and exit_code(header[0]) is not None:
        code = exit_code(header[0])
        step.exited(text if code else text[header.end() :], code)
    elif body.startswith("{"):
        whole = parse_arguments(body)
        pieces = [whole] if isinstance(whole, dict) else map(parse_arguments, body.splitlines())
        _unwrap_records(step, list(pieces))


def _unwrap_records(step: Step, pieces: list[object]) -> None:
    """Set a call's output from JSON records, one for each command. The last exit code counts."""
    texts, code, found = [], None, False
    for piece in pieces:
        record = as_dict(piece)
        status = {**record, **as_dict(record.get("outcome")), **as_dict(record.get("metadata"))}
        key = next((key for key in _CODE_KEYS if key in status), None)
        timed_out = status.get("type") == "timeout"
        if not (key or timed_out or "chunk_id" in record) or record.keys().isdisjoint(_TEXT_KEYS):
            texts.append(text_of(piece))
            continue
        found, code = True, -1 if timed_out else as_int(status.get(key or ""))
        if "output_head" in record:
            record["output_head"] = f"{record['output_head']}\n[... truncated ...]"
        texts += [text_of(record.get(name)) for name in _TEXT_KEYS]
        if timed_out:
            texts.append("The command timed out.")
        elif code is None and "session_id" in record:
            texts.insert(0, f"Process running with session ID {record['session_id']}")
    if found:
        step.exited(text_of(texts), code)
