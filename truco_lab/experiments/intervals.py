"""From replicates to intervals. The estimate m is the mean of the n replicates on all the data.

    fixed-data interval:  m ± t(n - 1) * sd(those replicates) / sqrt(n)
    population interval:  m ± t(b - 1) * sd(the b half-samples)

The standard deviation between half-samples estimates the standard error of the full sample, so it needs no scaling.
For a total it is doubled. An agent with half of the cases plays differently, so half-samples give the estimate only
for a measure that the other replicates lack, such as one of held-out matches.

A standard deviation is never taken to be less than the known noise of the deals. It is 0 only if all the replicates
agree, which `_if_all_agree` treats. The population interval always contains the fixed-data interval, and both stay
within the range of the measure.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, NUMBER, Unit, Z

SUMMARY_COLUMNS = (
    *("estimate", "low", "high", "data_low", "data_high", "deals_low", "deals_high"),
    *("standard_error", "p", "data_p", "effect_size"),
)
_FEWEST_TO_AGREE = 4  # fewer replicates may give one value by chance
_ROUNDING = 1e-12
POWER = 0.8


class _Moments(NamedTuple):
    """Of one measure, over the replicates on all the data or over the half-samples."""

    mean: float
    sd: float
    n: float
    variance: float  # of one replicate's value, from its deals alone
    pairs: float  # of matches in one replicate


class _Interval(NamedTuple):
    """`p` tests the estimate against its unit's even value."""

    low: float
    high: float
    p: float


def summarise(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]) -> pd.DataFrame:
    """A row per label and measure."""
    table, full, halves = _moments(values, labels, units)
    rows = [
        _summary(_Moments(*of_full), _Moments(*of_halves), units[measure])
        for of_full, of_halves, measure in zip(full.to_numpy(), halves.to_numpy(), table["measure"], strict=True)
    ]
    found = pd.DataFrame(rows, columns=SUMMARY_COLUMNS, dtype=float)
    return table[[*labels, "measure"]].join(found).assign(data=table["data"])


def _summary(full: _Moments, halves: _Moments, unit: Unit) -> dict[str, float]:
    """A kind of replicate that has no value gives an interval of NaN, which does not widen the other one."""
    estimate = halves.mean if math.isnan(full.mean) else full.mean
    if halves.sd == 0:
        population = _if_all_agree(estimate, halves.n, unit)
    else:
        population = _student(estimate, halves.sd, halves.n, unit)

    if full.sd != 0:
        fixed_data = _student(estimate, full.sd / math.sqrt(max(full.n, 1)), full.n, unit)
    elif full.n < _FEWEST_TO_AGREE or halves.sd == 0:
        fixed_data = population  # they may agree by chance, so this is the safe one to report
    else:  # the seeds and deals do not change this measure, and only the data do
        p = np.minimum(population.p, _if_all_agree(estimate, full.n, unit).p)
        fixed_data = _Interval(float(unit.clip(estimate)), float(unit.clip(estimate)), p)

    deals_margin = Z * math.sqrt(full.variance / full.n) if full.n else math.nan
    return {
        "estimate": estimate,
        "low": min(population.low, fixed_data.low),
        "high": max(population.high, fixed_data.high),
        "data_low": fixed_data.low,
        "data_high": fixed_data.high,
        "deals_low": float(unit.clip(estimate - deals_margin)),
        "deals_high": float(unit.clip(estimate + deals_margin)),
        "standard_error": halves.sd,
        "p": max(population.p, fixed_data.p),
        "data_p": fixed_data.p,
        "effect_size": (estimate - unit.even) / halves.sd if halves.sd else math.nan,
    }


def _student(estimate: float, error: float, n: float, unit: Unit) -> _Interval:
    from scipy.special import stdtr, stdtrit  # Student's distribution and its inverse

    freedom = max(n - 1, 1)
    margin = stdtrit(freedom, 1 - ALPHA / 2) * error
    effect = abs(estimate - unit.even)
    p = 1 if effect < _ROUNDING else 2 * stdtr(freedom, -effect / error)
    return _Interval(float(unit.clip(estimate - margin)), float(unit.clip(estimate + margin)), p)


def _if_all_agree(estimate: float, n: float, unit: Unit) -> _Interval:
    """The interval when all `n` replicates gave the same value. Its p is that of a sign test."""
    effect = abs(estimate - unit.even)
    if math.isnan(effect):
        p = math.nan
    elif n < _FEWEST_TO_AGREE or effect < _ROUNDING:
        p = 1
    else:
        p = 0.5 ** (n - 1)

    if n < _FEWEST_TO_AGREE:
        return _Interval(unit.least, unit.most, p)
    if (unit.least, unit.most) != (0, 1):
        return _Interval(estimate, estimate, p)
    departing = 1 - (ALPHA / 2) ** (1 / n)  # the exact binomial bound on the share of replicates that would differ
    share = min(max(estimate, 0), 1)
    return _Interval(estimate - departing * share, estimate + departing * (1 - share), p)


