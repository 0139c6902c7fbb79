"""Joining logs loses no hand, counts none twice, and refuses what has two meanings."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from helpers import log_of

import truco_lab as tl

NAMES, SCORES, POINTS = (["mao_" + name, "pe_" + name] for name in ("player", "score", "points"))
PLAY = ["mao_cards", "pe_cards", "actions"]
LACKING = [[*names, *numbers, *scores] for names, numbers, scores in product([[], NAMES], [[], ["hand"]], [[], SCORES])]


def played(seed, bluff=0.0, matches=4):
    return tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(bluff=bluff), matches, seed=seed).hands.drop(columns=POINTS)


def matches_of(hands):
    """Each match as the set of its hands, whatever its id and their order."""
    return {frozenset(own[PLAY].itertuples(index=False)) for _, own in hands.groupby("match")}


def is_refused(hands, path, **options):
    before = Path(path).read_bytes()
    try:
        tl.append_hands(hands, path, **options)
    except ValueError as error:
        assert "match" in str(error) and Path(path).read_bytes() == before
        return True
    return False


@pytest.mark.parametrize("lacking", LACKING, ids=" ".join)
@pytest.mark.parametrize("seed", [1, 2], ids=["shared seed", "other seed"])
def test_no_hand_is_lost_and_a_second_time_changes_nothing(lacking, seed):
    first, second = (log.drop(columns=lacking) for log in (played(1), played(seed, bluff=1)))
    path = Path(f"log.{'csv' if len(lacking) % 2 else 'parquet'}")
    tl.append_hands(first, path)
    assert is_refused(second, path) == (seed == 1)
    tl.append_hands(second, path, clash="keep")
    assert matches_of(tl.read_hands(path)) == matches_of(first) | matches_of(second)
    assert len(tl.read_hands(path)) == len(first) + len(second)
    before = path.read_bytes()
    for again, clash in ((first, None), (second, "replace"), (second.sample(frac=1, random_state=seed), "keep")):
        tl.append_hands(again, path, clash=clash)
        assert path.read_bytes() == before


@pytest.mark.parametrize("lacking", LACKING, ids=" ".join)
@pytest.mark.parametrize("seed", [1, 2], ids=["shared seed", "other seed"])
def test_another_order_of_the_rows_gives_the_same_matches_or_a_refusal(lacking, seed):
    both = pd.concat([played(1), played(seed, bluff=1)])
    orders = [both[::-1], both.sort_values(["match", "hand"]), both.sort_values("match", kind="stable")]
    tl.write_hands(both.drop(columns=lacking), "log.parquet")
    wanted = matches_of(tl.read_hands("log.parquet"))
    assert len(wanted) == (4 if {"hand", "mao_score"} <= set(lacking) else 8)
    for number, order in enumerate([*orders, *(both.sample(frac=1, random_state=n) for n in range(3))]):
        Path(path := f"{number}.parquet").touch()
        assert is_refused(order.drop(columns=lacking), path) or matches_of(tl.read_hands(path)) == wanted


@pytest.mark.parametrize("lacking", LACKING, ids=" ".join)
def test_an_export_and_its_longer_version_give_the_longer(lacking):
    whole = played(1)
    for number, log in enumerate((whole[whole.hand < 1], whole[whole.hand < 3], whole)):
        tl.write_hands(log.drop(columns=lacking), f"{number}.csv")
    for order in ("012", "201"):
        found = tl.import_hands(*(f"{number}.csv" for number in order)).hands
        assert len(found) == len(whole) and matches_of(found) == matches_of(whole)


@pytest.mark.parametrize("lacking", [[], ["hand"]], ids=["numbered", "by score"])
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("column", ["actions", "pe_cards"])
def test_a_correction_needs_a_word_and_then_replaces_one_hand(lacking, row, column):
    hands = log_of(*[(f"{n}c {n}o {n}b", "1e 12b 11b", "truco refuse") for n in (2, 3, 4)], match=7, hand=range(3))
    hands = hands.assign(mao_score=[0, 0, 1], pe_score=[0, 1, 1], note="kept").drop(columns=lacking)
    value = {"actions": "deck", "pe_cards": "1e 12b 10b"}[column]
    corrected = hands.iloc[[row]].assign(**{column: value}).drop(columns="note")
    tl.write_hands(hands, "log.csv")
    with pytest.raises(ValueError, match=rf"hands, row {row} and log.csv, row {row + 2} .*'keep'.*'replace'"):
        tl.append_hands(corrected, "log.csv")
    tl.append_hands(corrected, "log.csv", clash="replace")
    hands.loc[row, column] = value
    assert tl.read_hands("log.csv")[[*PLAY, "note"]].equals(hands[[*PLAY, "note"]])


def test_replace_leaves_unrelated_namesakes_alone_and_finds_a_match_under_its_prefix():
    first, second = played(1), played(2)
    corrected = second.assign(actions=second.actions.mask(second.index == len(second) - 1, "deck"))
    for log in (first, second, corrected):
        tl.append_hands(log, "log.csv", clash="replace")
    found = tl.read_hands("log.csv")
    assert matches_of(found) == matches_of(first) | matches_of(corrected) != matches_of(first) | matches_of(second)
    assert found.groupby("pair").match.nunique().tolist() == [2] * 4


def test_a_holding_that_recurs_by_chance_joins_no_matches():
    for cards in ("1e 5b 6b", "2e 7o 3b"):
        tl.append_hands(log_of(("3c 4c 12o", cards, "truco refuse"), match=7, hand=0), "log.csv")
    assert tl.read_hands("log.csv").match.tolist() == ["7", "log2-7"]


def test_a_piece_goes_on_from_the_only_namesake_that_is_not_over_or_is_refused():
    first, second = sorted((played(seed).query("match == 0") for seed in (1, 2)), key=len)
    for piece in (first[:2], second[:2]):
        tl.append_hands(piece, "both open.csv")
    assert is_refused(second[2:], "both open.csv")
    for piece in (first, *(second.iloc[[row]] for row in range(len(second)))):
        tl.append_hands(piece, "log.csv")
    assert matches_of(tl.read_hands("log.csv")) == matches_of(first) | matches_of(second)


def test_hands_without_an_id_repeat_only_as_often_as_the_log_has_them():
    hand = ("3c 4c 12o", "1e 5b 6b", "truco refuse")
    for copies, note, total in ((2, "a", 2), (2, "a", 2), (3, "a", 3), (1, "b", 4)):
        tl.append_hands(log_of(*[hand] * copies, note=note), "log.csv")
        assert len(tl.read_hands("log.csv")) == total


def test_a_copy_fills_empty_cells_and_overwrites_a_note_only_when_told(caplog):
    hands = played(1).assign(note="first")
    tl.write_hands(hands.drop(columns=NAMES), "log.csv")
    tl.append_hands(hands.assign(note="second"), "log.csv")
    found = tl.read_hands("log.csv")
    assert found[NAMES].equals(hands[NAMES]) and set(found.note) == {"first"} and "notes differ" in caplog.text
    tl.append_hands(hands.assign(note="second"), "log.csv", clash="replace")
    assert set(tl.read_hands("log.csv").note) == {"second"}


def test_an_unknown_way_to_settle_a_clash_is_refused():
    with pytest.raises(ValueError, match="keep, replace"):
        tl.append_hands(played(1), "log.csv", clash="overwrite")


def appended(*logs, path="joined.csv"):
    for log in logs:
        tl.append_hands(log, path)
    return tl.read_hands(path)


def test_pieces_are_one_match_only_if_their_scores_go_on():
    first, second = (played(seed).query("match == 0") for seed in (1, 2))
    start, other_end = first[:5], second[5:]
    assert appended(start, other_end)["match"].nunique() == 2
    assert appended(start, first[5:], path="whole.csv")["match"].nunique() == 1
    assert matches_of(appended(start, first[7:], first[5:7], path="gap.csv")) == matches_of(first)


def test_a_concat_of_three_versions_counts_no_hand_twice():
    first, second = played(1), played(2)
    joined = appended(pd.concat([first.query("hand < 3"), first, second]))
    assert len(joined) == len(first) + len(second) and matches_of(joined) == matches_of(first) | matches_of(second)
    assert len(appended(pd.concat([joined, second]))) == len(joined)


def test_matches_of_one_hand_stay_apart_without_hand_numbers():
    logs = [tl.duel(tl.RandomAgent(), tl.RandomAgent(), 20, seed=seed).hands for seed in (1, 2)]
    assert appended(pd.concat(logs).drop(columns="hand"))["match"].nunique() == 40


def test_a_log_without_scores_may_be_partly_numbered():
    log = played(1).drop(columns=SCORES)
    assert matches_of(appended(log.query("hand < 3"), log.drop(columns="hand"))) == matches_of(log)


@pytest.mark.parametrize("name", ["note ", 0])
def test_a_further_column_is_known_again_after_the_file(name):
    log = played(1)[PLAY]
    log[name] = pd.Series(0.1, log.index, "float32")
    assert len(appended(log, log)) == len(log)


def test_an_id_that_a_csv_file_would_lose_is_refused():
    with pytest.raises(ValueError, match="another id"):
        tl.write_hands(played(1).query("match == 0").assign(match="NA"), "log.csv")


def test_a_refusal_after_concat_tells_rows_with_one_label_apart():
    with pytest.raises(ValueError, match=r"\(position \d+\) and \d+ \(position"):
        tl.write_hands(pd.concat([played(1), played(2)]).sort_values(["match", "hand"]), "log.csv")
