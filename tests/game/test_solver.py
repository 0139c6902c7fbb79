from functools import cache
from itertools import combinations

import numpy as np
import pytest
from helpers import log_of, random_play

import truco_lab as tl
from truco_lab.game.cards import CARD_NUMBERS, CODES, NAMES, envido_value, parse_cards
from truco_lab.game.questions import Answer
from truco_lab.game.solver import viewer_wins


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


def test_a_network_that_sees_both_hands_beats_the_formula():
    table = tl.judge_strength(6000)
    assert 0.8 < table.accuracy.iloc[0] < table.low.iloc[-1]
