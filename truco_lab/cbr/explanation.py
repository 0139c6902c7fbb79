"""Why a case-based agent chose an action."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from truco_lab.cbr.retriever import Retriever
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS
from truco_lab.ui.drawing import cards_html

_SHOWN_CASES = 8


@dataclass(frozen=True, repr=False)
class Step:
    """One question and its answer. The tables are empty where the answer is routine."""

    view: np.void
    answer: str
    threshold: float | None
    """The similarity that retrieval ended at."""
    cases: pd.DataFrame
    """The retrieved cases, most similar first."""
    similarities: pd.DataFrame
    """For the same cases: the similarity in all and by attribute."""
    cluster_vote: pd.DataFrame | None
    answer_vote: pd.DataFrame
    without_cases: str = "routine"
    """What answered, if no case did."""

    @property
    def scenario(self) -> str:
        return SCENARIOS[self.view["scenario"]]

    def __repr__(self) -> str:
        votes = [vote.round(3).to_string(na_rep="") for vote in self._votes().values()]
        return "\n".join([self._headline(), *votes])

    def _headline(self) -> str:
        if self.threshold is None:
            return f"{self.scenario}: {self.answer}, by {self.without_cases}"
        words = f"{self.scenario}: {self.answer}, from {len(self.cases)} cases at {self.threshold:.2f} or above"
        for title, vote in self._votes().items():
            if (why := vote["why"].dropna().item()).startswith("tie: "):
                words += f". The {title.lower()} was a tie, which went to the {why.removeprefix('tie: ')}"
        return words

    def _votes(self) -> dict[str, pd.DataFrame]:
        votes = {"Vote among clusters": self.cluster_vote, "Vote among answers": self.answer_vote}
        return {title: vote for title, vote in votes.items() if vote is not None and len(vote)}

    def _repr_html_(self) -> str:
        tables = self._votes()
        if len(self.cases):
            about = self.cases.filter(["high_card", "middle_card", "low_card", "cluster", "answer", "won", "points"])
            tables["Nearest cases, with their similarity by attribute"] = about.join(self.similarities).head(
                _SHOWN_CASES
            )
        parts = "".join(
            f"<div><i>{title}</i>{table.round(3).to_html(na_rep='')}</div>" for title, table in tables.items()
        )
        return (
            f'<p><b>{escape(self._headline())}</b></p><div style="display:flex;flex-wrap:wrap;gap:0 24px">{parts}</div>'
        )


def step_of(
    retriever: Retriever,
    views: np.ndarray,
    answer: int,
    neighbours: pd.DataFrame,
    cluster_vote: pd.DataFrame | None,
    answer_vote: pd.DataFrame,
) -> Step:
    rows, base = neighbours["case"].to_numpy(), retriever.base
    parts = {
        "similarity": neighbours["similarity"].to_numpy(),
        **retriever.similarity.parts(views[0], retriever.records[rows]),
    }
    cases = base[rows].cases.set_axis(rows).assign(cluster=neighbours["cluster"].to_numpy())
    is_routine = routine_answers(views)[0] != UNDECIDED
    threshold = None if is_routine else float(next(iter(neighbours["threshold"]), 0))
    return Step(views[0], ANSWER_WORDS[answer], threshold, cases, pd.DataFrame(parts, rows), cluster_vote, answer_vote)


@dataclass(frozen=True, repr=False)
class Explanation:
    """The `steps` that led to `action`: any questions passed, then the one answered, whose tables are also here."""

    agent: str
    data: str
    action: str
    steps: list[Step]

    @property
    def cases(self) -> pd.DataFrame:
        return self.steps[-1].cases

    @property
    def similarities(self) -> pd.DataFrame:
        return self.steps[-1].similarities

    @property
    def cluster_vote(self) -> pd.DataFrame | None:
        return self.steps[-1].cluster_vote

    @property
    def answer_vote(self) -> pd.DataFrame:
        return self.steps[-1].answer_vote

    def _headline(self) -> str:
        return f"{self.agent} plays {self.action} (data: {self.data})"

    def __repr__(self) -> str:
        return "\n\n".join([self._headline(), *map(repr, self.steps)])

    def _repr_html_(self) -> str:
        cards = cards_html(self.steps[0].view[f"{place}_card"] for place in ("high", "middle", "low"))
        return f"<p>{cards} <b>{escape(self._headline())}</b></p>" + "".join(step._repr_html_() for step in self.steps)
