"""An expert imitated by a model fitted on his recorded answers."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.compiled import compiled, widen
from truco_lab._util.notes import note
from truco_lab._util.statistics import share
from truco_lab._util.workers import derive, generator, one_thread, reseed
from truco_lab.cases.decisions import DECISION
from truco_lab.cases.hands import ABSENT_DATA
from truco_lab.cases.keys import apart_by_key, match_groups
from truco_lab.cases.replay import rules_in
from truco_lab.cbr.casebase import data_in
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.engine import Rules
from truco_lab.game.odds import odds_tables, view_probabilities
from truco_lab.game.questions import GIVING_UP, QUESTION_WORDS, Answer, Question, bit
from truco_lab.game.views import Side, card_to_beat, cards_left
from truco_lab.game.words import as_batch, encoded

_CLASS_OF = np.array([Answer.TRUCO if Answer.TRUCO <= answer <= Answer.VALE4 else answer for answer in Answer])
"""The three truco levels are one class, "the next level"."""
_P_BANDS = pd.IntervalIndex.from_breaks([-1, 0.15, 0.3, 0.5, 0.85, 1], closed="right")
_FEW_REVIEWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class ImitationExpert(Agent):
    """Fits a copy of the classifier `model` to each question of `reviews`, and draws its answers from the prediction.

    Drawing keeps his rate of bluffs, which always giving the likeliest answer would erase. `seed` decides the fit.
    """

    reviews: pd.DataFrame
    _: KW_ONLY
    model: Any = None
    seed: int = 0
    name = "imitation"

    def __post_init__(self) -> None:
        if not isinstance(self.reviews, pd.DataFrame) or self.reviews.empty:
            raise ValueError(f"an imitation needs recorded reviews, as from a learning run. {ABSENT_DATA}")

    @cached_property
    def rules(self) -> Rules:
        return rules_in(self.reviews, "reviews")

    @property
    def data(self) -> str:
        return data_in(self.reviews[["expert"]])

    def note_cases(self) -> None:
        note("cases", f"{self.name}|{len(self.reviews)} {self.reviews['p'].sum()}")

    def prepare(self) -> None:
        _ = self._models

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        return _drawn(views, self._by_class(views), rng.random(len(views)))

    def probabilities(self, views: np.ndarray) -> np.ndarray:
        """The chance of each `Answer` for each of the `views`. Where the model allows no legal one, they are equal."""
        views = as_batch(views)
        return _among_legal(views, self._by_class(views))

    def _by_class(self, views: np.ndarray) -> np.ndarray:
        features = _features(views, *odds_tables())
        questions = views["question"]
        if len(asked := set(questions.tolist())) == 1:
            return self._predicted(asked.pop(), features)
        by_class = np.zeros((len(views), len(Answer)))
        for question in asked:
            rows = (questions == question).nonzero()[0]
            by_class[rows] = self._predicted(question, features[rows])
        return by_class

    def _predicted(self, question: int, features: np.ndarray) -> np.ndarray:
        if question not in self._models:
            return np.zeros((len(features), len(Answer)))
        model = self._models[question]
        if question in self._leaves:
            return self._leaves[question].take(model.tree_.apply(features), axis=0)
        return _spread(model.predict_proba(features), model.classes_)

    @cached_property
    def _leaves(self) -> dict[int, np.ndarray]:
        """Each tree's predictions by leaf: its checks of input take far longer than the tree does."""
        trees = {question: model for question, model in self._models.items() if hasattr(model, "tree_")}
        return {question: _spread(tree.tree_.value[:, 0], tree.classes_) for question, tree in trees.items()}

    @cached_property
    def _models(self) -> dict[int, Any]:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier
        from sklearn.tree import DecisionTreeClassifier

        decisions = encoded(self.reviews, "reviews", DECISION)
        models = {}
        features = _features(as_batch(decisions), *odds_tables())
        classes = _CLASS_OF[decisions["answer"]]
        template = (
            DecisionTreeClassifier(criterion="log_loss", min_samples_leaf=20) if self.model is None else self.model
        )
        with one_thread():
            for question in np.unique(decisions["question"]).tolist():
                rows = decisions["question"] == question
                model = clone(template) if len(set(classes[rows])) > 1 else DummyClassifier()
                reseed(model, derive(self.seed, "imitation") % 2**32)
                models[question] = model.fit(features[rows], classes[rows])
        return models

    def agreement(self, folds: int = 5) -> pd.DataFrame:
        """By question, how often each predictor gives his answer on matches that it was not fitted on.

        The matches are split into this many `folds`. Routine answers, such as a last card, are left out: nobody could
        get them wrong.
        """
        require_count("folds", folds, least=2)
        reviews = apart_by_key(self.reviews).reset_index(drop=True)
        decisions = encoded(reviews, "reviews", DECISION)
        match, matches = pd.factorize(match_groups(reviews))
        if len(matches) < folds:
            raise ValueError(f"{folds} folds need as many matches, but the reviews have {len(matches)}")
        fold = generator(self.seed, "folds").permutation(len(matches))[match] % folds
        agrees = pd.DataFrame(0.0, reviews.index, ["likeliest answer", "drawn answer", "commonest answer"])
        agrees["the proposal"] = reviews["proposal"].astype(str) == reviews["answer"].astype(str)
        for held_out in (fold == number for number in range(folds)):
            tested, known = decisions[held_out], decisions[~held_out]
            chances = ImitationExpert(reviews[~held_out], model=self.model, seed=self.seed).probabilities(tested)
            counts = np.zeros((len(Question), len(Answer)))
            np.add.at(counts, (known["question"], _CLASS_OF[known["answer"]]), 1)
            commonest = (counts[tested["question"]][:, _CLASS_OF] + 1) * (chances > 0)
            agrees.loc[held_out, "likeliest answer"] = 1.0 * (chances.argmax(axis=1) == tested["answer"])
            agrees.loc[held_out, "drawn answer"] = chances[np.arange(len(tested)), tested["answer"]]
            agrees.loc[held_out, "commonest answer"] = 1.0 * (commonest.argmax(axis=1) == tested["answer"])
        is_open = routine_answers(decisions) == UNDECIDED
        groups = {word: (reviews["question"] == word) & is_open for word in QUESTION_WORDS} | {"all": is_open}
        rows = [
            (question, predictor, *share(agrees.loc[own, predictor], match[own]), own.sum())
            for question, own in groups.items()
            for predictor in agrees
            if own.any()
        ]
        return pd.DataFrame(rows, columns=["question", "predictor", "estimate", "low", "high", "n"])

    def extrapolation(self, asked: pd.DataFrame) -> pd.DataFrame:
        """By question and band of p: the recorded reviews, the decisions `asked` of the model, and where it guesses."""
        names = [f"{max(band.left, 0):.2f}-{band.right:.2f}" for band in _P_BANDS]
        counts = {
            name: table.groupby(
                ["question", pd.cut(table["p"], _P_BANDS).cat.rename_categories(names)], observed=False
            ).size()
            for name, table in (("recorded", self.reviews), ("asked", asked))
        }
        table = pd.DataFrame(counts).loc[list(QUESTION_WORDS[: Question.CARD + 1])].reset_index()
        return table.assign(extrapolates=table["recorded"] < _FEW_REVIEWS)

    def __repr__(self) -> str:
        return f"ImitationExpert({len(self.reviews):,} reviews, model={self.model!r}, seed={self.seed})"


