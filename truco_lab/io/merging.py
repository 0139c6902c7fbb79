"""Joining hand logs, so that no hand is lost and none counts twice. cases/identity.py says what one hand is.

A hand that is new is added. One that is there already must agree in every cell that both copies fill, and then fills
the empty cells. With clash="replace" it overwrites the columns that its log has, unless it is another deal.

No row is ever removed, and no other cell decides which match a row belongs to. But three things that could fuse two
matches or double a hand are refused: a loose piece, a repeated deal, and a copy under another key.
"""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from truco_lab.cases.identity import (
    HOLDINGS,
    first_rows,
    holding_text,
    id_text,
    ids_in,
    match_numbers,
    numbers_of,
    places_in,
    row_name,
    without_log_prefix,
)
from truco_lab.cases.spelling import COLUMNS

REPEAT = "repeats a hand that came earlier"
CORRECTION = "corrects a hand that came earlier"
_IDS = ("log_id", "match", "pair")
_ANOTHER_LOG = (
    'If they are two logs, give the new one its own log_id, as in hands.assign(log_id="b"), or import them with '
    "name_logs=True (--name-logs). Pieces of one match need hand numbers or scores"
)


def merged(logs: Sequence[pd.DataFrame], names: Sequence[object], clash: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """The checked logs as one. Also the fate of each row that adds no hand, by its position among all the rows.

    An error calls a log by its name, and a row by its label.
    """
    replaces = str(clash).lower() == "replace"
    if clash is not None and not replaces:
        raise ValueError(f'clash can only be "replace", not {clash!r}. To keep logs apart, give each its own log_id')
    rows = _Rows(logs, names)
    _refuse_repeated_places(rows)
    if replaces:
        _refuse_other_deals(rows)
    else:
        _refuse_differences(rows)
        _refuse_loose_pieces(rows)
    _refuse_repeated_deals(rows)
    _refuse_copies(rows)
    return rows.combined(rows.table, replaces), _fates(rows, replaces)


class _Rows:
    """All the rows in one `table`. The arrays give each row's `log`, `match`, `place`, `hand` and `deal` a number."""

    def __init__(self, logs: Sequence[pd.DataFrame], names: Sequence[object]) -> None:
        self._logs, self._names = logs, names
        self.table = _stacked(logs)
        self.cells = _stacked([_comparable(log) for log in logs])
        self.log = np.arange(len(logs)).repeat([len(log) for log in logs])
        self.match = match_numbers(self.table)
        self.place = places_in(self.table, self.match, self.log)
        self.hand = numbers_of(self.match, self.place)
        self.holdings = [pd.factorize(holding_text(self.table[name]))[0] for name in HOLDINGS]
        self.deal = numbers_of(*self.holdings)
        self.has_log_id = ids_in(self.table, "log_id").notna().to_numpy()
        self.first_copy = first_rows(self.hand)
        self.is_in_new_match = self.log == self.log[first_rows(self.match)]  # no earlier log has its match
        self.is_first_copy = self.first_copy == np.arange(len(self.table))

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of all the hands that come again, and before them the rows of their previous copies."""
        previous = pd.Series(np.arange(len(self.table))).groupby(self.hand).shift(fill_value=-1).to_numpy()
        later = np.flatnonzero(previous >= 0)
        return previous[later], later

    def differences(self, earlier: np.ndarray, later: np.ndarray) -> pd.DataFrame:
        """For each two rows, the cells that both fill and that differ."""
        first, second = (self.cells.iloc[own].reset_index(drop=True) for own in (earlier, later))
        return (first.ne(second) & first.notna() & second.notna()).astype(bool)

    def erasures(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """For each two rows, the cells that the earlier fills, and the later has in its log but leaves empty."""
        is_filled = self.cells.notna().to_numpy()
        has_column = np.array([self.cells.columns.isin(log.columns) for log in self._logs])
        return is_filled[earlier] & ~is_filled[later] & has_column[self.log[later]]

    def combined(self, table: pd.DataFrame, replaces: bool) -> pd.DataFrame:
        """A row for each hand. A cell comes from the first copy that fills it, or from the last that has its column."""
        columns = {}
        for name, cells in table.items():
            is_overwritten = replaces and name not in ("log_id", "match")
            has_column = np.array([name in log for log in self._logs])[self.log]
            givers = np.flatnonzero(has_column if is_overwritten else cells.notna())
            givers = givers[~pd.Index(self.hand[givers]).duplicated("last" if is_overwritten else "first")]
            sources = np.flatnonzero(self.is_first_copy)  # by hand, since hands are numbered as they first appear
            sources[self.hand[givers]] = givers
            columns[name] = cells.array.take(sources)
        return pd.DataFrame(columns)

    def refuse(self, earlier: int, later: int, cause: str, way_on: str) -> NoReturn:
        raise ValueError(f"{self._name(later)} and {self._name(earlier)} {cause}. Nothing was changed. {way_on}")

    def _name(self, row: int) -> str:
        log = self.log[row]
        return f"{self._names[log]}, row {row_name(self._logs[log].index, row - np.searchsorted(self.log, log))}"


def _stacked(logs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Whole numbers stay exact in a column that another log lacks."""
    logs = [log for log in logs if len(log)] or logs
    everywhere = set.intersection(*(set(log) for log in logs))
    nullable = [{name: "Int64" for name in log.select_dtypes("int64") if name not in everywhere} for log in logs]
    return pd.concat([log.astype(types) for log, types in zip(logs, nullable, strict=True)], ignore_index=True)


def _comparable(log: pd.DataFrame) -> pd.DataFrame:
    """All but the ids. A user's own columns are compared as text, since a CSV file does not keep their types."""
    own = {name: id_text(log[name].astype("string")) for name in log if name not in COLUMNS}
    cells = log.drop(columns=list(_IDS), errors="ignore").assign(**own)
    return cells.astype({name: "str" for name, kind in cells.dtypes.items() if kind in (object, bool)})


def _refuse_repeated_places(rows: _Rows) -> None:
    """A log may have told its hands apart by numbers, which another log of the same match lacks."""
    first = first_rows(numbers_of(rows.hand, rows.log))
    repeats = np.flatnonzero(first != np.arange(len(first)))
    if len(repeats):
        cause = "have the same scores, and another log has their match without hand numbers"
        rows.refuse(first[repeats[0]], repeats[0], cause, f"Number the hands of both logs. {_ANOTHER_LOG}")


def _refuse_differences(rows: _Rows) -> None:
    for name, cells in rows.cells.items():
        filled = np.flatnonzero(cells.notna())
        first_filled = filled[first_rows(rows.hand[filled])]
        differs = np.asarray(cells.array.take(first_filled) != cells.array.take(filled), bool)
        if differs.any():
            row = differs.argmax()
            way_on = f'If the new one is a correction, pass clash="replace". {_ANOTHER_LOG}'
            rows.refuse(first_filled[row], filled[row], f"are the same hand, but differ in {name}", way_on)


def _refuse_other_deals(rows: _Rows) -> None:
    earlier, later = rows.copies()
    mao, pe = rows.holdings
    shares_a_holding = np.any([first[earlier] == second[later] for first in (mao, pe) for second in (mao, pe)], axis=0)
    if not shares_a_holding.all():
        row = shares_a_holding.argmin()
        cause = "are the same hand, but both holdings differ, which is no correction"
        rows.refuse(earlier[row], later[row], cause, f"To change a deal, edit it and use write_hands. {_ANOTHER_LOG}")


def _refuse_loose_pieces(rows: _Rows) -> None:
    """Without a `log_id`, a piece that shares no hand with its stored match must continue it."""
    is_repeat = pd.Series(~rows.is_first_copy)
    has_repeat = is_repeat.groupby([rows.match, rows.log]).transform("any").to_numpy()
    is_loose = ~rows.is_in_new_match & ~rows.has_log_id & ~has_repeat
    if not is_loose.any():
        return
    every = pd.DataFrame({"match": rows.match, "log": rows.log, "place": rows.place}).reset_index(names="row")
    pieces = every[is_loose].sort_values("place").drop_duplicates(["match", "log"])
    stored = pieces.merge(every, on="match", suffixes=("", "_stored")).query("log_stored < log")
    last = stored.sort_values("place_stored").drop_duplicates("row", keep="last")
    ends, starts = last[["row_stored", "row"]].to_numpy().T
    hands = rows.combined(rows.cells, replaces=False)
    continues = _continues(hands.iloc[rows.hand[ends]], rows.cells.iloc[starts])
    if not continues.all():
        row = continues.argmin()
        cause = "have one match id, but the new piece does not continue the stored one by number, score and players"
        rows.refuse(ends[row], starts[row], cause, f'If it is the same match, pass clash="replace". {_ANOTHER_LOG}')


def _continues(ends: pd.DataFrame, starts: pd.DataFrame) -> np.ndarray:
    """As far as their columns say: the next number, the closing score, and the same players in the other seats."""
    columns = ["hand", "mao_player", "pe_player", "mao_score", "pe_score", "mao_points", "pe_points"]
    end, start = (hands.reindex(columns=columns).reset_index(drop=True) for hands in (ends, starts))
    has_scores = start["mao_score"] + start["pe_score"] > 0
    expected = {
        "hand": end["hand"] + 1,
        "mao_player": end["pe_player"],
        "pe_player": end["mao_player"],
        "mao_score": (end["pe_score"] + end["pe_points"]).where(has_scores),
        "pe_score": (end["mao_score"] + end["mao_points"]).where(has_scores),
    }
    agrees = [cells.isna() | start[name].isna() | (cells == start[name]) for name, cells in expected.items()]
    return np.all([own.to_numpy(bool) for own in agrees], axis=0)


def _refuse_repeated_deals(rows: _Rows) -> None:
    """The join must not put a deal into a match more often than any one log has it."""
    deals = numbers_of(rows.match, rows.deal)
    times_in_its_log = pd.Series(deals).groupby([deals, rows.log]).transform("size")
    most = times_in_its_log.groupby(deals).transform("max").to_numpy()
    kept = np.flatnonzero(~pd.Index(rows.hand).duplicated("last"))
    times_joined = np.bincount(deals[kept], minlength=len(deals))[deals[kept]]
    repeated = kept[times_joined > most[kept]]
    if len(repeated):
        earlier, *_, later = repeated[deals[repeated] == deals[repeated[0]]]
        cause = "would put one deal into their match twice, in different places"
        rows.refuse(earlier, later, cause, f"If it is one hand, give it the same number and scores. {_ANOTHER_LOG}")


def _refuse_copies(rows: _Rows) -> None:
    """A hand of a new match may be a stored one whose `log_id` or `match` was dropped or added."""
    play = numbers_of(rows.deal, *(rows.table[name] for name in ("actions", "mao_score", "pe_score")))
    every = pd.DataFrame({"play": play, "row": np.arange(len(play))})
    in_new_match = rows.is_in_new_match & (rows.log > 0)
    without_log_id = every[~rows.has_log_id].merge(every[in_new_match], on="play")
    with_log_id = every[rows.has_log_id].merge(every[in_new_match & ~rows.has_log_id], on="play")
    earlier, later = pd.concat([without_log_id, with_log_id])[["row_x", "row_y"]].to_numpy().T
    is_stored = rows.log[earlier] < rows.log[later]
    earlier, later = earlier[is_stored], later[is_stored]
    is_copy = ~_have_other_ids(rows.table.iloc[earlier], rows.table.iloc[later])
    is_copy &= ~rows.differences(earlier, later).any(axis="columns").to_numpy()
    if is_copy.any():
        row = is_copy.argmax()
        way_on = "If it is a copy, give both the same log_id and match, or leave it out. If not, give each a log_id"
        rows.refuse(earlier[row], later[row], "look like one hand, but only one has its log_id or its match", way_on)


def _have_other_ids(*tables: pd.DataFrame) -> np.ndarray:
    stored, new = (table.reset_index(drop=True) for table in tables)
    log_ids = ids_in(stored, "log_id").fillna(ids_in(new, "log_id"))
    first, second = (without_log_prefix(ids_in(table, "match"), log_ids) for table in (stored, new))
    return (first.notna() & second.notna() & (first != second)).to_numpy(bool)


def _fates(rows: _Rows, replaces: bool) -> pd.Series:
    earlier, later = rows.copies()
    changes = rows.differences(earlier, later).to_numpy()
    if replaces:
        changes = changes | rows.erasures(earlier, later)
    return pd.Series(np.where(changes.any(axis=1), CORRECTION, REPEAT), later, "str")
