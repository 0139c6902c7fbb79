"""The agents of a learning run: who sits at which table, and their answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from truco_lab._util.checks import require_count
from truco_lab._util.seeds import generator
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duels import by_name
from truco_lab.game.agent import Agent
from truco_lab.game.tables import Tables
from truco_lab.learning.transcript import LEARNER


class Players:
    """Each match draws its learner and his opponent from the `agents`. Only the learners are ever refitted."""

    def __init__(
        self, base: CaseBase, agents: Sequence[Agent] | Mapping[str, Agent] | None, refit_every: int | None, seed: int
    ) -> None:
        self.opponents = list(by_name(agents or [CBRAgent(base, policy, seed=seed) for policy in POLICIES]).values())
        self.learners, self._refit_every, self._seed, self._cases_known = self.opponents, refit_every, seed, 0
        if refit_every is not None:
            require_count("refit_every", refit_every)
            if others := [agent.name for agent in self.opponents if "base" not in agent.get_params()]:
                raise ValueError(f"refit_every adds cases to each agent's base, but {others[0]} has none")

    def seat(self, numbers: range) -> list[tuple[str, str]]:
        """Draw the two agents of each of these matches, and give their names."""
        streams = [generator(self._seed, "learning", match) for match in numbers]
        self.seated = np.array([rng.integers(len(self.opponents), size=2) for rng in streams]).T.copy()
        """By player and table."""
        self._rng = streams[0]
        return [(self.opponents[a].name, self.opponents[b].name) for a, b in self.seated.T]

    def answers(self, tables: Tables, player: int, waiting: np.ndarray) -> np.ndarray:
        agents, seated = self.learners if player == LEARNER else self.opponents, self.seated[player][waiting]
        if len(waiting) == 1:
            return self._ask(agents[seated[0]], tables, waiting)
        answers = np.empty(len(waiting), np.int64)
        for number, agent in enumerate(agents):
            if len(rows := (seated == number).nonzero()[0]):
                answers[rows] = self._ask(agent, tables, waiting[rows])
        return answers

    def _ask(self, agent: Agent, tables: Tables, waiting: np.ndarray) -> np.ndarray:
        return agent.checked_answer(tables.views(waiting, agent.uses_counters), self._rng)

    def is_due(self, cases: int) -> bool:
        return self._refit_every is not None and cases >= self._cases_known + self._refit_every

    def refit(self, learned: CaseBase) -> None:
        settings = [agent.get_params() for agent in self.opponents]
        self.learners = [
            type(agent)(**own | {"base": own["base"] + learned})
            for agent, own in zip(self.opponents, settings, strict=True)
        ]
        self._cases_known = len(learned)
