"""The vocabulary of play: the questions put to a player, his answers, and the actions that they become."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import cache
from numbers import Integral
from typing import Any

from truco_lab._util.compiled import compiled, lowest_bit
from truco_lab.game.cards import CARD_NUMBERS, NAMES


class Question(IntEnum):
    """In the order in which they are asked."""

    ENVIDO_CALL = 0
    ENVIDO_REPLY = 1
    TRUCO_CALL = 2
    TRUCO_REPLY = 3
    CARD = 4
    SHOWDOWN = 5
    FLOR_REPLY = 6


class Answer(IntEnum):
    """Within a question, the lower answer is the more passive one, and giving up is the most passive of all.

    Cards are ranked within the dealt hand.
    """

    PASS = 0
    REFUSE = 1
    HIDE = 2
    ACCEPT = 3
    SHOW = 4
    ENVIDO = 5
    REAL_ENVIDO = 6
    FALTA_ENVIDO = 7
    FLOR = 8
    CONTRA_FLOR = 9
    RESTO = 10
    TRUCO = 11
    RETRUCO = 12
    VALE4 = 13
    DECK = 14
    FACE_DOWN = 15
    LOW = 16
    MIDDLE = 17
    HIGH = 18


QUESTION_WORDS = tuple(question.name.lower() for question in Question)
ANSWER_WORDS = tuple(answer.name.lower() for answer in Answer)

# An action is what the table sees. A spoken one keeps its answer's number; a card adds one of these to its own.
PLAY, PLAY_DOWN = 32, 72
ACTION_WORDS = {
    **{action: ANSWER_WORDS[action] for action in range(Answer.REFUSE, Answer.FACE_DOWN)},
    **{PLAY + card: name for card, name in enumerate(NAMES)},
    **{PLAY_DOWN + card: f"down:{name}" for card, name in enumerate(NAMES)},
}
ACTION_NUMBERS = {
    **{word: action for action, word in ACTION_WORDS.items()},
    **{name: PLAY + card for name, card in CARD_NUMBERS.items()},
    **{f"down:{name}": PLAY_DOWN + card for name, card in CARD_NUMBERS.items()},
}

# Only cases of one scenario compete. Its number is six times its question's, plus its variant's.
VARIANTS = 6
_ON_TABLE = [f"/{cards}" for cards in range(VARIANTS)]
_VARIANT_WORDS = (["/mao", "/pe"], ["/envido", "/real_envido", "/falta_envido"], *[_ON_TABLE] * 3, [""], [""])
SCENARIOS = {
    VARIANTS * question + variant: QUESTION_WORDS[question] + word
    for question in Question
    for variant, word in enumerate(_VARIANT_WORDS[question])
}


RAISES = sum(1 << Answer[name] for name in ("ENVIDO", "REAL_ENVIDO", "FALTA_ENVIDO", "TRUCO", "RETRUCO", "VALE4"))
CARD_PLAYS = 1 << Answer.LOW | 1 << Answer.MIDDLE | 1 << Answer.HIGH
GIVING_UP = 1 << Answer.DECK | 1 << Answer.FACE_DOWN


@compiled
def bit(answer: int) -> int:
    """A set of answers is an integer with one bit for each."""
    return 1 << answer


@compiled
def most_passive(answers: int) -> int:
    return lowest_bit(answers)


@compiled
def nth_answer(answers: int, n: int) -> int:
    for _ in range(n):
        answers &= answers - 1
    return most_passive(answers)


@compiled
def count_answers(answers: int) -> int:
    count = 0
    while answers:
        count, answers = count + 1, answers & (answers - 1)
    return count


@compiled
def is_raise(answer: int) -> bool:
    """Whether an answer calls or raises envido or truco."""
    return RAISES & bit(answer) != 0


@compiled
def is_about_tricks(question: Any) -> Any:
    """Truco and card play, as against envido and flor. It takes an array of questions too."""
    return (question >= Question.TRUCO_CALL.value) & (question <= Question.CARD.value)


def by_key(keyed: Mapping[str, Any], default: Any, scenarios: Iterable[int], kind: str) -> dict[int, Any]:
    """For each scenario, the entry under its name, else its question's, else its family's, else `default`."""
    keys = {s: (name := SCENARIOS[s], name.partition("/")[0], name.partition("_")[0]) for s in scenarios}
    known = {key for listed in keys.values() for key in listed}
    if unknown := set(keyed) - known:
        raise ValueError(f"no {kind} is called {unknown.pop()!r}; choose from {', '.join(sorted(known))}")
    return {s: next((keyed[key] for key in listed if key in keyed), default) for s, listed in keys.items()}


def scenarios_in(key: str | None, scenarios: Iterable[int]) -> list[int]:
    """Those that a scenario's, a question's or a family's name stands for; for None, all."""
    chosen = by_key({} if key is None else {str(key).lower(): True}, key is None, scenarios, "scenario")
    return [scenario for scenario, is_chosen in chosen.items() if is_chosen]


@cache
def answers_in(answers: int) -> tuple[Answer, ...]:
    return tuple(answer for answer in Answer if answers >> answer & 1)


def word_of(move: object) -> str:
    """An answer or an action as it was given, by number or by word."""
    is_number = isinstance(move, Integral) and not isinstance(move, bool) and 0 <= int(move) < len(Answer)
    return ANSWER_WORDS[move] if is_number else str(move).strip().lower()  # type: ignore[call-overload]
