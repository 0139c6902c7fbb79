"""When the expert is asked. A strategy scores a batch of candidates, and a budget decides which scores are enough."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from truco_lab._util.checks import require_count, require_function
from truco_lab._util.compiled import compiled
from truco_lab.learning.consultation import Candidates, Consultation

Trigger: TypeAlias = Callable[[Consultation], Any]
Strategy: TypeAlias = Callable[[Candidates], Any]
_REMEMBERED_SCORES = 2000
_DECISIONS_A_MATCH = 40  # a first guess, worth one match of evidence


def paper_trigger(asked: Candidates) -> np.ndarray:
    """The hand is weak enough to bluff or strong enough to play slowly, and LEARNING has no case like it yet."""
    return _is_due(asked.facts.p, asked.labelling.weak, asked.labelling.strong, asked.facts.is_covered)


@compiled
def _is_due(p: np.ndarray, weak: float, strong: float, is_covered: np.ndarray) -> np.ndarray:
    return ((p < weak) | (p > strong)) & ~is_covered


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
    scores = np.asarray(strategy(batch))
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
        require_count("budget", limit or 0, least=0)
        if evenly and limit is None:
            raise ValueError("evenly spends a budget over the run, so give a budget too")
        self.limit, self.evenly, self._matches = np.inf if limit is None else limit, evenly, matches
        self._recent, self._seen = np.zeros(0), 0

    def choose_evenly(self, scores: np.ndarray, spent: int, progress: float, rng: np.random.Generator) -> np.ndarray:
        """`progress` is the share of the run that has been played."""
        self._recent, self._seen = np.append(self._recent[-_REMEMBERED_SCORES:], scores), self._seen + len(scores)
        # A match can end at any moment, so the budget is due a little before the run is.
        due = 1 - max(0.06, 1 / (self._matches + 1))
        per_match = (self._seen + _DECISIONS_A_MATCH) / (progress * self._matches + 1)
        expected = max(due - progress, 0) * self._matches * per_match
        ordered = np.sort(self._recent)
        below, up_to = np.searchsorted(ordered, scores), np.searchsorted(ordered, scores, "right")
        share_above = 1 - (up_to - rng.random(len(scores)) * (up_to - below)) / len(ordered)  # ties fall by lot
        return (scores > 0) & (share_above * expected < self.limit - spent)
