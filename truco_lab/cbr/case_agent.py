"""What every agent that uses cases can show: its neighbours, its votes, and the grounds for one action."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count, require_type
from truco_lab._util.notes import note
from truco_lab._util.workers import generator
from truco_lab.cbr.casebase import CaseBase, note_sources, require_base
from truco_lab.cbr.explanation import STAGES, Explanation, Step
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.engine import Rules
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ANSWER_WORDS
from truco_lab.game.words import as_batch, as_table


class CaseAgent(Agent):
    """An agent that uses cases, and can show those behind its answers."""

    base: CaseBase
    similarity: Similarity
    threshold: float
    min_cases: int

    def __post_init__(self) -> None:
        require_base(self.base)
        require_type("similarity", self.similarity, Similarity, "a Similarity, as in Similarity(weights={'score': 2})")
        self.base.require_fields_for(self.similarity)
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {self.threshold}")
        require_count("min_cases", self.min_cases, most=10**9)

    @property
    def data(self) -> str | None:
        return self.base.data

    @property
    def rules(self) -> Rules | None:
        return self.base.rules

    def note_cases(self) -> None:
        note("cases", f"{self.name}|{len(self.base)} {self.base.records['p'].sum()}")
        note_sources(self.base.provenance.files)

    @property
    def uses_clusters(self) -> bool:
        return False

    @cached_property
    def uses_counters(self) -> bool:
        return self.similarity.uses_counters

    def neighbours(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per case retrieved for each of the `decisions`, nearest first. A routine decision has none.

        `decisions` is a table of decisions or cases, or any other positions. With `leave_out_match`, none of them
        may use the cases of its own `match`, of a namesake of that, or of its `pair`.
        The column `decision` holds its label, and `case` a row of `base.cases`.
        """
        return self._labelled(self.neighbours_of, decisions, leave_out_match)

    def votes(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per candidate cluster and answer: its tally, its `merit`, whether it was `chosen`, and `why`.

        The arguments are those of `neighbours`.
        """
        return self._labelled(partial(self.votes_of, rng=generator(self.seed, "votes")), decisions, leave_out_match)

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

    def in_charge(self, scenario: int) -> Agent:
        """Internal: the agent that answers there."""
        return self

    @abstractmethod
    def neighbours_of(self, views: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """Internal: `neighbours`, with each `decision` numbered by its place.

        `left_out` is the table of the decisions, if their own matches are to be left out.
        """

    @abstractmethod
    def votes_of(self, views: np.ndarray, left_out: pd.DataFrame | None, rng: np.random.Generator) -> pd.DataFrame:
        """Internal: `votes`, likewise."""

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        """Internal: the grounds for `answer` to one view."""
        found = self.neighbours_of(views, None)
        votes = self.votes_of(views, None, rng or self._rng)
        rows = found["case"].to_numpy()
        cases = self.base[rows].cases.set_axis(rows).join(found.set_index("case").filter(regex="cluster|counted"))
        parts = self.similarity.parts(views[0], self.base.records_for(self.similarity)[rows])
        similarities = pd.DataFrame({"similarity": found["similarity"].to_numpy(), **parts}, rows)
        threshold = float(next(iter(found["threshold"]), 0)) if routine_answers(views)[0] == UNDECIDED else None
        votes = votes.drop(columns="similarity", errors="ignore")
        by_cluster, by_answer = (votes[votes["stage"] == stage].set_index(stage).loc[:, "count":] for stage in STAGES)
        by_cluster = by_cluster if self.uses_clusters else None
        return Step(views[0], ANSWER_WORDS[answer], threshold, cases, similarities, by_cluster, by_answer)

    def _labelled(self, table_of: Callable[..., pd.DataFrame], decisions: Any, leave_out_match: bool) -> pd.DataFrame:
        views = as_batch(decisions, self.uses_counters)
        given = decisions.cases if isinstance(decisions, CaseBase) else as_table(decisions)
        given = pd.DataFrame(index=range(len(views))) if given is None else given
        if leave_out_match and "match" not in given:
            raise ValueError("leave_out_match needs a table of decisions with the column match")
        table = table_of(views, given if leave_out_match else None)
        table["decision"] = given.index.to_flat_index().take(table["decision"].to_numpy())
        return table


def part_of(
    views: np.ndarray, left_out: pd.DataFrame | None, rows: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame | None]:
    return views.take(rows), None if left_out is None else left_out.iloc[rows]


def gathered(tables: Iterable[tuple[np.ndarray, pd.DataFrame]]) -> pd.DataFrame:
    """Tables of neighbours or votes for parts of a batch, each with its rows there, as one in the batch's order."""
    renumbered = [table.assign(decision=rows[table["decision"]]) for rows, table in tables]
    return pd.concat(renumbered).sort_values("decision", kind="stable", ignore_index=True)
