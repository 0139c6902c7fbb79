"""Schemes in the paper's role, where they group the retrieved cases: each against the paper's k-means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, held_back, warn_once_each
from truco_lab._util.notes import note
from truco_lab._util.statistics import Estimate, averaged, interval_text
from truco_lab._util.workers import derive, generator
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, by_scenario, fit_schemes, given_clusters, paper_clusters, schemes_of
from truco_lab.cbr.mixed import MixedAgent
from truco_lab.cbr.retrieval import defaults_and_eligible
from truco_lab.cbr.reuse import Policy, as_policy
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.experiments.duels import MATCH_MEASURES, DuelResult
from truco_lab.experiments.experiment import experiment, labelled
from truco_lab.experiments.intervals import by_measure
from truco_lab.experiments.rates import PAPER_RATES, WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results
from truco_lab.game.agent import Agent
from truco_lab.game.words import as_batch
from truco_lab.ranking.entries import require_named, schemes_in_words
from truco_lab.ranking.shapes import cluster_count, purity, silhouette, stability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FAMILIES = ("envido", "truco", "card")
_NO_INTERVAL = ("clusters", "silhouette", "stability")
_SHOWN = ("win_rate", "panel_win_rate")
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
    _results: Results
    _by_family: Callable[[], Results]

    @property
    def power(self) -> pd.DataFrame:
        """For each scheme's win rate, as in an experiment's results."""
        schemes, power = self.table["scheme"][self.table["role"] == "scheme"], self._results.power
        return power[(power["measure"] == "win_rate") & power["scheme"].isin(schemes)].reset_index(drop=True)

    def by_family(self) -> Results:
        """One more experiment: each scheme plays only the envido, the truco or the cards, and its rival the rest."""
        return self._by_family()

    def plot(self, *, caption: bool = True, ax: Any = None) -> "Figure":
        """Three panels, on the axes `ax` or on new ones."""
        from truco_lab.ui.plots import plot_comparison

        return plot_comparison(self.table, self._results.caption if caption else "", ax)

    def to_latex(self, *measures: str, **options: Any) -> str:
        """As in an experiment's results, by default with the wins against the rival and the panel."""
        return self._results.to_latex(*measures, **options)

    def methods(self) -> str:
        """A paragraph for a paper."""
        return self._results.methods()

    def _repr_html_(self) -> str:
        return self._results._repr_html_()

    def __repr__(self) -> str:
        return repr(self._results)


