"""An agent that averages the open-cards solver over every hand that the opponent may hold."""

from dataclasses import dataclass

import numpy as np

from truco_lab.game.odds import win_probability
from truco_lab.game.players import ScriptedAgent
from truco_lab.game.solved import solve


@dataclass(frozen=True, eq=False)
class SearchAgent(ScriptedAgent):
    """Plays the card that wins most often with open cards, and bets honestly on that chance.

    Its arguments are those of `ScriptedAgent`.
    """

    truco_above: float = 0.6
    accept_above: float = 0.4
    raise_above: float = 0.8
    bluff: float = 0.0
    slow_play: float = 0.0
    name = "search"

    def _judge(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return solve(views, win_probability(views))
