"""Matches in tables of decisions and cases.

A decision carries its match through any filter, file or sum in `match_key`, a digest of all the cases of that match.
Rows with one id, one `log_id` and one key are one match. Namesakes get a prefix: 7, log2-7, log3-7.

Where outcomes must not leak, namesakes go together, and so do the two matches of a duplicate pair.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from truco_lab.cases.identity import id_text, ids_in, numbers_of, without_log_prefix

KEY = "match_key"
_DECIDED = ["high_card", "middle_card", "low_card", "score", "opponent_score", "step", "answer"]
_PREFIX = "^((?:log[0-9]+-)*)"


def with_keys(origin: pd.DataFrame, decisions: np.ndarray) -> pd.DataFrame:
    """The table of whose the `decisions` are, with a key in each row that has none."""
    if KEY in origin and origin[KEY].notna().all():
        return origin
    decided = pd.DataFrame({name: decisions[name] for name in _DECIDED})
    decided["player"] = ids_in(origin, "player").array
    hashes = hash_pandas_object(decided, index=False).to_numpy()
    matches = numbers_of(origin["match"], ids_in(origin, "log_id"))
    sums = np.zeros(matches.max(initial=-1) + 1, np.uint64)
    np.add.at(sums, matches, hashes * decisions["is_case"])
    keys = pd.Categorical([f"{total >> 32:08x}" for total in sums]).take(matches)
    if KEY in origin:
        return origin.assign(**{KEY: np.where(origin[KEY].isna(), keys, origin[KEY])})
    return origin.assign(**{KEY: keys})


def apart_by_key(decisions: pd.DataFrame) -> pd.DataFrame:
    """A table that may be joined from several, with an id of its own for each match."""
    if KEY not in decisions:
        return decisions
    matches = numbers_of(_roots(decisions, "match"), ids_in(decisions, "log_id"), decisions[KEY])
    return with_numbered_namesakes(decisions, matches)


def with_numbered_namesakes(table: pd.DataFrame, matches: np.ndarray) -> pd.DataFrame:
    """The table with one id for each of the `matches`, which number its rows. A pair takes its match's prefix."""
    given = id_text(table["match"])
    first = given.groupby(matches, sort=False).first().dropna()
    taken = set(first)
    free = {name: _free_ids(name, taken) for name in taken}
    own = first.map(lambda name: next(free[name]))
    ids = own.reindex(matches).astype("str").set_axis(table.index)
    if ids.equals(given):
        return table
    if "pair" in table:
        pairs = id_text(table["pair"])
        prefixed = ids.str.extract(_PREFIX)[0] + _without_numbers(pairs)
        table = table.assign(pair=pairs.where(ids.eq(given), prefixed))
    return table.assign(match=ids)


def _free_ids(name: str, taken: set[str]) -> Iterator[str]:
    yield name
    yield from (longer for n in count(2) if (longer := f"log{n}-{name}") not in taken)


def _without_numbers(ids: pd.Series) -> pd.Series:
    return ids.str.replace(_PREFIX, "", regex=True)


def _roots(table: pd.DataFrame, column: str) -> pd.Series:
    """The ids of matches or pairs without any prefix, so that namesakes have the same."""
    rows = numbers_of(ids_in(table, column), ids_in(table, "log_id"))
    distinct = table.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    ids = _without_numbers(ids_in(distinct, column))
    ids = _without_numbers(without_log_prefix(ids, ids_in(distinct, "log_id")))
    return ids.take(rows).reset_index(drop=True)


def match_groups(cases: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.Series:
    """For each row of `others`, by default of `cases`: a name that it shares with all the cases that go with it."""
    groups = _own_groups(cases)
    if others is None:
        return groups
    theirs = _own_groups(others)
    by_pair = _roots(others, "pair").map(groups.groupby(_roots(cases, "pair")).first())
    by_match = _roots(others, "match").map(groups.groupby(_roots(cases, "match")).first())
    found = by_pair.astype("str").fillna(by_match.astype("str"))
    found_by_partner = found.groupby(theirs).transform("first")
    return found.fillna(found_by_partner).fillna(theirs)


def _own_groups(table: pd.DataFrame) -> pd.Series:
    """Each match takes the least id among those that it is linked to, by its name or by its pair."""
    links = pd.DataFrame({"match": _roots(table, "match"), "pair": _roots(table, "pair")})
    distinct = links.drop_duplicates()
    groups = distinct["match"]
    while True:
        in_pairs = groups.groupby(distinct["pair"]).transform("min").fillna(groups)
        least = in_pairs.groupby(distinct["match"]).transform("min")
        if least.equals(groups):
            return links["match"].map(groups.groupby(distinct["match"]).first()).astype("str")
        groups = least
