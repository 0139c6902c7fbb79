"""Surveys, and strength without luck. Agents stand in for the people."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import faces
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import truco_lab as tl
from truco_lab.game.agent import agent_id
from truco_lab.game.cards import envido_value
from truco_lab.game.views import views_of
from truco_lab.people.kappa import kappa_of
from truco_lab.selfplay.playouts import Course

STEADY = tl.ScriptedAgent(bluff=0, slow_play=0)


def test_a_survey_is_blind_seeded_timed_and_resumed(base):
    positions = base.cases.sample(12, random_state=0)
    pictures = []
    for _ in range(12):
        screen = tl.SurveyScreen(positions, "ana", "ana.jsonl", seed=1)
        pictures.append(screen.children[0].value)
        screen.children[1].children[-1].click()
    screen.children[3].children[0].click()
    assert screen.children[0].value == pictures[-1]
    screen.children[1].children[0].click()
    answers = tl.read_surveys("ana.jsonl")
    asked = positions.iloc[answers.position]
    assert sorted(answers.position) == list(range(12)) != answers.position.tolist()
    assert answers.seconds.isna().tolist() == [True] * 11 + [False]
    assert answers.seconds.iloc[-1] >= 0
    lowest = [
        next(card for card in ("low", "middle", "high", legal.split()[-1]) if card in legal) for legal in asked.legal
    ]
    assert answers.answer.tolist() == [*lowest[:-1], asked.legal.iloc[-1].split()[0]]
    for picture, case in zip(pictures, asked.itertuples(), strict=True):
        known = {
            case.high_card,
            case.middle_card,
            case.low_card,
            case.opponent_card_1,
            case.opponent_card_2,
            case.opponent_card_3,
        }
        assert set() < faces(picture) <= known
        assert "p = " not in picture
    hidden = positions.assign(answer="pass", won=0, true_opponent_envido=0)
    assert tl.SurveyScreen(hidden, "ana", "again.jsonl", seed=1).children[0].value == pictures[0]
    tl.SurveyScreen(positions.head(3), "bia", "bia.jsonl")
    with pytest.raises(ValueError, match="other positions"):
        tl.read_surveys("ana.jsonl", "bia.jsonl")


def test_kappa_finds_who_answers_alike_and_answers_become_cases(base):
    positions = base.cases.query("question == 'truco_reply'").head(80)
    for name, agent in {"a": STEADY, "b": STEADY, "c": tl.RandomAgent()}.items():
        tl.SurveyScreen(positions, name, f"{name}.jsonl", seed=ord(name)).stand_in(agent)
    answers = tl.read_surveys("a.jsonl", "b.jsonl", "c.jsonl")
    table = tl.kappa(answers, [STEADY]).query("question == 'all'").set_index(["first", "second"])
    wide = answers.pivot(index="position", columns="player", values="answer").astype(str)
    assert table.kappa["a", "b"] == table.kappa["a", "scripted"] == 1
    assert set(answers.source) == {"agent"}
    assert table.kappa["a", "c"] == pytest.approx(cohen_kappa_score(wide.a, wide.c))
    assert table.low["a", "c"] < 0.1 < table.low["everyone", "everyone"] < table.high["everyone", "everyone"] < 0.6
    assert set(tl.kappa(answers.query("player == 'a' and position < 9 or player == 'b' and position > 9")).n) == {0}
    taught = tl.CaseBase(answers.query("player == 'a'"))
    copy = tl.CBRAgent(taught, tl.Policy(None, "majority"), threshold=1, min_cases=1)
    assert (copy.answer(positions, None) == STEADY.answer(positions, np.random.default_rng(0))).mean() > 0.95
    assert len(base + taught) == len(base) + 80


def test_redealt_cards_fit_all_that_the_decider_saw_and_how_the_opponent_plays():
    course = Course(tl.Hand("3e 12c 6o", "7b 6b 2c").play("3e", "real_envido", "refuse", "down:2c", "deck").state())
    last = np.array([len(course.moves) - 1])
    asked = np.flatnonzero(course.states["question"] == tl.Question.ENVIDO_REPLY)
    states, _ = course.redealt(asked, 3000, STEADY, np.random.default_rng(0))
    assert (views_of(states) == views_of(course.states[asked])).all()
    values = [envido_value(*cards) for cards in states["cards"][:, 1]]
    assert min(values) > 30
    assert len(np.unique(states["cards"][:, 1], axis=0)) > 10
    assert not len(course.redealt(last, 300, STEADY, np.random.default_rng(0))[0])  # it never plays face down


@pytest.mark.slow
@pytest.mark.parametrize(("is_known", "narrowing"), [(False, 0.85), (True, 0.6)])
def test_the_adjusted_win_rate_is_unbiased_and_narrower(is_known, narrowing):
    person, opponent = tl.ScriptedAgent(noise=0.1, bluff=0, accept_above=0.6), tl.ScriptedAgent(bluff=0.3)
    truth = tl.duel(person, opponent, 6000, seed=1).win_rate
    hands = tl.duel(person, opponent, 120, seed=2).hands.query("match % 4 in (0, 3)").drop(columns="pair")
    table = tl.adjusted_win_rate(hands.iloc[:-1], "scripted", opponent if is_known else None)
    plain, adjusted = table.itertuples()
    three_errors = 3 * (adjusted.high - adjusted.low) / 4
    assert abs(adjusted.estimate - truth) < three_errors
    assert (adjusted.matches, adjusted.unfinished) == (59, 1)
    assert adjusted.high - adjusted.low < narrowing * (plain.high - plain.low)


def test_luck_needs_the_player_and_the_very_opponent():
    hands = tl.duel(STEADY, tl.RandomAgent(), 4).hands
    with pytest.raises(ValueError, match="the players are scripted, random"):
        tl.adjusted_win_rate(hands, "ana")
    with pytest.raises(ValueError, match="would not have made"):
        tl.adjusted_win_rate(hands, "scripted", STEADY)
    with pytest.raises(ValueError, match="no whole match"):
        tl.adjusted_win_rate(
            hands[hands.hand < 1].assign(actions="deck", mao_points=0, pe_points=1, match=None), "random"
        )


def test_an_agent_that_the_log_does_not_have_is_not_passed_over_in_silence():
    hands = tl.duel(STEADY, tl.RandomAgent(), 6).hands.assign(agent_id=agent_id(tl.RandomAgent()))
    with pytest.warns(UserWarning, match="played none of these hands"):
        tl.adjusted_win_rate(hands, "scripted", tl.SearchAgent())


def test_without_ids_a_taught_agent_is_known_by_its_logged_name():
    class Taught(tl.RandomAgent):
        name, data = "random", "human + expert (eva)"

    names = ["random", "random + expert (eva)"]
    duels = [tl.round_robin({"ana": STEADY, name: tl.RandomAgent()}, 2).duels[0] for name in names]
    with pytest.warns(UserWarning, match="too few"):
        table = tl.adjusted_win_rate(pd.concat(duel.hands for duel in duels), "ana", Taught()).loc["adjusted"]
    assert table.opponent[table.luck_taken_out.str.contains("opponent")].tolist() == names[1:]


def test_a_position_whose_line_was_deleted_is_asked_again(base):
    positions, journal = base.cases.head(6), Path("ana.jsonl")
    tl.SurveyScreen(positions, "ana", journal).stand_in(STEADY)
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:2] + lines[3:]))
    tl.SurveyScreen(positions, "ana", journal).stand_in(STEADY)
    assert sorted(tl.read_surveys(journal).position) == list(range(6))


def test_a_deleted_line_never_revives_an_answer_that_was_taken_back(base):
    journal = Path("ana.jsonl")
    tl.SurveyScreen(base.cases.head(3), "ana", journal).stand_in(STEADY)
    header, _, *others = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([header, *others, '{"take_back": 3}\n']))
    with pytest.raises(ValueError, match=r"entry 3: .* was a line deleted"):
        tl.read_surveys(journal)


@pytest.mark.slow
@pytest.mark.parametrize(("raters", "positions"), [(2, 10), (3, 10)])
def test_kappas_interval_holds_for_few_answers(raters, positions):
    """Each gives the position's own answer four times in five, and else one by lot, so kappa is 0.8 squared."""
    rng, holds = np.random.default_rng(0), []
    for _ in range(150):
        own, by_lot = rng.integers(2, size=(positions, 1)), rng.integers(2, size=(positions, raters))
        answers = np.where(rng.random(by_lot.shape) < 0.8, own, by_lot)
        estimate, low, high, _ = kappa_of(answers, 0)
        holds += [low <= 0.64 <= high] if answers.std() else []
    assert np.mean(holds) > 0.9
    assert raters == 2 or estimate == pytest.approx(fleiss_kappa(aggregate_raters(answers)[0]))


