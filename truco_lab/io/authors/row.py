"""One row of the authors' table, and the search for actions that fit it.

A row says who called what and in which trick, but not in what order. Where several orders fit, each truco call
takes its earliest place after the envido, so a raise in the same trick is a direct reply. A truco is read as
withdrawn by envido first only when nothing else fits, and a card that the row leaves open is the lowest that fits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from truco_lab.game.cards import CODES, NAMES, SUITS, envido_value, is_flor, parse_cards
from truco_lab.game.engine import SEATS, STANDARD
from truco_lab.game.hand import Hand

PLAYERS = {1: "Robo", 2: "Humano"}  # both were people
PLACES, TRICKS = ("Alta", "Media", "Baixa"), ("primeira", "segunda", "terceira")
ENVIDO_CALLS = {
    "quemPediuEnvido": "envido",
    "quemEnvidoEnvido": "envido",
    "quemPediuRealEnvido": "real_envido",
    "quemPediuFaltaEnvido": "falta_envido",
}
TRUCO_CALLS = {"Truco": "truco", "Retruco": "retruco", "ValeQuatro": "vale4"}
_FACE_DOWN = -1

Script: TypeAlias = tuple[tuple[int, str], ...]
"""Actions in a known order, each with its player."""


class Recorder(Enum):
    NEW = 0
    OLD = 1
    OLD_MIRROR = 2


class Unusable(str):
    """Why a row gives no hand."""


class Fit(NamedTuple):
    hand: Hand
    columns: dict[str, Any]
    """What the hand log says of it, beyond the deal and the actions."""


class _Pending(NamedTuple):
    """What a search has yet to place."""

    side_bet: Script
    calls: tuple[tuple[int, str, int], ...]  # player, word, trick
    played: tuple[int, int] = (0, 0)  # by players 1 and 2
    must_reply: bool = False


@dataclass(frozen=True)
class Row:
    """Numbers are 0 where NULL, and a suit is its first letter or empty."""

    cells: dict[str, Any]
    recorder: Recorder

    def __getitem__(self, column: str) -> Any:
        return self.cells[column]

    @property
    def players(self) -> tuple[int, int]:
        """The mão, then the pé."""
        return self["jogadorMao"], 3 - self["jogadorMao"]

    def scores(self, when: str) -> tuple[int, ...]:
        return tuple(self[f"tentos{when}{PLAYERS[player]}"] for player in self.players)

    def codes(self) -> tuple[int, ...]:
        return tuple(self[f"carta{place}{PLAYERS[player]}"] for player in self.players for place in PLACES)

    @property
    def starts_rematch(self) -> bool:
        """A rematch's first hand carries the last match's id and final score."""
        before, after = self.scores("Anteriores"), self.scores("Posteriores")
        return max(before) >= STANDARD.target and (after[0] < before[0] or after[1] < before[1])

    def fit(self) -> Fit | Unusable:
        """The hand, if legal actions reproduce the row's points and closing scores."""
        score = (0, 0) if self.starts_rematch else self.scores("Anteriores")
        if not all(0 <= points < STANDARD.target for points in score):
            return Unusable("dealt after the match was won")
        if self["quemNegouTruco"] and self["quemBaralho"]:
            return Unusable("two endings at once")
        deals = [Hand(deal[:3], deal[3:], score) for deal in self._deals()]
        if not deals:
            return Unusable("cards that no deck holds")
        reason = "no legal order for its calls and cards"
        for pending in self._readings():
            endings = [hand for deal in deals for hand in self._search(deal, pending)]
            if hands := [hand for hand in endings if self._pays_as_recorded(hand)]:
                return self._likeliest(hands)
            if endings:
                reason = "points that do not fit its calls"
        return Unusable(reason)

    def _deals(self) -> Iterator[tuple[str, ...]]:
        """The old recorder lost the suit of one low card, so any card of that code may be meant."""
        lost = {Recorder.OLD: "BaixaHumano", Recorder.OLD_MIRROR: "BaixaRobo"}.get(self.recorder)
        columns = [place + PLAYERS[player] for player in self.players for place in PLACES]
        options = [
            [
                name
                for name in NAMES_BY_CODE.get(self[f"carta{c}"], ())
                if c == lost or name[-1] == self[f"naipeCarta{c}"]
            ]
            for c in columns
        ]
        return (deal for deal in product(*options) if len(set(deal)) == 6)

    def _readings(self) -> Iterator[_Pending]:
        """The ways to read the bets, likeliest first."""
        mao, pe = self.players
        calls = tuple(
            (self[f"quem{name}"], word, self[f"quando{name}"])
            for name, word in TRUCO_CALLS.items()
            if self[f"quem{name}"]
        )
        for side_bet in self._side_bets():
            yield _Pending(side_bet, calls)
            if side_bet and side_bet[0][0] == pe and calls[:1] == ((mao, "truco", 1),):
                called_again = self["tentosTruco"] > 1 or self["quemNegouTruco"]
                yield _Pending(((mao, "truco"), *side_bet), calls if called_again else ())

    def _side_bets(self) -> Iterator[Script]:
        calls = tuple((self[column], word) for column, word in ENVIDO_CALLS.items() if self[column])
        pe = self.players[1]
        if calls and self["quemNegouEnvido"]:
            yield (*calls, (self["quemNegouEnvido"], "refuse"))
        elif calls and self["tentosEnvido"]:
            for showdown in ("hide", "show") if self["quemEscondeuPontosEnvido"] == pe else ("show", "hide"):
                yield (*calls, (3 - calls[-1][0], "accept"), (pe, showdown))
        elif self.recorder is Recorder.OLD_MIRROR:  # its flor columns are noise
            yield from (calls, (*calls, (1, "flor")), (*calls, (2, "flor")))
        else:
            yield (*calls, *((self[column], "flor") for column in ("quemFlor", "quemFlorFlor") if self[column]))

    def _search(self, hand: Hand, pending: _Pending) -> Iterator[Hand]:
        if hand.to_act is None:
            ended_by = {"refuse": "quemNegouTruco", "deck": "quemBaralho"}.get(hand.actions[-1])
            has_ending = all(bool(self[column]) == (column == ended_by) for column in ("quemNegouTruco", "quemBaralho"))
            is_spent = not any(self._card(player, pending.played[player - 1]) for player in PLAYERS)
            if has_ending and is_spent and not pending.side_bet and not pending.calls:
                yield hand
            return
        for word, rest in self._moves(hand, self.players[SEATS.index(hand.to_act)], pending):
            if after := hand.after(word):
                yield from self._search(after, rest)

    def _moves(self, hand: Hand, player: int, pending: _Pending) -> Iterator[tuple[str, _Pending]]:
        side_bet, calls, played, must_reply = pending
        on_table = sum(played)
        if side_bet and side_bet[0][0] == player:
            yield side_bet[0][1], pending._replace(side_bet=side_bet[1:])
            return
        trick = on_table // 2 + 1 if self.recorder is Recorder.NEW else (1, 1, 1, 2, 2, 3)[on_table]
        if calls and not side_bet and calls[0][0] == player and calls[0][2] == trick:
            yield calls[0][1], pending._replace(calls=calls[1:], must_reply=True)
        if must_reply:
            refuses = not calls and self["quemNegouTruco"] == player
            yield "refuse" if refuses else "accept", pending._replace(must_reply=False)
        elif card := self._card(player, played[player - 1]):
            code, suit, is_down = card
            after = pending._replace(played=(played[0] + (player == 1), played[1] + (player == 2)))
            for name in reversed((hand.mao if hand.to_act == "mao" else hand.pe).split()):
                if suit in ("", name[-1]) and (code <= 0 or name in NAMES_BY_CODE.get(code, ())):
                    yield "down:" * is_down + name, after
        elif self["quemBaralho"] == player:
            yield "deck", pending

    def _card(self, player: int, trick: int) -> tuple[int, str, bool] | None:
        """A card was played if its suit is filled or it was face down. Its code may have been overwritten."""
        if trick == len(TRICKS):
            return None
        column = f"{TRICKS[trick]}Carta{PLAYERS[player]}"
        code = self[column]
        suit = self[f"naipe{column[0].upper()}{column[1:]}"]
        is_down = code == _FACE_DOWN or self[f"{PLAYERS[player].lower()}CartaVirada"] == trick + 1
        return (code, suit, is_down) if suit or is_down else None

    def _pays_as_recorded(self, hand: Hand) -> bool:
        state = hand.state()[0]
        for seat, (player, closing) in enumerate(zip(self.players, self.scores("Posteriores"), strict=True)):
            total = hand.score[seat] + hand.points[seat]
            envido = 0 if state["flor_calls"] else state["envido_points"][seat]
            if (
                closing not in (total, min(total, STANDARD.target))
                or state["truco_points"][seat] != self["tentosTruco"] * (self["quemGanhouTruco"] == player)
                or envido != self["tentosEnvido"] * (self["quemGanhouEnvido"] == player)
            ):
                return False
        return True

    def _likeliest(self, hands: list[Hand]) -> Fit:
        """Of the deals that fit, prefer those with the fewest flors, since people sing the ones that they hold."""
        holdings = [[parse_cards(cards) for cards in (hand.mao, hand.pe)] for hand in hands]
        flors = [sum(is_flor(*cards) for cards in deal) for deal in holdings]
        likely = [i for i, count in enumerate(flors) if count == min(flors)]
        open_seats = [
            name for seat, name in enumerate(SEATS) if len({envido_value(*holdings[i][seat]) for i in likely}) > 1
        ]
        guessed = guessed_cards([hands[i] for i in likely])
        return Fit(hands[likely[0]], {"guessed_cards": guessed, "open_envido": next(iter(open_seats), None)})


def guessed_cards(hands: list[Hand], played_only: bool = False) -> str | None:
    """The first hand's cards that another of these hands lacks, or plays in another trick."""

    def tricks(hand: Hand) -> dict[str, int | None]:
        played = [word.removeprefix("down:") for word in hand.actions if word[-1] in SUITS and word[-2].isdigit()]
        held = [] if played_only else f"{hand.mao} {hand.pe}".split()
        return dict.fromkeys(held) | {card: place // 2 for place, card in enumerate(played)}

    first, *others = map(tricks, hands)
    return " ".join(card for card in first if any(other.get(card, -1) != first[card] for other in others)) or None


NAMES_BY_CODE = {int(code): [name for name, c in zip(NAMES, CODES, strict=True) if c == code] for code in set(CODES)}
