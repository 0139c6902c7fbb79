"""The grounds for one action, and the table of a vote."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from truco_lab._util.checks import as_typed
from truco_lab.cbr.reuse import Tally, Vote
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.words import words_for

STAGES = ("cluster", "answer")
WHY = ("only candidate", "best merit", "tie: larger group", "tie: more passive answer", "tie: lower cluster number")
"""The rules that decide a vote, in the order in which they are tried."""
_SHOWN_CASES = 8
_SHOWN_COLUMNS = ("high_card", "middle_card", "low_card", "cluster", "answer", "won", "counted", "points")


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
    refusal: float = 0.0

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
        if len(searched := self.cases.get("index_cluster", pd.Series()).unique()):
            words += f", in cluster {searched[0]} of the index" if len(searched) == 1 else ", in the whole scenario"
        for title, vote in self._votes().items():
            if (why := vote["why"].dropna().item()).startswith("tie: "):
                words += f". The {title.lower()} was a tie, which went to the {why.removeprefix('tie: ')}"
        if self.refusal and (self.cases["answer"] == "refuse").any():
            words += f". Among the wins, a refusal counts as {self.refusal:g}"
        return words

    def _votes(self) -> dict[str, pd.DataFrame]:
        votes = {"Vote among clusters": self.cluster_vote, "Vote among answers": self.answer_vote}
        return {title: vote for title, vote in votes.items() if vote is not None and len(vote)}

    def _repr_html_(self) -> str:
        tables = self._votes()
        if len(self.cases):
            shown = {"the case": self.cases.filter(_SHOWN_COLUMNS), "how alike it is, in": self.similarities}
            tables["Nearest cases"] = pd.concat(shown, axis="columns").head(_SHOWN_CASES)
        parts = "".join(
            f"<div><i>{title}</i>{table.round(3).to_html(na_rep='')}</div>" for title, table in tables.items()
        )
        return (
            f'<p><b>{escape(self._headline())}</b></p><div style="display:flex;flex-wrap:wrap;gap:0 24px">{parts}</div>'
        )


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
        from truco_lab.ui.drawing import cards_html

        cards = cards_html(self.steps[0].view[f"{place}_card"] for place in ("high", "middle", "low"))
        steps = "".join(step._repr_html_() for step in self.steps)
        return as_typed(f"<p>{cards} <b>{escape(self._headline())}</b></p>{steps}")


def vote_table(cluster_vote: Vote | None, answer_vote: Vote) -> pd.DataFrame:
    """Decision by decision: the clusters, if there was a vote among them, and then the answers in the chosen one."""
    tables = [_candidates(answer_vote, "answer")]
    if cluster_vote is not None:
        tables.append(_candidates(cluster_vote, "cluster").drop(columns="answer"))
    return pd.concat(tables).sort_values(["decision", "stage", "cluster", "answer"], ignore_index=True)


def _candidates(vote: Vote, stage: str) -> pd.DataFrame:
    (decision, cluster, answer, sums), scores, winners = vote
    winner = winners[np.searchsorted(decision[winners], decision)]
    chosen = winner == np.arange(len(winner))
    # A winner's reason is the last rule that it needed against any rival.
    differs = [values != values[winner] for values in (scores, sums[:, 0], answer, cluster)]
    why = np.full(len(chosen), -1)
    np.maximum.at(why, winner, np.select(differs, range(1, len(WHY)), 0))
    table = pd.DataFrame(
        {"decision": decision, "stage": stage, "cluster": cluster, "answer": words_for("answer", answer)}
    )
    table = table.assign(
        **dict(zip(Tally._fields[:4], sums.T, strict=True)),
        merit=scores,
        chosen=chosen,
        why=pd.Categorical.from_codes(why, WHY),
    )
    return table.astype({"stage": pd.CategoricalDtype(STAGES), "count": int, "points": int})