def test_two_answers_that_agree_leave_kappa_in_doubt():
    estimate, low, high, _ = kappa_of(np.array([[0, 0], [1, 1]]), 0)
    assert estimate == high == 1
    assert low < 0


def test_each_opponent_has_its_own_rate_and_few_matches_are_called_so():
    def played(opponent, name, matches):
        hands = tl.round_robin({"ana": tl.RandomAgent(), name: opponent}, matches).duels[0].hands
        return hands.assign(match=name + hands.match.astype(str)).drop(columns="pair")

    against_bia = played(tl.SearchAgent(bluff=0.5), "bia", 2).query("match == 'bia0'")
    against_bia = against_bia.assign(mao_source="human", pe_source="human")
    with pytest.warns(UserWarning, match="too few"):
        table = tl.adjusted_win_rate(pd.concat([played(STEADY, "agent", 8), against_bia]), "ana", STEADY)
    adjusted = table.loc["adjusted"].set_index("opponent")
    assert adjusted.matches.to_dict() == {"agent": 8, "bia": 1}
    assert adjusted.note.tolist() == ["", "too few matches"]
    assert adjusted.luck_taken_out.tolist() == ["the deals' and the opponent's", "the deals'"]
    assert (table.low >= 0).all()
    assert table.estimate.between(table.low, table.high).all()


