"""A layout of cases that makes threshold retrieval exact and fast.

Similarity becomes a whole-number distance: each attribute adds `cost * min(|a - b|, span)`, with costs scaled to
a common denominator, so no rounding can move a case across the threshold. Cases that agree in attributes and
group merge into one row. Rows are split like a k-d tree into leaves of equal size, each stored attribute by
attribute, with a bounding box that lets a search skip it. A value takes a byte, raised by one so that -1 is least.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from truco_lab._util.arrays import as_bytes, join
from truco_lab.cbr.attributes import LARGEST, Attribute
from truco_lab.cbr.similarity import Interval, Similarity, Term
from truco_lab.game.counters import views_for
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import UNKNOWN, VIEW

LEAF_ROWS = 128
THRESHOLD_STEP = Fraction(1, 50)
TABULATED = 0  # the span of a user's measure, whose distances are looked up
_MEASURE_GRAIN = 10_000  # such a measure is rounded to four decimals
_LARGEST_SCALE = 2**31 - 1
ROW = np.dtype([("answer_bit", "i4"), ("group", "i4"), ("count", "i4"), ("wins", "f4"), ("points", "i4")])


class Index(NamedTuple):
    first_leaf: np.ndarray  # by scenario, and one more
    attributes: np.ndarray  # by scenario: how many
    offsets: np.ndarray  # by scenario and attribute: its byte in a query
    costs: np.ndarray  # likewise
    spans: np.ndarray  # likewise
    tables: np.ndarray  # by byte of a query: the distance between any two values, for TABULATED measures
    limits: np.ndarray  # by scenario: the greatest distance at each threshold, down to 0
    lows: np.ndarray  # by attribute and leaf
    highs: np.ndarray
    values: np.ndarray  # by leaf, attribute and row
    rows: np.ndarray  # leaf after leaf; padding has no answer, so it is never eligible
    groups: int
    matches: np.ndarray  # by row, where each is one case
    derived: tuple[tuple[Attribute, np.ndarray], ...]  # each attribute that is no field, and its scenarios as flags

    @property
    def plain(self) -> tuple:
        """For compiled code, which takes a plain tuple faster than a named one."""
        return (*self[:-1], ())

    def queries(self, views: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
        """A row of bytes for each view: its own, then its derived attributes, computed only where they count."""
        own = as_bytes(views_for(views, uses_counters=False))
        if not self.derived:
            return own
        extra = np.zeros((len(views), len(self.derived)), np.uint8)
        for column, (attribute, counts_in) in enumerate(self.derived):
            if len(rows := np.flatnonzero(counts_in[views["scenario"]] & (is_asked != 0))):
                extra[rows, column] = attribute.whole_steps(views.take(rows))
        return np.hstack([own, extra])


def build_index(
    cases: np.ndarray, groups: np.ndarray, similarity: Similarity, threshold: float, matches: np.ndarray | None = None
) -> Index:
    """`groups` numbers the cases that retrieval will tally together. A group has one answer.

    With each case a group, `matches` numbers their matches, so that a search can leave one out.
    """
    slots = max(SCENARIOS) + 1
    terms = {scenario: similarity.terms(scenario) for scenario in SCENARIOS}
    used = {scenario: [term.attribute for term in listed] for scenario, listed in terms.items()}
    derived = list(dict.fromkeys(attribute for listed in used.values() for attribute in listed if attribute.function))
    width = max(map(len, terms.values()))
    attributes, leaf_counts = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    offsets, costs, spans = (np.zeros((slots, width), np.int64) for _ in range(3))
    limits = np.zeros((slots, len(_limits(1, threshold))), np.int64)
    is_tabulated = any(_span(term) == TABULATED for listed in terms.values() for term in listed)
    tables = np.zeros(((VIEW.itemsize + len(derived)) * is_tabulated, 256, 256), np.uint16)
    values, rows = [np.zeros((0, width, LEAF_ROWS), np.uint8)], [np.zeros(0, ROW)]
    for scenario, listed in terms.items():
        n, own = len(listed), cases.take(positions := np.flatnonzero(cases["scenario"] == scenario))
        points = np.zeros((len(own), width), np.uint8)
        for j, term in enumerate(listed):
            attribute = term.attribute
            offset = VIEW.itemsize + derived.index(attribute) if attribute.function else offset_of(attribute.name)
            offsets[scenario, j], spans[scenario, j] = offset, _span(term)
            if len(own):
                points[:, j] = attribute.whole_steps(own) - UNKNOWN
            if len(own) and spans[scenario, j] == TABULATED:
                tables[offset] = _tabulate(term, np.unique(points[:, j]))
        ranges = np.where(spans[scenario, :n] == TABULATED, _MEASURE_GRAIN, spans[scenario, :n])
        attributes[scenario] = n
        costs[scenario, :n] = _costs(tuple(term.weight for term in listed), tuple(ranges.tolist()))
        limits[scenario] = _limits(int(costs[scenario, :n] @ ranges), threshold)
        points, merged = _merged(points, own, groups[positions])
        for leaf in _leaves(np.arange(len(points)), points, costs[scenario] * (spans[scenario] != TABULATED)):
            padded = np.resize(leaf, LEAF_ROWS)
            values.append(points[padded].T[None])
            rows.append(merged.take(padded))
            rows[-1]["answer_bit"][len(leaf) :] = 0
            leaf_counts[scenario] += 1
    leaves, all_rows = np.ascontiguousarray(np.concatenate(values)), join(*rows)
    return Index(
        np.append(0, leaf_counts.cumsum()),
        attributes,
        offsets,
        costs.astype(np.uint16 if limits.max() < 2**16 else np.uint32),  # narrow sums vectorise twice as wide
        spans.astype(np.uint8),
        tables,
        limits,
        np.ascontiguousarray(leaves.min(axis=2).T),
        np.ascontiguousarray(leaves.max(axis=2).T),
        leaves,
        all_rows,
        int(groups.max(initial=0)) + 1,
        np.zeros(0, np.int64) if matches is None else matches[all_rows["group"]],
        tuple((a, np.array([a in used.get(scenario, ()) for scenario in range(slots)])) for a in derived),
    )


def offset_of(name: str) -> int:
    """The low byte of a field of the view."""
    return VIEW.fields[name][1]  # type: ignore[index]


def _span(term: Term) -> int:
    """In whole steps, for a measure that the search can compute itself."""
    span = term.measure.span * term.attribute.steps if type(term.measure) is Interval else 0
    return round(span) if 1 <= span < 256 and math.isclose(span, round(span)) else TABULATED


def _tabulate(term: Term, held: np.ndarray) -> np.ndarray:
    """`held` are the bytes that the cases have."""
    values = term.attribute.in_units(np.arange(UNKNOWN, LARGEST + 1))
    query, case = np.meshgrid(values, values, indexing="ij")
    with np.errstate(all="ignore"):  # the grid holds values that play never gives
        found = np.broadcast_to(np.asarray(term.measure(query, case), float), query.shape)
    if not (np.abs(found[np.ix_(held, held)] - 0.5) <= 0.5 + 1e-9).all():
        raise ValueError(f"the measure of {term.attribute.name} must give similarities between 0 and 1")
    return np.rint((1 - np.nan_to_num(found).clip(0, 1)) * _MEASURE_GRAIN)


@cache
def _costs(weights: tuple[float, ...], ranges: tuple[int, ...]) -> list[int]:
    """Whole numbers in proportion to weight / range: exact where they fit, else to nine digits."""
    exact = [Fraction(weight).limit_denominator(10**6) / span for weight, span in zip(weights, ranges, strict=True)]
    total = sum(cost * span for cost, span in zip(exact, ranges, strict=True))
    scale = min(math.lcm(*(cost.denominator for cost in exact)), _LARGEST_SCALE / total)
    return [int(cost * scale) for cost in exact]


@cache
def _limits(farthest: int, threshold: float) -> list[int]:
    """The greatest distance at the threshold, and at each lowering of it down to 0."""
    first = Fraction(str(threshold))
    steps = range(math.ceil(first / THRESHOLD_STEP) + 1)
    return [math.floor(farthest * (1 - max(first - step * THRESHOLD_STEP, Fraction(0)))) for step in steps]


def _merged(points: np.ndarray, cases: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = np.hstack([points, groups.astype(np.int32)[:, None].view(np.uint8)])
    _, first, row_of = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    rows = np.zeros(len(first), ROW)
    rows["answer_bit"], rows["group"] = 1 << cases["answer"][first].astype(int), groups[first]
    rows["count"] = np.bincount(row_of)
    rows["wins"], rows["points"] = np.bincount(row_of, cases["won"]), np.bincount(row_of, cases["points"])
    return points[first], rows


def _leaves(rows: np.ndarray, points: np.ndarray, costs: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows along the attribute that spreads them most, until they fit in a leaf."""
    if len(rows) > LEAF_ROWS:
        rows = rows[np.argsort(points[rows, np.argmax(points[rows].std(axis=0) * costs)], kind="stable")]
        cut = math.ceil(len(rows) / LEAF_ROWS) // 2 * LEAF_ROWS
        yield from _leaves(rows[:cut], points, costs)
        yield from _leaves(rows[cut:], points, costs)
    elif len(rows):
        yield rows
