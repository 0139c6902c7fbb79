"""What is measured: each measure's unit, the paper's three rates of behaviour, and those by kind of deception."""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.statistics import (
    COUNT,
    NUMBER,
    SHARE,
    TOTAL,
    Unit,
    Z,
    linearised,
    rate_estimate,
    share,
)
from truco_lab.cases.deception import SLOW_PLAYS, follow_answers
from truco_lab.cases.identity import id_text
from truco_lab.cases.keys import apart_by_key
from truco_lab.cbr.similarity import DERIVED, with_derived
from truco_lab.game.questions import RAISES, Answer, Question
from truco_lab.game.views import KIND_WORDS, Kind
from truco_lab.game.words import numbers_for, refuse_rows

WIN_RATE = Unit(0, 1, True, 0.5)
CORRELATION = Unit(-1, 1)
UNITS = {
    **{"number": NUMBER, "total": TOTAL, "count": COUNT, "share": SHARE, "win rate": WIN_RATE},
    **{"difference": NUMBER.difference, "difference of shares": SHARE.difference},
}
MEASURES = {
    **dict.fromkeys(("win_rate", "panel_win_rate", "learner_wins"), WIN_RATE),
    **dict.fromkeys(("deceptiveness", "aggressiveness", "bluff_success", "per_opportunity", "falta_share"), SHARE),
    **dict.fromkeys(("agreement", "differs", "purity", "accuracy"), SHARE),
    **dict.fromkeys(("silhouette", "stability"), CORRELATION),
    "successes_per_match": COUNT,
    "hands_per_match": Unit(1),
    "panel_gain": SHARE.difference,
}
"""The measures that the lab itself makes."""


def unit_of(measure: str) -> Unit:
    return MEASURES.get(measure, NUMBER)


def unit_name(unit: Unit) -> str:
    """The word of UNITS that is drawn and printed as this unit is."""
    looks = {name: (known.is_percent, str(known.even)) for name, known in UNITS.items()}
    return next(name for name, look in looks.items() if look == (unit.is_percent, str(float(unit.even))))


MOST_BINS = 1000
PAPER_RATES = {
    "deceptiveness": ("deceptions", "decisions"),
    "aggressiveness": ("raises", "bet_decisions"),
    "bluff_success": ("successes", "deceptions"),
}
KIND_RATES = {
    "per_opportunity": ("deceptions", "opportunities"),
    "successes_per_match": ("successes", "matches"),
    "points_per_bluff": ("points", "bluffs"),
    "bluff_success": PAPER_RATES["bluff_success"],
}
RATE_FIELDS = ("question", "answer", "opportunity", "deception", "succeeded", "points")


