"""The lab's runs state a log_id, and an agent's identity covers what changes its play."""

import subprocess
import sys
from dataclasses import dataclass
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

import truco_lab as tl
from truco_lab.game.agent import agent_id

AGENTS = """
import truco_lab as tl
from sklearn.cluster import KMeans
def voting(bonus):
    return lambda tally, rng: tally.count + bonus * tally.wins * (bonus in {"a", "b", 2})
base = tl.CaseBase(tl.simulate_hands(4))
index = {"envido": tl.Scheme(KMeans(2), lambda x: x.p)}
agents = tl.CBRAgent(base, tl.Policy(None, voting(2)), index=index), tl.TunedAgent(base)
"""


def log_id(hands):
    (found,) = hands.log_id.unique()
    return found


def voting(bonus):
    return lambda tally, rng: tally.count + bonus * tally.wins


@pytest.mark.slow
def test_a_duel_has_one_log_id_in_any_process_on_any_workers_and_at_any_size():
    script = AGENTS + "print(tl.duel(*agents, 2002, n_jobs=2, progress=False).hands.log_id.unique()[0])"
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    exec(AGENTS, names := {})
    assert log_id(tl.duel(*names["agents"], 2).hands) == elsewhere.stdout.strip()


def test_a_duel_has_one_log_id_in_a_file_and_in_a_round_robin():
    agents = tl.ScriptedAgent(), tl.RandomAgent()
    tl.duel(*agents, 4, log="log.csv")
    others = tl.read_hands("log.csv"), tl.round_robin([*agents, tl.SearchAgent()], 2).duels[0].hands
    assert set(map(log_id, others)) == {log_id(tl.duel(*agents, 2).hands)}


def test_each_setting_of_a_run_changes_its_log_id(base):
    scripted, other_rules = tl.ScriptedAgent(), tl.Rules(12)

    def learned(expert=scripted, seed=0):
        return tl.learn(base, expert, 1, seed=seed, agents=[tl.RandomAgent()])

    runs = [tl.duel(scripted, scripted, 2, **own) for own in ({}, {"seed": 1}, {"rules": other_rules})]
    runs += [
        tl.duel(scripted, tl.ScriptedAgent(bluff=0), 2),
        tl.round_robin({"a": scripted, "b": scripted}, 2).duels[0],
    ]
    runs += [learned(), learned(seed=1), learned(tl.ScriptedAgent(bluff=0))]
    runs += [tl.Match(**own).step("deck") for own in ({}, {"seed": 1}, {"names": "ab"}, {"rules": other_rules})]
    logs = [run.hands for run in runs] + [tl.simulate_hands(1, *own) for own in ((0,), (1,), (0, other_rules))]
    assert len(set(map(log_id, logs))) == len(logs)
    assert all(log_id(log)[0].isalpha() for log in logs)
    assert log_id(tl.simulate_hands(2)) == log_id(tl.simulate_hands(1))


def test_runs_keep_their_matches_after_concat_sorting_and_filtering():
    duels = [tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(bluff=bluff), 6).hands for bluff in (0.15, 0.16)]
    joined = pd.concat([*duels, tl.simulate_hands(6), tl.simulate_hands(6, seed=1)]).sort_values(["hand", "match"])
    for hands in (joined, joined[joined.actions.str.contains("truco")]):
        wanted = len(hands[["log_id", "match"]].drop_duplicates())
        assert tl.replay(hands).match.nunique() == tl.CaseBase(hands).cases.match.nunique() == wanted


def test_what_changes_the_play_changes_the_identity(base):
    options = [{}, {"min_cases": 6}, {"seed": 1}, {"similarity": tl.Similarity({"score": 2})}]
    options += [{"policy": tl.Policy(None, vote)} for vote in (voting(1), voting(2), lambda tally, rng: tally.wins)]
    options += [{"clusterer": np.arange(len(base)) == place} for place in (1500, 1501)]
    options += [{"index": tl.Scheme(KMeans(k), names)} for k in (2, 3) for names in (["p"], ["lead"])]
    agents = [tl.CBRAgent(base, **own) for own in options] + [tl.CBRAgent(base[1:])]
    agents += [tl.MixedAgent(agents[0], {key: agents[1]}) for key in ("envido", "truco")]
    assert len(set(map(agent_id, agents))) == len(agents)


def test_nothing_else_changes_the_identity(hands, base, tmp_path):
    renamed = tl.CaseBase(hands.assign(match="m" + hands.match.astype(str)).drop(columns=["log_id", "pe_player"]))
    base.save("base.parquet")
    agents = [tl.CBRAgent(own, tl.Policy(None, voting(1))) for own in (base, renamed, tl.CaseBase.load("base.parquet"))]
    tl.duel(agents[0], tl.RandomAgent(), 2)
    assert len(set(map(agent_id, agents))) == 1
    assert agent_id(tl.BalancedAgent(progress=False, cache=tmp_path)) == agent_id(tl.BalancedAgent())
    assert agent_id(tl.ScriptedAgent(bluff=0)) == agent_id(tl.ScriptedAgent(bluff=np.float32(0), noise=0))


@dataclass(frozen=True)
class Holding(tl.RandomAgent):
    held: object = None


def test_an_agent_may_hold_a_long_chain_a_dense_graph_or_an_unfinished_closure():
    def graph(label):
        nodes = [SimpleNamespace(label=place) for place in range(30)]
        for node in nodes:
            node.others = nodes[::-1]
        nodes[-1].label = label
        return nodes[0]

    chain = reduce(lambda rest, _: SimpleNamespace(rest=rest), range(1000), None)
    held = [chain, graph("a"), graph("b"), lambda: ids, graph("a")]
    ids = [agent_id(Holding(held=own)) for own in held]
    assert pd.factorize(np.array(ids))[0].tolist() == [0, 1, 2, 3, 1]


def test_a_learning_run_calls_its_agents_by_their_keys(base):
    agents = {"few": tl.CBRAgent(base, "NPS", min_cases=1), "many": tl.CBRAgent(base, "NPS", min_cases=30)}
    matches = tl.learn(base, tl.ScriptedAgent(), 4, agents=agents, in_step=4).matches
    assert {*matches.policy, *matches.opponent} == set(agents)
