from functools import cache
from itertools import combinations

import numpy as np
import pytest
from helpers import log_of, random_play

import truco_lab as tl
from truco_lab.game import solver
from truco_lab.game.cards import CARD_NUMBERS, CODES, NAMES, NO_CARD, envido_value, is_flor, parse_cards
from truco_lab.game.questions import Answer, is_about_tricks
from truco_lab.game.solver import viewer_wins
from truco_lab.game.unseen import possible_holdings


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_network_that_sees_both_hands_beats_the_formula():
    table = tl.judge_strength(6000)
    assert 0.8 < table.accuracy.iloc[0] < table.low.iloc[-1]


def plain_chance(view):
    """Over every holding that fits, one by one."""
    shown = [card for n in (1, 2, 3) if (card := view[f"opponent_card_{n}"]) != NO_CARD]
    own = [view[f"{place}_card"] for place in ("high", "middle", "low")]
    best_two, wins = bool(view["best_two"]) and view["opponent_flor"] < 0, []
    for holding in possible_holdings(
        np.array([*shown, NO_CARD]), np.array(own), int(view["opponent_envido"]), best_two
    ):
        if view["opponent_flor"] in (-1, is_flor(*holding)):
            left = sorted((int(CODES[card]) for card in holding if card not in shown), reverse=True)
            wins.append(viewer_wins(view, *[*left, 1, 1, 1][:3], 0))
    return np.mean(wins)


@pytest.mark.parametrize("rules", [tl.Rules(), tl.Rules(flor=False, envido="best_two")], ids=str)
def test_a_remembered_position_has_the_plain_chance_even_if_all_share_two_slots(rules, monkeypatch):
    views = np.concatenate([hand.view for seed in range(40) for hand in random_play(seed, rules) if not hand.is_over])
    views = views[is_about_tricks(views["question"]) & (views["opponent_card_1"] != NO_CARD)]
    expected = [plain_chance(view) for view in views]
    assert (views["opponent_envido"] >= 0).any()
    assert tl.solved_probability(views).tolist() == expected
    monkeypatch.setattr("truco_lab.game.solver._SOLVED", np.zeros_like(solver._SOLVED[:2]))
    assert tl.solved_probability(np.tile(views, 2)).tolist() == expected * 2
