from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truco_lab as tl
from truco_lab.game.cards import NAMES, envido_value, parse_cards
from truco_lab.game.odds import strength_of

PROBABILITIES = {"truco": tl.truco_probability, "envido": tl.envido_probability}


def test_the_papers_example():
    assert tl.truco_probability("3e 12c 6o", mao=False) == 5106 / 7770
    assert tl.truco_probability("3e 12c 6o", mao=True) == 5133 / 7770
    assert tl.hand_strength("3e 12c 6o") == pytest.approx((2 * 12 + 19 / 3) / 3)


@pytest.mark.parametrize(
    ("cards", "value"), [("7e 6e 1o", 33), ("12e 11e 7o", 20), ("7e 6e 5e", 38), ("12e 4b 10o", 4)]
)
def test_envido_values(cards, value):
    assert envido_value(*parse_cards(cards)) == value


@settings(max_examples=30)
@given(st.permutations(range(40)), st.integers(0, 3), st.booleans())
def test_probabilities_equal_a_plain_count(deck, shown, mao):
    own, seen = deck[:3], deck[3 : 3 + shown]
    holdings = np.array([own] + [[*seen, *rest] for rest in combinations(deck[3 + shown :], 3 - shown)])
    for bet, values in (("truco", strength_of(holdings)), ("envido", np.array([envido_value(*h) for h in holdings]))):
        beaten = values[1:] <= values[0] if mao else values[1:] < values[0]
        assert PROBABILITIES[bet]([NAMES[c] for c in own], mao, [NAMES[c] for c in seen]) == beaten.mean()


@pytest.mark.parametrize(("last", "p"), [("3o", 1), ("6o", 1), ("5o", 0)])
def test_p_is_certain_before_the_sixth_card(last, p):
    hand = tl.Hand("2e 4e 6c", f"1b 4b {last}").play("2e", "1b", "4b", "6c", "4e")
    assert tl.win_probability(hand.view)[0] == 1
    hand = tl.Hand("2e 5e 6c", f"1b 4b {last}").play("2e", "1b", "4b", "5e", "6c")
    assert tl.win_probability(hand.view)[0] == p


def test_a_seen_card_cannot_be_ours():
    with pytest.raises(ValueError, match="3e is dealt twice"):
        tl.truco_probability("3e 12c 6o", mao=True, seen="3e")


def test_the_logged_odds_are_matched(authors_file):
    logged = pd.read_csv(authors_file("logged_odds.csv"), keep_default_na=False)
    ours = [PROBABILITIES[row.bet](row.cards, row.is_mao, row.seen) for row in logged.itertuples()]
    assert len(ours) == 1558
    np.testing.assert_allclose(ours, logged["probability"], rtol=0, atol=1e-12)
