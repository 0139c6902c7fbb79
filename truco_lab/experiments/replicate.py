"""One replicate of an experiment: its sample of the data, its seed, and short ways to play with them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from truco_lab._util.notes import Notes, note, noting
from truco_lab._util.workers import derive, fresh_streams, generator
from truco_lab.cases.hands import check_log
from truco_lab.cases.keys import match_groups
from truco_lab.cases.replay import match_ids
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, note_sources
from truco_lab.cbr.clustering import Clustering, for_rows
from truco_lab.cbr.profile import ROLES
from truco_lab.cbr.reuse import POLICIES, Policy
from truco_lab.experiments.duels import DuelResult, Tournament, duel, round_robin
from truco_lab.game.agent import Agent, by_name, common_rules, require_agent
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
    is_half_sample: bool
    """Whether it has a random half of the matches."""
    matches: int
    number: int = 0  # among those of its kind
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def base(self) -> CaseBase:
        """The experiment's base, or its half-sample."""
        note("resampled", self.whole_base.data)
        return self._base

    @cached_property
    def _base(self) -> CaseBase:
        return self.whole_base[self.rows] if self.is_half_sample else self.whole_base

    @cached_property
    def rows(self) -> np.ndarray:
        """Internal: the positions of its cases in the whole base."""
        return self._drawn_rows(self.whole_base.match_groups)

    @property
    def held_out(self) -> CaseBase:
        """The cases of the matches that were not drawn. In a replicate on all the data, there are none."""
        note("resampled", self.whole_base.data)
        return self.whole_base[~np.isin(np.arange(len(self.whole_base)), self.rows)]

    def resample(self, data: Any) -> Any:
        """This replicate's sample of the matches of a case base, a table or an imitation's reviews.

        A match that is left out of the base is also left out here. Other matches are drawn among themselves, so data
        with the same ones get the same draw, in any order. Namesakes go together, and so do the matches of a pair.
        An agent that holds no reviews stays as it is.
        """
        if isinstance(data, ImitationExpert):
            return replace(data, reviews=self.resample(data.reviews), seed=self.seed)
        if isinstance(data, Agent):
            return data
        if isinstance(data, CaseBase):
            note("resampled", data.data)
            note_sources(data.provenance.files)
            return data[self._rows_of(data.origin)] if self.is_half_sample else data
        if not isinstance(data, pd.DataFrame) or "match" not in data:
            raise TypeError("resample takes a case base, a table with the column match, or an expert")
        note("resampled", "a table")
        note_sources(data.attrs.get("files", {}))
        return data.iloc[self._rows_of(data)] if self.is_half_sample else data

    def _rows_of(self, table: pd.DataFrame) -> np.ndarray:
        """A row without an id is a match by itself."""
        if "actions" in table:  # a hand log gets its ids as the base did
            hands = check_log(table).hands
            table = hands.assign(match=match_ids(hands))
        ids = match_groups(self.whole_base.origin, table)
        return self._drawn_rows(ids.fillna(ids.index.to_series().map("row {}".format)))

    def _drawn_rows(self, ids: pd.Series) -> np.ndarray:
        if not self.is_half_sample:
            return np.arange(len(ids))
        in_base = set(self.whole_base.match_groups.unique())
        return np.flatnonzero(ids.isin(self._half_of(in_base) + self._half_of(set(ids.unique()) - in_base)))

    def _half_of(self, matches: set[str]) -> list[str]:
        ids = sorted(matches, key=lambda name: (len(name), name))
        places = generator(derive(self.seed, *ids), "halves").permutation(len(ids))
        return [name for name, place in zip(ids, places, strict=True) if place < len(ids) / 2]

    def scheme(self, clustering: Clustering) -> Clustering:
        """Internal: a clustering of the whole base, with any values for each case cut to this replicate's."""
        return for_rows(clustering, self.rows, len(self.whole_base))

    def agent(self, policy: str | Policy = "PVCNPS", base: CaseBase | None = None, **options: Any) -> CBRAgent:
        """A `CBRAgent` with this replicate's seed, by default on its base."""
        options.setdefault("seed", self.seed)
        if base is None:
            options |= {role: self.scheme(options[role]) for role in ROLES if role in options}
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
        rules = common_rules(agents, self.whole_base.rules)
        matches = matches or self.matches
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
        note("win rates", *wins)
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
            with fresh_streams(), noting(Notes()) as notes:
                self._kept[function, arguments] = function(self, *arguments), notes
        result, notes = self._kept[function, arguments]
        for kind, text in notes:  # so that a point's part is the same whichever point asked first
            note(kind, text)
        return result
