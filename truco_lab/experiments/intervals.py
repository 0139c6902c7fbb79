"""From replicates to intervals. The estimate m is the mean of the n replicates on all the data.

    fixed-data interval:  m ± t(n - 1) * sd(those replicates) / sqrt(n)
    population interval:  m ± t(b - 1) * sd(the b half-samples)

The standard deviation between half-samples estimates the standard error of the full sample, so it needs no scaling.
For a total it is doubled. Retrieval depends on how dense a base is, so half-samples give the estimate only for a
measure that needs held-out matches.

The population interval always contains the fixed-data interval, and both stay within the range of the measure. A
standard deviation is never taken to be less than the known noise of the deals. If there are fewer than four replicates,
and all give exactly the same value, the interval is the whole range.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, NUMBER, Unit, Z

SUMMARY_COLUMNS = (
    *("estimate", "low", "high", "data_low", "data_high", "deals_low", "deals_high"),
    *("standard_error", "p", "data_p", "effect_size"),
)
_FEWEST_TO_AGREE = 4  # fewer replicates may give one value by chance
POWER = 0.8


def summarise(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]) -> pd.DataFrame:
    """A row per label and measure. The p-values test the estimate against its unit's even value."""
    table, as_is, drawn = _moments(values, labels, units)
    unit = Unit(*np.array([units[measure] for measure in table["measure"]], float).T)
    estimate = as_is["mean"].fillna(drawn["mean"]).to_numpy()
    wide = _student(estimate, drawn["sd"], drawn["n"], unit)
    narrow = _student(estimate, as_is["sd"] / np.sqrt(as_is["n"]), as_is["n"], unit)
    wide = wide.mask(drawn["sd"] == 0, _if_all_agree(estimate, drawn["n"].to_numpy(), unit))
    # A few replicates may give the same value by chance. Then the population interval is the safe one to report.
    is_unsure = (as_is["sd"] == 0) & ((as_is["n"] < _FEWEST_TO_AGREE) | (drawn["sd"] == 0))
    narrow["p"] = narrow["p"].mask(
        as_is["sd"] == 0, np.minimum(wide["p"], narrow["p"].clip(lower=0.5 ** (as_is["n"] - 1)))
    )
    narrow = narrow.mask(is_unsure, wide)
    wide["low"] = wide["low"].clip(upper=narrow["low"])
    wide[["high", "p"]] = wide[["high", "p"]].clip(lower=narrow[["high", "p"]])
    margin = Z * np.sqrt(as_is["variance"] / as_is["n"])
    deals = {"deals_low": unit.clip(estimate - margin), "deals_high": unit.clip(estimate + margin)}
    effect_size = (estimate - unit.even) / drawn["sd"].replace(0, np.nan)
    found = wide.join(narrow.add_prefix("data_")).assign(
        estimate=estimate, **deals, standard_error=drawn["sd"], effect_size=effect_size
    )
    return table[[*labels, "measure"]].join(found[list(SUMMARY_COLUMNS)]).assign(data=table["data"])


def pooled(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]) -> pd.DataFrame:
    """Like `summarise`, but the replicates count as one long duel, so every interval is a deal interval."""
    from scipy.stats import norm

    table, runs, _ = _moments(values.assign(half_sample=False), labels, units)
    unit = Unit(*np.array([units[measure] for measure in table["measure"]], float).T)
    estimate, error = runs["mean"], np.sqrt(runs["variance"] / runs["n"])
    found = {"low": unit.clip(estimate - Z * error), "high": unit.clip(estimate + Z * error)}
    found["p"] = 2 * norm.sf(abs(estimate - unit.even) / error)
    also = {f"data_{name}": column for name, column in found.items()} | {
        f"deals_{end}": found[end] for end in ("low", "high")
    }
    return table[[*labels, "measure"]].assign(estimate=estimate, **found, **also)


