"""What the authors' files say by themselves, with the match as the unit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, share
from truco_lab._util.workers import generator
from truco_lab.cases.replay import replay
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.rates import behaviour
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.questions import Answer
from truco_lab.game.words import allows, as_batch, numbers_for
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper.authors_agent import AuthorsAgent
from truco_lab.paper.claims import DECISIONS, HANDS, NO_EXPERT, WINS_OVER_HALF
from truco_lab.paper.data import Dataset
from truco_lab.paper.experiments import learning_blocks

_RANKS = ("low", "middle", "high")


def file_contrasts(data: Dataset, published: CaseBase | None) -> pd.DataFrame:
    people = behaviour(replay(data.hands)).set_index("measure").loc["deceptiveness", ["estimate", "low", "high"]]
    players = "humans" if data.folder else "simulated players"
    rows = [{"expert": NO_EXPERT, "name": "C2", "policy": players, "measure": "deceptiveness", **people}]
    if published and (matches := data.learning_matches) is not None:
        won = matches["won"]
        unfinished = (~matches["finished"]).sum()
        how = f"read from the file: {won.sum()} of {len(won)} matches, counting {unfinished} unfinished as not won"
        rows += _learning(PUBLISHED, won, how, matches["rows"].sum(), len(published))
    if log := data.expert_log:
        won = log.matches["won"]
        learned = CaseBase.from_reviews(log.reviews)
        how = (
            f"read from the partial log: {won.sum()} of {len(won)} matches, without {log.started - len(won)} unfinished"
        )
        rows += _learning(RECORDED, won, how, len(np.unique(learned.records["hand_id"])), len(learned))
    return pd.DataFrame(rows).pipe(lambda t: t.assign(data_low=t["low"], data_high=t["high"], data_p=t.get("p")))


def _learning(expert: str, won: pd.Series, how: str, hands: int, cases: int) -> Iterator[dict[str, Any]]:
    from scipy.stats import norm

    about = {"expert": expert, "policy": "all"}
    if len(won):
        wins = {name: share - 0.5 for name, share in _wilson(won).items()}
        p = 2 * norm.sf(abs(wins["estimate"]) * 2 * len(won) ** 0.5)  # the test that Wilson's interval inverts
        yield about | {"name": "C10", "measure": f"{WINS_OVER_HALF}, {how}", "p": p} | wins
    for measure, count in ((HANDS, hands), (DECISIONS, cases)):
        yield about | {"name": "C11", "measure": f"{measure}, counted in the file"} | _exactly(count)


def published_curves(data: Dataset, published: CaseBase | None, most: int) -> pd.DataFrame:
    """The growth of the paper's LEARNING, and its learner's wins, over at `most` so many matches.

    The file does not say when the expert was asked.
    """
    if not published or (matches := data.learning_matches) is None:
        return pd.DataFrame()
    cases = published.origin["match"].astype(str).value_counts()
    rows = []
    for block in learning_blocks(min(len(matches), most)):
        so_far = matches.iloc[: block[-1] + 1]
        found = {
            "cases": _exactly(cases.reindex(so_far["match"]).sum()),
            "hands_retained": _exactly(so_far["rows"].sum()),
            "win_rate": _wilson(so_far["won"]),
        }
        rows += [{"name": str(len(so_far)), "measure": measure, **values} for measure, values in found.items()]
    return pd.DataFrame(rows).assign(experiment="case learning", expert=PUBLISHED, policy="all")


def _wilson(won: pd.Series) -> dict[str, float]:
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(won.sum(), len(won), ALPHA, "wilson")
    return {"estimate": won.mean(), "low": low, "high": high}


def _exactly(count: int) -> dict[str, float]:
    return dict.fromkeys(("estimate", "low", "high"), float(count))


def agreement_with_log(data: Dataset) -> pd.DataFrame:
    """By question, how often each agent gives what the authors' own proposed to the expert, where that is not routine.

    Each is the mean of the four policies on ACTIVE, since the log does not say which one played.
    """
    assert data.reviews is not None
    assert data.learning is not None
    reviews = data.reviews[routine_answers(as_batch(data.reviews)) == UNDECIDED]
    views = as_batch(reviews)
    logged = numbers_for("answer", reviews["proposal"]).to_numpy(int)
    active = CaseBase(data.hands) + CaseBase(data.learning)
    rng = generator(data.seed)
    teams: dict[str, Callable[[str], Agent]] = {
        "the authors' agent, crossed": partial(AuthorsAgent, data, active=True, crossed=True),
        "the authors' agent, not crossed": partial(AuthorsAgent, data, active=True),
        "ours": partial(CBRAgent, active),
        "ours, with a refusal as a loss": partial(CBRAgent, active, refusal=0),
    }
    answers = {name: [make(policy).answer(views, rng) for policy in POLICIES] for name, make in teams.items()}
    counts = pd.crosstab(views["scenario"], logged).reindex(columns=range(len(Answer)), fill_value=0)
    is_legal = np.column_stack([allows(views, answer) for answer in Answer])
    answers["the scenario's commonest answer"] = [(counts.loc[views["scenario"]].to_numpy() * is_legal).argmax(axis=1)]

    def meaning(given: np.ndarray) -> np.ndarray:
        """Cards of equal code count as the same."""
        return np.select([given == Answer[rank.upper()] for rank in _RANKS], [-views[rank] for rank in _RANKS], given)

    agrees = {
        name: np.mean([meaning(own) == meaning(logged) for own in given], axis=0) for name, given in answers.items()
    }
    groups = {**reviews.reset_index().groupby("question").indices, "all": np.arange(len(reviews))}
    rows = [
        (question, name, *share(hits[own], reviews["match"].to_numpy()[own]), len(own))
        for question, own in groups.items()
        for name, hits in agrees.items()
    ]
    return pd.DataFrame(rows, columns=["question", "predictor", "estimate", "low", "high", "n"])
