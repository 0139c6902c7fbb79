"""Joining hand logs, so that no hand is lost and none counts twice.

Two logs that use one id have one match there if every hand that both have is equal. They have two if the players
differ, or if their hands clash and they share no deal. Anything else has two meanings, and `clash` must say which.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of
from truco_lab.cases.identity import PLAY, PLAYERS, id_text, is_last, rows_of, with_own_ids, without_prefix
from truco_lab.cases.spelling import COLUMNS

REPEAT, REPLACED = "repeats a hand of an earlier row or file", "replaced by a later copy that differs"
OTHER_NOTES = f"{REPEAT}, whose notes differ and stay; clash='replace' takes the later ones"
GUESSES = ["unseen_envido", "uncertain", "guessed_cards", "open_envido", "open_order"]
_FACTS = ["mao_source", "pe_source", "taught_seat", "agent_id", *GUESSES]


class _Match:
    def __init__(self, rows: list[Any]) -> None:
        self.id, self.number = rows[0].match, rows[0].number
        self.hold(rows)

    def hold(self, rows: list[Any]) -> None:
        self.rows, self.deals, self.totals = rows, {row.deal for row in rows}, {row.total for row in rows}


class _Kind(IntEnum):
    EQUAL = 0  # in every hand that both have
    CLASHING = 1
    PIECES = 2  # they have no hand in common


class _Fit(NamedTuple):
    kind: _Kind
    distance: tuple  # from the best of its kind
    match: _Match
    twins: list[tuple[Any, Any]]  # a row of the earlier match, and its copy in the later
    clashes: list[tuple[Any, Any]]


def merged(logs: Sequence[pd.DataFrame], names: Sequence[object], clash: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """The checked logs as one. Also the fate of each row that is left out, by its place among all the rows.

    An error calls a log by its name, and a row by its label.
    """
    clash = None if clash is None else one_of("clash", clash, ("keep", "replace"))
    hands = pd.concat([log for log in logs if len(log)] or logs, ignore_index=True)
    if hands.empty:
        return hands, pd.Series(dtype=str)
    notes = [name for name in hands if name not in COLUMNS]
    cells = _comparable(hands, np.arange(len(logs)).repeat(list(map(len, logs))))
    texts = pd.concat([log.reindex(columns=notes).astype("string") for log in logs], ignore_index=True)
    remarks = pd.DataFrame({name: id_text(texts[name]) for name in notes}, hands.index)
    cells["label"] = np.concatenate([log.index.to_numpy(object) for log in logs])
    first, matches = _first_copies(cells, remarks), cells["number"].to_numpy(copy=True)
    is_replaced, is_shared = np.zeros(len(hands), bool), cells.groupby("root")["log"].transform("nunique") > 1
    for fit, new in _fits(cells[is_shared & (first == cells.index)], names, clash):
        matches[[row.Index for row in new.rows]] = fit.match.number
        first[[later.Index for _, later in fit.twins]] = first[[earlier.Index for earlier, _ in fit.twins]]
        is_replaced[[earlier.Index for earlier, _ in fit.clashes]] = True
    first = first[first]
    if "match" in hands:
        hands = with_own_ids(hands, pd.Series(matches[first]))
    # Each cell comes from the first copy that fills it, or with "replace" from the last.
    copies = hands.mask(np.outer(is_replaced, hands.columns.isin(GUESSES))).groupby(first)
    has_other_notes = (remarks.groupby(first).transform("nunique") > 1).any(axis="columns") & (clash != "replace")
    fates = pd.Series(np.select([is_replaced, has_other_notes], [REPLACED, OTHER_NOTES], REPEAT))
    kept = cells.index[~is_replaced][~pd.Index(first[~is_replaced]).duplicated()]
    return copies.last() if clash == "replace" else copies.first(), fates.drop(kept)


def _comparable(hands: pd.DataFrame, log: np.ndarray) -> pd.DataFrame:
    """`number` stands for a match of one log. `total` is the sum of the scores, unless that match has none."""
    cells = hands.reindex(columns=["match", "hand", *PLAYERS, *PLAY, "mao_points", "pe_points", "rules", *_FACTS])
    cells = cells.assign(**{name: id_text(cells[name]) for name in ("match", *_FACTS)}, log=log)
    cells["root"], cells["number"] = (
        without_prefix(cells["match"]),
        cells.groupby(["log", "match"], dropna=False).ngroup(),
    )
    totals = (cells["mao_score"] + cells["pe_score"]).groupby(cells["number"])
    return cells.assign(total=totals.obj.where((totals.transform("max") > 0) | (totals.transform("size") == 1)))


def _first_copies(cells: pd.DataFrame, remarks: pd.DataFrame) -> np.ndarray:
    """Each row's first copy in its own match. A hand without an id repeats one of an earlier log, if they are alike."""
    alike = cells[["hand", *PLAYERS, *PLAY, *(name for name in _FACTS if name != "uncertain")]]
    has_id = cells["match"].notna()
    alike = alike.assign(number=cells["number"].where(has_id)).join(remarks[~has_id].add_prefix("note "))
    kind = alike.groupby(list(alike), dropna=False).ngroup()
    has_place = has_id & (cells["hand"].notna() | cells["total"].notna())
    turn = kind.groupby([kind, cells["log"]]).cumcount().mask(has_place, 0)
    return cells.index.to_series().groupby([kind, turn]).transform("min").to_numpy(copy=True)


