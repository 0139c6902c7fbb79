"""A best response to a fixed agent, learned by temporal differences.

Q(view, answer) is the worth of the score plus one hashed weight from each of several tilings of the view. After each
batch of matches, Watkins's Q(lambda) runs backwards through the hands.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab._util.seeds import derive
from truco_lab._util.workers import progress_bar
from truco_lab.experiments.duels import CHUNK_MATCHES, duel
from truco_lab.extras.abstraction import betting_key, holding_key, options, rough_holding_key, stakes_key
from truco_lab.extras.values import final_value, match_values, value_after
from truco_lab.game.agent import Agent, common_rules
from truco_lab.game.questions import count_answers, nth_answer
from truco_lab.game.rules import Rules
from truco_lab.game.scoring import scramble

_WEIGHTS = 2**22
_LAMBDA = 0.5
_LEAST_STEP = 0.002


@dataclass(frozen=True, eq=False, repr=False)
class Tiles(Agent):
    weights: np.ndarray
    learned_under: Rules
    exploration: float = 0.0

    @property
    def rules(self) -> Rules:
        return self.learned_under

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _answers(views, self.weights, rng.random(len(views)), self.exploration)

    def table(self) -> pd.DataFrame:
        used = np.flatnonzero(self.weights)
        return pd.DataFrame({"place": used, "weight": self.weights[used]})

    @classmethod
    def from_table(cls, table: pd.DataFrame, rules: Rules) -> "Tiles":
        weights = np.zeros(_WEIGHTS, np.float32)
        weights[table["place"]] = table["weight"]
        return cls(weights, rules)


def tiles_against(victim: Agent, matches: int, seed: int, progress: bool) -> Tiles:
    learner = Tiles(np.zeros(_WEIGHTS, np.float32), common_rules([victim]))
    values, visits = match_values(learner.rules.target).copy(), np.zeros(_WEIGHTS, np.int32)
    batches = -(-matches // CHUNK_MATCHES)
    with progress_bar(batches, f"tiles against {victim.name}", progress) as bar:
        for batch in range(batches):
            explorer = replace(learner, exploration=0.25 * (1 - batch / batches) + 0.02)
            result = duel(
                explorer, victim, CHUNK_MATCHES, seed=derive(seed, "exploiter", batch), n_jobs=1, progress=False
            )
            decisions, _, player = result.coded_decisions()
            _learn(decisions, np.flatnonzero(player == 0), result.final_states(), learner.weights, visits, values)
            bar.update()
    return learner


@compiled
def _tiles(v: Record) -> tuple[int, int, int, int]:
    """Where each tiling keeps its weights for this view, one after another by option."""
    betting, rough = betting_key(v) << 36, rough_holding_key(v) << 12
    scores = (v.score * 128 + v.opponent_score) << 12
    return (
        _place(betting + rough),
        _place(betting + (holding_key(v) << 12) + 1),
        _place(betting + rough + (stakes_key(v) << 2) + 2),
        _place(betting + scores + 3),
    )


@compiled
def _place(key: int) -> int:
    return widen(scramble(np.uint64(key)) % np.uint64(_WEIGHTS - 8))


@compiled
def _advantage(weights: np.ndarray, tiles: tuple[int, ...], option: int) -> float:
    total = 0.0
    for tile in tiles:
        total += weights[tile + option]
    return total


@compiled
def _best_option(weights: np.ndarray, tiles: tuple[int, ...], count: int) -> int:
    best = 0
    for option in range(1, count):
        if _advantage(weights, tiles, option) > _advantage(weights, tiles, best):
            best = option
    return best


@compiled
def _answers(views: np.ndarray, weights: np.ndarray, draws: np.ndarray, exploration: float) -> np.ndarray:
    answers = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        count = count_answers(options(v))
        option = (
            int(draws[i] / exploration * count) if draws[i] < exploration else _best_option(weights, _tiles(v), count)
        )
        answers[i] = nth_answer(options(v), option)
    return answers


@compiled
def _learn(
    decisions: np.ndarray,
    own: np.ndarray,
    finals: np.ndarray,
    weights: np.ndarray,
    visits: np.ndarray,
    values: np.ndarray,
) -> None:
    hand, target = -1, 0.0
    for n in range(len(own) - 1, -1, -1):
        d = decisions[own[n]]
        if d.hand_id != hand:
            hand, target = d.hand_id, final_value(values, finals[d.hand_id], 1 - d.is_mao)
        count = count_answers(options(d))
        if count > 1:
            tiles, taken = _tiles(d), count_answers(options(d) & ((1 << d.answer) - 1))
            worth = value_after(values, d.score + d.gained, d.opponent_score + d.conceded, 0, 0)
            best, error = _best_option(weights, tiles, count), target - worth - _advantage(weights, tiles, taken)
            greedy = worth + _advantage(weights, tiles, best)
            for tile in tiles:
                visits[tile + taken] += 1
                weights[tile + taken] += error * max(1 / (visits[tile + taken] + 30), _LEAST_STEP)
            target = _LAMBDA * target + (1 - _LAMBDA) * greedy if taken == best else greedy
        if n == 0 or decisions[own[n - 1]].hand_id != hand:
            values[d.score, d.opponent_score] += _LEAST_STEP * (target - values[d.score, d.opponent_score])
