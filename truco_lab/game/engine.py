"""The rules of two-player Truco Cego: the one implementation, compiled, on one STATE record at a time.

A state always holds the question now put to `to_act` and its `legal` answers. `respond` answers it. `follow`
takes an action from a log instead, passing the questions that come before it.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from truco_lab._util.checks import require_type
from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game.cards import CODES, envido_value, in_order, is_flor
from truco_lab.game.questions import GIVING_UP, PLAY, PLAY_DOWN, Answer, Question, bit

NOBODY, MAO, PE, TIE = -1, 0, 1, 2
SEATS = ("mao", "pe")
MAX_ACTIONS = 20  # a withdrawn truco, six for envido, six for truco and six cards make 19
FIRST_ENVIDO, SECOND_ENVIDO, REAL_ENVIDO, FALTA_ENVIDO = 1, 2, 4, 8  # the bits of `envido_calls`
LADDER = {FIRST_ENVIDO: "envido", SECOND_ENVIDO: "envido", REAL_ENVIDO: "real_envido", FALTA_ENVIDO: "falta_envido"}


@dataclass(frozen=True)
class Rules:
    """`target` points win a match; a `falta` pays what its "loser" or the "leader" lacks; `flor` may be off.

    Of three cards of one suit, the `envido` counts "all", or as in Argentina the "best_two".
    """

    target: int = 24
    falta: str = "loser"
    flor: bool = True
    envido: str = "all"

    def __post_init__(self) -> None:
        if not isinstance(self.target, Integral) or not 1 <= self.target <= 100:
            raise ValueError(f"target must be a whole number from 1 to 100, not {self.target!r}")
        if self.falta not in ("loser", "leader"):
            raise ValueError(f"falta must be 'loser' or 'leader', not {self.falta!r}")
        if self.flor not in (True, False):
            raise ValueError(f"flor must be True or False, not {self.flor!r}")
        if self.envido not in ("all", "best_two"):
            raise ValueError(f"envido must be 'all' or 'best_two', not {self.envido!r}")

    def __str__(self) -> str:
        envido = "" if self.envido == "all" else f" envido={self.envido}"
        return f"target={self.target} falta={self.falta} flor={'on' if self.flor else 'off'}{envido}"

    @property
    def note(self) -> str:
        """Internal: the sentence that follows a result's data and seed, unless these are the standard rules."""
        return "" if self == STANDARD else f" Rules: {self}."

    @classmethod
    def parse(cls, text: str) -> "Rules":
        """The inverse of `str`."""
        pattern = r"target=([0-9]{1,3}) falta=(\w+) flor=(on|off)(?: envido=(\w+))?"
        found = re.fullmatch(pattern, " ".join(text.lower().split()))
        if not found:
            raise ValueError(f"{text!r} names no rules; write them as in '{cls()}'")
        return cls(int(found[1]), found[2], found[3] == "on", found[4] or "all")


STANDARD = Rules()


def require_rules(rules: object) -> None:
    require_type("rules", rules, Rules, "a Rules, as in Rules(target=30)")


class Waiting(IntEnum):
    """The bet that waits for a reply."""

    NOTHING = 0
    ENVIDO = 1
    SHOWDOWN = 2
    FLOR = 3
    TRUCO = 4


STATE = np.dtype(
    [
        ("legal", "i4"),
        ("flor_calls", "i2"),  # the set of flor answers given
        ("target", "i1"),
        ("falta_by_leader", "i1"),
        ("with_flor", "i1"),
        ("best_two", "i1"),
        ("score", "i1", 2),
        ("cards", "i1", (2, 3)),  # by seat, from low to high
        ("envido", "i1", 2),
        ("has_flor", "i1", 2),
        ("turn", "i1"),  # who plays the next card
        ("to_act", "i1"),
        ("question", "i1"),
        ("waiting", "i1"),
        ("table", "i1"),  # cards played
        ("ranks", "i1", (2, 3)),  # by seat and trick: 0 none, 1 low, 2 middle, 3 high
        ("shown", "i1", (2, 3)),  # by seat and trick: the code, or 0 if unplayed or face down
        ("winners", "i1", 3),
        ("truco_level", "i1"),
        ("truco_caller", "i1"),
        ("envido_calls", "i1"),
        ("envido_caller", "i1"),
        ("announced", "i1", 2),
        ("envido_points", "i1", 2),  # flor's too
        ("truco_points", "i1", 2),
        ("length", "i1"),
        ("actions", "i1", MAX_ACTIONS),
    ],
    align=True,
)


