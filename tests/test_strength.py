"""Each agent's floor of strength. An agent that plays to lose is far below it."""

import pytest
from sklearn.cluster import KMeans

import truco_lab as tl

FEATURES = {"envido": ["p"], "truco": ["solved_p"], "card": ["solved_card", "solved_p"]}
INDEX = {family: tl.Scheme(KMeans(4), names) for family, names in FEATURES.items()}
FLOORS = {
    "NPS": (lambda base: tl.CBRAgent(base, "NPS"), 0.6),
    "PVS": (lambda base: tl.CBRAgent(base, "PVS"), 0.6),
    "PVCS": (lambda base: tl.CBRAgent(base, "PVCS"), 0.6),
    "PVCNPS": (tl.CBRAgent, 0.6),
    "voted": (lambda base: tl.VotedAgent(base, INDEX), 0.7),
    "revised": (lambda base: tl.RevisedAgent(base, INDEX, rounds=10), 0.7),
    "trees": (lambda base: tl.RevisedAgent(base, tl.tree_scheme(100, matches=200), rounds=10), 0.7),
    "tuned": (tl.TunedAgent, 0.7),
    "sartre": (tl.SartreAgent, 0.45),
    "foresight": (tl.ForesightAgent, 0.6),
    "scripted": (lambda base: tl.ScriptedAgent(), 0.7),
    "search": (lambda base: tl.SearchAgent(), 0.7),
    "cfr": (lambda base: tl.CFRAgent(2), 0.6),
    "balanced": (lambda base: tl.BalancedAgent(), 0.8),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FLOORS)
def test_it_beats_the_random_player(base, name):
    make, floor = FLOORS[name]
    assert tl.duel(make(base), tl.RandomAgent(), 600, seed=1).win_rate > floor


def test_a_win_gives_a_case_more_votes(base):
    """Two cases accept and lose, and one raises and wins."""
    row = base.cases.query("scenario == 'envido_reply/envido' and answer == 'accept'").iloc[[0, 0, 0]]
    cases = row.assign(answer=["accept", "accept", "real_envido"], won=[0, 0, 1])
    votes = tl.VotedAgent(tl.CaseBase(cases), KMeans(1)).votes(row[:1]).set_index("answer")
    assert votes.merit.to_dict() == {"accept": 2, "real_envido": 4}
    assert votes.chosen["real_envido"]
