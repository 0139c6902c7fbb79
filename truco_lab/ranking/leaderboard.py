"""One fixed protocol for ranking schemes, and the reference results that come with the package."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, as_typed, one_of
from truco_lab._util.statistics import interval_text
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.reuse import Policy, Tally
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.latex import latex_table
from truco_lab.experiments.rates import WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results
from truco_lab.game.agent import Agent, require_agent
from truco_lab.ranking.comparisons import completed, left_to_default, schemes_in_words
from truco_lab.selfplay.balanced import BalancedAgent
from truco_lab.selfplay.revised import RevisedAgent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REFERENCES = Path(__file__).with_name("reference_results.csv")
OPPONENTS = ("balanced", "PVCNPS", "panel")
_FULL = {"replicates": 10, "matches": 8000, "rounds": 100}  # the other opponents get a quarter of the matches
_QUICK = {"replicates": 2, "matches": 24, "rounds": 1}
_COLUMNS = ["scheme", "use", "opponent", "estimate", "low", "high", "data_low", "data_high"]
_COLUMNS += ["role", "cases", "rows", "data", "seed"]


def favouring_winners(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    """Each case has one vote, and three more if it won."""
    return tally.count + 3 * tally.wins


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard:
    """`results` are the experiment's own, for `differences` and `power`."""

    results: Results
    _references: pd.DataFrame | None

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per `scheme`, `use` and `opponent`, strongest against `balanced` first.

        `role` is "entry" or "reference". `cases` is the size of the agent's base, and `rows` that of a strategy.
        """
        found = self.results.table
        sizes = found[found["measure"] != "win_rate"].pivot(
            index=["scheme", "use"], columns="measure", values="estimate"
        )
        table = found[found["measure"] == "win_rate"].join(sizes.round(), on=["scheme", "use"]).assign(role="entry")
        table = pd.concat([table[_COLUMNS], self._references], ignore_index=True)
        strength = table.groupby(["role", "scheme", "use"], sort=False)["estimate"].transform("first")
        table = table.astype({"cases": "Int64", "rows": "Int64"}).assign(unit="win rate")
        return table.loc[strength.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)

    @property
    def caption(self) -> str:
        """The data, the seed, the sizes, and whether the reference results apply."""
        about = self.results.caption
        if self._references is None:
            return f"{about} The reference results do not apply: they are for full runs on the people's BASELINE."
        return f"{about} Reference results (*) come with the package, from seed {self._references['seed'].iloc[0]}."

    def methods(self) -> str:
        """A paragraph for a paper."""
        return self.results.methods()

    def plot(self, opponent: str = "balanced", *, caption: bool = True, ax: "Axes | None" = None) -> "Axes":
        """The wins against one `opponent`: "balanced", "PVCNPS" or "panel"."""
        from truco_lab.ui.plots import plot_intervals

        rows = self._starred[self.table["opponent"] == one_of("opponent", opponent, OPPONENTS)]
        rows, title = rows.rename(columns={"estimate": "win_rate"}), f"Against {opponent}"
        return plot_intervals(rows, color="use", title=title, about=self.caption, caption=caption, ax=ax)

    def to_latex(self, *, digits: int | None = None, caption: str | None = None, label: str = "") -> str:
        """A booktabs table with a column for each opponent. `caption` replaces the board's own, and "" omits it."""
        return latex_table(self._wide(digits), self.caption, caption, label)

    @property
    def _starred(self) -> pd.DataFrame:
        stars = np.where(self.table["role"] == "reference", " *", "")
        return self.table.assign(scheme=self.table["scheme"].astype(str) + stars)

    def _wide(self, digits: int | None = None) -> pd.DataFrame:
        table = self._starred
        cells = [interval_text(row.estimate, row.low, row.high, WIN_RATE, digits) for row in table.itertuples()]
        wide = table.assign(cell=cells).pivot_table("cell", ["scheme", "use"], "opponent", "first", sort=False)
        return wide.add_prefix("against ").rename_axis(columns=None).reset_index()

    def __repr__(self) -> str:
        return f"{self._wide().to_string(index=False)}\n{self.caption}"

    def _repr_html_(self) -> str:
        return as_typed(f"{self._wide().to_html(index=False)}<p>{escape(self.caption)}</p>")


