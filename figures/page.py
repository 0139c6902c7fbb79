"""The words of docs/strategy.md, and an agent that reads that page, so that what is measured is what is printed."""

import re
from itertools import combinations_with_replacement

import numpy as np

import truco_lab as tl
from truco_lab.cbr.schemes import feature
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.questions import SCENARIOS, Answer, Question
from truco_lab.game.words import words_for
from truco_lab.selfplay.regrets import ROW, row_keys

CARDS = {1: "a 4", 2: "a 5", 3: "a 6", 4: "a plain 7", 6: "a 10", 7: "an 11", 8: "a 12", 12: "a plain 1", 16: "a 2"}
CARDS = {0: "face down", **CARDS, 24: "a 3", 40: "7o", 42: "7e", 50: "1b", 52: "1e"}
_OF_CARDS = (CARDS, "or worse", "or better")
_POINTS = ({points: str(points) for points in range(25)}, "or fewer", "or more")
# By feature: its subject, the word for each of its values, and the words for the two open ends.
SCALES = {
    "envido": ("your value is", {value: str(value) for value in [*range(8), *range(20, 39)]}, "or less", "or more"),
    "left_1": ("your best card is", *_OF_CARDS),
    "left_2": ("your second best is", *_OF_CARDS),
    "beating": ("your count is", {half / 2: f"{half / 2:g}" for half in range(7)}, "or less", "or more"),
    "own_1": ("your first card was", *_OF_CARDS),
    "own_2": ("your second card was", *_OF_CARDS),
    "own_3": ("your third card was", *_OF_CARDS),
    "opponent_1": ("his first card was", *_OF_CARDS),
    "opponent_2": ("his second card was", *_OF_CARDS),
    "lacking": ("you need", *_POINTS),
    "opponent_lacking": ("he needs", *_POINTS),
}
CHOICES = {
    "winner_1": {1: "won", 2: "lost", 3: "tied"},
    "winner_2": {1: "won", 2: "lost", 3: "tied"},
    "is_mao": {0: "pé", 1: "mão"},
}
_ABOUT = {"winner_1": "you {} the first trick", "winner_2": "you {} the second trick", "is_mao": "you are the {}"}
FEATURES = [*SCALES, *CHOICES]
ALWAYS, OTHERWISE, GUESS = "always", "otherwise", " (a guess)"
SECTIONS = {
    "envido_call": "A. Open the envido?",
    "envido_reply": "B. Reply to an envido",
    "truco_reply": "C. Reply to a truco",
    "truco_call": "D. Call or raise the truco?",
    "card": "E. Play a card",
}


def values_of(name):
    return list(CHOICES[name] if name in CHOICES else SCALES[name][1])


def condition(name, least, most):
    """That a feature has a value from `least` to `most`."""
    if name in CHOICES:
        return _ABOUT[name].format(" or ".join(word for value, word in CHOICES[name].items() if least <= value <= most))
    subject, words, downward, upward = SCALES[name]
    if least == most:
        return f"{subject} {words[least]}"
    if (least, most) == (1, max(CARDS)) and subject.endswith("was"):
        return f"{subject} face up"
    if least == min(words):
        return f"{subject} {words[most]} {downward}"
    return f"{subject} {words[least]} {upward}" if most == max(words) else f"{subject} {words[least]} to {words[most]}"


def situations_of(views):
    """A row's key, whose cluster is 1 if the player replies to a bet after his opponent has led this trick.

    So within a situation, each player has always played the same number of cards.
    """
    he_led = (views["question"] == Question.TRUCO_REPLY) & (views["table"] % 2 == 1) & (views["on_turn"] == 1)
    return row_keys(views, he_led.astype(np.int64))


