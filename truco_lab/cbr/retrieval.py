"""Retrieve every eligible case within the threshold, lowering it until there are enough, and tally them by group."""

from typing import NamedTuple

import numpy as np

from truco_lab._util.compiled import compiled, inner_loop, lowest_bit
from truco_lab.cbr._index import TABULATED, Index, offset_of
from truco_lab.game.views import UNKNOWN

_SCENARIO = offset_of("scenario")
_NO_MATCHES = np.zeros(0, np.int64)


class Tally(NamedTuple):
    """Groups of cases: how many each holds, how many of those won, and the sums of their points and similarities."""

    count: np.ndarray  # type: ignore[assignment]
    wins: np.ndarray
    points: np.ndarray
    similarity: np.ndarray


_TALLIED = len(Tally._fields)


class Retrieved(NamedTuple):
    """The groups found for view i are those from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    groups: np.ndarray
    sums: np.ndarray  # by group: the fields of a Tally
    lowerings: np.ndarray  # by view: how often the threshold was lowered


def retrieve(
    index: Index, views: np.ndarray, eligible: np.ndarray, min_cases: int, left_out: np.ndarray | None = None
) -> Retrieved:
    """For each view, `eligible` is the set of answers whose cases count, and `left_out` a match whose do not."""
    queries, left_out = index.queries(views, eligible), _NO_MATCHES if left_out is None else left_out
    return Retrieved(*retrieve_all(index.plain, queries, eligible, left_out, min_cases))


class _Scratch(NamedTuple):
    bounds: np.ndarray  # by leaf: the least distance that its box allows
    nearest: np.ndarray  # by leaf: the least distance of its rows, once measured
    distances: np.ndarray  # by row
    hits: np.ndarray  # the rows found for one query
    place_of: np.ndarray  # by group: its latest place in the results


@compiled
def retrieve_all(
    index_fields: tuple, queries: np.ndarray, eligible: np.ndarray, left_out: np.ndarray, min_cases: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    index = Index(*index_fields)
    leaves, rows, distance = len(index.values), len(index.rows), index.costs.dtype
    by_leaf, hits = np.empty((2, leaves), distance), np.empty(rows + 1, np.uint32)
    scratch = _Scratch(by_leaf[0], by_leaf[1], np.empty(rows, distance), hits, np.full(index.groups, -1))
    starts, lowerings = np.zeros(len(queries) + 1, np.int64), np.zeros(len(queries), np.int64)
    groups, sums, done = np.empty(0, np.int64), np.empty((0, _TALLIED)), 0
    while done < len(queries):
        used, size = starts[done], 2 * len(groups) + 4 * len(queries) + index.groups
        more_groups, more_sums = np.empty(size, np.int64), np.empty((size, _TALLIED))
        for place in range(used):
            more_groups[place] = groups[place]
            for field in range(_TALLIED):
                more_sums[place, field] = sums[place, field]
        groups, sums = more_groups, more_sums
        done = _retrieve(index, scratch, queries, eligible, left_out, min_cases, done, starts, groups, sums, lowerings)
    return starts, groups[: starts[-1]], sums[: starts[-1]], lowerings


@inner_loop
def _retrieve(
    index: Index,
    scratch: _Scratch,
    queries: np.ndarray,
    eligible: np.ndarray,
    left_out: np.ndarray,
    min_cases: int,
    first: int,
    starts: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
    lowerings: np.ndarray,
) -> int:
    """Answer queries from `first` on until the results may run out of room, and return the next one."""
    for i in range(first, len(queries)):
        end, found = starts[i], 0
        if end + index.groups > len(groups):
            return i
        if eligible[i]:
            match = left_out[i] if len(left_out) else -1
            found, lowerings[i] = _search(index, scratch, queries[i], eligible[i], match, min_cases)
        per_distance = 1 / index.limits[queries[i, _SCENARIO], -1]
        for hit in range(found):
            row = index.rows[scratch.hits[hit]]
            if scratch.place_of[row.group] < starts[i]:
                scratch.place_of[row.group], groups[end] = end, row.group
                sums[end, 0] = sums[end, 1] = sums[end, 2] = sums[end, 3] = 0
                end += 1
            place = scratch.place_of[row.group]
            sums[place, 0] += row.count
            sums[place, 1] += row.wins
            sums[place, 2] += row.points
            sums[place, 3] += row.count * (1 - scratch.distances[scratch.hits[hit]] * per_distance)
        starts[i + 1] = end
    return len(queries)


@inner_loop
def _search(
    index: Index, scratch: _Scratch, query: np.ndarray, eligible: int, left_out: int, min_cases: int
) -> tuple[int, int]:
    """Fill the hits. Return how many there are, and how often the threshold was lowered."""
    scenario, size = query[_SCENARIO], index.values.shape[2]
    _bound_leaves(index, query, scratch.bounds)
    last_limit, found, cases, step = -1, 0, 0, 0
    for step in range(index.limits.shape[1]):
        limit = index.limits[scenario, step]
        for leaf in range(index.first_leaf[scenario], index.first_leaf[scenario + 1]):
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
    return found, step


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
def _bound_leaves(index: Index, query: np.ndarray, bounds: np.ndarray) -> None:
    scenario = query[_SCENARIO]
    first, last = index.first_leaf[scenario], index.first_leaf[scenario + 1]
    own = bounds[first:last]
    for leaf in range(len(own)):
        own[leaf] = 0
    for j in range(index.attributes[scenario]):
        value, cost, span = _byte(query, index.offsets[scenario, j]), index.costs[scenario, j], index.spans[scenario, j]
        lows, highs = index.lows[j][first:last], index.highs[j][first:last]
        for leaf in range(len(own)):
            own[leaf] += cost * min(np.uint8(max(lows[leaf], value) - min(highs[leaf], value)), span)


@inner_loop
def _measure_leaf(index: Index, query: np.ndarray, values: np.ndarray, distances: np.ndarray) -> int:
    """Fill in the distance to each row of a leaf, and return the least."""
    scenario = query[_SCENARIO]
    for row in range(len(distances)):
        distances[row] = 0
    for j in range(index.attributes[scenario]):
        offset, cost, span = index.offsets[scenario, j], index.costs[scenario, j], index.spans[scenario, j]
        value, column = _byte(query, offset), values[j]
        if span == TABULATED:
            for row in range(len(distances)):
                distances[row] += cost * index.tables[offset, value, column[row]]
        else:
            for row in range(len(distances)):
                distances[row] += cost * min(np.uint8(max(column[row], value) - min(column[row], value)), span)
    least = distances[0]
    for row in range(len(distances)):
        least = min(least, distances[row])
    return least
