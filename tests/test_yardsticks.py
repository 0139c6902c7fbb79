from functools import cache
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
from helpers import POLICIES, log_of, random_play, views_from

import truco_lab as tl
from truco_lab.extras import cfr, regret
from truco_lab.extras.abstraction import information_key, options
from truco_lab.extras.values import match_values
from truco_lab.game import engine
from truco_lab.game.cards import CARD_NUMBERS, CODES, NAMES, envido_value, parse_cards
from truco_lab.game.questions import SCENARIOS, Answer, answers_in
from truco_lab.game.scoring import closing_score
from truco_lab.game.solver import viewer_wins
from truco_lab.game.views import views_of


@cache
def brute_force(hand):
    """Whether the mão takes the tricks, trying every card both ways up through the engine."""
    if hand.is_over:
        return hand.state()["truco_points"][0, 0] > 0
    outcomes = [brute_force(hand.play(a)) for a in hand.legal_actions if a.removeprefix("down:") in CARD_NUMBERS]
    return any(outcomes) if hand.to_act == "mao" else all(outcomes)


def card_positions(deals):
    for seed in range(deals):
        rng, hand = np.random.default_rng(seed), next(random_play(seed))
        while not hand.is_over:
            yield hand
            hand = hand.play(rng.choice([a for a in hand.legal_actions if a in CARD_NUMBERS]))


def test_the_solver_agrees_with_brute_force():
    for hand in card_positions(60):
        own, other = (hand.mao.split(), hand.pe.split())[:: 1 if hand.to_act == "mao" else -1]
        left = [*(CODES[CARD_NUMBERS[card]] for card in other if card not in hand.actions), *np.zeros(3, np.int8)][:3]
        choices = {0: hand} | {
            Answer.HIGH - i: hand.play(card) for i, card in enumerate(own) if card not in hand.actions
        }
        for answer, position in choices.items():
            assert viewer_wins(hand.view[0], *left, int(answer)) == (brute_force(position) == (hand.to_act == "mao"))


@pytest.mark.parametrize("opening", ["", "envido accept show"])
def test_search_averages_over_the_hands_that_fit_what_it_has_seen(opening):
    own, actions = "3c 12o 4c", [*opening.split(), "12o", "5b"]
    rivals = [["5b", *rest] for rest in combinations(set(NAMES) - {*own.split(), "5b"}, 2)]
    rivals = [cards for cards in rivals if not opening or envido_value(*parse_cards(cards)) == 31]
    positions = [tl.Hand(own, cards, rules=tl.Rules(flor=False)).play(*actions) for cards in rivals]
    assert tl.solved_probability(positions[0].view)[0] == pytest.approx(
        np.mean([brute_force(hand) for hand in positions])
    )


def test_the_solved_probability_knows_who_took_the_tricks():
    hands = log_of(("1e 1b 4c", "3o 3b 6e", "1e 6e down:1b 3b truco retruco refuse"))
    paper, solved = (tl.replay(hands, tl.Labelling(odds=odds)) for odds in (tl.win_probability, tl.solved_probability))
    raises = paper.answer == "retruco"
    assert paper.p[raises].item() > 0.85
    assert solved.p[raises].item() == pytest.approx(3 / 35)  # his 4c can only tie, with one of the other fours
    assert solved.deception[raises].item() == "truco_bluff"


