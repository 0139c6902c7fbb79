import logging
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from threading import Event, Timer
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import mostly_slow, random_play
from phones import Phone, always_dealing, links_of, play_to_the_end

import truco_lab as tl
from truco_lab.game.cards import NAMES
from truco_lab.room.pages import Pages
from truco_lab.room.record import Record
from truco_lab.room.table import code_of

SHORT = tl.Rules(target=6)


def sent(record, mao, pe, actions, viewer):
    """The viewer's pages at every step of a hand, and at the start of the next. Player 1 is the mão."""
    game, pages = record.games[0], Pages(record)
    game.hands, game.places, game.wins = [], [0, 0], [0, 0]
    game.deal(mao, pe)
    found = [pages.table(game, viewer)]
    for action in actions:
        game.make(game.to_act, action)
        found += [pages.table(game, viewer), pages.home(game.people[viewer])]
    game.deal("1e 2b 3c", "4e 5b 6c")
    game.make(viewer, "next")
    return [*found, pages.table(game, viewer)]


def public_facts(hand, seat):
    """What the rules tell the other seat: announced values, and after a flor who has one."""
    s = hand.state()[0]
    return s["announced"][seat] and s["envido"][seat], s["flor_calls"] and s["has_flor"][seat], hand.points


def with_other_secrets(hand, seat, rng):
    """The hand with other cards for those of this seat that were never shown, if the same play allows that."""
    holdings = [hand.mao.split(), hand.pe.split()]
    secret = [card for card in holdings[seat] if card not in hand.actions]
    free = [card for card in NAMES if card not in holdings[1 - seat] + list(hand.actions)]
    for _ in range(60):
        swapped = dict(zip(secret, rng.permutation(free).tolist(), strict=False))
        swapped |= {f"down:{old}": f"down:{new}" for old, new in swapped.items()}
        mao, pe, actions = ([swapped.get(word, word) for word in words] for words in (*holdings, hand.actions))
        with suppress(ValueError):
            other = tl.Hand(mao, pe, rules=hand.rules).play(*actions)
            if public_facts(other, seat) == public_facts(hand, seat):
                return other
    return hand


@pytest.mark.parametrize(
    ("language", "rules"), mostly_slow([("en", tl.Rules()), ("pt", tl.Rules(envido="best_two")), ("es", SHORT)], 3)
)
def test_a_player_is_sent_the_same_whatever_the_cards_that_he_may_not_know(language, rules):
    record = Record.read(tl.Room("study.jsonl", [("ana", "bia")], 2, language, rules=rules).path)
    rng = np.random.default_rng(0)
    changed = 0
    for seed in range(60):
        *_, played = random_play(seed, rules)
        hand = tl.Hand(played.mao, played.pe, rules=rules).play(*played.actions)
        for viewer in (0, 1):
            other = with_other_secrets(hand, viewer, rng)  # the viewer's number is his opponent's seat
            changed += other != hand
            pages = sent(record, hand.mao, hand.pe, hand.actions, viewer)
            assert pages == sent(record, other.mao, other.pe, other.actions, viewer)
            assert not re.search(
                r"_envido|contra_|down:|vale4|\b\d+[eboc]\b", " ".join(re.findall(">([^<]*)<", pages[-3]))
            )
    assert changed > 60  # of 120; the others have shown every card


def test_the_headers_do_not_depend_on_the_hidden_cards_either(seated, monkeypatch):
    replies = []
    for number, secret in enumerate(["1e 1b 7e", "4c 5c 6c"]):
        always_dealing(monkeypatch, secret, "3o 2b 10b")
        _, ana, _ = seated(path=f"{number}.jsonl")
        replies.append((ana.open("1").page, ana.headers | {"Date": ""}))
    assert replies[0] == replies[1]


def test_deals_are_secret_or_seeded_and_no_two_matches_share_them(started):
    def deals(path, seed):
        room = started([("ana", "bia"), ("caio", "duda")], path, matches=2, rules=SHORT, seed=seed)
        play_to_the_end(*(Phone(link).open(game) for link, game in zip(room.links.link, "1122", strict=True)))
        assert Record.read(path).journal.settings["secret"] not in room.hands.to_csv() + room.links.to_csv()
        return room.hands.mao_cards.tolist() + room.hands.pe_cards.tolist()

    first = deals("a.jsonl", 1)
    assert len(set(first)) == len(first)
    assert deals("b.jsonl", 1) == first
    assert deals("c.jsonl", None)[0] != deals("d.jsonl", None)[0]


