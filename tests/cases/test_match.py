"""The match that its caller steps, its counters, and PettingZoo's face of it."""

import numpy as np
import pandas as pd
import pytest
from helpers import log_of

import truco_lab as tl
from truco_lab.game.cards import NAMES, envido_value, is_flor, parse_cards
from truco_lab.game.views import COUNTERS

STEADY = tl.ScriptedAgent(bluff=0, slow_play=0)


@pytest.mark.parametrize("number", [0, 3])
def test_a_match_stepped_by_agents_answers_or_actions_is_the_duels(number):
    duel = tl.duel(STEADY, tl.ScriptedAgent(bluff=1, slow_play=0), 4, seed=1)
    expected, row = duel.hands.query("match == @number").reset_index(drop=True), duel.matches.iloc[number]
    by_actions, by_answers, by_agents = (tl.Match(seed=1, number=number, names=duel.names) for _ in range(3))
    by_actions.step(*" ".join(expected.actions).split())
    by_answers.step(*duel.decisions.query("match == @number").answer)
    while not by_agents.is_over:
        by_agents.step([STEADY, tl.ScriptedAgent(bluff=1, slow_play=0)][by_agents.to_act])
    for match in (by_actions, by_answers, by_agents):
        pd.testing.assert_frame_equal(match.hands.drop(columns="log_id"), expected.drop(columns="log_id"))
        assert (match.score, match.winner, match.to_act) == ((row.score, row.opponent_score), int(not row.won), None)
        paid = match.payouts.sum()
        assert (paid.envido_0 + paid.tricks_0, paid.envido_1 + paid.tricks_1) == match.score


def test_when_both_pass_the_target_the_envido_decides():
    match = tl.Match(seed=1, rules=tl.Rules(target=1)).step("envido", "refuse", "deck")
    assert (match.score, match.winner) == ((1, 1), 0)
    assert match.payouts.iloc[0].tolist() == [1, 0, 0, 1]
    with pytest.raises(ValueError, match="the match is over"):
        match.step("pass")


def test_an_illegal_move_changes_nothing_and_any_card_goes_face_down():
    match = tl.Match(seed=1)
    with pytest.raises(ValueError, match=r"'vale4' is illegal here: player 1 may answer"):
        match.step("truco", "vale4")
    highest = match.hand.mao.split()[0]
    assert match.step(f"down:{highest}").hand.actions == (f"down:{highest}",)


def detected(pe, actions):
    decisions = tl.replay(log_of(("7c 12o 4b", pe, actions), ("7c 12o 4b", pe, "4b deck"), match=0))
    return decisions.query("hand_id == 1 and seat == 'pe'").envido_fishing_detected.iloc[0]


def test_detection_rests_on_what_was_shown():
    assert [detected(pe, "7c envido accept show deck") for pe in ("10b 1o 5o", "7o 6c 12c", "10b 1o 5e")] == [0, 0, 1]
    assert detected("10b 1o 5o", "7c envido accept show 10b 5o 12o 4b 1o") == 1


def redealt(row, seat, rng):
    """The hand with other cards wherever `seat` showed none, and the same value if he announced it."""
    hand, words = tl.Hand.from_log(row), row.actions.split()
    held, other = (getattr(hand, name).split() for name in (seat, "pe" if seat == "mao" else "mao"))
    hidden, is_announced = [c for c in held if c not in words], hand.state()["announced"][0, int(seat == "pe")]
    for _ in range(300):
        swaps = dict(zip(hidden, rng.permutation([c for c in NAMES if c not in held + other]), strict=False))
        cards = [swaps.get(card, card) for card in held]
        new, old = parse_cards(cards), parse_cards(held)
        if is_flor(*new) == is_flor(*old) and (not is_announced or envido_value(*new) == envido_value(*old)):
            return " ".join(cards)
    return " ".join(held)


@pytest.mark.parametrize("odds", [tl.win_probability, lambda views: (views["envido"] + views["high"]) / 90])
def test_redealing_what_a_player_has_not_seen_changes_none_of_his_counters(odds):
    hands = tl.duel(tl.ScriptedAgent(bluff=0.5), tl.RandomAgent(), 60, seed=2).hands
    changed, rng = hands.copy(), np.random.default_rng(0)
    for row in hands.itertuples():
        seat = "mao" if row.mao_player == "random" else "pe"
        changed.loc[row.Index, f"{seat}_cards"] = redealt(row, seat, rng)
    before, after = (
        tl.replay(log, tl.Labelling(odds=odds)).set_index("player")[list(COUNTERS)] for log in (hands, changed)
    )
    assert before.loc["scripted"].equals(after.loc["scripted"])
    assert not before.loc["random"].equals(after.loc["random"])
    assert before.loc["scripted"].envido_bluff_detected.max() > 0


def test_an_agent_that_asks_gets_the_counters_of_the_log_and_no_other_does():
    class Spy(tl.Agent):
        def __init__(self, uses_counters):
            self.uses_counters, self.seen = uses_counters, []

        def answer(self, views, rng):
            self.seen.append(views.copy())
            return tl.ScriptedAgent(bluff=0.5).answer(views, rng)

    asking, other = Spy(True), Spy(False)
    logged = tl.duel(asking, other, 20).decisions.query("player == 'Spy'")
    seen = pd.DataFrame(np.concatenate(asking.seen))
    columns = ["score", "opponent_score", "high", "envido", *COUNTERS]
    assert sorted(seen[columns].to_numpy().tolist()) == sorted(logged[columns].to_numpy().tolist())
    assert seen[list(COUNTERS)].max().sum() > 10
    assert COUNTERS[0] not in other.seen[0].dtype.names


@pytest.mark.parametrize("attribute", ["truco_bluff_failures", lambda views: views["truco_bluff_failures"]])
def test_retrieval_goes_by_counters(base, attribute):
    similarity = tl.Similarity(attributes=lambda scenario: ["is_mao", attribute])
    base.save("base.parquet")
    agent, cases = tl.CBRAgent(tl.CaseBase.load("base.parquet"), "NPS", similarity=similarity), base.cases
    asked = cases.query("question == 'truco_reply' and truco_bluff_failures == 1").head(5)
    found = agent.neighbours(asked).query("similarity == 1")
    assert len(found)
    assert (cases.truco_bluff_failures[found.case] == 1).all()
    duel = tl.duel(tl.MixedAgent(STEADY, {"truco": agent}), STEADY, 10)
    own = duel.decisions[(duel.decisions.player != "scripted") & duel.decisions.question.str.startswith("truco")]
    assert [tl.Answer(a).name.lower() for a in agent.answer(own, None)] == own.answer.tolist()
    assert tl.CBRAgent(base, similarity=similarity).explain(tl.Hand("1e 1b 7e", "4b 5o 6c")).action
    with pytest.raises(ValueError, match="which these cases lack"):
        tl.CBRAgent(tl.CaseBase(cases.drop(columns=list(COUNTERS))), similarity=similarity)
