import pytest

import truco_lab as tl


@pytest.mark.slow
def test_an_imitation_recovers_a_planted_expert(base):
    teacher = tl.ScriptedAgent(bluff=0.3, slow_play=0)
    imitation = tl.ImitationExpert(tl.learn(base, teacher, 100, trigger=tl.AtRandom(1)).reviews)
    scores = imitation.agreement().query("question == 'all'").set_index("predictor")
    assert scores.low["likeliest answer"] > scores.high[["commonest answer", "the proposal"]].max()
    calls = tl.duel(imitation, imitation, 400).decisions.query(
        "question == 'envido_call' and p < 0.5 and answer != 'flor'"
    )
    assert (calls.answer != "pass").mean() == pytest.approx(0.3, abs=0.07)


def test_the_imitation_of_the_real_expert_says_where_it_guesses(human):
    gaps = human.expert.extrapolation(human.reviews).query("extrapolates")
    assert set(gaps.question) == {"truco_call", "truco_reply", "card"}
    assert set(gaps.p) == {"0.50-0.85"}


def test_the_imitations_agreement_leaves_out_forced_last_cards(human):
    cards = human.reviews.query("question == 'card'")
    assert set(human.expert.agreement().query("question == 'card'").n) == {(cards.table < 4).sum()} != {len(cards)}
