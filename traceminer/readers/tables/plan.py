"""Decide how to read one table, or say why that takes a mapping."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from traceminer.readers.formats.messages import is_message
from traceminer.readers.tables import contents
from traceminer.readers.tables.fields import OF_AN_ATTEMPT, OF_THE_FILE, OF_THE_ROW, Fields
from traceminer.readers.tables.paths import Expression, Row, descend, parts_of
from traceminer.readers.tables.recognition import Columns, first_records, recognise, row_paths

Expressions = dict[str, Expression]
Doubts = dict[str, list[str]]  # the rival fields of each meaning

SAMPLE_ROWS = 1000
_SHARED = ("problem", "problem_name", "level", "model", "run", "dataset", "reference", "backend",
           "precision", "hardware")  # fmt: skip
_SHOWN = ("problem", "model", "kernel", "kernel_file", "response", "messages", "correct")
_OWN_IDS = ("transcript_id", "kernel_id", "reference_id")
_CHECKED = re.compile(r"(?i)correct|pass|verdict|outcome|eval|test|check")
_MAX_LISTED = 480  # characters of field names in a message


@dataclass
class Plan:
    """How to read a table. With a `complaint`, it can't be read as it is."""

    rows: tuple[str, ...] = ()
    row: Expressions = field(default_factory=dict)
    turn: Expressions = field(default_factory=dict)  # applied to each item of the row's `turns`
    steps: list[Expressions] = field(default_factory=list)  # turns that are fields of the row
    complaint: str | None = None
    is_results: bool = False  # it has verdicts or kernels, whether or not it can be read

    def has(self, *meanings: str) -> bool:
        """Whether any of these meanings is mapped to a field, of the row or of its turns."""
        parts = (self.row, self.turn, *self.steps)
        return any(meaning in part for meaning in meanings for part in parts)

    def describe(self) -> str:
        """The main fields that were chosen, written as `--field` options."""
        turns = self.row["turns"].text if "turns" in self.row else ""
        chosen = {"rows": ".".join(self.rows), "turns": turns}
        for name in _SHOWN:
            texts = (part[name].text for part in (self.turn, self.row) if name in part)
            chosen[name] = " | ".join(dict.fromkeys(texts))
        return _options({name: text for name, text in chosen.items() if text})


def make_plan(records: Sequence[Row], given: Fields) -> Plan:
    """Plan from the user's mapping and the usual field names. `records` are the file's first."""
    is_conversation = any(is_message(record.fields) for record in records)
    if not records or (not given and (is_conversation or _is_our_export(records[0]))):
        return Plan(complaint="a table with no results in it")
    places = [parts_of(given["rows"])] if "rows" in given else []
    places = places or list(row_paths([record.fields for record in records]))
    places = places or [first_records(records[0].fields)]
    plan = Plan(rows=places[0])
    rows = [row for record in records for row in descend(record, plan.rows)][:SAMPLE_ROWS]
    if not rows:
        listed = _listed(Columns.of([record.fields for record in records]))
        return Plan(complaint=f"--field rows={given.get('rows')} finds no records. {listed}")
    columns = Columns.of([row.fields for row in rows])
    given = _with_turns(given)
    doubts = _complete(plan.row, columns, [m for m in OF_THE_ROW if m not in given])
    outer = Columns.of([row.outer for row in rows])
    _complete(plan.row, outer, [m for m in _SHARED if m not in {*given, *plan.row}])
    _use_keys(plan, rows, given)
    if given.get("turns"):
        plan.row["turns"] = Expression(given["turns"])
    turns = [turn for row in rows for turn in turns_of(row, plan)][:SAMPLE_ROWS]
    unmapped = [meaning for meaning in OF_AN_ATTEMPT if meaning not in given]
    if "kernel_file" in given and "kernel" in unmapped:
        unmapped.remove("kernel")
    missing = _apply(plan, given, rows, turns)
    for step in plan.steps:
        _complete_beside_verdict(step, rows, unmapped)
    if not plan.steps:
        doubts |= _complete(plan.row, columns, unmapped)
        found = _complete(plan.turn, Columns.of([turn.fields for turn in turns]), unmapped)
        prefix = plan.row["turns"].text if found else ""
        doubts |= {name: [f"{prefix}.*.{p}" for p in paths] for name, paths in found.items()}
    if "turns" not in given and not {"kernel", "correct", "response"} & {*plan.turn, *doubts}:
        plan.row.pop("turns", None)
        plan.turn.clear()
    if len(places) > 1:
        doubts["rows"] = [".".join(place) for place in places]
    trouble = _judge(plan, columns, rows, turns, doubts)
    if missing:
        plan.is_results |= len(missing) < len(given)  # some of the mapping fits, so it is meant
        plan.complaint = f"no row has --field {', '.join(missing)}. {_listed(columns)}"
    elif trouble and (doubts or not given):
        why, to_try = trouble
        plan.complaint = f"it looks like results, but {why}. Try `{_options(to_try)}`. "
        plan.complaint += _listed(columns)
    return plan


