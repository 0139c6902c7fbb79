"""Compare clustering schemes with the paper's k-means, without inviting false wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from truco_lab._util.cautions import held_back, warn_once_each
from truco_lab._util.seeds import derive
from truco_lab._util.statistics import ALPHA, Estimate
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, has_paper_features
from truco_lab.cbr.reuse import Policy, as_policy
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results
from truco_lab.experiments.schemes import CONTROLS, Trial
from truco_lab.experiments.summary import by_measure
from truco_lab.ui.style import PALETTE, caption, dots, even_line, finish, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CORRECTED = ("win_rate", "panel_win_rate", "panel_gain")
_NO_INTERVAL = ("clusters", "silhouette", "stability")
_FEWEST_MATCHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row per scheme and control. `confirmation` is the `best` scheme's win rate on new seeds."""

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
            f"The best scheme is {self.best}: {self._headline().loc[self.best, 'verdict']}. With new seeds and deals, "
            f"but cases from the same matches, it won {rate:.1%} against k-means ({low:.1%} to {high:.1%})."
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
    """Play each of the named `schemes` against the paper's k-means and a fixed panel, beside four controls.

    A scheme is a clusterer, a `Scheme`, or a dict of either by scenario. Every agent has this `base` and `policy`, and
    any `options`, such as `min_cases`. It is an `experiment`: each of the bootstrap `replicates` refits every scheme
    and plays `matches` on the same deals. `seed` decides the deals and all other chance, `n_jobs` is the number of
    workers, and `progress` shows a bar.
    """
    options["policy"] = policy
    _check(base, schemes, options)
    trial, names = Trial(schemes, options), [*schemes, *CONTROLS]
    run = partial(experiment, replicates=replicates, matches=matches, n_jobs=n_jobs, progress=progress, strict=True)
    with held_back() as cautions:
        whole = Replicate(base, derive(seed, "whole base"), False, matches)
        measure = partial(trial.measure, {name: trial.labels(name, whole) for name in names})
        results = run(measure, base, {"scheme": names}, seed=seed)
        table = _table(results, schemes)
        best = table.loc[list(schemes), "win_rate"].idxmax()
        again = run(trial.wins, base, {"scheme": [best]}, seed=derive(seed, "confirm"))
    warn_once_each(cautions)
    confirmation = Estimate(*again.table.iloc[0][list(Estimate._fields)])
    if table.loc[best, "verdict"] == "better" and confirmation.low <= 0.5:
        table.loc[best, "verdict"] = "not confirmed"
    about = f"Policy: {as_policy(policy)}. {results.caption} Those of wins are corrected for {len(table)} comparisons."
    return Comparison(table.reset_index().assign(data=base.data, seed=seed), best, confirmation, about)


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


def _table(results: Results, schemes: Mapping[str, Clustering]) -> pd.DataFrame:
    """Bonferroni's correction makes the intervals of a measure of wins hold for all the rows at once."""
    table = by_measure(results.table, "scheme")
    corrected = by_measure(results.at_level(ALPHA / len(table)), "scheme")
    for end in ("_low", "_high"):
        table = table.assign(**{name + end: corrected[name + end] for name in _CORRECTED})
        table = table.drop(columns=[name + end for name in _NO_INTERVAL])
    table.insert(2, "stability", table.pop("stability"))
    about = {
        "role": ["scheme" if name in schemes else "control" for name in table.index],
        "verdict": list(map(_verdict, table["win_rate_low"], table["win_rate_high"])),
        "features": ["paper" if has_paper_features(schemes.get(name)) else "own" for name in table.index],
    }
    return pd.DataFrame(about, table.index).join(table)


def _verdict(low: float, high: float) -> str:
    return "better" if low > 0.5 else "worse" if high < 0.5 else "no difference found"
