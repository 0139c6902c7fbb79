from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from samples import ACTIONS, EXPERT_LOG, ROWS, TABLE, dump_of, mirrored, table_row

import truco_lab as tl
from truco_lab.game.cards import CODES, parse_cards
from truco_lab.io.authors.cells import parse_dump
from truco_lab.paper import data

EXPORTS = {
    "dump.sql": dump_of,
    "row_per_insert.sql": partial(dump_of, row_per_insert=True),
    "column_lists.sql": partial(dump_of, row_per_insert=True, column_lists=True),
    "crlf.sql": lambda table: dump_of(table).replace("\n", "\r\n"),
    "nulls.csv": lambda table: table.to_csv(index=False, na_rep="NULL"),
    "zeros.csv": lambda table: table.to_csv(index=False, na_rep="0"),
    "spreadsheet.csv": lambda table: (
        table.infer_objects().iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    ),
}


def saved(text, name="table.sql"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("name", EXPORTS)
def test_a_made_up_table_imports_from_every_export(name):
    found = tl.import_hands(saved(EXPORTS[name](TABLE), name))
    assert found.hands.actions.tolist() == ACTIONS
    assert found.rows.fate.str.split(":").str[0].tolist() == ["kept"] * 3 + ["merged"] * 3
    assert found.hands.mao_player[0] == found.hands.pe_player[1] != found.hands.mao_player[1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tentosPosterioresRobo": 9}, "points that do not fit"),
        ({"quemNegouTruco": 1}, "two endings"),
        ({"quemTruco": 2, "quandoTruco": 3}, "no legal order"),
        ({"tentosAnterioresRobo": 25, "tentosPosterioresRobo": 25}, "after the match was won"),
        ({"cartaAltaRobo": 99}, "no deck holds"),
        ({"idPartida": "aprendizagem automatica"}, "played by agents"),
    ],
)
def test_an_unusable_row_is_set_aside_with_its_reason(change, reason, caplog):
    path = saved(dump_of(pd.DataFrame([*ROWS[:2], ROWS[2] | change], dtype=object)))
    assert len(tl.read_hands(path)) == 2
    assert reason in caplog.text
    assert reason in tl.import_hands(path).rows.fate.iloc[2]


def test_a_rematch_starts_from_nothing():
    rematch = ROWS[2] | {"tentosAnterioresRobo": 26, "tentosPosterioresRobo": 0, "tentosPosterioresHumano": 1}
    last = tl.read_hands(saved(dump_of(pd.DataFrame([*ROWS[:2], rematch], dtype=object)))).iloc[-1]
    assert (last.mao_score, last.pe_score, last.hand) == (0, 0, 0)


@pytest.mark.parametrize("row_per_insert", [False, True])
def test_a_dump_cut_off_anywhere_in_its_rows_is_refused(row_per_insert):
    text = dump_of(TABLE, row_per_insert)
    cuts = {
        *range(text.index("INSERT"), text.index("UNLOCK"), 37),
        *(i + 1 for i, c in enumerate(text[:-1]) if c == "\n"),
    }
    for cut in cuts:
        with pytest.raises(ValueError, match="cut off"):
            tl.read_hands(saved(text[:cut]))


def test_a_copy_without_the_opponents_cards_or_the_scores_is_refused():
    lossy = TABLE.drop(columns=["cartaAltaHumano", "tentosAnterioresRobo"])
    with pytest.raises(ValueError, match="lacks the columns cartaAltaHumano, tentosAnterioresRobo"):
        tl.read_hands(saved(lossy.to_csv(), "table.csv"))


def test_a_copy_without_match_ids_or_face_down_columns_is_read_and_told_so(caplog):
    path = saved(TABLE.drop(columns=["idPartida", "roboCartaVirada"]).to_csv(index=False), "table.csv")
    hands = tl.read_hands(path)
    assert hands.actions.tolist() == ACTIONS
    assert hands.match.nunique() == 1
    assert all(
        name in text for name in ("idPartida", "roboCartaVirada") for text in (caplog.text, str(tl.import_hands(path)))
    )


def test_a_hand_that_only_its_mirror_gives_keeps_its_place():
    rows = [ROWS[0] | {"tentosTruco": 9}, *ROWS[1:], *map(mirrored, ROWS)]
    found = tl.import_hands(saved(dump_of(pd.DataFrame(rows, dtype=object))))
    assert found.hands.actions.tolist() == ACTIONS
    assert found.hands.hand.tolist() == [0, 1, 2]
    assert found.rows.fate.str[:4].tolist() == ["set ", "kept", "kept", "kept", "merg", "merg"]


@pytest.mark.parametrize("lost", [0, 1])
def test_a_hand_without_an_original_row_keeps_its_place_and_its_players(lost):
    rows = [*ROWS[:lost], *ROWS[lost + 1 :], *map(mirrored, ROWS)]
    clean = tl.read_hands(saved(dump_of(TABLE)))
    pd.testing.assert_frame_equal(tl.read_hands(saved(dump_of(pd.DataFrame(rows, dtype=object)))), clean)