def power(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit], alpha: float) -> pd.DataFrame:
    """A row per label and measure: the smallest detectable difference, and where the noise comes from."""
    from scipy.stats import t

    table, as_is, drawn = _moments(values, labels, units)
    freedom, found = np.maximum(drawn["n"] - 1, 1), summarise(values, labels, units)
    # The interval is at times wider than the half-samples alone say, and the two must agree.
    shown = np.fmax(found["high"] - found["estimate"], found["estimate"] - found["low"]) / t.ppf(1 - ALPHA / 2, freedom)
    noise = np.fmax(np.fmax(drawn["sd"], as_is["sd"]), shown).replace(0, np.nan) ** 2
    deals, own = np.minimum(as_is["variance"], noise), as_is["sd"].fillna(0) ** 2
    detectable = (t.ppf(1 - alpha / 2, freedom) + t.ppf(POWER, freedom)) * np.sqrt(noise)
    return table[[*labels, "measure"]].assign(
        detectable=detectable,
        from_deals=deals / noise,
        from_seeds=(own - deals.fillna(0)).clip(lower=0) / noise,
        from_matches=(noise - own) / noise,
        pair_spread=np.sqrt(as_is["variance"] * as_is["_pairs"]),
    )


def halved(values: pd.DataFrame, labels: list[str]) -> list[str]:
    """The measures that behave like totals: half of the matches give about half of the value."""
    table, as_is, halves = _moments(values, labels, dict.fromkeys(values["measure"], NUMBER))
    whole, doubt = as_is["mean"], as_is["sd"] ** 2 / as_is["n"] + halves["sd"] ** 2 / halves["n"]
    terms = pd.DataFrame({"size": whole**2, "kept": whole * halves["mean"], "doubt": whole**2 * doubt}).dropna()
    sums = terms.groupby(table["measure"]).sum()
    is_halved = (sums["kept"] / sums["size"]).between(0.25, 0.75) & (
        sums["size"] - sums["kept"] > 3 * sums["doubt"] ** 0.5
    )
    return sums.index[is_halved].tolist()


def _moments(
    values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The first row of each label and measure, and its moments on all the data and on the half-samples."""
    group = values.groupby([*labels, "measure"], sort=False, dropna=False).ngroup()
    table = values[~group.duplicated()].reset_index(drop=True)

    def moments(own: pd.Series) -> pd.DataFrame:
        by_group = values[own].groupby(group[own])
        found = by_group["value"].agg(mean="mean", sd="std", n="count").join(by_group[["variance", "_pairs"]].mean())
        found = found.reindex(table.index).fillna({"n": 0})
        # Replicates may agree by chance, so their spread is never less than the known noise of their deals.
        sd = np.fmax(found["sd"], np.sqrt(found["variance"]))
        return found.assign(sd=sd.where(sd > 1e-12, 0).where(np.isfinite(found["mean"])))

    as_is, drawn = moments(~values["half_sample"]), moments(values["half_sample"])
    drawn["sd"] *= [2 if units[measure].is_total else 1 for measure in table["measure"]]
    return table, as_is, drawn


def _student(estimate: np.ndarray, error: pd.Series, n: pd.Series, unit: Unit) -> pd.DataFrame:
    from scipy.stats import t

    freedom, effect = np.maximum(n - 1, 1), np.abs(estimate - unit.even)
    margin, ratio = t.ppf(1 - ALPHA / 2, freedom) * error, (effect / error).mask(effect < 1e-12, 0)
    return pd.DataFrame(
        {"low": unit.clip(estimate - margin), "high": unit.clip(estimate + margin), "p": 2 * t.sf(ratio, freedom)}
    )


def _if_all_agree(estimate: np.ndarray, n: np.ndarray, unit: Unit) -> pd.DataFrame:
    """The interval when all `n` replicates gave the same value.

    With fewer than four it is the unit's whole range. With more, a share gets the exact binomial bound.
    """
    are_few, is_share = n < _FEWEST_TO_AGREE, (unit.least == 0) & (unit.most == 1)
    departing = is_share * (1 - (ALPHA / 2) ** (1 / np.maximum(n, 1)))
    low = np.where(are_few, unit.least, estimate - departing * estimate.clip(0, 1))
    high = np.where(are_few, unit.most, estimate + departing * (1 - estimate.clip(0, 1)))
    effect = np.abs(estimate - unit.even)
    p = np.select([np.isnan(effect), are_few | (effect < 1e-12)], [np.nan, 1], 0.5 ** (n - 1))
    return pd.DataFrame({"low": low, "high": high, "p": p})


def by_measure(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """A summary made wide: a row per label, and for each measure its estimate, `_low` and `_high`."""
    ends = {"estimate": "", "low": "_low", "high": "_high"}
    measures = table.set_index(label).groupby("measure", sort=False)
    return pd.DataFrame({name + suffix: rows[end] for name, rows in measures for end, suffix in ends.items()})
