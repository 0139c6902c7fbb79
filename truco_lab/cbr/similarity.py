"""Similarity: the weighted mean, over a scenario's attributes, of each attribute's measure."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import VIEW_FIELDS
from truco_lab.support.checks import require_count, require_function

Measure: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From arrays of the query's and the cases' values to similarities between 0 and 1."""


@dataclass(frozen=True)
class Interval:
    """1 - |a - b| / span, and never below 0. A span of 1 is equality."""

    span: int

    def __post_init__(self) -> None:
        require_count("span", self.span)

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 1 - np.minimum(np.abs(a - b), self.span) / self.span


EQUAL = Interval(1)
_CARD_CODES = ("high", "middle", "low", *(f"{side}_{trick}" for side in ("own", "opponent") for trick in (1, 2, 3)))
_MEASURES = {
    **dict.fromkeys(_CARD_CODES, Interval(52)),
    **dict.fromkeys(("score", "opponent_score"), Interval(24)),
    **dict.fromkeys(("envido", "opponent_envido"), Interval(38)),
}


def paper_attributes(scenario: str) -> list[str]:
    """
    >>> paper_attributes("card/1")
    ['is_mao', 'high', 'middle', 'low', 'own_1', 'opponent_1']
    """
    question, _, variant = scenario.partition("/")
    if not question.startswith(("truco", "card")):
        return ["is_mao", "envido", "score", "opponent_score"] + ["envido_calls"] * (question == "envido_reply")
    begun, finished = range(1, (int(variant) + 1) // 2 + 1), range(1, int(variant) // 2 + 1)
    shared = [
        "is_mao",
        "high",
        "middle",
        "low",
        *(f"{side}_{trick}" for trick in begun for side in ("own", "opponent")),
    ]
    shared += [f"winner_{trick}" for trick in finished]
    if question == "card":
        return shared + [f"rank_{trick}" for trick in finished]
    return [*shared, "score", "opponent_score", "truco_level"]


@dataclass(frozen=True)
class Similarity:
    """The paper's similarity, with any `weights` (default 1), `measures` or `attributes` of your own."""

    weights: Mapping[str, float] = field(default_factory=dict)
    measures: Mapping[str, Measure] = field(default_factory=dict)
    attributes: Callable[[str], Sequence[str]] = paper_attributes

    def __post_init__(self) -> None:
        require_function("attributes", self.attributes, "a function from a scenario's name to a list of fields")
        used = {name for scenario in SCENARIOS.values() for name in self.attributes(scenario)}
        if unknown := used - set(VIEW_FIELDS):
            raise ValueError(f"a view has no {', '.join(sorted(unknown))}; it has {', '.join(VIEW_FIELDS)}")
        if unused := {*self.weights, *self.measures} - used:
            raise ValueError(f"{', '.join(sorted(unused))} is no attribute; choose from {', '.join(sorted(used))}")
        for name, weight in self.weights.items():
            if not 0 <= weight < math.inf:
                raise ValueError(f"the weight of {name} must be finite and not negative, not {weight}")
        if empty := [name for scenario, name in SCENARIOS.items() if not self.terms(scenario)]:
            raise ValueError(f"no attribute has any weight in {empty[0]}")

    def terms(self, scenario: int) -> list[tuple[str, float, Measure]]:
        """Each attribute that counts in a scenario, with its weight and measure."""
        return self._terms[scenario]

    @cached_property
    def _terms(self) -> dict[int, list[tuple[str, float, Measure]]]:
        return {
            scenario: [
                (name, weight, self.measures.get(name, _MEASURES.get(name, EQUAL)))
                for name in self.attributes(words)
                if (weight := self.weights.get(name, 1))
            ]
            for scenario, words in SCENARIOS.items()
        }

    def parts(self, view: np.void, cases: np.ndarray) -> dict[str, np.ndarray]:
        """How similar each case is to a view, by attribute."""
        return {
            name: measure(np.full(len(cases), view[name], int), cases[name].astype(int))
            for name, _, measure in self.terms(view["scenario"])
        }

    def between(self, view: np.void, cases: np.ndarray) -> np.ndarray:
        weights = np.array([weight for _, weight, _ in self.terms(view["scenario"])])
        return weights @ np.array(list(self.parts(view, cases).values()), float) / weights.sum()


PAPER_SIMILARITY = Similarity()
