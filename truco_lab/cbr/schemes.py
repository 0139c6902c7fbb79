"""A scheme is a clusterer, and the features that it sees of a scenario's cases. By default both are the paper's."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import in_row_order, numbered_rows
from truco_lab._util.checks import one_of, require_function
from truco_lab._util.prose import in_prose, listed
from truco_lab.cases.decisions import OUTCOME_FIELDS
from truco_lab.cbr.similarity import DERIVED, Similarity
from truco_lab.game.engine import Rules
from truco_lab.game.questions import SCENARIOS, Answer
from truco_lab.game.views import VIEW_FIELDS, as_views, views_for

# The authors' numbers: a bet by its place among the answers, and cards by typical codes, or by bins of codes.
_ANSWER_VALUES = np.zeros(len(Answer), int)
_ANSWER_VALUES[[Answer.ACCEPT, Answer.FACE_DOWN]] = 1
_ANSWER_VALUES[Answer.ENVIDO : Answer.FLOR + 1] = 2, 3, 4, 5
_ANSWER_VALUES[Answer.TRUCO : Answer.VALE4 + 1] = 2, 3, 4
_ANSWER_VALUES[Answer.LOW :] = 4, 16, 46
_BIN_EDGES = [1, 6, 12, 16, 40, 50]
_BIN_VALUES = np.array([0, 3, 7, 12, 20, 41, 51])
_HAND_BINS = ["high_bin", "middle_bin", "low_bin"]
_BINS = (*_HAND_BINS, "to_beat_bin")


def binned(codes: np.ndarray) -> np.ndarray:
    return _BIN_VALUES[np.digitize(codes, _BIN_EDGES)]


def paper_features(scenario: str) -> list[str]:
    """They include the answer, so a cluster is a way of playing, and often holds a single answer."""
    question, _, variant = scenario.partition("/")
    if question == "card":
        as_second_player = ["to_beat_bin"] if int(variant) % 2 else []
        in_first_trick = _HAND_BINS if int(variant) < 2 else []
        return ["answer", *as_second_player, *in_first_trick]
    return ["answer", *_HAND_BINS] if question.startswith("truco") else ["answer", "envido"]


def feature(records: np.ndarray, name: str) -> np.ndarray:
    """Its value for each case or view."""
    if name in _BINS:
        return binned(feature(records, name.removesuffix("_bin")))
    if name not in (records.dtype.fields or ()):
        return DERIVED[name](as_views(records))
    return _ANSWER_VALUES[records[name]] if name == "answer" else records[name]


class Partition(ABC):
    """In place of a clusterer: clusters that are fixed in advance, and so the same on any base."""

    source: str
    rules: Rules
    labels: dict[tuple[int, int], str]  # by scenario and cluster

    @abstractmethod
    def clusters_of(self, views: np.ndarray) -> np.ndarray: ...

    def __deepcopy__(self, memo: object) -> "Partition":
        return self


@dataclass(frozen=True)
class Scheme:
    """A clustering scheme: a clusterer, and the features that it sees. It is fitted to each scenario separately.

    Parameters
    ----------
    clusterer : estimator, optional
        Any object with `fit_predict`, or with `fit` and `predict`. The default is the paper's k-means.
    features : list, dict or function, optional
        Names of columns and derived values; a dict of their weights, which multiply them after scaling; or a function
        from a DataFrame of them to an array. The default is the paper's features or, for an index, the attributes of
        the agent's similarity. A clusterer whose `metric` or `affinity` is "precomputed" gets the function's matrix
        unchanged, and by default the agent's own. For an index, that function gets the queries after the cases,
        which is slow. A pipeline that starts with a `ColumnTransformer` gets the features by name.
    outcomes : bool
        Allow features that tell how a hand ended.
    scale : bool
        Standardise the features (z-scores).
    categorical : list of str
        The features that are categories. They are one-hot encoded, unless the clusterer's `fit` takes `categorical`,
        as that of KPrototypes does. A category's weight then repeats its column.
    fit : dict, optional
        Further arguments of the fit. One with a value for each case of the base is cut to each scenario.
    target : str, optional
        A column of the cases for a supervised model to predict, by default from the agent's attributes. The clusters
        are the model's leaves if it has `apply`, and otherwise its predictions.

    Examples
    --------
    >>> import truco_lab as tl
    >>> from sklearn.cluster import KMeans
    >>> index = {"envido": tl.Scheme(KMeans(3), {"p": 2, "lead": 1})}
    >>> agent = tl.CBRAgent(tl.CaseBase(tl.simulate_hands(10)), "NPS", index=index)
    >>> len(tl.cluster_profile(agent, "envido_call/mao"))
    3
    """

    clusterer: Any = None
    features: Sequence[str] | Mapping[str, float] | Callable[[pd.DataFrame], Any] | None = None
    outcomes: bool = False
    _: KW_ONLY
    scale: bool = True
    categorical: Sequence[str] = ()
    fit: Mapping[str, Any] | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        if not self._can_fit():
            raise TypeError(
                "a clusterer is an object with fit_predict or with fit and predict, such as KMeans(4), and a "
                f"supervised one needs a Scheme's target; not {self.clusterer!r}"
            )
        if self.precomputed and self.listed:
            raise ValueError("a precomputed matrix comes from a function in features, or else from the agent")
        if unlisted := set(_as_list(self.categorical)) - set(self.listed):
            raise ValueError(f"the categorical {unlisted.pop()!r} is not in a list of features")
        if self.features is not None and not callable(self.features) and not self.listed:
            raise ValueError("name at least one feature, or leave features out for the default ones")
        for name, value in (self.fit or {}).items():
            if isinstance(value, pd.Series) and not value.index.is_monotonic_increasing:
                raise ValueError(f"{name} must be in the order of the base's cases; use sort_index()")
        for name, weight in self.weights.items():
            if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
                raise ValueError(f"the weight of {name} must be a finite number and not negative, not {weight!r}")
        copied = ("clusterer", "fit") if callable(self.features) else ("clusterer", "fit", "features")
        for name in copied:
            vars(self)[name] = deepcopy(getattr(self, name))  # so that a later edit of the original changes nothing

    def _can_fit(self) -> bool:
        if isinstance(self.clusterer, type) or self.target:
            return not isinstance(self.clusterer, type) and hasattr(self.clusterer, "fit")
        if hasattr(self.clusterer, "fit") and hasattr(self.clusterer, "predict"):
            return hasattr(self.clusterer, "fit_predict") or not _is_supervised(steps_of(self.clusterer)[-1])
        return isinstance(self.clusterer, Partition | None) or hasattr(self.clusterer, "fit_predict")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Its arguments, and if `deep` the clusterer's too, such as `clusterer__n_clusters`."""
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        nested = self.clusterer.get_params() if deep and hasattr(self.clusterer, "get_params") else {}
        return own | {f"clusterer__{name}": value for name, value in nested.items()}

    def set_params(self, **params: Any) -> "Scheme":
        """Change those arguments, as in scikit-learn. An agent that was made with the scheme keeps its own copy."""
        own = {name: value for name, value in params.items() if not name.startswith("clusterer__")}
        for name in own:
            one_of("parameter", name, self.get_params())
        changed = replace(self, **own)
        if nested := {name.removeprefix("clusterer__"): params[name] for name in params.keys() - own}:
            require_function("the clusterer's set_params", getattr(changed.clusterer, "set_params", None), "a method")
            changed.clusterer.set_params(**nested)
        vars(self).update(vars(changed))
        return self

    def __sklearn_clone__(self) -> "Scheme":
        return replace(self)

    @property
    def partition(self) -> Partition | None:
        return self.clusterer if isinstance(self.clusterer, Partition) else None

    @property
    def listed(self) -> list[str]:
        return [] if self.features is None or callable(self.features) else _as_list(self.features)

    @property
    def weights(self) -> Mapping[str, float]:
        return self.features if isinstance(self.features, Mapping) else {}

    @property
    def precomputed(self) -> str | None:
        """Whether the clusterer wants distances ("metric") or similarities ("affinity")."""
        first = steps_of(self.clusterer)[0]
        if getattr(first, "affinity", None) == "precomputed":
            return "affinity"
        settings = (str(getattr(first, name, "")) for name in ("metric", "affinity"))
        return "metric" if any(setting.startswith("precomputed") for setting in settings) else None

    @property
    def has_paper_features(self) -> bool:
        return self.features is None and self.scale and not self.target and not self.precomputed

    @property
    def keeps_categories(self) -> bool:
        """Whether the clusterer takes its categories as they are."""
        methods = (getattr(self.clusterer, name, None) for name in ("fit", "fit_predict"))
        return bool(self.categorical) and any(takes(method, "categorical") for method in methods if method)

    @property
    def category_weights(self) -> dict[int, float]:
        """By the place of each category among the features."""
        return {
            i: self.weights.get(name, 1) for i, name in enumerate(self.listed) if name in _as_list(self.categorical)
        }

    def in_prose(self) -> str:
        names = [f"{name} (weight {self.weights[name]:g})" if self.weights else name for name in self.listed]
        features = listed(names) or (f"the features of {in_prose(self.features)}" if self.features else "")
        options = {"predicting": self.target, "with the categories": self.categorical, "fitted with": self.fit}
        words = [in_prose(self.clusterer or "the paper's k-means")]
        if features:
            words.append(f"on {features}")
        words += [f"{start} {in_prose(value)}" for start, value in options.items() if value]
        if not self.scale and not self.partition:
            words.append("without scaling")
        return " ".join(words)

    def for_rows(self, rows: np.ndarray, cases: int) -> "Scheme":
        """The scheme for some `rows` of a base of so many `cases`."""
        fit = {
            name: np.asarray(value)[rows] if np.shape(value)[:1] == (cases,) else value
            for name, value in (self.fit or {}).items()
        }
        return replace(self, fit=fit) if fit else self

    def known_features(self, is_index: bool) -> list[str]:
        of_a_case = [] if is_index else [*OUTCOME_FIELDS * self.outcomes, "answer"]
        return list(dict.fromkeys([*VIEW_FIELDS, "p", *of_a_case, "to_beat", *_BINS, *DERIVED]))

    def check_features(self, is_index: bool, own_columns: Collection[str]) -> None:
        known = self.known_features(is_index)
        targets = [*self.known_features(False), *own_columns]
        unknown = [name for name in self.listed if name not in known]
        for name in unknown + [name for name in [self.target] if name and name not in targets]:
            if is_index and name in unknown and name in ("answer", *OUTCOME_FIELDS):
                raise ValueError(_NOT_FOR_AN_INDEX.format(name))
            hint = "it is an outcome, so pass outcomes=True" if name in OUTCOME_FIELDS else f"use {', '.join(known)}"
            raise ValueError(f"{name!r} is not a feature: {hint}")