def leaderboard(
    base: CaseBase,
    schemes: Mapping[str, Any],
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
    quick: bool = False,
) -> Leaderboard:
    """Rank clustering schemes by one fixed protocol, against `balanced`, PVCNPS and the panel.

    Each scheme is the index of two agents. In the *voted* one the cases of a cluster vote, and the *revised* one is a
    `RevisedAgent`. One scheme takes six to nine minutes of processor time.

    Parameters
    ----------
    base : CaseBase
        The cases to cluster. On the people's BASELINE, the package's reference results are listed too.
    schemes : dict
        By name, anything that `CBRAgent` takes as `index`, or a function from a replicate to any agent.
    seed, n_jobs, progress, cache
        As in `experiment`.
    quick : bool
        Make the run tiny, to try your code. Its numbers mean nothing.

    Returns
    -------
    Leaderboard
        It has `table`, `plot(opponent)`, `to_latex()`, `methods()`, `caption`, and the experiment's own `results`.

    Examples
    --------
    >>> import truco_lab as tl
    >>> from sklearn.cluster import KMeans
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> board = tl.leaderboard(base, {"mine": tl.Scheme(KMeans(2), ["p"])}, quick=True)
    >>> sorted(board.table.query("opponent == 'balanced'").use)
    ['revised', 'voted']
    """
    require_base(base)
    if not isinstance(schemes, Mapping) or not schemes:
        raise ValueError("name at least one scheme, as in {'mine': Scheme(KMeans(16), ['p'])}")
    indexes = {name: scheme for name, scheme in schemes.items() if not _is_function(scheme)}
    for index in indexes.values():
        RevisedAgent(base, index)  # a bad one is refused before any play
    size, opponents = _QUICK if quick else _FULL, (BalancedAgent(rules=base.rules, progress=progress), CBRAgent(base))
    for opponent in opponents:
        opponent.prepare_once()
    run: dict[str, Any] = {"seed": seed, "n_jobs": n_jobs, "progress": progress, "cache": cache, "strict": True}
    run |= {name: size[name] for name in ("replicates", "matches")} | {"units": {"cases": "count", "rows": "count"}}
    results = experiment(partial(_strength, size["rounds"], *opponents), base, {"scheme": schemes}, **run)
    protocol = (
        "When voted, all the cases of a query's cluster had one vote, and three more if they had won. When revised, "
        f"the clusters were solved by regret matching in {size['rounds']} rounds of self-play. The opponents were the "
        "same in every replicate, and the panel was NPS, the scripted and the random player."
    )
    references = pd.read_csv(REFERENCES)
    is_comparable = not quick and (references.pop("checksum") == base.checksum).all()
    described = results.described(" ".join(left_to_default(indexes)), f"{schemes_in_words(indexes)} {protocol}")
    return Leaderboard(described, references if is_comparable else None)


def _is_function(entry: Any) -> bool:
    return callable(entry) and not hasattr(entry, "fit") and not hasattr(entry, "fit_predict")


def _strength(rounds: int, balanced: Agent, pvcnps: Agent, rep: Replicate, scheme: Any) -> pd.Series:
    found: dict[tuple[str, str, str], Any] = {}
    for use, agent in _agents(rep, scheme, rounds).items():
        found[use, "balanced", "win_rate"] = rep.duel(agent, balanced).pair_wins()
        found[use, "PVCNPS", "win_rate"] = rep.duel(agent, pvcnps, rep.matches // 4).pair_wins()
        found[use, "panel", "win_rate"] = rep.panel(agent, matches=rep.matches // 4)["panel_win_rate"]
        cases = getattr(agent, "base", None) if _is_function(scheme) else rep.base
        found[use, "", "cases"] = np.nan if cases is None else len(cases)
        found[use, "", "rows"] = agent.rows if isinstance(agent, RevisedAgent) else np.nan
    return pd.Series(found, dtype=object).rename_axis(["use", "opponent", "measure"])


def _agents(rep: Replicate, scheme: Any, rounds: int) -> dict[str, Agent]:
    if _is_function(scheme):
        require_agent(agent := scheme(rep))
        return {"revised" if isinstance(agent, RevisedAgent) else "voted" if agent.data else "no cases": agent}
    voter = rep.agent(Policy(None, favouring_winners), index=scheme, threshold=0, min_cases=1)
    revised = RevisedAgent(rep.base, voter.index, rounds=rounds, seed=rep.seed, progress=False)
    return {"voted": completed(voter, rep.agent()), "revised": revised}