def pooled(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]) -> pd.DataFrame:
    """Like `summarise`, but the replicates count as one long duel, so every interval is a deal interval."""
    from scipy.stats import norm

    table, runs, _ = _moments(values.assign(half_sample=False), labels, units)
    unit = Unit(*np.array([units[measure] for measure in table["measure"]], float).T)  # each field is a column
    estimate = runs["mean"]
    error = np.sqrt(runs["variance"] / runs["n"])
    low, high = unit.clip(estimate - Z * error), unit.clip(estimate + Z * error)
    p = 2 * norm.sf(abs(estimate - unit.even) / error)
    table = table[[*labels, "measure"]].assign(estimate=estimate, low=low, high=high, p=p)
    return table.assign(data_low=low, data_high=high, data_p=p, deals_low=low, deals_high=high)


def power(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit], alpha: float) -> pd.DataFrame:
    """A row per label and measure: the smallest detectable difference, and where the noise comes from."""
    from scipy.stats import t

    table, full, halves = _moments(values, labels, units)
    freedom = np.maximum(halves["n"] - 1, 1)
    # The interval is at times wider than the half-samples alone say, and the two must agree.
    found = summarise(values, labels, units)
    margin = np.fmax(found["high"] - found["estimate"], found["estimate"] - found["low"])
    error = np.fmax(np.fmax(halves["sd"], full["sd"]), margin / t.ppf(1 - ALPHA / 2, freedom))
    noise = error.replace(0, np.nan) ** 2
    of_deals = np.minimum(full["variance"], noise)
    of_deals_and_seeds = full["sd"].fillna(0) ** 2
    return table[[*labels, "measure"]].assign(
        detectable=(t.ppf(1 - alpha / 2, freedom) + t.ppf(POWER, freedom)) * np.sqrt(noise),
        from_deals=of_deals / noise,
        from_seeds=(of_deals_and_seeds - of_deals.fillna(0)).clip(lower=0) / noise,
        from_matches=(noise - of_deals_and_seeds) / noise,
        pair_spread=np.sqrt(full["variance"] * full["_pairs"]),
    )


def halved(values: pd.DataFrame, labels: list[str]) -> list[str]:
    """The measures that behave like totals: half of the matches give about half of the value."""
    table, full, halves = _moments(values, labels, dict.fromkeys(values["measure"], NUMBER))
    whole = full["mean"]
    doubt = full["sd"] ** 2 / full["n"] + halves["sd"] ** 2 / halves["n"]
    # kept / size is the slope of the half-samples' means on the full ones, over all of a measure's rows.
    terms = pd.DataFrame({"size": whole**2, "kept": whole * halves["mean"], "doubt": whole**2 * doubt}).dropna()
    sums = terms.groupby(table["measure"]).sum()
    is_near_half = (sums["kept"] / sums["size"]).between(0.25, 0.75)
    is_clearly_less = sums["size"] - sums["kept"] > 3 * sums["doubt"] ** 0.5
    return sums.index[is_near_half & is_clearly_less].tolist()


def _moments(
    values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The first row of each label and measure, and its `_Moments` on all the data and on the half-samples."""
    group = values.groupby([*labels, "measure"], sort=False, dropna=False).ngroup()
    table = values[~group.duplicated()].reset_index(drop=True)

    def moments(own: pd.Series) -> pd.DataFrame:
        by_group = values[own].groupby(group[own])
        found = by_group["value"].agg(mean="mean", sd="std", n="count").join(by_group[["variance", "_pairs"]].mean())
        found = found.reindex(table.index).fillna({"n": 0})
        # Replicates may agree by chance, so their spread is never less than the known noise of their deals.
        sd = np.fmax(found["sd"], np.sqrt(found["variance"]))
        return found.assign(sd=sd.where(sd > _ROUNDING, 0).where(np.isfinite(found["mean"])))

    full = moments(~values["half_sample"])
    halves = moments(values["half_sample"])
    halves["sd"] *= [2 if units[measure].is_total else 1 for measure in table["measure"]]
    return table, full, halves


def by_measure(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """A summary made wide: a row per label, and for each measure its estimate, `_low` and `_high`."""
    ends = {"estimate": "", "low": "_low", "high": "_high"}
    measures = table.set_index(label).groupby("measure", sort=False)
    return pd.DataFrame({name + suffix: rows[end] for name, rows in measures for end, suffix in ends.items()})
