"""The whole paper: its experiments, summed up as tables, figures and verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from truco_lab._util.checks import look_up, require_count, require_type
from truco_lab._util.statistics import holm
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duel_results import MATCH_MEASURES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.units import Unit, unit_of
from truco_lab.io.files import PathLike
from truco_lab.paper import claims, figures
from truco_lab.paper.arms import SENSITIVITY, arm_points, arms
from truco_lab.paper.claims import CLAIMS, DESCRIPTIVE, NO_EXPERT
from truco_lab.paper.data import Dataset
from truco_lab.paper.experiments import paper_experiments
from truco_lab.paper.readings import file_contrasts, published_curves
from truco_lab.paper.sources import Sources
from truco_lab.ui.estimates import BOTH_INTERVALS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUICK_RUN = "A quick run, too small to conclude from."
_SIZES = {"replicates": (16, 2), "matches": (1000, 20), "learning_matches": (148, 12)}  # in full, and quick
_LABELS = ["experiment", "expert", "name", "policy", "measure"]
_TESTS = ["p", "data_p", "effect_size"]
_OF_ALL_KINDS = {name: f"all_{name}" for name in ("per_opportunity", "successes_per_match", "points_per_bluff")}


@dataclass(frozen=True, eq=False)
class Study:
    """The paper's experiments on the `data` that `load_data` gives. Nothing is played until a result is asked for.

    A size left at None is the full one, or a small one with `quick`: 16 bootstrap `replicates` (and half as many on the
    data as they are), 1,000 `matches` a pairing in each, and 148 `learning_matches`. The arms of a quick study have
    only the two policies without clusters. Finished replicates are kept in the folder `cache`, if given. `seed` decides
    the deals and all other chance, `n_jobs` is the number of workers, and `progress` shows a bar.
    """

    data: Dataset
    _: KW_ONLY
    seed: int = 0
    quick: bool = False
    replicates: int | None = None
    matches: int | None = None
    learning_matches: int | None = None
    cache: PathLike | None = None
    n_jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        require_type("data", self.data, Dataset, "what load_data() returns")

    @cached_property
    def settings(self) -> dict[str, int]:
        sizes = {
            name: size[self.quick] if getattr(self, name) is None else getattr(self, name)
            for name, size in _SIZES.items()
        }
        for name, size in sizes.items():
            require_count(name, size, least=2)
        # The sensitivity arms cost most, and no verdict rests on them.
        return {"seed": self.seed, **sizes, "sensitivity_replicates": max(sizes["replicates"] // 2, 2)}

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A row per contrast. `low`, `high` and the verdicts cover other matches; the `data_` columns, these data."""
        played = self._summary[self._summary["experiment"] == "claim"].drop(columns="experiment")
        table = pd.concat([played, file_contrasts(self.data, self._sources.published)])
        table = self._in_order(table.rename(columns={"name": "id", "measure": "contrast"}))
        table = table.sort_values("id", key=lambda ids: ids.str[1:].astype(int), kind="stable", ignore_index=True)
        expected = list(map(claims.expected, table["id"], table["contrast"]))
        table = claims.with_verdicts(table.assign(claim=table["id"].map(CLAIMS), expected=expected))
        first = ["id", "claim", "expert", "policy", "estimate", "low", "high", "verdict", "claim_verdict", "contrast"]
        return self._named(table[first + [name for name in table if name not in first]])

    @property
    def verdicts(self) -> pd.DataFrame:
        """Each claim's verdict, by expert."""
        return self._by_expert(self.claims["claim_verdict"])

    @property
    def findings(self) -> pd.DataFrame:
        """`verdicts` with how many of a claim's contrasts hold, and the verdict on these data if it differs."""
        table = self.claims
        on_data = ("; on these data " + table["data_claim_verdict"]).where(
            table["data_claim_verdict"] != table["claim_verdict"], ""
        )
        words = table["claim_verdict"] + " (" + table["holds"] + ")" + on_data
        return self._by_expert(words.where(table["claim_verdict"] != DESCRIPTIVE, DESCRIPTIVE))

    def table(self, name: str) -> pd.DataFrame:
        """The numbers of this `name`: fig1, fig2, panel, case_learning, arms, behaviour or paper_size."""
        makers = {
            "fig1": lambda: self._select("round robin", [*MATCH_MEASURES, *PAPER_RATES]),
            "fig2": lambda: self._select("head to head", [*MATCH_MEASURES, *PAPER_RATES]),
            "panel": lambda: self._select("panel"),
            "case_learning": self._case_learning,
            "behaviour": lambda: self._select("head to head").replace({"measure": _OF_ALL_KINDS}),
            "paper_size": lambda: self._select("paper size").rename(columns={"name": "id"}),
            "arms": lambda: self._arms,
        }
        return self._named(look_up("table", name, makers)().dropna(axis="columns", how="all"))

    def figure(self, name: str) -> "Figure":
        """The figure of this `name`: fig1, fig2, panel, case_learning or arms."""
        draw, size = look_up("figure", name, figures.FIGURES), self.settings
        fewer = f", {size['sensitivity_replicates']} for sensitivity" if name.lower() == "arms" else ""
        caption = (
            f"Data: {self.data.kind}. Seed: {self.seed}. 95% intervals cover other matches by such players "
            f"({size['replicates']} bootstraps{fewer}). {BOTH_INTERVALS}"
        )
        return draw(self.table(name.lower()), f"{QUICK_RUN} {caption}" if self.quick else caption)

    def _by_expert(self, cells: pd.Series) -> pd.DataFrame:
        table = self.claims.assign(cell=cells).pivot_table("cell", ["id", "claim"], "expert", "first", sort=False)
        return table[[NO_EXPERT, *self._sources.names]].fillna("").reset_index("claim")

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data=self.data.kind, seed=self.seed).reset_index(drop=True)

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        order = [NO_EXPERT, *self._sources.names]
        return table.sort_values("expert", key=lambda experts: experts.map(order.index), kind="stable")

    def _select(self, experiment: str, measures: Sequence[str] | None = None) -> pd.DataFrame:
        table = self._summary[self._summary["experiment"] == experiment]
        return table[table["measure"].isin(measures or table["measure"])].drop(columns=_TESTS)

    def _case_learning(self) -> pd.DataFrame:
        table = pd.concat([self._select("case learning"), published_curves(self.data, self._sources.published)])
        return self._in_order(table).rename(columns={"name": "matches"}).astype({"matches": int})

    @cached_property
    def _base(self) -> CaseBase:
        return CaseBase(self.data.hands)

    @cached_property
    def _sources(self) -> Sources:
        # Clustering the arms' many bases would take most of a quick run.
        policies = tuple(name for name, policy in POLICIES.items() if not (self.quick and policy.extra))
        return Sources.of(self.data, self.settings["learning_matches"], policies)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self._run(paper_experiments, {"expert": [NO_EXPERT, *self._sources.names]}, "replicates")

    @cached_property
    def _arms(self) -> pd.DataFrame:
        """Tests are against no difference, and Holm's family is one measure over all the arms."""
        tables = []
        for group, points in arm_points(self._sources).items():
            named = {"/".join(point): point for point in points}
            tables.append(
                self._run(arms, {"arm": named}, f"{group}_replicates" if group == SENSITIVITY else "replicates")
            )
        table = pd.concat(tables, ignore_index=True)
        return table.assign(p_holm=table.groupby(["measure", table["policy"] == "all"])["p"].transform(holm))

    def _run(self, function: Callable[..., pd.Series], grid: Mapping[str, Any], replicates: str) -> pd.DataFrame:
        table = experiment(
            partial(function, self._sources),
            self._base,
            grid,
            replicates=self.settings[replicates],
            matches=self.settings["matches"],
            seed=self.seed,
            n_jobs=self.n_jobs,
            progress=self.progress,
            cache=self.cache,
            units=unit_in_study,
            strict=True,
        ).table
        if "arm" in table:
            table["expert"] = table.pop("arm").str.partition("/")[2]
        return table[_LABELS + [name for name in table if name not in (*_LABELS, "data", "seed")]]


def unit_in_study(measure: str) -> Unit:
    return claims.unit_of_contrast(measure) or unit_of(measure)
