"""The matches of one pair. Its players are 0 and 1, and only player 1 can be an agent."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from truco_lab._util.arrays import join
from truco_lab.cases.deception import PAPER
from truco_lab.game.engine import NOBODY, SEATS, Rules, match_winner
from truco_lab.game.hand import Hand
from truco_lab.game.views import COUNTERS

AGENT = 1
GO_ON = "next"
"""The move by which a person leaves a finished hand, or asks for the first one."""


class Player(NamedTuple):
    name: str
    agent_id: str | None = None


class Dealt(NamedTuple):
    """A hand and its place. A player's seat is `mao ^ player`, and a seat's player is `mao ^ seat`."""

    match: int
    number: int  # within the match
    mao: int
    hand: Hand
    step: int = 0  # how many actions it has

    @property
    def to_act(self) -> int | None:
        seat = self.hand.to_act
        return None if seat is None else self.mao ^ SEATS.index(seat)

    @property
    def match_winner(self) -> int | None:
        seat = match_winner(self.hand.state()[0]) if self.hand.is_over else NOBODY
        return None if seat == NOBODY else self.mao ^ seat

    def score_of(self, player: int) -> int:
        """With the points of this hand so far."""
        seat = self.mao ^ player
        return self.hand.score[seat] + self.hand.points[seat]


@dataclass(eq=False)
class Game:
    """Each person has his own place among the `hands`, so a finished hand stays before him until he goes on."""

    number: int
    players: tuple[Player, Player]
    matches: int
    rules: Rules
    since: str  # the time of its last change
    hands: list[Dealt] = field(default_factory=list)
    places: list[int] = field(default_factory=lambda: [-1, -1])
    wins: list[int] = field(default_factory=lambda: [0, 0])

    @property
    def people(self) -> list[str]:
        return [player.name for player in self.players if not player.agent_id]

    @property
    def has_agent(self) -> bool:
        return bool(self.players[AGENT].agent_id)

    @property
    def is_over(self) -> bool:
        return sum(self.wins) == self.matches

    @property
    def to_act(self) -> int | None:
        return self.hands[-1].to_act if self.hands else None

    @property
    def waits_for_agent(self) -> bool:
        return self.has_agent and self.to_act == AGENT

    def seen_by(self, player: int) -> Dealt | None:
        """The hand that this player sees."""
        return None if self.places[player] < 0 else self.hands[self.places[player]]

    def position(self, player: int) -> str:
        """A move names this, so that it cannot count twice."""
        dealt = self.seen_by(player)
        return "start" if dealt is None else f"{self.places[player]}.{dealt.step}"

    def open_moves(self, player: int) -> tuple[str, ...]:
        dealt = self.seen_by(player)
        if dealt is not None and not dealt.hand.is_over:
            return dealt.hand.legal_actions if dealt.to_act == player else ()
        has_ended = self.is_over and dealt is self.hands[-1]
        return () if has_ended or self.players[player].agent_id else (GO_ON,)

    def accepts(self, player: int, position: object, move: str) -> bool:
        """Whether it is his to make a move of this kind there. The hand checks an action itself, when it is made."""
        if position != self.position(player):
            return False
        if move == GO_ON:
            return move in self.open_moves(player)
        return self.to_act == player

    def needs_deal(self, player: int) -> bool:
        """Whether he would be the first to go on."""
        return self.places[player] == len(self.hands) - 1

    def deal(self, mao_cards: str, pe_cards: str) -> None:
        match = sum(self.wins)
        last = self.hands[-1] if self.hands and self.hands[-1].match == match else None
        number = last.number + 1 if last else 0
        mao = (self.number + match + number) % 2
        score = (last.score_of(mao), last.score_of(1 - mao)) if last else (0, 0)
        self.hands.append(Dealt(match, number, mao, Hand(mao_cards, pe_cards, score, self.rules)))
        if self.has_agent:
            self.places[AGENT] += 1

    def make(self, player: int, move: str) -> None:
        if move == GO_ON:
            self.places[player] += 1
            return
        match, number, mao, hand, step = self.hands[-1]
        dealt = Dealt(match, number, mao, hand.play(move), step + 1)
        self.hands[-1] = dealt
        if (winner := dealt.match_winner) is not None:
            self.wins[winner] += 1

    def counters_of(self, player: int) -> np.ndarray:
        """What he has counted in the earlier hands of this match."""
        earlier = self.hands[-1 - self.hands[-1].number : -1]
        if not earlier:
            return np.zeros(len(COUNTERS), np.int16)
        changes = PAPER.counter_changes(join(*(dealt.hand.state() for dealt in earlier)))
        seats = [dealt.mao ^ player for dealt in earlier]
        return changes[np.arange(len(earlier)), seats].sum(axis=0)
