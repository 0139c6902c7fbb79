import json
import re
import shutil
from pathlib import Path

import ipywidgets
import numpy as np
import pytest
from helpers import faces

import truco_lab as tl
from truco_lab.game.agent import agent_id
from truco_lab.game.cards import NAMES

NAME = "<img src=x> $a$"


def buttons(screen):
    return {button.description: button for button in screen.children[1].children}


def text(screen):
    return "".join(child.value for child in screen.children if isinstance(child, ipywidgets.HTML))


def entries(path):
    return [entry for entry in map(json.loads, Path(path).read_text().splitlines()) if "proposal" in entry]


def test_the_expert_sees_only_what_the_player_may_know_and_resumes_where_he_was(base):
    screen = tl.TeachScreen(base, NAME, "answers.jsonl", seed=1)
    for _ in range(25):
        asked = screen._session.advance()
        view = asked.view
        known = {
            *asked.cards.values(),
            *(NAMES[c] for i in (1, 2, 3) if (c := view[f"opponent_card_{i}"]) >= 0),
        }
        assert faces(screen.children[0].value) == known
        assert all(words in text(screen) for words in ("p = ", "You are asked because", "proposes"))
        assert "<img" not in text(screen)
        assert sum(label.startswith("Keep: ") for label in buttons(screen)) == 1
        button = list(buttons(screen).values())[-1]
        button.click()
        button.click()
    assert len(entries("answers.jsonl")) == 25
    again = tl.TeachScreen(base, NAME, "answers.jsonl", seed=1)
    assert text(again) == text(screen)
    assert again.run.reviews.equals(screen.run.reviews)
    assert again.run.expert == NAME
    assert len(again.run.learned) > 0


