"""One rule says which match a row belongs to, wherever tables meet."""

from unicodedata import normalize

import pandas as pd
import pytest
from helpers import log_of

import truco_lab as tl


def matches_in(base):
    return base.cases.match.nunique()


@pytest.fixture(scope="module")
def few(hands):
    return hands[hands.match < 6]


@pytest.fixture(scope="module")
def others():
    return tl.simulate_hands(6, seed=2)


def test_unrelated_matches_with_the_same_ids_stay_apart(few, others):
    tl.CaseBase(others).save("others.parquet")
    assert matches_in(tl.CaseBase(few) + tl.CaseBase.load("others.parquet")) == 12
    assert matches_in(tl.CaseBase(pd.concat([few, others]))) == 12
    for log in (few, others):
        tl.append_hands(log, "log.csv")
    assert tl.read_hands("log.csv").match.nunique() == 12


def test_rates_count_the_same_matches_however_the_tables_were_joined(few, others):
    stacked = pd.concat([tl.replay(few), tl.replay(others)], ignore_index=True)
    renumbered = tl.replay(pd.concat([few, others.assign(match=others.match + 6)]))
    pd.testing.assert_frame_equal(tl.behaviour(stacked), tl.behaviour(renumbered))


def test_the_parts_of_a_match_come_together(few):
    base = tl.CaseBase(few)
    is_bet = base.cases.question != "card"
    assert matches_in(base[is_bet] + base[~is_bet]) == 6
    assert matches_in(tl.CaseBase(few[few.hand < 3]) + tl.CaseBase(few[few.hand >= 3])) == 6


@pytest.mark.parametrize("kind", [float, str])
def test_an_id_is_the_same_as_a_number_or_as_text(few, kind):
    base = tl.CaseBase(few)
    asked = base.cases[::9]
    found = tl.CBRAgent(base, "NPS").neighbours(asked.astype({"match": kind}), leave_out_match=True)
    assert len(found) and (base.cases.match[found.case].to_numpy() != asked.match[found.decision].to_numpy()).all()


def test_a_match_of_another_base_leaves_out_no_namesake(few, others):
    agent, asked = tl.CBRAgent(tl.CaseBase(few), "NPS"), tl.CaseBase(others).cases
    assert agent.neighbours(asked, leave_out_match=True).equals(agent.neighbours(asked))


def test_an_accent_is_one_letter_however_it_was_typed(few):
    for form in ("NFC", "NFD"):
        named = few.assign(match=normalize(form, "São ") + few.match.astype(str))
        named.to_csv(f"{form}.csv", index=False)
    assert len(tl.import_hands("NFC.csv", "NFD.csv").hands) == len(few)


def test_a_corrected_copy_replaces_the_hand_and_counts_once(few):
    corrected = few.drop(columns=["mao_points", "pe_points"])
    corrected.loc[corrected.index[-1], "actions"] = "deck"
    few.to_csv("first.csv", index=False)
    corrected.to_csv("second.csv", index=False)
    found = tl.import_hands("first.csv", "second.csv").hands
    assert found.actions.tolist() == corrected.actions.tolist() and found.match.nunique() == 6


def test_unseen_cards_are_no_sign_of_the_same_match():
    for cards in ("3c 4c 12o", "1e 5b 6b"):
        tl.append_hands(log_of((cards, "? ? ?", "truco refuse"), match=7, hand=0), "log.csv")
    assert tl.read_hands("log.csv").match.tolist() == ["7", "log2-7"]


def test_a_corrected_score_replaces_the_old_one_but_absent_scores_do_not(few):
    first = few[few.match == 0].drop(columns=["mao_points", "pe_points"])[:4]
    corrected = first.assign(mao_score=first.mao_score + (first.hand == 1))
    for log in (first, corrected[1:2], first.drop(columns=["mao_score", "pe_score"])):
        tl.append_hands(log, "log.csv")
    assert tl.read_hands("log.csv").mao_score.tolist() == corrected.mao_score.tolist()