def test_a_network_that_sees_both_hands_beats_the_formula():
    table = tl.judge_strength(6000)
    assert 0.8 < table.accuracy.iloc[0] < table.low.iloc[-1]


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
        np.zeros(256, regret.NODE),
        np.subtract.outer(np.arange(25.0), np.arange(25.0)),
        np.random.default_rng(0),
    )
    for number in range(1, 31):
        regret.improve(nodes, deals.take(rng.integers(6, size=10_000)), points, allowed, float(number), number * 10**6)

    def value(states):
        if states["to_act"][0] == engine.NOBODY:
            return closing_score(states[0], 0) - closing_score(states[0], 1)
        view = views_of(states)[0]
        choices = answers_in(options(view) & allowed[view["scenario"]])
        played = (
            nodes["played"][regret.place_of(nodes, information_key(view))][: len(choices)]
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


def test_cfr_resumes_to_the_same_agent_and_then_trains_no_more(base, monkeypatch):
    monkeypatch.setattr(cfr, "_ROUNDS_A_CHECKPOINT", 1)
    improve, rounds = regret.improve, []

    def interrupted(*arguments):
        rounds.append(arguments[4])
        if rounds == [1, 2, 3]:
            raise KeyboardInterrupt
        improve(*arguments)

    monkeypatch.setattr(regret, "improve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tl.CFRAgent(3, cache="resumed").prepare()
    agents = [tl.CFRAgent(3, cache=folder) for folder in ("resumed", "resumed", "at once")]
    resumed, cached, at_once = (agent.answer(views_from(base), np.random.default_rng(0)) for agent in agents)
    assert (resumed == at_once).all() and (cached == at_once).all()
    assert rounds == [1, 2, 3, 3, 1, 2, 3] and len(list(Path("resumed").glob("*.parquet"))) == 1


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


def test_cfr_learns_and_serves_as_expert_and_teacher(base):
    agent = tl.CFRAgent(12)
    result = tl.duel(agent, tl.CBRAgent(base), 1000, seed=1)
    assert result.interval[0] > 0.5
    assert tl.learn(base, agent, 3).learned.data == "expert (cfr)"
    assert tl.duel(tl.CBRAgent(tl.CaseBase(tl.duel(agent, agent, 100).hands)), tl.RandomAgent(), 400).interval[0] > 0.5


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
    assert planted > 0.8 and sound < 0.5
    assert results[0].interval[0] > results[1].interval[1]


def test_sartre_merges_identical_cases_and_reuses_the_nearest_alone():
    near, far = ("3c 4c 12o", "1e 5b 6b"), ("3c 5c 12o", "1e 5b 6b")
    hands = [(*near, "envido accept show deck")] * 3 + [(*near, "real_envido refuse deck")] + [(*far, "deck")] * 9
    base, hand = tl.CaseBase(log_of(*hands)), tl.Hand(*near)
    assert [tl.SartreAgent(base, policy).choose(hand) for policy in ("majority", "best outcome")] == [
        "envido",
        "real_envido",
    ]
    drawn = tl.SartreAgent(base, "probabilistic").answer(np.repeat(hand.view, 4000), np.random.default_rng(0))
    assert np.bincount(drawn)[[Answer.PASS, Answer.ENVIDO]] / 4000 == pytest.approx([0, 0.75], abs=0.03)
    assert (len(base), tl.SartreAgent(base).merged_cases) == (46, 9)


def test_foresight_is_not_fooled_by_a_rare_bet_of_a_strong_hand():
    # The one falta won, but against a value that would beat ours too.
    hands = [("7c 6c 4b", "1e 5b 6b", "falta_envido accept show deck")] + [("3c 4c 12o", "1e 5b 6b", "deck")] * 9
    base, hand = tl.CaseBase(log_of(*hands)), tl.Hand("3c 4c 12o", "1e 5b 6b")
    assert tl.CBRAgent(base, "NPS", min_cases=10).choose(hand) == "falta_envido"
    step = tl.ForesightAgent(base).explain(hand).steps[0]
    assert step.answer == step.answer_vote["score"].idxmax() == "pass" and len(step.cases) == 10


def test_foresight_beats_the_papers_policies_on_the_human_base(human):
    base = tl.CaseBase(human.hands)
    agent = tl.ForesightAgent(base)
    assert min(tl.duel(agent, tl.CBRAgent(base, policy), 400, seed=1).interval[0] for policy in POLICIES) > 0.58


def test_experts_are_compared_with_the_first(base):
    def gives_up(asked):
        return "deck" if "deck" in asked.legal else asked.legal[0]

    table = tl.compare_experts(
        base, {"gives up": gives_up, "search": tl.SearchAgent()}, replicates=2, matches=40, learning_matches=20
    )
    assert table.gain["gives up"] == 0 and table.gain["search"] == pytest.approx(table.win_rate.diff().iloc[1])
    assert table.gain_high["search"] <= 1 and table.learner_wins["gives up"] + 0.2 < table.learner_wins["search"]
