"""Seeing what cases do, and changing an agent's parts."""

import numpy as np
import pandas as pd
import pytest
from helpers import log_of, mostly_slow

import truco_lab as tl
from truco_lab.game.questions import ANSWER_WORDS

HAND = tl.Hand("7o 11e 4b", "3e 12c 6o").play("11e", "6o", "truco")
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def asked(base):
    cases = base.cases
    is_routine = cases.legal.str.contains("flor") | cases.scenario.isin(["card/4", "card/5", "showdown", "flor_reply"])
    return cases[~is_routine].sample(150, random_state=0)


def total(views):
    return views["high"] + views["middle"] + views["low"]


SIMILARITIES = {
    "paper": tl.Similarity(),
    "unknown values": tl.Similarity(attributes=lambda _: ["opponent_envido", "envido"]),
    "derived": tl.Similarity({"p": 2}, {}, lambda _: ["p", "solved_p", "to_beat", "left_1", "lacking", "solved_card"]),
    "own": tl.Similarity({}, {"total": tl.Interval(144), "p": tl.Interval(0.25)}, lambda _: [total, "p"]),
    "own measure": tl.Similarity({}, {"p": lambda a, b: 1 - abs(a - b) / 2}, lambda _: ["p", lambda v: v["low"] / 50]),
}


def plain_neighbours(agent, decision, leave_out_match):
    cases = agent.base.cases
    cases = cases[(cases.scenario == decision.scenario) & cases.answer.isin({*decision.legal.split()} - {"face_down"})]
    cases = cases[cases.match != decision.match] if leave_out_match else cases
    similarity = pd.Series(1 - agent.similarity.distances(decision, cases)[0], cases.index)
    for threshold in np.arange(98, -1, -2) / 100:
        if len(found := similarity[similarity >= threshold - 1e-9]) >= agent.min_cases:
            break
    return found


@pytest.mark.parametrize("name", mostly_slow(zip(SIMILARITIES), 3))
def test_neighbours_are_the_plain_ones(base, asked, name):
    agent, leave_out = tl.CBRAgent(base, "NPS", similarity=SIMILARITIES[name]), name != "derived"
    found = agent.neighbours(asked[:25], leave_out_match=leave_out)
    for label, decision in asked[:25].iterrows():
        own = found[found.decision == label].set_index("case").similarity
        assert own.round(9).is_monotonic_decreasing
        pd.testing.assert_series_equal(
            own.sort_index(), plain_neighbours(agent, decision, leave_out), check_names=False
        )


def test_derived_values_and_distances_have_their_known_answers():
    def distance(name, other):
        return tl.Similarity(attributes=lambda _: [name]).distances(HAND, other).item()

    other = tl.Hand("7o 12e 4b", "1e 3c 6o", (0, 6)).play("12e", "1e", "truco", "accept")
    with pytest.raises(ValueError, match="one scenario"):
        distance("p", other)
    other = tl.Hand("7o 12e 4b", "1e 3c 6o", (0, 6)).play("12e", "6o", "truco")
    assert [distance(name, other) for name in ("left_1", "left_2", "left_3", "lacking")] == pytest.approx(
        [28 / 52, 16 / 52, 0, 6 / 24]
    )
    p = [tl.win_probability(hand.view).item() for hand in (HAND, other)]
    assert distance("p", other) == pytest.approx(abs(p[0] - p[1]), abs=0.005)


@pytest.mark.parametrize("leave_out", [False, True])
def test_votes_tally_the_neighbours_and_choose_the_answer(base, asked, leave_out):
    agent = tl.CBRAgent(base)
    votes, found = (table(asked, leave_out_match=leave_out) for table in (agent.votes, agent.neighbours))
    clusters = votes.query("stage == 'cluster'").set_index(["decision", "cluster"]).sort_index()
    expected = found.groupby(["decision", "cluster"]).agg(count=("won", "size"), wins=("counted", "sum"))
    assert (clusters[["count", "wins"]] == expected).all().all()
    assert (votes.groupby(["decision", "stage"]).chosen.sum() == 1).all()
    assert (votes.chosen == votes.why.notna()).all()
    if not leave_out:
        chosen = votes.query("stage == 'answer' and chosen")
        assert chosen.decision.tolist() == asked.index.tolist()
        assert chosen.answer.tolist() == [ANSWER_WORDS[answer] for answer in agent.answer(asked, RNG)]


@pytest.mark.parametrize(
    ("actions", "why"),
    [
        (["envido refuse deck"], "only candidate"),
        (["envido refuse deck", "deck"], "best merit"),
        (["envido refuse deck", *["real_envido refuse deck"] * 2], "tie: larger group"),
        (["envido refuse deck", "real_envido refuse deck"], "tie: more passive answer"),
    ],
)
def test_an_explanation_names_the_rule_that_broke_a_tie(actions, why):
    cards = "3c 4c 12o", "1e 5b 6b"
    explained = tl.CBRAgent(tl.CaseBase(log_of(*[(*cards, a) for a in actions])), "NPS").explain(tl.Hand(*cards))
    assert explained.answer_vote.why.dropna().tolist() == [why]
    assert (f"was a tie, which went to the {why.removeprefix('tie: ')}" in repr(explained)) == why.startswith("tie")


def test_agents_take_any_kind_of_position_or_say_what_they_want(base):
    seen = []
    tl.learn(base, seen.append, 1, budget=1)
    row = tl.replay(log_of((HAND.mao, HAND.pe, "11e 6o truco refuse"))).tail(1)
    positions = [HAND, HAND.view, HAND.view[0], row, row.iloc[0], next(row.itertuples())]
    for agent in (tl.CBRAgent(base), tl.SartreAgent(base), tl.ForesightAgent(base), tl.SearchAgent()):
        assert len({agent.answer(position, np.random.default_rng(0)).item() for position in positions}) == 1
        assert ANSWER_WORDS[agent.answer(seen[0], RNG)[0]] in seen[0].legal
        with pytest.raises(TypeError, match="positions are a batch of views"):
            agent.answer("3e 12c 6o", RNG)
        with pytest.raises(TypeError, match="must be a Hand"):
            agent.choose(row)
        if hasattr(agent, "explain"):
            assert len({agent.explain(position).action for position in positions}) == 1
            assert agent.neighbours(row).case.tolist() == agent.explain(row).cases.index.tolist()
            assert agent.neighbours(row[:0]).empty
            assert agent.votes(row[:0]).empty
