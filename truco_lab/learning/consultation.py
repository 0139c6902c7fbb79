"""The decisions that the expert may be asked about: a batch for a query strategy, and one for a trigger or expert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import numbered_rows, take
from truco_lab._util.workers import generator
from truco_lab.cases.deception import Labelling
from truco_lab.cbr.case_agent import CaseAgent, gathered
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent
from truco_lab.game.cards import NAMES
from truco_lab.game.questions import (
    ANSWER_WORDS,
    QUESTION_WORDS,
    Answer,
    Question,
    answers_in,
    is_about_tricks,
    word_of,
)
from truco_lab.game.views import COUNTED, views_for, with_counters
from truco_lab.game.words import readable, words_for


def is_candidate(question: Any, proposal: Any) -> Any:
    """Flor and showdowns are routine, so nobody is asked about them. It takes arrays too."""
    return (question <= Question.CARD.value) & (proposal != Answer.FLOR.value)


@dataclass(eq=False, repr=False)
class Candidates:
    """What a query strategy scores. It holds only what the learner may know, and hands out copies."""

    _views: np.ndarray
    _counters: np.ndarray
    _proposals: list[int]
    _agents: Sequence[Agent]
    _learners: list[int]  # places among the agents
    _p: np.ndarray
    _is_covered: list[bool]
    labelling: Labelling
    _learned: Callable[[], CaseBase]
    _stream: tuple[int, ...]

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, row: int) -> "Consultation":
        return Consultation(self, range(len(self))[row])

    @property
    def views(self) -> np.ndarray:
        return with_counters(self._views, self._counters)

    @property
    def decisions(self) -> pd.DataFrame:
        """The views in words, with `p` and the `proposal`."""
        return numbered_rows(readable(self.views).assign(p=self.p, proposal=words_for("answer", self.proposals)))

    @property
    def proposals(self) -> np.ndarray:
        return np.array(self._proposals)

    @property
    def p(self) -> np.ndarray:
        return self._p.copy()

    @property
    def is_weak(self) -> np.ndarray:
        return self._p < self.labelling.weak

    @property
    def is_strong(self) -> np.ndarray:
        return self._p > self.labelling.strong

    @property
    def is_covered(self) -> np.ndarray:
        return np.array(self._is_covered)

    @property
    def learned(self) -> CaseBase:
        """LEARNING so far."""
        return self._learned()

    @cached_property
    def neighbours(self) -> pd.DataFrame:
        """The learner's, with each `decision` numbered by its place in the batch."""
        return self._of_learners(lambda agent, views: agent.neighbours_of(views, None))

    @cached_property
    def votes(self) -> pd.DataFrame:
        """Likewise."""
        return self._of_learners(lambda agent, views: agent.votes_of(views, None, self.rng))

    @cached_property
    def rng(self) -> np.random.Generator:
        """This batch's own stream of chance."""
        return generator(*self._stream)

    def _of_learners(self, table_of: Callable[[CaseAgent, np.ndarray], pd.DataFrame]) -> pd.DataFrame:
        tables = []
        for learner in np.unique(self._learners):
            agent = self._agents[learner]
            rows = np.flatnonzero(self._learners == learner)
            if not isinstance(agent, CaseAgent):
                raise TypeError(f"{agent.name} uses no cases, so it has no neighbours or votes")
            tables.append((rows, table_of(agent, views_for(self.views.take(rows), agent.uses_counters))))
        return gathered(tables)


@dataclass(eq=False, repr=False)
class Consultation:
    """One of the candidates, as a trigger and an expert are shown it."""

    _batch: Candidates
    _row: int

    @property
    def views(self) -> np.ndarray:
        """The decision as a batch of one view, as agents take it."""
        own = slice(self._row, self._row + 1)
        return with_counters(self._batch._views[own], self._batch._counters[own])

    @property
    def view(self) -> np.void:
        return take(self._batch._views, np.array([self._row]))[0]

    @property
    def counters(self) -> np.ndarray:
        """The match's counters for this family of bet: bluff, slow play and fishing, by the four things counted."""
        by_family = self._batch._counters[self._row].reshape(2, -1, len(COUNTED))
        return by_family[int(is_about_tricks(self._field("question")))].copy()

    @property
    def proposal(self) -> str:
        return ANSWER_WORDS[self._batch._proposals[self._row]]

    @property
    def question(self) -> str:
        return QUESTION_WORDS[self._field("question")]

    @property
    def legal(self) -> tuple[str, ...]:
        return tuple(ANSWER_WORDS[answer] for answer in answers_in(self._field("legal")))

    @property
    def cards(self) -> dict[str, str]:
        """The learner's dealt cards, under the answers that play them."""
        return {place: NAMES[self._field(f"{place}_card")] for place in ("high", "middle", "low")}

    @property
    def p(self) -> float:
        return float(self._batch._p[self._row])

    @property
    def is_weak(self) -> bool:
        return bool(self._batch.is_weak[self._row])

    @property
    def is_strong(self) -> bool:
        return bool(self._batch.is_strong[self._row])

    @property
    def is_covered(self) -> bool:
        return bool(self._batch._is_covered[self._row])

    @property
    def rng(self) -> np.random.Generator:
        return self._batch.rng

    @property
    def learner(self) -> Agent:
        """Internal."""
        return self._batch._agents[self._batch._learners[self._row]]

    def resolve(self, answer: object) -> int:
        """The legal `Answer` that a word, a card, an `Answer` or None (keep the proposal) stands for."""
        word = self.proposal if answer is None else word_of(answer)
        legal = self.legal
        if word not in legal:
            word = {card: place for place, card in self.cards.items()}.get(word, word)
        if word not in legal:
            raise ValueError(f"the expert answered {answer!r} to {self.question}; legal: {', '.join(legal)}, or None")
        return ANSWER_WORDS.index(word)

    def _field(self, name: str) -> int:
        return int(self._batch._views[name][self._row])

    def __repr__(self) -> str:
        return f"<Consultation: {self.question}, proposing {self.proposal}>"
