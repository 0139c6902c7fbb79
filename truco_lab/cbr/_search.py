"""The tricks that make retrieval fast. A reader of the method may skip this file.

Similarity becomes a whole-number distance: each attribute adds `cost * min(|a - b|, span)`, with costs scaled to
a common denominator, so no rounding can move a case across the threshold. Cases that agree in attributes and
group merge into one row. The rows of each index cluster are split like a k-d tree into leaves of equal size, each
stored attribute by attribute, with a box that lets a search skip it. A value takes a byte, raised so that -1 is least.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.arrays import as_bytes, join
from truco_lab._util.compiled import compiled, inner_loop, lowest_bit, widen
from truco_lab.cbr.similarity import Attribute, Interval, Similarity, Term
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import UNKNOWN, VIEW, views_for

LEAF_ROWS = 128
THRESHOLD_STEP = Fraction(1, 50)
TABULATED = 0  # the span of a user's measure, whose distances are looked up
_MEASURE_GRAIN = 10_000  # such a measure is rounded to four decimals
_LARGEST_SCALE = 2**31 - 1
Labels: TypeAlias = np.ndarray  # a number from 0 for each case
ROW = np.dtype([("answer_bit", "i4"), ("group", "i4"), ("count", "i4"), ("wins", "f4"), ("points", "i4")])


class Index(NamedTuple):
    first_leaf: np.ndarray  # by scenario and index cluster, and one more cluster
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
    matches: np.ndarray  # by row
    derived: tuple[tuple[Attribute, np.ndarray], ...]  # each attribute that is no field, and its scenarios as flags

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


class _Metric(NamedTuple):
    """How one scenario measures distance. Each array has a value for each attribute, and is padded with 0."""

    offsets: np.ndarray
    costs: np.ndarray
    spans: np.ndarray
    limits: list[int]


class _Leaf(NamedTuple):
    scenario: int
    cluster: int
    values: np.ndarray  # by attribute and row
    rows: np.ndarray
    matches: np.ndarray


def build_index(
    cases: np.ndarray, similarity: Similarity, threshold: float, clusters: Labels, groups: Labels, matches: Labels
) -> Index:
    """A group is tallied together, and has one answer. A search can keep to a cluster, or leave out a match."""
    terms = [similarity.terms(scenario) if scenario in SCENARIOS else [] for scenario in range(max(SCENARIOS) + 1)]
    attributes = [[term.attribute for term in own] for own in terms]
    derived = list(dict.fromkeys(attribute for own in attributes for attribute in own if attribute.function))
    width = max(map(len, terms))
    metrics = [_metric(own, derived, width, threshold) for own in terms]
    is_tabulated = any(_span(term) == TABULATED for own in terms for term in own)
    tables = np.zeros((VIEW.itemsize + len(derived) if is_tabulated else 0, 256, 256), np.uint16)

    leaves: list[_Leaf] = []
    for scenario in np.unique(cases["scenario"]).tolist():
        own = np.flatnonzero(cases["scenario"] == scenario)
        own_cases = cases.take(own)
        metric = metrics[scenario]
        points = np.zeros((len(own), width), np.uint8)
        for j, term in enumerate(terms[scenario]):
            points[:, j] = term.attribute.whole_steps(own_cases) - UNKNOWN
            if metric.spans[j] == TABULATED:
                tables[metric.offsets[j]] = _tabulate(term, np.unique(points[:, j]))
        leaves += _leaves_of(
            own_cases, points, metric, clusters=clusters[own], groups=groups[own], matches=matches[own]
        )

    leaf_counts = np.zeros((len(terms), clusters.max(initial=0) + 2), np.int64)
    for leaf in leaves:
        leaf_counts[leaf.scenario, leaf.cluster + 1] += 1
    values = np.array([leaf.values for leaf in leaves], np.uint8, order="C").reshape(-1, width, LEAF_ROWS)
    limits = np.array([metric.limits for metric in metrics], np.int64)
    cost_type = np.uint16 if limits.max() < 2**16 else np.uint32  # narrow sums vectorise twice as wide
    return Index(
        first_leaf=leaf_counts.cumsum().reshape(leaf_counts.shape),
        attributes=np.array([len(own) for own in terms], np.int64),
        offsets=np.array([metric.offsets for metric in metrics]),
        costs=np.array([metric.costs for metric in metrics], cost_type),
        spans=np.array([metric.spans for metric in metrics], np.uint8),
        tables=tables,
        limits=limits,
        lows=np.ascontiguousarray(values.min(axis=2).T),
        highs=np.ascontiguousarray(values.max(axis=2).T),
        values=values,
        rows=join(np.zeros(0, ROW), *(leaf.rows for leaf in leaves)),
        groups=int(groups.max(initial=0)) + 1,
        matches=np.concatenate([matches[:0], *(leaf.matches for leaf in leaves)]),
        derived=tuple((attribute, np.array([attribute in own for own in attributes])) for attribute in derived),
    )


def _metric(terms: Sequence[Term], derived: list[Attribute], width: int, threshold: float) -> _Metric:
    offsets, costs, spans = np.zeros((3, width), np.int64)
    for j, term in enumerate(terms):
        attribute = term.attribute
        offsets[j] = VIEW.itemsize + derived.index(attribute) if attribute.function else offset_of(attribute.name)
        spans[j] = _span(term)
    ranges = np.where(spans == TABULATED, _MEASURE_GRAIN, spans)
    if terms:
        costs[: len(terms)] = _costs(tuple(term.weight for term in terms), tuple(ranges[: len(terms)].tolist()))
    return _Metric(offsets, costs, spans, _limits(int(costs @ ranges), threshold))


def _leaves_of(
    cases: np.ndarray, points: np.ndarray, metric: _Metric, *, clusters: Labels, groups: Labels, matches: Labels
) -> Iterator[_Leaf]:
    """Those of one scenario, cluster after cluster. `points` are its cases' values."""
    rows, first = _merged(points, cases, groups, matches, clusters)
    points, clusters, matches = points[first], clusters[first], matches[first]
    split_costs = np.where(metric.spans == TABULATED, 0, metric.costs)
    for cluster in np.unique(clusters):
        for members in _split(np.flatnonzero(clusters == cluster), points, split_costs):
            padded = np.resize(members, LEAF_ROWS)
            own_rows = rows.take(padded)
            own_rows["answer_bit"][len(members) :] = 0
            yield _Leaf(cases["scenario"][0], cluster, points[padded].T, own_rows, matches[padded])


