"""Two ready experiments: clustering schemes against the paper's agent, and experts against each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, held_back, one_of, warn_once_each
from truco_lab._util.notes import note
from truco_lab._util.statistics import Estimate, averaged, interval_text
from truco_lab._util.workers import derive, generator, one_thread
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import VOTED, Clustering, by_scenario, fit_schemes, schemes_of, shortest_keys
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.mixed import MixedAgent
from truco_lab.cbr.profile import ROLES
from truco_lab.cbr.retrieval import defaults_and_eligible
from truco_lab.cbr.reuse import POLICIES, Policy, as_policy
from truco_lab.cbr.schemes import Space, as_numbers
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.experiments.duels import MATCH_MEASURES, DuelResult
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.intervals import by_measure
from truco_lab.experiments.rates import PAPER_RATES, WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results
from truco_lab.game.agent import Agent, in_text
from truco_lab.game.words import as_batch
from truco_lab.learning.session import Expert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CONTROLS = {
    "clusterer": ("k-means", "no clusters", "random clusters", "by answer"),
    "index": ("no index", "random clusters"),
}
_FAMILIES = ("envido", "truco", "card")
_SILHOUETTE_CASES = 300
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
    _rival: str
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

        return plot_comparison(self.table, self._rival, self._results.caption if caption else "", ax)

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
    role: str = "clusterer",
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
    any `options`, such as `threshold`. In the `role` "clusterer" its rival is the same agent with the paper's k-means.
    As an "index" its rival is the paper's PVCNPS, which also plays any scenario that a scheme leaves out. The random
    clusters then have the first scheme's sizes.

    It is an `experiment`, with these `replicates`, `seed`, `n_jobs`, `progress` and `cache`. Each
    replicate fits every scheme from two seeds, and each fit plays `matches` on the same deals. The controls and the
    panel get one fit, and 600 of those matches at most.
    """
    setup = _Setup(one_of("role", role, ROLES), options | {"policy": policy})
    trials = setup.trials(base, schemes)
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "strict": True}
    run: Callable[..., Results] = partial(
        experiment, base=base, **size, seed=seed, n_jobs=n_jobs, progress=progress, cache=cache
    )
    with held_back() as cautions:
        whole = Replicate(base, derive(seed, "whole base"), False, matches)
        entries = {name: (trial, setup.labels(trial.agent(whole, whole.seed))) for name, trial in trials.items()}
        results = run(_measures, grid={"scheme": entries}, units={"clusters": "count"})
        wins = results.table.query("measure == 'win_rate'").set_index("scheme")["estimate"]
        best = wins[list(schemes)].idxmax()
        fewer = min(replicates, _CONFIRMING_REPLICATES)
        again = run(_wins, grid={"scheme": {best: trials[best]}}, seed=derive(seed, "confirm"), replicates=fewer)
    warn_once_each(cautions)
    confirmation = Estimate(*again.table.iloc[0][list(Estimate._fields)])
    rival = "PVCNPS" if setup.is_index else "k-means"
    about = (
        f"Each scheme was the {setup.role} of the policy {as_policy(policy)}, and win_rate is against the paper's "
        f"{rival}. The best scheme is {best}. With new seeds and deals, but cases from the same matches, it won "
        f"{interval_text(*confirmation, WIN_RATE)}."
    )
    about = " ".join([about, *(left_to_default(schemes) if setup.is_index else [])])
    protocol = "Each was fitted twice in a replicate. The panel was NPS, the scripted and the random player."
    results = results.described(about, f"{schemes_in_words(schemes)} {protocol}", schemes, _SHOWN)
    table = _table(results, schemes, setup.is_index)
    if table.loc[best, "verdict"] == "higher" and confirmation.low <= 0.5:
        is_best = results.table["scheme"].eq(best) & results.table["measure"].eq("win_rate")
        table.loc[best, "verdict"] = results.table.loc[is_best, "verdict"] = "not confirmed"
    by_family = partial(run, _wins_in_family, grid={"scheme": {n: trials[n] for n in schemes}, "family": _FAMILIES})
    table = table.reset_index().assign(data=base.data, seed=seed)
    return Comparison(table, best, confirmation, results, rival, by_family)


def schemes_in_words(schemes: Mapping[str, Clustering]) -> str:
    return " ".join(f"The scheme {name} was {in_text(scheme)}." for name, scheme in schemes.items())


def _table(results: Results, schemes: Mapping[str, Clustering], is_index: bool) -> pd.DataFrame:
    table = by_measure(results.table, "scheme")
    table = table.drop(columns=[name + end for name in _NO_INTERVAL for end in ("_low", "_high")])
    table.insert(2, "stability", table.pop("stability"))
    used = (schemes_of(schemes.get(name)).values() for name in table.index)
    tests = results.table[results.table["measure"] == "win_rate"].set_index("scheme")
    about = {
        "role": ["scheme" if name in schemes else "control" for name in table.index],
        "verdict": tests["verdict"],
        "features": ["paper" if not is_index and all(s.has_paper_features for s in own) else "own" for own in used],
    }
    return pd.DataFrame(about, table.index).join(table).join(tests[["p", "p_holm"]])


