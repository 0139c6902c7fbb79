"""When logs are joined, one id may name the same match in both, or two matches that must stay apart."""

from itertools import count

import numpy as np
import pandas as pd


def with_own_ids(new: pd.DataFrame, old: pd.DataFrame, continued: dict[object, object]) -> pd.DataFrame:
    """`continued` maps a match of `new` to the one of `old` that it goes on with. Other ids that clash get a prefix."""
    matches = _column(new, "match")
    goes_on = matches.isin(list(continued))
    for name in {"match", "pair"} & set(new):
        ids, taken = new[name].astype("string"), _column(old, name).dropna().astype("string")
        if ids[~goes_on].isin(taken).any():
            prefix = next(f"log{n}-" for n in count(2) if not taken.str.startswith(f"log{n}-").any())
            new = new.assign(**{name: ids.where(goes_on, prefix + ids)})
    if any(match != earlier for match, earlier in continued.items()):
        new = new.assign(match=new["match"].astype(object).mask(goes_on, matches.astype(object).map(continued)))
    return new


def grown_matches(new: pd.DataFrame, old: pd.DataFrame, twins: np.ndarray) -> dict[object, object]:
    """The matches that repeat the whole of an old one. `twins` is each new hand's place in `old`, or -1."""
    earlier, repeats = _column(old, "match"), twins >= 0
    links = pd.DataFrame({"new": _column(new, "match")[repeats].array, "old": earlier.iloc[twins[repeats]].array})
    sizes = earlier.value_counts().to_dict()
    return {match: twin for (match, twin), shared in links.value_counts(sort=False).items() if shared >= sizes[twin]}


def resumed_matches(new: pd.DataFrame, old: pd.DataFrame) -> dict[object, object]:
    """The matches whose id is in `old`, but none of their hands' numbers."""
    places = [log.reindex(columns=["match", "hand"]).astype("string") for log in (new, old)]
    restarted = places[0].dropna().merge(places[1])["match"]
    goes_on = places[0]["match"].isin(places[1]["match"].dropna()) & ~places[0]["match"].isin(restarted)
    return {match: match for match in _column(new, "match")[goes_on]}


def _column(hands: pd.DataFrame, name: str) -> pd.Series:
    return hands.reindex(columns=[name])[name]
