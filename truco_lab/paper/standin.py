"""The simulated stand-in for the human hands."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.seeds import derive, generator
from truco_lab.experiments.duels import duel
from truco_lab.game.players import ScriptedAgent

# Fitted to the people's rates of calls and endings, and to nothing else
_TYPICAL = {
    "envido_above": 0.43,
    "truco_above": 0.74,
    "accept_above": 0.29,
    "raise_above": 0.88,
    "bluff": 0.07,
    "slow_play": 0.6,
    "give_up": 0.46,
    "noise": 0.3,
}
_PLAYERS = 8
_STYLE_SPREAD = 0.05


def simulate_hands(matches: int = 120, seed: int = 0) -> pd.DataFrame:
    """A hand log of this many `matches` among scripted players of mixed styles, who bet about as often as people.

    `seed` decides the players and the deals.
    """
    require_count("matches", matches)
    rng = generator(seed, "styles")
    styles: list[dict[str, Any]] = [
        {name: abs(rng.normal(mean, _STYLE_SPREAD)) for name, mean in _TYPICAL.items()} for _ in range(_PLAYERS)
    ]
    pairings = list(combinations(range(_PLAYERS), 2))
    logs = []
    for (a, b), numbers in zip(pairings, np.array_split(np.arange(matches), len(pairings)), strict=True):
        if len(numbers):
            agents = ScriptedAgent(**styles[a]), ScriptedAgent(**styles[b])
            hands = duel(*agents, 2 * len(numbers), seed=derive(seed, "stand-in", a, b), progress=False).hands
            hands = hands[hands["match"] % 2 == hands["pair"] % 2]  # people never see a deal twice
            names = {"scripted": f"simulated-{a}", "scripted (2)": f"simulated-{b}"}
            players = {column: hands[column].map(names) for column in ("mao_player", "pe_player")}
            logs.append(hands.assign(match=hands["pair"] + numbers[0], **players).drop(columns="pair"))
    return pd.concat(logs, ignore_index=True).assign(mao_source="simulated", pe_source="simulated")
