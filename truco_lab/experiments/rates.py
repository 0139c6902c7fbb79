"""What is measured: each measure's unit, the paper's three rates of behaviour, and those by kind of deception."""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.statistics import COUNT, NUMBER, SHARE, TOTAL, Unit, linearised, mean_estimate, share
from truco_lab.game.questions import RAISES, Answer, Question
from truco_lab.game.views import KIND_WORDS, Kind
from truco_lab.game.words import numbers_for

WIN_RATE, CORRELATION = Unit(0, 1, True, 0.5), Unit(-1, 1)
UNITS = {"number": NUMBER, "total": TOTAL, "count": COUNT, "share": SHARE, "difference of shares": SHARE.difference}
_BY_MEASURE = {
    **dict.fromkeys(("win_rate", "learner_wins"), WIN_RATE),
    **dict.fromkeys(("deceptiveness", "aggressiveness", "bluff_success", "per_opportunity"), SHARE),
    **dict.fromkeys(("share", "coverage", "agreement", "differs", "purity", "accuracy"), SHARE),
    **dict.fromkeys(("cases", "clusters", "consultations", "interventions", "hands_retained"), COUNT),
    **dict.fromkeys(("silhouette", "stability"), CORRELATION),
    "successes_per_match": COUNT,
    "hands_per_match": Unit(1),
    "panel_gain": SHARE.difference,
}


def unit_of(measure: str) -> Unit:
    """By the end of its name, so that `falta_share` is a share. Any other measure is a plain number.

    >>> unit_of("panel_win_rate_difference")
    Unit(least=-1, most=1, is_percent=True, even=0.0, is_total=False)
    """
    if measure.endswith("_difference"):
        return unit_of(measure.removesuffix("_difference")).difference
    return next((unit for name, unit in _BY_MEASURE.items() if f"_{measure}".endswith(f"_{name}")), NUMBER)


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
_SLOW_PLAYS = [Kind.ENVIDO_SLOW_PLAY, Kind.TRUCO_SLOW_PLAY]
RATE_FIELDS = ("question", "answer", "opportunity", "deception", "succeeded", "points")


def unit_rates(decisions: Any, units: np.ndarray, matches: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
    """Each (measure, kind) as linearised values, given each decision's unit and the matches in each unit."""
    return {key: linearised(*sums) for key, sums in _fractions(decisions, units, matches).items()}


def _fractions(d: Any, units: np.ndarray, matches: np.ndarray) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    counts = (d["question"] <= Question.CARD) & (d["answer"] != Answer.FLOR)
    deceives, cells = d["deception"] > 0, units * len(Kind) + d["opportunity"]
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
        sums["all"][total] = np.delete(by_kind[name], _SLOW_PLAYS, axis=1).sum(axis=1)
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

    `by` is anything that `groupby` takes. The independent unit is the duplicate pair if there is one, else the match.
    """
    _require_decisions(decisions)
    unit = _unit_of(decisions)
    if by is None or decisions.empty:
        return _behaviour(decisions, unit)
    grouped = decisions.groupby(by, observed=True, dropna=False)
    tables = {key: _behaviour(group, unit) for key, group in grouped}
    return (
        pd.concat(tables, names=[*(name or "group" for name in grouped.size().index.names), None])
        .droplevel(-1)
        .reset_index()
    )


def _require_decisions(decisions: pd.DataFrame) -> None:
    if not isinstance(decisions, pd.DataFrame) or not {"match", *RATE_FIELDS} <= set(decisions):
        raise ValueError("this is not a table of decisions; make one with replay(hands), or take a duel's decisions")


def _unit_of(decisions: pd.DataFrame) -> str:
    return "pair" if "pair" in decisions and decisions["pair"].notna().all() else "match"


def _behaviour(decisions: pd.DataFrame, unit: str) -> pd.DataFrame:
    units = pd.factorize(decisions[unit])[0]
    matches = np.bincount(units, _matches_begun(decisions))
    numbers = {name: numbers_for(name, decisions[name]).to_numpy(int) for name in RATE_FIELDS}
    rows = [
        (*key, *mean_estimate(linearised(top, bottom), unit_of(key[0])), int(bottom.sum()))
        for key, (top, bottom) in _fractions(numbers, units, matches).items()
    ]
    return pd.DataFrame(rows, columns=["measure", "kind", "estimate", "low", "high", "n"])


def _matches_begun(decisions: pd.DataFrame) -> np.ndarray:
    """At each player's first row in a match, how many matches share that id, as in two duels joined; elsewhere 0."""
    rows = decisions.reindex(columns=["match", "player", "hand", "hand_id", "step", "question"]).reset_index(drop=True)
    rows["hand"] = rows["hand"].fillna(rows["hand_id"])
    rows["seat"] = decisions["is_mao"].to_numpy() & (rows["player"] == "unknown")  # unnamed, a match still has two

    def by(*names: str) -> Any:
        return rows.groupby(["match", "player", "seat", *names], observed=True, dropna=False, sort=False)

    in_other_logs = by("hand")["hand_id"].transform("nunique").clip(lower=1)
    repeated = by("hand", "step", "question").cumcount() + 1 if "step" in decisions else 1
    rows["copies"] = np.maximum(in_other_logs, repeated)
    return np.where(by().cumcount() == 0, by()["copies"].transform("max"), 0)


def bet_curve(decisions: pd.DataFrame, bins: int = 8) -> pd.DataFrame:
    """How often the `decisions` answer each envido and truco question by betting or accepting.

    The win probability p is cut into this many `bins`.
    """
    _require_decisions(decisions)
    require_count("bins", bins)
    bets = decisions[decisions["question"].str.match("envido|truco") & (decisions["answer"] != "flor")]
    middle = ((np.minimum(bets["p"] * bins // 1, bins - 1) + 0.5) / bins).rename("p")
    rows = []
    for (question, p), group in bets.groupby([bets["question"].astype(str), middle]):
        stays_in = ~group["answer"].isin(["pass", "refuse"])
        rows.append((question, p, *share(stays_in, group[_unit_of(bets)]), len(group)))
    return pd.DataFrame(rows, columns=["question", "p", "estimate", "low", "high", "n"])
