"""The whole paper: its experiments, summed up as tables, figures and verdicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, look_up, require_count, require_type
from truco_lab._util.statistics import ALPHA, holm
from truco_lab.cases.replay import replay
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duels import MATCH_MEASURES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.rates import PAPER_RATES, behaviour
from truco_lab.experiments.replicate import RESAMPLES
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper import figures
from truco_lab.paper.arms import SENSITIVITY, arm_points, arms
from truco_lab.paper.claims import (
    CLAIMS,
    CONTRASTS,
    DECISIONS,
    DESCRIPTIVE,
    HANDS,
    NO_EXPERT,
    WINS_OVER_HALF,
    unit_in_study,
    with_verdicts,
)
from truco_lab.paper.data import Dataset
from truco_lab.paper.experiments import Sources, learning_blocks, paper_experiments
from truco_lab.ui.plots import BOTH_INTERVALS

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
        played = self._summary[self._summary["experiment"] == "claim"].drop(columns="experiment")
        table = pd.concat([played, file_contrasts(self.data, self._sources.published)])
        table = self._in_order(table.rename(columns={"name": "id", "measure": "contrast"}))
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
            f"({size['replicates']} {RESAMPLES[self.resampling]}{fewer}). {BOTH_INTERVALS}"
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
            resampling=self.resampling,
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


# What the authors' files say by themselves, with the match as the unit


def file_contrasts(data: Dataset, published: CaseBase | None) -> pd.DataFrame:
    people = behaviour(replay(data.hands)).set_index("measure").loc["deceptiveness", ["estimate", "low", "high"]]
    players = "humans" if data.folder else "simulated players"
    rows = [{"expert": NO_EXPERT, "name": "C2", "policy": players, "measure": "deceptiveness", **people}]
    if published and (matches := data.learning_matches) is not None:
        won, unfinished = matches["won"], (~matches["finished"]).sum()
        how = f"read from the file: {won.sum()} of {len(won)} matches, counting {unfinished} unfinished as not won"
        rows += _learning(PUBLISHED, won, how, matches["rows"].sum(), len(published))
    if log := data.expert_log:
        won, learned = log.matches["won"], CaseBase.from_reviews(log.reviews)
        how = (
            f"read from the partial log: {won.sum()} of {len(won)} matches, without {log.started - len(won)} unfinished"
        )
        rows += _learning(RECORDED, won, how, len(np.unique(learned.records["hand_id"])), len(learned))
    return pd.DataFrame(rows).pipe(lambda t: t.assign(data_low=t["low"], data_high=t["high"], data_p=t.get("p")))


def _learning(expert: str, won: pd.Series, how: str, hands: int, cases: int) -> Iterator[dict[str, Any]]:
    from scipy.stats import norm

    about = {"expert": expert, "policy": "all"}
    if len(won):
        wins = {name: share - 0.5 for name, share in _wilson(won).items()}
        p = 2 * norm.sf(abs(wins["estimate"]) * 2 * len(won) ** 0.5)  # the test that Wilson's interval inverts
        yield about | {"name": "C10", "measure": f"{WINS_OVER_HALF}, {how}", "p": p} | wins
    for measure, count in ((HANDS, hands), (DECISIONS, cases)):
        yield about | {"name": "C11", "measure": f"{measure}, counted in the file"} | _exactly(count)


def published_curves(data: Dataset, published: CaseBase | None) -> pd.DataFrame:
    """The growth of the paper's LEARNING, and its learner's wins. The file does not say when the expert was asked."""
    if not published or (matches := data.learning_matches) is None:
        return pd.DataFrame()
    cases, rows = published.origin["match"].astype(str).value_counts(), []
    for block in learning_blocks(len(matches)):
        so_far = matches.iloc[: block[-1] + 1]
        found = {
            "cases": _exactly(cases.reindex(so_far["match"]).sum()),
            "hands_retained": _exactly(so_far["rows"].sum()),
            "win_rate": _wilson(so_far["won"]),
        }
        rows += [{"name": str(len(so_far)), "measure": measure, **values} for measure, values in found.items()]
    return pd.DataFrame(rows).assign(experiment="case learning", expert=PUBLISHED, policy="all")


def _wilson(won: pd.Series) -> dict[str, float]:
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(won.sum(), len(won), ALPHA, "wilson")
    return {"estimate": won.mean(), "low": low, "high": high}


def _exactly(count: int) -> dict[str, float]:
    return dict.fromkeys(("estimate", "low", "high"), float(count))
