"""Schemes ranked by play, and the reference results that come with the package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, counted, one_of, require_count
from truco_lab._util.prose import in_prose, listed
from truco_lab._util.statistics import interval_text
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.experiments.duels import require_matches
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.latex import latex_table
from truco_lab.experiments.printing import Printed
from truco_lab.experiments.rates import WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import Results
from truco_lab.game.agent import Agent, by_name, require_agent, require_same_rules
from truco_lab.ranking.entries import is_scheme, require_named, schemes_in_words
from truco_lab.ranking.voted import VotedAgent
from truco_lab.selfplay.balanced import BalancedAgent
from truco_lab.selfplay.revised import RevisedAgent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REFERENCES = Path(__file__).with_name("reference_results.csv")
_REFERENCE_ROUNDS = 100
_QUICK = 1, 24, 2  # rounds, matches and replicates
_COLUMNS = ["scheme", "use", "opponent", "estimate", "low", "high", "data_low", "data_high"]
_COLUMNS += ["role", "cases", "rows", "data", "seed"]
_OPPONENTS_IN_A_TABLE = 3  # more would not fit a page
_PANEL = "a panel of NPS, the scripted and the random player"
_USES = (
    "When voted, all the cases of a position's cluster voted: a case that had won had 4 votes, one with half a win "
    "2.5, and any other 1. When revised, the answers of each cluster were learned by regret matching."
)
Opponents: TypeAlias = Mapping[str, tuple[Agent | None, int]]
"""By name, the agent, or None for the panel, and the matches that it plays."""


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Printed):
    """`results` are the experiment's own, for `differences` and `power`."""

    results: Results
    _references: pd.DataFrame

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per `scheme`, `use` and `opponent`, strongest against the first opponent first.

        `use` is "voted" or "revised" for a scheme, and "with cases" or "no cases" for any other agent.
        `role` is "entry" or "reference". `cases` is the size of the agent's base, and `rows` that of a strategy.
        """
        found = self.results.table
        sizes = found[found["measure"] != "win_rate"].pivot(
            index=["scheme", "use"], columns="measure", values="estimate"
        )
        table = found[found["measure"] == "win_rate"].join(sizes.round(), on=["scheme", "use"]).assign(role="entry")
        table = table[_COLUMNS].reset_index(drop=True)
        if not self._references.empty:
            table = pd.concat([table, self._references], ignore_index=True)
        against_first = table["estimate"].where(table["opponent"] == self._opponents[0])
        strength = against_first.groupby([table["role"], table["scheme"], table["use"]], sort=False).transform("max")
        table = table.astype({"cases": "Int64", "rows": "Int64"}).assign(unit="win rate")
        return table.loc[strength.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)

    @property
    def caption(self) -> str:
        """What the numbers are, the data, the seed, the sizes, and whether the reference results apply."""
        about = f"Win rates. {self.results.caption}"
        if self._references.empty:
            return f"{about} The reference results do not apply: they are for the people's BASELINE and our opponents."
        about += f" Reference results (*) come with the package, from seed {self._references['seed'].iloc[0]}."
        if "revised" not in set(self._references["use"]):
            about += f" Their revised agents are left out, because those had {_REFERENCE_ROUNDS} rounds."
        return about

    def methods(self) -> str:
        """A paragraph for a paper."""
        return self.results.methods()

    def plot(self, opponent: str | None = None, *, caption: bool = True, ax: "Axes | None" = None) -> "Axes":
        """The wins against one `opponent`, by default the first."""
        from truco_lab.ui.plots import plot_intervals

        opponent = one_of("opponent", opponent or self._opponents[0], self._opponents)
        rows = self._starred[self.table["opponent"] == opponent].rename(columns={"estimate": "win_rate"})
        about = self.caption
        if self.results.fallbacks:
            about += " The printed board has notes on fallbacks."
        return plot_intervals(rows, color="use", title=f"Against {opponent}", about=about, caption=caption, ax=ax)

    def to_latex(self, *, digits: int | None = None, caption: str | None = None, label: str = "") -> str:
        """A booktabs table for each three opponents. `caption` replaces the board's own, and "" omits it."""
        wide = self._wide(digits).replace(r"(?<=\d) to (?=\d)", "--", regex=True)
        tables: list[str] = []
        notes = self.results.brackets, self.results.fallbacks
        for start in range(2, wide.shape[1], _OPPONENTS_IN_A_TABLE):
            cells = wide[["scheme", "use", *wide.columns[start : start + _OPPONENTS_IN_A_TABLE]]]
            own = "" if tables else label
            tables.append(latex_table(cells, self.caption, caption, own, *notes, is_tight=True))
        return "\n".join(tables)

    @property
    def _opponents(self) -> list[str]:
        return self.results.table.query("measure == 'win_rate'")["opponent"].unique().tolist()

    @property
    def _starred(self) -> pd.DataFrame:
        stars = np.where(self.table["role"] == "reference", " *", "")
        return self.table.assign(scheme=self.table["scheme"].astype(str) + stars)

    def _wide(self, digits: int | None = None) -> pd.DataFrame:
        lines: dict[tuple[str, str], dict[str, str]] = {}
        for row in self._starred.itertuples():
            line = lines.setdefault((row.scheme, row.use), {"scheme": row.scheme, "use": row.use})
            line[f"wins against {row.opponent}"] = interval_text(row.estimate, row.low, row.high, WIN_RATE, digits)
        columns = ["scheme", "use", *(f"wins against {name}" for name in self._opponents)]
        return pd.DataFrame(lines.values(), columns=columns).fillna("")

    def _notes(self) -> list[str]:
        return [*self.results.fallbacks, self.caption]


