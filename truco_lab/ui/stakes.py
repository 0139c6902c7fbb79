"""In plain words, what is at stake and who took what. The notebook's screens and the room share these sentences."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from truco_lab.game.engine import (
    LADDER,
    MAO,
    NOBODY,
    PE,
    accepted_envido_pays,
    closing_score,
    match_winner,
    refused_envido_pays,
    with_call,
)
from truco_lab.game.questions import ANSWER_WORDS, Answer, Question, answers_in
from truco_lab.game.views import UNKNOWN, Side

Say: TypeAlias = Callable[..., str]
"""Fills an English sentence, as `str.format` does. The room's also translates it, by room/translations.csv."""
_ENVIDO_CALLS = (Answer.ENVIDO, Answer.REAL_ENVIDO, Answer.FALTA_ENVIDO)


def spoken(word: str) -> str:
    return word.replace("_", " ")


def points(count: int, say: Say = str.format) -> str:
    return say("{} point" if count == 1 else "{} points", count)


def bets(view: np.void, names: tuple[str, str]) -> str:
    """The calls that stand. `names` are the viewer's and his opponent's."""
    said = []
    if calls := [spoken(word) for call, word in LADDER.items() if view["envido_calls"] & call]:
        said.append(f"Called: {', then '.join(calls)}; the last by {names[view['envido_caller'] - 1]}.")
    if view["opponent_flor"] != UNKNOWN:
        said.append("A flor was sung.")
    if level := view["truco_level"]:
        said.append(f"Called by {names[view['truco_caller'] - 1]}: {ANSWER_WORDS[Answer.TRUCO + level - 1]}.")
    return " ".join(said)


def stakes(view: np.void) -> str:
    """What the open bet pays, and what each raise would."""
    raises = [f"{spoken(ANSWER_WORDS[call])} {_worth(*pays)}" for call, pays in raise_pays(view).items()]
    return at_stake(view) + (f" A bet would play for: {', '.join(raises)}." if raises else "")


def at_stake(view: np.void, say: Say = str.format, is_actor: bool = True) -> str:
    """What the open bet pays, told to the player to act or else to his opponent. All of it is public."""
    question = view["question"]
    level = int(view["truco_level"])
    if question == Question.FLOR_REPLY:
        with_resto = 6 + view["target"] - max(view["score"], view["opponent_score"])
        sentence = "The higher flor takes 6 points, or {} with resto. A refusal pays 4, or 6 after two raises."
        return say(sentence, with_resto)
    if question in (Question.SHOWDOWN, Question.ENVIDO_REPLY):
        calls = int(view["envido_calls"])
        won, lost = _envido_pays(view, calls)
        worth = _worth(won, lost, say) if is_actor else _worth(lost, won, say)
        if question == Question.SHOWDOWN:
            return say("The envido is worth {}.", worth)
        return say("Accepted, the envido is worth {}; refused, {}.", worth, refused_envido_pays(calls))
    if view["on_turn"] and question != Question.TRUCO_REPLY:  # a player off turn is asked only after a bet
        return say("The tricks are worth {}.", points(level + 1, say))
    return say("Accepted, the tricks are worth {}; refused, {}.", points(level + 1, say), level)


def raise_pays(view: np.void) -> dict[Answer, tuple[int, int]]:
    """For each call of envido or truco that is open: what it pays if the caller wins it, and if he loses it."""
    pays = {
        call: _envido_pays(view, with_call(int(view["envido_calls"]), call.value))
        for call in answers_in(int(view["legal"]))
        if call in _ENVIDO_CALLS
    }
    level = int(view["truco_level"])
    is_truco_open = view["question"] in (Question.ENVIDO_CALL, Question.TRUCO_CALL, Question.TRUCO_REPLY)
    if is_truco_open and level < 3 and view["truco_caller"] != Side.OWN:
        pays[Answer(Answer.TRUCO + level)] = (level + 2, level + 2)
    return pays


def _envido_pays(view: np.void, calls: int) -> tuple[int, int]:
    own, other = int(view["score"]), int(view["opponent_score"])
    return accepted_envido_pays(view, calls, own, other), accepted_envido_pays(view, calls, other, own)


def _worth(won: int, lost: int, say: Say = str.format) -> str:
    return points(won, say) if won == lost else say("{} if won and {} if lost", points(won, say), lost)


def outcome(s: np.void, names: Sequence[str], say: Say = str.format) -> str:
    """Who has taken the envido, the tricks and the match so far. `names` are by seat."""
    said = []
    first_bet = "Flor: {} to {}." if s["flor_calls"] else "Envido: {} to {}."
    for sentence, paid in ((first_bet, s["envido_points"]), ("Tricks: {} to {}.", s["truco_points"])):
        said += [say(sentence, points(paid[seat], say), names[seat]) for seat in (MAO, PE) if paid[seat]]
    winner = match_winner(s) if s["to_act"] == NOBODY else NOBODY
    if winner != NOBODY:
        own, other = closing_score(s, winner), closing_score(s, 1 - winner)
        said.append(say("The match goes to {}, {} to {}.", names[winner], own, other))
        if other >= s["target"]:
            said.append(say("The envido is paid first."))
    return " ".join(said)
