"""The lab's soundest player: a network that learns by playing itself."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np

from truco_lab._util.checks import require_count
from truco_lab._util.seeds import generator
from truco_lab._util.workers import one_thread, progress_bar
from truco_lab.extras.network import Network
from truco_lab.extras.store import stored_path, training_once
from truco_lab.extras.training import Trainer, fading
from truco_lab.game.agent import Agent
from truco_lab.game.batches import as_batch
from truco_lab.game.rules import STANDARD, Rules, require_rules
from truco_lab.io.files import FileError, PathLike, read_parquet, write_parquet

_KIND = "balanced agent"
_RATES, _ENTROPIES, _PULL = (0.01, 0.0015), (0.004, 0.0014), 0.04
_IMITATION_RATES = 0.003, 0.0003
_TEACHERS = 200
_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class BalancedAgent(Agent):
    """Trains on first use, for `rounds` of 500 hands under `rules`, and is then read from the folder `cache`.

    The default takes about three minutes, and `cache` is by default the user's cache folder. `seed` decides
    the training, and `progress` shows its bar.
    """

    rounds: int = 7000
    _: KW_ONLY
    rules: Rules = STANDARD
    seed: int = 0
    cache: PathLike | None = None
    progress: bool = True
    name = "balanced"

    def __post_init__(self) -> None:
        require_count("rounds", self.rounds)
        require_rules(self.rules)

    def prepare(self) -> None:
        self.network  # noqa: B018

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.network.answer(as_batch(views), rng)

    @cached_property
    def network(self) -> Network:
        """Internal: what it has learned."""
        path = stored_path("balanced", self.rules, self.seed, self.rounds, self.cache)
        with training_once(path, lock=path):
            if not path.exists():
                write_parquet(self._trained().table(), path, _KIND, rules=str(self.rules))
            table, details = read_parquet(path, _KIND)
            if details.get("rules") != str(self.rules):
                raise FileError(f"{path}: trained under {details.get('rules')}, not {self.rules}")
            return replace(Network.from_table(table, self.rules, path), floor=_FLOOR)

    def _trained(self) -> Network:
        """Self-play circles an equilibrium, and only its average is near one. So a pupil imitates its past selves."""
        rng, lessons = generator(self.seed, "balanced"), ceil(self.rounds / 4)
        player, teachers = Trainer(Network.untrained(self.rules, rng), rng), []
        kept = set(np.linspace(0.3 * self.rounds, self.rounds - 1, _TEACHERS, dtype=int))
        with progress_bar(self.rounds + lessons, "training balanced", self.progress) as bar, one_thread():
            schedule = zip(fading(*_RATES, self.rounds), fading(*_ENTROPIES, self.rounds), strict=True)
            for number, (rate, entropy) in enumerate(schedule):
                player.improve(None, rate, entropy, _PULL)
                if number in kept:
                    teachers.append(replace(player.network, weights=player.network.weights.copy()))
                bar.update()
            pupil = Trainer(player.average, rng)
            for rate in fading(*_IMITATION_RATES, lessons):
                first, second = rng.integers(len(teachers), size=2)
                pupil.imitate(teachers[first], teachers[second], rate)
                bar.update()
        return pupil.average
