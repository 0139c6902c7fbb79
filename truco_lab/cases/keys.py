"""The key by which a decision carries its match, through any filter, file or sum.

It is made once, and has two digests: of the match's first deal, and of all its cases. Rows with one id and one key are
one match. Where outcomes must not leak, namesakes count as one unless their first deals are known to differ.
"""

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from truco_lab.cases.identity import id_text, with_own_ids, without_prefix

KEY = "match_key"
_NO_FIRST_DEAL = "partial"
_DECIDED = ["high_card", "middle_card", "low_card", "score", "opponent_score", "step", "answer"]


def with_keys(origin: pd.DataFrame, decisions: np.ndarray) -> pd.DataFrame:
    """The table of whose the `decisions` are, with a key in each row that has none."""
    if KEY in origin and origin[KEY].notna().all():
        return origin
    (match, ids), about = pd.factorize(origin["match"]), origin.reindex(columns=["player", "hand"])
    decided = pd.DataFrame({name: decisions[name] for name in _DECIDED}).assign(player=about["player"].array)
    wholes = np.zeros(len(ids), np.uint64)
    np.add.at(wholes, match, hash_pandas_object(decided, index=False).to_numpy() * decisions["is_case"])
    deals = _first_deals(decisions, match, pd.to_numeric(about["hand"], errors="coerce").fillna(-1).to_numpy(int))
    keys = pd.Categorical([f"{deals.get(n, _NO_FIRST_DEAL)}-{whole >> 32:08x}" for n, whole in enumerate(wholes)])
    if KEY in origin:
        return origin.assign(**{KEY: np.where(origin[KEY].isna(), keys.take(match), origin[KEY])})
    return origin.assign(**{KEY: keys.take(match)})


def _first_deals(decisions: np.ndarray, match: np.ndarray, hand: np.ndarray) -> dict[int, str]:
    """By match, where it has its first hand. The digest is the same from both seats."""
    has_score = (decisions["score"] > 0) | (decisions["opponent_score"] > 0)
    is_first = ~has_score & (np.isin(match, match[has_score]) | (hand == 0))
    rows = pd.Series(hand)[is_first].groupby(match[is_first]).idxmin()
    first, places = decisions[rows.to_numpy(int)], ("high", "middle", "low")
    seats = (pd.DataFrame({place: first[side + place] for place in places}) for side in ("", "true_opponent_"))
    own, other = (hash_pandas_object(codes, index=False).to_numpy() for codes in seats)
    return {number: f"{digest >> 32:08x}" for number, digest in zip(rows.index, own + other, strict=True)}


def apart_by_key(decisions: pd.DataFrame) -> pd.DataFrame:
    """A table that may be joined from several, with an id of its own for each match."""
    if KEY not in decisions:
        return decisions
    names = pd.DataFrame({"root": without_prefix(id_text(decisions["match"])), "key": decisions[KEY].array})
    return with_own_ids(decisions, names.groupby(["root", "key"], dropna=False).ngroup())


def match_groups(cases: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.Series:
    """For each row of `others`, by default of `cases`: an id that it shares with the cases that may be of its match."""
    own, asked = _described(cases), _described(cases if others is None else others)
    doubted = own["root"][own["deal"] == _NO_FIRST_DEAL]
    group, wanted = (rows["root"] + " " + rows["deal"].mask(rows["root"].isin(doubted), "") for rows in (own, asked))
    names = own["id"].groupby(group).transform("min")
    sizes = names.groupby(own["root"]).nunique()
    for name in asked["id"][(asked["deal"] == _NO_FIRST_DEAL) & (asked["root"].map(sizes) > 1)][:1]:
        raise ValueError(f"the base has several matches called {name}; to tell which this is, replay it from 0-0")
    by_key, by_group, by_id = (names.groupby(label).first() for label in (own[KEY], group, own["id"]))
    has_other_id = ~(asked["root"] + asked[KEY]).isin(own["root"] + own[KEY])  # as where ids are rows' positions
    found = asked[KEY].where(has_other_id).map(by_key).astype("str").fillna(wanted.map(by_group))
    return found.fillna(asked["id"].map(by_id)).fillna(asked["id"]).astype("str")


def _described(table: pd.DataFrame) -> pd.DataFrame:
    ids, keys = (id_text(cells) for _, cells in table.reset_index(drop=True).reindex(columns=["match", KEY]).items())
    deals = keys.str.replace("-.*", "", regex=True)
    return pd.DataFrame({"id": ids, "root": without_prefix(ids), KEY: keys, "deal": deals})
