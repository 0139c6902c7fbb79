"""Two ready experiments: clustering schemes against the paper's k-means, and experts against each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, held_back, warn_once_each
from truco_lab._util.statistics import ALPHA, Estimate, averaged
from truco_lab._util.workers import derive, generator, one_thread
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import (
    Clustering,
    by_scenario,
    cluster_cases,
    feature_points,
    given_labels,
    has_paper_features,
)
from truco_lab.cbr.retrieval import defaults_and_eligible
from truco_lab.cbr.reuse import POLICIES, Policy, as_policy
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.experiments.duels import MATCH_MEASURES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.intervals import by_measure
from truco_lab.experiments.rates import PAPER_RATES, WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results, power_words
from truco_lab.game.agent import Agent
from truco_lab.game.words import as_batch
from truco_lab.learning.session import Expert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONTROLS = ("k-means", "no clusters", "random clusters", "by answer")
_SILHOUETTE_CASES = 300
_CORRECTED = ("win_rate", "panel_win_rate", "panel_gain")
_NO_INTERVAL = ("clusters", "silhouette", "stability")
_FEWEST_MATCHES = 10
_SIDE_MATCHES = 600  # the most that a control plays, and anyone against the panel
_SHAPE_REPLICATES = 4
_CONFIRMING_REPLICATES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row per scheme and control. `confirmation` is the `best` scheme's win rate on new seeds."""

    table: pd.DataFrame
    best: str
    confirmation: Estimate
    about: str
    power: pd.DataFrame
    """For each scheme's win rate, as in an experiment's results."""
    _methods: Callable[[], str]

    def methods(self) -> str:
        """A paragraph for a paper."""
        return self._methods()

    def plot(self) -> "Figure":
        from truco_lab.ui.style import PALETTE, caption, dots, even_line, finish, new_figure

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
            f"but cases from the same matches, it won {rate:.1%} against k-means ({low:.1%} to {high:.1%}). "
            f"{power_words(self.power, WIN_RATE)}"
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
    replicates: int = 16,
    matches: int = 2000,
    resampling: str = "halves",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Play each of the named `schemes` against the paper's k-means and a fixed panel, beside four controls.

    A scheme is a clusterer, a `Scheme`, or a dict of either by scenario. Every agent has this `base` and `policy`, and
    any `options`, such as `min_cases`. It is an `experiment`, with these `replicates`, `resampling`, `seed`, `n_jobs`,
    `progress` and `cache`. Each replicate fits every scheme from two seeds, and each fit plays `matches` on the same
    deals. The controls and the panel get one fit, and 600 of those matches at most.
    """
    options["policy"] = policy
    _check(base, schemes, options)
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "resampling": resampling, "strict": True}
    size |= {"n_jobs": n_jobs, "progress": progress, "cache": cache}
    with held_back() as cautions:
        setup = _Setup(options)
        trials = {name: _Trial(name, schemes.get(name), setup) for name in [*schemes, *CONTROLS]}
        whole = Replicate(base, derive(seed, "whole base"), False, matches)
        entries = {name: (trial, trial.labels(whole, whole.seed)) for name, trial in trials.items()}
        results = experiment(_measures, base, {"scheme": entries}, seed=seed, **size)
        table = _table(results, schemes)
        best = table.loc[list(schemes), "win_rate"].idxmax()
        size["replicates"] = min(replicates, _CONFIRMING_REPLICATES)
        again = experiment(_wins, base, {"scheme": {best: trials[best]}}, seed=derive(seed, "confirm"), **size)
    warn_once_each(cautions)
    confirmation = Estimate(*again.table.iloc[0][list(Estimate._fields)])
    if table.loc[best, "verdict"] == "better" and confirmation.low <= 0.5:
        table.loc[best, "verdict"] = "not confirmed"
    correction = "The intervals are not corrected, since there is one scheme."
    if len(schemes) > 1:
        correction = (
            f"The schemes' intervals of wins are corrected for {len(schemes)} comparisons, by Bonferroni's rule."
        )
    power = results.power_at(ALPHA / len(schemes)).query("measure == 'win_rate' and scheme not in @CONTROLS")
    return Comparison(
        table.reset_index().assign(data=base.data, seed=seed),
        best,
        confirmation,
        f"Policy: {as_policy(policy)}. {results.caption} {correction}",
        power.reset_index(drop=True),
        partial(
            results.methods_with,
            f"In each replicate, two fits of each scheme played the paper's k-means, all as {as_policy(policy)}. "
            + correction,
        ),
    )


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
    """Bonferroni's correction makes the intervals of a measure of wins hold for all the user's schemes at once."""
    table = by_measure(results.table, "scheme")
    corrected = by_measure(results.at_level(ALPHA / len(schemes)), "scheme").loc[list(schemes)]
    table.update(corrected[[name + end for name in _CORRECTED for end in ("_low", "_high")]])
    table = table.drop(columns=[name + end for name in _NO_INTERVAL for end in ("_low", "_high")])
    table.insert(2, "stability", table.pop("stability"))
    about = {
        "role": ["scheme" if name in schemes else "control" for name in table.index],
        "verdict": list(map(_verdict, table["win_rate_low"], table["win_rate_high"])),
        "features": ["paper" if has_paper_features(schemes.get(name)) else "own" for name in table.index],
    }
    return pd.DataFrame(about, table.index).join(table)


def _verdict(low: float, high: float) -> str:
    return "better" if low > 0.5 else "worse" if high < 0.5 else "no difference found"


@dataclass(frozen=True, eq=False)
class _Setup:
    """The `options` of every agent in a comparison, and what its schemes share in each replicate."""

    options: Mapping[str, Any]

    def reference(self, rep: Replicate) -> CBRAgent:
        return rep.reference(**self.options)

    def reference_against_panel(self, rep: Replicate, matches: int) -> np.ndarray:
        return rep.panel(rep.once(self.reference), matches=matches)["panel_win_rate"]


@dataclass(frozen=True, eq=False)
class _Trial:
    """A scheme or a control. It has the replicate's seed and the reference another: "k-means" shows that effect."""

    name: str
    scheme: Clustering
    setup: _Setup

    @property
    def similarity(self) -> Similarity:
        return self.setup.options.get("similarity", PAPER_SIMILARITY)

    def labels(self, rep: Replicate, seed: int) -> np.ndarray:
        base, cases = rep.base, rep.base.records_for(self.similarity)
        if (given := given_labels(self.scheme, len(rep.whole_base))) is not None:
            return given[rep.drawn_rows(rep.whole_base.origin["match"])]
        if self.name == "no clusters":
            return np.zeros(len(cases), np.int64)
        if self.name == "by answer":
            return cases["answer"].astype(np.int64)
        if self.name == "random clusters":
            shuffled, rng = base.paper_clusters(seed).copy(), generator(seed, self.name)
            for _, own in by_scenario(cases):
                shuffled[own] = rng.permutation(shuffled[own])
            return shuffled
        if self.name == "k-means":
            return base.paper_clusters(seed)
        return cluster_cases(cases, self.scheme, seed, self.similarity, self.name)

    def agents(self, rep: Replicate) -> tuple[CBRAgent, CBRAgent]:
        """Its own, and the reference."""
        return rep.agent(clusterer=self.labels(rep, rep.seed), **self.setup.options), rep.once(self.setup.reference)

    def played(self, rep: Replicate, agent: CBRAgent, reference: CBRAgent) -> dict[str, np.ndarray]:
        """The measures of `agent`. Much of their noise is the luck of clustering, so a scheme plays on two seeds."""
        if self.name in CONTROLS:
            return rep.duel(agent, reference, min(rep.matches, _SIDE_MATCHES)).pair_measures()[0]
        refitted = replace(agent, clusterer=self.labels(rep, derive(rep.seed, "refit")))
        duels = rep.duel(agent, reference), rep.duel(refitted, rep.agent(**self.setup.options))
        return averaged(duel.pair_measures()[0] for duel in duels)


