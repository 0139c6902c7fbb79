"""The lab's strongest player, and how it learns: a policy gradient in which every answer is tried on the same cards.

A round plays one more hand of many running matches. At each decision the likely answers are played out, and answer a
gains on answer b by

    sqrt(pi(a) pi(b)) * (Q(a) - Q(b) - entropy * log(pi(a) / pi(b)) - pull * log(pi(a) m(b) / (pi(b) m(a))))

where Q is the chance of winning the match, and the magnet m is the network's own recent past. Its pull damps the
circles in which two learners chase each other, as in magnetic mirror descent (Sokota and others, 2023).
"""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np

from truco_lab._util.arrays import join, take
from truco_lab._util.checks import PathLike, require_count
from truco_lab._util.compiled import compiled
from truco_lab._util.workers import generator, one_thread, progress_bar
from truco_lab.game.agent import Agent
from truco_lab.game.engine import STANDARD, Rules, require_rules
from truco_lab.game.questions import Question
from truco_lab.game.views import views_at
from truco_lab.game.words import as_batch
from truco_lab.io.formats import read_parquet, write_parquet
from truco_lab.selfplay.network import Network
from truco_lab.selfplay.playouts import Course, worth_of
from truco_lab.selfplay.stored import stored_path, training_once
from truco_lab.selfplay.training import RunningMatches, played_out

HANDS_A_ROUND = 500
_EXPLORATION = 0.1
_TREMBLE = 0.002  # the least that any move is expected, so that each has a reply
_ALWAYS_TRIED = 0.5  # rarer answers are played out less often
_ENTROPY_OF_CARDS = 0.3  # less rides on a card than on a bet
_MAGNET_STEP = 0.05


class Trainer:
    """Changes a copy of `start`, round by round. `average` smooths its weights and values over the latest rounds."""

    def __init__(self, start: Network, rng: np.random.Generator) -> None:
        self.network, self.average, self._magnet = (
            Network(start.weights.copy(), start.values.copy(), start.rules) for _ in range(3)
        )
        self._rng = rng
        self._steps = 0
        self._squares = np.zeros_like(start.weights)
        self._matches = RunningMatches(HANDS_A_ROUND, start.rules, rng)

    def improve(self, opponent: Agent | None, rate: float, entropy: float, pull: float = 0.0) -> None:
        """A round against `opponent`, or without one against itself."""
        explorer = replace(self.network, exploration=_EXPLORATION)
        seats = self._matches.seats
        finals = self._matches.next_hands(explorer, opponent or explorer)
        course = Course(finals)
        own = np.flatnonzero((course.states["to_act"] == seats[course.hands]) | (opponent is None))
        chances = self.network.chances(views_at(course.states, own))
        weights, hand_weights = _importance(course, own, chances, explorer.exploring(chances))
        tried = _tried(chances, weights, self._rng.random(len(own)))
        used = np.flatnonzero(tried.any(axis=1))
        views = views_at(course.states, own[used])
        chances = chances[used]
        tried = tried[used]
        worth = self._played_out(take(course.states, own[used]), tried, opponent)
        entropies = entropy * np.where(views["question"] == Question.CARD, _ENTROPY_OF_CARDS, 1)
        magnet = self._magnet.chances(views) if pull else chances
        self._climb(views, weights[used, None] * _pushes(chances, tried, worth, entropies, magnet, pull), rate)
        for side in (seats,) if opponent else (seats, 1 - seats):
            self._revalue(finals, side, rate / 2 * hand_weights)

    def imitate(self, first: Network, second: Network, rate: float) -> None:
        """A round of learning to answer as each of two teachers does against the other."""
        seats = self._matches.seats
        course = Course(self._matches.next_hands(first, second))
        is_first = course.states["to_act"] == seats[course.hands]
        asked = [views_at(course.states, np.flatnonzero(own)) for own in (is_first, ~is_first)]
        views = join(*asked)
        taught = np.concatenate([first.chances(asked[0]), second.chances(asked[1])])
        self._climb(views, taught - self.network.chances(views), rate)

    def _played_out(self, states: np.ndarray, tried: np.ndarray, opponent: Agent | None) -> np.ndarray:
        salt = int(self._rng.integers(1, 2**62))
        own = replace(self.network, salt=salt)
        other = replace(opponent, salt=salt) if isinstance(opponent, Network) else opponent or own
        return played_out(states, tried, own, other, self.network.values, self._rng)

    def _climb(self, views: np.ndarray, pushes: np.ndarray, rate: float) -> None:
        """A step of RMSProp."""
        self._steps += 1
        gradient = self.network.gradient(views, pushes)
        weights = self.network.weights
        self._squares += max(1 / self._steps, 0.002) * (gradient**2 + 1e-20 - self._squares)
        weights += rate * min(self._steps / 50, 1) * gradient / (np.sqrt(self._squares) + 1e-7)
        for follower, step in ((self.average, min(10 / self._steps, 1)), (self._magnet, _MAGNET_STEP)):
            follower.weights[:] += step * (weights - follower.weights)
            follower.values[:] += step * (self.network.values - follower.values)

    def _revalue(self, finals: np.ndarray, seats: np.ndarray, steps: np.ndarray) -> None:
        """Move the worth of each hand's score toward that of the next."""
        values = self.network.values
        rows = np.arange(len(finals))
        before = seats, finals["score"][rows, seats], finals["score"][rows, 1 - seats]
        np.add.at(values, before, np.minimum(steps, 0.1) * (worth_of(finals, seats, values) - values[before]))


