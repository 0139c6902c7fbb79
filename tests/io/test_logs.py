import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import EXPERT_LOG, TABLE, dump_of

import truco_lab as tl
from truco_lab.io import files

CLEAN = """match,mao_player,mao_cards,pe_cards,mao_score,pe_score,actions,mao_points,pe_points,note
1,João,3c 4c 12o,1e 5b 6b,3,0,real_envido refuse 3c 5b down:4c 6b deck,2,0,first
1,Inês,1o 2o 4o,7e 3b 10c,0,5,flor truco refuse,4,0,second
"""
HEADER, BODY = CLEAN.split("\n", 1)


def read(content, name="hands.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tl.read_hands(name)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        "sep=,\nOur games, actions and all,,\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        HEADER.upper().replace("_", " ").replace("MAO", "MÃO").replace("NOTE", "note")
        + "\n"
        + BODY.replace("5b", "5P").replace("real_envido", "Real Envido"),
        CLEAN.replace(",", " , ").replace(" 4c", "\u00a0 4c"),
        CLEAN.replace(",3,0,", ",3.0,0.0,").replace("\n1,", "\n1.0,"),
        CLEAN.replace("3c 4c 12o", '"3c, 4c, 12o" '),
        CLEAN.replace("first\n", f"first\n{HEADER}\n"),
    ],
    ids=lambda _: "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    clean = read(CLEAN)
    assert clean[["mao_player", "mao_points", "note"]].to_numpy().tolist() == [
        ["João", 2, "first"],
        ["Inês", 4, "second"],
    ]
    pd.testing.assert_frame_equal(read(content), clean)


def test_only_cards_and_actions_are_required():
    row = read("mao_cards,pe_cards,actions\n3c 4c 12o,1e 5b 6b,truco refuse\n").iloc[0]
    assert (row.mao_score, row.pe_score, row.mao_points, row.pe_points) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7e 3b", "7e 4o", "row 3, column pe_cards: the card 4o is dealt twice"),
        ("7e 3b", "7e 8b", "row 3, column pe_cards: '8b' is not a card"),
        ("1o 2o 4o", "1o 2o 4o 5o", "row 3, column mao_cards: a player holds three cards, not 4"),
        ("flor truco", "flor retruco", "row 3, column actions: at action 2, 'retruco' is illegal here: mao may play"),
        ("flor truco", "flor truko", "row 3, column actions: word 2 of 'flor truko refuse' is not an action"),
        ("7e 3b 10c,0,5,flor", "? ? ?,0,5,flower", "row 3, column actions: word 1 of 'flower truco refuse' is not an"),
        ("truco refuse", "truco", "row 3, column actions: the hand is unfinished"),
        ("truco refuse", "truco refuse deck", "row 3, column actions: at action 4, .* the hand is over"),
        ("refuse,4", "refuse,3", "row 3, column mao_points: says 3 points, but the actions give 4"),
        (",0,5,", ",0,5.5,", "row 3, column pe_score: '5.5' is not a whole number"),
        (",0,5,", ",0,24,", "row 3, column pe_score: .* from 0 to 23"),
        (",0,5,", ",,5,", "row 3, column mao_score: empty"),
        ("second", "second,third", "row 3: 11 cells under 10 column names"),
        ("first", '"first', "row 2: a quote is not closed"),
        ("actions", "moves", "missing the column actions"),
        ("note", "Actions", "the column actions appears twice"),
        ("note", "mao_source", "row 2, column mao_source: 'first' is none of human"),
        (CLEAN, "", "no header"),
    ],
)
def test_errors_name_the_row_the_column_and_the_cause(old, new, message):
    with pytest.raises(ValueError, match=f"hands.csv.*{message}"):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("name", ["hands.csv", "hands.parquet"])
@pytest.mark.parametrize("rows", [0, 50])
def test_a_log_survives_writing_and_reading(hands, name, rows):
    hands = hands.head(rows).assign(code="007", minutes=1.5)
    tl.write_hands(hands, name)
    pd.testing.assert_frame_equal(tl.read_hands(name), hands, check_dtype=bool(rows))


def test_text_stays_text_in_a_spreadsheet(hands):
    names = ["=1+1", "+55", "-x", "@cmd", "'=quoted", "O'Neil", 'a,"b"\nc']
    hands = hands.head(len(names)).assign(mao_player=names, **{"=note": -1})
    tl.write_hands(hands, "hands.csv")
    raw = pd.read_csv("hands.csv")
    assert not raw.mao_player.str.match("[=+@-]").any()
    assert raw["'=note"].tolist() == [-1] * len(names)
    pd.testing.assert_frame_equal(tl.read_hands("hands.csv"), hands)


def test_other_rules_are_announced_and_never_mixed(hands, caplog):
    other = tl.duel(tl.RandomAgent(), tl.RandomAgent(), 4, rules=tl.Rules(target=30), log="other.csv").hands
    pd.testing.assert_frame_equal(tl.read_hands("other.csv"), other)
    assert "other rules" in caplog.text
    assert "target=30" in caplog.text
    for mix in (
        lambda: tl.read_hands("other.csv", tl.Rules()),
        lambda: tl.append_hands(hands, "other.csv"),
        lambda: tl.CaseBase(pd.concat([hands, other])),
    ):
        with pytest.raises(ValueError, match="made under other rules"):
            mix()


