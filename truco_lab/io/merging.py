"""Joining hand logs so that no hand counts twice.

Two rows of one match are copies if they have the same deal, or the same number and score. A copy with scores is kept
before one without, then the one that guesses least, and then the later, which may be a correction.
"""

import numpy as np
import pandas as pd

from truco_lab.cases.identity import id_text, joined

REPEAT = "repeats a hand of an earlier row or file"
REPLACED = "replaced by a later copy that differs"
_SCORES = ["mao_score", "pe_score"]
_PLAY = ["mao_cards", "pe_cards", *_SCORES, "actions"]
_DOUBTS = ["uncertain", "guessed_cards", "open_envido", "open_order"]


def merged(logs: list[pd.DataFrame], is_import: bool) -> tuple[pd.DataFrame, pd.Series]:
    """The checked logs as one. Also REPEAT or REPLACED for each row that is left out, by its place among all rows."""
    hands = joined(*logs)
    cells = hands.reindex(columns=["match", "pair", "hand", "mao_player", "pe_player", *_PLAY, *_DOUBTS])
    match = id_text(cells["match"])
    deal = _first_alike(*(cells[name].str.split().map(frozenset) for name in ("mao_cards", "pe_cards")))
    play = _first_alike(deal, cells["mao_score"], cells["pe_score"], cells["actions"])
    first = _first_copy(cells, match, deal)
    if is_import:
        whole = ("pair " + id_text(cells["pair"])).fillna(match)
        first = _first_repeated(first, whole, _first_alike(play, cells["mao_player"], cells["pe_player"]))
    guesses = cells["guessed_cards"].astype("string").str.count(r"\S+").fillna(6).where(cells["uncertain"].eq(True), 0)
    last_alike = cells.index.to_series().groupby([first, play]).transform("max")
    lacks_scores = np.repeat([not log.filter(_SCORES).any(axis=None) for log in logs], list(map(len, logs)))
    best_first = np.lexsort((-last_alike, guesses.astype(int), lacks_scores, first))
    kept = best_first[~first[best_first].duplicated()]
    winner = first.map(pd.Series(kept, first[kept]))
    fates = pd.Series(np.where((play != play[winner].to_numpy()) & (winner > cells.index), REPLACED, REPEAT))
    # What only another copy says of a hand, such as a note, is kept too. The first copy gives its place and its ids.
    notes = hands.drop(columns=_PLAY + _DOUBTS, errors="ignore").loc[best_first].groupby(first).first()
    ids = notes.filter(["match", "pair"]).columns
    notes[ids] = hands.loc[notes.index, ids]
    return notes.join(hands.loc[kept].filter(_PLAY + _DOUBTS).set_axis(notes.index)), fates.drop(kept)


def _first_alike(*columns: pd.Series) -> pd.Series:
    """For each row, the first row that agrees with it in these columns."""
    return columns[0].index.to_series().groupby(list(columns), sort=False, dropna=False).transform("min")


def _first_copy(cells: pd.DataFrame, match: pd.Series, deal: pd.Series) -> pd.Series:
    score, rows = cells["mao_score"] + cells["pe_score"], cells.index.to_series()
    has_scores = score.groupby(match, dropna=False).transform("max") > 0
    same_deal = _first_alike(match, deal, cells["hand"].mask(has_scores))
    same_number = _first_alike(match, cells["hand"], score).where(cells["hand"].notna(), rows)
    return same_deal.clip(upper=same_deal[same_number].to_numpy()).where(match.notna(), rows)


def _first_repeated(first: pd.Series, match: pd.Series, content: pd.Series) -> pd.Series:
    """A hand without a match repeats any that is just like it. So does a whole match or pair under another id."""
    sets = content.groupby(match).agg(frozenset)
    is_repeat = match.isin(sets.index[sets.duplicated() & (sets.map(len) > 1)]) | match.isna()
    return first.mask(is_repeat, first[content].to_numpy())