def _wins(rep: Replicate, scheme: _Trial) -> dict[str, np.ndarray]:
    return {"win_rate": scheme.played(rep, *scheme.agents(rep))["win_rate"]}


def _measures(rep: Replicate, scheme: tuple[_Trial, np.ndarray]) -> dict[str, Any]:
    """The trial comes with its clusters of the whole base, from a seed of their own."""
    (trial, whole_labels), few = scheme, min(rep.matches, _SIDE_MATCHES)
    agent, reference = trial.agents(rep)
    played = trial.played(rep, agent, reference)
    panel = rep.panel(agent, matches=few)["panel_win_rate"]
    measures = _shape(rep, trial, agent.clusters) | dict.fromkeys(("stability", "differs", "agreement"), np.nan)
    if rep.is_bootstrap:
        measures |= _on_held_out(rep, agent, reference)
    if rep.is_bootstrap and rep.number < _SHAPE_REPLICATES:
        drawn, once = np.unique(rep.drawn_rows(rep.whole_base.origin["match"]), return_index=True)
        measures["stability"] = _stability(rep.base.records[once], agent.clusters[once], whole_labels[drawn])
    return {
        **measures,
        **{name: played[name] for name in MATCH_MEASURES},
        "panel_win_rate": panel,
        "panel_gain": panel - rep.once(trial.setup.reference_against_panel, few),
        **{name: played[name] for name in PAPER_RATES},
    }


