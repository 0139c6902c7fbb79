"""Appending and importing lose nothing, and read what people really save."""

import gzip
import os
import re
import shutil
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import log_of, mostly_slow
from samples import TABLE

import truco_lab as tl
from truco_lab.io import logs
from truco_lab.io.formats import write_csv

STEADY = tl.ScriptedAgent(bluff=0, slow_play=0)
HEADER, ROW = "mao_cards,pe_cards,actions", "3c 4c 12o,1e 5b 6b,truco refuse"
HAND = tuple(ROW.split(","))


def saved(content, name="hands.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def shape(hands):
    """The hands, in their matches, in their pairs, whatever the ids and the order."""
    rows = (
        hands[["hand", "mao_player", "pe_player", "mao_cards", "pe_cards", "actions"]].astype(str).agg(" ".join, axis=1)
    )
    matches = rows.groupby([hands.pair.astype(str), hands.match.astype(str)]).agg(lambda own: tuple(sorted(own)))
    assert matches.index.get_level_values(1).is_unique
    return sorted(matches.groupby(level=0).agg(lambda own: tuple(sorted(own))))


@pytest.mark.parametrize("seed", mostly_slow(zip(range(6)), 3))
def test_a_log_cut_into_pieces_comes_back_whole_from_several_writers(seed):
    rng, path = np.random.default_rng(seed), Path(["all.csv", "all.parquet"][seed % 2])
    whole, earlier = (tl.duel(STEADY, rival, 4, seed=1).hands for rival in (STEADY, tl.RandomAgent()))
    tl.write_hands(earlier, path)
    piece_of = rng.integers(6, size=len(whole)) if seed < 3 else np.sort(rng.integers(6, size=len(whole)))

    def add(piece):
        if (seed + piece) % 3:
            return tl.append_hands(whole[piece_of == piece], path)
        tl.write_hands(whole[piece_of == piece], f"{piece}.csv")
        return logs.import_into([Path(f"{piece}.csv")], path)

    with ThreadPoolExecutor(3) as writers:
        list(writers.map(add, rng.permutation(6)))
    assert shape(tl.read_hands(path)) == sorted(shape(whole) + shape(earlier))


def test_overlapping_pieces_are_imported_once():
    whole = tl.duel(STEADY, tl.RandomAgent(), 6).hands
    for i, start in enumerate(range(0, len(whole), 4)):
        tl.write_hands(whole.iloc[start : start + 7], f"{i}.csv")
    assert shape(tl.import_hands(*sorted(Path().glob("*.csv"), reverse=True)).hands) == shape(whole)


@pytest.mark.parametrize("rival", [tl.SearchAgent(), tl.ScriptedAgent(bluff=0, slow_play=0, truco_above=0.5)])
def test_two_duels_on_one_seed_lose_no_hand(rival):
    first, second = (tl.duel(STEADY, other, 6, log=name).hands for other, name in ((STEADY, "a.csv"), (rival, "b.csv")))
    assert len(first.merge(second, on=["mao_cards", "mao_score", "actions"])) > 3
    found = tl.import_hands("a.csv", "b.csv", "a.csv").hands
    assert sorted(chain(*shape(found))) == sorted([*chain(*shape(first)), *chain(*shape(second))])


def test_pieces_find_their_match_among_namesakes_and_blank_ids():
    for seed in (1, 2):
        tl.append_hands(tl.duel(STEADY, tl.RandomAgent(), 2, seed=seed).hands, "both.csv")
    whole = tl.read_hands("both.csv")
    for seed in range(3):
        tl.write_hands(log_of(HAND), f"{seed}.csv")
        for rows in np.array_split(np.random.default_rng(seed).permutation(len(whole)), 4):
            tl.append_hands(whole.iloc[rows], f"{seed}.csv", clash="replace")
        assert shape(tl.read_hands(f"{seed}.csv").iloc[1:]) == shape(whole)
    first = whole.query("pair == '0'").astype({"match": int, "pair": int})
    tl.write_hands(log_of(HAND), "numbers.csv")
    for piece in (first.iloc[:4], first.iloc[4:].convert_dtypes().assign(note="late")):
        tl.append_hands(piece, "numbers.csv")
    grown = tl.read_hands("numbers.csv").iloc[1:]
    assert shape(grown) == shape(first)
    assert grown.note.iloc[-1] == "late"


def test_players_who_meet_a_deal_again_keep_both_hands_and_another_id_is_another_match(hands):
    for day in ("mon", "tue"):
        tl.write_hands(log_of(HAND, match=day, hand=0, mao_player="ana", pe_player="bot"), f"{day}.csv")
    assert len(tl.import_hands("mon.csv", "tue.csv").hands) == 2
    tl.write_hands(one := hands.query("match == 0"), "one.csv")
    tl.write_hands(one.assign(match="copy"), "copy.csv")
    assert len(tl.import_hands("one.csv", "copy.csv").hands) == 2 * len(one)


def test_our_own_csv_means_what_it_says():
    tl.write_hands(log_of(HAND, HAND, match="none", stake=["-", "2"]), "hands.csv")
    assert tl.read_hands("hands.csv")[["match", "stake"]].iloc[0].tolist() == ["none", "-"]


def test_an_import_waits_for_the_writers(monkeypatch):
    tl.write_hands(log_of(HAND, match="a"), "all.csv")
    writer, read = threading.Thread(target=tl.append_hands, args=(log_of(HAND, match="b"), "all.csv")), logs._imported

    def slowly(*arguments):
        found = read(*arguments)
        writer.start()
        writer.join(0.5)
        return found

    monkeypatch.setattr(logs, "_imported", slowly)
    logs.import_into([Path("all.csv")], Path("all.csv"))
    writer.join()
    assert tl.read_hands("all.csv").match.tolist() == ["a", "b"]


def test_appending_keeps_a_csvs_title_its_separator_and_its_notes():
    saved(f"Our games;;;\n\nnote;{HEADER.replace(',', ';')}\nNA ;{ROW.replace(',', ';')}")
    tl.append_hands(log_of(HAND, note="=1", match=1), "hands.csv")
    tl.append_hands(log_of((*HAND[:2], "deck"), mao_player="ana", match=2), "hands.csv")
    assert Path("hands.csv").read_text("utf-8-sig").startswith("Our games;;;\n\nmatch;mao_player;mao_cards;")
    found = tl.read_hands("hands.csv")[["note", "mao_player"]].fillna("")
    assert found.to_numpy().tolist() == [["NA", ""], ["=1", ""], ["", "ana"]]


def test_a_log_with_a_line_break_in_a_column_name_can_grow_and_be_replaced():
    saved(f'Our games\n"my\nnote",{HEADER}\nx,{ROW}\n')
    tl.append_hands(log_of((*HAND[:2], "deck"), match=2), "hands.csv")
    found = tl.read_hands("hands.csv")
    assert found["my\nnote"].fillna("").tolist() == ["x", ""]
    tl.write_hands(found[:1], "hands.csv")
    assert len(tl.read_hands("hands.csv")) == 1


def test_a_full_disk_leaves_the_log_as_it_was(monkeypatch):
    saved(before := f"{HEADER}\n{ROW}\n")
    monkeypatch.setattr(os, "fsync", lambda file: os.close(-1))
    with pytest.raises(OSError, match="descriptor"):
        tl.append_hands(log_of(HAND), "hands.csv")
    assert Path("hands.csv").read_text() == before


@pytest.mark.parametrize(
    "content", [TABLE.to_csv(index=False).encode(), gzip.compress(f"{HEADER}\n{ROW}".encode())], ids=["table", "gzip"]
)
def test_what_is_no_plain_hand_log_is_never_written_over(content):
    for add in (lambda path: tl.append_hands(log_of(HAND), path), lambda path: logs.import_into([path], path)):
        with pytest.raises(ValueError, match="import it into a new log"):
            add(Path(saved(content)))
        assert Path("hands.csv").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [
        f'"{HEADER}"\n"{ROW}"\n"{ROW}"',
        f"\ufeff{HEADER}\n{ROW}\n\ufeffactions,mao_cards,pe_cards\ntruco refuse,3c 4c 12o,1e 5b 6b",
        f"{HEADER}\n3 de copas 4c rei de ouros,1e 5b 6b,Truco! Não quero\n"
        "3c\u00a04c 12o,1e 5b 6b,¡truco! no\u00a0quiero",
        f"{HEADER},open_envido,pair,uncertain\n{ROW},NA,#N/A,-\n{ROW},null,\\N,NaN",
        "cards_mao,Pé Card,Action\n" + f"{ROW}\n" * 2,
        gzip.compress(f"{HEADER}\n{ROW}\n{ROW}".encode()),
    ],
    ids=["quoted whole", "joined", "spoken", "empty marks", "near headers", "gzip"],
)
def test_other_ways_to_save_two_hands(content):
    hands = tl.read_hands(saved(content))
    assert hands[HEADER.split(",")].to_numpy().tolist() == [list(HAND)] * 2
    assert "pair" not in hands or hands.pair.isna().all()


