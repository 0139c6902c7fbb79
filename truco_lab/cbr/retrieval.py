"""Retrieve every eligible case within the threshold, lowering it until there are enough, and tally them by group."""

from typing import NamedTuple

import numpy as np

from truco_lab.cbr.index import TABULATED, Index
from truco_lab.support.compiled import compiled, inner_loop


class Tally(NamedTuple):
    """Groups of cases: how many each holds, how many of those won, and their signed points in all."""

    count: np.ndarray  # type: ignore[assignment]
    wins: np.ndarray
    points: np.ndarray


class Retrieved(NamedTuple):
    """The groups found for view i are those from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    groups: np.ndarray
    tally: Tally
    lowerings: np.ndarray  # by view: how often the threshold was lowered


def retrieve(index: Index, views: np.ndarray, eligible: np.ndarray, min_cases: int) -> Retrieved:
    """`eligible` is, for each view, the set of answers whose cases count."""
    views = np.ascontiguousarray(views)
    queries = views.view(np.uint8).reshape(len(views), views.itemsize)
    starts, groups, sums, lowerings = _retrieve(index, queries, views["scenario"].copy(), eligible, min_cases)
    return Retrieved(starts, groups, Tally(*sums.T), lowerings)


@compiled
def _retrieve(
    index: Index, queries: np.ndarray, scenarios: np.ndarray, eligible: np.ndarray, min_cases: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    bounds, nearest = np.empty(len(index.rows), index.costs.dtype), np.empty(len(index.rows), index.costs.dtype)
    distances, hits = np.empty(index.rows.shape, index.costs.dtype), np.empty(index.rows.size + 1, np.uint32)
    starts, lowerings = np.zeros(len(queries) + 1, np.int64), np.zeros(len(queries), np.int64)
    groups, sums = np.empty(8 * len(queries) + index.groups, np.int64), np.empty((8 * len(queries) + index.groups, 3))
    place_of, rows = np.full(index.groups, -1), index.rows.ravel()
    i = 0
    while True:
        room = len(groups) - index.groups
        i = _retrieve_from(
            i, room, index, rows, queries, scenarios, eligible, min_cases,
            (bounds, nearest, distances, hits, place_of), (starts, groups, sums, lowerings),
        )  # fmt: skip
        if i == len(queries):
            return starts, groups[: starts[-1]], sums[: starts[-1]], lowerings
        groups, sums = np.concatenate((groups, groups)), np.concatenate((sums, sums))


@inner_loop
def _retrieve_from(
    first: int,
    room: int,
    index: Index,
    rows: np.ndarray,
    queries: np.ndarray,
    scenarios: np.ndarray,
    eligible: np.ndarray,
    min_cases: int,
    scratch: tuple[np.ndarray, ...],
    results: tuple[np.ndarray, ...],
) -> int:
    """Answer queries until the results run out of room, and return the next one."""
    bounds, nearest, distances, hits, place_of = scratch
    starts, groups, sums, lowerings = results
    for i in range(first, len(queries)):
        end = starts[i]
        if end > room:
            return i
        found = 0
        if eligible[i]:
            _bound_leaves(index, scenarios[i], queries[i], bounds)
            found, lowerings[i] = _search(
                index, rows, scenarios[i], queries[i], eligible[i], min_cases, bounds, nearest, distances, hits
            )
        for hit in range(found):
            row = rows[hits[hit]]
            if place_of[row.group] < starts[i]:
                place_of[row.group], groups[end] = end, row.group
                sums[end, 0] = sums[end, 1] = sums[end, 2] = 0
                end += 1
            place = place_of[row.group]
            sums[place, 0] += row.count
            sums[place, 1] += row.wins
            sums[place, 2] += row.points
        starts[i + 1] = end
    return len(queries)


@inner_loop
def _search(
    index: Index,
    rows: np.ndarray,
    scenario: int,
    query: np.ndarray,
    eligible: int,
    min_cases: int,
    bounds: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
    hits: np.ndarray,
) -> tuple[int, int]:
    """Fill `hits` with rows. Return how many, and how often the threshold was lowered."""
    measured_to, found, step, size = -1, 0, 0, distances.shape[1]
    for step in range(index.limits.shape[1]):
        limit, within = index.limits[scenario, step], 0
        for leaf in range(index.first_leaf[scenario], index.first_leaf[scenario + 1]):
            if bounds[leaf] > limit:
                continue
            own = distances[leaf]
            if bounds[leaf] > measured_to:
                nearest[leaf] = _measure_leaf(index, scenario, query, index.values[leaf], own)
            if nearest[leaf] <= limit:
                for row in range(size):  # no branch: a miss is overwritten by the next row
                    hits[np.uint64(within)] = leaf * size + row
                    within += own[row] <= limit
        found = cases = 0
        for hit in range(within):
            if rows[hits[hit]].answer_bit & eligible:
                hits[found] = hits[hit]
                found, cases = found + 1, cases + rows[hits[hit]].count
        if cases >= min_cases:
            break
        measured_to = limit
    return found, step


@inner_loop
def _bound_leaves(index: Index, scenario: int, query: np.ndarray, bounds: np.ndarray) -> None:
    """The least distance from the query to each leaf's box."""
    first, last = index.first_leaf[scenario], index.first_leaf[scenario + 1]
    own = bounds[first:last]
    for leaf in range(len(own)):
        own[leaf] = 0
    for j in range(index.attributes[scenario]):
        value, cost, span = query[index.offsets[scenario, j]], index.costs[scenario, j], index.spans[scenario, j]
        lows, highs = index.lows[j][first:last], index.highs[j][first:last]
        for leaf in range(len(own)):
            own[leaf] += cost * min(np.uint8(max(lows[leaf], value) - min(highs[leaf], value)), span)


@inner_loop
def _measure_leaf(index: Index, scenario: int, query: np.ndarray, values: np.ndarray, distances: np.ndarray) -> int:
    """Fill in the distance to each row of a leaf, and return the least."""
    for row in range(len(distances)):
        distances[row] = 0
    for j in range(index.attributes[scenario]):
        offset, cost, span = index.offsets[scenario, j], index.costs[scenario, j], index.spans[scenario, j]
        value, column = query[offset], values[j]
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