_NOT_FOR_AN_INDEX = "an index cannot have the feature {!r}, since a query has no answer or outcome yet"


def takes(method: Callable, name: str) -> bool:
    return name in inspect.signature(method).parameters


def needs_y(model: Any) -> bool:
    y = inspect.signature(model.fit).parameters.get("y")
    return y is not None and y.default is y.empty


def _is_supervised(model: Any) -> bool:
    """A wrapper such as FrozenEstimator has a `y` whatever it wraps, so scikit-learn's own word comes first."""
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    return get_tags(model).target_tags.required if isinstance(model, BaseEstimator) else needs_y(model)


def steps_of(model: Any) -> list[Any]:
    """The steps of a pipeline, nested ones too, or the model alone. A fitted search stands for the model it chose."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps"):
        return [model]
    return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in steps_of(step)]


def _as_list(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Space:
    """Where a scheme puts the cases of one scenario. For an index it looks only at their views, as at a query's."""

    def __init__(self, scheme: Scheme, scenario: int, similarity: Similarity, is_index: bool = False) -> None:
        self.scheme, self.similarity, self._is_index = scheme, similarity, is_index
        self.category_argument: dict[str, list[int]] = {}
        if scheme.features is None and (is_index or scheme.target or scheme.precomputed):
            attributes = [term.attribute for term in similarity.terms(scenario)]
            self.names, self._columns = [a.name for a in attributes], [a.values for a in attributes]
            self.sources: tuple[Any, ...] = tuple(attributes)
        else:
            named = scheme.listed or paper_features(SCENARIOS[scenario])
            self.names = scheme.known_features(is_index) if callable(scheme.features) else named
            self._columns = [partial(feature, name=name) for name in self.names]
            self.sources = tuple(self.names)

    def columns(self, records: np.ndarray) -> np.ndarray:
        """The values of `names`, which are the features, or else what their function is given."""
        records = views_for(records, self.similarity.uses_counters) if self._is_index else records
        return np.array([column(records) for column in self._columns], float).T

    def features(self, columns: np.ndarray) -> Any:
        if not callable(self.scheme.features):
            return np.ascontiguousarray(columns)
        try:
            found = self.scheme.features(numbered_rows(pd.DataFrame(columns, columns=self.names)))
        except (KeyError, AttributeError) as error:
            lacking = [name for name in ("answer", *OUTCOME_FIELDS) if f"'{name}'" in str(error)]
            raise ValueError(_NOT_FOR_AN_INDEX.format(lacking[0])) if self._is_index and lacking else error from None
        found = in_row_order(found)
        cases = len(columns)
        found = found if self.scheme.precomputed else dense(found)  # an entry that a sparse matrix lacks is not a zero
        shape = np.shape(found)
        if len(shape) not in (1, 2) or shape[0] != cases or (self.scheme.precomputed and shape != (cases, cases)):
            raise ValueError(
                f"features must give a row for each of {cases} cases, and for a precomputed matrix a column too, "
                f"not the shape {shape}; join columns with np.column_stack"
            )
        return found if len(shape) == 2 else np.reshape(np.asarray(found), (cases, 1))

    def fit(self, cases: np.ndarray) -> Any:
        """What the clusterer gets for these cases. They set the scale and the categories for any queries too."""
        scheme, self._scale, self._one_hot = self.scheme, None, {}
        self._weights = np.array([scheme.weights[name] for name in self.names]) if scheme.weights else None
        if scheme.precomputed and not scheme.features:
            self.is_square = True
            distances = self.similarity.distances(cases)
            return np.subtract(1, distances, out=distances) if scheme.precomputed == "affinity" else distances
        found = self.features(self.columns(cases))
        self.is_square = bool(scheme.precomputed) or (callable(scheme.features) and _are_distances(found))
        places = list(scheme.category_weights)
        if scheme.scale and not self.is_square:
            values = np.asarray(found, float)
            centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
            centre[places], spread[places] = 0, 1
            self._scale = centre, np.where(spread > 1e-12, spread, 1)
        if scheme.keeps_categories:
            self._weigh_by_copies(scheme.category_weights)
        else:
            self._one_hot = {place: np.unique(found[:, place]) for place in places}
        return self.scaled(found)

    def _weigh_by_copies(self, weights: dict[int, float]) -> None:
        """Such a clusterer counts the categories that differ, so a product means nothing and a weight is a repeat."""
        least = min(filter(None, weights.values()), default=1)
        self._copies = np.array([weights.get(place, least) / least for place in range(len(self.names))])
        if not np.allclose(self._copies, self._copies.round()):
            raise ValueError(f"for this clusterer, each category's weight must be a whole multiple of {least:g}")
        is_category = np.isin(np.arange(len(self.names)), list(weights))
        self._weights = None if self._weights is None else np.where(is_category, 1, self._weights / least)
        self._copies = self._copies.round().astype(int)
        self.category_argument = {"categorical": np.flatnonzero(is_category.repeat(self._copies)).tolist()}

    def scaled(self, features: Any) -> Any:
        matrix = (np.asarray(features, float) - self._scale[0]) / self._scale[1] if self._scale else features
        one_hot = {place: matrix[:, [place]] == values for place, values in self._one_hot.items()}
        if self._weights is not None:
            matrix = matrix * self._weights
            one_hot = {place: columns * self._weights[place] for place, columns in one_hot.items()}
        if self.category_argument:
            return matrix.repeat(self._copies, axis=1)
        if one_hot:
            return np.hstack([np.delete(matrix, list(one_hot), axis=1), *one_hot.values()])
        if self._takes_names:
            names = getattr(features, "columns", None) if callable(self.scheme.features) else self.names
            return pd.DataFrame(matrix, columns=names)
        return matrix

    @cached_property
    def _takes_names(self) -> bool:
        from sklearn.compose import ColumnTransformer

        return isinstance(steps_of(self.scheme.clusterer)[0], ColumnTransformer)

    def table(self, cases: np.ndarray) -> pd.DataFrame:
        """The features by name, for a person to read. A matrix of distances has none, so the attributes stand in."""
        found = self.features(self.columns(cases))
        if not callable(self.scheme.features):
            return pd.DataFrame(found, columns=self.names).loc[:, ~pd.Index(self.names).duplicated()]
        if self.scheme.precomputed or _are_distances(found):
            return Space(Scheme(), cases["scenario"][0], self.similarity, is_index=True).table(cases)
        names = getattr(found, "columns", [f"feature {place + 1}" for place in range(np.shape(found)[1])])
        return pd.DataFrame(as_numbers(found), columns=list(map(str, names)))


def dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def as_numbers(matrix: Any) -> np.ndarray:
    if (values := np.asarray(dense(matrix))).dtype.kind in "biuf":
        return values.astype(float, copy=False)
    return np.column_stack([pd.factorize(column)[0] for column in values.T]).astype(float)


def _are_distances(found: Any) -> bool:
    """A clusterer may take a distance matrix without saying so."""
    values = np.asarray(found)
    is_square = values.shape == (len(values), len(values)) and len(values) > 2 and values.dtype.kind == "f"
    return is_square and np.allclose(values, values.T) and np.allclose(values.diagonal(), 0, atol=1e-6)