def turns_of(row: Row, plan: Plan) -> list[Row]:
    """The records in a row's list of turns; empty if it has none."""
    paths = plan.row["turns"].paths if "turns" in plan.row else ()
    found = ([Row(turn.fields) for turn in descend(row, (*path, "*"))] for path in paths)
    return next(filter(None, found), [])


def _complete(known: Expressions, columns: Columns, wanted: list[str]) -> Doubts:
    """Add the meanings that the usual names give, and return those in doubt."""
    found = recognise(columns, wanted)
    known.update((meaning, Expression(text)) for meaning, text in found.fields.items())
    return found.doubts


def _complete_beside_verdict(step: Expressions, rows: Sequence[Row], wanted: list[str]) -> None:
    """Add the usual names from the record that holds a turn's verdict, as in `before.error`."""
    paths = step["correct"].paths if "correct" in step else []
    if holder := paths[0][:-1] if paths else None:
        records = [part.fields for row in rows for part in descend(row, holder)]
        for meaning, text in recognise(Columns.of(records), wanted).fields.items():
            inside = (".".join((*holder, path)) for path in text.split(" | "))
            step[meaning] = Expression(" | ".join(inside))


def _use_keys(plan: Plan, rows: Sequence[Row], given: Fields) -> None:
    """Map the keys under which records are nested to their level, their problem or a tag."""
    keys = [name for name in rows[0].outer if name.startswith("@")]
    for key in keys:
        levels = all(re.fullmatch(r"(?i)level\W?_?\d+", str(row.outer.get(key))) for row in rows)
        if levels or (key == "@1" and plan.rows[0].lower() == "levels"):
            meaning = "level"
        elif key == keys[-1] and "problem" not in plan.row:
            meaning = "problem"
        else:
            meaning = f"tags.key{key[1:]}"
        if meaning not in given:
            plan.row.setdefault(meaning, Expression(key))


def _with_turns(given: Fields) -> Fields:
    """Expand the shorthand `kernel=turns.*.code` into `turns=turns` and `kernel=code`."""
    turns = parts_of(given.get("turns", ""))
    for text in filter(None, map(given.get, ("kernel", "response", "correct"))):
        if not turns and "*" in (parts := parts_of(text)):
            turns = parts[: parts.index("*")]
    if not turns:
        return given
    prefix = re.compile(rf"{re.escape('.'.join(turns))}(?:\.\*|\[\*?\])\.")
    return {name: prefix.sub("", text) for name, text in given.items()} | {"turns": ".".join(turns)}


def _apply(plan: Plan, given: Fields, rows: Sequence[Row], turns: Sequence[Row]) -> list[str]:
    """Add the user's mapping to the plan. Returns the parts of it that match nothing."""
    missing = []
    known = Columns.of([row.fields for row in (*rows[:50], *turns[:50])]).paths
    for meaning, text in given.items():
        if meaning in OF_THE_FILE or not text:
            continue
        if meaning == "kernel_file":
            (plan.turn if turns else plan.row)[meaning] = Expression(f"'{text}'")
            continue
        is_list = meaning in OF_AN_ATTEMPT and "," in text and not text.startswith("'")
        for position, part in enumerate(text.split(",") if is_list else [text]):
            expression = Expression(part)
            in_rows = any(map(expression.all, rows))
            in_turns = meaning in OF_AN_ATTEMPT and any(map(expression.all, turns))
            if is_list:
                plan.steps += [{} for _ in range(position + 1 - len(plan.steps))]
                plan.steps[position][meaning] = expression
            elif in_rows or not in_turns:
                plan.row[meaning] = expression
            if in_turns:
                plan.turn[meaning] = expression
            is_empty_column = any(".".join(path) in known for path in expression.paths)
            if not (in_rows or in_turns or is_empty_column):
                missing.append(f"{meaning}={part.strip()}")
    return missing


