"""Agents assembled from others, scenario by scenario."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_type
from truco_lab.cbr.explanation import Step
from truco_lab.cbr.open_agent import OpenAgent
from truco_lab.cbr.retriever import Queries
from truco_lab.game.agent import Agent, common_rules, data_of, require_agent
from truco_lab.game.batches import as_batch
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, by_key
from truco_lab.game.rules import Rules


class Assembled(OpenAgent):
    """Hands each view to the agent in charge of its scenario."""

    @abstractmethod
    def assemble(self) -> Mapping[int, Agent]:
        """The agent for each scenario."""

    @cached_property
    def _agents(self) -> tuple[list[Agent], np.ndarray]:
        """The distinct agents, and each scenario's place among them."""
        by_scenario, place = self.assemble(), np.zeros(max(SCENARIOS) + 1, int)
        place[list(by_scenario)], _ = pd.factorize(np.array([id(agent) for agent in by_scenario.values()]))
        return list({id(agent): agent for agent in by_scenario.values()}.values()), place

    @property
    def data(self) -> str | None:
        return data_of(self._agents[0]) if any(agent.data for agent in self._agents[0]) else None

    @property
    def rules(self) -> Rules | None:
        return common_rules(self._agents[0]) if any(agent.rules for agent in self._agents[0]) else None

    @cached_property
    def uses_counters(self) -> bool:
        return any(agent.uses_counters for agent in self._agents[0])

    def prepare(self) -> None:
        for agent in self._agents[0]:
            agent.prepare_once()

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views, self.uses_counters)
        answers = np.empty(len(views), np.int64)
        for agent, rows in self._shares(views):
            answers[rows] = agent.checked_answer(views.take(rows), rng)
        return answers

    def neighbours_of(self, queries: Queries) -> pd.DataFrame:
        return self._gathered(queries, lambda agent, own: agent.neighbours_of(own))

    def votes_of(self, queries: Queries, rng: np.random.Generator) -> pd.DataFrame:
        return self._gathered(queries, lambda agent, own: agent.votes_of(own, rng))

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        agent, _ = next(self._shares(views))
        if isinstance(agent, OpenAgent):
            return agent.explain_step(views, answer, rng)
        agent.checked_answer(views, rng or self._rng)  # it may draw, and a later lottery must draw as it did in play
        nothing = pd.DataFrame()
        return Step(views[0], ANSWER_WORDS[answer], None, nothing, nothing, None, nothing, agent.name)

    def _shares(self, views: np.ndarray) -> Iterator[tuple[Agent, np.ndarray]]:
        agents, place = self._agents
        places = place[views["scenario"]]
        return ((agent, rows) for i, agent in enumerate(agents) if len(rows := np.flatnonzero(places == i)))

    def _gathered(self, queries: Queries, table_of: Callable[[OpenAgent, Queries], pd.DataFrame]) -> pd.DataFrame:
        """The tables of the agents that use cases, in the order of the decisions."""
        agents, place = self._agents
        views, labels, left_out = queries
        tables = []
        for i, agent in enumerate(agents):
            if isinstance(agent, OpenAgent):
                rows = np.flatnonzero(place[views["scenario"]] == i)
                own = Queries(views.take(rows), pd.Index(rows), None if left_out is None else left_out.iloc[rows])
                tables.append(table_of(agent, own))
        if not tables:
            raise TypeError(f"no part of {self.name} uses cases")
        table = pd.concat(tables).sort_values("decision", kind="stable", ignore_index=True)
        return table.assign(decision=labels.take(table["decision"]))


@dataclass(frozen=True, eq=False)
class MixedAgent(Assembled):
    """Plays as `default`, but as one of the `parts` where that has the most specific key.

    A key is a scenario ("card/0"), a question ("envido_reply") or a family ("truco"). `seed` is for `choose`.
    """

    default: Agent
    parts: Mapping[str, Agent]
    _: KW_ONLY
    seed: int = 0

    def __post_init__(self) -> None:
        require_type("parts", self.parts, Mapping, "a dict of agents, as in {'envido': cfr}")
        for agent in (self.default, *self.parts.values()):
            require_agent(agent)
        self.assemble()

    def assemble(self) -> Mapping[int, Agent]:
        return by_key(self.parts, self.default, SCENARIOS, "scenario")

    @cached_property
    def name(self) -> str:
        return " + ".join([self.default.name, *(f"{agent.name} on {key}" for key, agent in self.parts.items())])