def offset_of(name: str) -> int:
    """The low byte of a field of the view."""
    return VIEW.fields[name][1]  # type: ignore[index]


def _span(term: Term) -> int:
    """In whole steps, for a measure that the search can compute itself."""
    span = term.measure.span * term.attribute.steps if type(term.measure) is Interval else 0
    return round(span) if 1 <= span < 256 and math.isclose(span, round(span)) else TABULATED


def _tabulate(term: Term, held: np.ndarray) -> np.ndarray:
    """`held` are the bytes that the cases have."""
    gaps = term.gaps()
    if not (np.abs(gaps[np.ix_(held, held)] - 0.5) <= 0.5 + 1e-9).all():
        raise ValueError(f"the measure of {term.attribute.name} must give similarities between 0 and 1")
    return np.rint(np.nan_to_num(gaps, nan=1).clip(0, 1) * _MEASURE_GRAIN)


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


def _merged(points: np.ndarray, cases: np.ndarray, groups: Labels, *labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """A row for the cases that agree in attributes, group and other labels, and the position of one of them."""
    keys = np.hstack([points, np.column_stack([groups, *labels]).astype(np.int32).view(np.uint8)])
    _, first, row_of = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    rows = np.zeros(len(first), ROW)
    rows["answer_bit"] = 1 << cases["answer"][first].astype(int)
    rows["group"] = groups[first]
    rows["count"] = np.bincount(row_of)
    rows["wins"] = np.bincount(row_of, cases["won"])
    rows["points"] = np.bincount(row_of, cases["points"])
    return rows, first


def _split(rows: np.ndarray, points: np.ndarray, costs: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows along the attribute that spreads them most, until they fit in a leaf."""
    if len(rows) > LEAF_ROWS:
        rows = rows[np.argsort(points[rows, np.argmax(points[rows].std(axis=0) * costs)], kind="stable")]
        cut = math.ceil(len(rows) / LEAF_ROWS) // 2 * LEAF_ROWS
        yield from _split(rows[:cut], points, costs)
        yield from _split(rows[cut:], points, costs)
    elif len(rows):
        yield rows


# Searching

_SCENARIO = offset_of("scenario")


class Asked(NamedTuple):
    """By query."""

    values: np.ndarray  # a row of bytes
    eligible: np.ndarray  # the set of answers whose cases count
    cluster: np.ndarray  # of the index, or -1 for the whole scenario; a search sets that if it has no eligible case
    left_out: np.ndarray  # a match whose cases do not count, or -1


class _Scratch(NamedTuple):
    bounds: np.ndarray  # by leaf: the least distance that its box allows
    nearest: np.ndarray  # by leaf: the least distance of its rows, once measured
    distances: np.ndarray  # by row
    hits: np.ndarray  # the rows found for one query
    place_of: np.ndarray  # by group: its latest place in the results


def search(index: Index, asked: Asked, min_cases: int) -> tuple[np.ndarray, ...]:
    """The fields of a `Retrieved`. Compiled code takes plain tuples faster than named ones."""
    leaves = len(index.values)
    rows = len(index.rows)
    distance = index.costs.dtype
    scratch = np.empty(leaves, distance), np.empty(leaves, distance), np.empty(rows, distance), np.empty(rows + 1, "u4")
    lowerings = np.zeros(len(asked.values), np.int64)
    size = 4 * len(asked.values) + index.groups
    parts, done = [], 0
    while True:
        found = np.empty(size, np.int64), np.empty(size, np.int64), np.empty((size, 4))
        fields = (*index[:-1], ()), tuple(asked), (*scratch, np.full(index.groups, -1))
        done, used = _fill(*fields, min_cases, done, *found, lowerings)
        parts.append([column[:used] for column in found])
        if done == len(lowerings):
            return *(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))), lowerings
        size *= 2


@inner_loop
def _fill(
    index_fields: tuple, asked_fields: tuple, scratch_fields: tuple, min_cases: int, first: int, *found: Any
) -> Any:
    """Tally the queries from `first` on, until the results may run out of room. Return the next, and the rows used."""
    index = Index(*index_fields)
    asked = Asked(*asked_fields)
    scratch = _Scratch(*scratch_fields)
    (queries, groups, sums, lowerings), used = found, 0
    for i in range(first, len(lowerings)):
        if used + index.groups > len(sums):
            return i, used
        start, hits, cluster, scenario = used, 0, asked.cluster[i], asked.values[i, _SCENARIO]
        while asked.eligible[i]:
            hits, cases, lowerings[i] = _find(index, scratch, asked, i, cluster, min_cases)
            if cases or cluster < 0:
                break
            cluster = asked.cluster[i] = -1
        per_distance = 1 / index.limits[scenario, -1]
        for hit in range(hits):
            row = index.rows[scratch.hits[hit]]
            if scratch.place_of[row.group] < start:
                scratch.place_of[row.group], queries[used], groups[used] = used, i, row.group
                sums[used, 0] = sums[used, 1] = sums[used, 2] = sums[used, 3] = 0
                used += 1
            place = scratch.place_of[row.group]
            sums[place, 0] += row.count
            sums[place, 1] += row.wins
            sums[place, 2] += row.points
            sums[place, 3] += row.count * (1 - scratch.distances[scratch.hits[hit]] * per_distance)
    return len(lowerings), used


@inner_loop
def _find(index: Index, scratch: _Scratch, asked: Asked, i: int, cluster: int, min_cases: int) -> tuple[int, int, int]:
    """Fill the hits of query `i`. Return their number, that of their cases, and how often the threshold was lowered."""
    query, eligible, left_out = asked.values[i], asked.eligible[i], asked.left_out[i]
    scenario, size = query[_SCENARIO], index.values.shape[2]
    starts = index.first_leaf[scenario]
    first, last = (starts[0], starts[-1]) if cluster < 0 else (starts[cluster], starts[cluster + 1])
    _bound_leaves(index, query, first, scratch.bounds[first:last])
    last_limit = widen(-1)
    found = 0
    cases = 0
    step = 0
    for step in range(index.limits.shape[1]):
        limit = index.limits[scenario, step]
        for leaf in range(first, last):
            if scratch.bounds[leaf] > limit:
                continue
            distances = scratch.distances[leaf * size : (leaf + 1) * size]
            if scratch.bounds[leaf] > last_limit:
                scratch.nearest[leaf] = _measure_leaf(index, query, index.values[leaf], distances)
            for start in range(0, size if scratch.nearest[leaf] <= limit else 0, 64):
                newcomers = _rows_between(distances[start : start + 64], last_limit, limit)
                if left_out >= 0:
                    newcomers &= ~_rows_of(index.matches[leaf * size + start :][:64], left_out)
                while newcomers:
                    row = leaf * size + start + lowest_bit(newcomers)
                    newcomers &= newcomers - 1
                    is_eligible = index.rows[row].answer_bit & eligible != 0
                    scratch.hits[found] = row
                    found, cases = found + is_eligible, cases + is_eligible * index.rows[row].count
        if cases >= min_cases:
            break
        last_limit = limit
    return found, cases, step


@inner_loop
def _byte(query: np.ndarray, offset: int) -> np.uint8:
    return np.uint8(query[offset] - UNKNOWN)


@inner_loop
def _rows_between(distances: np.ndarray, above: int, limit: int) -> int:
    """One bit for each row. This loop vectorises, where a test of each row in turn would not."""
    rows = 0
    for row in range(len(distances)):
        rows |= ((above < distances[row]) & (distances[row] <= limit)) << row
    return rows


@inner_loop
def _rows_of(matches: np.ndarray, match: int) -> int:
    rows = 0
    for row in range(len(matches)):
        rows |= (matches[row] == match) << row
    return rows


@inner_loop
def _bound_leaves(index: Index, query: np.ndarray, first: int, bounds: np.ndarray) -> None:
    scenario = query[_SCENARIO]
    for leaf in range(len(bounds)):
        bounds[leaf] = 0
    for j in range(index.attributes[scenario]):
        value = _byte(query, index.offsets[scenario, j])
        cost = index.costs[scenario, j]
        span = index.spans[scenario, j]
        lows, highs = index.lows[j][first:], index.highs[j][first:]
        for leaf in range(len(bounds)):
            bounds[leaf] += cost * min(np.uint8(max(lows[leaf], value) - min(highs[leaf], value)), span)


@inner_loop
def _measure_leaf(index: Index, query: np.ndarray, values: np.ndarray, distances: np.ndarray) -> int:
    """Fill in the distance to each row of a leaf, and return the least."""
    scenario = query[_SCENARIO]
    for row in range(len(distances)):
        distances[row] = 0
    for j in range(index.attributes[scenario]):
        offset, cost, span = index.offsets[scenario, j], index.costs[scenario, j], index.spans[scenario, j]
        value = _byte(query, offset)
        column = values[j]
        if span == TABULATED:
            table = index.tables[offset, value]
            for row in range(len(distances)):
                distances[row] += cost * table[column[row]]
        else:
            for row in range(len(distances)):
                distances[row] += cost * min(np.uint8(max(column[row], value) - min(column[row], value)), span)
    least = distances[0]
    for row in range(len(distances)):
        least = min(least, distances[row])
    return least


@compiled
def nearest_first(asked: np.ndarray, cases: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """The order that puts each query's cases from the most similar down, and equal ones as the base has them."""
    keys = (np.rint((1 - similarities) * 2**31).astype(np.int64) << 31) + cases
    order = np.empty(len(cases), np.int64)
    start = 0
    for end in range(1, len(cases) + 1):
        if end == len(cases) or asked[end] != asked[start]:
            order[start:end] = start + np.argsort(keys[start:end])
            start = end
    return order
