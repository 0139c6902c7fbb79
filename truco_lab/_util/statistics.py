"""Intervals and tests over independent units: duplicate pairs, matches or replicates. All intervals are 95%.

A rate is a ratio of sums over units. Its linearisation gives one value a unit, whose mean is the rate and whose
spread carries its uncertainty, so rates on the same units can be subtracted and tested like any paired sample.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ALPHA, Z = 0.05, 1.96


class Unit(NamedTuple):
    """A measure's range. Intervals, plots and tables all follow it."""

    least: float = -math.inf
    most: float = math.inf
    is_percent: bool = False
    even: float = math.nan
    """The value that means "no difference", where there is one."""
    is_total: bool = False
    """A sum over the matches of the data, which a half-sample halves."""

    @property
    def difference(self) -> "Unit":
        return Unit(self.least - self.most, self.most - self.least, self.is_percent, 0.0, self.is_total)

    def clip(self, values: Any) -> Any:
        """An end that nothing bounds is unknown."""
        clipped = np.clip(values, self.least, self.most)
        return np.where(np.isinf(clipped), np.nan, clipped)


NUMBER = Unit()
COUNT = Unit(0)
TOTAL = Unit(is_total=True)
SHARE = Unit(0, 1, True)


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float


class Test(NamedTuple):
    estimate: float
    low: float
    high: float
    p: float
    effect_size: float
    """Cohen's d: the mean over the units' standard deviation."""


