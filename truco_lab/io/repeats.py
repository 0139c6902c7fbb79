"""Merging hand logs, so that a hand that several of them hold is kept once.

Two hands are one if their cards, scores and actions are, unless other players played them, or their matches prove
to be different ones. A hand that guesses at a card is also one with a hand that differs only in the guess.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cases.hands import Log
from truco_lab.game.cards import CODES, NO_CARD
from truco_lab.game.questions import PLAY
from truco_lab.io.merging import Ids, Place, places_of, with_ids, without_prefix

_FEWEST_TO_COPY = 3  # under another id, fewer hands alike may be the same players meeting the same deals again
_PLAY_COLUMNS = ("mao_cards", "pe_cards", "actions", "uncertain", "guessed_cards", "open_envido", "open_order")


class _Copy(NamedTuple):
    """One log's record of a hand."""

    place: Place
    deal: bytes
    content: bytes
    outline: bytes
    guesses: int

    @property
    def players(self) -> tuple[str | None, ...]:
        """A name made up from the match's id says nothing of who played."""
        made_up = f"{without_prefix(self.place.match)}-" if self.place.match else None
        return tuple(None if name and made_up and name.startswith(made_up) else name for name in self.place.players)

    @property
    def unit(self) -> tuple[str, str] | None:
        """Its duplicate pair, or else its match."""
        match, pair = self.place[:2]
        return ("pair", pair) if pair else ("match", match) if match else None

    def has_other_id(self, other: "_Copy") -> bool:
        return without_prefix(self.place.match or "") != without_prefix(other.place.match or "")

    def may_be(self, other: "_Copy") -> bool:
        is_alike = self.content == other.content or bool(self.guesses or other.guesses)
        return is_alike and all(a == b or not (a and b) for a, b in zip(self.players, other.players, strict=True))

    def unlikeness(self, other: "_Copy") -> tuple[bool, bool]:
        return self.content != other.content, self.has_other_id(other)


class Merged:
    """Of two copies of a hand, the one that guesses less gives the cards."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []
        self._copies: list[_Copy] = []
        self._surer: dict[int, pd.Series] = {}
        self._by_outline: dict[bytes, list[int]] = defaultdict(list)
        self._plays: dict[object, _Plays] = defaultdict(dict)
        self._ids = Ids()

    @property
    def hands(self) -> pd.DataFrame:
        hands = pd.concat(self._parts, ignore_index=True)
        for name in hands.columns.intersection(_PLAY_COLUMNS) if self._surer else ():
            cells = hands[name].to_numpy(object, copy=True)
            cells[list(self._surer)] = [row.get(name) for row in self._surer.values()]
            hands[name] = pd.Series(cells).infer_objects()
        return hands

    def add(self, log: Log) -> np.ndarray:
        """Which of the log's hands were new."""
        copies = _copies(log)
        is_new = ~pd.Series([(copy.place, copy.content) for copy in copies], dtype=object).duplicated().to_numpy()
        twins = self._twins({row: copies[row] for row in np.flatnonzero(is_new).tolist()})
        for row, twin in twins.items():
            is_new[row] = False
            if copies[row].guesses < self._copies[twin].guesses:
                self._surer[twin] = log.hands.iloc[row]
                self._copies[twin] = copies[row]._replace(place=self._copies[twin].place)
        new = [copies[row] for row in np.flatnonzero(is_new)]
        given = [copy.place for copy in new]
        placed = self._ids.add(given, self._grown(copies, twins))
        self._parts.append(with_ids(log.hands[is_new], given, placed))
        for copy in (copy._replace(place=place) for copy, place in zip(new, placed, strict=True)):
            self._by_outline[copy.outline].append(len(self._copies))
            self._copies.append(copy)
            _note_play(self._plays[copy.unit], copy)
        return is_new

    def _twins(self, copies: dict[int, _Copy]) -> dict[int, int]:
        """By row, the earlier hand that it repeats. Each is repeated once: a duplicate pair may hold two alike."""
        plays: dict[object, _Plays] = defaultdict(dict)
        for copy in copies.values():
            _note_play(plays[copy.unit], copy)
        twins, claimed, diverges = {}, set(), {}
        for row, copy in copies.items():
            alike = [
                n for n in self._by_outline.get(copy.outline, ()) if n not in claimed and copy.may_be(self._copies[n])
            ]
            for number in sorted(alike, key=lambda n: copy.unlikeness(self._copies[n])):
                if (units := (copy.unit, self._copies[number].unit)) not in diverges:
                    diverges[units] = None not in units and _are_two(
                        copy, self._copies[number], plays[units[0]], self._plays[units[1]]
                    )
                if not diverges[units]:
                    twins[row] = number
                    claimed.add(number)
                    break
        return twins

    def _grown(self, copies: list[_Copy], twins: dict[int, int]) -> dict[str, str]:
        """The matches that repeat the whole of an earlier one."""
        shared = Counter((copies[row].place.match, self._copies[twin].place.match) for row, twin in twins.items())
        known = self._ids.matches
        return {new: old for (new, old), count in shared.items() if new and old and count >= len(known[old].places)}


_Plays = dict[tuple[bytes, tuple[str | None, ...]], set[bytes]]
"""How each deal was played, by its cards and players."""


def _note_play(plays: _Plays, copy: _Copy) -> None:
    if not copy.guesses:
        plays.setdefault((copy.deal, copy.players), set()).add(copy.outline)


def _are_two(new: _Copy, old: _Copy, new_plays: _Plays, old_plays: _Plays) -> bool:
    """Whether two matches that have a hand alike are different ones all the same."""
    shared = new_plays.keys() & old_plays.keys()
    is_sure = all(new.players + old.players) and not new.guesses + old.guesses
    if is_sure and new.has_other_id(old) and len(shared) < _FEWEST_TO_COPY:
        return True
    return any(not new_plays[deal] & old_plays[deal] for deal in shared)


def _copies(log: Log) -> list[_Copy]:
    deals = np.sort(log.cards)
    contents = _keys(deals, log.states["score"], log.states["actions"])
    return list(map(_Copy, places_of(log.hands), _keys(deals), contents, _outlines(log), _guesses(log.hands).tolist()))


def _outlines(log: Log) -> list[bytes]:
    """What two copies of a hand share though one guesses at suits or at the order: codes, scores, bets and points."""
    codes, states = np.where(log.cards == NO_CARD, 0, CODES[log.cards]), log.states
    bets = np.sort(np.where(states["actions"] < PLAY, states["actions"], 0))
    return _keys(
        np.sort(codes), states["score"], states["table"], bets, states["envido_points"], states["truco_points"]
    )


def _keys(*fields: np.ndarray) -> list[bytes]:
    columns = [field.reshape(len(field), int(np.prod(field.shape[1:]))) for field in fields]
    return [row.tobytes() for row in np.hstack(columns, dtype=np.int8)]


def _guesses(hands: pd.DataFrame) -> np.ndarray:
    """How many of each hand's cards are guessed. An uncertain hand that does not say counts all six."""
    doubts = hands.reindex(columns=["uncertain", "guessed_cards"])
    listed = doubts["guessed_cards"].astype("string").str.count(r"\S+").fillna(6)
    return np.where(doubts["uncertain"].eq(True), listed, 0).astype(int)
