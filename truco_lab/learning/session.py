"""The review loop. It pauses at each consultation, so a function or a person at a screen can answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truco_lab._util.arrays import take
from truco_lab._util.checks import require_count
from truco_lab._util.compiled import compiled
from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.game.agent import Agent
from truco_lab.game.engine import NOBODY
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS
from truco_lab.game.tables import Ended
from truco_lab.io.files import PathLike
from truco_lab.learning.consultation import Candidates, Consultation, Facts, is_candidate
from truco_lab.learning.coverage import Memory
from truco_lab.learning.learners import Players
from truco_lab.learning.ledger import Ledger
from truco_lab.learning.notes import Notes
from truco_lab.learning.querying import Budget, Strategy, Trigger, as_strategy, scores_of
from truco_lab.learning.retention import Retention, as_rule
from truco_lab.learning.run import LearningRun
from truco_lab.learning.transcript import LEARNER, NOT_REVIEWED, OPPONENT, Transcript, entry, learning_tables


@dataclass
class _Turn:
    """One player's answers at the tables that wait for him."""

    player: int
    tables: np.ndarray
    answers: np.ndarray
    proposals: np.ndarray
    """NOT_REVIEWED, except where the expert has answered."""
    is_covered: np.ndarray


class _Review(NamedTuple):
    """A turn that waits for the expert."""

    turn: _Turn
    candidates: Candidates
    rows: np.ndarray  # each candidate's place in the turn
    unanswered: list[int]


