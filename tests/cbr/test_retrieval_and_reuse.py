"""The compiled retrieval and reuse, against a plain pandas version in exact fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, log_of, mostly_slow, views_from

import truco_lab as tl
from truco_lab.game.questions import ANSWER_WORDS
from truco_lab.game.words import readable

HAND = tl.Hand("3c 4c 12o", "1e 5b 6b")


def spans_for(query):
    """The table of attributes, written out again. A span of 1 is equality."""
    if query.question.startswith("envido"):
        spans = {"is_mao": 1, "envido": 38, "score": 24, "opponent_score": 24}
        return spans | {"envido_calls": 1} if query.question == "envido_reply" else spans
    spans = {"is_mao": 1, "high": 52, "middle": 52, "low": 52}
    for trick in (1, 2, 3):
        if query.table >= 2 * trick - 1:
            spans |= {f"own_{trick}": 52, f"opponent_{trick}": 52}
        if query.table >= 2 * trick:
            spans |= {f"winner_{trick}": 1} | ({f"rank_{trick}": 1} if query.question == "card" else {})
    return spans if query.question == "card" else spans | {"score": 24, "opponent_score": 24, "truco_level": 1}


def plain_retrieval(cases, query, min_cases, spans=None, weights=None):
    cases = cases[[*spans_for(query), "scenario", "answer", "won", "points", *cases.filter(["cluster"])]]
    cases = cases[(cases.scenario == query.scenario) & cases.answer.isin(set(query.legal.split()) - {"face_down"})]
    spans = {name: (spans or {}).get(name, span) for name, span in spans_for(query).items()}
    weights = {name: (weights or {}).get(name, 1) for name in spans}
    scale = 2 * 5928  # a common multiple of the spans and of the weights' denominators
    total = 0
    for name, span in spans.items():
        gap = 1 * (cases[name] != query[name]) if span == 1 else (cases[name] - query[name]).abs()
        total = total + int(weights[name] * scale) // span * (span - gap.astype(np.int64))
    for percent in range(98, -1, -2):
        found = cases[100 * total >= percent * int(sum(weights.values()) * scale)]
        if len(found) >= min_cases:
            break
    return found


def plain_vote(cases, by, criterion):
    def rank(item):
        label, group = item
        wins = group.won.mask(group.answer == "refuse", 0.5).sum()
        sums = {"PV": Fraction(float(wins)), "NP": int(group.points.sum()), "majority": len(group) ** 2}
        return -Fraction(sums[criterion], len(group)), -len(group), group.answer.cat.codes.min(), str(label).zfill(9)

    return min(cases.groupby(by, observed=True), key=rank)


def voted(views):
    queries = readable(views)
    is_routine = queries.legal.str.contains("flor") | queries.scenario.isin(
        ["card/4", "card/5", "showdown", "flor_reply"]
    )
    return views[~is_routine], queries[~is_routine]


@pytest.mark.parametrize(
    ("policy", "min_cases"),
    [
        pytest.param(("PV", "PV"), 5, marks=pytest.mark.slow),
        (("PV", "NP"), 1),
        pytest.param((None, "NP"), 5, marks=pytest.mark.slow),
        pytest.param((None, "PV"), 30, marks=pytest.mark.slow),
        pytest.param(("majority", "NP"), 5, marks=pytest.mark.slow),
        pytest.param(("NP", "majority"), 12, marks=pytest.mark.slow),
    ],
)
def test_retrieval_and_reuse_agree_with_plain_pandas(base, policy, min_cases):
    agent = tl.CBRAgent(base, tl.Policy(*policy), min_cases=min_cases)
    cases, (views, queries) = base.cases.assign(cluster=agent.clusters), voted(views_from(base, 4, seed=min_cases))
    answers = agent.answer(views, np.random.default_rng(0))
    neighbours = agent.neighbours(views)
    assert len(views) > 100
    for i, (_, query) in enumerate(queries.iterrows()):
        found = plain_retrieval(cases, query, min_cases)
        assert sorted(neighbours.case[neighbours.decision == i]) == list(found.index)
        if len(found):
            chosen = plain_vote(found, "cluster", policy[0])[1] if policy[0] else found
            assert ANSWER_WORDS[answers[i]] == plain_vote(chosen, "answer", policy[1])[0]


@pytest.mark.parametrize("measure", mostly_slow(zip([tl.Interval(1), lambda a, b: a == b]), 2), ids=["built in", "own"])
def test_own_weights_and_measures_agree_with_plain_pandas(base, measure):
    weights = {"high": 2.5, "score": 0, "envido": 40}
    agent = tl.CBRAgent(base, "NPS", similarity=tl.Similarity(weights, {"envido": measure}))
    cases, (views, queries) = base.cases, voted(views_from(base, 4))
    neighbours = agent.neighbours(views)
    for i, (_, query) in enumerate(queries.iterrows()):
        found = plain_retrieval(cases, query, 5, {"envido": 1}, weights)
        assert sorted(neighbours.case[neighbours.decision == i]) == list(found.index)


def test_a_case_exactly_on_the_threshold_is_retrieved():
    # Four attributes, and one differs by half its range: the similarity is 7/8 exactly.
    base = tl.CaseBase(
        log_of(*[("3c 4c 12o", "1e 5b 6b", "envido refuse deck")] * 3, mao_score=[0, 12, 13], pe_score=0)
    )
    step = tl.CBRAgent(base, "NPS", threshold=0.875, min_cases=1).explain(HAND).steps[0]
    assert step.similarities["similarity"].tolist() == [1, 0.875]


def test_the_named_policies(base):
    views = views_from(base)
    for name, criteria in zip(POLICIES, [(None, "NP"), (None, "PV"), ("PV", "PV"), ("PV", "NP")], strict=True):
        named, spelled = (tl.CBRAgent(base, policy).answer(views, None) for policy in (name, tl.Policy(*criteria)))
        assert (named == spelled).all()


def test_a_lottery_draws_in_proportion_to_the_cases():
    actions = ["envido refuse deck"] * 3 + ["deck"]
    agent = tl.CBRAgent(
        tl.CaseBase(log_of(*[("3c 4c 12o", "1e 5b 6b", a) for a in actions])), tl.Policy(None, "lottery")
    )
    answers = agent.answer(np.repeat(HAND.view, 4000), np.random.default_rng(0))
    assert (answers == tl.Answer.ENVIDO).mean() == pytest.approx(0.75, abs=0.03)


def test_without_cases_it_passes_refuses_and_plays_low(base):
    agent = tl.CBRAgent(base[:0])
    assert [agent.choose(hand) for hand in (HAND, HAND.play("truco"), HAND.play("envido"))] == [
        "4c",
        "refuse",
        "refuse",
    ]


def test_routine_answers_need_no_vote(base):
    agent = tl.CBRAgent(base)
    assert agent.choose(tl.Hand("1o 2o 4o", "1e 5b 6b")) == "flor"
    assert agent.choose(tl.Hand("1o 2o 4o", "5c 6c 7c").play("flor")) == "flor"
    assert agent.choose(HAND.play("envido", "accept")) == "show"
    assert agent.choose(tl.Hand("1e 5b 6b", "3c 4c 12o").play("envido", "accept")) == "hide"


@pytest.mark.parametrize("policy", ["PVCNPS", tl.Policy("lottery", "lottery")])
def test_an_explanation_shows_the_votes_behind_the_choice(base, policy):
    why = tl.CBRAgent(base, policy, seed=3).explain(HAND)
    assert why.action == tl.CBRAgent(base, policy, seed=3).choose(HAND)
    for step in why.steps:
        assert step.answer_vote["chosen"].idxmax() == step.answer
        assert step.cluster_vote["count"].sum() == len(step.cases) >= 5
        assert step.similarities["similarity"].min() >= step.threshold - 1e-9
        np.testing.assert_allclose(step.similarities.iloc[:, 1:].mean(axis=1), step.similarities["similarity"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda base: tl.CBRAgent(base, "PVX"), "choose from NPS"),
        (lambda base: tl.CBRAgent(base, min_cases=0), "min_cases"),
        (lambda base: tl.CBRAgent(pd.DataFrame()), "must be a CaseBase"),
        (lambda base: tl.Similarity({"hihg": 2}), "hihg is no attribute"),
        (lambda base: tl.Similarity(attributes=lambda scenario: ["won"]), "a view has no won"),
        (
            lambda base: tl.CBRAgent(base, similarity=tl.Similarity(measures={"low": lambda a, b: a - b})).prepare(),
            "between 0 and 1",
        ),
        (lambda base: tl.CBRAgent(base, tl.Policy(None, lambda tally, rng: [1, 2, 3] * 9)).choose(HAND), "one number"),
    ],
)
def test_bad_settings_are_named(base, make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(base)


@pytest.mark.parametrize(("refusal", "expected"), [(0, "accept"), (0.3, "accept"), (0.5, "refuse")])
def test_a_refusal_counts_as_its_share_of_a_win(base, refusal, expected):
    hand = HAND.play("envido")
    like = base.cases.query("scenario == 'envido_reply/envido'").iloc[[0] * 5]
    outcomes = {"answer": ["accept"] * 3 + ["refuse"] * 2, "won": [1.0, 0, 0, 0, 0], "points": [2, -2, -2, -1, -1]}
    cases = tl.CaseBase(like.assign(**outcomes))
    agent = tl.CBRAgent(cases, "PVS", refusal=refusal)
    assert agent.choose(hand) == expected
    assert agent.votes(hand).set_index("answer").wins.to_dict() == {"accept": 1, "refuse": 2 * refusal}
    assert (f"a refusal counts as {refusal}" in repr(agent.explain(hand))) == bool(refusal)
    assert tl.CBRAgent(cases, "NPS", refusal=refusal).choose(hand) == "accept"


def test_by_default_a_refusal_is_half_a_win_for_every_criterion(base):
    def own(tally, rng):
        return tally.wins / tally.count

    def answers(policy, **options):
        return tl.CBRAgent(base, policy, **options).answer(views, None).tolist()

    views = views_from(base)
    assert answers("PVS") == answers("PVS", refusal=0.5) != answers("PVS", refusal=0)
    assert answers(tl.Policy(None, own)) == answers("PVS")


def test_a_refusal_counts_for_clusters_too(base):
    views, agent = views_from(base), tl.CBRAgent(base, "PVCS", refusal=0.5)
    found = agent.neighbours(views)
    assert found.counted.tolist() == np.where(found.answer == "refuse", 0.5, found.won).tolist()
    votes = agent.votes(views).query("stage == 'cluster'").set_index(["decision", "cluster"])
    assert votes.merit.to_dict() == pytest.approx(found.groupby(["decision", "cluster"]).counted.mean().to_dict())
    with pytest.raises(ValueError, match="from 0 to 1"):
        tl.CBRAgent(base, refusal=2)
