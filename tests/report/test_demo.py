"""The verdicts that are shipped with sample_traces/, as `make demo` imports them."""

from tests.commands import ROOT, rows
from tests.report.site import parse, words

SAMPLES = ROOT / "sample_traces"


def test_the_shipped_verdicts_cover_the_samples_and_overturn_their_bad_passes(db, tmp_path):
    db.ingest(SAMPLES, problems=SAMPLES / "problems")
    db.import_results(SAMPLES / "verdicts.jsonl")
    assert rows(db, "SELECT path FROM skipped WHERE kind <> 'unrelated'") == []
    unsettled = """SELECT kernel_id FROM kernel_versions
        ANTI JOIN (FROM reruns WHERE verdict <> 'inconclusive') USING (transcript_id, kernel_id)"""
    assert rows(db, unsettled) == []
    said = words(parse(db.report(tmp_path / "out")).body)
    assert "3 shortcuts, 1 defect. Re-runs have settled 18 of the 18, and overturned 4." in said
