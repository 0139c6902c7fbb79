"""Whole matches from 0-0: a batch of tables, which its caller steps."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from truco_lab._util.arrays import join, take
from truco_lab._util.compiled import Record, compiled
from truco_lab.game import engine
from truco_lab.game.cards import deal
from truco_lab.game.engine import MAO, NOBODY, PE, Rules, closing_score, match_winner, won_by_falta
from truco_lab.game.views import COUNTERS, views_at, with_counters

MATCH = np.dtype(
    [("number", "i4"), ("deals", "i4"), ("hands", "i2"), ("score", "i2", 2), ("winner", "i1"), ("by_falta", "?")]
)
"""Players are 0 and 1. The mão alternates, and player 0 is the first of the even numbers."""


class Ended(NamedTuple):
    """The tables at which a hand has just ended, and those hands' final states."""

    tables: np.ndarray
    finals: np.ndarray


class Tables:
    """A table for each of the matches `numbers`, dealt from the seed `deals`.

    `paired` matches 2k and 2k + 1 have the same deals, with the players in the other seats. Counters cost time, so
    they are kept only with a function `count`, which says what finished hands add to each seat's.
    """

    def __init__(
        self, numbers: Sequence[int], deals: int, rules: Rules, *, paired: bool, count: Callable | None = None
    ) -> None:
        self.matches = np.zeros(len(numbers), MATCH)
        self.matches["number"], self.matches["winner"] = numbers, NOBODY
        self.matches["deals"] = self.matches["number"] // 2 if paired else numbers
        self.states = engine.new_states(np.zeros((len(numbers), 2, 3)), 0, rules)
        self.to_act = np.zeros(len(numbers), np.int8)
        """The player who is asked at each table, or NOBODY once its match is over."""
        self.counters = np.zeros((len(numbers) if count else 0, 2, len(COUNTERS)), np.int16)
        self._deals, self._count = deals, count
        self._ended: list[Ended] = []
        self._finals = np.empty(len(numbers), engine.STATE)
        self._finished = np.empty(len(numbers), np.int64)
        _start(self.matches, self.states, self.to_act, deals)

    def turns(self) -> Iterator[tuple[int, np.ndarray]]:
        """Until all matches are over: a player, and the tables that wait for him. They take turns where they can."""
        player, waiting = _next_turn(self.to_act, 1)
        while len(waiting):
            yield player, waiting
            player, waiting = _next_turn(self.to_act, player)

    def views(self, tables: np.ndarray, counters: bool = False) -> np.ndarray:
        """What the player to act at each of these tables may know."""
        views = views_at(self.states, tables)
        return with_counters(views, self.counters[tables, self.to_act[tables]]) if counters else views

    def step(self, tables: np.ndarray, answers: np.ndarray) -> Ended | None:
        """Give a legal answer at each of these tables. Where a hand ends and its match goes on, the next is dealt."""
        arrays = self.matches, self.states, self.to_act, self._finals, self._finished
        if not (size := _step(*arrays, self._deals, tables, answers)):
            return None
        ended = Ended(self._finished[:size].copy(), join(self._finals[:size]))
        if self._count:
            _add_counts(self.counters, self.matches, ended.tables, self._count(ended.finals))
        self._ended.append(ended)
        return ended

    def finals(self) -> np.ndarray:
        """The final states of the finished hands, match by match."""
        if not self._ended:
            return self._finals[:0]
        tables, finals = zip(*self._ended, strict=True)
        return take(join(*finals), np.argsort(np.concatenate(tables), kind="stable"))


def hand_places(matches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hand of some matches: its match's number, its own number in the match, and the player who is mão."""
    lengths = matches["hands"].astype(int)
    match = np.repeat(matches["number"].astype(int), lengths)
    hand = np.arange(len(match)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return match, hand, (match + hand) % 2


@compiled
def player_in(match: Record, seat: int) -> int:
    """In the hand being played."""
    return (match.number + match.hands + seat) % 2


@compiled
def _next_hand(match: Record, s: Record, deals: int) -> None:
    deal(s.cards, deals, match.deals, match.hands)
    s.score[MAO], s.score[PE] = match.score[player_in(match, MAO)], match.score[player_in(match, PE)]
    engine.restart(s)


@compiled
def _start(matches: np.ndarray, states: np.ndarray, to_act: np.ndarray, deals: int) -> None:
    for table, match in enumerate(matches):
        _next_hand(match, states[table], deals)
        to_act[table] = player_in(match, MAO)


@compiled
def _next_turn(to_act: np.ndarray, last_player: int) -> tuple[int, np.ndarray]:
    player = 1 - last_player if 1 - last_player in to_act else last_player
    tables = np.empty(len(to_act), np.int64)
    count = 0
    for table in range(len(to_act)):
        tables[count] = table
        count += to_act[table] == player
    return player, tables[:count]


@compiled
def _step(
    matches: np.ndarray,
    states: np.ndarray,
    to_act: np.ndarray,
    finals: np.ndarray,
    finished: np.ndarray,
    deals: int,
    tables: np.ndarray,
    answers: np.ndarray,
) -> int:
    """List the hands that end in `finals`, and their tables in `finished`. Return how many they are."""
    count = 0
    for i, table in enumerate(tables):
        match, s = matches[table], states[table]
        engine.respond(s, answers[i])
        if s.to_act == NOBODY:
            finals[count], finished[count] = s, table
            count += 1
            _close_hand(match, s, deals)
        to_act[table] = NOBODY if s.to_act == NOBODY else player_in(match, s.to_act)
    return count


@compiled
def _close_hand(match: Record, s: Record, deals: int) -> None:
    for seat in (MAO, PE):
        match.score[player_in(match, seat)] = closing_score(s, seat)
    winner = match_winner(s)
    if winner != NOBODY:
        match.winner = player_in(match, winner)
        match.by_falta = won_by_falta(s, winner)
    match.hands += 1
    if winner == NOBODY:
        _next_hand(match, s, deals)


@compiled
def _add_counts(counters: np.ndarray, matches: np.ndarray, tables: np.ndarray, changes: np.ndarray) -> None:
    for i, table in enumerate(tables):
        for seat in (MAO, PE):
            counters[table, player_in(matches[table], 1 - seat)] += changes[i, seat]  # the seats have turned since
