"""The agent that plays from a solved index, and its table for a person to read. regrets.py has the mathematics."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.checks import require_count
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.case_agent import CaseAgent, gathered, part_of
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, require_schemes
from truco_lab.cbr.explanation import Step
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.profile import cluster_ranges
from truco_lab.cbr.reuse import Policy
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.game.agent import UNDECIDED, Agent, note_fallbacks, require_agent, require_same_rules, routine_answers
from truco_lab.game.questions import ANSWER_WORDS, VARIANTS, Answer, is_about_tricks
from truco_lab.game.views import as_views
from truco_lab.game.words import as_batch, words_for
from truco_lab.selfplay.regrets import ROW, Solution, evenly, located, row_keys, solved
from truco_lab.selfplay.training import drawn_answers

_NO_ROW = "had no row, and played as PVCNPS"


@dataclass(frozen=True, eq=False)
class RevisedAgent(CaseAgent):
    """An agent that treats each cluster as one position, and learns by play how often to give each answer there.

    PVCNPS on the same base plays where the index has no scheme, and in a row that training never met.

    Parameters
    ----------
    base : CaseBase
        The positions on which the index is fitted. Their answers and outcomes are not used.
    index : clusterer, Scheme or dict
        As in `CBRAgent`.
    rounds : int
        The length of the training, which runs on first use. A round is 1,000 hands.
    opponent : Agent, optional
        An agent to train against, and so to exploit. The default is self-play.
    seed : int
        Decides the clusters and the training.
    progress : bool
        Show a progress bar.

    Attributes
    ----------
    table : DataFrame
        The strategy: the `share` of each `answer` in each `row`.
    rows : int
        The size of the strategy.

    Examples
    --------
    >>> import truco_lab as tl
    >>> from sklearn.cluster import KMeans
    >>> index = {"envido": tl.Scheme(KMeans(4), ["envido"])}
    >>> agent = tl.RevisedAgent(tl.CaseBase(tl.simulate_hands(10)), index, rounds=2)
    >>> set(agent.table.groupby("row").share.sum().round(6))
    {1.0}
    """

    base: CaseBase
    index: Clustering
    _: KW_ONLY
    rounds: int = 100
    opponent: Agent | None = None
    seed: int = 0
    progress: bool = True
    name = "revised"
    similarity = PAPER_SIMILARITY

    def __post_init__(self) -> None:
        require_count("rounds", self.rounds)
        vars(self)["index"] = self._voter.index  # a bad one is refused now, and later edits change nothing
        require_schemes(self.index)
        if self.opponent is not None:
            require_agent(self.opponent)
            require_same_rules([self.opponent], self.base.rules, "build it under the rules of the base")
            if self.opponent.uses_counters:
                raise ValueError(f"{self.opponent.name} reads the counters, which the single hands of training lack")

    def prepare(self) -> None:
        _ = self._solution
        self._default.prepare_once()

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        answers = routine_answers(views)
        places, rows = self._rows_of(views)
        answers[places] = drawn_answers(self._solution.chances[rows], take(views, places), 0, rng)
        if len(left := np.flatnonzero(answers == UNDECIDED)):
            note_fallbacks(others := take(views, left), _NO_ROW)
            answers[left] = self._default.checked_answer(others, rng)
        return answers

    def _rows_of(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of the views whose row was learned, and those rows."""
        places, keys = located(views, self.fitted_index)
        rows = self._solution.keys.get_indexer(keys)
        return places[rows >= 0], rows[rows >= 0]

    @cached_property
    def _voter(self) -> CBRAgent:
        """The same index with its cases as voters. It fits the clusters, and finds the cases of each."""
        return CBRAgent(self.base, Policy(None, "majority"), index=self.index, threshold=0, min_cases=1, seed=self.seed)

    @cached_property
    def _default(self) -> CBRAgent:
        return CBRAgent(self.base, seed=self.seed)

    @cached_property
    def _solution(self) -> Solution:
        return solved(self.fitted_index, self._default, self.opponent, self.rounds, self.seed, self.progress)

    @property
    def rows(self) -> int:
        """The size of its strategy."""
        return len(self._solution.keys)

    @property
    def data(self) -> str:
        return self._voter.data

    @property
    def notes(self) -> list[str]:
        return self._voter.notes

    @property
    def fitted_index(self) -> ClusterIndex:
        """Internal."""
        return self._voter.fitted_index

    @property
    def index_clusters(self) -> np.ndarray:
        """Each case's cluster, within its scenario."""
        return self._voter.index_clusters

    def in_charge(self, scenario: int) -> Agent:
        return self if self.fitted_index.has_scheme[scenario] else self._default

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each open answer of each `row`, with the `share` of the row's visits that give it.

        A row is a `scenario`, a `cluster` with its `label`, a `stake` and a set of answers. `met` is its visits in 100
        hands of training. `cases` counts the base's cases in the row, and `case_share` those that gave the answer.
        """
        keys, chances, met = self._solution
        cases = self.base.records
        counts = np.zeros(chances.shape, int)
        case_rows = keys.get_indexer(row_keys(as_views(cases), self.index_clusters))
        np.add.at(counts, (case_rows[case_rows >= 0], cases["answer"][case_rows >= 0]), 1)
        is_open = evenly(keys.to_numpy()) > 0
        row, answer = np.nonzero(is_open)
        scenario, cluster, stake, _ = np.unravel_index(keys.to_numpy()[row], ROW)
        labels = cluster_ranges(self)
        totals = (counts * is_open).sum(axis=1)
        columns = {
            "row": row,
            "scenario": words_for("scenario", scenario),
            "cluster": cluster - 1,
            "label": [labels.get(key, "any position") for key in zip(scenario, cluster - 1, strict=True)],
            "stake": list(map(_stake_in_words, scenario, stake)),
            "answer": words_for("answer", answer),
            "share": chances[row, answer],
            "met": 100 * met[row],
            "cases": totals[row],
            "case_share": counts[row, answer] / np.where(totals[row], totals[row], np.nan),
        }
        return pd.DataFrame(columns).assign(data=self.data, seed=self.seed)

    def neighbours_of(self, views: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """The cases of each decision's cluster, or those that PVCNPS used."""
        places, _ = self._rows_of(views)
        parts = (places, self._voter), (np.setdiff1d(np.arange(len(views)), places), self._default)
        return gathered((own, agent.neighbours_of(*part_of(views, left_out, own))) for own, agent in parts)

    def votes_of(self, views: np.ndarray, left_out: pd.DataFrame | None, rng: np.random.Generator) -> pd.DataFrame:
        """The lines of `table` for each decision, or the votes of PVCNPS."""
        places, rows = self._rows_of(views)
        lines = pd.DataFrame({"decision": np.arange(len(rows)), "row": rows, "stage": "answer"})
        left = np.setdiff1d(np.flatnonzero(routine_answers(views) == UNDECIDED), places)
        voted = [(left, self._default.votes_of(*part_of(views, left_out, left), rng))] if len(left) else []
        return gathered([(places, lines.merge(self.table, on="row")), *voted])

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        if not len(self._rows_of(views)[0]):
            return self._default.explain_step(views, answer, rng)
        lines = self.votes_of(views, None, self._rng).set_index("answer")
        source = "a draw from the row of cluster {cluster} ({label})".format(**lines.iloc[0])
        step = self._voter.explain_step(views, answer, rng)
        return replace(step, threshold=None, answer_vote=lines[["share", "cases", "case_share"]], without_cases=source)


def _stake_in_words(scenario: int, stake: int) -> str:
    if not stake:
        return ""
    if is_about_tricks(scenario // VARIANTS):
        return ANSWER_WORDS[Answer.TRUCO + stake - 1]
    return words_for("envido_calls", np.array([stake]))[0]
