import numpy as np
import pandas as pd
import pytest

from truco_lab.paper.claims import ABOVE_ZERO, DESCRIPTIVE, NO_RISE, at_paper_size, with_verdicts


def test_the_verdict_rule():
    rows = [
        ("A", ABOVE_ZERO, 0.05, 0.08, 0.001, "supported", "supported", "2 of 2"),
        ("A", ABOVE_ZERO, 0.02, 0.04, 0.04, "supported", "supported", "2 of 2"),  # "all" needs no correction
        ("B", ABOVE_ZERO, 0.05, 0.08, 0.001, "supported", "contradicted", "1 of 2"),
        ("B", ABOVE_ZERO, -0.05, -0.02, 0.001, "contradicted", "contradicted", "1 of 2"),
        ("C", NO_RISE, 0.0, 0.009, 0.9, "supported", "supported", "1 of 1"),
        ("C", DESCRIPTIVE, -0.3, -0.2, 0.001, "descriptive", "supported", "1 of 1"),
        ("D", NO_RISE, 0.03, 0.05, 0.01, "contradicted", "contradicted", "0 of 1"),
        ("E", NO_RISE, 0.0, 0.02, 0.9, "inconclusive", "inconclusive", "0 of 2"),
        ("E", NO_RISE, 0.03, 0.05, 0.04, "inconclusive", "inconclusive", "0 of 2"),  # lost to Holm's correction
        ("F", ABOVE_ZERO, -0.02, -0.001, 0.04, "inconclusive", "inconclusive", "0 of 2"),  # likewise
        ("F", ABOVE_ZERO, 0.0, 0.02, 0.9, "inconclusive", "inconclusive", "0 of 2"),
        ("G", DESCRIPTIVE, 0.3, 0.4, 0.001, "descriptive", "descriptive", ""),
    ]
    table = pd.DataFrame([row[:5] for row in rows], columns=["id", "expected", "estimate", "high", "p"])
    judged = with_verdicts(table.assign(reading="y", expert="x", data_high=table.high, data_p=table.p / 10))
    assert list(zip(judged.verdict, judged.claim_verdict, judged.holds, strict=True)) == [row[5:] for row in rows]
    assert judged.data_claim_verdict[judged.id.isin(["E", "F"])].eq("contradicted").all()


def test_studies_of_the_papers_size():
    noise = np.random.default_rng(0).normal(size=(2, 25 * 4000))
    both = at_paper_size("C6", noise)
    one = at_paper_size("C6", noise[:1])
    assert both["points that way"].mean() == pytest.approx(0.25, abs=0.02)
    assert one["significantly"].mean() == pytest.approx(0.025, abs=0.008)
