import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import truco_lab as tl
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.game.views import COUNTERS
from truco_lab.learning.querying import Coverage

NO_COUNTS = np.zeros((1, 24), np.int16)


def boldest(asked):
    return asked.legal[-1]


@pytest.mark.parametrize(("weight", "gap", "counter_decides"), [(1, 7, True), (40, 26, False)])
def test_the_coverage_trigger(weight, gap, counter_decides):
    """With 4 attributes and 12 counters, 0.98 allows a distance of 0.32: a score 7 away, but not 8."""
    memory = Coverage(PAPER_SIMILARITY if weight == 1 else tl.Similarity({"is_mao": weight}))

    def covers(score=0, counters=NO_COUNTS):
        return memory.covers(
            tl.Hand("4e 5b 6o", "1b 2o 12c", (min(score, 23), score // 24 * (score - 23))).view, counters
        )[0]

    assert not covers()
    memory.add(tl.Hand("4e 5b 6o", "1b 2o 12c").view, NO_COUNTS)
    assert [covers(), covers(gap), covers(gap + 1)] == [True, True, False]
    envido, truco = np.eye(24, dtype=np.int16)[[[0], [12]]]
    assert covers(counters=truco)
    assert covers(counters=envido) != counter_decides


@pytest.fixture(scope="module")
def run(base):
    return tl.learn(base, boldest, 12, seed=1)


def test_the_expert_is_asked_at_opportunities_and_his_answers_are_played(run):
    reviews = run.reviews
    assert len(reviews) > 50
    assert not reviews.p.between(0.5, 0.85).any()
    assert (reviews.answer == reviews.legal.astype(str).str.split().str[-1]).all()
    assert (reviews.changed == (reviews.answer != reviews.proposal)).all()
    assert run.matches[["consultations", "interventions", "cases"]].sum().tolist() == [
        len(reviews),
        reviews.changed.sum(),
        len(run.learned),
    ]


def test_learning_keeps_all_the_learners_decisions_of_a_changed_hand(run):
    own = tl.CaseBase(run.hands, source="expert")
    expected = own[own.cases.hand_id.isin(run.reviews.hand_id[run.reviews.changed])]
    assert (run.learned.records == expected.records).all()


def test_the_trigger_sees_the_counters_that_the_log_gives(base):
    seen = []
    run = tl.learn(base, lambda asked: seen.append(asked.counters.ravel().tolist()), 6, trigger=tl.AtRandom(1))
    logged = tl.replay(run.hands).merge(run.reviews[["hand_id", "step", "question"]])
    counters = np.where(
        logged.question.str.startswith("envido").to_numpy()[:, None],
        logged[list(COUNTERS[:12])],
        logged[list(COUNTERS[12:])],
    )
    assert counters.tolist() == seen
    assert counters.max() > 1


def test_retention_rules(base):
    def keeps(asked):
        return None

    assert len(tl.learn(base, keeps, 3).learned) == 0
    assert len(tl.learn(base, keeps, 3, retention="reviewed_hands").learned) > 20
    run = tl.learn(base, boldest, 3, retention="changed_decisions")
    assert len(run.learned) == (run.reviews.changed & run.reviews.is_case).sum()
    run = tl.learn(base, boldest, 3, retention=lambda reviewed, changed: reviewed & ~changed)
    assert len(run.learned) == (~run.reviews.changed & run.reviews.is_case).sum()


def test_a_budget_and_random_consultation(base):
    run = tl.learn(base, boldest, 12, trigger=tl.AtRandom(0.5), budget=40)
    assert len(run.reviews) == 40
    assert run.reviews.p.between(0.5, 0.85).any()


def test_an_illegal_answer_is_named(base):
    with pytest.raises(ValueError, match=r"answered 'maybe' .* legal: "):
        tl.learn(base, lambda asked: "maybe", 1)


KILLED_RUN = """
import os, truco_lab as tl
asked_so_far = []
def boldest(asked):
    asked_so_far.append(asked)
    return os._exit(9) if len(asked_so_far) > 30 else asked.legal[-1]
tl.learn(tl.CaseBase(tl.simulate_hands(40, seed=1)), boldest, 12, seed=1, journal="answers.jsonl")
"""


@pytest.mark.slow
def test_a_killed_run_resumes_with_no_answer_lost(base, run):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN]).returncode == 9
    with open("answers.jsonl", "a") as journal:
        journal.write('{"match": 3, "ha')
    asked_again = []

    def boldest(asked):
        asked_again.append(asked)
        return asked.legal[-1]

    resumed = tl.learn(base, boldest, 12, seed=1, journal="answers.jsonl")
    assert len(asked_again) == len(run.reviews) - 30
    pd.testing.assert_frame_equal(resumed.reviews, run.reviews)
    assert sum("proposal" in json.loads(line) for line in Path("answers.jsonl").read_text().splitlines()) == len(
        run.reviews
    )


def test_a_journal_refuses_other_settings(base):
    tl.learn(base, boldest, 1, seed=1, journal="answers.jsonl")
    with pytest.raises(ValueError, match="started with seed 1, not 2"):
        tl.learn(base, boldest, 1, seed=2, journal="answers.jsonl")


def test_agents_of_other_rules_are_refused_unless_the_rules_are_chosen(base):
    short = tl.CaseBase(tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, rules=tl.Rules(target=6)).hands)
    standard = tl.CBRAgent(base, "NPS")
    for attempt in (
        lambda: tl.learn(short, standard, 1),
        lambda: tl.learn(short, tl.ScriptedAgent(), 1, agents=[standard]),
        lambda: tl.Match().step(tl.CBRAgent(short, "NPS")),
    ):
        with pytest.raises(ValueError, match="learned under different rules"):
            attempt()
    with pytest.warns(UserWarning, match="different rules"):
        tl.Match(rules=short.rules).step(standard)


def test_each_learner_judges_coverage_by_its_own_similarity(base):
    coarse = tl.CBRAgent(base, "PVS", similarity=tl.Similarity(attributes=lambda scenario: ["is_mao"]))
    fine = tl.CBRAgent(base, "NPS")
    for agents in ({"PVS": coarse, "NPS": fine}, {"NPS": fine, "PVS": tl.MixedAgent(coarse, {})}):
        totals = tl.learn(base, tl.ScriptedAgent(), 24, agents=agents).matches.groupby("policy").sum(numeric_only=True)
        covered = totals.covered / totals.opportunities
        assert covered["PVS"] > 1.5 * covered["NPS"]


def test_a_run_that_never_asks_says_why(base, caplog):
    tl.learn(base, tl.ScriptedAgent(), 1, strategy=lambda batch: -1 - batch.p, budget=5, evenly=True)
    assert "score above 0" in caplog.text


def test_a_journal_that_has_lost_an_answer_is_refused(base):
    tl.learn(base, tl.ScriptedAgent(), 1, journal="answers.jsonl")
    lines = Path("answers.jsonl").read_text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if "proposal" in line))
    Path("answers.jsonl").write_text("".join(lines))
    with pytest.raises(ValueError, match="was a line deleted"):
        tl.learn(base, tl.ScriptedAgent(), 1, journal="answers.jsonl")