def fading(first: float, last: float, rounds: int) -> list[float]:
    return np.geomspace(first, last, rounds).tolist()


def _importance(
    course: Course, own: np.ndarray, chances: np.ndarray, exploring: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What undoes exploration: the opponent's before each of these decisions, and both players' in each hand."""
    given = np.arange(len(own)), course.answers[own]
    seats = course.states["to_act"][own]
    logs = np.zeros((len(course.states), 2))
    logs[own, seats] = np.log((chances[given] + _TREMBLE) / exploring[given])
    before = logs.cumsum(axis=0) - logs
    return np.exp((before - before[course.firsts])[own, 1 - seats]), np.exp(np.bincount(course.hands, logs.sum(axis=1)))


@compiled
def _tried(chances: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For the answers that are to be played out, the chance that they had of it; for the rest, and a lone one, 0."""
    tried = np.zeros_like(chances)
    for i in range(len(chances)):
        count = 0
        for answer in range(chances.shape[1]):
            odds = np.sqrt(min(chances[i, answer] / _ALWAYS_TRIED, 1) * min(2 * weights[i], 1))
            if draws[i] < odds:
                tried[i, answer], count = odds, count + 1
        if count == 1:
            tried[i] = 0
    return tried


@compiled
def _pushes(
    chances: np.ndarray, tried: np.ndarray, worth: np.ndarray, entropies: np.ndarray, magnet: np.ndarray, pull: float
) -> np.ndarray:
    """The module's formula, summed over the pairs that were tried. One draw chose them, so the rarer decides."""
    pushes = np.zeros_like(chances)
    for i in range(len(chances)):
        for a in range(chances.shape[1]):
            for b in range(a if tried[i, a] else 0):
                if tried[i, b]:
                    odds = np.log(chances[i, a] / chances[i, b])
                    magnet_odds = np.log(magnet[i, a] / magnet[i, b])
                    gain = worth[i, a] - worth[i, b] - entropies[i] * odds - pull * (odds - magnet_odds)
                    push = np.sqrt(chances[i, a] * chances[i, b]) * gain / min(tried[i, a], tried[i, b])
                    pushes[i, a] += push
                    pushes[i, b] -= push
    return pushes


_KIND = "balanced agent"
_RATES, _ENTROPIES, _PULL = (0.01, 0.0015), (0.004, 0.0014), 0.04
_IMITATION_RATES = 0.003, 0.0003
_TEACHERS = 200
_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class BalancedAgent(Agent):
    """The default one comes with the package. Any other trains on first use, for `rounds` of 500 hands under `rules`.

    It is then read from the folder `cache`, by default the user's. 7,000 rounds take some minutes. `seed` decides the
    training, and `progress` shows its bar.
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
        _ = self.network

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.network.answer(as_batch(views), rng)

    @cached_property
    def network(self) -> Network:
        """Internal: what it has learned."""
        path = stored_path("balanced", self.rules, self.seed, self.rounds, self.cache)
        if (shipped := Path(__file__).with_name(path.name)).exists():
            path = shipped
        with training_once(path, lock=path):
            if not path.exists():
                self.train_into(path)
            table, details = read_parquet(path, _KIND)
            if details.get("rules") != str(self.rules):
                raise ValueError(f"{path}: trained under {details.get('rules')}, not {self.rules}")
            return replace(Network.from_table(table, self.rules, path), floor=_FLOOR)

    def train_into(self, path: Path) -> None:
        """Internal. Self-play circles an equilibrium, so a pupil imitates the average of its past selves."""
        rng = generator(self.seed, "balanced")
        lessons = ceil(self.rounds / 4)
        player = Trainer(Network.untrained(self.rules, rng), rng)
        teachers = []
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
        write_parquet(pupil.average.table(), path, _KIND, rules=str(self.rules))
