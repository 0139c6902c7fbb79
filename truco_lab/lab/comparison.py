"""Compare clustering schemes with the paper's k-means, without inviting false wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab.arena.statistics import ALPHA, Estimate, mean_estimate
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, schemes_of
from truco_lab.cbr.reuse import Policy, as_policy
from truco_lab.display.style import PALETTE, caption, dots, even_line, finish, new_figure
from truco_lab.lab.schemes import CONTROLS, Trial, stability
from truco_lab.support.checks import require_count
from truco_lab.support.seeds import derive
from truco_lab.support.workers import run_jobs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CORRECTED = ("win_rate", "panel_win_rate", "panel_gain")
_NO_INTERVAL = ("clusters", "silhouette", "stability")
_RANGES = dict.fromkeys(("panel_gain", "silhouette", "stability"), (-1.0, 1.0))
_RANGES |= dict.fromkeys(("clusters", "hands_per_match"), (0.0, np.inf))
_FEWEST_MATCHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row per scheme and control. `confirmation` is the `best` scheme's win rate on fresh replicates."""

    table: pd.DataFrame
    best: str
    confirmation: Estimate
    about: str

    def plot(self) -> "Figure":
        figure, axes = new_figure(1, 3, (10.5, 1.7 + 0.36 * len(self.table)), sharey=True)
        panels = {
            "win_rate": ("Against k-means", "Matches won", 0.5),
            "panel_gain": ("Against the panel", "Win rate minus k-means'", 0),
            "agreement": ("Agreement", "Held-out answers matched", None),
        }
        table = self.table.set_index("scheme")
        for ax, (measure, (title, xlabel, even)) in zip(axes, panels.items(), strict=True):
            ends = table[[measure, f"{measure}_low", f"{measure}_high"]].set_axis(Estimate._fields, axis="columns")
            dots(ax, ends[table["role"] == "scheme"], table.index, across=True, label="scheme")
            dots(
                ax,
                ends[table["role"] == "control"],
                table.index,
                across=True,
                label="control",
                color=PALETTE[-1],
                fmt="s",
            )
            finish(ax, title, xlabel, "", "x")
            if even is not None:
                even_line(ax, even, vertical=True)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
        caption(figure, self.about)
        return figure

    def _conclusion(self) -> str:
        rate, low, high = self.confirmation
        return (
            f"On fresh samples and deals the best scheme, {self.best}, won {rate:.1%} against k-means "
            f"(95% interval {low:.1%} to {high:.1%}): {_verdict(low, high)}."
        )

    def _headline(self) -> pd.DataFrame:
        return self.table.set_index("scheme")[["role", "verdict", "win_rate", "win_rate_low", "win_rate_high"]].round(3)

    def __repr__(self) -> str:
        return f"{self._headline().to_string()}\n{self._conclusion()}\n{self.about}"

    def _repr_html_(self) -> str:
        return f"{self._headline().to_html()}<p>{escape(self._conclusion())}<br>{escape(self.about)}</p>"


def compare_clusterings(
    base: CaseBase,
    schemes: Mapping[str, Clustering],
    policy: str | Policy = "PVCNPS",
    *,
    replicates: int = 8,
    matches: int = 600,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Play each named scheme against the paper's k-means and a fixed panel, beside four controls.

    A scheme is a clusterer, a `Scheme`, or a dict of either by scenario. Each replicate refits it on a bootstrap of
    the matches and plays `matches` on the same deals. `options`, such as `min_cases`, go to every agent.
    """
    options["policy"] = policy
    _check(base, schemes, options)
    require_count("replicates", replicates, least=2)

    def trials(purpose: str) -> list[Trial]:
        return [Trial(base, schemes, options, matches, derive(seed, purpose, number)) for number in range(replicates)]

    tables, labels = zip(
        *run_jobs([trial.measure for trial in trials("compare")], n_jobs, "replicates", progress), strict=True
    )
    for table, own, earlier in zip(tables, labels, labels[-1:] + labels[:-1], strict=True):
        table.insert(2, "stability", [stability(base.records, own[name], earlier[name]) for name in table.index])
    table = _summary(pd.concat(tables), schemes)
    best = table.loc[table["role"] == "scheme", "win_rate"].idxmax()
    jobs = [partial(trial.win_rate, table.loc[best, "scheme"]) for trial in trials("confirm")]
    confirmation = _possible("win_rate", mean_estimate(list(run_jobs(jobs, n_jobs, "confirming", progress))))
    if table.loc[best, "verdict"] == "better" and _verdict(confirmation.low, confirmation.high) != "better":
        table.loc[best, "verdict"] = "not confirmed"
    about = (
        f"Policy: {as_policy(policy)}. Data: {base.data}. Seed: {seed}. 95% intervals across {replicates} replicates; "
        f"those of wins are corrected for {len(table)} comparisons."
    )
    return Comparison(table.assign(data=base.data, seed=seed), table.loc[best, "scheme"], confirmation, about)


def _check(base: CaseBase, schemes: Mapping[str, Clustering], options: Mapping[str, Any]) -> None:
    if not isinstance(schemes, Mapping) or not schemes:
        raise ValueError("name at least one scheme, as in {'gmm': GaussianMixture(4)}")
    if taken := set(schemes) & set(CONTROLS):
        raise ValueError(f"{taken.pop()!r} names a control that is always there; call your scheme something else")
    if as_policy(options["policy"]).extra is None:
        raise ValueError(
            f"the policy {options['policy']} uses no clusters; use PVCS, PVCNPS or a Policy with both criteria"
        )
    for scheme in schemes.values():
        CBRAgent(base, clusterer=scheme, **options)
    if base.origin["match"].nunique() < _FEWEST_MATCHES:
        raise ValueError(f"resampling needs a base of at least {_FEWEST_MATCHES} matches")


def _summary(measured: pd.DataFrame, schemes: Mapping[str, Clustering]) -> pd.DataFrame:
    """Bonferroni's correction makes the intervals of a measure of wins hold for all the rows at once."""
    rows, groups = [], measured.groupby("scheme", sort=False)
    for name, values in groups:
        has_own_features = any(scheme.features is not None for scheme in schemes_of(schemes.get(name)).values())
        row = {"scheme": name, "role": "scheme" if name in schemes else "control", "verdict": ""}
        row["features"] = "own" if has_own_features else "paper"
        for measure in values:
            found = mean_estimate(values[measure], ALPHA / (len(groups) if measure in _CORRECTED else 1))
            ends = ("",) if measure in _NO_INTERVAL else ("", "_low", "_high")
            row |= {measure + end: value for end, value in zip(ends, _possible(measure, found), strict=False)}
        rows.append(row | {"verdict": _verdict(row["win_rate_low"], row["win_rate_high"])})
    return pd.DataFrame(rows)


def _possible(measure: str, found: Estimate) -> Estimate:
    """Across few replicates, Student's interval may reach beyond what a share can be."""
    least, most = _RANGES.get(measure, (0, 1))
    return Estimate(*np.clip(found, least, most).tolist())


def _verdict(low: float, high: float) -> str:
    if low == high:  # replicates that agree exactly are too few to show any spread
        return "no difference found"
    return "better" if low > 0.5 else "worse" if high < 0.5 else "no difference found"
