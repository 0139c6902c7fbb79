"""What every agent must do, the yardsticks included."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import POLICIES, random_play, views_from
from sklearn.base import clone

import truco_lab as tl
from truco_lab.game.cards import NAMES


@pytest.fixture(scope="module")
def agents(base, tmp_path_factory):
    return {
        **{policy: tl.CBRAgent(base, policy) for policy in POLICIES},
        "lottery": tl.CBRAgent(base, tl.Policy("lottery", "lottery")),
        "no cases": tl.CBRAgent(base[:0]),
        "random": tl.RandomAgent(),
        "scripted": tl.ScriptedAgent(),
        "imitation": tl.ImitationExpert(tl.learn(base, tl.ScriptedAgent(), 10).reviews),
        "sartre": tl.SartreAgent(base),
        "search": tl.SearchAgent(),
        "foresight": tl.ForesightAgent(base),
        "tuned": tl.TunedAgent(base),
        "mixed": tl.MixedAgent(tl.CBRAgent(base, "NPS"), {"envido": tl.ScriptedAgent()}),
        "cfr": tl.CFRAgent(1, cache=tmp_path_factory.mktemp("cfr")),
        "balanced": tl.BalancedAgent(5, cache=tmp_path_factory.mktemp("balanced")),
        "exploiter": tl.Exploiter.train(tl.RandomAgent(), 2000, method="tiles"),
    }


def redealt(hand, rng):
    """The same position, with other cards for those that the player to act has not seen."""
    own_seat = ("mao", "pe").index(hand.to_act)
    own, other = (hand.mao.split(), hand.pe.split())[:: 1 - 2 * own_seat]
    hidden = [card for card in other if card not in hand.actions]
    for _ in range(200):
        swap = dict(zip(hidden, rng.permutation([card for card in NAMES if card not in own + other]), strict=False))
        deal = (own, [swap.get(card, card) for card in other])[:: 1 - 2 * own_seat]
        actions = [f"down:{swap[a[5:]]}" if a[5:] in swap else a for a in hand.actions]
        try:
            twin = tl.Hand(*deal, hand.score).play(*actions)
        except ValueError:
            continue
        a, b = hand.state()[0], twin.state()[0]
        heard = ["envido"] * bool(a["announced"][1 - own_seat]) + ["has_flor"] * bool(a["flor_calls"])
        if twin.to_act == hand.to_act and all((a[name] == b[name]).all() for name in heard):
            return twin
    return hand


@pytest.fixture(scope="module")
def twins():
    rng = np.random.default_rng(0)
    pairs = [(hand, redealt(hand, rng)) for seed in range(120) for hand in random_play(seed) if not hand.is_over]
    assert sum(hand != twin for hand, twin in pairs) > 500
    return pairs


class Recorder(tl.ScriptedAgent):
    """Passes whenever it can, so that it is asked every question, and keeps all that it is shown."""

    def __init__(self):
        vars(self)["shown"] = []

    def answer(self, views, rng):
        self.shown.append(views.tolist())
        return np.where(tl.allows(views, tl.Answer.PASS), tl.Answer.PASS, super().answer(views, rng))


def test_an_agent_is_shown_its_own_cards_and_nothing_of_the_unseen_ones(twins):
    def shown(hands):
        recorder = Recorder()
        for hand in hands:
            recorder.choose(hand)
        return recorder.shown

    hands, redealt_hands = zip(*twins, strict=True)
    assert shown(hands) == shown(redealt_hands)
    assert len(shown(hands)) > 1.5 * len(hands)
    assert shown([tl.Hand("3c 4c 12o", "1e 5b 6b")]) != shown([tl.Hand("3c 4c 12e", "1e 5b 6b")])


@pytest.mark.parametrize(
    "name",
    [
        *POLICIES,
        "lottery",
        "no cases",
        "random",
        "scripted",
        "imitation",
        "sartre",
        "search",
        "foresight",
        "cfr",
        "balanced",
        "exploiter",
        "tuned",
        "mixed",
    ],
)
def test_an_agent_answers_legally_by_its_views_and_its_stream_alone(agents, base, name):
    """What it was asked before, and having been sent to a worker, change nothing."""
    agent, views = agents[name], views_from(base, 6)
    first = agent.answer(views, np.random.default_rng(1))
    assert tl.allows(views, first).all()
    agent.answer(views[::-1], np.random.default_rng(2))
    for copy in (agent, pickle.loads(pickle.dumps(agent))):
        assert (copy.answer(views, np.random.default_rng(1)) == first).all()


def test_the_random_player_is_uniform_and_never_gives_up():
    answers = tl.duel(tl.RandomAgent(), tl.RandomAgent(), 1000).decisions
    assert not answers["answer"].isin(["deck", "face_down"]).any()
    opening = answers.query("legal == 'pass envido real_envido falta_envido'")["answer"].value_counts(normalize=True)
    np.testing.assert_allclose(opening.head(4), 0.25, atol=0.03)


def test_agents_clone_and_are_rebuilt_with_new_parameters(base):
    agent = tl.CBRAgent(base, "NPS", min_cases=3)
    agent.prepare()
    changed = replace(clone(agent), policy="PVS")
    assert (changed.name, changed.min_cases, changed.base, agent.name) == ("PVS", 3, base, "NPS")


def test_a_finished_hand_has_no_choice():
    with pytest.raises(ValueError, match="over"):
        tl.RandomAgent().choose(tl.Hand("3c 4c 12o", "1e 5b 6b").play("deck"))


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (lambda n: np.full(n, tl.Answer.VALE4), "answered vale4, but the legal answers are pass, envido"),
        (lambda n: np.full(n, 64), "answered 64"),
        (lambda n: ["pass"] * n, "one Answer for each"),
    ],
)
def test_an_illegal_answer_is_an_error_not_a_loss(answers, message):
    class Careless(tl.Agent):
        def answer(self, views, rng):
            return answers(len(views))

    with pytest.raises(ValueError, match=message):
        tl.duel(Careless(), tl.RandomAgent(), 2)
