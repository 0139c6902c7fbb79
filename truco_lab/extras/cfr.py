"""Regret minimisation on single hands at random scores, for the chance of winning the match."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.compiled import compiled
from truco_lab._util.seeds import derive, generator
from truco_lab._util.workers import progress_bar
from truco_lab.extras import regret
from truco_lab.extras.abstraction import MOST_OPTIONS, information_key, options
from truco_lab.extras.store import stored_path, training_once
from truco_lab.extras.values import match_values
from truco_lab.game import engine
from truco_lab.game.agent import Agent
from truco_lab.game.batches import as_batch
from truco_lab.game.questions import SCENARIOS, count_answers, nth_answer
from truco_lab.game.rules import STANDARD, Rules
from truco_lab.game.scoring import random_deals
from truco_lab.io.files import PathLike, read_parquet, write_parquet

HANDS_A_ROUND = 10_000
_KIND = "cfr agent"
_ROUNDS_A_CHECKPOINT = 50
_TABLE_SIZE = 2**22  # over twice the abstraction's information sets
_COLUMNS = {field: [f"{field}_{option}" for option in range(MOST_OPTIONS)] for field in ("regrets", "played")}


@dataclass(frozen=True, eq=False)
class CFRAgent(Agent):
    """Trains on first use, for `rounds` of 10,000 hands under `rules`, and is then read from the folder `cache`.

    That is by default the user's cache folder. Training that was interrupted, or that had fewer rounds, is resumed,
    with the same result as a single run. `seed` decides it, and `progress` shows its bar. Answers that the average
    strategy gives less often than `floor` are dropped, being mostly early noise.
    """

    rounds: int = 150
    _: KW_ONLY
    floor: float = 0.1
    rules: Rules = STANDARD
    seed: int = 0
    cache: PathLike | None = None
    progress: bool = True
    name = "cfr"

    def __post_init__(self) -> None:
        require_count("rounds", self.rounds)

    def prepare(self) -> None:
        self._strategy  # noqa: B018

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        return _draw_answers(views, *self._strategy, rng.random(len(views)))

    @property
    def information_sets(self) -> int:
        return len(self._strategy[0])

    @cached_property
    def _strategy(self) -> tuple[np.ndarray, np.ndarray]:
        with training_once(self._path(self.rounds), lock=self._path("training")):
            nodes = self._trained()
        played = nodes["played"]
        played *= played >= np.minimum(self.floor * played.sum(axis=1), played.max(axis=1))[:, None]
        return nodes["key"].copy(), np.rint(255 * played / np.maximum(played.max(axis=1, keepdims=True), 1e-30)).astype(
            np.uint8
        )

    def _path(self, stage: object) -> Path:
        return stored_path("cfr", self.rules, self.seed, stage, self.cache)

    def _trained(self) -> np.ndarray:
        saved = [
            r for r in range(1, self.rounds + 1) if self._path(r).exists() or self._path(f"{r}-checkpoint").exists()
        ]
        done, checkpoint = max(saved, default=0), self._path(f"{max(saved, default=0)}-checkpoint")
        nodes = (
            _load(self._path(done) if self._path(done).exists() else checkpoint) if done else np.zeros(0, regret.NODE)
        )
        if done == self.rounds:
            return nodes
        table, everything = np.zeros(_TABLE_SIZE, regret.NODE), np.full(max(SCENARIOS) + 1, -1)
        regret.insert(table, nodes)
        with progress_bar(self.rounds - done, "training cfr", self.progress) as bar:
            for number in range(done + 1, self.rounds + 1):
                seed = derive(self.seed, "cfr", number) // 2
                scores = generator(seed).integers(self.rules.target, size=(HANDS_A_ROUND, 2))
                deals = engine.new_states(random_deals(HANDS_A_ROUND, seed), scores, self.rules)
                # Later rounds weigh more, so that the first, blind ones fade.
                regret.improve(table, deals, match_values(self.rules.target), everything, float(number), seed)
                bar.update()
                if number == self.rounds or number % _ROUNDS_A_CHECKPOINT == 0:
                    used = np.flatnonzero(table["key"])
                    nodes, stale = table[used[np.argsort(table["key"][used])]], checkpoint
                    checkpoint = self._path(number if number == self.rounds else f"{number}-checkpoint")
                    _save(nodes, checkpoint)
                    stale.unlink(missing_ok=True)
        return nodes


def _save(nodes: np.ndarray, path: Path) -> None:
    columns = {name: nodes[field][:, i] for field, names in _COLUMNS.items() for i, name in enumerate(names)}
    write_parquet(pd.DataFrame({"key": nodes["key"], **columns}), path, _KIND)


def _load(path: Path) -> np.ndarray:
    table, _ = read_parquet(path, _KIND)
    nodes = np.zeros(len(table), regret.NODE)
    nodes["key"], nodes["regrets"], nodes["played"] = (
        table["key"],
        table[_COLUMNS["regrets"]],
        table[_COLUMNS["played"]],
    )
    return nodes


@compiled
def _draw_answers(views: np.ndarray, keys: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Where training never went, the options are equally likely."""
    answers = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        count, key = count_answers(options(v)), information_key(v)
        chosen, row = int(draws[i] * count), np.searchsorted(keys, key) if count > 1 else len(keys)
        if row < len(keys) and keys[row] == key and weights[row].max() > 0:
            left, chosen = draws[i] * weights[row].sum() - weights[row, 0], 0
            while left >= 0 and chosen < count - 1:
                chosen += 1
                left -= weights[row, chosen]
        answers[i] = nth_answer(options(v), chosen)
    return answers
