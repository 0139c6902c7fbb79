"""Judged positions: the decisions of `balanced` against itself, with what each open answer was worth.

Q(a) is the probability of winning the match once `balanced` has finished the hand after the answer a, on the same
cards and with the same draws. Its advantage is A(a) = Q(a) - sum of pi(b) Q(b), where pi is how `balanced` plays.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from truco_lab._util.arrays import blank, take
from truco_lab._util.settings import digest
from truco_lab._util.workers import derive, generator, one_thread, run_jobs
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.engine import Rules
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.tables import Tables, hand_places
from truco_lab.game.views import VIEW, views_of
from truco_lab.io.files import lock_for, replacing
from truco_lab.io.formats import PARQUET_OPTIONS
from truco_lab.selfplay.balanced import BalancedAgent
from truco_lab.selfplay.network import Network
from truco_lab.selfplay.playouts import Course
from truco_lab.selfplay.regrets import evenly, row_keys
from truco_lab.selfplay.stored import stored_path
from truco_lab.selfplay.training import played_out

_UNREADABLE = OSError, KeyError, ValueError, pa.ArrowException
_MATCHES_AT_ONCE = 400
_METHOD = 1  # raise it with any change to how positions are made or stored
_ADVANTAGES, _CHANCES = ([f"{name}_{place}" for place in range(5)] for name in ("advantage", "chance"))


class Judged(NamedTuple):
    """`advantages` and `chances` have a column for each open answer of a view, in order, and then NaN or 0."""

    views: np.ndarray
    matches: np.ndarray
    advantages: np.ndarray
    chances: np.ndarray
    starts: np.ndarray  # by scenario, since the positions of each lie together
    match_count: int

    def of_scenario(self, scenario: int, half: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The places of its positions, and their matches. A `half` is the even (0) or the odd matches (1)."""
        places = np.arange(self.starts[scenario], self.starts[scenario + 1])
        matches = self.matches[places]
        if half is None:
            return places, matches
        is_in_half = matches % 2 == half
        return places[is_in_half], matches[is_in_half] // 2

    def count(self, half: int | None) -> int:
        """The number of matches."""
        return self.match_count if half is None else len(range(half, self.match_count, 2))


def judged_positions(purpose: str, rules: Rules, matches: int, seed: int, progress: bool) -> Judged:
    """They are made once for each judge, and kept in the cache folder. Each `purpose` has matches of its own."""
    network = BalancedAgent(rules=rules, progress=progress).network
    path = stored_path(f"judged-for-{purpose}", rules, seed, f"{matches}-{digest([network, _METHOD])[:12]}", None)
    with suppress(*_UNREADABLE):
        return _read(path, path.stat().st_mtime_ns)
    with lock_for(path):
        with suppress(*_UNREADABLE):  # another process may have made it meanwhile
            return _read(path, path.stat().st_mtime_ns)
        _write(path, network, matches, derive(seed, purpose), progress)
        return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, modified: int) -> Judged:
    """Column by column, so that little memory is needed beside the result. The latest file stays in memory."""
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        order = np.argsort(file.read(["scenario"])["scenario"].to_numpy(), kind="stable")

        def column(name: str) -> np.ndarray:
            return file.read([name])[name].to_numpy()[order]

        views = blank(len(order), VIEW)
        for name in VIEW.names or ():
            views[name] = column(name)
        matches = column("match")
        advantages, chances = (np.column_stack(list(map(column, names))) for names in (_ADVANTAGES, _CHANCES))
    starts = np.searchsorted(views["scenario"], np.arange(max(SCENARIOS) + 2))
    return Judged(views, matches, advantages, chances, starts, int(matches.max()) + 1)


def _write(path: Path, network: Network, matches: int, seed: int, progress: bool) -> None:
    parts = [range(start, min(start + _MATCHES_AT_ONCE, matches)) for start in range(0, matches, _MATCHES_AT_ONCE)]
    with one_thread(), replacing(path) as scratch:
        tables = run_jobs([partial(_played, network, own, seed) for own in parts], 1, "judging positions", progress)
        first = next(tables)
        with pq.ParquetWriter(scratch, first.schema, **PARQUET_OPTIONS) as writer:
            for table in chain([first], tables):
                writer.write_table(table)


def _played(network: Network, numbers: range, seed: int) -> pa.Table:
    tables = Tables(numbers, derive(seed, "deals"), network.rules, paired=False)
    rng = generator(seed, numbers.start)
    for _, waiting in tables.turns():
        tables.step(waiting, network.answer(tables.views(waiting), rng))
    course = Course(tables.finals())
    own = np.flatnonzero(routine_answers(views_of(course.states)) == UNDECIDED)
    states = take(course.states, own)
    salted = replace(network, salt=int(rng.integers(1, 2**62)))
    views = views_of(states)
    is_open = evenly(row_keys(views, np.zeros(len(views), int))) > 0
    chances = network.chances(views)
    worth = played_out(states, is_open, salted, salted, network.values, rng)
    advantages = np.where(is_open, worth - (chances * worth).sum(axis=1, keepdims=True), np.nan)
    places = np.argsort(~is_open, axis=1, kind="stable")[:, : len(_CHANCES)]
    columns = {name: views[name] for name in VIEW.names or ()}
    for names, values in ((_ADVANTAGES, advantages), (_CHANCES, chances)):
        columns |= dict(zip(names, np.take_along_axis(values, places, axis=1).astype(np.float32).T, strict=True))
    return pa.table(columns | {"match": hand_places(tables.matches)[0][course.hands[own]]})
