import numpy as np
import pytest
from helpers import POLICIES, log_of

import truco_lab as tl
from truco_lab.game.questions import Answer

HAND = tl.Hand("7o 11e 4b", "3e 12c 6o").play("11e", "6o", "truco")
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def asked(base):
    cases = base.cases
    is_routine = cases.legal.str.contains("flor") | cases.scenario.isin(["card/4", "card/5", "showdown", "flor_reply"])
    return cases[~is_routine].sample(150, random_state=0)


def test_a_mixed_agent_asks_the_most_specific_part(base, asked):
    parts = {"truco": tl.CBRAgent(base, "PVS"), "truco_call": tl.SearchAgent(), "truco_call/2": tl.SartreAgent(base)}
    default = tl.CBRAgent(base, "NPS")
    mixed = tl.MixedAgent(default, parts)
    in_charge = [asked.scenario == "truco_call/2", asked.question == "truco_call", asked.question == "truco_reply"]
    expected = np.select(in_charge, [a.answer(asked, RNG) for a in parts.values()][::-1], default.answer(asked, RNG))
    assert (mixed.answer(asked, RNG) == expected).all()
    assert mixed.votes(asked).decision.unique().tolist() == asked.index[in_charge[0] | ~in_charge[1]].tolist()
    assert "by search" in repr(mixed.explain(tl.Hand("4b 5o 6c", "1e 1b 7e").play("envido", "refuse")))
    with pytest.raises(ValueError, match="no scenario is called 'cards'"):
        tl.MixedAgent(default, {"cards": default})


@pytest.mark.slow
def test_tuned_beats_the_papers_agent_and_shows_the_cases_behind_every_vote(human):
    people = tl.CaseBase(human.hands)
    tuned = tl.TunedAgent(people + tl.CaseBase(human.learning))
    result = tl.duel(tuned, tl.CBRAgent(people), 400, seed=5)
    assert result.interval[0] > 0.62
    assert tuned.data == "human + expert (published)"
    own = result.decisions.query("player == 'tuned' and match < 20 and table < 4 and question != 'showdown'")
    own = own[~own.legal.str.contains("flor") & (own.question != "flor_reply")]
    chosen = tuned.votes(own).query("chosen")
    assert chosen.answer.tolist() == own.answer.tolist()
    assert (chosen["count"] > 0).all()
    assert len(tuned.explain(HAND).cases) >= 30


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
    assert step.answer == step.answer_vote["merit"].idxmax() == "pass"
    assert len(step.cases) == 10


@pytest.mark.slow
def test_foresight_beats_the_papers_policies_on_the_human_base(human):
    base = tl.CaseBase(human.hands)
    agent = tl.ForesightAgent(base)
    assert min(tl.duel(agent, tl.CBRAgent(base, policy), 400, seed=1).interval[0] for policy in POLICIES) > 0.58
