import pandas as pd
import pytest
from helpers import random_play
from hypothesis import given
from hypothesis import strategies as st

import truco_lab as tl
from truco_lab.game.engine import MAO, NOBODY, PE, match_winner, won_by_falta
from truco_lab.game.questions import ACTION_WORDS

# The mão has envido 27 and the pé 31; only the pé's 1e beats the mão's 3c.
MAO_CARDS, PE_CARDS = "3c 4c 12o", "1e 5b 6b"
FLOR, BETTER_FLOR = "1o 2o 4o", "5c 6c 7c"


def played(actions, mao=MAO_CARDS, pe=PE_CARDS, **options):
    return tl.Hand(mao, pe, **options).play(*actions.split())


@pytest.mark.parametrize(
    ("actions", "points"),
    [
        ("envido refuse", (1, 0)),
        ("real_envido refuse", (1, 0)),
        ("envido envido refuse", (0, 2)),
        ("envido envido real_envido refuse", (4, 0)),
        ("envido real_envido falta_envido refuse", (5, 0)),
        ("real_envido falta_envido refuse", (0, 3)),
        ("envido accept show", (0, 2)),
        ("envido accept hide", (2, 0)),
        ("envido envido real_envido accept show", (0, 7)),
        ("3c envido accept show", (0, 2)),
        ("truco retruco accept envido refuse", (1, 0)),
        ("truco refuse", (1, 0)),
        ("truco retruco refuse", (0, 2)),
        ("truco retruco vale4 refuse", (3, 0)),
        ("truco accept 3c retruco accept deck", (3, 0)),
        ("envido refuse deck", (1, 1)),
        ("truco envido refuse deck", (0, 2)),
        ("3c 5b 12o 6b", (1, 0)),
        ("down:3c 5b 1e 12o", (0, 1)),
        ("down:3c down:1e 12o 6b", (1, 0)),
        ("truco retruco vale4 accept 3c 1e 5b 12o 4c 6b", (0, 4)),
    ],
)
def test_points(actions, points):
    assert played(actions).points == points


@pytest.mark.parametrize(
    ("actions", "points"),
    [
        ("3e 3b 4e 5b", (0, 1)),  # tied, then won
        ("3e 2b 4e 4b", (1, 0)),  # won, then tied
        ("2e 3b 2b 3e 4e 4b", (0, 1)),  # won, lost, tied
        ("3e 3b 2e 2b 4e 5b", (0, 1)),  # tied, tied, won
        ("3e 3b 2e 2b 4e 4b", (1, 0)),  # three ties
    ],
)
def test_ties(actions, points):
    pe = [card for card in actions.split() if card.endswith("b")]
    hand = played(actions, "3e 2e 4e", pe + ["12o"] * (3 - len(pe)))
    assert (hand.is_over, hand.points) == (True, points)


@pytest.mark.parametrize(
    ("actions", "points"),
    [
        ("flor flor", (0, 6)),
        ("flor contra_flor accept", (0, 6)),
        ("flor contra_flor refuse", (0, 4)),
        ("flor resto refuse", (0, 4)),
        ("flor contra_flor resto refuse", (6, 0)),
        ("flor resto accept", (0, 6 + 24 - 10)),
        ("real_envido flor flor", (0, 6)),
    ],
)
def test_flor_against_flor(actions, points):
    hand = played(actions, FLOR, BETTER_FLOR, score=(10, 3))
    assert (hand.points, hand.to_act) == (points, "mao")


def test_a_lone_flor_scores_at_once_and_cancels_an_opening_call_only():
    assert played("1o envido flor", FLOR).points == (3, 0)
    assert "flor" not in played("envido real_envido", FLOR).legal_actions
    assert "envido" not in played("flor 1o", FLOR).legal_actions
    assert "flor" not in played("", FLOR, rules=tl.Rules(flor=False)).legal_actions


@pytest.mark.parametrize(
    ("rules", "paid"), [(tl.Rules(), 21), (tl.Rules(falta="leader"), 4), (tl.Rules(target=30), 27)]
)
def test_falta(rules, paid):
    assert played("falta_envido accept show", score=(3, 20), rules=rules).points == (0, paid)


@pytest.mark.parametrize(
    ("actions", "to_act", "legal"),
    [
        ("truco", "pe", "refuse accept envido real_envido falta_envido retruco"),
        ("3c truco", "mao", "refuse accept retruco"),
        ("truco retruco vale4", "pe", "refuse accept"),
        ("envido envido", "mao", "refuse accept real_envido falta_envido"),
        ("real_envido", "pe", "refuse accept falta_envido"),
        ("3c envido accept", "pe", "hide show"),
        ("truco envido refuse", "mao", "3c 4c 12o down:3c down:4c down:12o truco deck"),
        ("truco accept 3c 5b", "mao", "4c 12o down:4c down:12o deck"),
        ("3c 1e 5b 12o 4c", "pe", "6b down:6b truco deck"),
        ("deck", None, ""),
    ],
)
def test_legal_actions(actions, to_act, legal):
    hand = played(actions)
    assert (hand.to_act, set(hand.legal_actions)) == (to_act, set(legal.split()))


def test_envido_points_reach_the_target_first():
    both_reach = played("falta_envido accept show 3c deck", score=(23, 23)).state()[0]
    assert (match_winner(both_reach), won_by_falta(both_reach, PE)) == (PE, True)
    by_tricks = played("falta_envido refuse 3c deck", score=(22, 0)).state()[0]
    assert (match_winner(by_tricks), won_by_falta(by_tricks, MAO)) == (MAO, False)
    assert match_winner(played("deck", score=(23, 22)).state()[0]) == NOBODY


def test_a_hand_is_an_immutable_value():
    hand = played("envido")
    assert hand.play("refuse") != hand == played("ENVIDO", "12o 4c 3c", "1e 5p 6p")
    assert eval(repr(hand), {"Hand": tl.Hand}) == hand
    with pytest.raises(AttributeError):
        hand.points = (9, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("3c 4c 8o", PE_CARDS), "'8o' is not a card"),
        (("3c 4c", PE_CARDS), "three cards, not 2"),
        (("3c 4c 1e", PE_CARDS), "1e is dealt twice"),
        ((MAO_CARDS, PE_CARDS, (24, 0)), "from 0 to 23"),
    ],
)
def test_bad_deals_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        tl.Hand(*arguments)


@given(st.integers(0, 10**6), st.sampled_from([tl.Rules(), tl.Rules(30, "leader", False)]))
def test_every_hand_ends_and_refuses_illegal_actions_by_naming_the_legal_ones(seed, rules):
    *positions, end = random_play(seed, rules)
    assert len(end.actions) < 20
    assert sum(end.points) >= 1
    assert end.legal_actions == ()
    hand = positions[seed % len(positions)]
    for action in {*ACTION_WORDS.values(), "pass", "nonsense"} - set(hand.legal_actions):
        with pytest.raises(ValueError, match=", ".join(hand.legal_actions)):
            hand.play(action)


def test_the_recorded_hands_replay_to_their_points(authors_file):
    rows = pd.read_csv(authors_file("replayed_hands.csv")).to_dict("records")
    ends = [tl.Hand.from_log(row) for row in rows]
    assert len(ends) == 1530
    assert all(hand.is_over for hand in ends)
    assert [hand.points for hand in ends] == [(row["mao_points"], row["pe_points"]) for row in rows]
