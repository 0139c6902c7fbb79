"""Similarity: the weighted mean, over a scenario's attributes, of each attribute's measure.

An attribute is a view's field, a value derived from it, a counter, or a user's own function.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import psutil

from truco_lab._util.arrays import join
from truco_lab._util.checks import look_up, require_function, require_type
from truco_lab._util.compiled import compiled, widen
from truco_lab.game.hand import Hand
from truco_lab.game.odds import win_probability
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.solver import solved_cards, solved_probability
from truco_lab.game.views import COUNTERS, UNKNOWN, VIEW_FIELDS, best_first, card_to_beat, views_for
from truco_lab.game.words import as_batch

Function: TypeAlias = Callable[[np.ndarray], np.ndarray]
Measure: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From arrays of the query's and the cases' values to similarities between 0 and 1."""
SHARE_STEPS = 200  # a share is compared in steps of 0.005, so that it fits the byte that the index has for it
LARGEST = 254
_ROWS_AT_ONCE = 32  # of a matrix of distances, so that little is needed beside it


@dataclass(frozen=True)
class Interval:
    """1 - |a - b| / `span`, and never below 0. For whole numbers, a span of 1 is equality."""

    span: float

    def __post_init__(self) -> None:
        if not isinstance(self.span, Real) or not 0 < self.span < math.inf:
            raise ValueError(f"span must be a number above 0, not {self.span!r}")

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 1 - np.minimum(np.abs(a - b), self.span) / self.span


EQUAL = Interval(1)
_CARD_CODES = ("high", "middle", "low", *(f"{side}_{trick}" for side in ("own", "opponent") for trick in (1, 2, 3)))
# The spans are the highest code of a card, the usual target and the highest envido value. The rest go by equality.
_MEASURES = {
    **dict.fromkeys((*_CARD_CODES, "to_beat", "left_1", "left_2", "left_3"), Interval(52)),
    **dict.fromkeys(("score", "opponent_score", "lacking", "opponent_lacking"), Interval(24)),
    **dict.fromkeys(("envido", "opponent_envido"), Interval(38)),
}


