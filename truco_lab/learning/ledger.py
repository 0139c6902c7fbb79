"""What the finished hands of a run have taught."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join, take
from truco_lab.cases.deception import Labelling
from truco_lab.cases.hands import table_of
from truco_lab.cases.replay import DECISION
from truco_lab.cbr.casebase import CaseBase, learned_base
from truco_lab.game import engine
from truco_lab.game.counters import COUNTERS
from truco_lab.game.engine import NOBODY, SEATS
from truco_lab.game.rules import Rules
from truco_lab.game.scoring import match_winner
from truco_lab.game.tables import Ended
from truco_lab.game.words import review_table
from truco_lab.learning.consultation import is_candidate
from truco_lab.learning.notes import NOTE
from truco_lab.learning.retention import OfManyHands
from truco_lab.learning.run import LearningRun
from truco_lab.learning.transcript import LEARNER, NOT_REVIEWED


class Page(NamedTuple):
    """Some finished hands, and the learner's decisions in them. Their `hand_id` counts the hands of the whole run."""

    finals: np.ndarray
    places: np.ndarray  # each hand's match and number
    decisions: np.ndarray
    counters: np.ndarray
    notes: np.ndarray
    retained: np.ndarray


_EMPTY = Page(
    *(np.zeros(0, engine.STATE), np.zeros((0, 2), int), np.zeros(0, DECISION)),
    *(np.zeros((0, len(COUNTERS)), np.int16), np.zeros(0, NOTE), np.zeros(0, bool)),
)


class Ledger:
    def __init__(self, expert: str, rules: Rules, retain: OfManyHands, labelling: Labelling) -> None:
        self._expert, self._rules, self._retain, self._labelling = expert, rules, retain, labelling
        self._pages = [_EMPTY]
        self._learned: CaseBase | None = None
        self._hands = self.cases = 0

    def add(self, ended: Ended, places: np.ndarray, notes: np.ndarray, counters: np.ndarray) -> Page:
        """`notes` are both players', and `counters` the learner's in each hand."""
        assert ended.decisions is not None
        own = (notes["player"] == LEARNER).nonzero()[0]
        decisions, notes = take(ended.decisions, own), take(notes, own)
        hands, reviewed = decisions["hand_id"].copy(), notes["proposal"] != NOT_REVIEWED
        changed = reviewed & (notes["proposal"] != notes["answer"])
        retained = self._retain(reviewed, changed, hands) & decisions["is_case"]
        decisions["hand_id"] += self._hands
        page = Page(ended.finals, places, decisions, counters[hands], notes, retained)
        self._pages.append(page)
        self._hands += len(places)
        if cases := int(retained.sum()):
            self.cases, self._learned = self.cases + cases, None
        return page

    def learned(self) -> CaseBase:
        if self._learned is None:
            self._learned = self._base_of(self._whole())
        return self._learned

    def last_hands(self) -> tuple[np.ndarray, np.ndarray]:
        """The states and places of the latest hand that ended a match, and of the latest of all."""
        page = self._whole()
        latest = range(len(page.finals) - 1, -1, -1)
        ending = next(([hand] for hand in latest if match_winner(page.finals[hand]) != NOBODY), [])
        hands = list(dict.fromkeys([*ending, *latest[:1]]))
        return page.finals[hands], page.places[hands]

    def run(self, pairings: Sequence[tuple[str, str, bool | None]], data: str, seed: int) -> LearningRun:
        """`pairings` has each match's learner, its opponent and whether it won."""
        page = _in_order(self._whole())
        (match, hand), decisions = page.places.T, page.decisions
        seats = {}
        for number, name in enumerate(SEATS):
            is_learner = (match + hand) % 2 == number
            seats[f"{name}_player"] = np.where(is_learner, self._expert, "the learner's opponent")
            seats[f"{name}_source"] = np.where(is_learner, "expert", "agent")
        asked = np.flatnonzero(page.notes["proposal"] != NOT_REVIEWED)
        about = page.notes["proposal"][asked], match[decisions["hand_id"][asked]], self._expert, self._rules
        reviews = review_table(decisions.take(asked), *about).join(pd.DataFrame(page.counters[asked], columns=COUNTERS))
        matches = pd.DataFrame(pairings, columns=["policy", "opponent", "won"]).astype({"won": "boolean"})
        matches = matches.rename_axis("match").reset_index().assign(**_totals(page, len(pairings), self._labelling))
        hands = table_of(page.finals, self._rules, match=match, hand=hand, **seats)
        return LearningRun(
            self._base_of(page), reviews, matches.head(match.max(initial=-1) + 1), hands, data, self._expert, seed
        )

    def _whole(self) -> Page:
        columns = zip(*self._pages, strict=True)
        self._pages = [Page(*(join(*parts) if parts[0].dtype.names else np.concatenate(parts) for parts in columns))]
        return self._pages[0]

    def _base_of(self, page: Page) -> CaseBase:
        rows = np.flatnonzero(page.retained)
        cases, reviewed = page.decisions.take(rows), page.notes["proposal"][rows] != NOT_REVIEWED
        match = page.places[cases["hand_id"], 0]
        return learned_base(cases, page.counters[rows], match, self._expert, self._rules, reviewed)


def _in_order(page: Page) -> Page:
    hands = np.argsort(page.places[:, 0], kind="stable")
    new_ids = np.argsort(hands)[page.decisions["hand_id"]]
    rows = np.argsort(new_ids, kind="stable")
    decisions = page.decisions.take(rows)
    decisions["hand_id"] = new_ids[rows]
    return Page(page.finals.take(hands), page.places[hands], decisions, *(part[rows] for part in page[3:]))


def _totals(page: Page, matches: int, labelling: Labelling) -> dict[str, np.ndarray]:
    hand, notes = page.decisions["hand_id"], page.notes
    reviewed, p = notes["proposal"] != NOT_REVIEWED, page.decisions["p"]
    candidates = is_candidate(page.decisions["question"], np.where(reviewed, notes["proposal"], notes["answer"]))
    opportunities = candidates & ((p < labelling.weak) | (p > labelling.strong))

    def of_hands(counts: np.ndarray | None) -> np.ndarray:
        return np.bincount(page.places[:, 0], counts, matches).astype(int)

    def of_decisions(events: np.ndarray) -> np.ndarray:
        return np.bincount(page.places[hand, 0], events, matches).astype(int)

    return {
        "hands": of_hands(None),
        "decisions": of_decisions(candidates),
        "opportunities": of_decisions(opportunities),
        "covered": of_decisions(opportunities & notes["is_covered"]),
        "consultations": of_decisions(reviewed),
        "interventions": of_decisions(reviewed & (notes["proposal"] != notes["answer"])),
        "hands_retained": of_hands(np.bincount(hand, page.retained, len(page.finals)) > 0),
        "cases": of_decisions(page.retained),
        "reviewed_cases": of_decisions(page.retained & reviewed),
    }
