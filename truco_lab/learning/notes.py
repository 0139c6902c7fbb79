"""What a session notes at each decision of the hands being played, which replaying them would not tell."""

import numpy as np

from truco_lab._util.arrays import blank
from truco_lab._util.compiled import compiled
from truco_lab.game.counters import COUNTERS
from truco_lab.game.engine import MAX_ACTIONS
from truco_lab.learning.transcript import LEARNER, NOT_REVIEWED

NOTE = np.dtype([("player", "i1"), ("answer", "i1"), ("proposal", "i1"), ("is_covered", "?")])
_MOST_DECISIONS = 3 * MAX_ACTIONS


class Notes:
    def __init__(self, tables: int) -> None:
        self.steps = np.zeros(tables, np.int64)
        self._notes = np.zeros((tables, _MOST_DECISIONS), NOTE)
        self._counters = np.zeros((tables, len(COUNTERS)), np.int16)  # the learner's, as the hand began

    def add(
        self, player: int, tables: np.ndarray, answers: np.ndarray, proposals: np.ndarray, is_covered: np.ndarray
    ) -> int:
        """Note a decision at each of these tables, and return how many were reviewed."""
        return _add(self._notes, self.steps, player, tables, answers, proposals, is_covered)

    def answers(self, table: int) -> list[int]:
        return self._notes["answer"][table, : self.steps[table]].tolist()

    def close(self, tables: np.ndarray, counters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Begin new hands at these tables. Return the notes of the old ones, and the learner's counters in each."""
        notes, before = blank(self.steps[tables].sum(), NOTE), self._counters[tables]
        _gather(self._notes, self.steps, tables, notes)
        self._counters[tables] = counters[tables, LEARNER]
        return notes, before


@compiled
def _add(
    notes: np.ndarray,
    steps: np.ndarray,
    player: int,
    tables: np.ndarray,
    answers: np.ndarray,
    proposals: np.ndarray,
    is_covered: np.ndarray,
) -> int:
    for i, table in enumerate(tables):
        note = notes[table, steps[table]]
        note.player, note.answer, note.proposal, note.is_covered = player, answers[i], proposals[i], is_covered[i]
        steps[table] += 1
    return (proposals != NOT_REVIEWED).sum()


@compiled
def _gather(notes: np.ndarray, steps: np.ndarray, tables: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for table in tables:
        for step in range(steps[table]):
            gathered[count + step] = notes[table, step]
        count, steps[table] = count + steps[table], 0
