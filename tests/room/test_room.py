"""A study from the researcher's side."""

import json
import re
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from phones import Phone, always_dealing, links_of, play_to_the_end

import truco_lab as tl
from truco_lab.game.views import COUNTERS, counters_of
from truco_lab.room.pairs import read_pairs

SHORT = tl.Rules(target=8)


def test_a_known_hand_reaches_the_log_and_the_status(seated, monkeypatch):
    always_dealing(monkeypatch, "7o 5o 4b", "1e 12c 3c")
    room, ana, bia = seated()
    bia.tap("envido")
    assert room.status.loc[0, ["turn", "step"]].tolist() == ["ana", "move"]
    ana.open("1").tap("accept", "show")
    bia.open("1").tap("down:4b")
    ana.open("1").tap("12c", "truco")
    bia.open("1").tap("refuse")
    row = tl.Room("study.jsonl").hands.iloc[0]
    assert row.actions == "envido accept show down:4b 12c truco refuse"
    assert (row.mao_player, row.mao_cards, row.mao_points, row.mao_source) == ("bia", "7o 5o 4b", 2, "human")
    assert (row.pe_player, row.pe_points) == ("ana", 1)
    assert room.status.iloc[0, :8].tolist() == ["ana", "bia", 0, 1, 1, 2, "ana and bia", "next hand"]


def test_the_hands_are_an_ordinary_log(started):
    agent = tl.ScriptedAgent()
    room = started([("ana", "bia"), ("ana", agent), (tl.RandomAgent(), "ana")], matches=5, rules=SHORT, seed=1)
    assert room.hands.empty
    ana, bia = links_of(room).values()
    play_to_the_end(*(Phone(ana).open(game) for game in "123"), Phone(bia).open("1"))
    assert room.status.finished.tolist() == [5, 5, 5]
    assert "finished all your matches" in Phone(ana).text
    hands = room.hands
    rates = tl.adjusted_win_rate(hands, "ana", opponent=agent).loc["adjusted"].set_index("opponent")
    assert rates.matches.to_dict() == {"bia": 5, "scripted": 5, "random": 5}
    assert rates.index[rates.luck_taken_out.str.contains("opponent")].tolist() == ["scripted"]
    base = tl.CaseBase(hands, source="human")
    assert set(base.cases.player) == {"ana", "bia"}
    assert len(tl.behaviour(tl.replay(hands)))
    assert len(tl.learn(base, agent, matches=1).hands)
    for _ in range(2):
        tl.append_hands(hands, "all.csv")
    assert len(tl.read_hands("all.csv")) == len(hands)


def test_an_agent_gets_the_counters_of_its_match(started):
    seen = []

    class Watching(tl.ScriptedAgent):
        uses_counters = True

        def answer(self, views, rng):
            seen.append(tuple(counters_of(views)[0]))
            return super().answer(views, rng)

    room = started([("ana", Watching(bluff=0.9), "watcher")], matches=3, seed=2)
    play_to_the_end(Phone(links_of(room)["ana"]).open("1"))
    replayed = tl.replay(room.hands).query("player == 'watcher'")
    assert np.any(seen)
    assert seen == list(replayed[list(COUNTERS)].itertuples(index=False))


def test_pairs_and_matches_are_added_later_and_the_links_stay(started):
    def tokens(room):
        return {person: link.split("/")[-2] for person, link in links_of(room).items()}

    room = started()
    before = tokens(room)
    room.stop()
    room = started([("bia", "ana"), ("ana", "caio")], matches=2)
    assert tokens(room).items() > before.items()
    assert room.status[["opponent", "matches"]].to_numpy().tolist() == [["bia", 2], ["caio", 2]]
    room.stop()
    assert tl.Room("study.jsonl", [("ana", "bia"), ("bia", "caio")]).status.matches.tolist() == [2, 2, 1]


def test_a_person_may_have_the_name_of_an_agent():
    status = tl.Room("study.jsonl", [("scripted", tl.ScriptedAgent())]).status
    assert status.loc[0, ["player", "opponent"]].tolist() == ["scripted", "scripted (agent)"]


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([("ana", " ana")], {}, "pair 1: 'ana' is named as both"),
        ([("ana", "bia"), ("bia", "ana")], {}, "pair 2: .*paired twice"),
        ([("ana", "bia"), ("Ana", "caio")], {}, "differ only in capitals"),
        (("ana", "bia"), {}, "pair 1: write a person with"),
        ([(tl.RandomAgent(), tl.RandomAgent())], {}, "write a person with"),
        ([("ana", tl.RandomAgent)], {}, "a pseudonym is a piece of text"),
        ([("ana", "b" * 41)], {}, "at most 40"),
        ([], {}, "number of pairs"),
        ([("ana", tl.ScriptedAgent()), ("bia", tl.ScriptedAgent(bluff=0.9))], {}, "already called 'scripted'"),
        ([("ana", tl.BalancedAgent())], {"rules": SHORT}, "different rules"),
        ([("ana", "bia")], {"language": "fr"}, "choose from en, pt, es"),
        ([("ana", "bia")], {"matches": 0}, "matches must be"),
        ([("ana", "bia")], {"consent": __file__}, "the text itself; write Path"),
        ([("ana", "bia")], {"consent": Path("consent.txt")}, "the text itself"),
    ],
)
def test_bad_input_is_refused_before_any_file_exists(pairs, options, message):
    with pytest.raises(ValueError, match=message):
        tl.Room("study.jsonl", pairs, **options)
    assert not Path("study.jsonl").exists()