def test_an_erratic_agent_is_not_taken_for_every_opponent():
    players = {"ana": tl.ScriptedAgent(), "RandomAgent": tl.RandomAgent(), "steady": STEADY}
    duels = tl.round_robin(players, 6).duels[:2]
    hands = pd.concat(duel.hands.assign(match=duel.hands.match + 10 * n) for n, duel in enumerate(duels))
    hands = hands.replace("RandomAgent", tl.RandomAgent().name)
    table = tl.adjusted_win_rate(hands, "ana", tl.RandomAgent()).loc["adjusted"].set_index("opponent")
    assert table.luck_taken_out.to_dict() == {
        tl.RandomAgent().name: "the deals' and the opponent's",
        "steady": "the deals'",
    }


def test_kappa_names_who_has_not_answered_and_explains_what_it_cannot_compute(base):
    positions = base.cases.query("question == 'truco_call' and p < 0.1")[:4]
    screens = [tl.SurveyScreen(positions, name, f"{name}.jsonl") for name in ("ana", "bia", "cris")]
    assert tl.kappa(tl.read_surveys("ana.jsonl"), [STEADY]).note.tolist() == ["ana has not answered yet"]
    for screen in screens[:2]:
        screen.stand_in(STEADY)
    table = tl.kappa(tl.read_surveys("ana.jsonl", "bia.jsonl", "cris.jsonl")).query("question == 'all'")
    assert table.kappa.isna().all()
    assert table.note.str[:20].tolist() == ["every answer was the", "cris has not answere"]