def _judge(
    plan: Plan, columns: Columns, rows: Sequence[Row], turns: Sequence[Row], doubts: Doubts
) -> tuple[str, Fields] | None:
    """Why the usual names are not enough to read the table, and a mapping to try."""
    verdicts = plan.has("correct", "compiled", "workloads") or "correct" in doubts
    responses = (
        str(part["response"](row))
        for part, sample in ((plan.row, rows), (plan.turn, turns))
        if "response" in part
        for row in sample
    )
    kernels = plan.has("kernel", "kernel_file") or any(map(contents.is_gpu_code, responses))
    code = [] if kernels else _unread_code(columns, plan)
    named = plan.has("problem", "reference", "prompt")
    plan.is_results = kernels or "kernel" in doubts or (verdicts and (named or bool(code)))
    if doubts:
        why = "; ".join(f"{name} may be {' or '.join(paths[:4])}" for name, paths in doubts.items())
        pairs = len(doubts.get("kernel", ())) == len(doubts.get("correct", ())) > 1
        return why, {name: ",".join(paths) if pairs else paths[0] for name, paths in doubts.items()}
    if vague := _vague_verdict(plan, rows, turns):
        return f"{vague} may only say that a request went through", {"correct": vague}
    if (verdicts and kernels) or (plan.has("messages") and (verdicts or plan.has("reward"))):
        return None
    if kernels and (unread := _possible_verdicts(columns)):
        return "no field is known to hold the verdict", {"correct": unread[0]}
    if kernels:
        return None if named else ("no field is known to name the problem", {"problem": "FIELD"})
    if verdicts and named and len(rows) > 1 and not code:
        problem = plan.row["problem"].text if "problem" in plan.row else ""
        if re.search(r"(?i)problem|task", problem) or plan.has("model", "level", "speedup"):
            return None
        correct = plan.row["correct"].text if "correct" in plan.row else "FIELD"
        return "its rows may be tests and not attempts", {"correct": correct}
    to_try = {"kernel": code[0]} if code else {"kernel_file": "*.py"}
    return "no field is known to hold the kernel", to_try


def _vague_verdict(plan: Plan, rows: Sequence[Row], turns: Sequence[Row]) -> str | None:
    """A verdict such as `status: success`, in a table with no other sign of an evaluation."""
    if plan.has("compiled", "runtime_ms", "speedup", "workloads"):
        return None
    for fields, sample in (plan.turn, turns), (plan.row, rows):
        if correct := fields.get("correct"):
            words = {correct.text.rpartition(".")[2], *(str(correct(row)) for row in sample)}
            is_vague = {"success", "succeeded", "ok"} & set(map(contents.word, words))
            return correct.text if is_vague and not _CHECKED.search(correct.text) else None
    return None


def _unread_code(columns: Columns, plan: Plan) -> list[str]:
    """The fields with code in them, other than prompts, references and errors that quote some."""
    known = {".".join(path) for expression in plan.row.values() for path in expression.paths}
    return [
        path
        for path in columns.values
        if path not in known and columns.share(path, contents.is_gpu_code) > 0.3
    ]


def _possible_verdicts(columns: Columns) -> list[str]:
    """Fields that hold both passes and failures under a name that says they are about a check."""
    return [
        path
        for path, values in columns.values.items()
        if re.search(r"(?i)correct|pass|valid|verif|match|success|ok\b|solved|status|result", path)
        and columns.share(path, contents.is_verdict) > 0.9
        and not any(isinstance(value, float) for value in values.values())
    ]


def _is_our_export(record: Row) -> bool:
    """Whether a row has one of traceminer's own ids, and so comes from its export."""
    ids = (str(record.fields.get(name)) for name in _OWN_IDS)
    return any(re.fullmatch(r"[0-9a-f]{16}", found) for found in ids)


def _listed(columns: Columns) -> str:
    """A sentence that lists the table's fields, for an error message."""
    names = ", ".join(sorted(columns.values, key=lambda path: path.count(".")))
    shown = names if len(names) <= _MAX_LISTED else names[:_MAX_LISTED].rpartition(",")[0] + ", …"
    return f"Its fields: {shown}"


def _options(fields: Fields) -> str:
    """A mapping written as `--field` options for the command line."""
    return " ".join(f"--field {shlex.quote(f'{name}={text}')}" for name, text in fields.items())
