import numpy as np
import pytest
from helpers import log_of

import truco_lab as tl
from truco_lab.game.views import COUNTERS

WEAK, STRONG, PLAIN = "4e 5b 6o", "1e 7o 6e", "3c 12c 11b"  # PLAIN is middling for envido and truco alike
HIGH_ENVIDO = "7c 6c 4b"


@pytest.mark.parametrize(
    ("kind", "mao", "pe", "success", "failure"),
    [
        ("envido_bluff", WEAK, PLAIN, "envido refuse deck", "envido accept show deck"),
        ("envido_slow_play", HIGH_ENVIDO, PLAIN, "4b envido real_envido refuse deck", "4b envido accept hide deck"),
        ("envido_fishing", PLAIN, WEAK, "11b envido refuse deck", "11b envido real_envido refuse deck"),
        ("truco_bluff", WEAK, PLAIN, "truco refuse", "truco envido refuse deck"),
        ("truco_slow_play", STRONG, PLAIN, "6e truco retruco refuse", "6e truco accept deck"),
        ("truco_fishing", PLAIN, "1b 5b 6o", "12c 1b 5b 11b 3c truco refuse", "12c 1b 5b 11b 3c truco accept 6o"),
    ],
)
def test_each_kind_with_its_success_and_its_failure(kind, mao, pe, success, failure):
    decisions = tl.replay(log_of((mao, pe, success), (mao, pe, failure)))
    first = decisions[decisions.deception == kind].drop_duplicates("hand_id")
    assert first.succeeded.tolist() == [True, False]
    assert first.seat.nunique() == 1
    assert (first.opportunity == kind).all()


def kinds(mao, pe, actions, **options):
    return tl.replay(log_of((mao, pe, actions)), tl.Labelling(**options)).deception.dropna().tolist()


def test_what_is_not_deception():
    assert kinds(PLAIN, WEAK, "envido accept hide truco accept 11b deck") == []  # honest bets, and weak accepts
    assert kinds(PLAIN, HIGH_ENVIDO, "11b deck") == []  # only the mão plays envido slowly
    assert kinds(PLAIN, "1b 7o 4e", "11b deck") == []  # a pass when not leading
    assert kinds("4o 5o 6o", PLAIN, "flor deck") == []


def test_envido_is_played_slowly_once_a_hand_at_most():
    assert kinds(HIGH_ENVIDO, PLAIN, "truco accept deck").count("envido_slow_play") == 1


def test_a_raise_with_a_weak_hand_is_a_bluff_even_for_the_pe():
    assert kinds(PLAIN, WEAK, "envido real_envido refuse deck") == ["envido_bluff"]


def test_the_thresholds_are_parameters():
    assert kinds(PLAIN, WEAK, "truco refuse", weak=0.95, strong=0.99) == ["truco_bluff"]
    assert kinds(PLAIN, WEAK, "3c deck", strong=0.5) == ["envido_slow_play", "truco_slow_play"]


@pytest.mark.parametrize(
    ("actions", "exposed"),
    [
        ("envido refuse deck", False),
        ("envido accept show deck", True),
        ("truco accept 6o 3c 11b 5b", False),
        ("truco accept 6o down:3c 5b 11b 12c 4e", True),
        ("truco accept 6o down:3c down:5b 11b 12c 4e", False),
    ],
)
def test_exposure_needs_proof(actions, exposed):
    decisions = tl.replay(log_of((WEAK, PLAIN, actions)))
    assert decisions[decisions.deception.notna() & (decisions.seat == "mao")].exposed.tolist() == [exposed]


@pytest.mark.parametrize("named", [True, False])
def test_counters_follow_the_player_through_his_match(named):
    played = [
        (WEAK, PLAIN, "envido accept show deck"),
        (PLAIN, WEAK, "11b envido refuse deck"),
        (PLAIN, WEAK, "11b deck"),
    ]
    players = {"mao_player": list("abaa"), "pe_player": list("babb")} if named else {}
    decisions = tl.replay(log_of(*played, played[2], match=[0, 0, 0, 1], **players))
    counters = decisions.groupby(["hand_id", "seat"], observed=True)[list(COUNTERS)].first()
    assert len(COUNTERS) == 24

    def seen(hand, seat):
        return counters.loc[(hand, seat)].loc[lambda row: row > 0].to_dict()

    assert seen(0, "mao") == seen(3, "mao") == seen(3, "pe") == {}
    assert seen(1, "pe") == {"envido_bluff_failures": 1, "envido_bluff_exposed": 1}
    assert seen(1, "mao") == seen(2, "pe") == {"envido_bluff_detected": 1}
    assert seen(2, "mao") == seen(1, "pe") | {"envido_fishing_successes": 1}


@pytest.mark.parametrize(
    "odds", [lambda v: np.full(len(v), np.nan), lambda v: 100 * tl.win_probability(v), lambda v: 0.5]
)
def test_odds_must_be_a_chance_for_each_view(hands, odds):
    with pytest.raises(ValueError, match="odds must give"):
        tl.replay(hands, tl.Labelling(odds=odds))


@pytest.mark.parametrize(
    ("actions", "slow_plays"),
    [
        ("deck", []),
        ("7b deck", ["envido_slow_play", "truco_slow_play"]),
        ("7b 4c deck", ["envido_slow_play", "truco_slow_play"]),
    ],
)
def test_a_pass_on_the_way_to_the_deck_is_no_slow_play(actions, slow_plays):
    hands = log_of(("1e 1b 7b", "4c 5o 6e", actions))
    for decisions in (tl.replay(hands), tl.CaseBase(tl.CaseBase(hands).cases).cases):
        assert decisions.deception.dropna().tolist() == slow_plays
