"""Which match a row belongs to, in any hand log or table of decisions.

Rows with the same id are one match, unless they name other players, or have hands in common and none of these with
the same cards. Where an agent played, a seed can deal the same cards again, so there all those hands must be the same,
in both matches of a duplicate pair.

Another match with a taken id gets a prefix: 7, log2-7, log3-7.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab.game.cards import UNSEEN
from truco_lab.game.engine import SEATS

_PREFIX = re.compile(r"^(log[0-9]+-)+")
_CARDS = ["high_card", "middle_card", "low_card"]


def id_text(cells: pd.Series) -> pd.Series:
    """Ids or names as text. 7 and 7.0 are one id, and an accent is one character however it was typed."""
    codes, found = pd.factorize(cells)
    texts = [unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").strip() for cell in found]
    texts = [re.sub(r"^([0-9]+)[.,]0$", r"\1", text) for text in texts]
    return pd.Series(np.array([*texts, ""], object)[codes], cells.index, "str").replace("", None)


class _Held(NamedTuple):
    """One player's side of a hand."""

    player: str
    cards: frozenset[str]
    score: int
    play: str


@dataclass(eq=False)
class _Part:
    """Some hands of one match. A hand is known by its number, or without one by the score before it."""

    id: str
    players: set[str] = field(default_factory=set)
    by_number: dict[tuple, _Held] = field(default_factory=dict)
    by_score: dict[tuple, _Held] = field(default_factory=dict)
    is_seeded: bool = False
    twin: "_Part | None" = None  # the other match of its duplicate pair

    def add(self, other: "_Part") -> None:
        self.players |= other.players
        self.by_number |= other.by_number
        self.by_score |= other.by_score
        self.is_seeded |= other.is_seeded
        self.twin = other.twin or self.twin

    def has(self, number: int | None, score: int, is_mao: bool) -> bool:
        return (score, is_mao) in self.by_score if number is None else (number, is_mao) in self.by_number

    def in_common(self, other: "_Part") -> list[tuple[_Held, _Held]]:
        are_numbered = self.by_number and other.by_number
        first, second = (self.by_number, other.by_number) if are_numbered else (self.by_score, other.by_score)
        return [(first[place], second[place]) for place in first.keys() & second.keys()]

    def fits(self, other: "_Part") -> bool:
        return self._agrees(other) and not (self.twin and other.twin and not self.twin._agrees(other.twin))

    def _agrees(self, other: "_Part") -> bool:
        pairs = self.in_common(other)
        has_other_player = any(a.player != b.player and a.player and b.player for a, b in pairs)
        if has_other_player or len(self.players | other.players) > 2:
            return False
        if self.is_seeded or other.is_seeded:
            return all(first[1:] == second[1:] for first, second in pairs)
        are_alike = [first.cards == second.cards for first, second in pairs if UNSEEN not in first.cards | second.cards]
        return any(are_alike) or not are_alike


def match_ids(*tables: pd.DataFrame) -> list[pd.Series]:
    """For each table, its rows' ids as text, once it is added to the tables before it. A missing id stays missing."""
    given = [id_text(table.reindex(columns=["match"])["match"]) for table in tables]
    taken = {name for ids in given for name in ids.dropna().unique()}
    namesakes: dict[str, list[_Part]] = defaultdict(list)
    found, compares_play = [], all("actions" in table for table in tables)
    for table, ids in zip(tables, given, strict=True):
        parts, part_of_row = _parts(_holdings(table.assign(match=ids), compares_play))
        names, claimed = [], dict[_Part, str]()
        for part in parts:
            known = namesakes[_PREFIX.sub("", part.id)]
            # Two ids of one table are two matches.
            match = _continued(part, [match for match in known if claimed.get(match, part.id) == part.id], known)
            if match is None:
                is_taken = any(other.id == part.id for other in known)
                free = (name for n in count(2) if (name := f"log{n}-{part.id}") not in taken)
                known.append(match := _Part(next(free) if is_taken else part.id))
                taken.add(match.id)
            match.add(part)
            claimed[match] = part.id
            names.append(match.id)
        found.append(pd.Series(np.array([*names, None], object)[part_of_row[: len(table)]], table.index, "str"))
    return found


def _continued(part: _Part, candidates: list[_Part], namesakes: list[_Part]) -> _Part | None:
    """The match that has a hand of this part, or else the latest that came with its id."""
    fitting = [match for match in reversed(candidates) if match.fits(part)]
    sharing = [match for match in fitting if match.in_common(part)]
    same_id = [match for match in fitting if f"-{match.id}".endswith(f"-{part.id}")]
    is_known = any(match.id == part.id for match in namesakes)
    return next(iter(sharing + same_id * is_known), None)


