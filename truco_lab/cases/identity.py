"""Which match and hand a row of a hand log is. Only stated keys decide.

A match is its `match` together with its `log_id`. A hand is its match and its place. The place is its `hand` number;
in a match without numbers it is the sum of the scores; and without scores it is the order of the rows. A hand without
a `match` is known by its deal.

Where two logs use one id, the one without a `log_id` keeps it, or else the earlier. The other shows its `log_id` as a
prefix, so that `match` alone tells matches apart.
"""

import re
import unicodedata

import numpy as np
import pandas as pd

from truco_lab._util.settings import digest

HOLDINGS = ["mao_cards", "pe_cards"]
TWO_LOGS = 'pd.concat([a.assign(log_id="a"), b.assign(log_id="b")])'


def run_id(kind: str, *settings: object) -> str:
    """The `log_id` of one of the lab's runs. It starts with a letter, so that a spreadsheet leaves it alone."""
    return f"{kind}-{digest(settings)[:12]}"


def id_text(cells: pd.Series) -> pd.Series:
    """Ids or names as text. 7 and 7.0 are one id, and an accent is one character however it was typed."""
    codes, found = pd.factorize(cells)
    texts = pd.Series(found).astype("string").tolist()
    texts = [unicodedata.normalize("NFC", text).replace("\xa0", " ").strip() for text in texts]
    texts = [re.sub(r"^([0-9]+)[.,]0$", r"\1", text) or None for text in texts]
    return pd.Series(pd.array(texts, "str").take(codes, allow_fill=True), cells.index)


def ids_in(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as text. One that is absent is empty."""
    return id_text(table[column]) if column in table else pd.Series(None, table.index, "str")


def without_log_prefix(ids: pd.Series, log_ids: pd.Series) -> pd.Series:
    prefixes = log_ids + "-"
    has_hyphen = (ids.str.contains("-", regex=False) & prefixes.notna()).to_numpy(bool)
    pairs = zip(ids[has_hyphen].tolist(), prefixes[has_hyphen].tolist(), strict=True)
    bare = ids.copy()
    bare[has_hyphen] = pd.array([name.removeprefix(prefix) or name for name, prefix in pairs], "str")
    return bare


def numbers_of(*columns: pd.Series | np.ndarray) -> np.ndarray:
    """One number for each combination of values, in the order in which they first appear. Empty is a value too."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, found = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(found) + codes)[0]
    return numbers


def holding_text(holdings: pd.Series) -> pd.Series:
    """The same text for the same cards in any order."""
    in_order = {cards: " ".join(sorted(cards.split())) for cards in holdings.unique()}
    return holdings.map(in_order).astype("str")


def deal_text(hands: pd.DataFrame) -> pd.Series:
    return holding_text(hands["mao_cards"]) + " / " + holding_text(hands["pe_cards"])


def match_numbers(hands: pd.DataFrame) -> np.ndarray:
    """The same number for the rows of one match."""
    log_ids = ids_in(hands, "log_id")
    ids = without_log_prefix(ids_in(hands, "match"), log_ids)
    deals = deal_text(hands[ids.isna()]).reindex(hands.index)
    return numbers_of(log_ids, ids, deals)


def places_in(hands: pd.DataFrame, matches: np.ndarray, logs: np.ndarray | None = None) -> np.ndarray:
    """Each hand's place in its match. If the rows come from several `logs`, each has its own order of the rows."""
    cells = hands.reindex(columns=["match", "hand"])
    totals = hands["mao_score"] + hands["pe_score"]
    has_id = cells["match"].notna()
    has_numbers = cells["hand"].notna().groupby(matches).transform("all")
    has_scores = (totals > 0).groupby(matches).transform("any")
    order = totals.groupby(matches if logs is None else [matches, logs]).cumcount()
    choices = cells["hand"].fillna(0).to_numpy(np.int64), totals
    return np.select([has_id & has_numbers, has_id & has_scores], choices, order)


def first_rows(numbers: np.ndarray) -> np.ndarray:
    """For each row, the position of the first row with its number."""
    return pd.Series(np.arange(len(numbers))).groupby(numbers).transform("first").to_numpy()


def with_distinct_matches(hands: pd.DataFrame, labels: pd.Index, origin: object) -> pd.DataFrame:
    """A checked log in which no hand is there twice, and each match has its own id. `labels` name rows in an error."""
    if "match" not in hands:
        return hands
    matches = match_numbers(hands)
    first = first_rows(numbers_of(matches, places_in(hands, matches)))
    repeats = np.flatnonzero(first != np.arange(len(hands)))
    if len(repeats):
        earlier, later = (row_name(labels, row) for row in (first[repeats[0]], repeats[0]))
        raise ValueError(
            f"{origin}, rows {earlier} and {later}: one hand of match {hands['match'].iloc[repeats[0]]} is there "
            f"twice. If these are two logs, give each its own log_id, as in {TWO_LOGS}. If one row repeats or "
            "corrects the other, delete one"
        )
    if "log_id" not in hands:
        return hands
    hands, is_renamed = _with_own_ids(hands, "match", np.zeros(len(hands), bool), origin)
    return _with_own_ids(hands, "pair", is_renamed, origin)[0]


def row_name(labels: pd.Index, position: int) -> str:
    return str(labels[position]) if labels.is_unique else f"{labels[position]} (position {position})"


def _with_own_ids(
    hands: pd.DataFrame, column: str, needs_prefix: np.ndarray, origin: object
) -> tuple[pd.DataFrame, np.ndarray]:
    """The log with one id for each match or pair, and which of its rows got a prefix for that."""
    given = ids_in(hands, column)
    log_ids = hands["log_id"]
    bare = without_log_prefix(given, log_ids)
    owners = pd.Series(numbers_of(log_ids, bare))
    ids = given.groupby(owners).transform("first")
    by_precedence = owners.iloc[np.argsort(log_ids.notna().to_numpy(), kind="stable")]
    keepers = by_precedence.groupby(ids).transform("first").sort_index()
    is_renamed = ((keepers != owners) | needs_prefix).groupby(owners).transform("any") & ids.notna()
    ids = ids.mask(is_renamed, log_ids + "-" + bare)
    if ids.equals(given):
        return hands, is_renamed.to_numpy()
    shared = ids[~owners.duplicated()].dropna().loc[lambda names: names.duplicated()]
    if len(shared):
        raise ValueError(f"{origin}: two logs would both call a {column} {shared.iloc[0]}; give one another log_id")
    return hands.assign(**{column: ids}), is_renamed.to_numpy()
