"""Released programs give the results that they gave. A changed digest is a broken promise, so never renew one.

k-means depends on the machine's arithmetic, so the policies that use clusters get fixed labels here.
"""

import hashlib

import pytest

import truco_lab as tl


def digest(table):
    return hashlib.sha256(table.round(9).to_csv(lineterminator="\n").encode()).hexdigest()[:12]


@pytest.fixture(scope="module")
def base():
    return tl.CaseBase(tl.simulate_hands(60, seed=2))


def clustered(base, policy):
    cases = base.cases
    return tl.CBRAgent(base, policy, clusterer=cases.answer.cat.codes // 4 * 3 + (cases.p * 2.9).astype(int))


AGENTS = {
    "4db3cb57ba5d": lambda base: tl.CBRAgent(base, "NPS"),
    "ac6b541db8da": lambda base: tl.CBRAgent(base, "PVS"),
    "3b6ca99b3716": lambda base: clustered(base, "PVCS"),
    "11edb908e954": lambda base: clustered(base, "PVCNPS"),
    "e1e910608c36": lambda base: clustered(base, tl.Policy("lottery", "lottery")),
    "a6540e9681a4": tl.SartreAgent,
    "97438ece4e27": lambda base: tl.SartreAgent(base, "probabilistic"),
    "0e11cfad097e": tl.ForesightAgent,
    "7e6efabd992d": lambda base: tl.SearchAgent(),
}


@pytest.mark.parametrize("expected", AGENTS)
def test_agents_play_the_hands_that_they_did(base, expected):
    actions = " ".join(tl.duel(AGENTS[expected](base), tl.RandomAgent(), 200, seed=1).hands.actions)
    assert hashlib.sha256(actions.encode()).hexdigest()[:12] == expected


def test_votes_without_the_own_match_are_those_that_were_cast(base):
    votes = clustered(base, tl.Policy("PV", "lottery")).votes(base.cases[::40], leave_out_match=True)
    assert digest(votes.loc[:, :"why"]) == "1c3382aa55cc"


RUNS = {
    "ccb89d6f412f": {},
    "0c4e82ada084": {"in_step": 4, "retention": "reviewed_hands"},
    "70d4234f669a": {"trigger": tl.AtRandom(0.3), "budget": 40, "retention": "changed_decisions"},
    "8ba693ac0cd9": {
        "strategy": lambda batch: batch.p + batch.rng.random(len(batch)),
        "budget": 30,
        "evenly": True,
        "in_step": 3,
    },
}


@pytest.mark.parametrize("expected", RUNS)
def test_learning_teaches_what_it_did(base, expected):
    agents = [tl.CBRAgent(base, "PVS"), clustered(base, "PVCNPS")]
    run = tl.learn(base, tl.ScriptedAgent(), 20, seed=1, agents=agents, **RUNS[expected])
    assert "".join(digest(table)[:3] for table in (run.learned.cases, run.reviews, run.matches, run.hands)) == expected


def test_an_experiment_measures_what_it_did(base):
    def gain(rep, min_cases):
        active = rep.base + rep.learn(tl.ScriptedAgent(), 2, agents=[rep.agent("PVS")]).learned
        return rep.duel(rep.agent("NPS", active, min_cases=min_cases), rep.reference("PVS"))

    results = tl.experiment(gain, base, {"min_cases": [1, 9]}, replicates=4, matches=20, seed=1, resampling="bootstrap")
    assert digest(results.values[["min_cases", "measure", "value"]]) == "780282566e18"
