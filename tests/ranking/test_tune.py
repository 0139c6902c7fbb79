"""The score of an agent, and the choice of the best candidate for each part of the game."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.cluster import KMeans

import truco_lab as tl
from truco_lab._util.workers import generator
from truco_lab.game.questions import SCENARIOS

JUDGED = {"matches": 500, "progress": False}
SMALL = JUDGED | {"duel_matches": 20, "rounds": 1}
STEADY = tl.ScriptedAgent(bluff=0, slow_play=0)
pytestmark = pytest.mark.usefixtures("judged_once")


@dataclass(frozen=True)
class Lucky(tl.Agent):
    """All of them play at random, each by a stream of its own."""

    stream: int

    def answer(self, views, rng):
        return tl.RandomAgent().answer(views, generator(self.stream, rng.integers(2**62)))


class Broken(tl.Agent):
    def answer(self, views, rng):
        raise RuntimeError("out of order")


@dataclass(frozen=True)
class GivesUp(tl.Agent):
    way: int

    def answer(self, views, rng):
        answers = STEADY.answer(views, rng)
        views["score"] = 0  # the positions must not suffer
        return np.where(tl.allows(views, self.way), self.way, answers)


def test_balanced_scores_0_and_the_others_rank_as_they_play(base):
    agents = {"random": tl.RandomAgent(), None: tl.BalancedAgent(), ("steady", 1): lambda rep: STEADY}
    table = tl.score_schemes(base, agents | {"one": KMeans(1)}, **JUDGED)
    assert table.scheme.tolist() == [None, ("steady", 1), "one", "random"]
    assert table.kind.tolist() == ["agent", "agent", "scheme", "agent"]
    assert table.low[0] < 0 < table.high[0] < 0.03
    assert table.rows.isna().tolist() == [True, True, False, True]
    assert f"{100 * table.estimate[1]:.1f} points" in repr(table).splitlines()[2]


def test_the_deck_and_a_card_face_down_count_alike_and_no_agent_changes_the_positions(base):
    agents = {"before": STEADY, "deck": GivesUp(tl.Answer.DECK), "down": GivesUp(tl.Answer.FACE_DOWN), "after": STEADY}
    scores = tl.score_schemes(base, agents, **JUDGED).set_index("scheme").estimate
    assert scores["deck"] == scores["down"] < scores["before"] == scores["after"]


def test_the_notes_say_when_a_scheme_has_too_few_positions_for_its_rows(base):
    schemes = {k: {"envido_call": tl.Scheme(KMeans(k), ["p", "score"])} for k in (2, 40)}
    assert tl.score_schemes(base, schemes, **JUDGED).set_index("scheme").notes.str.contains("matches").to_dict() == {
        2: False,
        40: True,
    }
    assert "In the reference" in tl.score_schemes(base, schemes, reference=40, **JUDGED).notes.item()


@pytest.mark.parametrize(
    ("by", "part"), [("scenario", "card/1"), ("question", "card"), ("family", "card"), (None, "the whole game")]
)
def test_a_planted_candidate_wins_its_part_and_ties_go_to_the_reference(base, by, part):
    careless = tl.MixedAgent(STEADY, {"card/1": tl.RandomAgent()})
    found = tl.tune(base, {"planted": STEADY, None: Broken(), 7: careless}, by, reference=7, **SMALL)
    choices = found.choices.set_index("part")
    assert choices.candidate[choices.candidate != 7].to_dict() == {part: "planted"}
    assert choices.low[part] > 0
    assert found.table.estimate[0] == pytest.approx(choices.gain[part])
    left = tl.score_schemes(base, {"best": found.best, 0: STEADY}, reference=0, **JUDGED)
    assert left.estimate.item() == pytest.approx(0)
    assert (found.tries, list(found.failures)) == (3, [None])
    assert "out of order" in repr(found)


@pytest.mark.slow
def test_the_gain_among_equals_covers_0_though_their_choice_looks_like_a_gain(base):
    runs = [{n: Lucky(20 * run + n) for n in range(20)} for run in range(3)]
    for found in (tl.tune(base, candidates, **SMALL | {"duel_matches": 2}) for candidates in runs):
        gain = found.table.iloc[0]
        assert gain.low < 0 < gain.high < found.scores.max().sum()


def test_the_duels_are_those_of_the_best_and_the_reference(base):
    found = tl.tune(base, {"random": tl.RandomAgent(), "steady": STEADY}, None, **SMALL | {"duel_matches": 400})
    table = found.table.set_index("measure")
    assert list(table.index) == ["score_gain", "win_rate", "balanced_win_rate", "balanced_gain"]
    assert table.high.balanced_win_rate < 0.5 < table.low.win_rate
    assert 0 < table.low.balanced_gain < table.estimate.balanced_gain < table.estimate.balanced_win_rate
    assert f"{100 * table.estimate.score_gain:.1f} points" in repr(found)
    assert all(words in found.caption for words in ("this base", "leaderboard", "simulated", "Seed: 0"))
    assert "deal intervals" in found.to_latex(caption="Mine.").split("Mine.")[1]
    assert "steady was scripted (bluff 0; slow_play 0), and won the whole game" in found.methods()
    assert found.plot().get_yticklabels()[0].get_text() == "the whole game: steady"


def test_a_reference_that_wins_everywhere_gains_exactly_nothing(base):
    found = tl.tune(base, {"steady": STEADY, "again": STEADY}, **SMALL)
    assert found.best is STEADY
    assert not found.table.set_index("measure").filter(like="gain", axis=0)[["estimate", "low", "high"]].any(axis=None)


def test_a_scheme_competes_only_where_it_plays_and_against_pvcnps_where_the_reference_has_none(base):
    good = tl.Scheme(KMeans(4), ["solved_p"])
    schemes = {
        "one": {"truco_call": KMeans(1), "card/0": KMeans(1)},
        "good": dict.fromkeys(["truco_call", "envido_reply"], good),
    }
    found = tl.tune(base, schemes, "family", **SMALL)
    assert found.choices.candidate.tolist() == ["good", "good", "one"]
    assert found.scores.isna().to_numpy().tolist() == [[False] * 3, [False, False, True]]
    assert {key: scheme.listed for key, scheme in found.best.items()} == {
        **dict.fromkeys(["envido_reply", "truco_call"], good.listed),
        "card/0": [],
    }
    assert tl.VotedAgent(base, found.best).explain(tl.Hand("7o 5o 4b", "7c 12c 3e").play("envido")).action


class Bins:
    """Its setting is private, so two of them look alike."""

    def __init__(self, count):
        self._count = count

    def fit_predict(self, features):
        return np.digitize(np.asarray(features)[:, 0], np.linspace(0, 1, self._count + 1)[1:-1])


def test_the_best_schemes_are_the_winners_also_where_they_look_alike(base):
    one, four = (tl.Scheme(Bins(count), ["p"], scale=False) for count in (1, 4))
    found = tl.tune(base, {"a": {"envido": one, "truco": one}, "b": {"truco": four}}, "family", **SMALL)
    assert {key: scheme.clusterer._count for key, scheme in found.best.items()} == {"envido": 1, "truco": 4}


def test_the_best_agent_explains_each_answer_by_the_cases_of_its_winner(base):
    agents = {n: tl.CBRAgent(base, tl.Policy(None, "majority"), min_cases=n, threshold=1) for n in (1, 40)}
    found = tl.tune(base, agents, **SMALL)
    winners = dict(zip(found.choices.part, found.choices.candidate, strict=True))
    assert set(winners.values()) == {1, 40}
    for number, name in SCENARIOS.items():
        assert found.best.in_charge(number) is agents[winners.get(name, 1)]
    assert len(found.best.explain(tl.Hand("7o 5o 4b", "7c 12c 3e").play("envido")).cases)


@pytest.mark.slow
def test_two_workers_choose_alike(base):
    agents = {n: tl.ScriptedAgent(bluff=n / 4) for n in range(3)}
    one, two = (tl.tune(base, agents, n_jobs=n, **SMALL) for n in (1, 2))
    assert one.table.equals(two.table)
    assert one.choices.equals(two.choices)


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ({"a": STEADY}, {}, "at least 2"),
        ({"a": STEADY, "b": KMeans(2)}, {}, "all agents or all schemes"),
        ({"a": STEADY, "b": STEADY}, {"reference": "c"}, "they are a, b"),
        ({"a": STEADY, "b": STEADY}, {"by": "cluster"}, "choose from scenario"),
        ({"a": STEADY, "b": STEADY}, {"duel_matches": 3}, "even"),
        ({"a": STEADY, "b": tl.CFRAgent(rules=tl.Rules(12))}, {}, "different rules"),
    ],
)
def test_bad_input_is_refused_at_once(base, candidates, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tl.tune(base, candidates, **options)