def leaderboard(
    base: CaseBase,
    schemes: Mapping[str, Any],
    *,
    opponents: Mapping[str, Agent] | Sequence[Agent] | None = None,
    rounds: int = _REFERENCE_ROUNDS,
    matches: int = 8000,
    replicates: int = 10,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
    quick: bool = False,
) -> Leaderboard:
    """Rank clustering schemes by their win rates, with population intervals.

    Each scheme is the index of a `VotedAgent` and of a `RevisedAgent`. At the default size a k-means takes about six
    minutes of processor time. With `rounds=20, matches=1500, replicates=8` and one opponent, it takes less than one.

    Parameters
    ----------
    base : CaseBase
        The cases to cluster. On the people's BASELINE, the package's reference results are listed too, where they
        have your opponents and rounds.
    schemes : dict
        By name, anything that `CBRAgent` takes as `index`. An entry may also be an agent, which keeps all its cases, or
        a function from a replicate to an agent.
    opponents : dict, optional
        Agents by name. The first decides the ranking. The default is `balanced`, and with a quarter of the matches
        PVCNPS and the panel.
    rounds : int
        The self-play of a revised agent.
    matches : int
        Against each opponent, in each replicate.
    replicates, seed, n_jobs, progress, cache
        As in `experiment`.
    quick : bool
        Make the run tiny, whatever the sizes are, to try your code. Its numbers mean nothing.

    Returns
    -------
    Leaderboard
        It has `table`, `plot(opponent)`, `to_latex()`, `methods()`, `caption`, and the experiment's own `results`.
        The table has a row per `scheme`, `use` and `opponent`, with the win rate in `estimate`, `low` and `high`.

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
    require_named(schemes)
    rounds, matches, replicates = _QUICK if quick else (rounds, matches, replicates)
    require_count("rounds", rounds)
    require_matches(matches)
    indexes = {name: scheme for name, scheme in schemes.items() if is_scheme(scheme)}
    for index in indexes.values():
        RevisedAgent(base, index)  # a bad one is refused before any play
    rivals = _opponents(base, opponents, matches, progress)
    agents = [agent for agent, _ in rivals.values() if agent]
    require_same_rules([*agents, *schemes.values()], base.rules, "build it under the rules of the base")
    run: dict[str, Any] = {"seed": seed, "n_jobs": n_jobs, "progress": progress and "leaderboard", "cache": cache}
    run |= {"replicates": replicates, "matches": matches, "units": {"cases": "number", "rows": "number"}}
    for agent in agents:
        agent.prepare_once()
    results = experiment(partial(_strength, rounds, rivals), base, {"scheme": schemes}, strict=True, **run)
    references = _references(base, rivals, rounds, are_ours=opponents is None)
    advice = {
        row.scheme: f"A reference result is not paired with yours, so add it as an entry: {row.scheme!r}: {row.entry}"
        for row in pd.read_csv(REFERENCES).itertuples()
    }
    about = f"A revised agent had {counted(rounds, 'round')} of self-play." if indexes else ""
    described = results.described(about, _protocol(schemes, rivals), advice=advice)
    return Leaderboard(described, references[_COLUMNS][:0] if quick else references[_COLUMNS])


def _opponents(base: CaseBase, given: Any, matches: int, progress: bool) -> Opponents:
    if given is None:
        fewer = 2 * max(matches // 8, 1)
        balanced = BalancedAgent(rules=base.rules, progress=progress)
        return {"balanced": (balanced, matches), "PVCNPS": (CBRAgent(base), fewer), "panel": (None, fewer)}
    if not isinstance(given, Mapping | list | tuple) or not given:
        raise ValueError("name at least one opponent, as in opponents={'scripted': ScriptedAgent()}")
    return {name: (agent, matches) for name, agent in by_name(given).items()}


def _references(base: CaseBase, opponents: Opponents, rounds: int, are_ours: bool) -> pd.DataFrame:
    """Those that were played on the same base, with the same rounds and against the same opponents."""
    table = pd.read_csv(REFERENCES)
    names = {name: name for name in opponents} if are_ours else {}
    for name, (agent, _) in opponents.items():
        if type(agent) is BalancedAgent and (agent.rounds, agent.seed) == (BalancedAgent.rounds, BalancedAgent.seed):
            names["balanced"] = name
    table["opponent"] = table["opponent"].map(names)
    applies = (table["checksum"] == base.checksum) & ((table["use"] != "revised") | (rounds == _REFERENCE_ROUNDS))
    return table[applies & table["opponent"].notna()]


def _protocol(schemes: Mapping[str, Any], opponents: Opponents) -> str:
    indexes = {name: scheme for name, scheme in schemes.items() if is_scheme(scheme)}
    sentences = [schemes_in_words(indexes)]
    if indexes:
        sentences.append(_USES)
    for name, entry in schemes.items():
        if not is_scheme(entry):
            sentences.append(f"The entry {name} was {'' if isinstance(entry, Agent) else 'made by '}{in_prose(entry)}.")
    words = [
        f"{agent.description if agent else _PANEL} in {matches:,} matches" for agent, matches in opponents.values()
    ]
    return " ".join(filter(None, [*sentences, f"In every replicate, each agent played {listed(words)}."]))


def _strength(rounds: int, opponents: Opponents, rep: Replicate, scheme: Any) -> pd.Series:
    found: dict[tuple[str, str, str], Any] = {}
    for agent in _agents(rep, scheme, rounds):
        use = _use_of(agent)
        for name, (opponent, matches) in opponents.items():
            if opponent:
                found[use, name, "win_rate"] = rep.duel(agent, opponent, matches).pair_wins()
            else:
                found[use, name, "win_rate"] = rep.panel(agent, matches=matches)["panel_win_rate"]
        found[use, "", "cases"] = len(agent.base) if hasattr(agent, "base") else np.nan
        found[use, "", "rows"] = agent.rows if isinstance(agent, RevisedAgent) else np.nan
    return pd.Series(found, dtype=object).rename_axis(["use", "opponent", "measure"])


def _use_of(agent: Agent) -> str:
    if isinstance(agent, RevisedAgent | VotedAgent):
        return "revised" if isinstance(agent, RevisedAgent) else "voted"
    return "with cases" if agent.data else "no cases"


def _agents(rep: Replicate, entry: Any, rounds: int) -> list[Agent]:
    if not is_scheme(entry):
        require_agent(agent := entry if isinstance(entry, Agent) else entry(rep))
        return [agent]
    index = rep.scheme(entry)
    revised = RevisedAgent(rep.base, index, rounds=rounds, seed=rep.seed, progress=False)
    return [VotedAgent(rep.base, index, seed=rep.seed), revised]