def linearised(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    if not denominators.sum():
        return np.full(len(numerators), np.nan)
    ratio = numerators.sum() / denominators.sum()
    return ratio + (numerators - ratio * denominators) / denominators.mean()


def averaged(results: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Each measure's mean over results on the same units, unit by unit."""
    listed = list(results)
    return {measure: np.mean([result[measure] for result in listed], axis=0) for measure in listed[0]}


def mean_test(values: Iterable[float], unit: Unit = NUMBER) -> Test:
    """Student's interval for the mean of the values that exist, within its unit, and the test of its being 0."""
    from statsmodels.stats.weightstats import DescrStatsW

    sample = np.asarray(values, float)
    sample = sample[~np.isnan(sample)]
    if not len(sample):
        return Test(*[math.nan] * 5)
    mean = float(sample.mean())
    if np.ptp(sample) < 1e-12:
        departing = 1 - (ALPHA / 2) ** (1 / len(sample))  # the exact bound on the share of other values
        ends = unit.clip([mean + departing * (bound - mean) for bound in (unit.least, unit.most)]).tolist()
        return Test(mean, ends[0], ends[1], 1.0 if abs(mean) < 1e-12 else 0.5 ** (len(sample) - 1), math.nan)
    described = DescrStatsW(sample, ddof=1)
    low, high = unit.clip(described.tconfint_mean(ALPHA))
    return Test(mean, float(low), float(high), float(described.ttest_mean()[1]), float(mean / described.std))


def mean_estimate(values: Iterable[float], unit: Unit = NUMBER) -> Estimate:
    if unit[:2] == SHARE[:2]:
        return mean_share(np.asarray(values, float))
    return Estimate(*mean_test(values, unit)[:3])


def mean_share(values: np.ndarray, tries: float = math.inf) -> Estimate:
    """A share from its value in each unit: Wilson's interval, at the sample size that the units' spread implies.

    That size is at most the number of `tries`, and shrinks where few units show the spread (Korn and Graubard, 1998).
    """
    from scipy.stats import t
    from statsmodels.stats.proportion import proportion_confint

    mean = float(np.clip(values.mean(), 0, 1)) if len(values) else math.nan
    if math.isnan(mean):
        return Estimate(mean, mean, mean)
    if np.ptp(values) < 1e-12:
        return Estimate(*mean_test(np.full(len(values), mean), SHARE)[:3])
    size = min(mean * (1 - mean) / (values.var(ddof=1) / len(values)), tries)
    size *= (Z / t.ppf(1 - ALPHA / 2, len(values) - 1)) ** 2
    low, high = proportion_confint(mean * size, size, ALPHA, "wilson")
    return Estimate(mean, float(low), float(high))


def rate_estimate(numerators: np.ndarray, denominators: np.ndarray, unit: Unit = SHARE) -> Estimate:
    """A ratio of sums. Only the units that had a chance of the event count."""
    had_chance = denominators > 0
    values = linearised(numerators[had_chance], denominators[had_chance])
    return mean_share(values, denominators.sum()) if unit == SHARE else mean_estimate(values, unit)


def share(events: Iterable[float], units: Iterable[object]) -> Estimate:
    """The share of events that are true, with a 95% interval that allows for dependence within a match.

    Parameters
    ----------
    events : array of bool
        One value for each row. Probabilities from 0 to 1 are allowed too.
    units : array
        The match or duplicate pair of each row. Different units must be independent.

    Returns
    -------
    Estimate
        The named tuple (`estimate`, `low`, `high`).

    Examples
    --------
    >>> share([True, True, False, True], units=[1, 1, 2, 3]).estimate
    0.75
    """
    if isinstance(events, pd.Series) and isinstance(units, pd.Series) and not events.index.equals(units.index):
        units = units.loc[events.index]
    values = np.asarray(events, float)
    codes = pd.factorize(pd.Series(units))[0]
    if (codes < 0).any():
        raise ValueError(f"{(codes < 0).sum():,} of {len(codes):,} events have no unit; give each its match or pair")
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError("each event must be true or false, or a chance from 0 to 1")
    is_binary = np.isin(values, (0, 1)).all()  # chances vary less than tries do
    sums, sizes = np.bincount(codes, values), np.bincount(codes)
    return mean_share(linearised(sums, sizes), len(values) if is_binary else math.inf)


def holm(p_values: Iterable[float]) -> np.ndarray:
    """Holm's correction. A test that could not be made still counts, and stays NaN."""
    # statsmodels' version is slow, because it collects garbage at every call.
    p = np.asarray(p_values, float)
    order = np.argsort(p)  # NaN sorts last
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected


def matches_needed(difference: float, *, spread: float = 0.5**1.5, power: float = 0.8, alpha: float = ALPHA) -> int:
    """The duplicate matches needed to find a win rate `difference` away from a half, or a difference in a rate.

    `power` is the chance of finding it, in a two-sided test at the level `alpha`. `spread` is the standard deviation
    across *pairs of matches*: the `spread` of a duel's `differences`, or the `pair_spread` of an experiment's `power`.
    The default is that of a win rate whose two matches are independent, which duplicate play usually improves on.

    >>> matches_needed(0.05)
    790
    """
    from statsmodels.stats.power import TTestPower

    if not (0 < abs(difference) < 1 and spread > 0 and 0 < alpha < power < 1):
        raise ValueError("need 0 < |difference| < 1 (0.05 is five points), spread > 0 and 0 < alpha < power < 1")
    reached = partial(TTestPower().power, abs(difference) / spread, alpha=alpha)
    # Its own solver fails for few pairs. Far above them the power is NaN, which counts as enough.
    return 2 * bisect_left(range(10**15), True, lo=3, key=lambda pairs: not reached(pairs) < power)


def interval_text(estimate: float, low: float, high: float, unit: Unit, digits: int | None = None) -> str:
    """Shares as percentages, and their differences in points. Other numbers are rounded to suit their interval.

    >>> interval_text(0.5234, 0.5012, 0.5456, Unit(0, 1, True))
    '52.3% (50.1 to 54.6)'
    >>> interval_text(1234.5, 1200.1, 1268.9, Unit())
    '1,234 (1,200 to 1,269)'
    """
    if not math.isfinite(estimate):
        return "" if math.isnan(estimate) else str(estimate)
    has_interval = low < high and math.isfinite(high - low)
    if digits is None:
        size = high - low if has_interval else abs(estimate) / 10 or 1
        digits = 1 if unit.is_percent else min(max(1 - math.floor(math.log10(size)), 0), 6)
    first, start, end = (f"{number * (100 if unit.is_percent else 1):z,.{digits}f}" for number in (estimate, low, high))
    if unit.is_percent:
        first += "%" if unit.least >= 0 else " points"
    return f"{first} ({start} to {end})" if has_interval else first
