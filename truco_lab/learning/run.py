"""What a run of active learning leaves: its finished hands, the cases that are retained from them, and its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import as_typed, counted, look_up
from truco_lab._util.statistics import mean_share
from truco_lab.cases.deception import Labelling
from truco_lab.cases.decisions import DECISION
from truco_lab.cases.hands import table_of
from truco_lab.cases.replay import review_table
from truco_lab.cbr.casebase import CaseBase, learned_base
from truco_lab.game.engine import NOBODY, SEATS, STATE, Rules
from truco_lab.game.views import COUNTERS
from truco_lab.learning.consultation import is_candidate
from truco_lab.learning.transcript import LEARNER, NOT_REVIEWED, learners_seat

NOTE = np.dtype(
    [("counters", "i2", len(COUNTERS)), ("proposal", "i1"), ("is_covered", "?"), ("is_retained", "?")], align=True
)
"""What replaying a hand would not tell of a decision. The proposal is NOT_REVIEWED unless the expert was asked."""
Retention: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]
"""From which of the learner's decisions in a hand were reviewed, and which changed, to those that become cases."""
_RETENTIONS: dict[str, Retention] = {
    "changed_hands": lambda reviewed, changed: changed.any(),
    "changed_decisions": lambda reviewed, changed: changed,
    "reviewed_hands": lambda reviewed, changed: reviewed.any(),
    "reviewed_decisions": lambda reviewed, changed: reviewed,
}


@dataclass(frozen=True, eq=False, repr=False)
class LearningRun:
    learned: CaseBase
    """LEARNING. Add it to the base to get ACTIVE. Its column `reviewed` marks the cases that the expert saw."""
    reviews: pd.DataFrame
    """A row per consultation of a finished hand, as `read_reviews` gives them."""
    matches: pd.DataFrame
    """A row per match: the policies, `won`, and counts of decisions, consultations, interventions and cases."""
    hands: pd.DataFrame
    data: str
    expert: str
    seed: int

    @property
    def win_rate(self) -> float:
        """The reviewed agent's, over the finished matches."""
        return self._wins()[0]

    @property
    def interval(self) -> tuple[float, float]:
        return self._wins()[1:]

    def _wins(self) -> tuple[float, float, float]:
        return mean_share(self.matches["won"].dropna().to_numpy(float))

    def _wins_in_words(self) -> str:
        finished = self.matches.dropna(subset="won")
        if finished.empty:
            return ""
        rate, low, high = self._wins()
        words = f"The reviewed agent won {rate:.1%} (95% interval {low:.1%} to {high:.1%})"
        if len(finished) < len(self.matches):
            words += f" of {counted(len(finished), 'finished match')}"
        taught = (finished["consultations"] > 0).sum()
        if taught < 0.9 * len(finished):
            words += f", though the expert was asked in only {taught} of those matches"
        return f"{words}.\n"

    def __repr__(self) -> str:
        total = self.matches.sum(numeric_only=True)
        return (
            f"{counted(len(self.matches), 'match')}: {counted(total['consultations'], 'consultation')} and "
            f"{counted(total['interventions'], 'intervention')} gave {counted(len(self.learned), 'case')} "
            f"from {counted(total['hands_retained'], 'hand')}. "
            f"The expert reviewed {total['reviewed_cases']:,} of those cases.\n"
            f"{self._wins_in_words()}"
            f"Data: {self.data}. Expert: {self.expert}. Seed: {self.seed}.{self.learned.rules.note}"
        )

    def _repr_html_(self) -> str:
        return as_typed("<br>".join(map(escape, repr(self).splitlines())))


class PlayedHand(NamedTuple):
    """A finished hand, and a row for each of the learner's decisions in it."""

    match: int
    number: int
    winner: int  # of the match, if this hand ended it
    final: np.ndarray  # a batch of one state
    decisions: np.ndarray
    notes: np.ndarray  # of the type NOTE


