"""The whole paper: replicates of its experiments, summed up as tables, figures and verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truco_lab.arena.duels import Tournament, round_robin
from truco_lab.arena.rates import PAPER_RATES, behaviour
from truco_lab.arena.statistics import holm, mean_test
from truco_lab.cbr.casebase import CaseBase
from truco_lab.dataset.data import Dataset
from truco_lab.paper import claims, figures
from truco_lab.paper.arms import arms, sensitivity
from truco_lab.paper.claims import CLAIMS, DESCRIPTIVE, NO_EXPERT
from truco_lab.paper.contests import team
from truco_lab.paper.parts import fingerprint, run_parts
from truco_lab.paper.replicate import Measurement, Replicate, experiments
from truco_lab.records.authors.reviews import RECORDED
from truco_lab.records.frames import replay
from truco_lab.support.checks import look_up, require_count, require_type
from truco_lab.support.files import PathLike
from truco_lab.support.seeds import derive

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KEYS = ["experiment", "expert", "name", "policy", "measure", "expected"]
_SIZES = {"replicates": (16, 2), "matches": (1000, 100), "learning_matches": (148, 12)}  # in full, and quick
_MATCH_MEASURES = ["win_rate", "hands_per_match", "falta_share"]


@dataclass(frozen=True, eq=False)
class Study:
    """Nothing is played until a table or figure is asked for. Finished replicates are kept in `cache`, if given.

    A size left at None is the full one (16 replicates, 1,000 matches a pairing in each, 148 learning matches), or
    a small one with `quick`.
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
        # The sensitivity arms each learn afresh, so they cost most, and no verdict rests on them.
        return {"seed": self.seed, **sizes, "sensitivity_replicates": max(sizes["replicates"] // 2, 2)}

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A row per contrast. `low` and `high` span the replicates; `deals_low` and `deals_high`, the deals alone."""
        table = pd.concat([self._summary[self._summary["experiment"] == "claim"], self._recorded_contrasts()])
        table = table.rename(columns={"name": "id", "measure": "contrast"}).drop(columns="experiment")
        table = table.sort_values("id", key=lambda ids: ids.str[1:].astype(int), kind="stable", ignore_index=True)
        table = claims.with_verdicts(table.assign(claim=table["id"].map(CLAIMS)))
        first = ["id", "claim", "expert", "policy", "estimate", "low", "high", "verdict", "claim_verdict", "contrast"]
        return self._named(table[first + [name for name in table if name not in first]])

    @property
    def verdicts(self) -> pd.DataFrame:
        """Each claim's verdict, by expert."""
        table = self.claims.pivot_table("claim_verdict", ["id", "claim"], "expert", "first", sort=False)
        return table.fillna("").reset_index("claim")

    @cached_property
    def whole_base(self) -> Tournament:
        """The BASELINE round robin on the hands as they are, without resampling."""
        agents, matches = team(self._base, self.seed), 4 * self.settings["matches"]
        return round_robin(agents, matches, seed=self.seed, n_jobs=self.n_jobs, progress=self.progress)

    def table(self, name: str) -> pd.DataFrame:
        """The numbers behind fig1, fig2, case_learning or arms; or those of behaviour or paper_size."""
        makers = {
            "fig1": lambda: pd.concat(
                [self._select("round robin", _MATCH_MEASURES + list(PAPER_RATES)), self._whole()]
            ),
            "fig2": lambda: self._select("head to head", _MATCH_MEASURES + list(PAPER_RATES)),
            "case_learning": lambda: (
                self._select("case learning").rename(columns={"name": "matches"}).astype({"matches": int})
            ),
            "behaviour": lambda: self._select("head to head"),
            "paper_size": lambda: _within_shares(self._select("paper size").rename(columns={"name": "id"})),
            "arms": lambda: self._arms,
        }
        return self._named(look_up("table", name, makers)().dropna(axis="columns", how="all"))

    def figure(self, name: str) -> "Figure":
        """fig1, fig2, case_learning or arms."""
        size = self.settings
        fewer = f" ({size['sensitivity_replicates']} for sensitivity)" * (name.lower() == "arms")
        means = f"Means of {size['replicates']} replicates{fewer}, with 95% intervals."
        caption = f"Data: {self.data.kind}. Seed: {self.seed}. {means}"
        return look_up("figure", name, figures.FIGURES)(self.table(name.lower()), caption)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data=self.data.kind, seed=self.seed).reset_index(drop=True)

    def _select(self, experiment: str, measures: list[str] | None = None) -> pd.DataFrame:
        table = self._summary[self._summary["experiment"] == experiment]
        table = table[table["measure"].isin(measures or table["measure"])]
        return table.drop(columns=["expected", "p", "effect_size"])

    def _whole(self) -> pd.DataFrame:
        wins = self.whole_base.table[["win_rate", "low", "high"]].rename(columns={"win_rate": "estimate"})
        labels = {"experiment": "round robin", "expert": NO_EXPERT, "name": figures.WHOLE_BASE, "measure": "win_rate"}
        return (
            wins.rename_axis("policy")
            .reset_index()
            .assign(**labels, deals_low=lambda t: t["low"], deals_high=lambda t: t["high"])
        )

    @cached_property
    def _base(self) -> CaseBase:
        return CaseBase(self.data.hands)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summarise(self._measure(experiments, self.settings["replicates"]))

    @cached_property
    def _arms(self) -> pd.DataFrame:
        """Tests are against no difference, and Holm's family is one measure over all the arms."""
        size = self.settings
        measured = self._measure(arms, size["replicates"]), self._measure(sensitivity, size["sensitivity_replicates"])
        table = summarise(pd.concat(measured), {"win_rate": 0.5}).drop(columns="expected")
        table.loc[table["measure"].isin(_MATCH_MEASURES[1:]), ["p", "effect_size"]] = np.nan
        return table.assign(p_holm=table.groupby(["measure", table["policy"] == "all"])["p"].transform(holm))

    def _measure(self, experiment: Callable[[Replicate], Iterator[Measurement]], replicates: int) -> pd.DataFrame:
        size = self.settings
        shared = self._base, self.data.reviews, size["matches"], size["learning_matches"]
        jobs = [
            partial(_table_of, experiment, *shared, derive(self.seed, "replicate", number))
            for number in range(replicates)
        ]
        identity = fingerprint(
            {name: size[name] for name in ("seed", "matches", "learning_matches")} | self.data.checksums
        )
        folder = Path(self.cache).expanduser() / identity if self.cache else None
        return run_parts(jobs, experiment.__name__, folder, self.n_jobs, self.progress)

    def _recorded_contrasts(self) -> pd.DataFrame:
        """What the files say by themselves, with the match as the unit."""
        people = (
            behaviour(replay(self.data.hands)).set_index("measure").loc["deceptiveness", ["estimate", "low", "high"]]
        )
        players = "humans" if self.data.folder else "simulated players"
        rows = [
            {
                "expert": NO_EXPERT,
                "name": "C2",
                "policy": players,
                "measure": "deceptiveness",
                "expected": DESCRIPTIVE,
                **people,
            }
        ]
        if log := self.data.expert_log:
            learned = CaseBase.from_reviews(log.reviews)
            hands = len(np.unique(learned.records["hand_id"]))
            for c in claims.learning_contrasts(log.matches["won"].to_numpy(float), hands, len(learned)):
                test = mean_test(c.values)._asdict() | dict.fromkeys(
                    ("low", "high") * (len(c.values) == 1), c.values.mean()
                )
                about = {"expert": RECORDED, "name": c.id, "policy": c.policy, "expected": c.expected}
                rows.append(about | {"measure": f"{c.measure}, in the partial log"} | test)
        return pd.DataFrame(rows)


def _table_of(experiment: Callable[[Replicate], Iterator[Measurement]], *settings: object) -> pd.DataFrame:
    return pd.DataFrame(experiment(Replicate(*settings)))  # type: ignore[arg-type]


def _within_shares(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(low=table["low"].clip(0, 1), high=table["high"].clip(0, 1))


def summarise(measured: pd.DataFrame, nulls: dict[str, float] | None = None) -> pd.DataFrame:
    """Each measurement's mean over replicates, tested against its null (default 0), with both kinds of interval."""
    rows = []
    for key, group in measured.groupby(_KEYS, sort=False):
        labels, group = dict(zip(_KEYS, key, strict=True)), group.dropna(subset="value")
        null = (nulls or {}).get(labels["measure"], 0)
        test = mean_test(group["value"] - null)
        estimate, low, high = np.add(test[:3], null)
        margin = 1.96 * np.sqrt(group["variance"].sum(min_count=1)) / max(len(group), 1)
        deals = {"deals_low": estimate - margin, "deals_high": estimate + margin, "spread": group["value"].std()}
        rows.append(labels | test._asdict() | {"estimate": estimate, "low": low, "high": high} | deals)
    return pd.DataFrame(rows)