@dataclass(frozen=True, eq=False)
class _Setup:
    """What all the schemes of a comparison share: their `role`, their agents' `options`, and their rival."""

    role: str
    options: Mapping[str, Any]

    @property
    def is_index(self) -> bool:
        return self.role == "index"

    def trials(self, base: CaseBase, schemes: Mapping[str, Clustering]) -> dict[str, "_Trial"]:
        """The schemes, once they are checked, and then the controls."""
        if not isinstance(schemes, Mapping) or not schemes:
            raise ValueError("name at least one scheme, as in {'gmm': GaussianMixture(4)}")
        if taken := set(schemes) & set(_CONTROLS[self.role]):
            raise ValueError(f"{taken.pop()!r} names a control that is always there; call your scheme something else")
        if not self.is_index and as_policy(policy := self.options["policy"]).extra is None:
            raise ValueError(f"the policy {policy} uses no clusters; use PVCS, PVCNPS, two criteria, or role='index'")
        for scheme in schemes.values():
            CBRAgent(base, **{self.role: scheme}, **self.options)
        if base.origin["match"].nunique() < _FEWEST_MATCHES:
            raise ValueError(f"resampling needs a base of at least {_FEWEST_MATCHES} matches")
        of_controls = {"random clusters": next(iter(schemes.values()))} if self.is_index else {}
        return {
            name: _Trial(name, {**schemes, **of_controls}.get(name), self) for name in [*schemes, *_CONTROLS[self.role]]
        }

    def labels(self, agent: CBRAgent) -> np.ndarray:
        return agent.index_clusters if self.is_index else agent.clusters

    def rival(self, rep: Replicate, seed: int | None = None) -> CBRAgent:
        options = {} if self.is_index else self.options
        return rep.reference(**options) if seed is None else rep.agent(**options, seed=seed)

    def rival_against_panel(self, rep: Replicate, matches: int) -> np.ndarray:
        return rep.panel(rep.once(self.rival), matches=matches)["panel_win_rate"]


def completed(agent: CBRAgent, default: Agent) -> Agent:
    """The `default` plays wherever the agent's index has no scheme."""
    indexed = schemes_of(agent.index, is_index=True)
    if agent.index is None or len(indexed) == len(VOTED):
        return agent
    return MixedAgent(default, dict.fromkeys(shortest_keys(indexed), agent))


def left_to_default(indexes: Mapping[str, Clustering]) -> list[str]:
    """A sentence for each index that leaves some scenarios out."""
    left = {name: shortest_keys(VOTED - schemes_of(index, is_index=True).keys()) for name, index in indexes.items()}
    return [f"{name} leaves {', '.join(keys)} to PVCNPS." for name, keys in left.items() if keys]


class _RandomlyIndexed(CBRAgent):
    """A control: a query joins its usual cluster, but the cases are assigned to the clusters at random."""

    @cached_property
    def fitted_index(self) -> ClusterIndex:
        index = super().fitted_index
        index.labels = _shuffled(index.labels, self.base, self.seed)
        return index


def _shuffled(labels: np.ndarray, base: CaseBase, seed: int) -> np.ndarray:
    shuffled, rng = labels.copy(), generator(seed, "random clusters")
    for _, own in by_scenario(base.records):
        shuffled[own] = rng.permutation(shuffled[own])
    return shuffled


@dataclass(frozen=True, eq=False)
class _Trial:
    """A scheme or a control. Its seed differs from its rival's, so the control "k-means" measures the seed alone."""

    name: str
    scheme: Clustering
    setup: _Setup

    def agent(self, rep: Replicate, seed: int | None = None) -> CBRAgent:
        seed = rep.seed if seed is None else seed
        if not self.setup.is_index:
            return rep.agent(clusterer=self._labels(rep, seed), **self.setup.options)
        kind = _RandomlyIndexed if self.name == "random clusters" else CBRAgent
        return kind(rep.base, index=rep.scheme(self.scheme), seed=seed, **self.setup.options)

    def _labels(self, rep: Replicate, seed: int) -> np.ndarray:
        base, similarity = rep.base, self.setup.options.get("similarity", PAPER_SIMILARITY)
        if (given := rep.whole_base.given_clusters(self.scheme)) is not None:
            return given[rep.rows]
        if self.name == "no clusters":
            return np.zeros(len(base), np.int64)
        if self.name == "by answer":
            return base.records["answer"]
        if self.name == "random clusters":
            return _shuffled(base.paper_clusters(seed), base, seed)
        if self.name == "k-means":
            return base.paper_clusters(seed)
        labels, notes = fit_schemes(base, schemes_of(rep.scheme(self.scheme)), seed, similarity, name=self.name)
        note("fallbacks", *(f"{self.name}: {sentence}" for sentence in notes))
        return labels

    def player(self, rep: Replicate, agent: CBRAgent) -> Agent:
        return completed(agent, rep.once(self.setup.rival)) if self.scheme is not None else agent

    def is_clustered(self, cases: np.ndarray) -> np.ndarray:
        """An index may leave scenarios alone, and those say nothing of its shape."""
        return np.isin(cases["scenario"], list(schemes_of(self.scheme, self.setup.is_index)))

    def duels(self, rep: Replicate, agent: CBRAgent) -> list[DuelResult]:
        """The seed of the clustering causes much of the noise, so a scheme plays with two seeds."""
        if self.name in _CONTROLS[self.setup.role]:
            return [rep.duel(self.player(rep, agent), rep.once(self.setup.rival), min(rep.matches, _SIDE_MATCHES))]
        refitted = self.agent(rep, derive(rep.seed, "refit"))
        first = rep.duel(self.player(rep, agent), rep.once(self.setup.rival))
        return [first, rep.duel(self.player(rep, refitted), rep.once(self.setup.rival, rep.seed))]


