"""The network, its training as `balanced` and as an exploiter, and the costs that it puts on decisions."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import log_of, views_from

import truco_lab as tl
from truco_lab.game import engine
from truco_lab.game.cards import random_deals
from truco_lab.game.views import views_of
from truco_lab.io.formats import write_parquet
from truco_lab.selfplay.network import Network, features
from truco_lab.selfplay.playouts import Course, play_out

SHORT = tl.Rules(target=6)  # few scores, so that little training goes far


@pytest.fixture(scope="module")
def balanced(tmp_path_factory):
    agent = tl.BalancedAgent(200, rules=SHORT, cache=tmp_path_factory.mktemp("balanced"))
    agent.prepare()
    return agent


@pytest.mark.parametrize(
    "rules", [tl.Rules(), tl.Rules(30), tl.Rules(100, "leader", False, "best_two"), tl.Rules(1)], ids=str
)
def test_features_stay_small_under_any_rules(rules):
    rng = np.random.default_rng(0)
    deals = engine.new_states(random_deals(3000, 0), rng.integers(rules.target, size=(3000, 2)), rules)
    views = views_of(Course(play_out(deals, np.zeros(3000, int), tl.RandomAgent(), tl.ScriptedAgent(), rng)).states)
    for learned_target in (rules.target, 24):
        found = np.abs(features(views, learned_target))
        assert found.mean() < 1.2
        assert np.quantile(found, 0.99) < 4


def test_the_gradient_is_that_of_the_answers_logarithms(base):
    rng, views = np.random.default_rng(0), views_from(base)[:300]
    network = Network.untrained(tl.Rules(), rng)
    network.weights[:] = rng.normal(0, 0.1, network.weights.shape)
    given, step = np.eye(len(tl.Answer))[network.answer(views, rng)], rng.normal(0, 1e-4, network.weights.shape)

    def likelihood(change):
        chances = replace(network, weights=(network.weights + change).astype(np.float32)).chances(views)
        return np.log((chances * given).sum(axis=1)).sum()

    slope = network.gradient(views, given - network.chances(views)) @ step
    assert likelihood(step) - likelihood(-step) == pytest.approx(2 * slope, rel=0.05)


def test_a_network_draws_its_answers_by_their_chances():
    network, rng = Network.untrained(tl.Rules(), np.random.default_rng(0)), np.random.default_rng(1)
    network.weights[:] = rng.normal(0, 0.15, network.weights.shape)
    views = tl.Hand("3e 12c 6o", "1b 5o 5c").view.repeat(10_000)
    chances = network.chances(views)[0]
    assert np.bincount(network.answer(views, rng), minlength=len(chances)) / 10_000 == pytest.approx(chances, abs=0.02)
    assert set(replace(network, floor=1).answer(views, rng)) == {chances.argmax()}


def test_the_seed_alone_decides_the_training():
    first, again, other = (tl.BalancedAgent(4, seed=seed, cache=f"{n}").network for n, seed in enumerate((1, 1, 2)))
    assert (first.weights == again.weights).all()
    assert (first.weights != other.weights).any()


@pytest.mark.slow
def test_a_network_that_does_not_fit_its_file_is_refused(balanced):
    (stored,) = Path(balanced.cache).glob("*.parquet")
    shutil.copy(stored, stored.name.replace("flor", "noflor"))
    with pytest.raises(ValueError, match=r"trained under .*flor=on.* To train afresh"):
        replace(balanced, rules=tl.Rules(6, flor=False), cache=".").prepare()
    write_parquet(balanced.network.table().iloc[1:], "cut.parquet", "exploiter", rules=str(SHORT), method="network")
    with pytest.raises(ValueError, match=r"cut\.parquet: not a whole network"):
        tl.Exploiter.load("cut.parquet")


@pytest.mark.slow
def test_balanced_learns_to_play_and_what_a_score_is_worth(balanced):
    assert tl.duel(balanced, tl.ScriptedAgent(), 2000, seed=1).interval[0] > 0.52
    hands = tl.duel(balanced, balanced, 6000, seed=1).hands
    close = hands.query("mao_score == 5 and pe_score == 4")
    mao_won = close.mao_player.to_numpy() == winners(hands)[close.match].to_numpy()
    assert mao_won.mean() > 0.7  # the fixed table, which training starts from, says 0.63
    assert balanced.network.values[0, 5, 4] == pytest.approx(mao_won.mean(), abs=0.06)


def winners(hands):
    last = hands.groupby("match").last()
    return last.mao_player.where(last.mao_score + last.mao_points > last.pe_score + last.pe_points, last.pe_player)


class FearsHiddenCards(tl.ScriptedAgent):
    """Gives up whenever the opponent's first card lies face down, which neither cfr nor the tiles ever try."""

    rules = SHORT

    def answer(self, views, rng):
        is_afraid = (views["table"] >= 1 + views["is_mao"]) & (views["opponent_1"] == 0)
        return np.where(is_afraid & tl.allows(views, tl.Answer.DECK), tl.Answer.DECK, super().answer(views, rng))


