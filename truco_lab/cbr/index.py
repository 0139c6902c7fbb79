"""A layout of cases that makes threshold retrieval exact and fast.

Similarity becomes a whole-number distance: each attribute adds `cost * min(|a - b|, span)`, with costs scaled to
a common denominator, so no rounding can move a case across the threshold. Cases that agree in attributes and
group merge into one row. Rows are split like a k-d tree into leaves of equal size, each stored attribute by
attribute, with a bounding box that lets a search skip it.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from truco_lab.cbr.similarity import Interval, Measure, Similarity
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import VIEW
from truco_lab.support.records import join

LEAF_ROWS = 128
THRESHOLD_STEP = Fraction(1, 50)
TABULATED = 0  # the span of a user's measure, whose distances are looked up
_MEASURE_GRAIN = 10_000  # such a measure is rounded to four decimals
_LARGEST_SCALE = 2**31 - 1
ROW = np.dtype([("answer_bit", "i4"), ("group", "i4"), ("count", "i4"), ("wins", "f4"), ("points", "i4")])


class Index(NamedTuple):
    first_leaf: np.ndarray  # by scenario, and one more
    attributes: np.ndarray  # by scenario: how many
    offsets: np.ndarray  # by scenario and attribute: the low byte of its field in a view
    costs: np.ndarray  # likewise
    spans: np.ndarray  # likewise
    tables: np.ndarray  # by byte of a view: the distance between any two values, for TABULATED measures
    limits: np.ndarray  # by scenario: the greatest distance at each threshold, down to 0
    lows: np.ndarray  # by attribute and leaf
    highs: np.ndarray
    values: np.ndarray  # by leaf, attribute and row
    rows: np.ndarray  # leaf after leaf; padding has no answer, so it is never eligible
    groups: int


def build_index(cases: np.ndarray, groups: np.ndarray, similarity: Similarity, threshold: float) -> Index:
    """`groups` numbers the cases that retrieval will tally together. A group has one answer."""
    slots = max(SCENARIOS) + 1
    terms = {scenario: similarity.terms(scenario) for scenario in SCENARIOS}
    width = max(map(len, terms.values()))
    attributes, leaf_counts = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    offsets, costs, spans = (np.zeros((slots, width), np.int64) for _ in range(3))
    first = Fraction(str(threshold))
    thresholds = [
        max(first - step * THRESHOLD_STEP, Fraction(0)) for step in range(math.ceil(first / THRESHOLD_STEP) + 1)
    ]
    limits = np.zeros((slots, len(thresholds)), np.int64)
    tabulated = {name: m for listed in terms.values() for name, _, m in listed if not _is_linear(m)}
    tables = np.zeros((VIEW.itemsize * bool(tabulated), 256, 256), np.uint16)
    for name, measure in tabulated.items():
        tables[offset_of(name)] = _tabulate(name, measure, np.unique(cases[name]).astype(np.uint8))
    values, rows = [np.zeros((0, width, LEAF_ROWS), np.uint8)], [np.zeros(0, ROW)]
    for scenario, listed in terms.items():
        names, n = [name for name, _, _ in listed], len(listed)
        attributes[scenario], offsets[scenario, :n] = n, [offset_of(name) for name in names]
        spans[scenario, :n] = [measure.span if _is_linear(measure) else TABULATED for _, _, measure in listed]  # type: ignore[attr-defined]
        ranges = np.where(spans[scenario, :n] == TABULATED, _MEASURE_GRAIN, spans[scenario, :n])
        costs[scenario, :n] = _costs([weight for _, weight, _ in listed], ranges.tolist())
        limits[scenario] = [math.floor(int(costs[scenario, :n] @ ranges) * (1 - t)) for t in thresholds]
        own = np.flatnonzero(cases["scenario"] == scenario)
        points = np.zeros((len(own), width), np.uint8)
        points[:, :n] = np.column_stack([cases[name][own] for name in names]).astype(np.uint8)
        points, merged = _merged(points, cases, own, groups[own])
        for leaf in _leaves(np.arange(len(points)), points, costs[scenario] * (spans[scenario] != TABULATED)):
            padded = np.resize(leaf, LEAF_ROWS)
            values.append(points[padded].T[None])
            rows.append(merged[padded])
            rows[-1]["answer_bit"][len(leaf) :] = 0
            leaf_counts[scenario] += 1
    leaves = np.ascontiguousarray(np.concatenate(values))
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
        join(*rows),
        int(groups.max(initial=0)) + 1,
    )


def offset_of(name: str) -> int:
    return VIEW.fields[name][1]  # type: ignore[index]


def _is_linear(measure: Measure) -> bool:
    return type(measure) is Interval and measure.span < 256


def _tabulate(name: str, measure: Measure, held: np.ndarray) -> np.ndarray:
    """`held` are the values that the cases have."""
    values = np.arange(256).astype(np.int8).astype(int)
    query, case = np.meshgrid(values, values, indexing="ij")
    with np.errstate(all="ignore"):  # the grid holds values that play never gives
        found = np.broadcast_to(np.asarray(measure(query, case), float), query.shape)
    if not (np.abs(found[np.ix_(held, held)] - 0.5) <= 0.5 + 1e-9).all():
        raise ValueError(f"the measure of {name} must give similarities between 0 and 1")
    return np.rint((1 - np.nan_to_num(found).clip(0, 1)) * _MEASURE_GRAIN)


def _costs(weights: list[float], ranges: list[int]) -> list[int]:
    """Whole numbers in proportion to weight / range: exact where they fit, else to nine digits."""
    exact = [Fraction(weight).limit_denominator(10**6) / span for weight, span in zip(weights, ranges, strict=True)]
    total = sum(cost * span for cost, span in zip(exact, ranges, strict=True))
    scale = min(math.lcm(*(cost.denominator for cost in exact)), _LARGEST_SCALE / total)
    return [int(cost * scale) for cost in exact]


def _merged(
    points: np.ndarray, cases: np.ndarray, own: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    keys = np.hstack([points, groups.astype(np.int32)[:, None].view(np.uint8)])
    _, first, row_of = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    rows = np.zeros(len(first), ROW)
    rows["answer_bit"], rows["group"] = 1 << cases["answer"][own[first]].astype(int), groups[first]
    rows["count"] = np.bincount(row_of)
    rows["wins"], rows["points"] = np.bincount(row_of, cases["won"][own]), np.bincount(row_of, cases["points"][own])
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
