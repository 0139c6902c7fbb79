from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from helpers import views_from

import truco_lab as tl
from truco_lab.game import engine
from truco_lab.game.cards import parse_cards
from truco_lab.game.engine import closing_score
from truco_lab.game.questions import SCENARIOS, Answer, answers_in
from truco_lab.game.views import views_of
from truco_lab.selfplay.playouts import match_values
from truco_lab.yardsticks import cfr
from truco_lab.yardsticks.cfr import information_key, options


def test_regret_minimisation_reaches_the_value_of_kuhn_poker():
    # Kuhn poker as Truco: the first trick ties, the second decides, and one truco may be called in the first.
    mao, pe = ["4e 6e 6b", "4e 12e 12b", "4e 3e 3b"], ["4o 6o 6c", "4o 12o 12c", "4o 3o 3c"]
    deals = engine.new_states(
        [[parse_cards(mao[a]), parse_cards(pe[b])] for a, b in permutations(range(3), 2)], 0, tl.Rules()
    )
    answers = {"truco_call/0": "PASS TRUCO", "truco_call/1": "PASS TRUCO", "card/0": "LOW", "card/1": "LOW"}
    allowed = np.zeros(max(SCENARIOS) + 1, np.int64)
    for number, name in SCENARIOS.items():
        allowed[number] = sum(1 << Answer[word] for word in answers.get(name, "PASS REFUSE ACCEPT HIGH").split())
    nodes, points, rng = (
        np.zeros(256, cfr.NODE),
        np.subtract.outer(np.arange(25.0), np.arange(25.0)),
        np.random.default_rng(0),
    )
    for number in range(1, 31):
        cfr.improve(nodes, deals.take(rng.integers(6, size=10_000)), points, allowed, float(number), number * 10**6)

    def value(states):
        if states["to_act"][0] == engine.NOBODY:
            return closing_score(states[0], 0) - closing_score(states[0], 1)
        view = views_of(states)[0]
        choices = answers_in(options(view) & allowed[view["scenario"]])
        played = (
            nodes["played"][cfr.place_of(nodes, information_key(view))][: len(choices)]
            if len(choices) > 1
            else np.ones(1)
        )
        total = 0
        for answer, chance in zip(choices, played / played.sum(), strict=True):
            engine.respond((after := states.copy())[0], int(answer))
            total += chance * value(after)
        return total

    assert np.count_nonzero(nodes["key"]) == 12
    assert np.mean([value(deals[i : i + 1]) for i in range(6)]) == pytest.approx(-1 / 18, abs=0.002)


def test_match_values_are_fair_and_rise_with_the_score():
    values = match_values(24)[:24, :24]
    np.testing.assert_allclose(values + values.T, 1)
    assert (np.diff(values, axis=0) > 0).all()


@pytest.mark.slow
def test_cfr_resumes_to_the_same_agent_and_then_trains_no_more(base, monkeypatch):
    monkeypatch.setattr(cfr, "_ROUNDS_A_CHECKPOINT", 1)
    improve, rounds = cfr.improve, []

    def interrupted(*arguments):
        rounds.append(arguments[4])
        if rounds == [1, 2, 3]:
            raise KeyboardInterrupt
        improve(*arguments)

    monkeypatch.setattr(cfr, "improve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tl.CFRAgent(3, cache="resumed").prepare()
    agents = [tl.CFRAgent(3, cache=folder) for folder in ("resumed", "resumed", "at once")]
    resumed, cached, at_once = (agent.answer(views_from(base), np.random.default_rng(0)) for agent in agents)
    assert (resumed == at_once).all()
    assert (cached == at_once).all()
    assert rounds == [1, 2, 3, 3, 1, 2, 3]
    assert len(list(Path("resumed").glob("*.parquet"))) == 1


@pytest.mark.parametrize("kind", [tl.CFRAgent, tl.BalancedAgent])
def test_a_trained_agent_is_read_without_writing_to_its_folder(kind, base):
    first = kind(1, cache="trained").answer(views_from(base), np.random.default_rng(0))
    (stored,) = Path("trained").glob("*.parquet")
    Path("shelf").mkdir()
    stored.rename(Path("shelf", stored.name))
    assert (kind(1, cache="shelf").answer(views_from(base), np.random.default_rng(0)) == first).all()
    assert [path.name for path in Path("shelf").iterdir()] == [stored.name]
    Path("shelf", stored.name).write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=f"{stored.name}.* To train afresh"):
        kind(1, cache="shelf").prepare()


@pytest.mark.slow
def test_cfr_learns_and_serves_as_expert_and_teacher(base):
    agent = tl.CFRAgent(12)
    result = tl.duel(agent, tl.CBRAgent(base), 1000, seed=1)
    assert result.interval[0] > 0.5
    assert tl.learn(base, agent, 3).learned.data == "expert (cfr)"
    assert tl.duel(tl.CBRAgent(tl.CaseBase(tl.duel(agent, agent, 100).hands)), tl.RandomAgent(), 400).interval[0] > 0.5


@pytest.mark.slow
def test_tiles_find_a_planted_weakness():
    class FearsRealEnvido(tl.ScriptedAgent):
        def answer(self, views, rng):
            return np.where(views["scenario"] == 7, tl.Answer.REFUSE, super().answer(views, rng))

    assert SCENARIOS[7] == "envido_reply/real_envido"
    results = [
        tl.duel(tl.Exploiter.train(victim, 30_000, method="tiles"), victim, 1000)
        for victim in (FearsRealEnvido(), tl.ScriptedAgent())
    ]
    raises = "player == 'exploiter' and scenario == 'envido_reply/envido' and answer != 'flor' and p < 0.5"
    planted, sound = ((result.decisions.query(raises).answer == "real_envido").mean() for result in results)
    assert planted > 0.8
    assert sound < 0.5
    assert results[0].interval[0] > results[1].interval[1]