@pytest.mark.slow
def test_the_strongest_exploiter_finds_a_weakness_that_cfrs_abstraction_hides():
    victim = FearsHiddenCards()
    strongest, tiles = (tl.Exploiter.train(victim, 3000, method=method) for method in (None, "tiles"))
    results = [tl.duel(exploiter, victim, 1000) for exploiter in (strongest, tiles)]
    assert strongest.method == "network"
    assert results[0].interval[0] > results[1].interval[1]
    assert (results[0].decisions.query("player == 'exploiter' and scenario == 'card/0'").answer == "face_down").any()
    strongest.save("exploiter.parquet")
    assert tl.duel(tl.Exploiter.load("exploiter.parquet"), victim, 1000).win_rate == results[0].win_rate


@pytest.mark.slow
def test_an_exploiter_of_balanced_starts_from_it(balanced):
    """After one round, a network that began from nothing has learned nothing yet."""
    exploiters = [tl.Exploiter.train(victim, 1, method="network") for victim in (balanced, balanced.network)]
    from_it, from_nothing = (tl.duel(exploiter, balanced, 2000).interval for exploiter in exploiters)
    assert from_it[0] > 0.45 > 0.4 > from_nothing[1]
    found = tl.exploitability([balanced], training_matches=1, matches=2000, method="network").loc["balanced"]
    assert (found["low"], found["high"]) == from_it


@pytest.mark.slow
def test_an_exploiter_plays_a_changed_balanced_and_not_its_network(balanced):
    class Refuses(tl.BalancedAgent):
        def answer(self, views, rng):
            return np.where(tl.allows(views, tl.Answer.REFUSE), tl.Answer.REFUSE, super().answer(views, rng))

    victim = Refuses(balanced.rounds, rules=SHORT, cache=balanced.cache)
    exploiter = tl.Exploiter.train(victim, 6000, method="network")
    assert tl.duel(exploiter, victim, 2000).interval[0] > tl.duel(balanced, victim, 2000).interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("agent", [tl.RandomAgent(), tl.ScriptedAgent(bluff=0.5)], ids=["random", "scripted"])
def test_the_costs_of_an_agents_decisions_add_up_to_its_result(balanced, agent):
    hands = tl.duel(agent, balanced, 1500, seed=1).hands
    own = tl.replay(hands).query("player != 'balanced'")
    total = tl.decision_costs(hands, own, judge=balanced, samples=16).cost.sum() / 1500
    win_rate = tl.duel(agent, balanced, 20_000, seed=2).win_rate
    assert win_rate < 0.44
    assert total == pytest.approx(win_rate - 0.5, abs=0.025)


@pytest.mark.slow
def test_giving_up_a_certain_win_costs_the_match(balanced):
    hands = log_of(("1e 1b 4c", "3o 3b 6e", "1e 6e deck")).assign(mao_score=5, pe_score=5, rules=str(SHORT))
    hands = hands.drop(columns=["mao_points", "pe_points"], errors="ignore")
    costs = tl.decision_costs(hands, judge=balanced)
    assert costs.cost.iloc[-1] == pytest.approx(-1, abs=0.2)
    assert costs.answer.iloc[-1] == "deck"


@pytest.mark.slow
def test_costs_do_not_depend_on_the_opponents_hidden_cards(balanced):
    logs = [log_of(("3e 12c 6o", pe, "3e 4b truco refuse")).assign(rules=str(SHORT)) for pe in ("4b 5o 6c", "4b 1e 1b")]
    weak, strong = (tl.decision_costs(log, tl.replay(log).query("seat == 'mao'"), judge=balanced).cost for log in logs)
    assert weak.tolist() == strong.tolist()
    assert weak.any()


@pytest.mark.slow
def test_costs_need_the_hands_own_decisions_and_rules(balanced, hands):
    with pytest.raises(ValueError, match="the judge learned under"):
        tl.decision_costs(hands, judge=balanced)
    short = tl.duel(balanced, balanced, 2).hands
    with pytest.raises(ValueError, match="is not one of these hands"):
        tl.decision_costs(short, tl.replay(short).head(1).assign(envido=38), judge=balanced)
    assert tl.decision_costs(short, tl.replay(short).head(0), judge=balanced).cost.empty


def test_the_default_is_shipped_and_no_file_in_the_cache_takes_its_place(tmp_path):
    shipped = tl.BalancedAgent(cache=tmp_path)
    assert tl.duel(shipped, tl.ScriptedAgent(), 600).win_rate > 0.68
    assert not list(tmp_path.iterdir())
    own = Network.untrained(tl.Rules(), np.random.default_rng(0))
    write_parquet(
        own.table(), tmp_path / "balanced-24-loser-flor-seed0-7000.parquet", "balanced agent", rules=str(own.rules)
    )
    assert (tl.BalancedAgent(cache=tmp_path).network.weights == shipped.network.weights).all()