def _spread(chances: np.ndarray, classes: np.ndarray) -> np.ndarray:
    by_class = np.zeros((len(chances), len(Answer)))
    by_class[:, classes] = chances
    return by_class


@compiled
def _among_legal(views: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    chances = np.zeros_like(by_class)
    for i, v in enumerate(views):
        for answer, kind in enumerate(_CLASS_OF):
            if v.legal & bit(answer):
                chances[i, answer] = by_class[i, kind] + (0 if GIVING_UP & bit(answer) else 1e-12)
        chances[i] /= chances[i].sum()
    return chances


@compiled
def _drawn(views: np.ndarray, by_class: np.ndarray, draws: np.ndarray) -> np.ndarray:
    answers = routine_answers(views)
    chances = _among_legal(views, by_class)
    for i in np.flatnonzero(answers == UNDECIDED):
        answers[i] = np.argmax(chances[i].cumsum() > draws[i] * (1 - 1e-9))
    return answers


@compiled
def _features(views: np.ndarray, levels: np.ndarray, below: np.ndarray) -> np.ndarray:
    features = np.empty((len(views), 16), np.float32)
    p = view_probabilities(views, levels, below)
    for i, v in enumerate(views):
        low, middle, high = cards_left(v)
        to_beat = card_to_beat(v)
        cheapest_win = (
            0 if not to_beat else 1 if low > to_beat else 2 if middle > to_beat else 3 if high > to_beat else -1
        )
        tricks_ahead = (v.winner_1 == Side.OWN) - (v.winner_1 == Side.OPPONENT)
        situation = (v.is_mao, v.table, v.truco_level, v.envido_calls, v.score, v.opponent_score, v.envido, v.on_turn)
        holding: tuple[int, ...] = (
            low,
            middle,
            high,
            max(low, middle, high),
            widen(to_beat),
            cheapest_win,
            tricks_ahead,
        )
        features[i, 0] = p[i]
        for j, value in enumerate(situation):
            features[i, 1 + j] = value
        for j in range(len(holding)):
            features[i, 1 + len(situation) + j] = holding[j]
    return features
