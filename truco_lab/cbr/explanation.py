"""What an agent that uses cases can show: its neighbours, its votes, the grounds for one action, and its clusters."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of, require_count, require_type
from truco_lab._util.workers import generator
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.clustering import VOTED, schemes_of
from truco_lab.cbr.reuse import Tally, Vote
from truco_lab.cbr.schemes import Space
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.engine import Rules
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, scenarios_in
from truco_lab.game.words import as_batch, as_table, words_for

STAGES = ("cluster", "answer")
WHY = ("only candidate", "best score", "tie: larger group", "tie: more passive answer", "tie: lower cluster number")
"""The rules that decide a vote, in the order in which they are tried."""
ROLES = ("clusterer", "index")
_VERBS = {"pass": "passes", "refuse": "refuses", "accept": "accepts", "flor": "sings flor", "deck": "gives up"}
_VERBS |= {card: f"plays {card.replace('_', ' ')}" for card in ("face_down", "low", "middle", "high")}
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
        """A vote's `score` is shown by another name, so that the word is left for the score of the match."""
        votes = {"Vote among clusters": self.cluster_vote, "Vote among answers": self.answer_vote}
        return {
            title: vote.rename(columns={"score": "merit"}).assign(why=vote["why"].str.replace("score", "merit"))
            for title, vote in votes.items()
            if vote is not None and len(vote)
        }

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
        return f"<p>{cards} <b>{escape(self._headline())}</b></p>" + "".join(step._repr_html_() for step in self.steps)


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
        require_count("min_cases", self.min_cases)

    @property
    def data(self) -> str | None:
        return self.base.data

    @property
    def rules(self) -> Rules | None:
        return self.base.rules

    @property
    def uses_clusters(self) -> bool:
        return False

    @cached_property
    def uses_counters(self) -> bool:
        return self.similarity.uses_counters

    def neighbours(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per case retrieved for each of the `decisions`, nearest first. A routine decision has none.

        `decisions` is a table of decisions or cases, or any other positions. With `leave_out_match`, none of them
        may use the cases of its own `match`. The column `decision` holds its label, and `case` a row of `base.cases`.
        """
        return self._labelled(self.neighbours_of, decisions, leave_out_match)

    def votes(self, decisions: Any, *, leave_out_match: bool = False) -> pd.DataFrame:
        """A row per candidate cluster and answer: its tally, its `score`, whether it was `chosen`, and `why`.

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
    def neighbours_of(self, views: np.ndarray, left_out: np.ndarray | None) -> pd.DataFrame:
        """Internal: `neighbours`, with each `decision` numbered by its place. `left_out` has a match for each."""

    @abstractmethod
    def votes_of(self, views: np.ndarray, left_out: np.ndarray | None, rng: np.random.Generator) -> pd.DataFrame:
        """Internal: `votes`, likewise."""

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        """Internal: the grounds for `answer` to one view."""
        found, votes = self.neighbours_of(views, None), self.votes_of(views, None, rng or self._rng)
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
        given = decisions.origin if isinstance(decisions, CaseBase) else as_table(decisions)
        given = pd.DataFrame(index=range(len(views))) if given is None else given
        if leave_out_match and "match" not in given:
            raise ValueError("leave_out_match needs a table of decisions with the column match")
        table = table_of(views, given["match"].astype(str).to_numpy() if leave_out_match else None)
        table["decision"] = given.index.to_flat_index().take(table["decision"].to_numpy())
        return table


def gathered(tables: Iterable[tuple[np.ndarray, pd.DataFrame]]) -> pd.DataFrame:
    """Tables of neighbours or votes for parts of a batch, each with its rows there, as one in the batch's order."""
    renumbered = [table.assign(decision=rows[table["decision"]]) for rows, table in tables]
    return pd.concat(renumbered).sort_values("decision", kind="stable", ignore_index=True)


def vote_table(cluster_vote: Vote | None, answer_vote: Vote) -> pd.DataFrame:
    """Decision by decision: the clusters, if there was a vote among them, and then the answers in the chosen one."""
    tables = [_candidates(answer_vote, "answer")]
    if cluster_vote is not None:
        tables.append(_candidates(cluster_vote, "cluster").drop(columns="answer"))
    return pd.concat(tables).sort_values(["decision", "stage", "cluster", "answer"], ignore_index=True)


def _candidates(vote: Vote, stage: str) -> pd.DataFrame:
    (decision, cluster, answer, sums), scores, winners = vote
    tally, winner = Tally(*sums.T), winners[np.searchsorted(decision[winners], decision)]
    chosen = winner == np.arange(len(winner))
    # A winner's reason is the last rule that it needed against any rival.
    differs = [values != values[winner] for values in (scores, tally.count, answer, cluster)]
    why = np.full(len(chosen), -1)
    np.maximum.at(why, winner, np.select(differs, range(1, len(WHY)), 0))
    table = pd.DataFrame(
        {"decision": decision, "stage": stage, "cluster": cluster, "answer": words_for("answer", answer)}
    )
    table = table.assign(**tally._asdict(), score=scores, chosen=chosen, why=pd.Categorical.from_codes(why, WHY))
    return table.astype({"stage": pd.CategoricalDtype(STAGES), "count": int, "points": int})


def clustered(agent: Any, scenario: str | None, role: str | None) -> list[tuple[CaseBase, np.ndarray, Space]]:
    """For each scenario that is named and has cases: those cases, their clusters, and the space that these lie in."""
    require_type("agent", agent, CaseAgent, "an agent that uses cases")
    found, role = [], role and one_of("role", role, ROLES)
    for number in scenarios_in(scenario, VOTED):
        own = agent.in_charge(number)
        if isinstance(own, CaseAgent) and len(rows := np.flatnonzero(own.base.records["scenario"] == number)):
            index = role != "clusterer" and schemes_of(getattr(own, "index", None), is_index=True).get(number)
            scheme = index or schemes_of(getattr(own, "clusterer", None))[number]
            labels = getattr(own, "index_clusters" if index or role == "index" else "clusters")[rows]
            found.append((own.base[rows], labels, Space(scheme, number, own.similarity, bool(index))))
    if not found:
        raise ValueError(f"{agent.name} has no case of {scenario or 'any scenario'}")
    return found


def cluster_profile(agent: CaseAgent, scenario: str | None = None, *, role: str | None = None) -> pd.DataFrame:
    """A row per cluster of an `agent` in a `scenario`, a question or a family; by default in all, by scenario.

    It has a `label` in words, the number of cases, the means of the features and outcomes, how many gave each answer,
    and the shares of deception and of each source. `role` is "clusterer" or "index"; by default an index, if any.
    """
    found = clustered(agent, scenario, role)
    tables = {SCENARIOS[base.records["scenario"][0]]: _profile(base, own, space) for base, own, space in found}
    table = pd.concat(tables, names=["scenario"])
    answers, shares = [word for word in ANSWER_WORDS if word in table], list(table.filter(regex="_share$"))
    table = table[["label", "cases", *table.filter(regex="^mean_"), *answers, *shares]]
    table = table.fillna(dict.fromkeys(answers + shares, 0)).astype(dict.fromkeys(answers, int))
    return table.droplevel("scenario") if str(scenario).lower() in SCENARIOS.values() else table


def _profile(base: CaseBase, labels: np.ndarray, space: Space) -> pd.DataFrame:
    cases, clusters = base.cases, pd.Series(labels, name="cluster")
    features = space.table(base.records_for(space.similarity)).drop(columns="answer", errors="ignore")
    holding = ["envido"] if cases["question"][0].startswith("envido") else ["high", "middle", "low"]
    numbers = cases[[*holding, "p", "won", "points"]].astype(float)
    numbers = numbers.join(features.drop(columns=list(numbers), errors="ignore"))
    shares = pd.get_dummies(cases["source"].astype(str)).assign(deception=cases["deception"].notna())
    does = cases["answer"].astype(str).map(_VERBS).fillna("bets")
    told = features if features.shape[1] else numbers[["p"]]
    about = {cluster: _label(does[own.index], own, told.std(ddof=0)) for cluster, own in told.groupby(clusters)}
    counts = pd.crosstab(clusters, cases["answer"].astype(str)).assign(label=about, cases=clusters.value_counts())
    means = numbers.add_prefix("mean_").join(shares.add_suffix("_share")).groupby(clusters).mean()
    return counts.join(means)


def _label(does: pd.Series, features: pd.DataFrame, spreads: pd.Series) -> str:
    """What a cluster's players did, and its range in the two features that it is narrowest in."""
    shares, ranges = does.value_counts(normalize=True), features.agg(["min", "max"]).round(2)
    words = [shares.index[0] if shares.iloc[0] >= 0.8 else " or ".join(shares.index[:2])]
    for name in (features.std(ddof=0) / spreads[spreads > 1e-9]).dropna().nsmallest(2).index:
        words.append(f"{name} {'-'.join(f'{end:g}' for end in ranges[name].unique())}")
    return ", ".join(words)