def compare_clusterings(
    base: CaseBase,
    schemes: Mapping[str, Clustering],
    policy: str | Policy = "PVCNPS",
    *,
    replicates: int = 16,
    matches: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Play each of the named `schemes` against the paper's agent and a fixed panel, beside controls.

    A scheme is a clusterer, a `Scheme`, or a dict of either by scenario. Its agent has this `base` and `policy`, and
    any `options`, such as `threshold`. Its rival is the same agent with the paper's k-means. To compare schemes as
    indexes, use `leaderboard`.

    It is an `experiment`, with these `replicates`, `seed`, `n_jobs`, `progress` and `cache`. Each
    replicate fits every scheme from two seeds, and each fit plays `matches` on the same deals. The controls and the
    panel get one fit, and 600 of those matches at most. The controls are the paper's k-means with another seed, no
    clusters, random clusters, and one cluster for each answer.

    Returns
    -------
    Comparison
        It has `table`, `plot()`, `to_latex()`, `methods()`, `power`, `best`, `confirmation` and `by_family()`. Each
        rate of the table has a population interval, in columns that end in `_low` and `_high`.

        - `win_rate`, `verdict`: against the rival, with Holm's correction for the number of schemes. The best scheme
          is "not confirmed" if it does not win again with new seeds and deals, in at most 8 half-samples.
        - `panel_win_rate`, `panel_gain`: against the panel, and that minus the rival's result.
        - `differs`, `agreement`: the share of held-out decisions, but for routine ones, in which the answer differs
          from the rival's, and the share in which it equals the recorded answer.
        - `clusters`, `purity`: their mean number in a scenario, and the share of cases that have their cluster's most
          frequent answer.
        - `silhouette`: how compact the clusters are. Compare it only between schemes with the same `features`.
        - `stability`: the adjusted Rand index between the clusters of a half-sample and those of the whole base.
        - `deceptiveness`, `aggressiveness`, `bluff_success`, `hands_per_match`, `falta_share`: against the rival.
    """
    rival = _Rival(options | {"policy": policy})
    _check(base, schemes, rival.options)
    schemes = labelled(schemes.items(), "schemes")
    trials = {name: _Trial(name, rival, scheme) for name, scheme in schemes.items()}
    trials |= {name: _Trial(name, rival, control=control) for name, control in _CONTROLS.items()}
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "strict": True}
    run: Callable[..., Results] = partial(
        experiment, base=base, **size, seed=seed, n_jobs=n_jobs, progress=progress and "comparison", cache=cache
    )
    with held_back() as cautions:
        whole = Replicate(base, derive(seed, "whole base"), False, matches)
        entries = {name: (trial, trial.agent(whole).clusters) for name, trial in trials.items()}
        results = run(_measures, grid={"scheme": entries}, units={"clusters": "number"})
        wins = results.table.query("measure == 'win_rate'").set_index("scheme")["estimate"]
        best = wins[list(schemes)].idxmax()
        fewer = min(replicates, _CONFIRMING_REPLICATES)
        again = run(_wins, grid={"scheme": {best: trials[best]}}, seed=derive(seed, "confirm"), replicates=fewer)
    warn_once_each(cautions)
    confirmation = Estimate(*again.table.iloc[0][list(Estimate._fields)])
    led = f"Apart from the controls, {best} won most. " if len(schemes) > 1 else ""
    about = (
        f"Each scheme was the clusterer of the policy {as_policy(policy)}, and win_rate is against the rival: "
        f"{as_policy(policy)} too, with the paper's k-means. {led}"
        f"With new seeds and deals, but cases from the same matches, {best} won "
        f"{interval_text(*confirmation, WIN_RATE)}."
    )
    protocol = f"The agents were {CBRAgent(base, **rival.options).description}. " if options else ""
    protocol += "Each scheme was fitted twice in a replicate. The panel was NPS, the scripted and the random player."
    results = results.described(about, f"{schemes_in_words(schemes)} {protocol}", schemes, _SHOWN)
    table = _table(results, schemes)
    if table.loc[best, "verdict"] == "higher" and confirmation.low <= 0.5:
        is_best = results.table["scheme"].eq(best) & results.table["measure"].eq("win_rate")
        table.loc[best, "verdict"] = results.table.loc[is_best, "verdict"] = "not confirmed"
    by_family = partial(run, _wins_in_family, grid={"scheme": {n: trials[n] for n in schemes}, "family": _FAMILIES})
    table = table.reset_index().assign(data=base.data, seed=seed)
    return Comparison(table, best, confirmation, results, by_family)


def _table(results: Results, schemes: Mapping[str, Clustering]) -> pd.DataFrame:
    table = by_measure(results.table, "scheme")
    table = table.drop(columns=[name + end for name in _NO_INTERVAL for end in ("_low", "_high")])
    table.insert(2, "stability", table.pop("stability"))
    used = (schemes_of(schemes.get(name)).values() for name in table.index)
    tests = results.table[results.table["measure"] == "win_rate"].set_index("scheme")
    about = {
        "role": ["scheme" if name in schemes else "control" for name in table.index],
        "verdict": tests["verdict"],
        "features": ["paper" if all(scheme.has_paper_features for scheme in own) else "own" for own in used],
    }
    return pd.DataFrame(about, table.index).join(table).join(tests[["p", "p_holm"]])


def _check(base: CaseBase, schemes: Mapping[str, Clustering], options: Mapping[str, Any]) -> None:
    require_named(schemes)
    if taken := set(schemes) & set(_CONTROLS):
        raise ValueError(f"{taken.pop()!r} names a control that is always there; call your scheme something else")
    if as_policy(policy := options["policy"]).extra is None:
        raise ValueError(
            f"the policy {policy} uses no clusters; use PVCS, PVCNPS or two criteria. For an index, use leaderboard"
        )
    for scheme in schemes.values():
        CBRAgent(base, clusterer=scheme, **options)
    if base.origin["match"].nunique() < _FEWEST_MATCHES:
        raise ValueError(f"resampling needs a base of at least {_FEWEST_MATCHES} matches")


@dataclass(frozen=True, eq=False)
class _Rival:
    """The agent with the paper's k-means. All the agents of a comparison have its `options`."""

    options: Mapping[str, Any]

    def __call__(self, rep: Replicate, seed: int | None = None) -> CBRAgent:
        return rep.reference(**self.options) if seed is None else rep.agent(**self.options, seed=seed)

    def against_panel(self, rep: Replicate, matches: int) -> np.ndarray:
        return rep.panel(rep.once(self), matches=matches)["panel_win_rate"]


def _no_clusters(base: CaseBase, seed: int) -> np.ndarray:
    return np.zeros(len(base), np.int64)


def _random_clusters(base: CaseBase, seed: int) -> np.ndarray:
    labels = paper_clusters(base, seed).copy()
    rng = generator(seed, "random clusters")
    for _, own in by_scenario(base.records):
        labels[own] = rng.permutation(labels[own])
    return labels


def _by_answer(base: CaseBase, seed: int) -> np.ndarray:
    return base.records["answer"]


_CONTROLS = {
    "k-means": paper_clusters,
    "no clusters": _no_clusters,
    "random clusters": _random_clusters,
    "by answer": _by_answer,
}


@dataclass(frozen=True, eq=False)
class _Trial:
    """A `scheme` or a `control`. Its seed is not its rival's, so the control "k-means" measures the seed alone."""

    name: str
    rival: _Rival
    scheme: Clustering = None
    control: Callable[[CaseBase, int], np.ndarray] | None = None

    def agent(self, rep: Replicate, seed: int | None = None) -> CBRAgent:
        return rep.agent(clusterer=self._labels(rep, rep.seed if seed is None else seed), **self.rival.options)

    def _labels(self, rep: Replicate, seed: int) -> np.ndarray:
        if self.control:
            return self.control(rep.base, seed)
        if (given := given_clusters(rep.whole_base, self.scheme)) is not None:
            return given[rep.rows]
        similarity = self.rival.options.get("similarity", PAPER_SIMILARITY)
        labels, notes = fit_schemes(rep.base, schemes_of(rep.scheme(self.scheme)), seed, similarity, name=self.name)
        note("fallbacks", *notes)
        return labels

    def duels(self, rep: Replicate, agent: CBRAgent) -> list[DuelResult]:
        """The seed of the clustering causes much of the noise, so a scheme plays with two seeds."""
        if self.control:
            return [rep.duel(agent, rep.once(self.rival), min(rep.matches, _SIDE_MATCHES))]
        refitted = self.agent(rep, derive(rep.seed, "refit"))
        return [rep.duel(agent, rep.once(self.rival)), rep.duel(refitted, rep.once(self.rival, rep.seed))]


def _wins(rep: Replicate, scheme: _Trial) -> dict[str, np.ndarray]:
    return averaged({"win_rate": duel.pair_wins()} for duel in scheme.duels(rep, scheme.agent(rep)))


def _wins_in_family(rep: Replicate, scheme: _Trial, family: str) -> dict[str, np.ndarray]:
    rival = rep.once(scheme.rival)
    return {"win_rate": rep.duel(MixedAgent(rival, {family: rep.once(scheme.agent)}), rival).pair_wins()}


def _measures(rep: Replicate, scheme: tuple[_Trial, np.ndarray]) -> dict[str, Any]:
    """The trial comes with its clusters of the whole base, from a seed of their own."""
    trial, whole_labels = scheme
    few = min(rep.matches, _SIDE_MATCHES)
    agent = trial.agent(rep)
    played = averaged(duel.pair_measures()[0] for duel in trial.duels(rep, agent))
    panel = rep.panel(agent, matches=few)["panel_win_rate"]
    measures = {"clusters": cluster_count(agent), "silhouette": np.nan, "purity": purity(agent)}
    measures |= dict.fromkeys(("stability", "differs", "agreement"), np.nan)
    if rep.is_half_sample:
        measures |= _on_held_out(rep, agent, rep.once(trial.rival))
    if rep.number < _SHAPE_REPLICATES and rep.is_half_sample:  # these two are slow, and get no interval
        measures["stability"] = stability(agent, whole_labels[rep.rows])
    elif rep.number < _SHAPE_REPLICATES:
        measures["silhouette"] = silhouette(agent, trial.scheme)
    return {
        **measures,
        **{name: played[name] for name in MATCH_MEASURES},
        "panel_win_rate": panel,
        "panel_gain": panel - rep.once(trial.rival.against_panel, few),
        **{name: played[name] for name in PAPER_RATES},
    }


def _on_held_out(rep: Replicate, agent: Agent, reference: CBRAgent) -> dict[str, float]:
    views = as_batch(rep.held_out, agent.uses_counters)
    given = rep.held_out.records["answer"]
    rows = np.flatnonzero(defaults_and_eligible(as_batch(views))[1])
    if not len(rows):
        return {}
    own, other = (player.answer(views.take(rows), generator(rep.seed)) for player in (agent, reference))
    return {"differs": np.mean(own != other), "agreement": np.mean(own == given[rows])}