def test_importing_drops_repeats_and_keeps_matches_apart(hands):
    tl.write_hands(hands, "a.parquet")
    tl.write_hands(hands.head(30), "b.csv")
    tl.write_hands(others := tl.simulate_hands(3, seed=2), "c.csv")
    found = tl.import_hands("a.parquet", "b.csv", "c.csv")
    assert len(found.hands) == len(hands) + len(others) == len(found.rows) - 30
    assert found.hands.match.nunique() == 43
    assert set(found.rows.query("fate != 'kept'").file) == {"b.csv"}
    twins = tl.duel(
        tl.ScriptedAgent(bluff=0, slow_play=0), tl.ScriptedAgent(bluff=0, slow_play=0), 2, log="twins.csv"
    ).hands
    assert len(tl.import_hands("twins.csv", "twins.csv").hands) == len(twins)


def test_limits_are_refused_at_once_but_a_log_of_ours_always_opens(hands, monkeypatch):
    for name in ("ours.csv", "ours.parquet"):
        tl.write_hands(hands, name)
    for name in ("theirs.csv", "theirs.csv.gz"):
        hands.to_csv(name, index=False)
    hands.to_parquet("theirs.parquet")
    monkeypatch.setattr(files, "MAX_ROWS", len(hands) - 1)
    for name in ("theirs.csv", "theirs.csv.gz", "theirs.parquet"):
        with pytest.raises(ValueError, match=f"{len(hands)} rows are more than the limit"):
            tl.read_hands(name)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(ValueError, match="larger than the limit"):
        tl.read_hands("theirs.csv.gz")
    assert len(tl.read_hands("ours.csv")) == len(tl.read_hands("ours.parquet")) == len(hands)


def test_a_finished_file_that_cannot_take_its_place_is_kept_and_named(hands, monkeypatch):
    def is_open_elsewhere(*paths):
        raise PermissionError(13, "in use")

    tl.write_hands(hands.head(1), "log.csv")
    monkeypatch.setattr(Path, "replace", is_open_elsewhere)
    with pytest.raises(PermissionError, match="kept as") as raised:
        tl.write_hands(hands, "log.csv")
    assert len(tl.read_hands(str(raised.value).split("kept as ")[1])) == len(hands) > len(tl.read_hands("log.csv"))


def test_other_tools_tables_get_their_true_cause(hands):
    hands.to_csv("r.csv", sep="\t", index_label=False)
    with pytest.raises(ValueError, match="row names"):
        tl.read_hands("r.csv")
    with pytest.raises(TypeError, match=r"pandas DataFrame, not polars\.DataFrame"):
        tl.CaseBase(type("DataFrame", (), {"__module__": "polars"})())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hands.csv", "hands.parquet"])
def test_two_programs_appending_to_one_log_lose_nothing(name):
    script = (
        "import sys, truco_lab as tl\n"
        "hands = tl.simulate_hands(2).query('match == 0').filter(regex='cards|score|actions|hand')\n"
        "hands = hands.assign(match=sys.argv[1])\n"
        f"for i in range(len(hands)): tl.append_hands(hands[i : i + 1], {name!r})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, who]) for who in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    count = (tl.simulate_hands(2).match == 0).sum()
    assert count > 5
    assert tl.read_hands(name).match.value_counts().to_dict() == {"a": count, "b": count}


EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 12),
        st.one_of(
            st.binary(max_size=3),
            st.sampled_from([b'"', b"'", b",", b";", b"\n", b"(", b")", b"-1", b"9" * 30, b"2", b"1", b"NULL"]),
        ),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "reader"),
    [
        ("hands.csv", CLEAN, tl.read_hands),
        ("table.sql", dump_of(TABLE, column_lists=True), tl.read_hands),
        ("table.csv", TABLE.to_csv(index=False), tl.read_hands),
        ("log.txt", EXPERT_LOG, tl.read_reviews),
    ],
    ids=["hand log", "dump", "exported table", "expert's log"],
)
@settings(max_examples=150)
@given(edits=EDITS)
def test_mangled_input_gives_a_result_or_our_own_error(name, text, reader, edits):
    content = text.encode()
    for place, removed, inserted in edits:
        start = int(place * len(content))
        content = content[:start] + inserted + content[start + removed :]
    Path(name).write_bytes(content)
    try:
        assert isinstance(reader(name), pd.DataFrame)
    except ValueError as error:
        assert name in str(error)  # a library's own error does not name the file


def test_a_log_that_has_grown_keeps_its_match_whole(hands):
    first, others = hands[hands.match == 0], [tl.simulate_hands(1, seed=seed) for seed in (2, 3)]
    tl.write_hands(others[0], "all.csv")
    for typed in (first.head(2), others[1], first):
        tl.write_hands(typed, "typed.csv")
        tl.write_hands(tl.import_hands("all.csv", "typed.csv").hands, "all.csv")
    sizes = tl.read_hands("all.csv").groupby("match", sort=False).size()
    assert sizes.tolist() == [len(others[0]), len(first), len(others[1])]


def test_appending_keeps_apart_the_matches_that_share_an_id():
    for seed in range(3):
        tl.append_hands(tl.duel(tl.RandomAgent(), tl.RandomAgent(), 4, seed=seed).hands, "duels.parquet")
    assert tl.read_hands("duels.parquet")[["match", "pair"]].nunique().tolist() == [12, 6]


def test_a_duel_never_replaces_a_log():
    Path("mine.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(FileExistsError, match="would replace its hands"):
        tl.duel(tl.RandomAgent(), tl.RandomAgent(), 2, log="mine.csv")
    assert Path("mine.csv").read_text("utf-8") == CLEAN


def test_the_seat_may_follow_the_word_score():
    swapped = CLEAN.replace("mao_score,pe_score", "score_mao,score_pe")
    pd.testing.assert_frame_equal(read(swapped), read(CLEAN))
