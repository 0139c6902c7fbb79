"""A hand in plain words: what is at stake, and who took what."""

from collections.abc import Sequence

import numpy as np

from truco_lab.game.engine import LADDER, MAO, NOBODY, PE, accepted_envido_pays, refused_envido_pays, with_call
from truco_lab.game.questions import ANSWER_WORDS, Answer, Question, answers_in
from truco_lab.game.scoring import closing_score, match_winner
from truco_lab.game.views import UNKNOWN, Side

_ENVIDO_CALLS = (Answer.ENVIDO, Answer.REAL_ENVIDO, Answer.FALTA_ENVIDO)


def spoken(word: str) -> str:
    return word.replace("_", " ")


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
    """What the open bet pays, and what each raise would. All of it is public."""
    question, level, calls = view["question"], int(view["truco_level"]), int(view["envido_calls"])
    if question == Question.FLOR_REPLY:
        return "Between two flors the higher takes 6 points, and with resto also what the leader lacks."
    if question == Question.SHOWDOWN:
        return f"The envido is worth {_envido_worth(view, calls)}."
    if question == Question.ENVIDO_REPLY:
        said = [f"Accepted, the envido is worth {_envido_worth(view, calls)}; refused, {refused_envido_pays(calls)}."]
    elif view["on_turn"] and question != Question.TRUCO_REPLY:
        said = [f"The tricks are worth {_points(level + 1)}."]
    else:
        said = [f"Accepted, the tricks are worth {_points(level + 1)}; refused, {level}."]
    raises = [
        f"{spoken(ANSWER_WORDS[call])} {_envido_worth(view, with_call(calls, call.value))}"
        for call in answers_in(int(view["legal"]))
        if call in _ENVIDO_CALLS
    ]
    if question not in (Question.ENVIDO_REPLY, Question.CARD) and level < 3 and view["truco_caller"] != Side.OWN:
        raises.append(f"{ANSWER_WORDS[Answer.TRUCO + level]} {_points(level + 2)}")
    return " ".join(said) + (f" A bet would play for: {', '.join(raises)}." if raises else "")


def _envido_worth(view: np.void, calls: int) -> str:
    own, other = int(view["score"]), int(view["opponent_score"])
    won, lost = accepted_envido_pays(view, calls, own, other), accepted_envido_pays(view, calls, other, own)
    return _points(won) if won == lost else f"{_points(won)} if won and {lost} if lost"


def _points(count: int) -> str:
    return f"{count} point{'s' * (count != 1)}"


def outcome(s: np.void, names: Sequence[str]) -> str:
    """Who has taken the envido, the tricks and the match so far. `names` are by seat."""
    said = []
    for bet, paid in (("Flor" if s["flor_calls"] else "Envido", s["envido_points"]), ("Tricks", s["truco_points"])):
        said += [f"{bet}: {_points(int(paid[seat]))} to {names[seat]}." for seat in (MAO, PE) if paid[seat]]
    if s["to_act"] == NOBODY and (winner := match_winner(s)) != NOBODY:
        own, other = closing_score(s, winner), closing_score(s, 1 - winner)
        first = " The envido is paid first." if other >= s["target"] else ""
        said.append(f"The match goes to {names[winner]}, {own} to {other}.{first}")
    return " ".join(said)
