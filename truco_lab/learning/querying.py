"""When the expert is asked. A strategy scores a batch of candidates, and a budget decides which scores are enough."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from truco_lab._util.arrays import in_row_order
from truco_lab._util.checks import require_count, require_function
from truco_lab._util.compiled import compiled
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.game.agent import Agent
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import COUNTERS, UNKNOWN, VIEW_FIELDS, field_matrix, with_counters
from truco_lab.learning.consultation import Candidates, Consultation

Trigger: TypeAlias = Callable[[Consultation], Any]
Strategy: TypeAlias = Callable[[Candidates], Any]
COVERED_AT = 0.98
_FAMILY = len(COUNTERS) // 2  # the counters of the envido, and as many of the tricks
_REMEMBERED_SCORES = 2000
_DECISIONS_A_MATCH = 40  # a first guess, worth one match of evidence


def paper_trigger(asked: Candidates) -> np.ndarray:
    """The hand is weak enough to bluff or strong enough to play slowly, and LEARNING has no case like it yet."""
    return (asked.is_weak | asked.is_strong) & ~asked.is_covered


class Coverage:
    """Whether LEARNING has a case like this one. The counters of its family of bet are further attributes.

    One unequal counter is usually too far already, so cases are kept by scenario and counters, and few are compared.
    """

    def __init__(self, similarity: Similarity) -> None:
        terms = {term.attribute: term for scenario in SCENARIOS for term in similarity.terms(scenario)}
        self._attributes = sorted(terms, key=lambda attribute: attribute.function is not None)
        self._gaps = np.nan_to_num([terms[attribute].gaps() for attribute in self._attributes], nan=1)
        self._weights = np.zeros((max(SCENARIOS) + 1, len(terms)))
        for scenario in SCENARIOS:
            for term in similarity.terms(scenario):
                self._weights[scenario, self._attributes.index(term.attribute)] += term.weight
        self._farthest = ((1 - COVERED_AT) * (self._weights.sum(axis=1) + _FAMILY) + 1e-9).tolist()
        self._fields = np.array([VIEW_FIELDS.index(a.name) for a in self._attributes if not a.function], int)
        self._cases: dict[tuple, np.ndarray] = {}

    def add(self, views: np.ndarray, counters: np.ndarray) -> None:
        for key, values, family in self._described(views, counters):
            case = np.concatenate([values, family])[None]
            self._cases[key] = np.concatenate([self._cases[key], case]) if key in self._cases else case

    def covers(self, views: np.ndarray, counters: np.ndarray) -> list[bool]:
        """For each view, whether any case reaches 0.98."""
        return [
            key in self._cases
            and _nearest(values, family, self._cases[key], self._gaps, self._weights[key[0]]) <= self._farthest[key[0]]
            for key, values, family in self._described(views, counters)
        ]

    def _described(self, views: np.ndarray, counters: np.ndarray) -> Iterator[tuple[tuple, np.ndarray, np.ndarray]]:
        """For each view: its key, the values of the attributes, and its family's counters."""
        values = field_matrix(views).take(self._fields, axis=1)
        for attribute in self._attributes[len(self._fields) :]:
            values = np.column_stack([values, attribute.whole_steps(with_counters(views, counters))])
        for row, scenario in enumerate(views["scenario"].tolist()):
            is_tricks = SCENARIOS[scenario].startswith(("truco", "card"))
            family = counters[row, _FAMILY:] if is_tricks else counters[row, :_FAMILY]
            yield (scenario, family.tobytes() if self._farthest[scenario] < 1 else None), values[row], family


def coverages_of(agents: Sequence[Agent]) -> dict[tuple[int, int], Coverage]:
    """By an agent's place and a scenario. Each goes by the similarity of whoever plays there."""
    coverages, shared = {}, {}
    for (place, agent), scenario in product(enumerate(agents), SCENARIOS):
        player = agent.in_charge(scenario) if isinstance(agent, CaseAgent) else agent
        similarity = getattr(player, "similarity", PAPER_SIMILARITY)
        if id(similarity) not in shared:
            shared[id(similarity)] = Coverage(similarity)
        coverages[place, scenario] = shared[id(similarity)]
    return coverages


