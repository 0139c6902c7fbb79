"""Query strategies and budgets, and that no answer is ever lost or invented."""

import json
import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truco_lab as tl

EXPERT = tl.ScriptedAgent()


@pytest.fixture(scope="module")
def agents(base):
    return [tl.CBRAgent(base, "NPS"), tl.CBRAgent(base, "PVS")]


def boldest(asked):
    return asked.legal[-1]


def test_in_step_gives_the_same_run_where_nothing_depends_on_the_order(base, agents):
    options = {"agents": agents, "strategy": lambda batch: batch.is_weak, "seed": 3}
    one, many = (tl.learn(base, boldest, 7, in_step=n, **options) for n in (1, 4))
    pd.testing.assert_frame_equal(one.reviews, many.reviews)
    pd.testing.assert_frame_equal(one.hands, many.hands)
    pd.testing.assert_frame_equal(one.learned.cases, many.learned.cases)
    assert one.matches.drop(columns="covered").equals(many.matches.drop(columns="covered"))
    cases = one.learned.cases
    chosen = cases[cases.answer != "flor"]  # a flor may be the learner's routine, or the expert's choice
    assert chosen.reviewed.equals(chosen.p.lt(0.5) & chosen.question.ne("showdown"))
    assert 0 < cases.reviewed.sum() == one.matches.reviewed_cases.sum() < len(cases)


@pytest.mark.parametrize("in_step", [1, 10, 30])
def test_an_even_budget_is_spent_whole_over_the_run_on_the_highest_scores(base, agents, in_step):
    options = {"agents": agents, "strategy": lambda batch: batch.p, "budget": 90, "in_step": in_step}
    run = tl.learn(base, EXPERT, 30, evenly=True, **options)
    assert len(run.reviews) == 90
    assert run.reviews.p.median() > 0.9
    assert run.matches.consultations.to_numpy().reshape(3, 10).sum(axis=1).min() >= 12
    assert run.reviews.score.max() > 12


def test_a_plain_budget_goes_to_the_first_and_the_run_says_so(base, agents):
    run = tl.learn(base, EXPERT, 6, agents=agents, budget=5)
    assert run.matches.consultations.tolist() == [5, 0, 0, 0, 0, 0]
    assert "asked in only 1" in repr(run)


def test_a_strategy_sees_the_vote_the_neighbours_and_what_was_learned(base, agents):
    sizes = []

    def strategy(batch):
        chosen = batch.votes.query("chosen").set_index("decision").answer
        assert chosen.tolist() == batch.decisions.proposal[chosen.index].tolist()
        assert set(batch.neighbours.decision) == set(chosen.index)
        sizes.append(len(batch.learned))
        return np.ones(len(batch))

    run = tl.learn(base, boldest, 4, agents=agents, strategy=strategy, in_step=4)
    assert sizes == sorted(sizes)
    assert sizes[0] == 0 < sizes[-1] <= len(run.learned)


def test_the_learner_may_use_its_new_cases(base):
    def never_bets(asked):
        return asked.legal[0] if asked.question != "card" else None

    options = {
        "agents": [tl.CBRAgent(base[:300], tl.Policy(None, "majority"))],
        "trigger": tl.AtRandom(1),
        "in_step": 10,
    }
    fixed, growing = (tl.learn(base, never_bets, 40, refit_every=n, **options).matches for n in (None, 200))
    assert growing.interventions[20:].sum() < fixed.interventions[20:].sum() / 4
    with pytest.raises(ValueError, match="scripted has none"):
        tl.learn(base, EXPERT, 1, agents=[EXPERT], refit_every=10)


def test_a_resumed_run_is_the_unbroken_one_and_keeps_a_smaller_budget(base, agents):
    options = {"agents": agents, "strategy": lambda batch: batch.p, "budget": 40, "evenly": True, "in_step": 4}
    calls = iter(range(17))

    def tiring(asked):
        next(calls)
        return boldest(asked)

    tiring.name = "boldest"
    with pytest.raises(StopIteration):
        tl.learn(base, tiring, 8, journal="answers.jsonl", **options)
    Path("copy.jsonl").write_bytes(Path("answers.jsonl").read_bytes())
    resumed = tl.learn(base, boldest, 8, journal="answers.jsonl", **options)
    pd.testing.assert_frame_equal(resumed.reviews, tl.learn(base, boldest, 8, **options).reviews)
    assert len(tl.learn(base, boldest, 8, journal="copy.jsonl", agents=agents, budget=5).reviews) == 17


def test_editing_an_argument_changes_nothing(base, agents):
    class Vandal(tl.Agent):
        name = "NPS"

        def answer(self, views, rng):
            answers = agents[0].answer(views, rng)
            views.view(np.uint8)[:] = 0
            return answers

    def trigger(asked):
        asked.view["envido"], asked.counters[:] = 0, 9
        return (asked.is_weak or asked.is_strong) and not asked.is_covered

    def retention(reviewed, changed):
        kept = np.full(len(changed), changed.any())
        reviewed[:], changed[:] = True, False
        return kept

    plain = tl.learn(base, boldest, 3, agents=agents[:1])
    edited = tl.learn(base, boldest, 3, agents=[Vandal()], trigger=trigger, retention=retention)
    assert edited.matches.equals(plain.matches)
    assert edited.learned.cases.equals(plain.learned.cases)


