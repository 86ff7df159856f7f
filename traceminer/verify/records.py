"""A job with what it is about, and its verdict. Bundles carry this module, so it stays light."""

from __future__ import annotations

import json
import math
import uuid
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from traceminer.core.model import NATIVE_SUFFIXES, content_id
from traceminer.worker.job import Job, Result


@dataclass(frozen=True, slots=True)
class JobIdentity:
    """Which kernel, problem and settings a verdict is about. These tie it to logged attempts."""

    kernel_id: str
    job_key: str
    protocol: str
    command: str
    reference_id: str | None = None
    reference_match: str | None = None
    logged_precision: str | None = None
    logged_tolerance: float | None = None
    note: str | None = None  # why there is no reference, or no source


@dataclass(frozen=True, slots=True)
class Target:
    """A job to run. It has none when the log does not hold a kernel that can be run."""

    subject: JobIdentity
    job: Job | None

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Target:
        data = json.loads(text)
        job = Job.from_dict(data["job"]) if data["job"] else None
        return cls(_known(JobIdentity, data["subject"]), job)


@dataclass(slots=True)
class Verification:
    """One re-run of a kernel against a problem."""

    verification_id: str
    subject: JobIdentity
    result: Result
    verified_at: str
    settings: dict[str, Any] = field(default_factory=dict)
    signature: str | None = None
    reused: bool = False

    @classmethod
    def of(cls, target: Target, result: Result) -> Verification:
        """A new record of `result`. It also adjusts `result.reason` for display."""
        subject = target.subject
        if subject.note and result.verdict == "inconclusive":
            result.reason = f"{result.reason} {subject.note}".strip()
        if result.harness_gap:  # it is always shown after the reason
            result.reason = result.reason.removesuffix(result.harness_gap).rstrip()
        # An inconclusive try is tried again by every run, and then replaces itself.
        settled = result.verdict != "inconclusive" or result.unstable
        unique = uuid.uuid4().hex if settled else environment_key(result.environment)
        now = datetime.now(UTC).replace(tzinfo=None).isoformat()
        settings = asdict(target.job.settings) if target.job else {}
        return cls(content_id(subject.job_key, unique), subject, result, now, settings)

    @property
    def headline(self) -> str:
        """Such as `incorrect / wrong_constant / epsilon`."""
        result = self.result
        return " / ".join(
            dict.fromkeys(filter(None, [result.verdict, result.category, result.cause]))
        )

    def as_dict(self) -> dict[str, Any]:
        """One flat object, as `verify --json` prints it and a results file holds it."""
        row = {
            "kernel_id": self.subject.kernel_id,
            **asdict(self.result),
            **asdict(self.subject),
            "verification_id": self.verification_id,
            "verified_at": self.verified_at,
            "settings": self.settings,
            "signature": self.signature,
            "environment_key": environment_key(self.result.environment),
            "reused": self.reused,
        }
        return {key: _plain(value) for key, value in row.items()}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Verification:
        return cls(
            row["verification_id"],
            _known(JobIdentity, row),
            _known(Result, row),
            row["verified_at"],
            row["settings"],
            row["signature"],
        )


def job_key(job: Job | None, *context: object) -> str:
    """A hash of the job and its context, under which a verdict is looked up for reuse."""
    return content_id(json.dumps([job and asdict(job), *context], sort_keys=True))


def missing_reference(why: str | None) -> str:
    """The note for a job that has no reference."""
    sentence = f"{why[:1].upper()}{why[1:].rstrip('.')}. " if why else ""
    return f"{sentence}Supply the problem with --reference FILE or --problems DIR."


def not_python(path: str) -> str | None:
    """The note for a file that can't be run by itself, or None for Python."""
    if PurePath(path).suffix.lower() in NATIVE_SUFFIXES:
        return f"{path} is not Python. Give a Python file that builds it, or a solution's JSON."
    return None


def environment_key(environment: dict[str, str]) -> str:
    return content_id(json.dumps(environment, sort_keys=True))


def _known(kind: Any, data: dict[str, Any]) -> Any:
    """Build the dataclass `kind`, ignoring unknown keys that another release may write."""
    return kind(**{spec.name: data[spec.name] for spec in fields(kind) if spec.name in data})


def _plain(value: Any) -> Any:
    """`value` without what JSON or DuckDB refuses: NaN, infinities and lone surrogates."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
