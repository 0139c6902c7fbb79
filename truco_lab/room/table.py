"""What one player may know of the hand before him, and the moves that he may tap. The templates get nothing else."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from truco_lab.game.cards import CARD_NUMBERS, NO_CARD
from truco_lab.game.engine import MAO, NOBODY, PE, TIE
from truco_lab.game.questions import ACTION_NUMBERS, ACTION_WORDS, PLAY, Answer, Question
from truco_lab.game.views import face_up
from truco_lab.room.game import GO_ON, Dealt, Game
from truco_lab.ui.drawing import actions_by_seat
from truco_lab.ui.stakes import Say, at_stake, outcome, points, raise_pays

_CALLS = {  # in the order of their buttons
    Answer.ACCEPT: "Accept",
    Answer.REFUSE: "Refuse",
    Answer.SHOW: "I have {}",
    Answer.HIDE: "Keep it secret",
    Answer.TRUCO: "Truco",
    Answer.RETRUCO: "Retruco",
    Answer.VALE4: "Vale quatro",
    Answer.FLOR: "Flor",
    Answer.CONTRA_FLOR: "Contra flor",
    Answer.RESTO: "Contra flor and resto",
    Answer.ENVIDO: "Envido",
    Answer.REAL_ENVIDO: "Real envido",
    Answer.FALTA_ENVIDO: "Falta envido",
    Answer.DECK: "Go to the deck",
}
_STYLES = {Answer.ACCEPT: "yes", Answer.SHOW: "yes", Answer.REFUSE: "no", Answer.HIDE: "no", Answer.DECK: "quiet"}
_CODES = {word: str(action) for action, word in ACTION_WORDS.items()} | {GO_ON: "0"}
_MOVES = {code: word for word, code in _CODES.items()}


def code_of(move: str) -> str:
    """A form sends a move as a number."""
    return _CODES[move]


def move_in(code: str, is_face_down: bool) -> str:
    move = _MOVES.get(code, "")
    return f"down:{move}" if is_face_down and move in CARD_NUMBERS else move


class Button(NamedTuple):
    move: str
    label: str
    worth: str = ""
    style: str = "bet"


@dataclass
class Side:
    """One player's half of the table. A card that the viewer may not know is NO_CARD."""

    is_mao: bool = False
    held: list[int] = field(default_factory=list)
    played: list[int] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    envido: int | None = None


@dataclass
class Table:
    own: Side = field(default_factory=Side)
    other: Side = field(default_factory=Side)
    tricks: list[str] = field(default_factory=list)  # "won", "lost" or "tied"
    speaker: Side | None = None  # who has just spoken
    result: str = ""  # of the hand or the match, once it is over
    stake: str = ""
    paid: str = ""
    last_paid: str = ""
    buttons: list[Button] = field(default_factory=list)
    may_play_card: bool = False


def table_for(game: Game, player: int, moves: tuple[str, ...], say: Say) -> Table:
    dealt = game.seen_by(player)
    if dealt is None:
        return Table(buttons=[Button(move, say("Deal the cards"), style="go") for move in moves])
    names = [say("you"), say("the computer") if game.has_agent else game.people[1 - player]]
    table = _cards_and_calls(dealt, player, say)
    table.paid = _paid(dealt, player, names, say)
    if dealt.hand.is_over:
        table.result = _result(dealt, player, say)
        label = "Next hand" if dealt.match_winner is None else "Next match"
        table.buttons = [Button(move, say(label), style="go") for move in moves]
        return table
    if dealt.number:
        table.last_paid = _paid(game.hands[game.places[player] - 1], player, names, say)
    view = dealt.hand.view[0]
    table.stake = at_stake(view, say, is_actor=dealt.to_act == player)
    if max(dealt.score_of(0), dealt.score_of(1)) >= game.rules.target:
        table.stake += " " + say("The match ends only with this hand.")
    actions = [ACTION_NUMBERS[move] for move in moves]
    table.buttons = [_button(call, view, say) for call in _CALLS if call in actions]
    table.may_play_card = any(action >= PLAY for action in actions)
    return table


def _cards_and_calls(dealt: Dealt, player: int, say: Say) -> Table:
    states = dealt.hand.state()
    s = states[0]
    seat = dealt.mao ^ player
    sides = [_side(s, place, is_viewer=place == seat) for place in (MAO, PE)]
    table = Table(own=sides[seat], other=sides[1 - seat])
    results = {seat: "won", 1 - seat: "lost", TIE: "tied"}
    table.tricks = [results[winner] for winner in s["winners"] if winner != NOBODY]
    actions = list(actions_by_seat(states))
    if s["question"] == Question.SHOWDOWN:  # the mão's announcement is no action
        actions.append((MAO, Answer.SHOW))
    for actor, action in actions:
        table.speaker = sides[actor] if action < PLAY else None
        if action < PLAY:
            words = "I give up" if action == Answer.DECK else _CALLS[Answer(action)]
            sides[actor].said.append(say(words, sides[actor].envido))
    return table


def _side(s: np.void, seat: int, is_viewer: bool) -> Side:
    ranks = s["ranks"][seat].tolist()
    held = [int(s["cards"][seat][rank - 1]) for rank in (3, 2, 1) if rank not in ranks]
    return Side(
        is_mao=seat == MAO,
        held=held if is_viewer else [NO_CARD] * len(held),
        played=[face_up(s, seat, trick) for trick, rank in enumerate(ranks) if rank],
        envido=int(s["envido"][seat]) if is_viewer or s["announced"][seat] else None,
    )


def _paid(dealt: Dealt, player: int, names: list[str], say: Say) -> str:
    """`names` are the viewer's and his opponent's."""
    return outcome(dealt.hand.state()[0], names if dealt.mao == player else names[::-1], say)


def _result(dealt: Dealt, player: int, say: Say) -> str:
    if dealt.match_winner is None:
        return say("The hand is over")
    return say("You won the match!" if dealt.match_winner == player else "You lost the match")


def _button(call: Answer, view: np.void, say: Say) -> Button:
    worth = ""
    if call in (pays := raise_pays(view)):
        won, lost = pays[call]
        worth = points(won, say) if won == lost else say("win {}, lose {}", won, lost)
    elif call == Answer.DECK:
        worth = say("gives up {}", points(int(view["truco_level"]) + 1, say))
    elif call == Answer.HIDE:
        worth = say("gives up the envido")
    elif call == Answer.FLOR:
        worth = points(6 if view["question"] == Question.FLOR_REPLY else 3, say)
    return Button(ACTION_WORDS[call], say(_CALLS[call], view["envido"]), worth, _STYLES.get(call, "bet"))
