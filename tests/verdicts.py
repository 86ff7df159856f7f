"""Store chosen verdicts through the same path that real ones take."""

from tests.commands import rows
from traceminer import Verification, VerifyOptions
from traceminer.core.model import content_id
from traceminer.verify import campaign, journal
from traceminer.verify.targets import Choice
from traceminer.worker.job import Result


def record(db, code, verdict, category=None, *, protocol="strict", where=None, **details):
    choice = Choice(where=where) if where else Choice([content_id(code)])
    plan = campaign.plan(db.path, choice, VerifyOptions(protocol=protocol))
    details.setdefault("built", verdict not in ("compile_error", "inconclusive"))
    result = Result(verdict, category, reason="Found by experiment.", **details)
    journal.write(db.path, Verification.of(plan.targets[0], result))
    journal.flush(db.path)


def outcomes(db):
    """What must be the same wherever the kernels ran."""
    sql = """SELECT kernel_id, protocol, verdict, category, cause, repaired_verdict, built, reason,
        reference_id, job_key FROM verifications ORDER BY ALL"""
    return rows(db, sql), rows(db, "SELECT call_id, agreement FROM audits ORDER BY ALL")
