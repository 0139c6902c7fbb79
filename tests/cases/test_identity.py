"""Which match a row belongs to: in one log, and in tables of cases."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest

import truco_lab as tl

NAMES, SCORES = ["mao_player", "pe_player"], ["mao_score", "pe_score", "mao_points", "pe_points"]


def matches_in(base):
    return base.cases.match.nunique()


def halves(base, function):
    return tl.experiment(function, base, replicates=4, progress=False).values.value


@pytest.fixture(scope="module")
def few(hands):
    return hands[hands.match < 6].drop(columns=NAMES)


@pytest.fixture(scope="module")
def others():
    return tl.simulate_hands(6, seed=2).drop(columns=NAMES)


def test_unrelated_matches_with_the_same_ids_stay_apart(few, others):
    tl.CaseBase(others).save("others.parquet")
    assert matches_in(tl.CaseBase(few) + tl.CaseBase.load("others.parquet")) == 12
    assert matches_in(tl.CaseBase(pd.concat([few, others]))) == 12
    assert matches_in(tl.CaseBase(pd.concat([few, others]).drop(columns="hand"))) == 12
    assert matches_in(tl.CaseBase(pd.concat([tl.CaseBase(log).cases for log in (few, others)]))) == 12


@pytest.mark.parametrize("lacking", [[], ["hand"]], ids=["numbered", "by score"])
def test_a_hand_that_is_there_twice_is_refused_with_both_rows_even_if_they_are_equal(few, lacking):
    with pytest.raises(ValueError, match=r"rows 2 and 99: .* match 0 .*assign\(log_id="):
        tl.replay(pd.concat([few, few.iloc[[2]].set_axis([99])]).drop(columns=lacking))


def test_a_refusal_after_concat_tells_rows_with_one_label_apart(few, others):
    with pytest.raises(ValueError, match=rf"0 \(position 0\) and 0 \(position {len(few)}\)"):
        tl.replay(pd.concat([few, others]).drop(columns="log_id"))


def test_counters_follow_the_player_whichever_columns_and_order_the_log_has(hands):
    def counters(log):
        decisions = tl.replay(log).sort_values(["match", "score", "opponent_score", "seat", "step"], kind="stable")
        return decisions.filter(regex="_(successes|failures|exposed|detected)$").to_numpy()

    few = hands[hands.match < 6]
    logs = [few.drop(columns="pe_player"), few.assign(mao_player=few.mao_player.where(few.hand != 2))]
    logs += [few.drop(columns=["hand", *NAMES]).sample(frac=1, random_state=0)]
    assert counters(few).any()
    assert all((counters(log) == counters(few)).all() for log in logs)


def test_names_are_the_same_as_text_numbers_or_bytes(hands):
    few = hands[hands.match < 3].assign(mao_player=lambda log: log.hand % 2, pe_player=lambda log: 1 - log.hand % 2)
    base = tl.CaseBase(few)
    assert matches_in(base + tl.CaseBase(base.cases.drop(columns="match_key").astype({"player": int}))) == 3
    few.assign(mao_player="João".encode()).to_parquet("bytes.parquet")
    assert set(tl.read_hands("bytes.parquet").mao_player) == {"João"}


def test_a_match_in_the_index_is_read(few):
    for indexed in (few.set_index(["match", "hand"]), few.groupby("match").apply(lambda match: match.head(3))):
        assert matches_in(tl.CaseBase(indexed)) == 6


def test_rates_count_the_same_matches_however_the_tables_were_joined(few, others):
    stacked = pd.concat([tl.replay(few), tl.replay(others)], ignore_index=True)
    renumbered = tl.replay(pd.concat([few, others.assign(match=others.match + 6)]))
    pd.testing.assert_frame_equal(tl.behaviour(stacked), tl.behaviour(renumbered))


def test_any_selection_of_cases_keeps_its_matches(few, others):
    base, other = tl.CaseBase(few), tl.CaseBase(others)
    rng = np.random.default_rng(0)
    for _ in range(5):
        first, second, third = (own[rng.random(len(own)) < 0.02] for own in (base, base, other))
        first.save("first.parquet")
        together = set(first.cases.match) | set(second.cases.match)
        assert matches_in(tl.CaseBase.load("first.parquet") + third + second) == len(together) + matches_in(third)


def test_two_learning_runs_stay_apart(few):
    base = tl.CaseBase(few)
    runs = [tl.learn(base, tl.ScriptedAgent(), 6, seed=seed, agents=[tl.RandomAgent()]) for seed in (1, 2)]
    assert matches_in(runs[0].learned + runs[1].learned) == sum(matches_in(run.learned) for run in runs)
    taught = [tl.CaseBase.from_reviews(run.reviews) for run in runs]
    both = tl.CaseBase.from_reviews(pd.concat([run.reviews for run in runs]))
    assert (len(both), matches_in(both)) == (sum(map(len, taught)), sum(map(matches_in, taught)))


@pytest.mark.parametrize("kind", [float, str])
def test_an_id_is_the_same_as_a_number_or_as_text(few, kind):
    base = tl.CaseBase(few)
    asked = base.cases[::9].drop(columns="match_key")
    found = tl.CBRAgent(base, "NPS").neighbours(asked.astype({"match": kind}), leave_out_match=True)
    assert len(found)
    assert (base.cases.match[found.case].to_numpy() != asked.match[found.decision].to_numpy()).all()


def test_namesakes_are_left_out_together_under_whatever_prefix_they_got(few, others):
    base, asked = tl.CaseBase(pd.concat([few, others])), tl.replay(others.query("match == 1 and hand > 1"))
    agent = tl.CBRAgent(base, "NPS", threshold=0)
    used = set(base.cases.match[agent.neighbours(asked, leave_out_match=True).case])
    assert set(base.cases.match) - used == {"1", f"{others.log_id[0]}-1"}


def test_the_two_matches_of_a_duplicate_pair_are_left_out_and_drawn_together():
    hands = tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 12).hands
    for base in (tl.CaseBase(hands), tl.CaseBase(hands[hands.match % 2 == 0])):
        asked = tl.replay(hands)[::7]
        found = tl.CBRAgent(base, "NPS").neighbours(asked, leave_out_match=True)
        assert len(found)
        assert (base.cases.pair[found.case].to_numpy() != asked.pair[found.decision].to_numpy()).all()

        def splits_the_pairs(rep):
            drawn, held_out = set(rep.base.cases.pair), set(rep.held_out.cases.pair)
            return drawn == set(rep.resample(hands).pair) == set(range(6)) - held_out

        assert halves(base, splits_the_pairs).all()


def test_the_pieces_of_a_match_are_left_out_and_drawn_together(few):
    base = tl.CaseBase(few[few.hand < 3]) + tl.CaseBase(few[few.hand >= 3])
    ids = base.cases.match.astype(str).str.removeprefix("log2-")
    found = tl.CBRAgent(base, "NPS").neighbours(base.cases[::9], leave_out_match=True)
    assert (ids[found.case].to_numpy() != ids[found.decision].to_numpy()).all()

    def in_both(rep):
        return len(set(rep.base.cases.match.str[-1]) & set(rep.held_out.cases.match.str[-1]))

    assert not halves(base, in_both).any()


def test_namesakes_are_drawn_together_and_their_log_goes_with_them(few, others):
    base = tl.CaseBase(pd.concat([few, others]))

    def agrees(rep):
        drawn = set(rep.base.cases.match_key)
        return drawn == {key for log in (few, others) for key in tl.replay(rep.resample(log)).match_key}

    assert halves(base, agrees).all()


def test_an_accent_is_one_letter_however_it_was_typed(few):
    for form in ("NFC", "NFD"):
        named = few.assign(match=normalize(form, "São ") + few.match.astype(str))
        named.to_csv(f"{form}.csv", index=False)
    assert len(tl.import_hands("NFC.csv", "NFD.csv").hands) == len(few)


def test_a_hand_without_an_id_is_left_out_wherever_it_stands_in_the_table():
    hands = tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 8, seed=1).hands.query("match % 2 == 0")
    hands = hands[["mao_cards", "pe_cards", "actions"]]
    base, asked = tl.CaseBase(hands), tl.replay(hands[40:]).query("is_case")
    found = tl.CBRAgent(base, "NPS").neighbours(asked, leave_out_match=True)
    assert not (base.cases.match_key.to_numpy()[found.case] == asked.match_key[found.decision].to_numpy()).any()


def test_pieces_of_a_match_without_scores_are_left_out_together():
    hands = tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 4, seed=1).hands.filter(regex="^(?!.*(score|points))")
    base = tl.CaseBase(hands.query("hand < 1")) + tl.CaseBase(hands.query("hand >= 1"))
    found = tl.CBRAgent(base, "NPS").neighbours(base.cases, leave_out_match=True)
    matches = base.cases.match.astype(str).str[-1].to_numpy()
    assert len(found)
    assert not (matches[found.case] == matches[found.decision]).any()