class Session:
    """`advance` plays until the expert is needed, and `answer` takes his word. The options are those of `learn`.

    After an error, open a new session: it stands where the journal does.
    """

    def __init__(
        self,
        base: CaseBase,
        expert: str,
        matches: int = 148,
        *,
        seed: int = 0,
        trigger: Trigger | None = None,
        strategy: Strategy | None = None,
        budget: int | None = None,
        evenly: bool = False,
        in_step: int = 1,
        refit_every: int | None = None,
        retention: str | Retention = "changed_hands",
        labelling: Labelling = PAPER,
        agents: Sequence[Agent] | Mapping[str, Agent] | None = None,
        journal: PathLike | None = None,
    ) -> None:
        require_base(base)
        require_count("matches", matches)
        require_count("in_step", in_step)
        self.base, self.expert, self.matches, self.seed = base, expert, matches, seed
        self._strategy, self._budget = as_strategy(trigger, strategy), Budget(budget, evenly, matches)
        self._in_step, self._labelling = in_step, labelling
        self._players = Players(base, agents, refit_every, seed)
        self.ledger = Ledger(expert, base.rules, as_rule(retention), labelling)
        self._memory = Memory(getattr(self._players.opponents[0], "similarity", PAPER_SIMILARITY))
        self.transcript = Transcript(journal, expert, seed, base.data, base.rules) if journal else None
        self.consultations = self.transcript.consultations if self.transcript else 0
        self._saved = self.transcript.hands if self.transcript else {}
        self._unfollowed = sum(len(hand.answers) for (match, _), hand in self._saved.items() if match < matches)
        self._played_reviews, self._unreviewed = 0, np.full(min(in_step, matches), NOT_REVIEWED)
        self._pairings: list[tuple[str, str, bool | None]] = []
        self._review: _Review | None = None
        self._start_matches()

    def advance(self) -> Consultation | None:
        """The next question for the expert, or None if the run is over."""
        while self._review is None:
            if not self._play_turn():
                return None
        return self._review.candidates[self._review.unanswered[0]]

    def catch_up(self) -> None:
        """Play as far as the journal goes."""
        while self._unfollowed and self._review is None and self._play_turn():
            pass

    def unanswered_views(self, counters: bool) -> np.ndarray:
        """That question, and the others that were chosen with it."""
        assert self._review
        turn, candidates, rows, unanswered = self._review
        if len(unanswered) == len(rows) and not counters:
            return candidates.facts.views  # nothing reads them after the expert
        return self.tables.views(turn.tables[rows.take(unanswered)], counters)

    def answer(self, answers: Sequence[int] | np.ndarray, **notes: object) -> None:
        """Take legal answers to the first of the unanswered questions. `notes` go into the journal."""
        assert self._review
        turn, _, rows, unanswered = self._review
        rows = rows.take(unanswered[: len(answers)])
        if self.transcript:
            self.transcript.save([self._entry(turn, *both) | notes for both in zip(rows, answers, strict=True)])
        turn.proposals[rows], turn.answers[rows] = turn.answers[rows], answers
        self.consultations += len(answers)
        del unanswered[: len(answers)]
        if not unanswered:
            self._review = None
            self._finish(turn)

    @property
    def finished_matches(self) -> int:
        return self._numbers.start + int(np.count_nonzero(self.tables.to_act == NOBODY))

    @property
    def asking_table(self) -> int:
        assert self._review
        return self._review.turn.tables[self._review.rows[self._review.unanswered[0]]]

    @property
    def is_asked_again(self) -> bool:
        table = self.asking_table
        return bool(self.transcript and self.transcript.was_taken_back(*self.place(table), self._notes.steps[table]))

    def place(self, table: int) -> tuple[int, int]:
        """The match and the hand that are being played at a table."""
        return self._numbers[table], int(self.tables.matches["hands"][table])

    def run(self) -> LearningRun:
        """What has been learned from the hands finished so far."""
        return self.ledger.run(self._pairings, self.base.data, self.seed)

    def _start_matches(self) -> None:
        self._numbers = range(len(self._pairings), min(len(self._pairings) + self._in_step, self.matches))
        self.tables = learning_tables(self._numbers, self.seed, self.base.rules, labelling=self._labelling)
        self._pairings += [(*names, None) for names in self._players.seat(self._numbers)]
        self._notes, self._player = Notes(len(self._numbers)), OPPONENT

    def _play_turn(self) -> bool:
        """False if all the matches are over."""
        self._player, waiting = self.tables.next_turn(self._player)
        if len(waiting):
            self._take(self._player, waiting)
            return True
        if self._numbers.stop < self.matches:
            self._start_matches()
            return True
        return False

    def _take(self, player: int, waiting: np.ndarray) -> None:
        answers = self._players.answers(self.tables, player, waiting)
        turn = _Turn(player, waiting, answers, self._unreviewed[: len(waiting)].copy(), np.zeros(len(waiting), bool))
        review = self._candidates(turn) if player == LEARNER else None
        is_saved = self._follow_journal(turn) if self._unfollowed else None
        if review:
            review.unanswered.extend(self._choose(review, is_saved))
        if review and review.unanswered:
            self._review = review
        else:
            self._finish(turn)

    def _candidates(self, turn: _Turn) -> _Review | None:
        at, learners = self.tables, self._players.seated[LEARNER]
        rows, tables, counters, proposals = _open_to_review(at.states, at.counters, turn.tables, turn.answers)
        if not len(rows):
            return None
        views, first = at.views(tables), tables[0]
        turn.is_covered[rows] = is_covered = self._memory.covers(views, counters)
        facts = Facts(views, counters, proposals, learners[tables], self._labelling.chances(views), is_covered)
        stream = self.seed, *self.place(first), self._notes.steps[first]
        return _Review(
            turn, Candidates(facts, self._players.learners, self._labelling, self.ledger.learned, stream), rows, []
        )

    def _follow_journal(self, turn: _Turn) -> np.ndarray:
        """Put the saved answers in the agents' place, and say where there were any."""
        is_saved = np.zeros(len(turn.tables), bool)
        for row, table in enumerate(turn.tables):
            saved, step = self._saved.get(self.place(table)), self._notes.steps[table]
            if saved and step < len(saved.answers):
                turn.answers[row], turn.proposals[row] = saved.answers[step], saved.proposals.get(step, NOT_REVIEWED)
                is_saved[row] = True
                self._unfollowed -= 1
        return is_saved

    def _choose(self, review: _Review, is_saved: np.ndarray | None) -> list[int]:
        """An even budget scores saved decisions too, so that a resumed run chooses as an unbroken one would."""
        budget, left = self._budget, self._budget.limit - self.consultations
        candidates, is_saved = review.candidates, None if is_saved is None else is_saved[review.rows]
        if left <= 0 or (is_saved is not None and is_saved.all() and not budget.evenly):
            return []
        scores = scores_of(self._strategy, candidates)
        if budget.evenly:
            under_way = np.minimum(self.tables.matches["score"].max(axis=1) / self.base.rules.target, 1).sum()
            progress = (self._numbers.start + under_way) / self.matches
            is_chosen = budget.choose_evenly(scores, self._played_reviews, progress, candidates.rng)
        else:
            is_chosen = scores if scores.dtype == bool else scores > 0
        chosen = (is_chosen if is_saved is None else is_chosen & ~is_saved).nonzero()[0].tolist()
        return chosen if len(chosen) <= left else chosen[: int(left)]

    def _entry(self, turn: _Turn, row: int, answer: int) -> dict[str, object]:
        table = turn.tables[row]
        question, proposal = QUESTION_WORDS[self.tables.states["question"][table]], ANSWER_WORDS[turn.answers[row]]
        return entry(*self.place(table), [*self._notes.answers(table), answer], question=question, proposal=proposal)

    def _finish(self, turn: _Turn) -> None:
        self._played_reviews += self._notes.add(turn.player, turn.tables, turn.answers, turn.proposals, turn.is_covered)
        if ended := self.tables.step(turn.tables, turn.answers):
            self._keep(ended)

    def _keep(self, ended: Ended) -> None:
        places, winners = _places(self.tables.matches, ended.tables)
        if self.transcript:
            self.transcript.save_hands(places, [self._notes.answers(table) for table in ended.tables])
        for (match, _), winner in zip(places.tolist(), winners.tolist(), strict=True):
            if winner != NOBODY:
                self._pairings[match] = self._pairings[match][0], self._pairings[match][1], winner == LEARNER
        page = self.ledger.add(ended, places, *self._notes.close(ended.tables, self.tables.counters))
        if len(cases := page.retained.nonzero()[0]):
            self._memory.add(take(page.decisions, cases), page.counters[cases])
            if self._players.is_due(self.ledger.cases):
                self._players.refit(self.ledger.learned())


@compiled
def _places(matches: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The match and the number of the hand that has just ended at each table, and any winner."""
    places, winners = np.empty((len(tables), 2), np.int64), np.empty(len(tables), np.int64)
    for i, table in enumerate(tables):
        places[i, 0], places[i, 1], winners[i] = matches[table].number, matches[table].hands - 1, matches[table].winner
    return places, winners


@compiled
def _open_to_review(
    states: np.ndarray, counters: np.ndarray, tables: np.ndarray, proposals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The candidates' places in a turn, with their tables, counters and proposals."""
    rows = np.array([i for i in range(len(tables)) if is_candidate(states[tables[i]].question, proposals[i])])
    own = np.empty((len(rows), counters.shape[2]), counters.dtype)
    for i, row in enumerate(rows):
        for counter in range(own.shape[1]):
            own[i, counter] = counters[tables[row], LEARNER, counter]
    return rows, tables[rows], own, proposals[rows]