def test_blind_mode_takes_the_answer_first(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", blind=True)
    assert not re.search("p = |proposes|Nearest|because", text(screen))
    assert not any(button.button_style or "Keep" in label for label, button in buttons(screen).items())
    next(iter(buttons(screen).values())).click()
    assert entries("answers.jsonl")[0]["blind"]
    assert "proposes" in text(screen)
    assert list(buttons(screen)) == ["Next"]
    assert "Answers saved: 1." in text(screen)


def test_a_second_screen_on_one_journal_is_told_instead_of_overwriting(base):
    first, second = (tl.TeachScreen(base, "ana", "answers.jsonl") for _ in range(2))
    for screen in (first, second):
        next(iter(buttons(screen).values())).click()
    assert "changed from elsewhere" in text(second)
    assert len(entries("answers.jsonl")) == 1


def test_teaching_can_be_finished(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", matches=1)
    while buttons(screen):
        next(iter(buttons(screen).values())).click()
    assert "All the matches are done" in text(screen)
    assert screen.run.matches.won.notna().all()


@pytest.mark.slow
@pytest.mark.parametrize("opponent", [tl.ScriptedAgent(), "bia"], ids=["agent", "person"])
def test_a_match_is_played_and_every_hand_logged(opponent):
    screen = tl.PlayScreen(opponent, NAME, "games.csv", seed=1)
    while "New match" not in buttons(screen):
        hand, shown = screen._hand, faces(text(screen))
        on_table = {action for action in hand.actions if action[0].isdigit()}
        if "Show my cards" in buttons(screen):
            assert shown == on_table
        elif not hand.is_over:
            assert shown == on_table | set(getattr(hand, hand.to_act).split())
        assert "<img" not in text(screen)
        next(iter(buttons(screen).values())).click()
    hands = tl.read_hands("games.csv")
    assert hands.hand.tolist() == list(range(len(hands)))
    assert hands.match.nunique() == 1
    assert (hands.mao_score + hands.mao_points).tolist()[:-1] == hands.pe_score.tolist()[1:]
    people = set(tl.CaseBase(hands, source="human").cases.player)
    assert people == ({NAME, "bia"} if opponent == "bia" else {NAME})


def test_a_hand_that_could_not_be_saved_is_not_lost():
    screen = tl.PlayScreen("bia", "ana", "games.csv", seed=1)
    Path("games.csv").write_text("something else")
    buttons(screen)["Show my cards"].click()
    buttons(screen)["deck"].click()
    assert "no header" in text(screen)
    Path("games.csv").unlink()
    buttons(screen)["Try again"].click()
    assert tl.read_hands("games.csv").actions.tolist() == ["deck"]


def test_the_browser_filters_and_steps(hands):
    browser = tl.CaseBrowser(hands.assign(mao_player=NAME))
    (question, _, deception, *_), (case, _, _, step, *_) = (row.children for row in browser.children[:2])
    deception.value, case.value = "truco_bluff", 2
    assert f"Case 2 of {(tl.CaseBase(hands).cases.deception == 'truco_bluff').sum()}" in text(browser)
    assert "truco_bluff" in text(browser)
    assert "<img" not in text(browser)
    step.value = step.max
    assert "The hand is over" in text(browser)
    question.value = "card"
    assert "No decision" in text(browser)


def test_the_browser_takes_a_base_or_a_table_and_gives_back_its_selection(hands, base):
    long = hands.assign(match="x" * 36 + hands.match.astype(str))
    cases = tl.CaseBase(long).cases
    for browser in (tl.CaseBrowser(long), tl.CaseBrowser(tl.CaseBase(long)), tl.CaseBrowser(cases, long)):
        assert len(browser.selection) == len(base)
        assert "x" * 20 not in text(browser)
        browser.children[0].children[3].value = "False"
        failed = cases[cases.deception.notna() & ~cases.succeeded]
        assert browser.selection.index.equals(failed.index)
        browser.children[1].children[2].click()
        assert f"Case 2 of {len(failed)}" in text(browser)
        assert failed.high_card.iloc[1] in faces(text(browser))
    assert tl.CaseBrowser(cases.query("p > 0.9")).selection.equals(cases.query("p > 0.9"))


def test_the_expert_takes_back_his_last_answers(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", seed=1)
    seen = []
    for _ in range(6):
        seen.append(text(screen))
        list(buttons(screen).values())[-1].click()
    for earlier in seen[:1:-1]:
        screen.children[3].children[0].click()
        assert text(screen) == earlier
    next(iter(buttons(screen).values())).click()
    assert "Answers saved: 3." in text(tl.TeachScreen(base, "ana", "answers.jsonl", seed=1))
    assert len(entries("answers.jsonl")) == 7


@pytest.mark.slow
@pytest.mark.parametrize("opponent", [tl.ScriptedAgent(), "bia"], ids=["agent", "person"])
def test_running_the_cell_again_goes_on_with_the_match(opponent):
    for _ in range(25):
        screen = tl.PlayScreen(opponent, "ana", "games.csv")
        if "Show my cards" in buttons(screen):
            buttons(screen)["Show my cards"].click()
        next(iter(buttons(screen).values())).click()
        assert tl.PlayScreen(opponent, "ana", "games.csv")._hand == screen._hand
    hands = tl.read_hands("games.csv")
    assert hands.match.nunique() == 1
    assert hands.hand.tolist() == list(range(len(hands)))
    assert len(hands) > 2
    assert tl.PlayScreen(opponent, "cris", "games.csv")._hand.score == (0, 0)
    assert tl.PlayScreen(tl.ScriptedAgent(bluff=1), "ana", "games.csv")._hand.score == (0, 0)


def test_a_match_that_cannot_go_on_says_so():
    agent = tl.ScriptedAgent()
    screen = tl.PlayScreen(agent, "ana", "games.csv", seed=1)
    assert "new match" not in text(screen)
    buttons(screen)["deck"].click()
    assert "unfinished at 0 to 1" in text(tl.PlayScreen(tl.ScriptedAgent(bluff=1), "ana", "games.csv", seed=1))
    assert "new match" not in text(tl.PlayScreen("bia", "ana", "games.csv"))
    Path("games.csv").rename("pilot.csv")
    assert "log was moved" in text(tl.PlayScreen(agent, "ana", "games.csv", seed=1))
    assert not Path("games.csv").exists()
    assert "unfinished at 0 to 1" in text(tl.PlayScreen(agent, "ana", "pilot.csv", seed=1))


def test_any_change_of_the_opponent_starts_a_new_match(base):
    def opponents():
        changes = [{}, {"refusal": 0}, {"similarity": tl.Similarity({"is_mao": 2})}, {"base": base[::-1]}]
        return [tl.MixedAgent(tl.RandomAgent(), {"truco": tl.CBRAgent(**{"base": base} | own)}) for own in changes]

    buttons(tl.PlayScreen(opponents()[0], "ana", "games.csv", seed=1))["deck"].click()
    notices = [text(tl.PlayScreen(agent, "ana", "games.csv", seed=1)) for agent in opponents()]
    assert ["new match" in notice for notice in notices] == [False, True, True, True]


def test_card_buttons_lie_as_the_cards_do(base):
    cards = base.cases.query("scenario == 'card/0'").head(1)
    for screen in (
        tl.PlayScreen(tl.ScriptedAgent(), "ana", "games.csv", seed=3),
        tl.SurveyScreen(cards, "ana", "a.jsonl"),
    ):
        held = re.findall(r'data-card="(\w+)"', text(screen))
        assert [label for label in buttons(screen) if label.startswith("play")] == [f"play {card}" for card in held]


def test_the_browser_names_seats_and_steps_only_through_a_logged_hand(hands, base):
    browser = tl.CaseBrowser(base + tl.learn(base, tl.ScriptedAgent(), 1).learned, hands)
    next_action = browser.children[1].children[-1]
    assert "simulated-" not in text(browser)
    assert "mão" in text(browser)
    assert next_action.layout.display is None
    browser.children[0].children[4].value = "expert"
    assert next_action.description == "Next action"
    assert next_action.layout.display == "none"


def test_an_answer_given_again_after_the_advice_is_not_blind(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", blind=True)
    for step in ["answer"] * 3 + ["take back"] * 2 + ["answer"] * 5:
        screen.children[1 if step == "answer" else 3].children[0].click()
    assert [entry["blind"] for entry in entries("answers.jsonl")] == [True, True, False, False, True]


def test_a_hands_end_and_a_bets_stakes_are_put_in_words():
    hand = tl.Hand("7c 6c 4b", "1e 1b 5o", (22, 23))
    assert "Accepted, the envido is worth 5 points; refused, 2." in hand.play("envido", "real_envido").drawn()
    assert "Accepted, the tricks are worth 3 points; refused, 2." in hand.play("truco", "retruco").drawn()
    ending = hand.play("envido", "accept", "hide", "deck").drawn(["ana", "bia"])
    assert "Envido: 2 points to ana. Tricks: 1 point to bia. The match goes to ana, 24 to 24." in ending


def test_the_log_tells_a_taught_agent_and_an_agents_name_is_no_person(base):
    taught = tl.CBRAgent(base + tl.learn(base, tl.ScriptedAgent(), 1).learned, "NPS")
    assert "NPS + expert (scripted)" in text(tl.PlayScreen(taught, "ana", "games.csv"))
    with pytest.warns(UserWarning, match="second person"):
        tl.PlayScreen("PVCNPS", "ana", "games.csv")


def test_redrawing_leaks_no_widgets_and_a_relative_journal_survives_a_change_of_folder(base, monkeypatch):
    screen, journal = tl.TeachScreen(base, "ana", "answers.jsonl"), Path("answers.jsonl").resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    others = []
    for _ in range(5):
        next(iter(buttons(screen).values())).click()
        others.append(len(ipywidgets.widgets.widget._instances) - len(buttons(screen)))
    assert len(set(others)) == 1
    assert len(entries(journal)) == 5
    assert len(screen.run.matches) == screen.run.hands.match.nunique()


def test_two_people_may_swap_their_names():
    first = tl.PlayScreen("bia", "ana", "games.csv")
    for label in ("Show my cards", "truco"):
        buttons(first)[label].click()
    swapped = tl.PlayScreen("ana", "bia", "games.csv")
    assert swapped._hand == first._hand
    assert "Going on" in text(swapped)


def test_what_nobody_has_touched_may_change_without_a_word(base):
    for agent in (tl.ScriptedAgent(), tl.ScriptedAgent(bluff=1), tl.ScriptedAgent()):
        assert re.search("<p>Hand 1", text(tl.PlayScreen(agent, "ana", "games.csv")))
    first, second = (tl.SurveyScreen(base[n : n + 3], "ana", "ana.jsonl") for n in (0, 3))
    for screen in (first, second):
        next(iter(buttons(screen).values())).click()
    assert "changed from elsewhere" in text(first)
    assert len(tl.read_surveys("ana.jsonl")) == 1
    with pytest.raises(ValueError, match="positions"):
        tl.SurveyScreen(base[:3], "ana", "ana.jsonl")


def test_a_match_that_was_left_in_its_first_hand_is_unfinished_with_its_points():
    class Accepts(tl.ScriptedAgent):
        def answer(self, views, rng):
            return np.where(tl.allows(views, "accept"), tl.Answer.ACCEPT, super().answer(views, rng))

    screen = tl.PlayScreen(Accepts(), "ana", "games.csv", seed=1)
    buttons(screen)["real envido"].click()
    own, other = screen._hand.points
    assert own + other == 3
    assert f"unfinished at {own} to {other}" in text(tl.PlayScreen(tl.RandomAgent(), "ana", "games.csv"))
    assert not Path("games.csv").exists()


def test_unfinished_matches_are_counted_from_the_log_alone():
    buttons(tl.PlayScreen(tl.ScriptedAgent(), "ana", "games.csv", seed=1))["deck"].click()
    buttons(tl.PlayScreen(tl.SearchAgent(), "ana", "games.csv", seed=1))["envido"].click()
    shutil.copy("games.csv", "copy.csv")
    for log in ("games.csv", "copy.csv"):
        table = tl.adjusted_win_rate(tl.read_hands(log), "ana").loc[["plain"]]
        found = table[["opponent", "matches", "unfinished", "note"]].to_numpy().tolist()
        assert found == [["scripted", 0, 1, "no finished match"]]


@pytest.mark.parametrize("clicks", [["deck"], ["deck", "Next hand"]])
def test_an_open_screen_whose_log_is_renamed_says_so_and_splits_no_match(clicks):
    screen = tl.PlayScreen(tl.ScriptedAgent(), "ana", "games.csv", seed=1)
    for label in clicks:
        buttons(screen)[label].click()
    Path("games.csv").rename("away.csv")
    next(iter(buttons(screen).values())).click()
    assert "log was moved" in text(screen)
    buttons(screen)["deck"].click()
    away, games = tl.read_hands("away.csv"), tl.read_hands("games.csv")
    assert games.hand.tolist() == [0]
    assert games.match[0] != away.match[0]


def test_advice_that_was_seen_before_a_take_back_is_not_blind_later(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl")
    screen.children[1].children[0].click()
    screen.children[3].children[0].click()
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", blind=True)
    for _ in range(5):
        screen.children[1].children[0].click()
    assert [entry["blind"] for entry in entries("answers.jsonl")] == [False, False, False, True]


def test_advice_that_a_pilot_saw_does_not_outlive_its_journal(base):
    tl.TeachScreen(base, "ana", "answers.jsonl").children[1].children[0].click()
    Path("answers.jsonl").unlink()
    tl.TeachScreen(base, "bia", "answers.jsonl", blind=True).children[1].children[0].click()
    assert [entry["blind"] for entry in entries("answers.jsonl")] == [True]


def test_the_blind_screen_confirms_a_card_by_its_name(base):
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", blind=True, trigger=lambda asked: asked.question == "card")
    label = list(buttons(screen))[-1]
    buttons(screen)[label].click()
    assert re.fullmatch(r"play \d+[eboc]", label)
    assert f"Saved: <b>{label}</b>" in text(screen)


def test_a_run_with_an_unfinished_match_says_what_its_rate_covers(base):
    run = tl.learn(base, tl.ScriptedAgent(), 3)
    assert "finished" not in repr(run)
    run.matches.loc[2, ["won", "consultations"]] = None, 0
    assert ") of 2 finished matches.\n" in repr(run)


def test_a_match_goes_on_when_its_log_is_back():
    def opened():
        return tl.PlayScreen(tl.ScriptedAgent(), "ana", "games.csv")

    screen = opened()
    for label in ("deck", "Next hand"):
        buttons(screen)[label].click()
    Path("games.csv").rename("away.csv")
    assert all("log was moved" in text(opened()) for _ in range(2))
    Path("away.csv").rename("games.csv")
    assert "Going on" in text(opened())
    assert opened()._hand == screen._hand


def test_an_answer_is_not_blind_if_another_screen_showed_its_advice(base):
    tl.TeachScreen(base, "ana", "answers.jsonl")
    screen = tl.TeachScreen(base, "ana", "answers.jsonl", blind=True)
    for _ in range(3):
        screen.children[1].children[0].click()
    assert [entry["blind"] for entry in entries("answers.jsonl")] == [False, True]


def test_every_button_has_a_key_of_its_own():
    own = buttons(tl.PlayScreen(tl.ScriptedAgent(), "ana", "games.csv", seed=1)).values()
    keys = {name for button in own for name in button._dom_classes if name.startswith("truco-key-")}
    assert len(keys) == len(own) > 6


@pytest.mark.slow
def test_the_log_says_whom_a_person_played_and_unfinished_matches_are_counted():
    def play(screen):
        while "New match" not in buttons(screen):
            buttons(screen).get("deck", next(iter(buttons(screen).values()))).click()

    agent, rules = tl.ScriptedAgent(), tl.Rules(target=6)
    buttons(tl.PlayScreen(agent, "ana", "games.csv", rules=rules, seed=1))["deck"].click()
    play(tl.PlayScreen("bia", "ana", "games.csv", rules=rules, seed=1))
    play(tl.PlayScreen(other := tl.ScriptedAgent(bluff=0.11), "ana", "games.csv", rules=rules, seed=1))
    with pytest.warns(UserWarning, match="too few"):
        table = tl.adjusted_win_rate(tl.read_hands("games.csv"), "ana", other).loc["adjusted"]
    assert table.iloc[:, 0].tolist() == ["scripted", "bia", "scripted"]
    assert table.agent_id.tolist() == [agent_id(agent), "", agent_id(other)]
    assert table[["matches", "unfinished"]].to_numpy().tolist() == [[0, 1], [1, 0], [1, 0]]
    assert table.luck_taken_out.str.contains("opponent").tolist() == [False, False, True]