@compiled
def _nearest(values: np.ndarray, family: np.ndarray, cases: np.ndarray, gaps: np.ndarray, weights: np.ndarray) -> float:
    least = np.inf
    for case in cases:
        distance = 0.0
        for j in range(len(values)):
            distance += weights[j] * gaps[j, values[j] - UNKNOWN, case[j] - UNKNOWN]
        for j in range(_FAMILY):
            distance += family[j] != case[len(values) + j]
        least = min(least, distance)
    return least


@dataclass(frozen=True)
class AtRandom:
    """The control, as a trigger or a strategy: consult on a `rate` of all decisions, whatever they are."""

    rate: float

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1:
            raise ValueError(f"rate is a share from 0 to 1, not {self.rate}")

    def __call__(self, asked: Consultation | Candidates) -> Any:
        return asked.rng.random(len(asked) if isinstance(asked, Candidates) else None) < self.rate


def as_strategy(trigger: Trigger | None, strategy: Strategy | None) -> Strategy:
    if strategy is not None:
        require_function("strategy", strategy, "a function from a batch of candidates to their scores")
        if trigger is not None:
            raise ValueError("pass a trigger or a strategy, not both")
        return strategy
    if trigger is None:
        return paper_trigger
    require_function("trigger", trigger, "a function of a consultation, or AtRandom(rate)")
    if type(trigger) is AtRandom:
        return trigger
    return lambda batch: [_truth(trigger(batch[row])) for row in range(len(batch))]


def _truth(verdict: Any) -> bool:
    if verdict != verdict:
        raise ValueError("a trigger must return true or false, not NaN")
    return bool(verdict)


def scores_of(strategy: Strategy, batch: Candidates) -> np.ndarray:
    scores = np.asarray(in_row_order(strategy(batch)))
    if scores.shape != (len(batch),) or scores.dtype.kind not in "biuf":
        raise ValueError(f"a strategy must give one number for each of {len(batch)} candidates, not {scores!r}")
    if scores.dtype.kind == "f" and np.isnan(scores).any():
        raise ValueError(f"the strategy gave NaN for candidate {np.isnan(scores).argmax()}; give 0 to leave one out")
    return scores


class Budget:
    """Only a score above 0 is worth a consultation. By default every one is, until the `limit` is reached.

    `evenly`, the share of candidates that can be afforded is what is left over the candidates still expected, and a
    candidate is chosen if its score is in that top share of the recent ones.
    """

    def __init__(self, limit: int | None, evenly: bool, matches: int) -> None:
        require_count("budget", limit or 0, least=0, most=10**12)
        if evenly and limit is None:
            raise ValueError("evenly spends a budget over the run, so give a budget too")
        self.limit, self.evenly, self._matches = np.inf if limit is None else limit, evenly, matches
        self._recent = np.zeros(0)
        self._seen = 0

    def choose_evenly(self, scores: np.ndarray, spent: int, progress: float, rng: np.random.Generator) -> np.ndarray:
        """`progress` is the share of the run that has been played."""
        self._recent = np.append(self._recent[-_REMEMBERED_SCORES:], scores)
        self._seen = self._seen + len(scores)
        # A match can end at any moment, so the budget is due a little before the run is.
        due = 1 - max(0.06, 1 / (self._matches + 1))
        per_match = (self._seen + _DECISIONS_A_MATCH) / (progress * self._matches + 1)
        expected = max(due - progress, 0) * self._matches * per_match
        ordered = np.sort(self._recent)
        below, up_to = np.searchsorted(ordered, scores), np.searchsorted(ordered, scores, "right")
        share_above = 1 - (up_to - rng.random(len(scores)) * (up_to - below)) / len(ordered)  # random ties
        return (scores > 0) & (share_above * expected < self.limit - spent)
