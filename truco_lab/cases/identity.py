"""Which match a row of one hand log belongs to.

`match` is the match. If an id has a hand twice, as after pd.concat, then other players are another match, and so are
hands that start again from the first. Any other repeat is refused. A taken id gets a prefix: 7, log2-7, log3-7.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.game.engine import Rules

PLAYERS, PLAY = ["mao_player", "pe_player"], ["mao_cards", "pe_cards", "mao_score", "pe_score", "actions"]
_PREFIX = "^((?:log[0-9]+-)*)"


def id_text(cells: pd.Series) -> pd.Series:
    """Ids or names as text. 7 and 7.0 are one id, and an accent is one character however it was typed."""
    codes, found = pd.factorize(cells)
    texts = [unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").strip() for cell in found]
    texts = [re.sub(r"^([0-9]+)[.,]0$", r"\1", text) for text in texts]
    return pd.Series(np.array([*texts, ""], object)[codes], cells.index, "str").replace("", None)


def without_prefix(ids: pd.Series) -> pd.Series:
    return ids.str.replace(_PREFIX, "", regex=True)


def with_own_ids(table: pd.DataFrame, matches: pd.Series) -> pd.DataFrame:
    """The table with one id for each of the `matches`, which number its rows. A pair takes its match's prefix."""
    given = id_text(table["match"])
    first = given.groupby(matches.to_numpy(), sort=False).first().dropna()
    taken = set(first)
    free = {name: _free_ids(name, taken) for name in taken}
    ids = matches.map(first.map(lambda name: next(free[name]))).astype("str").set_axis(table.index)
    if ids.equals(given):
        return table
    if "pair" in table:
        pairs = id_text(table["pair"])
        table = table.assign(pair=pairs.where(ids.eq(given), ids.str.extract(_PREFIX)[0] + without_prefix(pairs)))
    return table.assign(match=ids)


def _free_ids(name: str, taken: set[str]) -> Iterator[str]:
    yield name
    yield from (longer for n in count(2) if (longer := f"log{n}-{name}") not in taken)


def rows_of(hands: pd.DataFrame) -> list[Any]:
    """Named tuples. A hand follows another if its `start` is the other's `end`: a number and the two scores."""
    cells = hands.reindex(columns=["hand", *PLAYERS, *PLAY]).astype(object)
    hands = hands.assign(**cells.where(cells.notna(), None))
    closing = hands["pe_score"] + hands["pe_points"], hands["mao_score"] + hands["mao_points"]
    start = zip(hands["hand"], hands["mao_score"], hands["pe_score"], strict=True)
    end = zip([None if number is None else number + 1 for number in hands["hand"]], *closing, strict=True)
    together = {"players": PLAYERS, "play": PLAY}
    joined = {name: list(hands[columns].itertuples(index=False, name=None)) for name, columns in together.items()}
    return list(hands.assign(start=list(start), end=list(end), **joined).itertuples())


def matches_apart(hands: pd.DataFrame, labels: pd.Index, origin: object, by_order: bool = False) -> pd.DataFrame:
    """A checked log in which each match has its own id. `labels` name its rows in an error.

    With `by_order` nothing is refused: the second version of a hand belongs to the second match, and so on.
    """
    columns = ["match", "hand", *PLAYERS, *PLAY, "mao_points", "pe_points", "rules"]
    cells = hands.reindex(columns=columns).dropna(subset="match")
    is_numbered = cells["hand"].notna().groupby(cells["match"]).transform("all")
    cells["place"] = cells["hand"].where(is_numbered, cells["mao_score"] + cells["pe_score"])
    if not (is_repeated := cells.duplicated(["match", "place"])).any():
        return hands
    cells["root"] = without_prefix(id_text(cells["match"]))
    cells = cells[cells["root"].isin(cells["root"][is_repeated])]
    is_named = cells[PLAYERS].notna().all(axis="columns").groupby(cells["match"]).transform("all")
    sittings: dict[Hashable, list[Any]] = defaultdict(list)
    for row in rows_of(cells.assign(is_named=is_named)):
        sittings[row.match, row.is_named and frozenset(row.players)].append(row)
    runs = [run for rows in sittings.values() for run in _runs(rows, labels, origin, by_order)]
    matches, longer = pd.factorize(hands["match"])[0], defaultdict[str, list](list)
    for number, run in enumerate(sorted(runs, key=len, reverse=True), len(hands)):
        played, namesakes = list(map(_version, run)), longer[run[0].root]
        namesakes.append((number, played))
        # A run that is the start of a longer one is that match, exported earlier.
        matches[[row.Index for row in run]] = next(n for n, whole in namesakes if whole[: len(run)] == played)
    return with_own_ids(hands, pd.Series(matches))


def _version(row: Any) -> tuple:
    return row.play, row.is_named and row.players


def is_last(row: Any) -> bool:
    return max(row.end[1:]) >= Rules.parse(row.rules).target


def _runs(rows: list[Any], labels: pd.Index, origin: object, by_order: bool) -> list[list[Any]]:
    """The matches among the rows of one id and one pair of players."""
    versions: dict[int, dict[tuple, Any]] = defaultdict(dict)
    for row in rows:
        versions[row.place].setdefault(_version(row), row)
    clashing = [list(own.values()) for own in versions.values() if len(own) > 1]
    has_no_scores = all(row.start[1:] == (0, 0) for row in rows) and not all(map(is_last, rows))
    if not clashing or (has_no_scores and any(row.hand is None for row in rows)):  # then no hand has a place
        return [rows]
    first, ends = min(versions), {row.end for row in rows}
    starts = [place for place, row in enumerate(rows) if row.place == first]
    runs = [rows[start:end] for start, end in pairwise([*starts, len(rows)])]
    steps = [step for run in runs for step in pairwise(run)]
    if starts[0] == 0 and all(a.place < b.place and (b.start == a.end or b.start not in ends) for a, b in steps):
        return runs
    if by_order:
        order = [list(versions[row.place]).index(_version(row)) for row in rows]
        return [[row for row, own in zip(rows, order, strict=True) if own == n] for n in range(max(order) + 1)]
    earlier, later = clashing[-1][:2]
    if not labels.is_unique:
        labels = pd.Index([f"{label} (position {place})" for place, label in enumerate(labels)])
    raise ValueError(
        f"{origin}, rows {labels[earlier.Index]} and {labels[later.Index]}: one hand of match {earlier.match} is there "
        "twice, with other play. If these are two logs, join them with append_hands or import_hands, or with "
        "pd.concat and no sorting. If one row corrects the other, delete the wrong one"
    )