def unit_rates(decisions: Any, units: np.ndarray, matches: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
    """Each (measure, kind) as linearised values, given each decision's unit and the matches in each unit."""
    return {key: _with_doubt(*sums, unit_of(key[0])) for key, sums in _fractions(decisions, units, matches).items()}


def _with_doubt(top: np.ndarray, bottom: np.ndarray, unit: Unit) -> np.ndarray:
    """Linearised values. If the few units with an opportunity all agree, add the variance of the exact interval."""
    values = linearised(top, bottom)
    had_chance = bottom > 0
    if unit != SHARE or np.ptp(values) > 1e-12 or had_chance.all() or not had_chance.any():
        return values
    _, low, high = rate_estimate(top, bottom)
    return values + (high - low) / Z * len(values) ** 0.5 * (had_chance - had_chance.mean()) / had_chance.std(ddof=1)


def _fractions(d: Any, units: np.ndarray, matches: np.ndarray) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    counts = (d["question"] <= Question.CARD) & (d["answer"] != Answer.FLOR)
    deceives = d["deception"] > 0
    cells = units * len(Kind) + d["opportunity"]
    events = {
        "decisions": counts,
        "bet_decisions": counts & (d["question"] != Question.CARD),
        "raises": RAISES >> d["answer"].astype(np.int32) & 1,
        "opportunities": d["opportunity"] > 0,
        "deceptions": deceives,
        "successes": d["succeeded"],
        "points": d["points"] * deceives,
    }
    by_kind = {
        name: np.bincount(cells, event, len(matches) * len(Kind)).reshape(-1, len(Kind))
        for name, event in events.items()
    }
    sums = {"all": {name: table.sum(axis=1) for name, table in by_kind.items()}}
    # A slow play holds a strong hand, whose points would pass for the gains of bluffing.
    for name, total in (("points", "points"), ("deceptions", "bluffs")):
        sums["all"][total] = np.delete(by_kind[name], SLOW_PLAYS, axis=1).sum(axis=1)
    by_kind["bluffs"] = by_kind["deceptions"]
    sums |= {
        word: {name: table[:, kind] for name, table in by_kind.items()} for kind, word in enumerate(KIND_WORDS) if kind
    }
    return {
        (measure, kind): (summed[top], matches if bottom == "matches" else summed[bottom])
        for kind, summed in sums.items()
        for measure, (top, bottom) in (PAPER_RATES | KIND_RATES if kind == "all" else KIND_RATES).items()
    }


def behaviour(decisions: pd.DataFrame, by: Any = None) -> pd.DataFrame:
    """How often the `decisions` bet and deceive: a row per group, measure and kind, with its interval and count `n`.

    `by` is anything that `groupby` takes, or the names of derived values. The independent unit is the duplicate pair if
    there is one, else the match.
    """
    decisions = _checked(decisions)
    unit = _unit_of(decisions)
    if by is None or decisions.empty:
        return _behaviour(decisions, unit)
    keys = by if isinstance(by, list) else [by]
    if derived := [key for key in keys if isinstance(key, str) and key in DERIVED and key not in decisions]:
        decisions = with_derived(decisions, *derived)
    grouped = decisions.groupby(by, observed=True, dropna=False)
    tables = {key: _behaviour(group, unit) for key, group in grouped}
    names = [name or "group" for name in grouped.size().index.names]
    table = pd.concat(tables, names=[*names, None]).droplevel(-1).reset_index()
    return table.assign(**{name: named_groups(table[name]) for name in names})


def named_groups(values: pd.Series) -> pd.Series:
    """The group without a value is called "none"."""
    return values.astype(object).where(values.notna(), "none") if values.hasnans else values


def _checked(decisions: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(decisions, pd.DataFrame) or not {"match", *RATE_FIELDS} <= set(decisions):
        raise ValueError("this is not a table of decisions; make one with replay(hands), or take a duel's decisions")
    refuse_rows(decisions, decisions["match"].isna().to_numpy(), "decisions", "match", "needs an id, not")
    return apart_by_key(decisions)


def _unit_of(decisions: pd.DataFrame) -> str:
    return "pair" if "pair" in decisions and decisions["pair"].notna().all() else "match"


def _behaviour(decisions: pd.DataFrame, unit: str) -> pd.DataFrame:
    units = pd.factorize(id_text(decisions[unit]))[0]
    matches = np.bincount(units, _matches_begun(decisions))
    numbers = {name: numbers_for(name, decisions[name]).to_numpy(int) for name in RATE_FIELDS}
    follow_answers(numbers)
    rows = [
        (*key, *rate_estimate(top, bottom, unit_of(key[0])), int(bottom.sum()))
        for key, (top, bottom) in _fractions(numbers, units, matches).items()
    ]
    return pd.DataFrame(rows, columns=["measure", "kind", "estimate", "low", "high", "n"])


def _matches_begun(decisions: pd.DataFrame) -> np.ndarray:
    """At each player's first row in a match, how often a resampled table holds that match; elsewhere 0."""
    rows = decisions.reindex(columns=["match", "player", "hand", "hand_id", "step", "question"]).reset_index(drop=True)
    rows["seat"] = decisions["is_mao"].to_numpy() & (rows["player"] == "unknown")  # unnamed, a match still has two
    rows["hand"] = rows["hand"].fillna(rows["hand_id"])
    copies = rows.groupby(list(rows.columns.drop("hand_id")), dropna=False).cumcount() + 1 if "step" in decisions else 1
    by_player = rows.assign(copies=copies).groupby(["match", "player", "seat"], dropna=False)["copies"]
    return np.where(by_player.cumcount() == 0, by_player.transform("max"), 0)


def bet_curve(decisions: pd.DataFrame, bins: int = 8) -> pd.DataFrame:
    """How often the `decisions` answer each envido and truco question by betting or accepting.

    The win probability p is cut into this many `bins`.
    """
    decisions = _checked(decisions)
    require_count("bins", bins, most=MOST_BINS)
    bets = decisions[decisions["question"].str.match("envido|truco") & (decisions["answer"] != "flor")]
    middle = ((np.minimum(bets["p"] * bins // 1, bins - 1) + 0.5) / bins).rename("p")
    rows = []
    for (question, p), group in bets.groupby([bets["question"].astype(str), middle]):
        stays_in = ~group["answer"].isin(["pass", "refuse"])
        rows.append((question, p, *share(stays_in, group[_unit_of(bets)]), len(group)))
    return pd.DataFrame(rows, columns=["question", "p", "estimate", "low", "high", "n"])