class Lessons:
    """The finished `hands` of a run, in the order in which they ended, and the number of `cases` that they gave."""

    def __init__(
        self, expert: str, rules: Rules, retention: str | Retention, labelling: Labelling, log_id: str
    ) -> None:
        self._expert, self._rules, self._labelling, self._log_id = expert, rules, labelling, log_id
        self._retention = retention if callable(retention) else look_up("retention", retention, _RETENTIONS)
        self.hands: list[PlayedHand] = []
        self.cases = 0
        self._learned: CaseBase | None = None

    def add(self, hand: PlayedHand) -> np.ndarray:
        """Keep a hand, and return the rows of its decisions that become cases."""
        proposals = hand.notes["proposal"]
        reviewed = proposals != NOT_REVIEWED
        changed = reviewed & (proposals != hand.decisions["answer"])
        kept = np.asarray(self._retention(reviewed, changed) if len(reviewed) else False)
        if kept.shape not in ((), (1,), reviewed.shape) or kept.dtype.kind not in "biuf" or np.isnan(kept).any():
            raise ValueError(f"a retention rule must return true or false for each decision, not {kept}")
        rows = np.flatnonzero(kept.astype(bool) & hand.decisions["is_case"])
        hand.notes["is_retained"][rows] = True
        self.hands.append(hand)
        self.cases += len(rows)
        return rows

    def learned(self) -> CaseBase:
        if self._learned is None or len(self._learned) < self.cases:
            self._learned = self._base_of(*_decisions_in(self.hands))
        return self._learned

    def run(self, pairings: Sequence[tuple[str, str]], data: str, seed: int) -> LearningRun:
        """`pairings` names each match's learner and its opponent."""
        hands = sorted(self.hands, key=lambda hand: hand.match)
        decisions, notes, match = _decisions_in(hands)
        asked = np.flatnonzero(notes["proposal"] != NOT_REVIEWED)
        reviews = review_table(decisions.take(asked), notes["proposal"][asked], match[asked], self._expert, self._rules)
        reviews = reviews.join(pd.DataFrame(notes["counters"][asked], columns=COUNTERS))
        log = self._log_of(hands)
        matches = pd.DataFrame(pairings[: hands[-1].match + 1 if hands else 0], columns=["policy", "opponent"])
        won = {hand.match: hand.winner == LEARNER for hand in hands if hand.winner != NOBODY}
        events = {"hands": log["match"]} | {name: match[rows] for name, rows in self._events(decisions, notes).items()}
        totals = {name: np.bincount(numbers, minlength=len(matches)) for name, numbers in events.items()}
        matches = matches.assign(won=pd.Series(won, dtype="boolean"), **totals).rename_axis("match").reset_index()
        return LearningRun(self._base_of(decisions, notes, match), reviews, matches, log, data, self._expert, seed)

    def _base_of(self, decisions: np.ndarray, notes: np.ndarray, match: np.ndarray) -> CaseBase:
        rows = np.flatnonzero(notes["is_retained"])
        reviewed, counters = notes["proposal"][rows] != NOT_REVIEWED, notes["counters"][rows]
        return learned_base(decisions.take(rows), counters, match[rows], self._expert, self._rules, reviewed)

    def _log_of(self, hands: Sequence[PlayedHand]) -> pd.DataFrame:
        match, number = np.array([(hand.match, hand.number) for hand in hands], int).reshape(-1, 2).T
        seats = {}
        for seat, name in enumerate(SEATS):
            is_learner = learners_seat(match, number) == seat
            seats[f"{name}_player"] = np.where(is_learner, self._expert, "the learner's opponent")
            seats[f"{name}_source"] = np.where(is_learner, "expert", "agent")
        finals = join(np.zeros(0, STATE), *(hand.final for hand in hands))
        return table_of(finals, self._rules, log_id=self._log_id, match=match, hand=number, **seats)

    def _events(self, decisions: np.ndarray, notes: np.ndarray) -> dict[str, np.ndarray]:
        """For each count of a match, the decisions that it counts."""
        reviewed, retained, p = notes["proposal"] != NOT_REVIEWED, notes["is_retained"], decisions["p"]
        candidates = is_candidate(decisions["question"], np.where(reviewed, notes["proposal"], decisions["answer"]))
        opportunities = candidates & ((p < self._labelling.weak) | (p > self._labelling.strong))
        _, first_of_hand = np.unique(decisions["hand_id"][retained], return_index=True)
        return {
            "decisions": candidates,
            "opportunities": opportunities,
            "covered": opportunities & notes["is_covered"],
            "consultations": reviewed,
            "interventions": reviewed & (notes["proposal"] != decisions["answer"]),
            "hands_retained": np.flatnonzero(retained)[first_of_hand],
            "cases": retained,
            "reviewed_cases": retained & reviewed,
        }


def _decisions_in(hands: Sequence[PlayedHand]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The learner's decisions, with their notes and their matches. A `hand_id` is a place among these hands."""
    decisions = join(np.zeros(0, DECISION), *(hand.decisions for hand in hands))
    decisions["hand_id"] = np.arange(len(hands)).repeat([len(hand.decisions) for hand in hands])
    notes = join(np.zeros(0, NOTE), *(hand.notes for hand in hands))
    return decisions, notes, np.array([hand.match for hand in hands], int)[decisions["hand_id"]]
