"""Share out a terminal's screens among the commands that an agent typed into it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from traceminer.readers.agents import shell
from traceminer.readers.agents.step import Step
from traceminer.readers.values import as_dict, text_of

_PROMPT = re.compile(
    r"(?:^(?:\(\S{1,40}\) )?|(?=root@))(?:[\w.-]{1,64}@[\w.-]{1,64}:[^\n#$]{0,200}|bash-[\d.]+)[#$]"
    r"(?: |$)(.*)\n?|^\$(?: |$)(.*)\n?",
    re.M,
)
_TITLE = re.compile(r"(?s).{0,2000}?^(?:New Terminal Output|Current Terminal Screen):\n+", re.M)
_RUNS = re.compile(r"\b(?:python[\d.]*|pytest|nvcc|make|bash)\b|(?:^|[\s;])\./\w")
_KEY = re.compile(r"C-\w|Escape|Enter")
_ECHO_WIDTH = 40  # characters compared; the screen wraps a longer line
_MAX_REPEATS = 8  # of one command among those waiting
_MAX_WAITING = 2000  # lines


@dataclass(slots=True)
class _Line:
    """A line that was typed, and whose echo after a prompt marks where its output starts."""

    step: Step
    text: str


class Terminal:
    """Gives each command the text between its echo and the next prompt, across screens."""

    def __init__(self) -> None:
        self._waiting: list[_Line] = []
        self._running: _Line | None = None
        self._unfinished: Step | None = None  # its line or its here-document is still open

    def type(self, step: Step) -> None:
        """Note a call's keystrokes. Those that continue an open command join that call's."""
        keys = _keystrokes(step)
        step.answer("", None)
        if self._unfinished and keys != "C-c":
            first, keys = self._unfinished, "\n" if keys == "Enter" else keys
            first.arguments = {**first.arguments, "keystrokes": _keystrokes(first) + keys}
            step.arguments, step, keys = {"continued": keys}, first, _keystrokes(first)
            self._waiting = [line for line in self._waiting if line.step is not first]
        elif _KEY.fullmatch(keys) or not keys.strip():
            self._unfinished = None
            return
        self._unfinished = step if len(keys) < 1 << 16 and shell.is_unfinished(keys) else None
        self._waiting += [_Line(step, line.strip()) for line in keys.split("\n") if line.strip()]
        del self._waiting[:-_MAX_WAITING]
        step.running = True

    def show(self, screen: str) -> bool:
        """Divide a screen's text among the typed commands; return whether there were any."""
        title = _TITLE.match(screen)
        pieces = _PROMPT.split(screen[title.end() :] if title else screen)
        echoes = [(a or b or "").strip() for a, b in zip(pieces[1::3], pieces[2::3], strict=True)]
        lines = ([self._running] if self._running else []) + self._waiting
        owners = _owners(echoes, lines)
        first = next((at for at in owners if at is not None), len(lines))
        # Text above the first prompt is from a command whose echo has scrolled away.
        if first and pieces[0].strip() and (not echoes or not echoes[0] or owners[0] is not None):
            earlier = [n for n in range(first) if _RUNS.search(lines[n].text)] or [first - 1]
            first = 1 if self._running and not echoes else earlier[-1] + 1
            self._running = lines[first - 1]
            _add_output(self._running.step, pieces[0])
        else:
            first = bool(self._running)
        for at, echo, output in zip(owners, echoes, pieces[3::3], strict=True):
            if at is not None:
                if (
                    lines[at] is self._running
                    and len(_keystrokes(lines[at].step).splitlines()) == 1
                ):
                    lines[at].step.call.result = ""  # the screen shows its output again
                _add_output(lines[at].step, output)
                self._running, first = lines[at], at + 1
            elif not echo:
                self._running = None
        if echoes and not echoes[-1]:
            first = len(lines)  # the shell is idle, so all that was typed has run
        self._waiting = lines[first:]
        for line in lines[:first]:
            line.step.running = self._running is not None and line.step is self._running.step
        return bool(lines)


def _keystrokes(step: Step) -> str:
    return text_of(as_dict(step.arguments).get("keystrokes"))


def _owners(echoes: list[str], lines: list[_Line]) -> list[int | None]:
    """For each echo, its index in `lines`, or None for an idle prompt or an earlier command."""
    if not echoes or not echoes[-1]:
        return _matched(echoes, lines)
    # The last command is still running, and the same one may be waiting behind it.
    last = echoes[-1][:_ECHO_WIDTH]
    ends = [n + 1 for n, line in enumerate(lines) if line.text[:_ECHO_WIDTH] == last]
    choices = (_matched(echoes, lines[:end]) for end in ends[:_MAX_REPEATS] or [len(lines)])
    return min(choices, key=lambda owners: owners.count(None))


def _matched(echoes: list[str], lines: list[_Line]) -> list[int | None]:
    """Pair echoes with lines from the end, since older commands may still be in view."""
    starts = [line.text[:_ECHO_WIDTH] for line in reversed(lines)]
    owners: list[int | None] = []
    passed = 0
    for echo in reversed(echoes):
        try:
            passed = starts.index(echo[:_ECHO_WIDTH], passed) + 1
            owners.append(len(lines) - passed)
        except ValueError:
            owners.append(None)
    return owners[::-1]


def _add_output(step: Step, text: str) -> None:
    if "<<" in _keystrokes(step):
        text = re.sub(r"^>(?: .*)?$\n?", "", text, flags=re.M)  # the echo of a here-document
    step.call.result = "\n".join(filter(None, (step.call.result, text.rstrip())))
