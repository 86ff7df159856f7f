"""Run a planned scan: several questions at once, within a budget, keeping every answer."""

from __future__ import annotations

import logging
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted, one_line
from traceminer.scanners import grounding, journal
from traceminer.scanners.planning import ScanPlan, Task
from traceminer.scanners.protocol import Answer
from traceminer.scanners.questions import spelled
from traceminer.store import scans
from traceminer.store.database import DatabaseBusyError, connect
from traceminer.store.scans import Row
from traceminer.support.progress import Progress

log = logging.getLogger(__name__)

_CONCURRENCY = 4
_EXPECTED_REPLY = 300  # tokens, until the server has counted them
_FLUSH_SECONDS = 30


@dataclass(slots=True)
class Spent:
    """How many questions were asked, and their tokens: the server's count, or else an estimate."""

    asked: int = 0
    tokens: int = 0


def run(plan: ScanPlan, progress: Progress) -> Spent:
    """Ask the plan's questions and store the answers. An error loses none that has arrived."""
    try:
        spent = _ask_all(plan, progress)
    except BaseException:
        with suppress(DatabaseBusyError):  # the next scan stores them
            journal.flush(plan.db, wait=2)
            journal.tidy(plan.db)
        raise
    journal.flush(plan.db)
    journal.tidy(plan.db)
    if plan.keys:
        with connect(plan.db, write=True) as connection:
            scans.reuse(connection, plan.scanner.name, plan.keys)
    if spent.asked < plan.requests:
        left = counted(plan.requests - spent.asked, plan.scanner.per)
        log.warning("The budget left %s unasked. Another scan carries on from here.", left)
    return spent


def _ask_all(plan: ScanPlan, progress: Progress) -> Spent:
    """Run the tasks in threads until all are done, the budget is spent or one raises."""
    spent, budget = Spent(), plan.options.budget
    finished: SimpleQueue[tuple[Task, Answer | BaseException]] = SimpleQueue()
    running = 0
    stop: BaseException | None = None
    flushed = time.monotonic()

    def work(task: Task) -> None:
        try:
            answer = _answer(plan, task)
            journal.write(plan.db, _row(plan, task, answer))
            finished.put((task, answer))
        except BaseException as error:
            finished.put((task, error))

    def collect() -> None:
        """Wait for one task, count its tokens, and now and then store the waiting answers."""
        nonlocal running, stop, flushed
        task, outcome = finished.get()
        running -= 1
        if isinstance(outcome, BaseException):
            stop = stop or outcome
            return
        spent.asked += 1
        spent.tokens += _used(task, outcome) - _reserved(task)
        progress("Scanning", spent.asked, plan.requests)
        if time.monotonic() - flushed > _FLUSH_SECONDS:
            with suppress(DatabaseBusyError):
                journal.flush(plan.db, wait=0)
            flushed = time.monotonic()

    def affordable(task: Task) -> bool:
        return budget is None or spent.tokens + _reserved(task) <= budget

    for task in plan.tasks():
        while running and (running >= _concurrency(plan) or not affordable(task)):
            collect()
        if stop or not affordable(task):
            break
        spent.tokens += _reserved(task)
        running += 1
        # Not a pool: its threads would make Ctrl-C wait for requests that hang.
        threading.Thread(target=work, args=(task,), daemon=True).start()
    while running:
        collect()
    if stop:
        raise stop
    return spent


def _concurrency(plan: ScanPlan) -> int:
    """How many questions to ask at once.

    By default one for a function (maybe not thread-safe) or for groups (named in sequence).
    """
    independent = plan.model and plan.model.question.answer != "group"
    return plan.options.concurrency or (_CONCURRENCY if independent else 1)


def _reserved(task: Task) -> int:
    """The tokens to budget for a task's prompt and reply; 0 for a Python scanner."""
    return task.tokens and task.tokens + _EXPECTED_REPLY


def _used(task: Task, answer: Answer) -> int:
    """The tokens that a task took: the server's count, or else the estimate."""
    if answer.prompt_tokens is None:
        return _reserved(task)
    return answer.prompt_tokens + (answer.completion_tokens or 0)


def _answer(plan: ScanPlan, task: Task) -> Answer:
    """Run the scanner on a task. Any exception but `TraceminerError` becomes the answer's error."""
    try:
        answer = plan.scanner.scan(task.view)
        quotes = [answer.quotes] if isinstance(answer.quotes, str) else answer.quotes
        given = answer.answer
        if given is not None and not (plan.model and plan.model.question.labels):
            given = spelled(given)
        return replace(answer, answer=given, quotes=list(map(str, quotes)))
    except TraceminerError:
        raise
    except Exception as error:
        return Answer(None, error=one_line(f"{type(error).__name__}: {error}", 300))


def _row(plan: ScanPlan, task: Task, answer: Answer) -> Row:
    """The answer as a row to store, with each quote located in the transcript."""
    subject, model = task.subject, plan.model
    places = grounding.locate(answer.quotes, task.view)
    turns = [place and place.turn_index for place in places]
    cited = next((turn for turn in turns if turn is not None), None)
    return {
        "scan_id": str(uuid.uuid4()),
        "transcript_id": subject.transcript_id,
        "scanner": plan.scanner.name,
        "answer": answer.answer,
        "explanation": None if answer.explanation is None else str(answer.explanation),
        "quotes": answer.quotes,
        "grounded": None if answer.answer is None else bool(places) and all(places),
        "error": answer.error,
        "quote_found": [place is not None for place in places],
        "quote_turns": turns,
        "quote_calls": [place and place.call_index for place in places],
        "failure": subject.failure,
        "call_id": subject.call_id,
        "turn_index": subject.turn_index if subject.failure else cited,
        "question": model and model.question.question,
        "llm": plan.llm,
        "scanner_version": plan.scanner.version,
        "context_tokens": model and model.context,
        "shown": answer.shown,
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.completion_tokens,
        "log_size": subject.log_size,
        "answer_key": plan.keys[subject],
        "scanned_at": scans.now().isoformat(),
    }