def test_a_busy_port_gives_no_link_and_leaves_the_room_free():
    room = tl.Room("study.jsonl", [("ana", "bia")])
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(OSError, match="choose another port"):
        room.start(busy.getsockname()[1])
    with pytest.raises(ValueError, match="call start"):
        _ = room.links
    room.start(0, address="https://example.org/a/long/way/to/truco/").stop()
    assert len(re.findall(r"https://example.org/a/long/way/to/truco/[0-9a-f]{32}/", repr(room.links))) == 2


def test_the_sheet_has_each_link_and_replaces_only_a_sheet(started):
    room = started()
    for _ in range(2):
        page = room.sheet("links.html").read_text()
    assert page.count("<svg") == 2
    assert all(link in page for link in room.links.link)
    with pytest.raises(FileExistsError, match="would be lost"):
        room.sheet("study.jsonl")


def test_a_journal_that_lost_a_line_names_the_place(seated):
    room, _, bia = seated()
    bia.tap("truco")
    lines = room.path.read_text().splitlines(keepends=True)
    Path("cut.jsonl").write_text("".join(line for line in lines if "deal" not in json.loads(line)))
    with pytest.raises(ValueError, match=r"entry 4: 'deal' is missing"):
        _ = tl.Room("cut.jsonl").hands


@pytest.mark.parametrize(
    "raw",
    [
        "player,opponent,agent,note\nJoão,007,,late\nscripted,,pvcnps\nNA,,scripted\n".encode(),
        "\ufeffsep=;\r\nAgent;Player; Opponent;\r\n;João ;007;\r\nPVCNPS;scripted;;\r\nScripted;NA\r\n;;\r\n".encode(),
        "player\topponent\tagent\rJoão\t007\t\rscripted\t\tPVCNPS\rNA\t\tscripted".encode("cp1252"),
        'player,opponent,agent\n"João","007",""\n"scripted","","PVCNPS"\nNA,,scripted'.encode("utf-16"),
    ],
)
def test_a_file_of_pairs_as_spreadsheets_save_it(raw):
    Path("pairs.csv").write_bytes(raw)
    assert read_pairs("pairs.csv") == [("João", "007", ""), ("scripted", "", "PVCNPS"), ("NA", "", "scripted")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ana,bia\n", "no header.*must be player"),
        ("player,oponent\nana,bia\n", "not player, oponent"),
        ("player,opponent\n", "no pair"),
        ("player,agent\nana,PVCNP\n", "row 2: unknown agent 'PVCNP'"),
        ("player,opponent,agent\nana,bia,\nana,bia,NPS\n", "row 3: .*either"),
        ("player,opponent\nana,bia\n\nana,ana\n", "row 4: 'ana' is named as both"),
    ],
)
def test_a_bad_file_of_pairs_names_its_fault(text, message):
    Path("pairs.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_pairs("pairs.csv")


def test_every_sentence_has_its_translations():
    folder = Path(tl.__file__).parent
    table = pd.read_csv(folder / "room/translations.csv")
    assert table.en.is_unique
    for language in ("pt", "es"):
        assert table[language].str.count("{}").tolist() == table.en.str.count("{}").tolist()
    files = [*folder.glob("room/*.py"), *folder.glob("room/templates/*"), folder / "ui/stakes.py"]
    source = "".join(path.read_text("utf-8") for path in files)
    assert set(re.findall(r'(?:say|\b_)\("([^"]+)"', source)) - set(table.en) == set()


def test_a_deleted_pair_does_not_give_its_number_to_another():
    path = tl.Room("study.jsonl", [("ana", "bia"), ("caio", "duda")]).path
    path.write_text(re.sub(r'.*\["ana", "bia"\].*\n', "", path.read_text()))
    with pytest.raises(ValueError, match="was a line deleted"):
        _ = tl.Room(path).status


def test_a_player_who_has_reached_the_target_is_told_to_finish_the_hand(seated):
    _, ana, bia = seated(rules=tl.Rules(target=1))
    bia.tap("envido")
    assert "ends only with this hand" in ana.open("1").tap("refuse").text