def new_states(cards: ArrayLike, scores: ArrayLike, rules: Rules) -> np.ndarray:
    """Hands ready for their first question, from cards (hands x 2 x 3) and scores (hands x 2)."""
    states = np.zeros(len(np.asarray(cards)), STATE)
    states["cards"], states["score"] = cards, scores
    states["target"], states["falta_by_leader"], states["with_flor"] = rules.target, rules.falta == "leader", rules.flor
    states["best_two"] = rules.envido == "best_two"
    restart_all(states)
    return states


def rules_of(state: Record) -> Rules:
    falta, envido = "leader" if state["falta_by_leader"] else "loser", "best_two" if state["best_two"] else "all"
    return Rules(int(state["target"]), falta, bool(state["with_flor"]), envido)


@compiled
def restart_all(states: np.ndarray) -> None:
    for state in states:
        restart(state)


@compiled
def restart(s: Record) -> None:
    """Begin the hand from its cards, score and rules."""
    for seat in range(2):
        low, middle, high = in_order(s.cards[seat, 0], s.cards[seat, 1], s.cards[seat, 2])
        s.cards[seat, 0], s.cards[seat, 1], s.cards[seat, 2] = low, middle, high
        s.envido[seat] = envido_value(low, middle, high, s.best_two != 0)
        s.has_flor[seat] = s.with_flor and is_flor(low, middle, high)
        s.announced[seat] = s.envido_points[seat] = s.truco_points[seat] = 0
        for trick in range(3):
            s.ranks[seat, trick] = s.shown[seat, trick] = 0
            s.winners[trick] = NOBODY
    for step in range(MAX_ACTIONS):
        s.actions[step] = 0
    s.table = s.length = s.truco_level = s.envido_calls = s.flor_calls = 0
    s.truco_caller = s.envido_caller = NOBODY
    s.turn = MAO
    _resume(s)
    _ask(s, widen(-1))


# What may be answered


@compiled
def _ask(s: Record, passed: int) -> None:
    """Put the first question after `passed` that is open."""
    s.question, s.legal = 0, 0
    if s.to_act == NOBODY:
        return
    on_turn = s.waiting == Waiting.NOTHING
    flor = bit(Answer.FLOR) if s.has_flor[s.to_act] else 0
    yes_or_no = bit(Answer.REFUSE) | bit(Answer.ACCEPT)
    next_truco = bit(Answer.TRUCO + s.truco_level) if s.truco_level < 3 and s.truco_caller != s.to_act else 0
    if passed < Question.ENVIDO_CALL and _may_open_envido(s):
        s.question, s.legal = Question.ENVIDO_CALL, bit(Answer.PASS) | _envido_raises(s.envido_calls) | flor
    elif s.waiting == Waiting.ENVIDO:
        is_opening = s.envido_calls in (FIRST_ENVIDO, REAL_ENVIDO, FALTA_ENVIDO)
        s.question, s.legal = Question.ENVIDO_REPLY, yes_or_no | _envido_raises(s.envido_calls) | flor * is_opening
    elif passed < Question.TRUCO_CALL and on_turn and next_truco:
        s.question, s.legal = Question.TRUCO_CALL, bit(Answer.PASS) | next_truco
    elif s.waiting == Waiting.TRUCO:
        s.question, s.legal = Question.TRUCO_REPLY, yes_or_no | next_truco
    elif on_turn:
        s.question, s.legal = Question.CARD, _unplayed(s, s.to_act) | GIVING_UP
    elif s.waiting == Waiting.SHOWDOWN:
        s.question, s.legal = Question.SHOWDOWN, bit(Answer.HIDE) | bit(Answer.SHOW)
    elif s.flor_calls == bit(Answer.FLOR):
        s.question, s.legal = Question.FLOR_REPLY, flor | bit(Answer.CONTRA_FLOR) | bit(Answer.RESTO)
    else:
        s.question, s.legal = Question.FLOR_REPLY, yes_or_no | bit(Answer.RESTO) & ~s.flor_calls


@compiled
def _may_open_envido(s: Record) -> bool:
    envido_first = s.waiting == Waiting.TRUCO and s.truco_level == 1
    is_unused = s.envido_calls == 0 and s.flor_calls == 0
    return is_unused and s.ranks[s.to_act, 0] == 0 and (s.waiting == Waiting.NOTHING or envido_first)


@compiled
def _envido_raises(calls: int) -> int:
    return (
        bit(Answer.ENVIDO) * (calls < SECOND_ENVIDO)
        | bit(Answer.REAL_ENVIDO) * (calls < REAL_ENVIDO)
        | bit(Answer.FALTA_ENVIDO) * (calls < FALTA_ENVIDO)
    )