def _shape(rep: Replicate, trial: _Trial, labels: np.ndarray) -> dict[str, float]:
    from sklearn.metrics import silhouette_score

    cases, rng = rep.base.records_for(trial.similarity), generator(rep.seed, "silhouette")

    def silhouette(scenario: int, own: np.ndarray) -> float:
        sample = rng.permutation(len(own))[:_SILHOUETTE_CASES]
        if not 1 < len(set(labels[own[sample]])) < len(sample):
            return np.nan
        points = feature_points(cases[own], scenario, trial.scheme, trial.similarity)[sample]
        if points.shape[1] == len(own) > 2 and not points[np.arange(len(sample)), sample].any():  # distances
            return silhouette_score(points[:, sample], labels[own[sample]], metric="precomputed")
        return silhouette_score(points, labels[own[sample]])

    def purity(_: int, own: np.ndarray) -> float:
        counts = np.zeros((labels[own].max() + 1, cases["answer"][own].max() + 1))
        np.add.at(counts, (labels[own], cases["answer"][own]), 1)
        return counts.max(axis=1).sum() / len(own)

    clusters = float(np.mean([len(set(labels[own])) for _, own in by_scenario(cases)]))
    is_measured = not rep.is_bootstrap and rep.number < _SHAPE_REPLICATES  # it is slow, and gets no interval
    with one_thread():
        return {
            "clusters": clusters,
            "silhouette": over_scenarios(cases, silhouette) if is_measured else np.nan,
            "purity": over_scenarios(cases, purity),
        }


def _on_held_out(rep: Replicate, agent: CBRAgent, reference: CBRAgent) -> dict[str, float]:
    views, given = as_batch(rep.held_out, agent.uses_counters), rep.held_out.records["answer"]
    rows = np.flatnonzero(defaults_and_eligible(as_batch(views))[1])
    if not len(rows):
        return {}
    own, other = (player.answer(views.take(rows), generator(rep.seed)) for player in (agent, reference))
    return {"differs": np.mean(own != other), "agreement": np.mean(own == given[rows])}


def over_scenarios(cases: np.ndarray, score: Callable[[int, np.ndarray], float]) -> float:
    """The mean of a score over the scenarios that have one, weighted by their cases."""
    scores, sizes = (
        np.array([(score(scenario, own), len(own)) for scenario, own in by_scenario(cases)]).reshape(-1, 2).T
    )
    known = ~np.isnan(scores)
    return float(np.average(scores[known], weights=sizes[known])) if known.any() else np.nan


def _stability(cases: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    from sklearn.metrics import adjusted_rand_score

    return over_scenarios(cases, lambda _, own: adjusted_rand_score(first[own], second[own]))


def compare_experts(
    base: CaseBase,
    experts: Mapping[str, Expert],
    *,
    replicates: int = 8,
    matches: int = 1000,
    learning_matches: int = 148,
    resampling: str = "halves",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
) -> pd.DataFrame:
    """A row for each of the named `experts`: ACTIVE's `win_rate` against BASELINE, and its `gain` on the first's.

    BASELINE is `base`, and the four policies are pooled. It is an `experiment`, with these `replicates`, `resampling`,
    `seed`, `n_jobs`, `progress` and `cache`. Each replicate learns for `learning_matches` and plays `matches` a policy.
    """
    if not isinstance(experts, Mapping) or not experts:
        raise ValueError("name at least one expert, as in {'scripted': ScriptedAgent()}")
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "resampling": resampling, "strict": True}
    size |= {"n_jobs": n_jobs, "progress": progress, "cache": cache}
    results = experiment(partial(_taught, learning_matches), base, {"expert": experts}, seed=seed, **size)
    table = by_measure(results.table, "expert").rename(columns={"win_rate_low": "low", "win_rate_high": "high"})
    gains = pd.DataFrame(0.0, table.index, ["gain", "gain_low", "gain_high"])
    if len(experts) > 1:
        found = by_measure(results.differences().table, "expert")
        gains.iloc[1:] = found[["win_rate", "win_rate_low", "win_rate_high"]]
    return pd.concat([table.iloc[:, :3], gains, table.iloc[:, 3:]], axis="columns").assign(data=base.data, seed=seed)


def _taught(learning_matches: int, rep: Replicate, expert: Expert) -> dict[str, object]:
    run = rep.learn(rep.resample(expert) if isinstance(expert, Agent) else expert, learning_matches)
    active = rep.base + run.learned
    duels = [rep.duel(rep.agent(policy, active), rep.reference(policy)) for policy in POLICIES]
    return {**averaged(duel.pair_results() for duel in duels), "learner_wins": run.win_rate}
