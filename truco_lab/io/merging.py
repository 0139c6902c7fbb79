"""Joining hand logs: which ids name the same match, and which hands are repeats.

A match goes on with an earlier one of its id if the players agree and no hand's number comes twice. Hands without
numbers must also follow on in their scores. Otherwise its id gets a prefix, which later pieces of it find again.

Two hands are one if their cards, scores and actions are, unless other players played them, or their matches prove
to be different ones. A hand that guesses at a card is also one with a hand that differs only in the guess.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cases.hands import Log
from truco_lab.game.cards import CODES, NO_CARD
from truco_lab.game.engine import SEATS
from truco_lab.game.questions import PLAY


class Place(NamedTuple):
    """Where a hand belongs. What its log does not say is None."""

    match: str | None
    pair: str | None
    number: int | None
    players: tuple[str | None, str | None]
    before: tuple[int, int]
    after: tuple[int, int]
    """The score, as the next hand's mão and pé would have it."""


def places_of(hands: pd.DataFrame) -> list[Place]:
    def cells(name: str) -> list[Any]:
        column = hands[name].tolist() if name in hands else [None] * len(hands)
        return [None if pd.isna(cell) else cell for cell in column]

    players = zip(*(map(id_text, cells(f"{seat}_player")) for seat in SEATS), strict=True)
    before = zip(cells("mao_score"), cells("pe_score"), strict=True)
    after = zip(*((hands[f"{seat}_score"] + hands[f"{seat}_points"]).tolist() for seat in SEATS[::-1]), strict=True)
    return list(
        map(Place, map(id_text, cells("match")), map(id_text, cells("pair")), cells("hand"), players, before, after)
    )


def id_text(cell: object) -> str | None:
    return None if cell is None else re.sub(r"^([0-9]+)\.0$", r"\1", str(cell))


def without_prefix(name: str) -> str:
    return re.sub(r"^(log[0-9]+-)+", "", name)


@dataclass(eq=False)
class Piece:
    """Some hands of one match."""

    id: str
    pair: str | None
    places: list[Place] = field(default_factory=list)
    numbers: set[int | None] = field(default_factory=set)
    players: set[str] = field(default_factory=set)

    def add(self, place: Place) -> None:
        self.places.append(place)
        self.numbers.add(place.number)
        self.players.update(filter(None, place.players))

    def agrees_with(self, other: "Piece") -> bool:
        return self.players <= other.players or other.players <= self.players

    def goes_on_with(self, new: "Piece") -> bool:
        if None in self.numbers or None in new.numbers:
            return self.places[-1].after == new.places[0].before and self.agrees_with(new)
        first = new.places[0]
        is_rematch = first.before == (0, 0) and first.number == len(self.places)  # numbered on, whoever plays it
        return self.numbers.isdisjoint(new.numbers) and (self.agrees_with(new) or is_rematch)

    def adjoins(self, new: "Piece") -> bool:
        """Whether a hand of one follows on from a hand of the other, in its number and its score."""
        return any(
            {(place.number, place.after) for place in earlier.places}
            & {(place.number and place.number - 1, place.before) for place in later.places}
            for earlier, later in ((self, new), (new, self))
        )


class Ids:
    """The matches and pairs of a growing log."""

    def __init__(self, places: Iterable[Place] = ()) -> None:
        self.matches: dict[str, Piece] = {}
        self.pairs: dict[str, list[Piece]] = {}
        self._namesakes: dict[tuple[str, str], list[str]] = defaultdict(list)  # by column and id without prefix
        for place in places:
            self._note(place)

    def _note(self, place: Place) -> None:
        if place.pair is not None and place.pair not in self.pairs:
            self.pairs[place.pair] = []
            self._namesakes["pair", without_prefix(place.pair)].append(place.pair)
        if place.match is None:
            return
        if place.match not in self.matches:
            self.matches[place.match] = Piece(place.match, place.pair)
            self._namesakes["match", without_prefix(place.match)].append(place.match)
            if place.pair is not None:
                self.pairs[place.pair].append(self.matches[place.match])
        self.matches[place.match].add(place)

    def add(self, places: list[Place], grown: dict[str, str]) -> list[Place]:
        """Take the hands of another log, and return them under the ids that they have here.

        `grown` maps its matches to those that they are known to go on with.
        """
        new, claimed = Ids(places), set()
        goes_on: dict[str, Piece] = {}
        for name, part in new.matches.items():
            known = self.matches[grown[name]] if name in grown else self._continued(part)
            if known and known not in claimed:
                goes_on[name] = known
                claimed.add(known)
        pairs: dict[str | None, str] = {}
        for name, parts in new.pairs.items():
            if (pair := self._joined_pair(name, parts, goes_on)) is None:
                pair = _free(name, self.pairs, new.pairs)
                for part in parts:
                    if part.id in goes_on and goes_on[part.id].pair:
                        del goes_on[part.id]
            pairs[name] = pair
        matches: dict[str | None, str] = {
            name: goes_on[name].id if name in goes_on else _free(name, self.matches, new.matches)
            for name in new.matches
        }
        placed = [place._replace(match=matches.get(place.match), pair=pairs.get(place.pair)) for place in places]
        for place in placed:
            self._note(place)
        return placed

    def _renamings(self, column: str, name: str) -> list[str]:
        """The ids that an earlier piece with this one may have been given: itself, then the latest with a prefix."""
        known = self._namesakes[column, without_prefix(name)]
        return [name, *(other for other in reversed(known) if other.endswith(f"-{name}"))] if name in known else []

    def _continued(self, new: Piece) -> Piece | None:
        namesakes = (self.matches[name] for name in self._renamings("match", new.id))
        return max((known for known in namesakes if known.goes_on_with(new)), key=new.adjoins, default=None)

    def _joined_pair(self, name: str, new: list[Piece], goes_on: dict[str, Piece]) -> str | None:
        """The earlier pair that these matches go on with, or complete."""
        continued = {goes_on[part.id].pair for part in new if part.id in goes_on}
        others = {without_prefix(part.id) for part in new if part.id not in goes_on}
        for pair in continued or self._renamings("pair", name):
            known = self.pairs.get(pair or "", [])
            if len(continued) > 1 or not known or (others and len(known) + len(others) != 2):
                continue
            if all(without_prefix(old.id) not in others and all(map(old.agrees_with, new)) for old in known):
                return pair
        return None


def _free(name: str, taken: Container[str], in_own_log: Container[str]) -> str:
    prefixed = (f"log{n}-{name}" for n in count(2))
    return name if name not in taken else next(new for new in prefixed if new not in taken and new not in in_own_log)


def with_ids(hands: pd.DataFrame, old: list[Place], new: list[Place]) -> pd.DataFrame:
    """A column keeps its type unless an id in it has changed."""
    for name in ("match", "pair"):
        if (ids := [getattr(place, name) for place in new]) != [getattr(place, name) for place in old]:
            hands = hands.assign(**{name: pd.array(ids, "str")})
    return hands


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
