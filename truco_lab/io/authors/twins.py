"""The authors' two tables hold the people's hands twice, and one may know a suit or a trick that the other guesses."""

import pandas as pd

from truco_lab.cases.identity import id_text

_READING = ["mao_cards", "pe_cards", "actions", "uncertain", "guessed_cards", "open_envido", "open_order"]


def best_read(table: pd.DataFrame, logs: list[pd.DataFrame]) -> pd.DataFrame:
    """The hands of an authors' `table`. An uncertain one is read as the first copy in the `logs` that guesses least."""
    copies = pd.concat(logs, ignore_index=True)
    guessed = copies["guessed_cards"].astype("string").str.count(r"\S+").fillna(6)
    copies = copies.loc[guessed.where(copies["uncertain"].eq(True), 0).sort_values(kind="stable").index]
    best = copies[table.filter(_READING).columns].set_axis(_known_of(copies))
    doubted = table[table["uncertain"]]
    found = best[~best.index.duplicated()].loc[_known_of(doubted)].set_axis(doubted.index)
    return pd.concat([table[~table["uncertain"]], doubted.assign(**found)]).loc[table.index].astype(table.dtypes)


def _known_of(hands: pd.DataFrame) -> pd.MultiIndex:
    """What no reading guesses: the hand's place, and the ranks of its cards."""
    cards = (hands[f"{seat}_cards"].str.findall("[0-9]+") for seat in ("mao", "pe"))
    places = [id_text(hands[name]) for name in ("match", "hand", "mao_score", "pe_score")]
    return pd.MultiIndex.from_arrays([*places, *(ranks.map(sorted).map(str) for ranks in cards)])
