"""One replicate of an experiment: its sample of the data, its seed, and short ways to play with them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from truco_lab._util.seeds import derive
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, bootstrap_rows
from truco_lab.cbr.reuse import POLICIES, Policy
from truco_lab.experiments.duels import DuelResult, Tournament, duel, round_robin
from truco_lab.game.agent import Agent, by_name
from truco_lab.game.players import RandomAgent, ScriptedAgent
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Expert, learn

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Replicate:
    """What an experiment's function gets as `rep`. Every grid point meets the same replicates and deals."""

    whole_base: CaseBase = field(repr=False)
    seed: int
    is_bootstrap: bool
    matches: int
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    played: list[Agent] = field(default_factory=list, init=False, repr=False)
    """Internal: the agents of this grid point's matches, whose data its results name."""

    @cached_property
    def base(self) -> CaseBase:
        """The experiment's base as it is, or a bootstrap of its matches."""
        return self.resample(self.whole_base)

    @cached_property
    def held_out(self) -> CaseBase:
        """The cases of the matches that a bootstrap did not draw. On the data as they are, there are none."""
        matches = self.whole_base.origin["match"]
        return self.whole_base[~matches.isin(self.base.origin["match"])]

    def resample(self, data: Any) -> Any:
        """In a bootstrap, the matches of a case base, a table or an imitation's reviews, drawn with replacement.

        Data with the same matches get the same draw. An agent that holds no reviews stays as it is.
        """
        if isinstance(data, ImitationExpert):
            return replace(data, reviews=self.resample(data.reviews), seed=self.seed)
        if isinstance(data, Agent):
            return data
        if isinstance(data, CaseBase):
            return data[self.drawn_rows(data.origin["match"])] if self.is_bootstrap else data
        if not isinstance(data, pd.DataFrame) or "match" not in data:
            raise TypeError("resample takes a case base, a table with the column match, or an expert")
        return data.iloc[self.drawn_rows(data["match"])]

    def drawn_rows(self, matches: pd.Series) -> np.ndarray:
        """Internal: the positions of the rows that this replicate uses."""
        if not self.is_bootstrap:
            return np.arange(len(matches))
        return bootstrap_rows(matches, derive(self.seed, *matches.unique()))

    def agent(self, policy: str | Policy = "PVCNPS", base: CaseBase | None = None, **options: Any) -> CBRAgent:
        """A `CBRAgent` with this replicate's seed, by default on its base."""
        options.setdefault("seed", self.seed)
        return CBRAgent(self.base if base is None else base, policy, **options)

    def reference(self, policy: str | Policy = "PVCNPS", base: CaseBase | None = None, **options: Any) -> CBRAgent:
        """`agent`, clustered from another seed: the BASELINE to play against."""
        return self.agent(policy, base, **{"seed": derive(self.seed, "reference")} | options)

    def duel(self, first: Agent, second: Agent, matches: int | None = None) -> DuelResult:
        """A duel on this replicate's deals, by default of the experiment's `matches`."""
        self.played.extend((first, second))
        return duel(first, second, matches or self.matches, seed=self.seed, n_jobs=1, progress=False)

    def round_robin(self, agents: Iterable[Agent] | Mapping[str, Agent], matches: int | None = None) -> Tournament:
        """Likewise, a round robin."""
        named = by_name(agents)
        self.played.extend(named.values())
        return round_robin(named, matches or self.matches, seed=self.seed, n_jobs=1, progress=False)

    def panel(
        self, agent: Agent, opponents: Iterable[Agent] | Mapping[str, Agent] | None = None, matches: int | None = None
    ) -> dict[str, np.ndarray]:
        """The measure `panel_win_rate` and one for each opponent, who share the `matches` among them.

        By default they are the same in every replicate: NPS on the whole base, the scripted and the random player.
        """
        named = by_name(self._opponents if opponents is None else opponents)
        each = 2 * max((matches or self.matches) // (2 * len(named)), 1)
        wins = {f"{name}_win_rate": self.duel(agent, other, each).pair_wins() for name, other in named.items()}
        return {"panel_win_rate": np.mean(list(wins.values()), axis=0), **wins}

    @cached_property
    def _opponents(self) -> list[Agent]:
        return [CBRAgent(self.whole_base, "NPS"), ScriptedAgent(), RandomAgent()]

    def learn(self, expert: Expert, matches: int = 148, **options: Any) -> LearningRun:
        """`learn` on this replicate's base and seed, by default among its four reference agents."""
        options.setdefault("agents", [self.reference(policy) for policy in POLICIES])
        return learn(self.base, expert, matches, seed=self.seed, progress=False, **options)

    def once(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(rep, *arguments)`, computed once for all the grid points that ask for it."""
        if (function, arguments) not in self._kept:
            self._kept[function, arguments] = function(self, *arguments)
        return self._kept[function, arguments]
