"""An agent that can show the cases and the votes behind its answers."""

from abc import abstractmethod
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.seeds import generator
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.explanation import Explanation, Step
from truco_lab.cbr.retriever import Queries, Retriever
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.agent import Agent
from truco_lab.game.batches import as_batch, as_table
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ANSWER_WORDS
from truco_lab.game.rules import Rules


class OpenAgent(Agent):
    def neighbours(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per case retrieved for each of the `decisions`, nearest first. A routine decision has none.

        `decisions` is a table of decisions or cases, or any other positions. With `leave_out_match`, none of them
        may use the cases of its own `match`. The column `decision` holds its label, and `case` a row of `base.cases`.
        """
        return self.neighbours_of(self._queries(decisions, leave_out_match))

    def votes(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per candidate cluster and answer: its tally, its `score`, whether it was `chosen`, and `why`.

        The arguments are those of `neighbours`.
        """
        return self.votes_of(self._queries(decisions, leave_out_match), generator(self.seed, "votes"))

    def explain(self, hand: Any) -> Explanation:
        """The retrieved cases and the votes at each question of a `Hand` up to the action, or at one other position."""
        rng = deepcopy(self._rng)  # so that a lottery is explained as it was drawn, and `choose` draws the same
        if isinstance(hand, Hand):
            asked = list(self.deliberate(hand))
        elif len(views := as_batch(hand, self.uses_counters)) == 1:
            answer = int(self.checked_answer(views, self._rng)[0])
            asked = [(views, answer, ANSWER_WORDS[answer])]
        else:
            raise ValueError(f"explain takes one position, not {len(views)}; neighbours and votes take many")
        self._rng.bit_generator.state = rng.bit_generator.state
        steps = [self.explain_step(views, answer, rng) for views, answer, _ in asked]
        return Explanation(self.name, str(self.data), asked[-1][2], steps)

    @abstractmethod
    def neighbours_of(self, queries: Queries) -> pd.DataFrame: ...

    @abstractmethod
    def votes_of(self, queries: Queries, rng: np.random.Generator) -> pd.DataFrame: ...

    @abstractmethod
    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        """The grounds for `answer` to one view."""

    def _queries(self, decisions: Any, leave_out_match: bool) -> Queries:
        views = as_batch(decisions, self.uses_counters)
        table = decisions.origin if isinstance(decisions, CaseBase) else as_table(decisions)
        if leave_out_match and (table is None or "match" not in table):
            raise ValueError("leave_out_match needs a table of decisions with the column match")
        labels = pd.RangeIndex(len(views)) if table is None else table.index.to_flat_index()
        return Queries(views, labels, table["match"] if leave_out_match else None)  # type: ignore[index]


class Retrieving(OpenAgent):
    """An agent with one case base, and one way to retrieve from it."""

    base: CaseBase
    similarity: Similarity
    threshold: float
    min_cases: int

    @property
    def data(self) -> str:
        return self.base.data

    @property
    def rules(self) -> Rules:
        return self.base.rules

    @cached_property
    def uses_counters(self) -> bool:
        return self.similarity.uses_counters

    @cached_property
    def retriever(self) -> Retriever:
        """Internal."""
        return Retriever(self.base, self.similarity, self.threshold, self.min_cases)
