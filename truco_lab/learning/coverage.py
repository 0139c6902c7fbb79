"""The paper's second trigger: whether LEARNING already has a case like this one."""

import numpy as np

from truco_lab._util.compiled import compiled, widen
from truco_lab.cbr.attributes import LARGEST
from truco_lab.cbr.similarity import Similarity, Term
from truco_lab.game.counters import with_counters
from truco_lab.game.questions import SCENARIOS, is_about_tricks
from truco_lab.game.scoring import scramble
from truco_lab.game.views import UNKNOWN, VIEW_FIELDS

COVERED_AT = 0.98
_FAMILY = 12  # counters for the envido, and as many for the tricks
_CHAINS = 2**16
_SCENARIO, _QUESTION = VIEW_FIELDS.index("scenario"), VIEW_FIELDS.index("question")


class Memory:
    """The LEARNING cases so far. Each counter of a decision's family of bet is one more attribute, met by equality."""

    def __init__(self, similarity: Similarity) -> None:
        terms = {term.attribute: term for scenario in SCENARIOS for term in similarity.terms(scenario)}
        self._derived = [attribute for attribute in terms if attribute.function]
        columns = {attribute: VIEW_FIELDS.index(attribute.name) for attribute in terms if not attribute.function}
        columns |= {attribute: len(VIEW_FIELDS) + i for i, attribute in enumerate(self._derived)}
        self._weights = np.zeros((max(SCENARIOS) + 1, len(VIEW_FIELDS) + len(self._derived)))
        distinct = {(id(term.measure), attribute.steps): term for attribute, term in terms.items()}
        self._gaps, self._measures = (
            np.array(list(map(_gaps, distinct.values()))),
            np.zeros(self._weights.shape[1], int),
        )
        for attribute, term in terms.items():
            self._measures[columns[attribute]] = list(distinct).index((id(term.measure), attribute.steps))
        for scenario in SCENARIOS:
            for term in similarity.terms(scenario):
                self._weights[scenario, columns[term.attribute]] += term.weight
        # Distances are far coarser than the margin.
        self._allowances = (1 - COVERED_AT) * (self._weights.sum(axis=1) + _FAMILY) + 1e-9
        self._count, self._latest, self._earlier = 0, np.full(_CHAINS, -1), np.zeros(0, np.int64)
        self._cases = np.zeros((0, self._weights.shape[1] + _FAMILY), np.int16)

    def add(self, cases: np.ndarray, counters: np.ndarray) -> None:
        if self._count + len(cases) > len(self._cases):
            size = 2 * (self._count + len(cases))
            self._cases = np.resize(self._cases, (size, self._cases.shape[1]))
            self._earlier = np.resize(self._earlier, size)
        _add(self._values(cases, counters), counters, *self._store(), self._count)
        self._count += len(cases)

    def covers(self, views: np.ndarray, counters: np.ndarray) -> np.ndarray:
        """For each view, whether any case reaches 0.98."""
        return _covers(
            self._values(views, counters), counters, *self._store(), self._weights, self._gaps, self._measures
        )

    def _store(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self._cases, self._latest, self._earlier, self._allowances

    def _values(self, records: np.ndarray, counters: np.ndarray) -> np.ndarray:
        """Views and decisions both keep the fields side by side."""
        kind, first = records.dtype.fields[VIEW_FIELDS[0]]  # type: ignore[index, misc]
        shape, strides = (len(records), len(VIEW_FIELDS)), (records.itemsize, kind.itemsize)
        fields = np.ndarray(shape, kind, records, first, strides).astype(np.int16, "C")
        if not self._derived:
            return fields
        counted = with_counters(records, counters)
        return np.column_stack([fields, *(a.whole_steps(counted) for a in self._derived)]).astype(np.int16)


def _gaps(term: Term) -> np.ndarray:
    """1 minus the similarity of any two values."""
    values = term.attribute.in_units(np.arange(UNKNOWN, LARGEST + 1))
    with np.errstate(all="ignore"):  # the grid holds values that play never gives
        return np.ones((len(values), len(values))) - term.measure(*np.meshgrid(values, values, indexing="ij"))


@compiled
def _own_family(values: np.ndarray, counters: np.ndarray) -> np.ndarray:
    return counters[_FAMILY:] if is_about_tricks(values[_QUESTION]) else counters[:_FAMILY]


@compiled
def _chain(values: np.ndarray, counters: np.ndarray, allowances: np.ndarray) -> int:
    """Cases are chained by scenario, and by their counters too unless the weights leave room for an unequal one."""
    key = np.uint64(values[_SCENARIO])
    if allowances[values[_SCENARIO]] < 1:
        for count in counters:
            key = scramble(key) ^ np.uint64(count)
    return widen(scramble(key) % np.uint64(_CHAINS))


@compiled
def _add(
    values: np.ndarray,
    counters: np.ndarray,
    cases: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    allowances: np.ndarray,
    count: int,
) -> None:
    for i, own in enumerate(values):
        family = _own_family(own, counters[i])
        cases[count + i] = np.concatenate((own, family))
        chain = _chain(own, family, allowances)
        earlier[count + i], latest[chain] = latest[chain], count + i


@compiled
def _covers(
    values: np.ndarray,
    counters: np.ndarray,
    cases: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    allowances: np.ndarray,
    weights: np.ndarray,
    gaps: np.ndarray,
    measures: np.ndarray,
) -> np.ndarray:
    covered = np.zeros(len(values), np.bool_)
    for i, own in enumerate(values):
        scenario, family = own[_SCENARIO], _own_family(own, counters[i])
        case = latest[_chain(own, family, allowances)]
        while case >= 0 and not covered[i]:
            distance = 0.0 if cases[case, _SCENARIO] == scenario else np.inf
            for j in range(len(own)):
                if weights[scenario, j]:
                    distance += weights[scenario, j] * gaps[measures[j], own[j] - UNKNOWN, cases[case, j] - UNKNOWN]
            for j in range(_FAMILY):
                distance += family[j] != cases[case, len(own) + j]
            covered[i], case = distance <= allowances[scenario], earlier[case]
    return covered
