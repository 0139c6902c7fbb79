"""The review loop. It pauses at each consultation, so a function or a person at a screen can answer."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from truco_lab._util.arrays import take
from truco_lab._util.checks import PathLike, require_count
from truco_lab._util.notes import note
from truco_lab._util.workers import generator, progress_bar
from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cases.identity import run_id
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.reuse import POLICIES
from truco_lab.game.agent import Agent, agent_id, by_name, require_same_rules
from truco_lab.game.engine import NOBODY
from truco_lab.game.questions import Answer
from truco_lab.game.views import as_views
from truco_lab.learning.consultation import Candidates, Consultation, is_candidate
from truco_lab.learning.querying import Budget, Strategy, Trigger, as_strategy, coverages_of, scores_of
from truco_lab.learning.run import NOTE, LearningRun, Lessons, PlayedHand, Retention
from truco_lab.learning.transcript import LEARNER, NOT_REVIEWED, Transcript, entry, learning_tables

logger = logging.getLogger("truco_lab")
Expert: TypeAlias = Agent | Callable[[Consultation], Any]


def learn(
    base: CaseBase, expert: Expert, matches: int = 148, *, seed: int = 0, progress: bool = True, **options: Any
) -> LearningRun:
    """Active learning: an agent plays matches, may consult an expert, and keeps the corrections as new cases.

    The defaults are the paper's procedure.

    Parameters
    ----------
    base : CaseBase
        The cases that the agents start with.
    expert : Agent or function
        A function gets a consultation, and returns an answer, or None to keep the proposal.
    matches : int
        The number of matches.
    seed : int
        Decides the deals and all other chance.
    progress : bool
        Show a progress bar.
    trigger : function, optional
        From one consultation to whether the expert is asked.
    strategy : function, optional
        Instead of a trigger: from a batch of candidates to their scores. Only a score above 0 leads to a question.
    budget : int, optional
        The greatest number of consultations. They go to the first candidates.
    evenly : bool
        Spread the budget over the whole run instead, on the highest scores.
    in_step : int
        How many matches are played at once. More than the default of 1 is much faster.
    refit_every : int, optional
        Add the new cases to the learner's base each time that there are this many more.
    retention : str or function
        Which decisions become cases: "changed_hands" (the default), "changed_decisions", "reviewed_hands" or
        "reviewed_decisions".
    labelling : Labelling
        The thresholds of weak and strong cards.
    agents : list or dict of Agent, optional
        Each match draws two of them. The default is the paper's four policies on `base`.
    journal : path, optional
        A file that saves each answer at once. A later run with the same seed continues from it.

    Returns
    -------
    LearningRun
        `learned` is the new case base. It also has the tables `reviews`, `matches` and `hands`, and a `win_rate`.

    Examples
    --------
    >>> import truco_lab as tl
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> run = tl.learn(base, tl.SearchAgent(), matches=2, agents=[tl.CBRAgent(base, "NPS")])
    >>> (base + run.learned).data
    'simulated + expert (search)'
    """
    if not (isinstance(expert, Agent) or callable(expert)) or isinstance(expert, type):
        raise TypeError(f"an expert is an agent or a function of a consultation, not {expert!r}")
    name = getattr(expert, "name", getattr(expert, "__name__", type(expert).__name__))
    require_base(base)
    require_same_rules([expert], base.rules, "an expert needs those of the base")
    agent = agent_id(expert) if isinstance(expert, Agent) else None
    session = Session(base, name, matches, agent, seed=seed, **options)
    if isinstance(expert, Agent):
        expert.note_cases()
    if session.consultations:
        logger.warning("%s: going on from the %d answers saved there", options["journal"], session.consultations)
    with progress_bar(matches, "learning", progress) as bar:
        while asked := session.advance():
            if isinstance(expert, Agent):
                views = session.unanswered_views(expert.uses_counters)
                session.answer(expert.checked_answer(views, asked.rng).tolist())
            else:
                session.answer([asked.resolve(expert(asked))])
            if progress:
                bar.update(session.finished_matches - bar.n)
    if not session.consultations and options.get("budget") != 0:
        logger.warning("the expert was never asked: a trigger must be true, or a strategy's score above 0")
    if options.get("budget"):
        note("consultations", f"{session.consultations}/{options['budget']}")
    return session.run()


@dataclass(slots=True)
class _Move:
    """An answer at a table: an agent's, until the journal or the expert replaces it."""

    table: int
    player: int
    answer: int
    proposal: int = NOT_REVIEWED
    is_covered: bool = False
    is_saved: bool = False