@compiled
def _unplayed(s: Record, seat: int) -> int:
    played = bit(s.ranks[seat, 0]) | bit(s.ranks[seat, 1]) | bit(s.ranks[seat, 2])
    return (0b111 & ~(played >> 1)) << Answer.LOW


# Answers and actions


@compiled
def action_for(s: Record, answer: int) -> int:
    """The action that an answer stands for. Face down means the lowest card left."""
    if Answer.LOW <= answer <= Answer.HIGH:
        return PLAY + s.cards[s.to_act, answer - Answer.LOW]
    if answer == Answer.FACE_DOWN:
        for place in range(3):
            if s.legal & bit(Answer.LOW + place):
                return PLAY_DOWN + s.cards[s.to_act, place]
    return answer


@compiled
def answer_for(s: Record, action: int) -> int:
    """The answer that an action gives to the open question, or PASS if it gives none."""
    if action < PLAY:
        return action if s.legal & bit(action) else Answer.PASS.value
    rank = _rank_of(s, action)
    if rank == 0 or not s.legal & bit(Answer.LOW + rank - 1):
        return Answer.PASS.value
    return Answer.FACE_DOWN.value if action >= PLAY_DOWN else Answer.LOW + rank - 1


@compiled
def _rank_of(s: Record, action: int) -> int:
    card = action - (PLAY_DOWN if action >= PLAY_DOWN else PLAY)
    for place in range(3):
        if s.cards[s.to_act, place] == card:
            return place + 1
    return 0


@compiled
def respond(s: Record, answer: int) -> None:
    """Give a legal answer to the open question. The action of playing a certain card face down is one too."""
    if answer == Answer.PASS:
        _ask(s, widen(s.question))
    else:
        _act(s, action_for(s, answer))


@compiled
def make_move(s: Record, move: int) -> None:
    """`respond`, to a pass or an action."""
    respond(s, move if move >= PLAY_DOWN else answer_for(s, move))


@compiled
def follow(s: Record, action: int) -> bool:
    """Pass until `action` answers the open question, and take it. False if it is illegal."""
    while answer_for(s, action) == Answer.PASS:
        if not s.legal & bit(Answer.PASS):
            return False
        _ask(s, widen(s.question))
    _act(s, action)
    return True


@compiled
def _act(s: Record, action: int) -> None:
    s.actions[s.length] = action
    s.length += 1
    if action >= PLAY:
        _play_card(s, action)
    elif action == Answer.DECK:
        _end(s, 1 - s.to_act, s.truco_level + 1)
    elif s.question in (Question.TRUCO_CALL, Question.TRUCO_REPLY):
        _bet_truco(s, action)
    else:
        if s.waiting == Waiting.TRUCO:  # envido first withdraws it
            s.truco_level, s.truco_caller = 0, NOBODY
        if action == Answer.FLOR or s.waiting == Waiting.FLOR:
            _bet_flor(s, action)
        else:
            _bet_envido(s, action)
    _ask(s, widen(-1))


@compiled
def _resume(s: Record) -> None:
    s.waiting, s.to_act = Waiting.NOTHING, s.turn


@compiled
def _end(s: Record, winner: int, points: int) -> None:
    s.truco_points[winner] = points
    s.waiting, s.to_act = Waiting.NOTHING, NOBODY


# Tricks and truco


@compiled
def trick_winner(mao_code: int, pe_code: int) -> int:
    return TIE if mao_code == pe_code else MAO if mao_code > pe_code else PE


@compiled
def hand_winner(first: int, second: int, third: int) -> int:
    """Who takes the hand, given who took each trick. NOBODY stands for an unfinished trick or hand."""
    if second == NOBODY:
        return NOBODY
    if first != TIE and second != 1 - first:
        return first
    if first == TIE and second != TIE:
        return second
    if third == TIE:
        return MAO if first == TIE else first
    return third


@compiled
def next_leader(winner: int) -> int:
    return MAO if winner == TIE else winner


@compiled
def _play_card(s: Record, action: int) -> None:
    seat, trick = s.to_act, s.table // 2
    s.ranks[seat, trick] = _rank_of(s, action)
    s.shown[seat, trick] = 0 if action >= PLAY_DOWN else CODES[action - PLAY]
    s.table += 1
    s.turn = 1 - seat
    if s.table % 2 == 0:
        s.winners[trick] = trick_winner(s.shown[MAO, trick], s.shown[PE, trick])
        s.turn = next_leader(s.winners[trick])
    winner = hand_winner(s.winners[0], s.winners[1], s.winners[2])
    if winner == NOBODY:
        _resume(s)
    else:
        _end(s, winner, s.truco_level + 1)