@pytest.mark.parametrize(
    "option",
    [
        {"trigger": lambda asked: np.nan},
        {"strategy": lambda batch: batch.p * np.nan},
        {"strategy": lambda batch: 1},
        {"retention": lambda reviewed, changed: changed * np.nan},
    ],
)
def test_nan_is_refused(base, agents, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}( rule)? (must|gave)"):
        tl.learn(base, EXPERT, 1, agents=agents, **option)


class Fuse:
    """Blows once, at the `when`th use of one part."""

    def __init__(self, part, when):
        self.part, self.left = part, when

    def __call__(self, part, result):
        self.left -= part == self.part
        if self.left == 0 and part == self.part:
            raise OSError(f"the {part} broke")
        return result


@settings(max_examples=20)
@given(part=st.sampled_from(["trigger", "retention", "agent", "disk"]), when=st.integers(3, 12), seed=st.integers(0, 9))
def test_after_an_error_at_any_step_the_journal_holds_exactly_the_answers_given(
    base, tmp_path_factory, part, when, seed
):
    fuse, path, sync = Fuse(part, -1), tmp_path_factory.mktemp("teaching") / "answers.jsonl", os.fsync

    class Fragile(tl.Agent):
        def answer(self, views, rng):
            return fuse("agent", EXPERT.answer(views, rng))

    options = {"agents": [Fragile()], "seed": seed, "trigger": lambda asked: fuse("trigger", asked.p < 0.7)}
    options["retention"] = lambda reviewed, changed: fuse("retention", changed)
    screen, given_answers, errors = tl.TeachScreen(base, "ana", path, **options), [], 0
    fuse.left = when
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: fuse("disk", sync(file)))
        while not errors or len(given_answers) < errors + 3:
            (button, *others) = screen.children[1].children
            if others:
                given_answers.append(screen._session.advance().legal[0])
            button.click()
            assert "All the matches are done" not in screen.children[0].value
            if "broke" in screen.children[2].value:
                errors = len(given_answers)
                if part == "disk":  # an answer that could not be saved is asked again
                    del given_answers[screen._session.consultations :]
                assert len(screen.run.reviews) <= len(given_answers)
    options["trigger"] = lambda asked: False
    reopened = tl.learn(base, type("ana", (), {"__call__": None})(), 3, journal=path, **options)
    assert reopened.reviews.answer.tolist() == given_answers


def test_a_journal_with_a_stale_click_opens_up_to_its_last_good_answer(base, agents, caplog):
    whole = tl.learn(base, boldest, 1, agents=agents, journal="whole.jsonl")
    header, *lines = map(json.loads, Path("whole.jsonl").read_text().splitlines())
    reviews = [i for i, line in enumerate(lines) if "proposal" in line]
    for count, (good, following) in enumerate(pairwise(reviews[:12]), 1):
        if lines[good]["question"] == lines[following]["question"]:
            continue
        clicked = [*lines[following]["answers"].split()[:-1], lines[good]["answers"].split()[-1]]
        stale = (
            lines[following] | {"answers": " ".join(clicked)} | {k: lines[good][k] for k in ("question", "proposal")}
        )
        damaged = "".join(
            json.dumps(line) + "\n" for line in [header | {"format_version": 1}, *lines[:following], stale]
        )
        Path("damaged.jsonl").write_text(damaged)
        for _ in range(2):
            caplog.clear()
            assert tl.learn(base, boldest, 1, agents=agents, journal="damaged.jsonl").reviews.equals(whole.reviews)
            assert "left out" in caplog.text
            assert _ or f"the {count} answers" in caplog.text
        assert Path("damaged.jsonl").read_text().startswith(damaged)
    Path("whole.jsonl").write_text(json.dumps(header) + '\n{"match": 0, "hand": 0, "answers": "accept pass"}\n')
    with pytest.raises(ValueError, match="entry 1: match 0, hand 0 holds an illegal answer"):
        tl.learn(base, boldest, 1, agents=agents, journal="whole.jsonl")


def test_scores_that_come_back_sorted_keep_their_candidates(base, agents):
    def strategy(batch):
        return batch.decisions.sort_values("p").p > 0.7

    assert tl.learn(base, boldest, 6, in_step=6, agents=agents, strategy=strategy).reviews.p.min() > 0.7


def test_a_journal_is_refused_for_a_namesake_with_other_arguments(base, agents):
    tl.learn(base, tl.ScriptedAgent(bluff=0), 2, agents=agents, journal="answers.jsonl")
    with pytest.raises(ValueError, match="was started with agent"):
        tl.learn(base, tl.ScriptedAgent(bluff=1), 2, agents=agents, journal="answers.jsonl")