def test_an_unknown_link_or_anothers_game_is_not_found(started):
    room = started([("ana", "bia"), ("caio", "duda")])
    ana = Phone(links_of(room)["ana"])
    before = room.path.read_bytes()
    for place in ("2", "3", "0", f"../{'0' * 32}/", f"../{'0' * 32}/1", "../", "../study.jsonl"):
        assert ana.open(place).status == 404
        assert ana.open(place, {"at": "start", "move": "0"}).status == 404
    assert room.path.read_bytes() == before
    assert re.search("/[0-9a-f]{32}/$", ana.link)
    assert "Hello, ana" in ana.open(ana.link.rstrip("/")).text
    assert ana.open().headers["Referrer-Policy"] == "no-referrer"
    assert [path.stat().st_mode & 0o077 for path in (room.path, room.sheet("links.html"))] == [0, 0]


def test_a_move_counts_once_or_not_at_all(seated):
    room, ana, bia = seated()
    envido = {"at": bia.position, "move": code_of("envido")}
    ana.open("1", envido)  # out of turn
    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda _: Phone(bia.link).open("1", envido), range(4)))
    ana.open("1").tap("real_envido")
    bia.open("1", envido | {"move": code_of("falta_envido")})  # legal now, but from an old page
    bia.open("1", {"at": bia.position, "move": "nonsense"})
    assert Record.read(room.path).games[0].hands[-1].hand.actions == ("envido", "real_envido")
    assert "Your turn" in bia.text


def test_the_end_of_a_hand_stays_until_each_player_goes_on(seated):
    _, ana, bia = seated()
    bia.tap("deck")
    ana.open("1").tap("next", "deck")
    assert "The hand is over Tricks: 1 point to ana." in bia.open("1").text
    assert "The hand is over Tricks: 1 point to you." in bia.tap("next").text
    assert "Previous hand · Tricks: 1 point to you." in bia.tap("next").text


def test_a_waiting_page_gets_the_others_move(seated):
    _, ana, bia = seated()
    after = re.search(r'data-after="(\d+)"', ana.open("1").page)[1]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(ana.open, f"1?after={after}")
        time.sleep(0.1)
        assert not waiting.done()
        bia.tap("truco")
        assert "Accepted, the tricks are worth 2 points; refused, 1." in waiting.result(10).text


def test_nothing_is_dealt_before_both_have_consented(started):
    room = started(consent="May we?")
    ana, bia = (Phone(link) for link in room.links.link)
    assert "May we?" in ana.open("1", {"at": "start", "move": "0"}).text
    assert "Waiting for bia to join" in ana.open("", {}).open("1").tap("next").text
    assert "deal" not in room.path.read_text()
    assert room.status.loc[0, ["turn", "step"]].tolist() == ["bia", "consent"]
    assert "Your turn" in bia.open("", {}).open("1").tap("next").text


def served(port):
    command = [Path(sys.executable).with_name("truco-lab"), "serve", "pairs.csv", "--matches=500", f"--port={port}"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    links = []
    while "Ctrl+C" not in (line := server.stdout.readline()) and line:
        links += re.findall(r"http\S+", line)
    return server, links


@pytest.mark.slow
def test_a_killed_server_loses_no_move_that_was_shown_and_counts_none_twice():
    Path("pairs.csv").write_text("player,opponent,agent\nana,bia,\nana,,scripted\n")
    rng = np.random.default_rng(0)
    port, shown, unanswered = 0, [], None
    for _ in range(3 if "TRUCO_LAB_QUICK" in os.environ else 25):
        server, (ana, bia) = served(port)
        port = urlsplit(ana).port
        with server, suppress(OSError, HTTPException):
            seats = {(1, 0): Phone(ana).open("1"), (1, 1): Phone(bia).open("1"), (2, 0): Phone(ana).open("2")}
            if unanswered:  # as a browser does when its page is reloaded
                seats[unanswered[0]].open(str(unanswered[0][0]), unanswered[1])
            Timer(rng.uniform(0.3, 0.8), server.kill).start()
            for seat, phone in list(seats.items()) * 10_000:
                if codes := phone.open(phone.place).codes:
                    unanswered = seat, {"at": phone.position, "move": rng.choice(codes)}
                    phone.open(phone.place, unanswered[1])
                    shown.append((*seat, *unanswered[1].values()))
    moves = [entry for entry in Record.read("pairs.jsonl").journal.entries if "move" in entry]
    saved = [(move["game"], move["by"], move["at"], code_of(move["move"])) for move in moves]
    assert len(shown) > 20
    assert set(shown) <= set(saved)
    assert len({move[:3] for move in saved}) == len(saved)
    assert len(tl.CaseBase(tl.Room("pairs.jsonl").hands))


def test_a_line_that_a_kill_cut_is_no_move(seated, started):
    room, _, bia = seated()
    page = bia.open("1").page
    room.stop()
    with room.path.open("a") as file:
        file.write('{"time": "2027')
    bia = Phone(links_of(started())["bia"]).open("1")
    assert bia.page == page
    assert "Waiting for ana" in bia.tap("truco").text
    assert room.status.turn[0] == "ana"


def test_with_a_full_disk_a_move_does_not_happen_and_play_goes_on_later(seated):
    resource = pytest.importorskip("resource")
    room, _, bia = seated()
    before = room.path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 20, limits[1]))  # so that half a line is written
    try:
        bia.tap("truco")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "could not be saved" in bia.text
    assert room.path.read_bytes() == before
    assert "Waiting for ana" in bia.tap("truco").text


