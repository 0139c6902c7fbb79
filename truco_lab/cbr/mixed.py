"""An agent that is another agent in each scenario."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_type
from truco_lab.cbr.case_agent import CaseAgent, gathered, part_of
from truco_lab.cbr.explanation import Step
from truco_lab.game.agent import Agent, common_rules, data_of, require_agent
from truco_lab.game.engine import Rules
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, by_key
from truco_lab.game.words import as_batch


@dataclass(frozen=True, eq=False)
class MixedAgent(CaseAgent):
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
        by_key(self.parts, self.default, SCENARIOS, "scenario")  # refuses an unknown key
        vars(self)["parts"] = dict(self.parts)  # later edits change nothing

    @cached_property
    def name(self) -> str:
        return " + ".join([self.default.name, *(f"{agent.name} on {key}" for key, agent in self.parts.items())])

    @cached_property
    def _agents(self) -> list[tuple[Agent, np.ndarray]]:
        """The distinct agents, each with a flag for the scenarios that it is in charge of."""
        in_charge = by_key(self.parts, self.default, SCENARIOS, "scenario")
        distinct = {id(agent): agent for agent in in_charge.values()}.values()
        return [(agent, np.array([in_charge.get(s) is agent for s in range(max(SCENARIOS) + 1)])) for agent in distinct]

    @property
    def data(self) -> str | None:
        with_data = [agent for agent, _ in self._agents if agent.data]
        return data_of(with_data) if with_data else None

    @property
    def rules(self) -> Rules | None:
        with_rules = [agent for agent, _ in self._agents if agent.rules]
        return common_rules(with_rules) if with_rules else None

    @cached_property
    def uses_counters(self) -> bool:
        return any(agent.uses_counters for agent, _ in self._agents)

    @property
    def notes(self) -> list[str]:
        return [sentence for agent, _ in self._agents for sentence in agent.notes]

    def note_cases(self) -> None:
        for agent, _ in self._agents:
            agent.note_cases()

    def prepare(self) -> None:
        for agent, _ in self._agents:
            agent.prepare_once()

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views, self.uses_counters)
        answers = np.empty(len(views), np.int64)
        for agent, rows in self._shares(views):
            if len(rows):
                answers[rows] = agent.checked_answer(views.take(rows), rng)
        return answers

    def neighbours_of(self, views: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        return gathered((rows, agent.neighbours_of(*own)) for agent, rows, own in self._with_cases(views, left_out))

    def votes_of(self, views: np.ndarray, left_out: pd.DataFrame | None, rng: np.random.Generator) -> pd.DataFrame:
        return gathered((rows, agent.votes_of(*own, rng=rng)) for agent, rows, own in self._with_cases(views, left_out))

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        agent = self.in_charge(views["scenario"][0])
        if isinstance(agent, CaseAgent):
            return agent.explain_step(views, answer, rng)
        agent.checked_answer(views, rng or self._rng)  # it may draw, and a later lottery must draw as it did in play
        nothing = pd.DataFrame()
        return Step(views[0], ANSWER_WORDS[answer], None, nothing, nothing, None, nothing, agent.name)

    def in_charge(self, scenario: int) -> Agent:
        agent = next(agent for agent, is_in_charge in self._agents if is_in_charge[scenario])
        return agent.in_charge(scenario) if isinstance(agent, CaseAgent) else agent

    def _shares(self, views: np.ndarray) -> list[tuple[Agent, np.ndarray]]:
        scenarios = views["scenario"].astype(np.int64)
        return [(agent, is_in_charge[scenarios].nonzero()[0]) for agent, is_in_charge in self._agents]

    def _with_cases(
        self, views: np.ndarray, left_out: pd.DataFrame | None
    ) -> Iterator[tuple[CaseAgent, np.ndarray, tuple[np.ndarray, pd.DataFrame | None]]]:
        """Each part that uses cases, with its rows of the batch, and their views and matches."""
        if not any(isinstance(agent, CaseAgent) and agent.data for agent, _ in self._agents):
            raise TypeError(f"no part of {self.name} uses cases")
        for agent, rows in self._shares(views):
            if isinstance(agent, CaseAgent) and agent.data:
                yield agent, rows, part_of(views, left_out, rows)
