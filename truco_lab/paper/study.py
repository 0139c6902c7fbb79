"""The whole paper: its experiments, summed up as tables, figures and verdicts."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from truco_lab._util.checks import PathLike, look_up, one_of, require_count, require_type
from truco_lab.cbr.casebase import CaseBase
from truco_lab.experiments.design import QUICK_RUN, population_intervals
from truco_lab.experiments.duels import MATCH_MEASURES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.results import Results
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper import figures
from truco_lab.paper.claims import (
    AUTHORS,
    CLAIMS,
    CONTRASTS,
    HALF,
    LOSS,
    NO_EXPERT,
    READINGS,
    UNITS_IN_STUDY,
    with_verdicts,
)
from truco_lab.paper.data import Dataset
from truco_lab.paper.experiments import Reading, Sources, paper_experiments
from truco_lab.paper.logged import file_contrasts, published_curves
from truco_lab.ui.style import set_caption, set_legend

_AUTHORS_RUNS = 4  # the replicates of the smallest experiment
_SIZES = {"replicates": (16, 2), "matches": (1000, 20), "learning_matches": (148, 12)}  # in full, and quick
_LABELS = ["reading", "experiment", "expert", "name", "policy", "measure"]
_TESTS = ["p", "data_p", "effect_size"]
_CONTESTS = ["round robin", "head to head", "panel", "refusals"]
_FIGURES = {"fig1": "round robin", "fig2": "head to head"}
_INTERVALS = {HALF: "population", LOSS: "population", AUTHORS: "deal"}


@dataclass(frozen=True, eq=False)
class Study:
    """The paper's experiments on the `data` that `load_data` gives. Nothing is played until a result is asked for.

    A size left at None is the full one, or a small one with `quick`: 16 resampled `replicates` (and half as many on
    all the data), 1,000 `matches` a pairing in each, and 148 `learning_matches`. Finished replicates are kept in
    the folder `cache`, if given. `seed`, `n_jobs` and `progress` are as in `experiment`.

    Its main line is our agents on the first source of LEARNING, which is the published base where its file is there,
    with the authors' agent beside them. A refusal as a loss and the other sources are checks on it.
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
        return {"seed": self.seed, **sizes}

    @property
    def expert(self) -> str:
        """Internal: the main line's source of LEARNING."""
        return self._sources.names[0]

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A row per contrast, `reading` and `expert`. `main_line` is false for the robustness checks.

        The readings are our agents with a refusal as "half" a win or as a "loss", and the "authors" own agent.
        `interval` names the kind of `low`, `high` and the verdicts. The `data_` columns use the fixed-data interval.
        """
        played = self._summary[self._summary["experiment"] == "claim"].drop(columns="experiment")
        files = file_contrasts(self.data, self._sources.published).merge(
            played[["reading", "expert"]].drop_duplicates()
        )
        played = played.assign(interval=played["reading"].map(_INTERVALS))
        files = files.assign(interval="population")
        table = self._in_order(pd.concat([played, files]))
        table = table.rename(columns={"name": "id", "measure": "contrast"})
        table = table.sort_values("id", key=lambda ids: ids.str[1:].astype(int), kind="stable", ignore_index=True)
        # A contrast that was read from a file has words of its own.
        keys = zip(table["id"], table["contrast"], strict=True)
        expected = [CONTRASTS.get((claim, words), CLAIMS[claim]).expected for claim, words in keys]
        table = with_verdicts(table.assign(claim=[CLAIMS[claim].text for claim in table["id"]], expected=expected))
        table["main_line"] = (table["reading"] != LOSS) & table["expert"].isin([NO_EXPERT, self.expert])
        first = ["id", "claim", "reading", "expert", "policy", "estimate", "low", "high", "verdict", "claim_verdict"]
        return self._named(table[first + [name for name in table if name not in first]])

    def table(self, name: str) -> pd.DataFrame:
        """The numbers of this `name`. "fig1" and "fig2" are those of our agents on the main line.

        "panel", "case_learning", "behaviour" and "paper_size" have every source of LEARNING. "readings" has the
        contests of every reading and source, and how often each side refuses a bet.
        """
        makers: dict[str, Callable[[], pd.DataFrame]] = {
            **{figure: partial(self._contest, figure, HALF, self.expert) for figure in _FIGURES},
            "panel": lambda: self._select("panel"),
            "case_learning": self._case_learning,
            "behaviour": lambda: self._select("head to head"),
            "paper_size": lambda: self._select("paper size").rename(columns={"name": "id"}),
            "readings": lambda: self._summary[self._summary["experiment"].isin(_CONTESTS)].drop(columns=_TESTS),
        }
        return self._named(look_up("table", name, makers)().dropna(axis="columns", how="all"))

    def figure(self, name: str, *, reading: str = HALF, expert: str | None = None, caption: bool = True) -> Figure:
        """The figure of this `name`: fig1, fig2, readings, panel or case_learning.

        The first two are for one `reading` and one `expert`, by default the main line's.
        """
        name = one_of("figure", name, figures.FIGURES)
        summary = self._summary
        reading = one_of("reading", reading, summary["reading"])
        if name in _FIGURES:
            experts = summary["expert"][(summary["reading"] == reading) & (summary["expert"] != NO_EXPERT)]
            table = self._contest(name, reading, expert := one_of("expert", expert or self.expert, experts))
        elif expert or reading != HALF:
            raise ValueError(f"only fig1 and fig2 are drawn for one reading and one expert, not {name}")
        elif name == "readings":
            table = self.table(name)
            expert = self.expert
            table = table[table["expert"].isin([NO_EXPERT, expert])]
        else:
            table = self.table(name)
        return self.draw(name, table, self._caption(name, reading, expert) if caption else "")

    @staticmethod
    def draw(name: str, table: pd.DataFrame, about: str = "") -> Figure:
        """The figure of this `name` from a `table` of your own, with the caption `about`.

        For fig1 and fig2 it needs `name` (BASELINE or ACTIVE), `policy`, `measure`, `estimate`, `low` and `high`.
        """
        axes = look_up("figure", name, figures.FIGURES)(table)
        set_legend(axes)
        set_caption(axes, about and f"{about} {figures.marks_in_words(name, table)}")
        return axes[0].figure.figure

    def _caption(self, figure: str, reading: str, expert: str | None) -> str:
        size = self.settings
        sentences = [QUICK_RUN] if self.quick else []
        sentences.append(f"Data: {self.data.kind}. {f'Expert: {expert}. ' if expert else ''}Seed: {self.seed}.")
        agents = READINGS[reading] if reading == AUTHORS else f"our agents, with {READINGS[reading]}"
        if figure in _FIGURES:
            sentences.append(f"{'Main line' if reading != LOSS and expert == self.expert else 'A check'}: {agents}.")
        if reading != AUTHORS:
            sentences.append(f"A duel has up to {size['matches']:,} matches.")
            sentences.append(population_intervals(size["replicates"]))
        if reading == AUTHORS or (figure == "readings" and self.data.has_learning):
            matches = _AUTHORS_RUNS * size["matches"]
            sentences.append(f"The authors' agent has 95% deal intervals ({matches:,} matches a duel).")
        if figure == "case_learning" and self.data.has_learning:
            sentences.append("The published base is read from its file, with Wilson's interval.")
        return " ".join(sentences)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data=self.data.kind, seed=self.seed).reset_index(drop=True)

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        order = [NO_EXPERT, *self._sources.names]
        return table.sort_values("expert", key=lambda experts: experts.map(order.index), kind="stable")

    def _select(self, experiment: str, reading: str = HALF) -> pd.DataFrame:
        table = self._summary
        return table[(table["experiment"] == experiment) & (table["reading"] == reading)].drop(columns=_TESTS)

    def _contest(self, figure: str, reading: str, expert: str) -> pd.DataFrame:
        table = self._select(_FIGURES[figure], reading)
        return table[table["expert"].isin([NO_EXPERT, expert]) & table["measure"].isin([*MATCH_MEASURES, *PAPER_RATES])]

    def _case_learning(self) -> pd.DataFrame:
        published = published_curves(self.data, self._sources.published, self.settings["learning_matches"])
        table = pd.concat([self._select("case learning"), published])
        return self._in_order(table).rename(columns={"name": "matches"}).astype({"matches": int}).assign(reading=HALF)

    @cached_property
    def _base(self) -> CaseBase:
        return CaseBase(self.data.hands)

    @cached_property
    def _sources(self) -> Sources:
        return Sources.of(self.data, self.settings["learning_matches"])

    @cached_property
    def _summary(self) -> pd.DataFrame:
        """Our agents with every source, the authors' agent, and a refusal as a loss with the first source."""
        half = Reading(HALF, self._sources)
        loss = Reading(LOSS, self._sources)
        experts = [NO_EXPERT, *self._sources.names]
        points = [*product([half], experts), *product([loss], experts[:2])]
        tables = [self._run(points, self.settings["replicates"]).table]
        if self.data.has_learning:
            # Their agent has no seed and its rows are not resampled, so its replicates differ only in their deals.
            authors = Reading(AUTHORS, self._sources, replace(self.data))
            tables.append(self._run([(authors, NO_EXPERT), (authors, PUBLISHED)], 2).over_the_deals())
        table = _labelled(pd.concat(tables, ignore_index=True))
        return table.sort_values("reading", key=lambda readings: readings.map(list(READINGS).index), kind="stable")

    def _run(self, points: list[tuple[Reading, str]], replicates: int) -> Results:
        return experiment(
            paper_experiments,
            self._base,
            {"point": {f"{reading.name}/{expert}": (reading, expert) for reading, expert in points}},
            replicates=replicates,
            matches=self.settings["matches"],
            seed=self.seed,
            n_jobs=self.n_jobs,
            progress=self.progress,
            cache=self.cache,
            units=UNITS_IN_STUDY,
            strict=True,
        )


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(reading=table["point"].str.partition("/")[0], expert=table["point"].str.partition("/")[2])
    return table[_LABELS + [name for name in table if name not in (*_LABELS, "point", "unit", "data", "seed")]]
