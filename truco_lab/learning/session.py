"""The review loop. It pauses at each consultation, so a function or a person at a screen can answer."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab.arena.duels import by_name
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, learned_base, require_base
from truco_lab.cbr.reuse import POLICIES
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.game import engine
from truco_lab.game.agent import Agent
from truco_lab.game.engine import MAO, NOBODY, PE, SEATS
from truco_lab.game.match import closing_score, dealt_cards, match_winner
from truco_lab.game.questions import ANSWER_WORDS, Answer, Question, answers_in, is_about_tricks
from truco_lab.game.views import views_of
from truco_lab.learning.consultation import Consultation, Memory, Trigger, opportunity, paper_trigger
from truco_lab.learning.retention import RETENTIONS, Retention
from truco_lab.learning.run import LearningRun
from truco_lab.records.deception import COUNTED, PAPER, Labelling, counter_changes
from truco_lab.records.decisions import DECISION, seats_of
from truco_lab.records.frames import review_table
from truco_lab.records.hands import table_of
from truco_lab.support.checks import look_up, require_count, require_function
from truco_lab.support.compiled import compiled
from truco_lab.support.files import FileError, PathLike
from truco_lab.support.journal import Journal
from truco_lab.support.records import join
from truco_lab.support.seeds import derive, generator
from truco_lab.support.workers import progress_bar

logger = logging.getLogger("truco_lab")
Expert: TypeAlias = Agent | Callable[[Consultation], Any]
_Loop: TypeAlias = Generator[Consultation, int, None]
_NOT_REVIEWED = -1
_TOTALS = (
    "hands",
    "decisions",
    "opportunities",
    "covered",
    "consultations",
    "interventions",
    "hands_retained",
    "cases",
)


def learn(
    base: CaseBase, expert: Expert, matches: int = 148, *, seed: int = 0, progress: bool = True, **options: Any
) -> LearningRun:
    """Play `matches` in which one agent may consult `expert`, and keep what it learns.

    `expert` is an agent, or a function from a `Consultation` to an answer (None keeps the proposal). The options:

    - `trigger`: a function of a consultation, true where the expert is to be asked; by default the paper's.
    - `budget`: the most consultations; by default no limit.
    - `retention`: "changed_hands" (the default), "changed_decisions", "reviewed_hands" or a function.
    - `labelling`: the thresholds of a weak and a strong hand.
    - `agents`: those from which each match draws two; by default the paper's four policies on `base`.
    - `journal`: a file that gets each answer at once. A later run with the same seed goes on from it.
    """
    if not (isinstance(expert, Agent) or callable(expert)) or isinstance(expert, type):
        raise TypeError(f"an expert is an agent or a function of a consultation, not {expert!r}")
    name = getattr(expert, "name", getattr(expert, "__name__", type(expert).__name__))
    session = Session(base, name, matches, seed=seed, **options)
    if session.consultations:
        logger.warning("%s: going on from the %d answers saved there", options["journal"], session.consultations)
    if isinstance(expert, Agent):
        expert.prepare_once()
    with progress_bar(matches, "learning", progress) as bar:
        while asked := session.pending:
            session.answer(expert.answer(asked.views, asked.rng)[0] if isinstance(expert, Agent) else expert(asked))
            bar.update(session.match - bar.n)
    return session.run()


class Session:
    """A run of `learn` that stops at each `pending` consultation, until it gets an `answer`."""

    def __init__(
        self,
        base: CaseBase,
        expert: str,
        matches: int = 148,
        *,
        seed: int = 0,
        trigger: Trigger = paper_trigger,
        budget: int | None = None,
        retention: str | Retention = "changed_hands",
        labelling: Labelling = PAPER,
        agents: Sequence[Agent] | Mapping[str, Agent] | None = None,
        journal: PathLike | None = None,
    ) -> None:
        require_base(base)
        require_function("trigger", trigger, "a function of a consultation, or AtRandom(rate)")
        require_count("matches", matches)
        require_count("budget", budget or 0, least=0)
        self.base, self.expert, self.matches, self.seed = base, expert, matches, seed
        self._trigger, self._budget, self._labelling = trigger, budget, labelling
        self._retain = retention if callable(retention) else look_up("retention", retention, RETENTIONS)
        self._agents = list(by_name(agents or [CBRAgent(base, policy, seed=seed) for policy in POLICIES]).values())
        self._memory = Memory(getattr(self._agents[0], "similarity", PAPER_SIMILARITY))
        settings = {"expert": expert, "seed": int(seed), "data": base.data, "rules": str(base.rules)}
        self._journal = Journal(journal, "learning journal", settings) if journal else None
        self._totals: list[dict[str, Any]] = []
        self._finals: list[np.ndarray] = []
        self._places: list[tuple[int, int, int]] = []  # each hand's match, number and learner's seat
        self._decisions: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # the learner's, proposals, retained
        self.consultations = 0
        self._loop = self._play(_saved_hands(self._journal))
        self.pending: Consultation | None = next(self._loop, None)

    def answer(self, answer: object, **notes: object) -> None:
        """Answer the pending consultation, and play on to the next. `notes` go into the journal."""
        if self.pending is None:
            raise ValueError("the session is over")
        chosen = self.pending.resolve(answer)
        self._save([*self._answers, chosen], question=self.pending.question, proposal=self.pending.proposal, **notes)
        try:
            self.pending = self._loop.send(chosen)
        except StopIteration:
            self.pending = None

    def _save(self, answers: list[int], **entry: object) -> None:
        if self._journal:
            words = " ".join(ANSWER_WORDS[answer] for answer in answers)
            self._journal.add({"match": self.match, "hand": self.hand, "answers": words, **entry})

    def _play(self, saved: dict[tuple[int, int], tuple[list[int], dict[int, int]]]) -> _Loop:
        deals = derive(self.seed, "learning deals")
        for self.match in range(self.matches):  # noqa: B020
            rng = generator(self.seed, "learning", self.match)
            self.learner, opponent = (self._agents[i] for i in rng.integers(len(self._agents), size=2))
            totals = {"match": self.match, "policy": self.learner.name, "opponent": opponent.name, "won": None}
            self._totals.append(totals | dict.fromkeys(_TOTALS, 0))
            self._counters = np.zeros((2, 3, len(COUNTED)), np.int16)  # by family of bet, kind and thing counted
            self.hand, score, winner = 0, [0, 0], NOBODY
            while winner == NOBODY:
                self.seat = (self.match + self.hand) % 2
                self.states = engine.new_states([dealt_cards(deals, self.match, self.hand)], [score], self.base.rules)
                yield from self._play_hand(opponent, rng, *saved.get((self.match, self.hand), ([], {})))
                final = self.states[0]
                self.hand, score, winner = (
                    self.hand + 1,
                    [closing_score(final, PE), closing_score(final, MAO)],
                    match_winner(final),
                )
            self._totals[-1]["won"] = winner == self.seat

    def _play_hand(
        self, opponent: Agent, rng: np.random.Generator, saved: list[int], reviewed: dict[int, int]
    ) -> _Loop:
        self._answers: list[int] = []
        proposals: list[int] = []
        to_act = MAO
        while to_act != NOBODY:
            views, step, is_own = views_of(self.states), len(proposals), to_act == self.seat
            answer = int((self.learner if is_own else opponent).checked_answer(views, rng)[0])
            proposal = reviewed.get(step, _NOT_REVIEWED)
            asked = self._consultation(views, answer, step) if is_own else None
            if step < len(saved):
                answer = saved[step]
                if answer not in answers_in(views["legal"][0]):
                    raise FileError(f"the journal's match {self.match}, hand {self.hand} holds an illegal answer")
            elif asked and self.consultations != self._budget and self._trigger(asked):
                proposal, answer = answer, (yield asked)
            self.consultations += proposal != _NOT_REVIEWED
            proposals.append(proposal)
            self._answers.append(answer)
            to_act = _respond(self.states, answer)
        if len(self._answers) > len(saved):
            self._save(self._answers)
        self._keep(np.array(proposals))

    def _consultation(self, views: np.ndarray, proposal: int, step: int) -> Consultation | None:
        """Flor and showdowns are routine, so nobody is asked about them."""
        question = views["question"][0]
        if question > Question.CARD or proposal == Answer.FLOR:
            return None
        counters, stream = self._family_counters(question), (self.seed, self.match, self.hand, step)
        asked = Consultation(views, ANSWER_WORDS[proposal], counters, self._memory, self._labelling, stream)
        self._totals[-1]["decisions"] += 1
        if opportunity(asked):
            self._totals[-1]["opportunities"] += 1
            self._totals[-1]["covered"] += asked.is_covered
        return asked

    def _family_counters(self, question: int) -> np.ndarray:
        return self._counters[int(is_about_tricks(question))]

    def _keep(self, proposals: np.ndarray) -> None:
        decisions = self._labelling.decisions(self.states)
        changes = counter_changes(decisions, 1)[0, self.seat].reshape(self._counters.shape)
        is_own = seats_of(decisions) == self.seat
        decisions, proposals = decisions[is_own], proposals[is_own]
        decisions["hand_id"] = len(self._finals)
        reviewed = proposals != _NOT_REVIEWED
        changed = reviewed & (proposals != decisions["answer"])
        if (chosen := self._retain(reviewed, changed)) is None:
            raise ValueError("a retention rule must return true or false for each decision, not None")
        retained = np.asarray(chosen, bool) & decisions["is_case"]
        for i in np.flatnonzero(retained):
            self._memory.add(decisions[i : i + 1], self._family_counters(decisions["question"][i]))
        self._counters = self._counters + changes
        self._finals.append(self.states)
        self._places.append((self.match, self.hand, self.seat))
        self._decisions.append((decisions, proposals, retained))
        counts = {"hands": 1, "consultations": reviewed.sum(), "interventions": changed.sum()}
        for name, count in (counts | {"hands_retained": retained.any(), "cases": retained.sum()}).items():
            self._totals[-1][name] += int(count)

    @property
    def last_hand(self) -> tuple[np.ndarray, int] | None:
        """The latest finished hand's state, and the learner's seat in it."""
        return (self._finals[-1], self._places[-1][2]) if self._finals else None

    def run(self) -> LearningRun:
        """What has been learned from the hands finished so far."""
        nothing = np.zeros(0, DECISION), np.zeros(0, int), np.zeros(0, bool)
        decisions, proposals, retained = (join(*parts) for parts in zip(nothing, *self._decisions, strict=True))
        match, hand, seat = np.array(self._places, int).reshape(-1, 3).T
        seats = {}
        for number, name in enumerate(SEATS):
            seats[f"{name}_player"] = np.where(seat == number, self.expert, "the learner's opponent")
            seats[f"{name}_source"] = np.where(seat == number, "expert", "agent")
        finals = join(np.zeros(0, engine.STATE), *self._finals)
        match_of, reviewed = match[decisions["hand_id"]], proposals != _NOT_REVIEWED
        return LearningRun(
            learned_base(decisions[retained], match_of[retained], self.expert, self.base.rules),
            review_table(decisions[reviewed], proposals[reviewed], match_of[reviewed], self.expert, self.base.rules),
            pd.DataFrame(self._totals).astype({"won": "boolean"}),
            table_of(finals, self.base.rules, match=match, hand=hand, **seats),
            self.base.data,
            self.expert,
            self.seed,
        )


def _saved_hands(journal: Journal | None) -> dict[tuple[int, int], tuple[list[int], dict[int, int]]]:
    """By match and hand: both players' answers so far, and the proposal at each one that was reviewed.

    Resuming follows these instead of the agents, so it survives a change in how they would play.
    """
    saved: dict[tuple[int, int], tuple[list[int], dict[int, int]]] = {}
    for number, entry in enumerate(journal.entries if journal else [], 1):
        try:
            place, answers = (entry["match"], entry["hand"]), [ANSWER_WORDS.index(w) for w in entry["answers"].split()]
            proposals = saved.get(place, ([], {}))[1]
            if "proposal" in entry:
                proposals[len(answers) - 1] = ANSWER_WORDS.index(entry["proposal"])
            saved[place] = answers, proposals
        except (KeyError, ValueError, TypeError, AttributeError):
            raise FileError(f"{journal and journal.path}, entry {number}: not an answer or a hand") from None
    return saved


@compiled
def _respond(states: np.ndarray, answer: int) -> int:
    engine.respond(states[0], answer)
    return states[0].to_act