def test_an_agent_that_raises_or_hangs_stops_only_its_own_game(started):
    is_mended, may_answer = Event(), Event()

    class Broken(tl.Agent):
        def answer(self, views, rng):
            may_answer.wait(30)
            if not is_mended.is_set():
                raise RuntimeError("out of order")
            return tl.ScriptedAgent().answer(views, rng)

    room = started([("ana", Broken()), ("bia", tl.RandomAgent())], rules=SHORT)
    ana, bia = (Phone(link) for link in room.links.link)
    with ThreadPoolExecutor() as threads:
        hanging = threads.submit(ana.open("1").tap, "next")
        play_to_the_end(bia.open("2"))
        assert not hanging.done()
        may_answer.set()
    assert "The computer could not move" in ana.text
    assert "out of order" not in ana.page
    is_mended.set()
    play_to_the_end(ana)
    assert room.status.finished.tolist() == [1, 1]


def test_a_second_server_another_agent_or_other_settings_are_refused(started):
    pairs = [("ana", tl.ScriptedAgent())]
    room = started(pairs, seed=4321)
    before = room.path.read_bytes()
    with pytest.raises(OSError, match="already running"):
        started(pairs, seed=4321)
    with pytest.raises(OSError, match="already running"):
        tl.Room(room.path, [("ana", "bia")], seed=4321)
    room.stop()
    with pytest.raises(ValueError, match="another agent of this room is already called 'scripted'"):
        started([("bia", tl.ScriptedAgent(bluff=0.9))], seed=4321)
    with pytest.raises(ValueError, match="still has to play the agent scripted"):
        tl.Room(room.path).start(0)
    for name, value in {"rules": SHORT, "seed": 1, "consent": "New words", "language": "es"}.items():
        with pytest.raises(ValueError, match=f"another value of {name};") as refusal:
            started(pairs, **{"seed": 4321, name: value})
        assert "4321" not in str(refusal.value)
    assert room.path.read_bytes() == before


def test_a_damaged_journal_does_not_print_its_secrets():
    path = tl.Room("study.jsonl", [("ana", "bia")]).path
    path.write_text(re.sub(r'{"time[^\n]*"token', "token", path.read_text()))
    with pytest.raises(ValueError, match="line 2") as refusal:
        tl.Room(path)
    assert not re.search("[0-9a-f]{20}", str(refusal.value))


def test_markup_in_a_name_or_the_consent_stays_text(started):
    name = '<b x="{}">{{1+1}}&'
    room = started([(name, "bia")], consent="<script>alert(1)</script>")
    first, bia = (Phone(link) for link in room.links.link)
    assert "<script>alert" not in first.page
    assert "<script>alert(1)</script>" in first.text
    first.open("", {})
    bia.open("", {}).open("1").tap("next", "deck")
    assert f"1 point to {name}." in bia.text
    for page in (first.page, bia.page, bia.open().page, room.sheet("links.html").read_text(), room.links._repr_html_()):
        assert "<b x" not in page


@pytest.mark.parametrize("header", ["Content-Length: 1025", f"Filler: {'x' * 20_000}"], ids=["body", "header"])
def test_a_large_request_is_refused_before_it_has_arrived(started, header):
    link = urlsplit(started().links.link[0])
    with socket.create_connection((link.hostname, link.port), timeout=10) as client, suppress(ConnectionResetError):
        client.sendall(f"POST {link.path}1 HTTP/1.1\r\nHost: here\r\n{header}\r\n\r\n".encode())
        assert client.recv(12) in (b"HTTP/1.1 400", b"")


def test_nothing_about_a_visitor_is_stored_or_logged(seated, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    room, _, bia = seated()
    bia.tap("truco").open("1", {})
    bia.open("9")
    with suppress(OSError):
        bia.open("1", {"at": "x" * 2000})
    monkeypatch.setattr(Pages, "rules", lambda self, back: 1 / 0)
    assert bia.open("rules").status == 500
    assert "ZeroDivisionError" in caplog.text
    assert bia.link.split("/")[-2] not in caplog.text
    assert not re.search(r"127\.0|Nokia|taste", caplog.text + room.path.read_text())
    assert "Set-Cookie" not in bia.open().headers
