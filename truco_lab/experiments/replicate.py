"""One replicate of an experiment: its sample of the data, its seed, and short ways to play with them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from truco_lab._util.workers import derive, fresh_streams, generator
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, times_drawn
from truco_lab.cbr.reuse import POLICIES, Policy
from truco_lab.experiments.duels import DuelResult, Tournament, duel, round_robin
from truco_lab.game.agent import Agent, by_name, common_rules, require_agent
from truco_lab.game.players import RandomAgent, ScriptedAgent
from truco_lab.io.merging import id_text
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Expert, learn

Result = TypeVar("Result")
RESAMPLES = {"halves": "half-samples", "bootstrap": "bootstraps"}
"""What the resampled replicates are called, by the way of resampling."""


@dataclass
class Used:
    """What a replicate's function has played with, for its results to name."""

    data: dict[str, None] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    rules: dict[str, None] = field(default_factory=dict)
    matches: set[int] = field(default_factory=set)

    def clear(self) -> None:
        vars(self).update(vars(Used()))

    def add(self, other: "Used") -> None:
        for name, noted in vars(other).items():
            getattr(self, name).update(noted)


@dataclass(frozen=True, eq=False)
class Replicate:
    """What an experiment's function gets as `rep`. Every grid point meets the same replicates and deals."""

    whole_base: CaseBase = field(repr=False)
    seed: int
    is_bootstrap: bool
    """Whether its matches are resampled, in either way."""
    matches: int
    resampling: str = "halves"
    number: int = 0  # among those of its kind
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    used: Used = field(default_factory=Used, init=False, repr=False)

    @cached_property
    def base(self) -> CaseBase:
        """The experiment's base as it is, or the matches of it that were drawn."""
        return (
            self.whole_base[self.drawn_rows(self.whole_base.origin["match"])] if self.is_bootstrap else self.whole_base
        )

    @cached_property
    def held_out(self) -> CaseBase:
        """The cases of the matches that were not drawn. On the data as they are, there are none."""
        matches = self.whole_base.origin["match"]
        return self.whole_base[~matches.isin(self.base.origin["match"])]

    def resample(self, data: Any) -> Any:
        """This replicate's sample of the matches of a case base, a table or an imitation's reviews.

        A match of the experiment's base has the same fate here as there. Any others are drawn among themselves, so
        data with the same ones get the same draw, in any order. An agent that holds no reviews stays as it is.
        """
        if isinstance(data, ImitationExpert):
            return replace(data, reviews=self.resample(data.reviews), seed=self.seed)
        if isinstance(data, Agent):
            return data
        if isinstance(data, CaseBase):
            self.used.files |= data.provenance.files
            return data[self.drawn_rows(data.origin["match"])] if self.is_bootstrap else data
        if not isinstance(data, pd.DataFrame) or "match" not in data:
            raise TypeError("resample takes a case base, a table with the column match, or an expert")
        self.used.files |= data.attrs.get("files", {})
        if self.resampling == "bootstrap" and "actions" in data and "hand" not in data:
            data = data.assign(
                hand=data.groupby("match").cumcount()
            )  # or a match drawn twice would pass for a long one
        return data.iloc[self.drawn_rows(data["match"])]

    def drawn_rows(self, matches: pd.Series) -> np.ndarray:
        """Internal: the positions of the rows that this replicate uses."""
        if not self.is_bootstrap:
            return np.arange(len(matches))
        match, ids = _numbered(matches)
        times = self._fates | self._drawn(_in_order(set(ids) - set(self._fates)))
        return np.arange(len(matches)).repeat(np.array([times[name] for name in ids], int)[match])

    @cached_property
    def _fates(self) -> dict[str, int]:
        """How often each match of the base is drawn. A bootstrap takes them as the base lists them."""
        _, ids = _numbered(self.whole_base.origin["match"])
        return self._drawn(ids if self.resampling == "bootstrap" else _in_order(ids))

    def _drawn(self, ids: list[str]) -> dict[str, int]:
        seed, count = derive(self.seed, *ids), len(ids)
        is_halved = self.resampling == "halves" or not count
        times = generator(seed, "halves").permutation(count) < count / 2 if is_halved else times_drawn(count, seed)
        return dict(zip(ids, times.tolist(), strict=True))

    def agent(self, policy: str | Policy = "PVCNPS", base: CaseBase | None = None, **options: Any) -> CBRAgent:
        """A `CBRAgent` with this replicate's seed, by default on its base."""
        options.setdefault("seed", self.seed)
        return CBRAgent(self.base if base is None else base, policy, **options)

    def reference(self, policy: str | Policy = "PVCNPS", base: CaseBase | None = None, **options: Any) -> CBRAgent:
        """`agent`, clustered from another seed: the BASELINE to play against."""
        return self.agent(policy, base, **{"seed": derive(self.seed, "reference")} | options)

    def duel(self, first: Agent, second: Agent, matches: int | None = None) -> DuelResult:
        """A duel on this replicate's deals, by default of the experiment's `matches`."""
        return duel(first, second, **self._contest([first, second], matches))

    def round_robin(self, agents: Iterable[Agent] | Mapping[str, Agent], matches: int | None = None) -> Tournament:
        """Likewise, a round robin."""
        named = by_name(agents)
        return round_robin(named, **self._contest(named.values(), matches))

    def _contest(self, agents: Collection[Agent], matches: int | None) -> dict[str, Any]:
        """Agents that learned under no rules play under the base's."""
        for agent in agents:
            require_agent(agent)
        rules, matches = common_rules(agents, self.whole_base.rules), matches or self.matches
        self.used.data |= {agent.data: None for agent in agents if agent.data}
        self.used.rules[str(rules)] = None
        self.used.matches.add(int(matches))
        for base in (getattr(agent, "base", None) for agent in agents):
            self.used.files |= base.provenance.files if isinstance(base, CaseBase) else {}
        return {"matches": matches, "rules": rules, "seed": self.seed, "n_jobs": 1, "progress": False}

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
            before = deepcopy(self.used)
            self.used.clear()
            with fresh_streams():
                self._kept[function, arguments] = function(self, *arguments), deepcopy(self.used)
            self.used.add(before)
        result, used = self._kept[function, arguments]
        self.used.add(used)  # so that a point's part is the same whichever point asked first
        return result


def _numbered(matches: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's match as a number, and their ids as text, since 7 may come back from another tool as "7" or 7.0."""
    match, ids = pd.factorize(matches, use_na_sentinel=False)
    return match, [str(id_text(name)) for name in ids]


def _in_order(ids: Iterable[str]) -> list[str]:
    return sorted(ids, key=lambda name: (len(name), name))