@compiled
def _bet_truco(s: Record, action: int) -> None:
    if action == Answer.ACCEPT:
        _resume(s)
    elif action == Answer.REFUSE:
        _end(s, 1 - s.to_act, s.truco_level)
    else:
        s.truco_level += 1
        s.truco_caller = s.to_act
        s.waiting, s.to_act = Waiting.TRUCO, 1 - s.to_act


# Envido and flor


@compiled
def with_call(calls: int, call: int) -> int:
    """The envido ladder after one more call."""
    if call == Answer.ENVIDO:
        return calls | (SECOND_ENVIDO if calls else FIRST_ENVIDO)
    return calls | (REAL_ENVIDO if call == Answer.REAL_ENVIDO else FALTA_ENVIDO)


@compiled
def _sum_of_calls(calls: int) -> int:
    return 2 * bool(calls & FIRST_ENVIDO) + 2 * bool(calls & SECOND_ENVIDO) + 3 * bool(calls & REAL_ENVIDO)


@compiled
def refused_envido_pays(calls: int) -> int:
    for last_call in (FALTA_ENVIDO, REAL_ENVIDO, SECOND_ENVIDO):
        if calls & last_call:
            return max(1, _sum_of_calls(calls - last_call))
    return 1


@compiled
def accepted_envido_pays(rules: Record, calls: int, winner_score: int, loser_score: int) -> int:
    """`rules` is a state or a view."""
    if calls & FALTA_ENVIDO:
        return rules.target - (max(winner_score, loser_score) if rules.falta_by_leader else loser_score)
    return _sum_of_calls(calls)


@compiled
def _higher_envido(s: Record) -> int:
    return MAO if s.envido[MAO] >= s.envido[PE] else PE


@compiled
def _bet_envido(s: Record, action: int) -> None:
    if action == Answer.ACCEPT:
        s.announced[MAO] = True
        s.waiting, s.to_act = Waiting.SHOWDOWN, PE
    elif action == Answer.REFUSE:
        s.envido_points[s.envido_caller] = refused_envido_pays(s.envido_calls)
        _resume(s)
    elif action in (Answer.SHOW, Answer.HIDE):
        s.announced[PE] = action == Answer.SHOW
        winner = _higher_envido(s) if action == Answer.SHOW else MAO
        s.envido_points[winner] = accepted_envido_pays(s, s.envido_calls, s.score[winner], s.score[1 - winner])
        _resume(s)
    else:
        s.envido_calls = with_call(s.envido_calls, action)
        s.envido_caller = s.to_act
        s.waiting, s.to_act = Waiting.ENVIDO, 1 - s.to_act


@compiled
def _bet_flor(s: Record, action: int) -> None:
    other = 1 - s.to_act
    has_resto = bool(s.flor_calls & bit(Answer.RESTO))
    if action == Answer.REFUSE:
        s.envido_points[other] = 6 if has_resto and s.flor_calls & bit(Answer.CONTRA_FLOR) else 4
        _resume(s)
    elif action == Answer.ACCEPT or (action == Answer.FLOR and s.flor_calls):
        s.announced[MAO] = s.announced[PE] = True
        s.envido_points[_higher_envido(s)] = 6 + has_resto * (s.target - max(s.score[MAO], s.score[PE]))
        _resume(s)
    else:
        s.flor_calls |= bit(action)
        if s.has_flor[other]:
            for seat in range(2):  # between flors, all three cards count under any rules
                s.envido[seat] = envido_value(s.cards[seat, 0], s.cards[seat, 1], s.cards[seat, 2], False)
            s.waiting, s.to_act = Waiting.FLOR, other
        else:
            s.envido_points[s.to_act] = 3
            _resume(s)


# The match


@compiled
def closing_score(s: Record, seat: int) -> int:
    return s.score[seat] + s.envido_points[seat] + s.truco_points[seat]


@compiled
def match_winner(s: Record) -> int:
    """The seat that wins the match with this finished hand, if any. Envido and flor are credited first."""
    for seat in (MAO, PE):
        if s.score[seat] + s.envido_points[seat] >= s.target:
            return seat
    for seat in (MAO, PE):
        if closing_score(s, seat) >= s.target:
            return seat
    return NOBODY


@compiled
def won_by_falta(s: Record, seat: int) -> bool:
    """Whether an accepted falta envido took `seat` to the target."""
    was_accepted = s.envido_calls >= FALTA_ENVIDO and s.announced[MAO] != 0 and s.flor_calls == 0
    return was_accepted and s.score[seat] + s.envido_points[seat] >= s.target