def _fits(cells: pd.DataFrame, names: Sequence[object], clash: str | None) -> list[tuple[_Fit, _Match]]:
    """Each match that is one of an earlier log, with how it fits there."""
    known, found = defaultdict[str, list[_Match]](list), []
    for _, log in cells.groupby("log"):
        parts, claimed = defaultdict(list), set()  # two ids of one log are two matches
        for row in rows_of(_with_deals(log)):
            parts[row.number].append(row)
        for new in map(_Match, parts.values()):
            namesakes = known[new.rows[0].root]
            fits = [fit for old in namesakes if old not in claimed and (fit := _fit(old, new))]
            if all(old.id != new.id for old in namesakes):  # its id is free, so no namesake got a prefix for it
                fits = [fit for fit in fits if fit.twins]
            if best := _chosen(sorted(fits, key=attrgetter("kind", "distance")), new, names, clash):
                found.append((best, new))
                gone = {later.Index for _, later in best.twins} | {earlier.Index for earlier, _ in best.clashes}
                rows = [row for row in best.match.rows + new.rows if row.Index not in gone]
                best.match.hold(rows + [later for _, later in best.clashes])
            else:
                namesakes.append(new)
            claimed.add(best.match if best else new)
    return found


def _with_deals(log: pd.DataFrame) -> pd.DataFrame:
    holdings = zip(log["mao_cards"].str.split(), log["pe_cards"].str.upper().str.split(), strict=True)
    deals = [frozenset(mao + pe) for mao, pe in holdings]  # the pé's cards are in capitals
    cells = log[["total", *_FACTS]].astype(object).where(log.notna(), None)
    facts = list(cells[_FACTS].itertuples(index=False, name=None))
    return log.assign(deal=deals, total=cells["total"], facts=facts)


def _fit(old: _Match, new: _Match) -> _Fit | None:
    """None if they are two matches."""
    shares_a_deal = not old.deals.isdisjoint(new.deals)
    if not (shares_a_deal or old.id == new.id or old.totals.isdisjoint(new.totals)):
        return None
    twins = _twins(old.rows, new.rows)
    if any(_differ(a.players, b.players) for a, b in twins):
        return None
    if clashes := [(a, b) for a, b in twins if a.play != b.play or _differ(a.facts, b.facts)]:
        is_one_card_off = all(len(a.deal - b.deal) <= 1 for a, b in clashes)
        fit = _Fit(_Kind.CLASHING, (len(clashes), old.id != new.id), old, twins, clashes)
        return fit if shares_a_deal or is_one_card_off else None
    if twins:
        return _Fit(_Kind.EQUAL, (-len(twins), old.id != new.id), old, twins, [])
    return _Fit(_Kind.PIECES, (old.id != new.id,), old, [], []) if _may_be_pieces(old, new) else None


def _may_be_pieces(old: _Match, new: _Match) -> bool:
    """Whether two that have no hand in common can be one match: by their id, their players and their scores."""
    rows = old.rows + new.rows
    place = next((name for name in ("hand", "total") if all(getattr(row, name) is not None for row in rows)), None)
    players = {name for row in rows for name in row.players if name}
    if not place or len(players) > 2 or not f"-{old.id}".endswith(f"-{new.id}"):
        return False
    return all(_may_follow(*step) for step in pairwise(sorted(rows, key=attrgetter(place))))


def _may_follow(earlier: Any, later: Any) -> bool:
    if is_last(earlier):
        return False
    if earlier.log == later.log or earlier.total is None or not later.total or earlier.end[1:] == later.start[1:]:
        return True
    is_next = later.hand is not None and earlier.end[0] == later.hand
    return not is_next and later.total > sum(earlier.end[1:])


def _twins(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """A hand is known by its number. Without numbers it is known by its play, else its deal, else its score."""
    twins = []
    for mark in ["hand"] if all(row.hand is not None for row in old + new) else ["play", "deal", "total"]:
        waiting, paired = defaultdict(list), set()
        for row in old:
            waiting[getattr(row, mark)].append(row)
        for row in new:
            if (value := getattr(row, mark)) is not None and waiting[value]:
                twins.append((waiting[value].pop(0), row))
                paired |= {twins[-1][0].Index, row.Index}
        old, new = ([row for row in rows if row.Index not in paired] for rows in (old, new))
    return twins


def _differ(first: tuple, second: tuple) -> bool:
    """An empty cell contradicts nothing."""
    return any(a and b and a != b for a, b in zip(first, second, strict=True))


def _chosen(fits: list[_Fit], new: _Match, names: Sequence[object], clash: str | None) -> _Fit | None:
    """The best of the sorted `fits`, or None for a match of its own."""

    def place(row: Any) -> str:
        return f"{names[row.log]}, row {row.label}"

    if not fits:
        return None
    best, kind = fits[0], fits[0].kind
    rivals = [f"{fit.match.id} ({place(fit.match.rows[-1])})" for fit in fits if fit.kind == kind]
    if kind == _Kind.CLASHING:
        earlier, later = best.clashes[0]
        doubt = f"{place(later)} and {place(earlier)} are the same hand of match {best.match.id}, but they differ"
        meaning = "the later one is a correction"
    elif kind == _Kind.PIECES and len(rivals) > 1:
        doubt = f"{place(new.rows[0])} may go on from match {' or from '.join(rivals)}"
        meaning = f"it is of match {fits[1].match.id}, give it that id. If it is of match {best.match.id}"
    else:
        return best
    if clash is None:
        raise ValueError(
            f"{doubt}. Nothing was changed. If they are two matches, pass clash='keep'. If {meaning}, pass "
            "clash='replace'"
        )
    return best if clash == "replace" else None