def _holdings(table: pd.DataFrame, compares_play: bool) -> pd.DataFrame:
    """What each row says of one player's hand. A log has two players a row, and all its mãos come first."""
    if "actions" in table:
        seats = pd.concat([_seat_of_log(table.reset_index(drop=True), seat) for seat in SEATS], ignore_index=True)
        return seats.assign(play=seats["play"].where(seats["is_seeded"] & compares_play, ""))
    rows = table.reindex(columns=["match", "hand", "hand_id", "is_mao", "player", "source", "score", "opponent_score"])
    dealt = table.reindex(columns=_CARDS).astype("str").fillna("")
    cards = dealt[_CARDS[0]] + " " + dealt[_CARDS[1]] + " " + dealt[_CARDS[2]]
    score, is_seeded = rows["score"] + rows["opponent_score"], rows["source"].isin(["agent", "expert"])
    return rows.assign(cards=cards, score=score, play="", pair=None, is_seeded=is_seeded).reset_index(drop=True)


def _seat_of_log(hands: pd.DataFrame, seat: str) -> pd.DataFrame:
    others = ["mao_score", "pe_score", "mao_source", "pe_source", "taught_seat", f"{seat}_player"]
    cells = hands.reindex(columns=others)
    # The authors' taught hands were not dealt from a seed, and two readings of one may differ in their guesses.
    is_seeded = cells[["mao_source", "pe_source"]].isin(["agent"]).any(axis="columns") & cells["taught_seat"].isna()
    return hands.reindex(columns=["match", "hand"]).assign(
        pair=id_text(hands.reindex(columns=["pair"])["pair"]).where(is_seeded),
        hand_id=hands.index,
        is_mao=seat == "mao",
        player=cells[f"{seat}_player"],
        score=cells["mao_score"] + cells["pe_score"],
        cards=hands[f"{seat}_cards"],
        play=hands["actions"],
        is_seeded=is_seeded,
    )


def _parts(holdings: pd.DataFrame) -> tuple[list[_Part], np.ndarray]:
    """The rows of an id are one part until a hand comes again, as where pandas has joined two tables.

    Also each row's place among the parts, or -1 if it has no id.
    """
    distinct = holdings.groupby(["match", "hand", "hand_id", "is_mao", "score", "cards"], sort=False, dropna=False)
    record_of_row = distinct.ngroup()
    records = holdings[~record_of_row.duplicated()]
    has_scores = (records["score"] > 0).groupby(records["match"], dropna=False).transform("any")
    places = records["score"].where(has_scores, records.groupby(["match", "is_mao"], dropna=False).cumcount())
    records = records.assign(place=places, player=id_text(records["player"]).replace("unknown", None).fillna(""))
    parts: list[_Part] = []
    numbers, waiting = [], dict[str, _Part]()
    numbers_of: dict[str, list[int]] = defaultdict(list)
    names = ["match", "pair", "hand", "place", "is_mao", "player", "cards", "score", "play", "is_seeded"]
    rows: Any = zip(*(records[name].to_numpy(object, na_value=None).tolist() for name in names), strict=True)
    for match, pair, hand, place, is_mao, player, cards, score, play, is_seeded in rows:
        if match is None:
            numbers.append(-1)
            continue
        with_room = (number for number in reversed(numbers_of[match]) if not parts[number].has(hand, place, is_mao))
        if (number := next(with_room, len(parts))) == len(parts):
            parts.append(_Part(match))
            if pair in waiting:
                twin = waiting.pop(pair)
                twin.twin, parts[-1].twin = parts[-1], twin
            elif pair is not None:
                waiting[pair] = parts[-1]
            numbers_of[match].append(number)
        part, held = parts[number], _Held(player, frozenset(cards.split()), score, play)
        part.players |= {player} - {""}
        part.is_seeded |= is_seeded
        if cards.strip():
            part.by_score[place, is_mao] = held
            part.by_number |= {} if hand is None else {(hand, is_mao): held}
        numbers.append(number)
    return parts, np.array(numbers, int)[record_of_row]


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """The tables as one, in which each match has an id of its own. A pair takes the prefix that its matches got."""
    ids, whole = pd.concat(match_ids(*tables), ignore_index=True), pd.concat(tables, ignore_index=True)
    given = id_text(whole.reindex(columns=["match"])["match"])
    if ids.equals(given):
        return whole
    if "pair" in whole:
        old, new = (names.str.extract(f"({_PREFIX.pattern})")[0].fillna("") for names in (given, ids))
        pairs, table = id_text(whole["pair"]), np.arange(len(tables)).repeat(list(map(len, tables)))
        renamed = (new + pairs.str.replace(_PREFIX, "", regex=True)).where(new != old)
        if len(tables) > 1:  # one match of a pair may have kept its id
            renamed = renamed.fillna(renamed.groupby([table, pairs], dropna=False).transform("first"))
        whole["pair"] = renamed.fillna(pairs)
    return whole.assign(match=ids)