class Session:
    """`advance` plays until the expert is needed, and `answer` takes his word. The options are those of `learn`.

    After an error, open a new session: it stands where the journal does.
    """

    def __init__(
        self,
        base: CaseBase,
        expert: str,
        matches: int = 148,
        agent: str | None = None,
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
        self._strategy = as_strategy(trigger, strategy)
        self._budget = Budget(budget, evenly, matches)
        self._labelling, self._refit_every, self._cases_known = labelling, refit_every, 0
        named = by_name(agents or [CBRAgent(base, policy, seed=seed) for policy in POLICIES])
        self._names = list(named)
        self._opponents = list(named.values())
        self._learners = self._opponents
        require_same_rules(self._opponents, base.rules, "the agents need those of the base")
        if refit_every is not None:
            require_count("refit_every", refit_every)
            if others := [agent.name for agent in self._opponents if "base" not in agent.get_params()]:
                raise ValueError(f"refit_every adds cases to each agent's base, but {others[0]} has none")
        log_id = run_id("learning", expert, seed, base.data, str(base.rules), agent)
        self.lessons = Lessons(expert, base.rules, retention, labelling, log_id)
        self._coverages = coverages_of(self._opponents)
        self.transcript = Transcript(journal, expert, seed, base.data, base.rules, agent) if journal else None
        self.consultations = self.transcript.consultations if self.transcript else 0
        self._saved = self.transcript.hands if self.transcript else {}
        self._unfollowed = sum(len(hand.answers) for (match, _), hand in self._saved.items() if match < matches)
        self._played_reviews = self.finished_matches = 0
        self._pairings: list[tuple[str, str]] = []
        self._unanswered: list[tuple[Consultation, _Move]] = []
        self._steps = self._play(in_step)

    def _play(self, in_step: int) -> Iterator[bool]:
        """The whole run. It pauses after each turn, and within a turn while the expert has questions to answer."""
        for first in range(0, self.matches, in_step):
            self._seat(range(first, min(first + in_step, self.matches)))
            for player, tables in self.tables.turns():
                moves = self._proposed(player, tables)
                candidates = self._candidates(moves) if player == LEARNER else None
                self._follow_journal(moves)
                self._unanswered = self._chosen(*candidates) if candidates else []
                if self._unanswered:
                    yield True
                self._make(tables, moves)
                yield True

    def advance(self) -> Consultation | None:
        """The next question for the expert, or None if the run is over."""
        while not self._unanswered:
            if not next(self._steps, False):
                return None
        return self._unanswered[0][0]

    def catch_up(self) -> None:
        """Play as far as the journal goes."""
        while self._unfollowed and not self._unanswered and next(self._steps, False):
            pass

    def unanswered_views(self, counters: bool) -> np.ndarray:
        """That question, and the others that were chosen with it."""
        return self.tables.views(np.array([move.table for _, move in self._unanswered]), counters)

    def answer(self, answers: Sequence[int], **notes: object) -> None:
        """Take legal answers to the first of the unanswered questions. `notes` go into the journal."""
        answered = list(zip(self._unanswered, answers, strict=False))
        if self.transcript:
            self.transcript.save([self._entry(asked, move, answer) | notes for (asked, move), answer in answered])
        for (_, move), answer in answered:
            move.proposal, move.answer = move.answer, answer
        self.consultations += len(answered)
        del self._unanswered[: len(answered)]
        if not self._unanswered:
            next(self._steps)

    @property
    def asking_table(self) -> int:
        return self._unanswered[0][1].table

    @property
    def is_asked_again(self) -> bool:
        table = self.asking_table
        return bool(self.transcript and self.transcript.was_taken_back(*self.place(table), len(self._moves[table])))

    def place(self, table: int) -> tuple[int, int]:
        """The match and the hand that are being played at a table."""
        return self._numbers[table], self._hands_played[table]

    def run(self) -> LearningRun:
        """What has been learned from the hands finished so far."""
        return self.lessons.run(self._pairings, self.base.data, self.seed)

    def _seat(self, numbers: range) -> None:
        """Start these matches. Each draws its learner and his opponent from the agents."""
        streams = [generator(self.seed, "learning", match) for match in numbers]
        self._seated = [rng.integers(len(self._opponents), size=2).tolist() for rng in streams]
        self._pairings += [(self._names[own], self._names[other]) for own, other in self._seated]
        self.tables = learning_tables(numbers, self.seed, self.base.rules, count=self._labelling.counter_changes)
        self._numbers = numbers
        self._rng = streams[0]
        self._hands_played = [0] * len(numbers)
        self._moves: list[list[_Move]] = [[] for _ in numbers]  # of the hand being played at each table

    def _proposed(self, player: int, tables: np.ndarray) -> list[_Move]:
        """Each agent answers at all of its tables at once."""
        moves = [_Move(table, player, Answer.PASS) for table in tables.tolist()]
        by_agent = defaultdict(list)
        for move in moves:
            by_agent[self._seated[move.table][player]].append(move)
        for number, own in sorted(by_agent.items()):
            agent = (self._learners if player == LEARNER else self._opponents)[number]
            views = self.tables.views(np.array([move.table for move in own]), agent.uses_counters)
            for move, answer in zip(own, agent.checked_answer(views, self._rng).tolist(), strict=True):
                move.answer = answer
        return moves

    def _candidates(self, moves: list[_Move]) -> tuple[Candidates, list[_Move]] | None:
        """The learner's moves that the expert may be asked about, if there are any, as a strategy sees them."""
        questions = self.tables.states["question"].tolist()
        if not (moves := [move for move in moves if is_candidate(questions[move.table], move.answer)]):
            return None
        tables = np.array([move.table for move in moves])
        first = moves[0].table
        views = self.tables.views(tables)
        counters = self.tables.counters[:, LEARNER].take(tables, axis=0)
        learners = [self._seated[move.table][LEARNER] for move in moves]
        judges = [self._coverages[pair] for pair in zip(learners, views["scenario"].tolist(), strict=True)]
        covered = {judge: judge.covers(views, counters) for judge in set(judges)}
        for row, (move, judge) in enumerate(zip(moves, judges, strict=True)):
            move.is_covered = covered[judge][row]
        batch = Candidates(
            views,
            counters,
            [move.answer for move in moves],
            self._learners,
            learners,
            self._labelling.chances(views),
            [move.is_covered for move in moves],
            self._labelling,
            self.lessons.learned,
            (self.seed, *self.place(first), len(self._moves[first])),
        )
        return batch, moves

    def _follow_journal(self, moves: list[_Move]) -> None:
        """Put the saved answers in the agents' place."""
        for move in moves if self._unfollowed else ():
            saved = self._saved.get(self.place(move.table))
            step = len(self._moves[move.table])
            if saved and step < len(saved.answers):
                move.answer = saved.answers[step]
                move.proposal = saved.proposals.get(step, NOT_REVIEWED)
                move.is_saved = True
                self._unfollowed -= 1

    def _chosen(self, batch: Candidates, moves: list[_Move]) -> list[tuple[Consultation, _Move]]:
        """An even budget scores saved decisions too, so that a resumed run chooses as an unbroken one would."""
        budget, left = self._budget, self._budget.limit - self.consultations
        if left <= 0 or (not budget.evenly and all(move.is_saved for move in moves)):
            return []
        scores = scores_of(self._strategy, batch)
        if budget.evenly:
            under_way = np.minimum(self.tables.matches["score"].max(axis=1) / self.base.rules.target, 1).sum()
            progress = (self._numbers.start + under_way) / self.matches
            scores = budget.choose_evenly(scores, self._played_reviews, progress, batch.rng)
        rows = [row for row, score in enumerate(scores.tolist()) if score > 0 and not moves[row].is_saved]
        return [(batch[row], moves[row]) for row in rows[: int(min(left, len(rows)))]]

    def _entry(self, asked: Consultation, move: _Move, answer: int) -> dict[str, object]:
        answers = [*(earlier.answer for earlier in self._moves[move.table]), answer]
        return entry(*self.place(move.table), answers, question=asked.question, proposal=asked.proposal)

    def _make(self, tables: np.ndarray, moves: list[_Move]) -> None:
        for move in moves:
            self._moves[move.table].append(move)
            self._played_reviews += move.proposal != NOT_REVIEWED
        counters = self.tables.counters[:, LEARNER].copy()  # a hand that ends changes them
        if not (ended := self.tables.step(tables, np.array([move.answer for move in moves]))):
            return
        for row, table in enumerate(ended.tables.tolist()):
            self._keep(table, ended.finals[row : row + 1], counters[table])
        if self._refit_every and self.lessons.cases >= self._cases_known + self._refit_every:
            learned = self.lessons.learned()
            self._cases_known = self.lessons.cases
            settings = [(type(agent), agent.get_params()) for agent in self._opponents]
            self._learners = [kind(**own | {"base": own["base"] + learned}) for kind, own in settings]

    def _keep(self, table: int, final: np.ndarray, counters: np.ndarray) -> None:
        """Learn from the hand that has just ended at a table."""
        match, hand = self.place(table)
        moves = self._moves[table]
        winner = self.tables.matches["winner"][table]
        if self.transcript:
            reviews = sum(move.proposal != NOT_REVIEWED for move in moves)
            self.transcript.save_hand(match, hand, [move.answer for move in moves], reviews)
        own = [step for step, move in enumerate(moves) if move.player == LEARNER]
        decisions = take(self._labelling.decisions(final), np.array(own, int))
        notes = np.array([(counters, moves[step].proposal, moves[step].is_covered, False) for step in own], NOTE)
        cases = self.lessons.add(PlayedHand(match, hand, int(winner), final, decisions, notes))
        for coverage in set(self._coverages.values()) if len(cases) else ():
            coverage.add(as_views(take(decisions, cases)), notes["counters"][cases])
        self._moves[table], self._hands_played[table] = [], hand + 1
        self.finished_matches += int(winner != NOBODY)
