"""A `Match` behind PettingZoo's agent-environment cycle."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.lib.recfunctions import structured_to_unstructured
from pettingzoo import AECEnv

from truco_lab.cases.match import Match
from truco_lab.game.engine import Rules, require_rules
from truco_lab.game.questions import Answer
from truco_lab.game.views import COUNTERS, UNKNOWN, VIEW_FIELDS
from truco_lab.game.words import as_batch

_LARGEST = 255


class TrucoEnv(AECEnv):
    metadata: ClassVar = {"name": "truco_v0", "render_modes": ["ansi", "human"], "is_parallelizable": False}
    features = (*VIEW_FIELDS, *COUNTERS)
    """What each number of an observation is."""

    def __init__(self, rules: Rules, seed: int, render_mode: str | None) -> None:
        super().__init__()
        require_rules(rules)
        if render_mode not in (None, "ansi", "human"):
            raise ValueError(f"render_mode must be 'ansi', 'human' or None, not {render_mode!r}")
        self.rules, self.render_mode, self._seed, self._played = rules, render_mode, seed, 0
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces = {agent: spaces.Discrete(len(Answer)) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(UNKNOWN, _LARGEST, (len(self.features),), np.float32),
                action_mask=spaces.Box(0, 1, (len(Answer),), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def encode(self, views: Any) -> dict[str, np.ndarray]:
        """The `observation` and the `action_mask` of each view, a row each."""
        views = as_batch(views, counters=True)
        numbers = structured_to_unstructured(views[list(self.features)], np.float32)
        mask = views["legal"][:, None] >> np.arange(len(Answer)) & 1
        return {"observation": np.minimum(numbers, _LARGEST), "action_mask": mask.astype(np.int8)}

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        if seed is not None:
            self._seed, self._played = seed, 0
        # One match of each duplicate pair, so that no deals come twice, and each player leads in turn.
        number = 2 * self._played + self._played % 2
        self.match = Match(self._seed, number=number, rules=self.rules, names=self.possible_agents)
        self._played += 1
        self.agents = self.possible_agents.copy()
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, dict] = {agent: {} for agent in self.agents}
        self.agent_selection = self.agents[self.match.mao]

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        view = self.match.view_of(self.possible_agents.index(agent))
        return {name: rows[0] for name, rows in self.encode(view).items()}

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        if (player := self.match.step(np.asarray(action).item()).to_act) is not None:
            self.agent_selection = self.possible_agents[player]
            return
        self.rewards = {agent: 1.0 if i == self.match.winner else -1.0 for i, agent in enumerate(self.agents)}
        self.terminations = dict.fromkeys(self.agents, True)
        self._accumulate_rewards()

    def render(self) -> str | None:
        text = f"{self.match!r}\n{self.match.hand!r}"
        if self.render_mode == "human":
            print(text)
        return text if self.render_mode == "ansi" else None

    def close(self) -> None:
        """There is nothing to release."""
