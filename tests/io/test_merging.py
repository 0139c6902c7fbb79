"""Joining logs loses no hand, counts none twice, and refuses what has two meanings."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import log_of, mostly_slow

import truco_lab as tl
from truco_lab.io.logs import import_into

NAMES, SCORES, POINTS = (["mao_" + name, "pe_" + name] for name in ("player", "score", "points"))
PLAY = ["mao_cards", "pe_cards", "actions"]
OPTIONAL = [["log_id"], ["match", "pair"], ["hand"], NAMES, SCORES]
LACKS = list(product([False, True], repeat=len(OPTIONAL)))
HAND = ("3c 4c 12o", "1e 5b 6b", "truco refuse")


def played(seed, bluff=0.0, matches=4):
    return tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(bluff=bluff), matches, seed=seed).hands.drop(columns=POINTS)


def typed(seed, bluff=0.0):
    return played(seed, bluff).drop(columns="log_id")


def plays_of(hands):
    return list(hands[PLAY].itertuples(index=False))


def matches_of(hands):
    """Each match as the list of its hands, whatever its id and their order."""
    return sorted(sorted(plays_of(own)) for _, own in hands.groupby("match"))


def appended(*logs, path="joined.csv", **options):
    for log in logs:
        tl.append_hands(log, path, **options)
    return tl.read_hands(path)


def refusal(hands, path="joined.csv", **options):
    before = Path(path).read_bytes()
    with pytest.raises(ValueError) as refused:
        tl.append_hands(hands, path, **options)
    assert Path(path).read_bytes() == before
    return str(refused.value)


def some_rows(hands, rng):
    cut = rng.integers(1, 4)
    selections = [hands, hands[hands.hand < cut], hands[hands.hand >= cut], hands.sample(frac=0.6, random_state=rng)]
    return selections[rng.integers(len(selections))]


@pytest.mark.parametrize(("seed", "is_lacking"), mostly_slow(enumerate(LACKS), 11))
def test_a_join_keeps_every_row_and_adds_every_hand_once_or_changes_nothing(seed, is_lacking):
    rng, path = np.random.default_rng(seed), Path(["log.csv", "log.parquet"][seed % 2])
    lacking = [name for names, lacks in zip(OPTIONAL, is_lacking, strict=True) if lacks for name in names]
    logs = [some_rows(played(*run), rng).drop(columns=lacking) for run in ((1, 0), (1, 0), (1, 1), (2, 0))]
    stored = plays_of(appended(logs[0], path=path))
    for log in rng.permutation(len(logs))[:2]:
        before = path.read_bytes()
        try:
            joined = plays_of(appended(logs[log], path=path))
        except ValueError:
            assert path.read_bytes() == before
            continue
        assert joined[: len(stored)] == stored
        assert all(joined.count(play) >= plays_of(logs[log]).count(play) for play in plays_of(logs[log]))
        before, stored = path.read_bytes(), joined
        tl.append_hands(logs[log], path)
        assert path.read_bytes() == before


@pytest.mark.parametrize("lacking", mostly_slow(zip([[], NAMES, ["hand"], SCORES]), 2), ids=" ".join)
def test_runs_on_the_same_deals_keep_all_their_matches_in_any_pieces_and_order(lacking):
    first, second = played(1), played(1, bluff=0.3)
    both = pd.concat([first, second]).sample(frac=1, random_state=0).drop(columns=lacking)
    joined = appended(both[:30], both[20:], first.drop(columns=lacking))
    assert matches_of(joined) == sorted(matches_of(first) + matches_of(second))
    assert joined.groupby("pair").match.nunique().tolist() == [2] * 4


def test_the_log_without_a_log_id_keeps_its_ids_and_else_the_earlier_does():
    joined = appended(played(1).assign(log_id=0), played(2).assign(log_id="b"))
    assert joined.match.unique().tolist() == ["0", "1", "2", "3", "b-0", "b-1", "b-2", "b-3"]
    joined = appended(typed(3).query("match == 1"))
    assert joined.match.unique().tolist() == ["0", "0-1", "2", "3", "b-0", "b-1", "b-2", "b-3", "1"]
    assert joined.pair.unique().tolist() == ["0-0", "1", "b-0", "b-1", "0"]


def test_a_prefix_that_is_taken_is_refused():
    appended(log_of(HAND, HAND, match=["1", "b-1"], log_id="a"))
    assert "both call a match b-1" in refusal(log_of(HAND, match="1", log_id="b"))


@pytest.mark.parametrize("lacking", mostly_slow(zip([[], ["hand"]]), 2))
@pytest.mark.parametrize("column", ["actions", "pe_cards", "mao_player", "note"])
def test_a_correction_needs_a_word_and_then_changes_one_cell(lacking, column):
    hands = log_of(*[(f"{n}c {n}o {n}b", "1e 12b 11b", "truco refuse") for n in (2, 3, 4)], match=7, hand=range(3))
    hands = hands.assign(mao_score=[0, 0, 1], pe_score=[0, 1, 1], mao_player="ana", note="a").drop(columns=lacking)
    appended(hands.assign(other="kept"))
    hands.loc[2, column] = {"actions": "deck", "pe_cards": "1e 12b 10b"}.get(column, "bia")
    assert f"hands, row 2 and joined.csv, row 4 are the same hand, but differ in {column}" in refusal(hands[2:])
    assert appended(hands[2:], clash="replace")[[*hands, "other"]].equals(hands.assign(other="kept"))


def test_a_correction_finds_its_match_under_a_prefix_and_may_empty_a_cell():
    first, second = played(1).assign(note="a"), played(2).assign(note="b")
    appended(first, second)
    joined = appended(second.assign(note=None), clash="replace")
    assert joined.note.fillna("").tolist() == ["a"] * len(first) + [""] * len(second)


def test_another_deal_is_no_correction():
    appended(typed(1))
    assert "both holdings differ" in refusal(typed(2), clash="replace")


def test_a_copy_fills_empty_cells():
    hands = played(1)
    assert appended(hands.drop(columns=NAMES), hands)[NAMES].equals(hands[NAMES])


def test_a_piece_without_a_log_id_must_continue_its_match():
    first, second = (typed(seed).query("match == 0") for seed in (1, 2))
    appended(first[:2])
    for piece in (second[2:].assign(mao_score=20), first[3:], first[2:].assign(mao_player="ana")):
        assert "does not continue" in refusal(piece)
    appended(first[2:3])
    appended(first[4:], clash="replace")
    assert matches_of(appended(first[2:4])) == matches_of(first)


def test_a_deal_does_not_enter_its_match_again_under_another_number():
    hands = played(1).query("match == 0")
    appended(hands)
    assert "one deal into their match twice" in refusal(hands.assign(hand=hands.hand + 100))


@pytest.mark.parametrize("dropped", [["log_id"], ["log_id", "match", "pair"]], ids=" ".join)
def test_a_copy_that_lost_or_gained_a_key_is_refused(dropped):
    hands = played(1)
    for path, logs in {
        "a.csv": (hands, hands.drop(columns=dropped)),
        "b.csv": (hands.drop(columns=dropped), hands),
    }.items():
        appended(logs[0], path=path)
        assert "look like one hand" in refusal(logs[1], path)


def test_a_hand_without_an_id_is_known_by_its_deal_in_any_order_of_the_cards():
    for copies, total in ((2, 2), (2, 2), (3, 3), (1, 3)):
        assert len(appended(log_of(*[HAND] * copies))) == total
    assert "differ in mao_cards" in refusal(log_of(("4c 3c 12o", *HAND[1:])))


def test_hands_that_only_their_numbers_tell_apart_do_not_meet_a_log_without_numbers():
    hands = played(1)
    appended(hands.drop(columns=SCORES))
    assert "without hand numbers" in refusal(hands.drop(columns="hand"))


def test_files_that_use_the_same_ids_are_imported_under_their_names():
    first, second = typed(1), typed(2)
    files = [Path("monday.csv"), Path("tuesday.csv")]
    for hands, path in zip((first, second), files, strict=True):
        hands.to_csv(path, index=False)
    with pytest.raises(ValueError, match="name_logs=True"):
        tl.import_hands(*files)
    for _ in range(2):
        joined = import_into(files, Path("all.csv"), name_logs=True).hands
        assert joined.log_id.tolist() == ["monday"] * len(first) + ["tuesday"] * len(second)
    second.to_parquet("monday.parquet")
    with pytest.raises(ValueError, match="same log_id; rename one"):
        tl.import_hands("monday.csv", "monday.parquet", name_logs=True)


def test_an_import_accounts_for_repeats_and_corrections():
    hands = played(1)
    tl.write_hands(hands, "a.csv")
    tl.write_hands(hands[:3].assign(mao_player=["ana", *hands.mao_player[1:3]]), "b.csv")
    fates = tl.import_hands("a.csv", "b.csv", clash="replace").rows.fate
    assert fates.str.split().str[0].tolist() == ["kept"] * len(hands) + ["corrects", "repeats", "repeats"]


@pytest.mark.parametrize(("clash", "fate"), [(None, "repeats"), ("replace", "corrects"), ("Replace", "corrects")])
def test_an_empty_cell_is_a_correction_only_where_it_erases_one(clash, fate):
    hands = played(1)[:2].assign(note="x", weather="fine")
    tl.write_hands(hands, "a.csv")
    tl.write_hands(hands.assign(note=[None, "x"]).drop(columns="weather"), "b.csv")
    fates = tl.import_hands("a.csv", "b.csv", clash=clash).rows.fate
    assert fates.str.split().str[0].tolist() == ["kept", "kept", fate, "repeats"]


@pytest.mark.parametrize("clash", ["overwrite", "keep"])
def test_an_unknown_way_to_settle_a_clash_is_refused(clash):
    with pytest.raises(ValueError, match=f"only be .replace., not .{clash}.*its own log_id"):
        tl.append_hands(played(1), "log.csv", clash=clash)


@pytest.mark.parametrize("name", ["note ", 0])
def test_a_further_column_is_known_again_after_the_file(name):
    log = played(1)[PLAY]
    log[name] = pd.Series(0.1, log.index, "float32")
    assert len(appended(log, log)) == len(log)


def test_a_large_number_stays_exact_in_a_column_that_the_other_log_lacks():
    joined = appended(played(1).assign(seed=2**62 + 1), played(2), path="joined.parquet")
    assert joined.seed.dropna().unique().tolist() == [2**62 + 1]


@pytest.mark.parametrize("column", ["match", "log_id"])
def test_an_id_that_a_csv_file_would_lose_is_refused(column):
    with pytest.raises(ValueError, match="another id"):
        tl.write_hands(played(1).query("match == 0").assign(**{column: "NA"}), "log.csv")
