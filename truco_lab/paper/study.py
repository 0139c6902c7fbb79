"""The whole paper: its experiments, summed up as tables, figures and verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from truco_lab._util.checks import PathLike, look_up, one_of, require_count, require_type
from truco_lab._util.statistics import holm
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duels import MATCH_MEASURES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.replicate import RESAMPLES
from truco_lab.experiments.results import Results
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper import figures
from truco_lab.paper.claims import (
    AUTHORS,
    CLAIMS,
    CONTRASTS,
    DESCRIPTIVE,
    HALF,
    LOSS,
    NO_EXPERT,
    ON_LEARNING,
    READINGS,
    unit_in_study,
    with_verdicts,
)
from truco_lab.paper.data import Dataset
from truco_lab.paper.experiments import SENSITIVITY, Reading, Sources, arm_points, arms, paper_experiments
from truco_lab.paper.logged import file_contrasts, published_curves
from truco_lab.ui.plots import BOTH_INTERVALS
from truco_lab.ui.style import set_caption, set_legend

QUICK_RUN = "A quick run, too small to conclude from."
_AUTHORS_RUNS = 4  # the replicates of the smallest experiment
_SIZES = {"replicates": (16, 2), "matches": (1000, 20), "learning_matches": (148, 12)}  # in full, and quick
_LABELS = ["reading", "experiment", "expert", "name", "policy", "measure"]
_TESTS = ["p", "data_p", "effect_size"]
_CONTESTS = ["round robin", "head to head", "panel", "refusals", "both crossed"]
_OF_ALL_KINDS = {name: f"all_{name}" for name in ("per_opportunity", "successes_per_match", "points_per_bluff")}


@dataclass(frozen=True, eq=False)
class Study:
    """The paper's experiments on the `data` that `load_data` gives. Nothing is played until a result is asked for.

    A size left at None is the full one, or a small one with `quick`: 16 resampled `replicates` (and half as many on the
    data as they are), 1,000 `matches` a pairing in each, and 148 `learning_matches`. The arms of a quick study have
    only the two policies without clusters. Finished replicates are kept in the folder `cache`, if given. `resampling`,
    `seed`, `n_jobs` and `progress` are as in `experiment`.
    """

    data: Dataset
    _: KW_ONLY
    seed: int = 0
    quick: bool = False
    replicates: int | None = None
    matches: int | None = None
    learning_matches: int | None = None
    resampling: str = "halves"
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
        return self._judged(self._summary)

    @cached_property
    def claims_by_reading(self) -> pd.DataFrame:
        """The same for each `reading`, with the first source of LEARNING: the published one, where its file is there.

        The readings are the paper's text with a refusal as a "loss", with it as "half" a win, and the "authors" own
        agent, whose intervals cover the deals only. `claims` and the other tables follow the first.
        """
        learning = self._summary[self._summary["name"].isin([contrast.id for contrast in ON_LEARNING])]
        tables = []
        for reading, own in self._by_reading.groupby("reading", sort=False):
            table = self._judged(own if reading == LOSS else pd.concat([own, learning]))
            table = table[table["expert"].isin([NO_EXPERT, self._sources.names[0]])]
            tables.append(table.assign(reading=reading, covers="the deals" if reading == AUTHORS else "other matches"))
        return pd.concat(tables, ignore_index=True)

    def _judged(self, summary: pd.DataFrame) -> pd.DataFrame:
        played = summary[summary["experiment"] == "claim"].drop(columns=["experiment", "reading"], errors="ignore")
        table = self._in_order(
            pd.concat([played, self._in_files]).rename(columns={"name": "id", "measure": "contrast"})
        )
        table = table.sort_values("id", key=lambda ids: ids.str[1:].astype(int), kind="stable", ignore_index=True)
        # A contrast that was read from a file has words of its own.
        keys = zip(table["id"], table["contrast"], strict=True)
        expected = [CONTRASTS.get((claim, words), CLAIMS[claim]).expected for claim, words in keys]
        table = with_verdicts(table.assign(claim=[CLAIMS[claim].text for claim in table["id"]], expected=expected))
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
        """The numbers of this `name`: fig1, fig2, panel, case_learning, arms, behaviour or paper_size.

        "readings" has the contests of the first three under each reading, and how often each side refuses a bet.
        """
        makers = {
            "fig1": lambda: self._select("round robin", [*MATCH_MEASURES, *PAPER_RATES]),
            "fig2": lambda: self._select("head to head", [*MATCH_MEASURES, *PAPER_RATES]),
            "panel": lambda: self._select("panel"),
            "case_learning": self._case_learning,
            "behaviour": lambda: self._select("head to head").replace({"measure": _OF_ALL_KINDS}),
            "paper_size": lambda: self._select("paper size").rename(columns={"name": "id"}),
            "arms": lambda: self._arms,
            "readings": lambda: self._by_reading[self._by_reading["experiment"].isin(_CONTESTS)].drop(columns=_TESTS),
        }
        return self._named(look_up("table", name, makers)().dropna(axis="columns", how="all"))

    def figure(self, name: str, *, reading: str = LOSS, expert: str | None = None, caption: bool = True) -> Figure:
        """The figure of this `name`: fig1, fig2, readings, panel, case_learning or arms.

        The first two are for one `reading` and one `expert`, by default the first source of LEARNING.
        """
        name, first = one_of("figure", name, figures.FIGURES), self._sources.names[0]
        reading = one_of("reading", reading, self._by_reading["reading"])
        if name not in ("fig1", "fig2") and (expert or reading != LOSS):
            raise ValueError(f"only fig1 and fig2 are drawn for one reading and one expert, not {name}")
        if reading == LOSS:
            table = self.table(name)
        else:
            table, contest = self.table("readings"), "round robin" if name == "fig1" else "head to head"
            table = table[(table["reading"] == reading) & (table["experiment"] == contest)]
        if name in ("fig1", "fig2"):
            expert = look_up("expert", expert or first, {own: own for own in table["expert"] if own != NO_EXPERT})
            table = table[table["expert"].isin([NO_EXPERT, expert])]
        about = self._caption(name, reading, expert or (first if name == "readings" else None))
        return self.draw(name, table, about if caption else "")

    @staticmethod
    def draw(name: str, table: pd.DataFrame, about: str = "") -> Figure:
        """The figure of this `name` from a `table` of your own, with the caption `about`.

        For fig1 and fig2 it needs `name` (BASELINE or ACTIVE), `policy`, `measure`, `estimate`, `low` and `high`.
        """
        axes = look_up("figure", name, figures.FIGURES)(table)
        set_legend(axes)
        set_caption(axes, about)
        return axes[0].figure.figure

    def _caption(self, figure: str, reading: str, expert: str | None) -> str:
        size = self.settings
        sentences = [QUICK_RUN] if self.quick else []
        sentences.append(f"Data: {self.data.kind}. {f'Expert: {expert}. ' if expert else ''}Seed: {self.seed}.")
        if figure != "readings":
            sentences.append(f"Reading: {READINGS[reading]}.")
        if reading != AUTHORS:
            fewer = f", {size['sensitivity_replicates']} for sensitivity" if figure == "arms" else ""
            sentences.append(
                f"95% intervals cover other matches by such players ({size['replicates']} "
                f"{RESAMPLES[self.resampling]}{fewer}, of up to {size['matches']:,} matches a duel). {BOTH_INTERVALS}"
            )
        if reading == AUTHORS or (figure == "readings" and self.data.has_learning):
            matches = _AUTHORS_RUNS * size["matches"]
            sentences.append(
                f"For the authors' agent, 95% intervals cover the deals only ({matches:,} matches a duel)."
            )
        if figure == "case_learning" and self.data.has_learning:
            sentences.append("The published base is read from its file, with Wilson's interval.")
        if figure == "arms":
            sentences.append("The four policies are pooled, or for reclustering the two with clusters.")
        return " ".join(sentences)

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
    def _in_files(self) -> pd.DataFrame:
        return file_contrasts(self.data, self._sources.published)

    @cached_property
    def _of_the_text(self) -> pd.DataFrame:
        """The first reading with every source, and the second with the first source."""
        loss, half, experts = (
            Reading(LOSS, self._sources),
            Reading(HALF, self._sources),
            [NO_EXPERT, *self._sources.names],
        )
        points = [*((loss, expert) for expert in experts), *((half, expert) for expert in experts[:2])]
        grid = {"point": {f"{reading.name}/{expert}": (reading, expert) for reading, expert in points}}
        return _labelled(self._run(paper_experiments, grid, self.settings["replicates"]).table)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self._of_the_text[self._of_the_text["reading"] == LOSS].drop(columns="reading")

    @cached_property
    def _by_reading(self) -> pd.DataFrame:
        table = self._of_the_text[self._of_the_text["expert"].isin([NO_EXPERT, self._sources.names[0]])]
        if not self.data.has_learning:
            return table
        # Their agent has no seed and its rows are not resampled, so its replicates differ only in their deals.
        reading = Reading(AUTHORS, self._sources, replace(self.data))
        grid = {"point": {f"{AUTHORS}/{expert}": (reading, expert) for expert in (NO_EXPERT, PUBLISHED)}}
        return pd.concat([table, _labelled(self._run(paper_experiments, grid, 2).over_the_deals())])

    @cached_property
    def _arms(self) -> pd.DataFrame:
        """Tests are against no difference, and Holm's family is one measure over all the arms."""
        tables = []
        for group, points in arm_points(self._sources).items():
            replicates = self.settings["sensitivity_replicates" if group == SENSITIVITY else "replicates"]
            grid = {"point": {"/".join(point): point for point in points}}
            tables.append(
                _labelled(self._run(partial(arms, self._sources), grid, replicates).table).drop(columns="reading")
            )
        table = pd.concat(tables, ignore_index=True)
        return table.assign(p_holm=table.groupby(["measure", table["policy"] == "all"])["p"].transform(holm))

    def _run(self, function: Callable[..., pd.Series], grid: Mapping[str, Any], replicates: int) -> Results:
        return experiment(
            function,
            self._base,
            grid,
            replicates=replicates,
            matches=self.settings["matches"],
            resampling=self.resampling,
            seed=self.seed,
            n_jobs=self.n_jobs,
            progress=self.progress,
            cache=self.cache,
            units=unit_in_study,
            strict=True,
        )


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(reading=table["point"].str.partition("/")[0], expert=table["point"].str.partition("/")[2])
    return table[_LABELS + [name for name in table if name not in (*_LABELS, "point", "data", "seed")]]