def paper_attributes(scenario: str) -> list[str]:
    """
    >>> paper_attributes("card/1")
    ['is_mao', 'high', 'middle', 'low', 'own_1', 'opponent_1']
    """
    question, _, variant = scenario.partition("/")
    if question == "envido_reply":
        return ["is_mao", "envido", "score", "opponent_score", "envido_calls"]
    if not question.startswith(("truco", "card")):
        return ["is_mao", "envido", "score", "opponent_score"]
    played = int(variant)  # two cards make a trick
    begun = range(1, (played + 1) // 2 + 1)
    finished = range(1, played // 2 + 1)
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


@compiled
def _codes(views: np.ndarray, place: int) -> np.ndarray:
    """By `place`: the card to beat, and then the cards left."""
    return np.array([(widen(card_to_beat(v)), *best_first(v))[place] for v in views], np.int64)


def _code(views: np.ndarray, place: int) -> np.ndarray:
    return _codes(views, place)  # an agent is pickled with its attributes, and a compiled function cannot be


def _beating(views: np.ndarray) -> np.ndarray:
    """How many of the cards left beat the one on the table. One that ties counts as a half."""
    to_beat, *left = (_codes(views, place) for place in range(4))
    return np.sum([(code > to_beat) + (code == to_beat) / 2 for code in left], axis=0) * (to_beat > 0)


def _lacking(views: np.ndarray, score: str, gained: str) -> np.ndarray:
    return np.maximum(views["target"] - views[score] - views[gained], 0)


def _urgency(views: np.ndarray, lacking: str) -> np.ndarray:
    return 1 / np.maximum(DERIVED[lacking](views), 1)


def _lead(views: np.ndarray) -> np.ndarray:
    """A point ahead is worth more when few points are left to play for."""
    own, other = DERIVED["lacking"](views), DERIVED["opponent_lacking"](views)
    return (other - own) / np.sqrt(np.maximum(own + other, 1.0))


DERIVED: dict[str, Function] = {
    "p": win_probability,
    "solved_p": solved_probability,
    "solved_card": solved_cards,
    **{name: partial(_code, place=place) for place, name in enumerate(("to_beat", "left_1", "left_2", "left_3"))},
    "beating": _beating,
    "lacking": partial(_lacking, score="score", gained="gained"),
    "opponent_lacking": partial(_lacking, score="opponent_score", gained="conceded"),
    "urgency": partial(_urgency, lacking="lacking"),
    "opponent_urgency": partial(_urgency, lacking="opponent_lacking"),
    "lead": _lead,
}


_NAMES = (*VIEW_FIELDS, *DERIVED, *COUNTERS)


def with_derived(decisions: pd.DataFrame, *names: str) -> pd.DataFrame:
    """A table of `decisions` or cases, with the derived values of these `names`, such as "solved_p"; by default all."""
    require_type("decisions", decisions, pd.DataFrame, "a table, such as base.cases or replay(hands)")
    views = as_batch(decisions)
    names = names or tuple(name for name in DERIVED if name not in decisions)
    return decisions.assign(**{name: look_up("derived value", name, DERIVED)(views) for name in names})


def _count(views: np.ndarray, counter: str) -> np.ndarray:
    return np.minimum(views[counter], LARGEST)


_COUNTS = {counter: partial(_count, counter=counter) for counter in COUNTERS}


class Attribute(NamedTuple):
    name: str
    function: Function | None = None
    """None for a field of the view."""
    steps: int = 1
    """How many whole steps make one of its units."""
    uses_counters: bool = False
    measure: Measure = EQUAL
    """Its default one."""

    @classmethod
    def of(cls, listed: str | Function) -> "Attribute":
        """A function that gives floats gives shares, and one that reads a counter gets the counters."""
        if listed in VIEW_FIELDS:
            return cls(str(listed), measure=_MEASURES.get(str(listed), EQUAL))
        if callable(listed):
            name = getattr(listed, "__name__", type(listed).__name__)
            function = listed
        elif listed in DERIVED | _COUNTS:
            name, function = listed, (DERIVED | _COUNTS)[listed]
        else:
            raise ValueError(f"a view has no {listed}; use a function of views, or one of {', '.join(_NAMES)}")
        view = Hand("3e 12c 6o", "1b 2o 2c").view
        try:
            sample = function(view)
            uses_counters = False
        except (ValueError, KeyError):  # it may have read a counter
            sample = function(views_for(view, uses_counters=True))
            uses_counters = True
        steps = SHARE_STEPS if np.asarray(sample).dtype.kind == "f" else 1
        return cls(name, function, steps, uses_counters, EQUAL if callable(listed) else _MEASURES.get(name, EQUAL))

    def whole_steps(self, records: np.ndarray) -> np.ndarray:
        """Its value for each view or case, from UNKNOWN to LARGEST."""
        if self.function is None:
            return records[self.name].astype(int)
        values = np.asarray(self.function(join(views_for(records, self.uses_counters))))
        if values.shape != records.shape or values.dtype.kind not in "biuf":
            raise ValueError(f"the attribute {self.name} must give one number for each of {len(records)} views")
        least, most = (UNKNOWN, LARGEST) if self.steps == 1 else (0, 1)
        if len(wrong := values[~((values >= least) & (values <= most))]):
            raise ValueError(
                f"the attribute {self.name} gave {wrong[0]}; it must give floats from 0 to 1, "
                f"or integers from {UNKNOWN} to {LARGEST}"
            )
        return np.rint(values * self.steps).astype(int)

    def values(self, records: np.ndarray) -> np.ndarray:
        return self.in_units(self.whole_steps(records))

    def in_units(self, whole_steps: np.ndarray) -> np.ndarray:
        """What a measure is given."""
        return whole_steps if self.steps == 1 else whole_steps / self.steps


class Term(NamedTuple):
    attribute: Attribute
    weight: float
    measure: Measure

    def __call__(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The similarity of each query's value to each case's."""
        if type(self.measure) is Interval:
            return self.measure(own[:, None], other)
        return np.reshape(self.measure(own.repeat(len(other)), np.tile(other, len(own))), (len(own), len(other)))

    def gaps(self) -> np.ndarray:
        """1 minus the similarity, by the query's whole steps and the case's, both counted from UNKNOWN."""
        values = self.attribute.in_units(np.arange(UNKNOWN, LARGEST + 1))
        with np.errstate(all="ignore"):  # the grid holds values that play never gives
            return np.ones((len(values), len(values))) - self.measure(*np.meshgrid(values, values, indexing="ij"))


@dataclass(frozen=True)
class Similarity:
    """How alike two positions are: a weighted mean over their attributes, from 0 to 1. The default is the paper's.

    Parameters
    ----------
    weights : dict
        A weight for each attribute, by its name. The default weight is 1.
    measures : dict
        By attribute, an `Interval` or a function from two arrays of values to similarities.
    attributes : function
        From a scenario's name to the list of attributes. Each is a field of a view, a derived value such as "p", a
        counter, or a function of a batch of views, whose name is its `__name__`. The counter "truco_bluff_detected"
        is the number of the *opponent's* bluffs that this player has detected.

    Examples
    --------
    >>> import truco_lab as tl
    >>> similarity = tl.Similarity({"p": 3}, attributes=lambda scenario: ["p", "score"])
    >>> cards = {"mao": "7o 5o 4b", "pe": "7c 12c 3e"}
    >>> early, late = tl.Hand(**cards), tl.Hand(**cards, score=(12, 0))
    >>> 1 - similarity.distances(early, late)  # (3 * 1 + 1 * 0.5) / 4
    array([[0.875]])
    """

    weights: Mapping[str, float] = field(default_factory=dict)
    measures: Mapping[str, Measure] = field(default_factory=dict)
    attributes: Callable[[str], Sequence[str | Function]] = paper_attributes

    def __post_init__(self) -> None:
        require_function("attributes", self.attributes, "a function from a scenario's name to a list of fields")
        vars(self).update(weights=dict(self.weights), measures=dict(self.measures))  # later edits change nothing
        used = {attribute.name for listed in self._attributes.values() for attribute in listed}
        if unused := {*self.weights, *self.measures} - used:
            names, known = (", ".join(sorted(map(str, group))) for group in (unused, used))
            raise ValueError(f"{names} is no attribute; choose from {known}")
        for name, weight in self.weights.items():
            if not 0 <= weight < math.inf:
                raise ValueError(f"the weight of {name} must be finite and not negative, not {weight}")
        if empty := [name for scenario, name in SCENARIOS.items() if not self.terms(scenario)]:
            raise ValueError(f"no attribute has any weight in {empty[0]}")

    def distances(self, cases: Any, others: Any = None) -> np.ndarray:
        """1 minus the similarity of each of the `cases` to each of the `others`, by default themselves.

        Both are tables of cases or decisions, or views, all of one scenario.
        """
        rows = as_batch(cases, self.uses_counters)
        columns = rows if others is None else as_batch(others, self.uses_counters)
        scenarios = np.union1d(rows["scenario"], columns["scenario"])
        if len(scenarios) != 1:
            raise ValueError(f"only cases of one scenario are compared, but these are of {len(scenarios)}")
        require_room(len(rows), len(columns))
        terms = self.terms(scenarios[0])
        total = np.zeros((len(rows), len(columns)))
        for term in terms:
            own, other = term.attribute.values(rows), term.attribute.values(columns)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                block = slice(start, start + _ROWS_AT_ONCE)
                total[block] += term.weight * (1 - term(own[block], other))
        return np.divide(total, sum(term.weight for term in terms), out=total)

    @cached_property
    def uses_counters(self) -> bool:
        """Internal."""
        return any(term.attribute.uses_counters for terms in self._terms.values() for term in terms)

    def terms(self, scenario: int) -> list[Term]:
        """Internal: each attribute that counts in a scenario, with its weight and measure."""
        return self._terms[scenario]

    def parts(self, view: np.void, cases: np.ndarray) -> dict[str, np.ndarray]:
        """Internal: how similar each case is to a view, by attribute."""
        parts: dict[str, np.ndarray] = {}
        for number, term in enumerate(self.terms(view["scenario"]), 1):
            name = term.attribute.name
            own, other = map(term.attribute.values, (np.atleast_1d(view), cases))
            parts[f"{name} ({number})" if name in parts else name] = term(own, other)[0]
        return parts

    @cached_property
    def _attributes(self) -> dict[int, list[Attribute]]:
        return {number: list(map(Attribute.of, self.attributes(name))) for number, name in SCENARIOS.items()}

    @cached_property
    def _terms(self) -> dict[int, list[Term]]:
        return {
            scenario: [
                Term(attribute, weight, self.measures.get(attribute.name, attribute.measure))
                for attribute in listed
                if (weight := self.weights.get(attribute.name, 1))
            ]
            for scenario, listed in self._attributes.items()
        }


PAPER_SIMILARITY = Similarity()


def require_room(rows: int, columns: int) -> None:
    if (size := 8 * rows * columns) > (free := psutil.virtual_memory().available):
        raise ValueError(
            f"a matrix of {rows:,} by {columns:,} distances takes {size / 1e9:.3g} GB of memory, and {free / 1e9:.3g} "
            "are free; use fewer cases, or a clusterer that takes features"
        )
