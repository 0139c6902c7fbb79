"""When logs are joined, one id may name the same match in both, or two matches that must stay apart.

A match goes on with an earlier one of its id if the players agree and no hand's number comes twice. Hands without
numbers must also follow on in their scores. Otherwise its id gets a prefix, which later pieces of it find again.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import pandas as pd

from truco_lab.game.engine import SEATS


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
class Part:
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

    def agrees_with(self, other: "Part") -> bool:
        return self.players <= other.players or other.players <= self.players

    def goes_on_with(self, new: "Part") -> bool:
        if None in self.numbers or None in new.numbers:
            return self.places[-1].after == new.places[0].before and self.agrees_with(new)
        first = new.places[0]
        is_rematch = first.before == (0, 0) and first.number == len(self.places)  # numbered on, whoever plays it
        return self.numbers.isdisjoint(new.numbers) and (self.agrees_with(new) or is_rematch)

    def adjoins(self, new: "Part") -> bool:
        """Whether a hand of one follows on from a hand of the other, in its number and its score."""
        return any(
            {(place.number, place.after) for place in earlier.places}
            & {(place.number and place.number - 1, place.before) for place in later.places}
            for earlier, later in ((self, new), (new, self))
        )


class Ids:
    """The matches and pairs of a growing log."""

    def __init__(self, places: Iterable[Place] = ()) -> None:
        self.matches: dict[str, Part] = {}
        self.pairs: dict[str, list[Part]] = {}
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
            self.matches[place.match] = Part(place.match, place.pair)
            self._namesakes["match", without_prefix(place.match)].append(place.match)
            if place.pair is not None:
                self.pairs[place.pair].append(self.matches[place.match])
        self.matches[place.match].add(place)

    def add(self, places: list[Place], grown: dict[str, str]) -> list[Place]:
        """Take the hands of another log, and return them under the ids that they have here.

        `grown` maps its matches to those that they are known to go on with.
        """
        new, claimed = Ids(places), set()
        goes_on: dict[str, Part] = {}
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

    def _continued(self, new: Part) -> Part | None:
        namesakes = (self.matches[name] for name in self._renamings("match", new.id))
        return max((known for known in namesakes if known.goes_on_with(new)), key=new.adjoins, default=None)

    def _joined_pair(self, name: str, new: list[Part], goes_on: dict[str, Part]) -> str | None:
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