def test_the_words_of_the_table():
    said = ["invido real invido quero são boas ¿truco? quiero re-truco, vale quatro quiero me voy al mazo."]
    said += ["envido falta envido no quiero ao baralho"]
    actions = tl.read_hands(saved(log_of(*((*HAND[:2], words) for words in said)).to_csv())).actions
    assert actions.tolist() == [
        "envido real_envido accept hide truco retruco vale4 accept deck",
        "envido falta_envido refuse deck",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_written(encoding):
    text = f'mao_player,note,{HEADER}\ndragão,"said ""no"" , left" ,{ROW}\n€uro Muñoz,,{ROW}\nNA,,{ROW}'
    hands = tl.read_hands(saved(text.encode(encoding)))
    assert hands.mao_player.tolist() == ["dragão", "€uro Muñoz", "NA"]
    assert hands.note[0] == 'said "no" , left'


def test_a_header_is_read_as_meant_or_else_named(caplog):
    hands = tl.read_hands(saved(f"match_id,mao_scores,pe_scores,mao_plyer,stake,{HEADER}\n7,20,22,ana,5,{ROW}"))
    assert hands[["match", "mao_score", "pe_score", "stake"]].iloc[0].tolist() == [7, 20, 22, 5]
    assert re.findall(r"'(\w+)' is kept, but not read", caplog.text) == ["mao_plyer", "stake"]
    tl.replay(log_of(HAND, mao_score=0, pe_score=0, mao_score_before=7))
    assert "'mao_score_before' is kept, but not read" in caplog.text


@pytest.mark.parametrize("name", ["hands.csv", "hands.parquet"])
@pytest.mark.parametrize("write", [tl.append_hands, tl.write_hands])
def test_a_read_only_log_is_not_replaced(name, write):
    """Root may write to any file, so it is somebody else for a moment."""
    tl.write_hands(log_of(HAND, match="a"), name)
    tl.append_hands(log_of(HAND, match="b"), name)
    with tempfile.TemporaryDirectory() as folder:
        path, user = Path(shutil.copy(name, folder)), os.geteuid()
        path.chmod(0o444)
        path.parent.chmod(0o777)
        os.seteuid(user or 65534)
        try:
            with pytest.raises(PermissionError, match=f"/{name}"):
                write(log_of(HAND, match="c"), path)
        finally:
            os.seteuid(user)
        assert len(tl.read_hands(path)) == 2


def test_a_workbook_reads_like_its_csv(hands):
    with pd.ExcelWriter("hands.xlsx") as book:
        pd.DataFrame({"about": ["our match"]}).to_excel(book, sheet_name="notes")
        hands.head(9).to_excel(book, sheet_name="games", index=False, startrow=2)
    pd.testing.assert_frame_equal(tl.read_hands("hands.xlsx"), hands.head(9))
    with pd.ExcelWriter("hands.xlsx", mode="a") as book:
        hands.head(2).to_excel(book, sheet_name="more")
    with pytest.raises(ValueError, match="'games' and 'more' both hold hands"):
        tl.read_hands("hands.xlsx")


def test_ids_of_mixed_types_can_be_written():
    tl.write_hands(pd.concat([log_of(HAND, match=1), log_of(HAND, match="b")]), "hands.parquet")
    assert tl.read_hands("hands.parquet").match.tolist() == ["1", "b"]


def test_the_argentine_envido_counts_the_best_two_cards():
    rules = tl.Rules(30, "leader", False, envido="best_two")
    hand = tl.Hand("4e 5e 6e", "7c 6c 1b", rules=rules)
    assert hand.play("envido", "accept", "show", "deck").points == (0, 3)
    assert hand.view["envido"] == 31
    assert tl.envido_probability("7c 6c 1b", mao=True, rules=rules) == 1 > tl.envido_probability("7c 6c 1b", mao=True)
    assert tl.win_probability(tl.Hand("7c 6c 1b", "4e 5e 6e", rules=rules).view) == 1
    typed = f"{HEADER},rules\n4e 5e 6e,7c 6c 1b,envido accept show deck,target=30 falta=leader flor=off"
    assert tl.read_hands(saved(typed, "typed.csv")).pe_points[0] == 1
    with pytest.raises(ValueError, match="row 2, column rules: made under other rules"):
        tl.read_hands("typed.csv", rules)
    flors = tl.Hand("4e 5e 6e", "7c 6c 10c", rules=tl.Rules(envido="best_two"))
    assert flors.play("flor", "flor").points == (6, 0)
    tl.CaseBase(tl.duel(STEADY, STEADY, 2, rules=rules, log="hands.csv").hands).save("base.parquet")
    assert tl.CaseBase.load("base.parquet").rules == tl.CaseBase(tl.read_hands("hands.csv")).rules == rules


@pytest.mark.parametrize("names", ["placar_mao,placar_pe", "mao_score_before,pe_score_before"])
def test_scores_under_an_unknown_header_are_not_taken_for_zeros(names):
    with pytest.raises(ValueError, match=f"mao_score.*{names.partition(',')[0]}"):
        tl.read_hands(saved(f"{names},{HEADER}\n20,22,{ROW}"))


@pytest.mark.parametrize(
    ("row", "cause"), [(f"#DIV/0!,{ROW}", "#DIV/0!"), ("Total,,,", "total"), ("id,cards,cards,words", "units")]
)
def test_a_row_that_is_no_hand_is_refused_for_what_it_is(row, cause):
    with pytest.raises(ValueError, match=f"row 2.*{cause}"):
        tl.read_hands(saved(f"match,{HEADER}\n{row}\n1,{ROW}"))


def test_a_merged_cell_holds_for_all_its_rows(hands):
    few = hands[hands.match < 3]
    few.set_index(["match", "hand"]).to_excel("hands.xlsx")
    assert tl.read_hands("hands.xlsx").match.tolist() == few.match.tolist()


def test_a_workbook_with_a_cell_far_away_is_refused_before_it_is_read(hands):
    with pd.ExcelWriter("hands.xlsx") as book:
        hands.head(1).to_excel(book, index=False)
        book.book.active["ZZ1048576"] = "x"
    with pytest.raises(ValueError, match="1,048,575 rows"):
        tl.read_hands("hands.xlsx")


def test_what_could_not_be_read_again_is_not_appended(hands):
    tl.write_hands(hands[:5], "log.csv")
    with pytest.raises(ValueError, match="note"):
        tl.append_hands(hands[5:6].assign(note="x" * 200_000), "log.csv")
    assert len(tl.read_hands("log.csv")) == 5


def test_every_user_may_take_the_lock_of_a_log(hands):
    tl.append_hands(hands[:1], "log.csv")
    assert {lock.stat().st_mode & 0o666 for lock in Path().glob(".*.lock")} <= {0o666}
    assert len(tl.read_hands("log.csv")) == 1


def test_neither_a_duel_nor_a_base_replaces_hands(hands, base):
    class Late(tl.RandomAgent):
        def prepare(self):
            tl.write_hands(hands, "log.parquet")

    with pytest.raises(OSError, match="meanwhile"):
        tl.duel(Late(), STEADY, 2, log="log.parquet")
    with pytest.raises((OSError, ValueError), match="hand log"):
        base.save("log.parquet")
    assert len(tl.read_hands("log.parquet")) == len(hands)


def test_a_sheet_of_totals_holds_no_hands(hands):
    with pd.ExcelWriter("hands.xlsx") as book:
        hands.groupby(["match", "hand"])[["mao_points", "pe_points"]].sum().to_excel(book, sheet_name="totals")
        hands[HEADER.split(",")].to_excel(book, sheet_name="games", index=False)
    assert tl.read_hands("hands.xlsx").actions.equals(hands.actions)


@pytest.mark.parametrize("second", ["<table:covered-table-cell/>", None])
def test_an_ods_workbook_is_read_unless_it_has_merged_cells(second):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = [[*map(cell, f"{words},{first}".split(","))] for words, first in ((HEADER, "mao_source"), (ROW, "human"))]
    rows.append([*rows[1][:3], second or rows[1][3]])
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile("hands.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<office:spreadsheet><table:table table:name="games">{body}</table:table></office:spreadsheet>'
        book.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{sheet}</office:document-content>")
    with pytest.raises(ValueError, match=r"merged cells.*xlsx") if second else nullcontext():
        assert tl.read_hands("hands.ods").mao_source.tolist() == ["human"] * 2


def test_a_csv_begins_with_the_mark_that_excel_needs():
    saved(f"Our games\n{HEADER}\n{ROW}")
    for name in ("João", "Inês"):
        tl.append_hands(log_of(HAND, mao_player=name), "hands.csv", clash="replace")
        assert Path("hands.csv").read_bytes().startswith(b"\xef\xbb\xbfOur games")


def test_our_own_csv_is_checked_again_after_an_edit(hands):
    tl.write_hands(hands[:20], "hands.csv")
    sheet = pd.read_csv("hands.csv")
    edits = {
        "write the id in every row": sheet.assign(match=sheet.match.mask(sheet.match.duplicated())),
        "placar_mao": sheet.rename(columns={"mao_score": "placar_mao", "pe_score": "placar_pe"}),
    }
    for cause, edited in edits.items():
        with pytest.raises(ValueError, match=cause):
            tl.read_hands(saved(edited.to_csv(index=False, lineterminator="\r\n")))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_writer_replaces_only_an_empty_file_or_one_of_its_own_kind(hands, base, suffix):
    exploiter, results = tl.Exploiter.load(Path(__file__).parents[1] / "stored/exploiter.parquet"), base.cases[:9]
    writers = [partial(tl.write_hands, hands[:9]), exploiter.save, getattr(results[["won"]], f"to_{suffix}")]
    writers += [base.save] if suffix == "parquet" else [partial(write_csv, results.assign(data="mine", seed=0))]
    for (made_by, make), (replaced_by, replace) in product(enumerate(writers), repeat=2):
        path = saved(b"", f"{made_by}-{replaced_by}.{suffix}")
        make(path)
        before = Path(path).read_bytes()
        is_foreign_writer = replaced_by == 2
        with nullcontext() if is_foreign_writer or made_by == replaced_by else pytest.raises(FileExistsError):
            replace(path)
        assert is_foreign_writer or Path(path).read_bytes() == before


def test_a_typed_log_may_be_replaced(hands):
    tl.write_hands(hands[:3], saved(f"Our games\ncards_mao;Pé Card;Action\n{ROW.replace(',', ';')}"))
    assert len(tl.read_hands("hands.csv")) == 3