@pytest.mark.parametrize("column", ["id", "idMao"])
def test_an_export_sorted_another_way_is_restored_by_its_ids_or_refused(column):
    shuffled = TABLE.assign(**{column: range(6)}).iloc[[4, 2, 0, 5, 3, 1]]
    clean = tl.read_hands(saved(TABLE.to_csv(index=False), "table.csv"))
    pd.testing.assert_frame_equal(tl.read_hands(saved(shuffled.to_csv(index=False), "table.csv")), clean)
    with pytest.raises(ValueError, match="not in playing order"):
        tl.read_hands(saved(shuffled.drop(columns=column).to_csv(index=False), "table.csv"))


@pytest.mark.parametrize("order", [1, -1])
def test_the_copy_that_knows_a_card_wins_over_the_one_that_guesses(order):
    knows = table_row(
        ("3b 12b 4o", "2c 10e 5o"), ("3b", ""), (0, 0), (1, 0), quemBaralho=2, quemGanhouTruco=1, tentosTruco=1
    )
    copies = {"knows.sql": knows, "guesses.sql": knows | {"primeiraCartaRobo": -46}}
    paths = [saved(dump_of(pd.DataFrame([row], dtype=object)), name) for name, row in copies.items()]
    assert tl.read_hands(paths[1])[["actions", "guessed_cards"]].to_numpy().tolist() == [["12b deck", "3b 12b"]]
    for name, path in zip(("knows.csv", "guesses.csv"), paths, strict=True):
        tl.write_hands(tl.read_hands(path), name)
    for knowing in (paths[0], "knows.csv"):
        hands = tl.import_hands(*[knowing, paths[1]][::order]).hands
        assert hands[["actions", "uncertain"]].to_numpy().tolist() == [["3b deck", False]]
    with pytest.raises(ValueError, match="clash"):  # a hand in a user's own log is never replaced unasked
        tl.import_hands(*[paths[0], "guesses.csv"][::order])


def test_keys_of_every_kind_are_not_columns():
    keys = "FULLTEXT KEY `k` (`idPartida`),\n KEY (a,b DESC), INDEX i (a(3), b ASC), /* a, b c */ CHECK (a in (1, b c))"
    text = dump_of(TABLE).replace(
        "PRIMARY KEY (`idMao`)\n) ENGINE=InnoDB", f"{keys}\n) ENGINE=InnoDB, DEFAULT CHARSET=utf8"
    )
    assert "FULLTEXT" in text
    assert tl.read_hands(saved(text)).actions.tolist() == ACTIONS


def test_a_script_without_rows_is_called_that():
    with pytest.raises(ValueError, match=r"a script .* holds no rows"):
        tl.read_hands(saved("INSERT INTO `a`.`maos` (`idPartida`) SELECT `idPartida` FROM `b`.`maos`;"))


def test_a_bad_cell_is_named():
    with pytest.raises(ValueError, match="row 2, column tentosTruco: 'two' is not a whole number"):
        tl.read_hands(saved(TABLE.assign(tentosTruco="two").to_csv(index=False), "table.csv"))


def test_a_made_up_expert_log():
    reviews = tl.read_reviews(saved(EXPERT_LOG, "log.txt"))
    assert reviews[["question", "proposal", "answer", "changed", "points"]].to_numpy().tolist() == [
        ["envido_reply", "refuse", "real_envido", True, -5],  # the next score says who won
        ["card", "low", "middle", True, 1],
        ["truco_call", "truco", "truco", False, 1],
    ]
    assert sorted(reviews.attrs["consultations"].values()) == [1, 1, 1, 3]
    assert (reviews[["true_opponent_high", "opponent_envido"]] == -1).all().all()
    assert len(tl.CaseBase.from_reviews(reviews)) == 2


def by_code(hands):
    codes = [
        hands[column].map(lambda cards: tuple(sorted(CODES[parse_cards(cards)])))
        for column in ("mao_cards", "pe_cards")
    ]
    return Counter(zip(*codes, hands.mao_score, hands.pe_score, hands.mao_points, hands.pe_points, strict=True))


def test_the_dump_gives_the_known_hands_and_accounts_for_every_row(human, authors_file):
    assert by_code(human.hands) == by_code(pd.read_csv(authors_file("replayed_hands.csv")))
    fates = human.imported.rows.fate
    assert fates.str.partition(":")[0].value_counts().to_dict() == {"kept": 1530, "merged": 1473, "set aside": 192}
    assert (fates == "set aside: two endings at once").sum() == 40


@pytest.mark.slow
@pytest.mark.parametrize("name", ["column_lists.sql", "zeros.csv"])
def test_the_real_table_imports_without_its_ids_from_other_exports(human, name):
    cells = parse_dump((human.folder / data.DUMP).read_text("latin-1"), "dump").drop(
        columns=["idMao", "id", "idOrigem"]
    )
    hands = tl.read_hands(saved(EXPORTS[name](cells.mask(cells == "NULL")), name))
    pd.testing.assert_frame_equal(hands, human.hands)


def test_every_answered_consultation_is_accounted_for(human):
    fates = human.expert_log.consultations.fate
    assert (fates != "never answered").sum() == 2123
    assert fates.str.match("imported|merged|set aside: |never").all()
    assert (fates == "imported").sum() == len(human.reviews) >= 1900
    assert "set aside: no move followed it" not in set(fates)
    assert human.expert_log.matches.won.agg(["sum", "size"]).tolist() == [40, 44]
