"""The files in stored/ were written in format 1 from simulated play, the agents cut down to the positions of its hands.

Those in stored/2/ are in format 2: the made-up LEARNING rows, and a journal and a base from the same simulated play.
The exploiter there is a barely trained network. The survey, the play journal and `balanced` there are in their
own first formats.
Those in stored/0.3/ are from release 0.3, whose labels, and so whose ids of agents, differ from today's.
Those in stored/3/ are in format 3, and those in stored/4/ in format 4.
Those in stored/0.4/ are from release 0.4: logs that hold hands twice, and journals with its ids of agents.
The journal in stored/room/ is in its first format, and bots played it. Its links lead nowhere.
They must open in every later release, so never remake them.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import log_of, views_from
from phones import Phone, play_to_the_end

import truco_lab as tl
from truco_lab.game.agent import agent_id
from truco_lab.game.questions import ANSWER_WORDS
from truco_lab.game.views import as_views
from truco_lab.io import formats, logs

STORED = Path(__file__).parent / "stored"


def never_asked(asked):
    raise AssertionError("the journal holds every answer")


never_asked.name = "scripted"


def answers(agent, hands):
    views = as_views(tl.CaseBase(hands).records)
    return [ANSWER_WORDS[answer] for answer in agent.answer(views, np.random.default_rng(0))]


def test_format_1_hand_logs_open_whole():
    parquet, csv = (tl.read_hands(STORED / f"hands.{kind}") for kind in ("parquet", "csv"))
    pd.testing.assert_frame_equal(parquet, csv)
    assert parquet[["actions", "mao_points", "pe_player"]].equals(
        pd.read_csv(STORED / "hands.csv")[["actions", "mao_points", "pe_player"]]
    )


def test_format_2_hand_logs_and_case_bases_open_whole():
    parquet, csv = (tl.read_hands(STORED / f"2/hands.{kind}") for kind in ("parquet", "csv"))
    assert parquet.to_csv() == csv.to_csv()
    assert parquet.pe_cards[0] == "6e ? ?"
    assert parquet.open_order[1] == "pe"
    stored = tl.CaseBase.load(STORED / "2/learning.parquet")
    assert stored.cases.to_csv() == tl.CaseBase(csv).cases[stored.cases.columns].to_csv()
    assert stored.cases.uncertain.any()


def test_a_format_1_journal_resumes_to_the_stored_learning_base():
    shutil.copy(STORED / "journal.jsonl", ".")
    run = tl.learn(tl.CaseBase(tl.read_hands(STORED / "hands.csv")), never_asked, 2, seed=1, journal="journal.jsonl")
    stored = tl.CaseBase.load(STORED / "learning.parquet")
    assert len(stored) > 20
    assert (stored.records == run.learned.records).all()


def test_a_format_2_journal_with_an_answer_taken_back_resumes_to_the_stored_base_with_its_counters():
    shutil.copy(STORED / "2/journal.jsonl", ".")
    run = tl.learn(tl.CaseBase(tl.read_hands(STORED / "hands.csv")), never_asked, 1, seed=1, journal="journal.jsonl")
    stored = tl.CaseBase.load(STORED / "2/counted.parquet")
    assert stored.cases.to_csv() == run.learned.cases.to_csv()
    assert stored.cases.truco_bluff_successes.max() > 0


def test_a_stored_survey_opens():
    answers = tl.read_surveys(STORED / "2/survey.jsonl")
    cases = tl.CaseBase(tl.read_hands(STORED / "hands.csv")).cases.iloc[answers.position]
    assert answers.answer.tolist() == cases.legal.astype(str).str.split().str[-1].tolist()
    assert len(answers) == 4
    assert answers.high_card.tolist() == cases.high_card.tolist()


def test_format_1_agents_make_the_same_decisions():
    shutil.copytree(STORED / "cfr", "cfr")
    hands, expected = tl.read_hands(STORED / "hands.csv"), pd.read_csv(STORED / "answers.csv")
    assert answers(tl.CFRAgent(20, cache="cfr"), hands) == expected["cfr"].tolist()
    assert answers(tl.Exploiter.load(STORED / "exploiter.parquet"), hands) == expected["exploiter"].tolist()


def test_stored_networks_make_the_same_decisions():
    hands, expected = tl.read_hands(STORED / "hands.csv"), pd.read_csv(STORED / "2/answers.csv")
    assert answers(tl.BalancedAgent(20, cache=STORED / "2"), hands) == expected["balanced"].tolist()
    assert answers(tl.Exploiter.load(STORED / "2/exploiter.parquet"), hands) == expected["exploiter"].tolist()


def test_a_saved_base_reloads_to_the_same_decisions(base):
    active = base + tl.learn(base, tl.ScriptedAgent(), 5).learned
    active.save("active.parquet")
    loaded = tl.CaseBase.load("active.parquet")
    assert loaded.cases.to_csv() == active.cases.to_csv()
    assert loaded.data == "simulated + expert (scripted)"
    views = views_from(base)
    assert (tl.CBRAgent(loaded).answer(views, None) == tl.CBRAgent(active).answer(views, None)).all()


FORMATS = {
    "hands.csv": ("tl.write_hands(hands, path)", tl.read_hands),
    "hands.parquet": ("tl.write_hands(hands, path)", tl.read_hands),
    "learning.parquet": ("tl.CaseBase(hands).save(path)", tl.CaseBase.load),
    "exploiter.parquet": ("tl.Exploiter.load(path).save(path)", tl.Exploiter.load),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_newer_format_gets_a_clear_message(hands, monkeypatch, name):
    shutil.copy(STORED / name, name)
    write, read = FORMATS[name]
    with monkeypatch.context() as future:
        for module in (formats, logs):
            future.setattr(module, "format_version", lambda kind: 9)
        exec(write, {"tl": tl, "hands": hands, "path": name})
    with pytest.raises(ValueError, match=r"format version 9 is newer .* upgrade"):
        read(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_kill_during_writing_leaves_the_old_file(name):
    shutil.copy(STORED / name, name)
    script = (
        "import os, truco_lab as tl\n"
        f"path, hands = {name!r}, tl.read_hands({str(STORED / 'hands.csv')!r}).head(3)\n"
        "os.fsync = lambda file: (os.ftruncate(file, 10), os._exit(9))\n" + FORMATS[name][0]
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert Path(name).read_bytes() == (STORED / name).read_bytes()


def test_a_damaged_or_mistaken_file_is_named():
    Path("cut.parquet").write_bytes((STORED / "hands.parquet").read_bytes()[:-50])
    with pytest.raises(ValueError, match="not a whole Parquet file"):
        tl.read_hands("cut.parquet")
    with pytest.raises(ValueError, match="holds a 'case base', not a 'hand log'"):
        tl.read_hands(STORED / "learning.parquet")


def test_a_stored_match_goes_on():
    for path in (STORED / "2").glob("*games.csv*"):
        shutil.copy(path, ".")
    agent = tl.CBRAgent(tl.CaseBase(tl.read_hands(STORED / "hands.csv")))
    assert tl.PlayScreen(agent, "ana", "games.csv", seed=1)._hand.score == (0, 4)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_log_that_was_written_from_two_sorted_ones_opens_and_grows(kind):
    shutil.copy(STORED / f"0.3/sorted.{kind}", path := f"log.{kind}")
    raw, hands = pd.read_csv(STORED / "0.3/sorted.csv"), tl.read_hands(path)
    assert hands.actions.equals(raw.actions)
    assert hands.match.tolist()[:2] == ["0", "log2-0"]
    assert tl.CaseBase(hands).cases.match.nunique() == 4
    tl.append_hands(raw[::2], path)
    assert tl.read_hands(path).equals(hands)


def test_an_old_log_that_was_saved_again_is_checked_like_any_other():
    pd.read_csv(STORED / "0.3/sorted.csv").to_csv("log.csv", index=False, lineterminator="\n")
    with pytest.raises(ValueError, match="is there twice"):
        tl.read_hands("log.csv")


def test_journals_go_on_though_the_labels_of_their_agents_cases_have_changed():
    shutil.copytree(STORED / "0.3", ".", dirs_exist_ok=True)
    given_up = log_of(("6b 7b 4c", "1e 3o 2c", "deck"), mao_score=0, pe_score=0, match=9)
    agent = tl.CBRAgent(tl.CaseBase(pd.concat([tl.read_hands(STORED / "hands.csv"), given_up])), "NPS")
    screen = tl.PlayScreen(agent, "ana", "games.csv", seed=1)
    assert screen._hand.score == (2, 0)
    assert len(screen._hand.actions) == 6
    while len(tl.read_hands("games.csv")) < 3:
        screen.children[1].children[0].click()
    assert tl.read_hands("games.csv")[["match", "agent_id"]].nunique().tolist() == [1, 1]
    assert len(tl.learn(agent.base, agent, 1, seed=1, journal="journal.jsonl", agents=[agent], budget=0).reviews) == 3


def test_format_3_opens_whole_and_a_base_keeps_its_keys():
    parquet, csv = (tl.read_hands(STORED / f"3/hands.{kind}") for kind in ("parquet", "csv"))
    assert parquet.equals(csv)
    assert csv.match.unique().tolist() == ["0", "log2-0"]
    assert "João" in set(csv.mao_player)
    whole, bets = tl.CaseBase(csv), tl.CaseBase.load(STORED / "3/bets.parquet")
    assert bets.cases.to_csv() == whole[whole.cases.question != "card"].cases.to_csv()
    assert (bets + whole).cases.match.nunique() == 2


def test_format_4_opens_whole_with_its_log_ids():
    parquet, csv = (tl.read_hands(STORED / f"4/hands.{kind}") for kind in ("parquet", "csv"))
    assert parquet.equals(csv)
    assert csv.fillna({"log_id": ""})[["log_id", "match"]][::2].to_numpy().tolist() == [
        ["", "0"],
        ["0", "0-0"],
        ["b", "b-0"],
    ]
    whole, bets = tl.CaseBase(csv), tl.CaseBase.load(STORED / "4/bets.parquet")
    assert bets.cases.to_csv() == whole[whole.cases.question != "card"].cases.to_csv()
    assert (bets + whole).cases.match.nunique() == 3


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_format_3_log_with_repeated_hands_and_a_users_own_log_id_opens_with_every_row(kind):
    shutil.copy(STORED / f"0.4/repeats.{kind}", path := f"log.{kind}")
    raw, hands = pd.read_csv(STORED / "0.4/repeats.csv"), tl.read_hands(path)
    assert hands.actions.equals(raw.actions)
    assert hands.match.tolist() == ["0"] * 2 + ["log2-0"] * 4
    assert hands.own_log_id.equals(raw.log_id)
    tl.append_hands(log_of(("6b 7b 4c", "1e 3o 2c", "deck"), match="new"), path)
    assert tl.read_hands(path).match.tolist() == [*hands.match, "new"]


def test_a_match_and_a_journal_of_release_0_4_go_on_and_then_know_their_agent():
    shutil.copytree(STORED / "0.4", ".", dirs_exist_ok=True)
    base = tl.CaseBase(tl.read_hands(STORED / "hands.csv"))
    agent = tl.CBRAgent(base, "NPS")
    screen = tl.PlayScreen(agent, "ana", "games.csv", seed=1)
    assert "Going on" in screen.children[0].value
    while len(tl.read_hands("games.csv")) < 3:
        screen.children[1].children[0].click()
    assert tl.read_hands("games.csv")[["match", "agent_id"]].nunique().tolist() == [1, 1]
    assert "Going on" in tl.PlayScreen(agent, "ana", "games.csv", seed=1).children[0].value
    other = tl.CBRAgent(base, "NPS", min_cases=9)
    assert "new match" in tl.PlayScreen(other, "ana", "games.csv", seed=1).children[0].value
    assert len(tl.learn(base, agent, 1, seed=1, journal="journal.jsonl", agents=[agent], budget=0).reviews) == 3


def test_a_room_of_format_1_has_its_hands_and_goes_on_at_the_same_link():
    hands = tl.Room(shutil.copy(STORED / "room/1.jsonl", ".")).hands
    assert hands.match.value_counts().to_dict() == {"pair1-match2": 7, "pair1-match1": 6, "pair2-match1": 1}
    assert hands.loc[0, ["mao_cards", "actions"]].tolist() == ["1e 3o 11e", "down:1e 10b truco refuse"]
    assert hands.agent_id.iloc[-1] == agent_id(tl.ScriptedAgent())
    settings = {"consent": "Um texto de consentimento.", "rules": tl.Rules(target=8), "seed": 5}
    room = tl.Room("1.jsonl", [("ana", tl.ScriptedAgent())], 2, "pt", **settings).start(port=0)
    ana = Phone(room.links.link[0]).open("2")
    assert ana.link.split("/")[-2] in (STORED / "room/1.jsonl").read_text()
    assert ana.position == "1.6"
    play_to_the_end(ana)
    room.stop()
    assert room.status.finished.tolist() == [2, 2]