def _wins(rep: Replicate, scheme: _Trial) -> dict[str, np.ndarray]:
    return averaged({"win_rate": duel.pair_wins()} for duel in scheme.duels(rep, scheme.agent(rep)))


def _wins_in_family(rep: Replicate, scheme: _Trial, family: str) -> dict[str, np.ndarray]:
    rival = rep.once(scheme.setup.rival)
    mixed = MixedAgent(rival, {family: scheme.player(rep, rep.once(scheme.agent))})
    return {"win_rate": rep.duel(mixed, rival).pair_wins()}


def _measures(rep: Replicate, scheme: tuple[_Trial, np.ndarray]) -> dict[str, Any]:
    """The trial comes with its clusters of the whole base, from a seed of their own."""
    (trial, whole_labels), few = scheme, min(rep.matches, _SIDE_MATCHES)
    agent, setup = trial.agent(rep), trial.setup
    played = averaged(duel.pair_measures()[0] for duel in trial.duels(rep, agent))
    player, labels = trial.player(rep, agent), setup.labels(agent)
    panel = rep.panel(player, matches=few)["panel_win_rate"]
    measures = _shape(rep, trial, agent) | dict.fromkeys(("stability", "differs", "agreement"), np.nan)
    if rep.is_bootstrap:
        measures |= _on_held_out(rep, player, rep.once(setup.rival))
    if rep.is_bootstrap and rep.number < _SHAPE_REPLICATES:
        own = trial.is_clustered(rep.base.records)
        measures["stability"] = _stability(rep.base.records[own], labels[own], whole_labels[rep.rows[own]])
    return {
        **measures,
        **{name: played[name] for name in MATCH_MEASURES},
        "panel_win_rate": panel,
        "panel_gain": panel - rep.once(setup.rival_against_panel, few),
        **{name: played[name] for name in PAPER_RATES},
    }


def _shape(rep: Replicate, trial: _Trial, agent: CBRAgent) -> dict[str, float]:
    from sklearn.metrics import silhouette_score

    cases, rng = rep.base.records_for(agent.similarity), generator(rep.seed, "silhouette")
    labels, is_index = trial.setup.labels(agent), trial.setup.is_index

    def silhouette(scenario: int, own: np.ndarray) -> float:
        sample = rng.permutation(len(own))[:_SILHOUETTE_CASES]
        if not 1 < len(set(labels[own[sample]])) < len(sample):
            return np.nan
        space = Space(schemes_of(trial.scheme)[scenario], scenario, agent.similarity, is_index)
        points = as_numbers(space.fit(cases[own]))[sample]
        if space.is_square and not points[np.arange(len(sample)), sample].any():  # distances
            return silhouette_score(points[:, sample], labels[own[sample]], metric="precomputed")
        return silhouette_score(points, labels[own[sample]])

    def purity(_: int, own: np.ndarray) -> float:
        counts = np.zeros((labels[own].max() + 1, cases["answer"][own].max() + 1))
        np.add.at(counts, (labels[own], cases["answer"][own]), 1)
        return counts.max(axis=1).sum() / len(own)

    counts = [len(set(labels[own])) for _, own in by_scenario(cases) if trial.is_clustered(cases[own[:1]])[0]]
    is_measured = not rep.is_bootstrap and rep.number < _SHAPE_REPLICATES  # it is slow, and gets no interval
    with one_thread():
        return {
            "clusters": float(np.mean(counts or 1)),
            "silhouette": over_scenarios(cases, silhouette) if is_measured else np.nan,
            "purity": over_scenarios(cases, purity),
        }


def _on_held_out(rep: Replicate, agent: Agent, reference: CBRAgent) -> dict[str, float]:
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
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
) -> pd.DataFrame:
    """A row for each of the named `experts`: ACTIVE's `win_rate` against BASELINE, and its `gain` on the first's.

    BASELINE is `base`, and the four policies are pooled. It is an `experiment`, with these `replicates`,
    `seed`, `n_jobs`, `progress` and `cache`. Each replicate learns for `learning_matches` and plays `matches` a policy.
    """
    if not isinstance(experts, Mapping) or not experts:
        raise ValueError("name at least one expert, as in {'scripted': ScriptedAgent()}")
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "strict": True}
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