def situation(key):
    """Its section, its words there, and the word for each of its answers."""
    scenario, cluster, stake, bits = map(int, np.unravel_index(key, ROW))
    he_led = cluster - 1  # a key holds its cluster plus 1
    question, _, variant = SCENARIOS[scenario].partition("/")
    answers = {answer.name.lower().replace("_", " "): answer for answer in Answer if bits >> answer & 1}
    if question == "envido_call":
        return SECTIONS[question], f"you are the {CHOICES['is_mao'][variant == 'mao']}", answers
    if question == "envido_reply":
        calls = words_for("envido_calls", np.array([stake]))[0]
        return SECTIONS[question], calls.replace(" ", ", ").replace("_", " "), answers
    played = f"{variant} played"
    if question != "card":
        bet = Answer(Answer.TRUCO + stake - (question == "truco_reply")).name.lower()
        if question == "truco_reply" and int(variant) % 2 and stake > 1:
            played += ", the last by him" if he_led else ", the last by you"
        return SECTIONS[question], f"{bet}, {played}", answers
    held = [word for word in ("low", "middle", "high") if word in answers]
    by_rank = dict(zip([*["worst card", "middle card"][: len(held) - 1], "best card"], held, strict=True))
    answers = {word: answer for word, answer in answers.items() if word not in held}
    answers |= {word: Answer[rank.upper()] for word, rank in by_rank.items()}
    gone = {"low": "worst", "middle": "middle", "high": "best"}.items()
    details = [f"you began with your {word} card" for rank, word in gone if rank not in held]
    details += ["no envido or flor yet" if "deck" in answers else "after an envido or flor"] * (variant == "0")
    return SECTIONS[question], ", ".join([played, *details]), answers


class Reader(tl.Agent):
    """Plays by the tables of a `page`, and by its two exceptions."""

    name = "the page"

    def __init__(self, page):
        ranges = ((name, *ends) for name in FEATURES for ends in combinations_with_replacement(values_of(name), 2))
        meanings, self.lines = {condition(*own): own for own in ranges}, {}
        for section in SECTIONS.values():
            table = page.partition(f"## {section}\n")[2].partition("\n## ")[0]
            for situations, cell in re.findall(r"^\| (.+?) \| (.+: \*\*.+) \|$", table, re.MULTILINE):
                lines = re.findall(r"(?:^|<br>)(.+?): \*\*(.+?)\*\*", cell)
                rules = [
                    ([meanings[part] for part in text.split(", ") if part not in (ALWAYS, OTHERWISE)], answer)
                    for text, answer in lines
                ]
                self.lines |= {(section, words): rules for words in situations.split("<br>")}

    def answer(self, views, rng):
        answers, keys = routine_answers(views), situations_of(views)
        values = {name: feature(views, name) for name in FEATURES}
        for key in np.unique(keys[answers == UNDECIDED]):
            section, words, by_word = situation(key)
            rows = np.flatnonzero((keys == key) & (answers == UNDECIDED))
            for conditions, word in self.lines[section, words]:
                fits = np.ones(len(rows), bool)
                for name, least, most in conditions:
                    fits &= (least <= values[name][rows]) & (values[name][rows] <= most)
                answers[rows[fits]], rows = by_word[word], rows[~fits]
        must_play_on = _concedes_the_match(views, answers, values["opponent_lacking"]) | is_surely_won(views)
        instead = np.select([answers == Answer.REFUSE, answers == Answer.DECK], [Answer.ACCEPT, Answer.HIGH], answers)
        return np.where(must_play_on & (views["question"] != Question.FLOR_REPLY), instead, answers)


def is_surely_won(views):
    """Whether the open bet is won against every holding that he may have."""
    return tl.solved_probability(views) == 1


def _concedes_the_match(views, answers, he_needs):
    calls = views["envido_calls"][:, None] >> np.arange(4) & 1
    before_the_last = np.where(calls.cumsum(axis=1) < calls.sum(axis=1, keepdims=True), calls * [2, 2, 3, 0], 0)
    is_envido = views["question"] == Question.ENVIDO_REPLY
    paid = np.where(is_envido, before_the_last.sum(axis=1).clip(min=1), views["truco_level"] + (answers == Answer.DECK))
    return paid >= he_needs
