"""A scheme made of trees, whose leaves are the positions that `balanced` plays alike.

Each scenario, stake and set of open answers has a regression tree, from the features to how `balanced` plays.
A position weighs as much as its answers differ in worth. All the trees grow together, always by the split that gains
most, until they have the wanted number of leaves. So the rows go where they are needed.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.checks import require_count
from truco_lab._util.compiled import compiled
from truco_lab._util.workers import derive, generator
from truco_lab.cbr.schemes import Partition, Scheme, feature
from truco_lab.experiments.duels import duel
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.engine import STANDARD, Rules, require_rules
from truco_lab.game.players import RandomAgent
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import as_views
from truco_lab.ranking.judged import Judged, judged_positions
from truco_lab.selfplay.regrets import ROW, row_keys

FEATURES = (
    *("envido", "high", "middle", "low", "left_1", "left_2", "to_beat", "beating", "winner_1", "winner_2"),
    *("own_1", "own_2", "opponent_1", "opponent_2", "lacking", "opponent_lacking", "is_mao", "opponent_envido"),
    *("truco_caller", "p", "solved_p", "solved_card", "lead"),
)
_MOST_POSITIONS, _FEWEST_IN_A_LEAF = 15_000, 20
_NODE = np.dtype([("feature", "i8"), ("threshold", "f8"), ("below", "i8"), ("above", "i8"), ("cluster", "i8")])
_LEAF = -1
_DECIMALS = 3  # features are fitted at this precision, so that a threshold halfway between two is short and exact


def tree_scheme(
    rows: int = 200,
    features: Sequence[str] | None = None,
    *,
    rules: Rules = STANDARD,
    matches: int = 6000,
    seed: int = 0,
    progress: bool = True,
) -> Scheme:
    """An index whose clusters are short rules, fitted to the play of `balanced`. It is the same on any base.

    Only the clusters come from `balanced`. A `RevisedAgent` learns their answers by self-play, as for any scheme.

    Parameters
    ----------
    rows : int
        The size of the revised strategy. It may be a little smaller, and is never larger.
    features : list of str, optional
        What a rule may use. The default is the cards, the scores, and the paper's and the solver's probabilities.
    rules : Rules
        Those that `balanced` plays by.
    matches : int
        How many of its matches give the positions. They are cached, and are never those of `score_schemes`.
    seed : int
        Decides the positions and the fit.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Scheme

    Examples
    --------
    >>> import truco_lab as tl
    >>> index = tl.tree_scheme(70, ["envido", "left_1"], matches=200)
    >>> agent = tl.RevisedAgent(tl.CaseBase(tl.simulate_hands(2)), index, rounds=1)
    >>> agent.rows <= 70, agent.data
    (True, 'simulated; clusters from balanced')
    """
    require_count("rows", rows, most=100_000)
    require_count("matches", matches, most=100_000)
    require_rules(rules)
    named = Scheme(features=FEATURES if features is None else features)
    named.check_features(is_index=True, own_columns=())
    if named.weights or not named.listed:
        raise TypeError("the features of trees are a list of names, as in ['envido', 'lacking']")
    situations = _situations(rules)
    if rows < len(situations):
        raise ValueError(f"rows must be at least {len(situations)}: one for each scenario, stake and set of answers")
    names = list(dict.fromkeys(named.listed))
    judged = judged_positions("trees", rules, matches, seed, progress)
    fitted = _fitted(judged, situations, names, rows, seed)
    about = f"{rows:,} leaves of trees that were fitted to {matches:,} matches of balanced with seed {seed}"
    return Scheme(Trees(_grown(fitted, rows), situations, names, about + rules.note, rules), names, scale=False)


def _situation_of(views: np.ndarray) -> np.ndarray:
    """A key for the scenario, the stake and the open answers."""
    return row_keys(views, np.zeros(len(views), np.int64))


def _situations(rules: Rules) -> pd.Index:
    """Random play meets them all, also those that `balanced` avoids."""
    views = as_views(duel(RandomAgent(), RandomAgent(), 4000, rules=rules, progress=False).coded_decisions()[0])
    return pd.Index(np.unique(_situation_of(views)[routine_answers(views) == UNDECIDED]))


def _fitted(judged: Judged, situations: pd.Index, names: list[str], rows: int, seed: int) -> list[Any]:
    """A large tree for each situation, or None if it has no position."""
    from sklearn.tree import DecisionTreeRegressor

    trees: list[Any] = []
    of_position = _situation_of(judged.views)
    rng = generator(seed, "trees")
    stakes = np.nanmean(np.abs(judged.advantages), axis=1)
    for key in situations:
        own = np.flatnonzero(of_position == key)
        sample = rng.permutation(own)[:_MOST_POSITIONS]
        if not stakes[sample].any():
            trees.append(None)
            continue
        views = take(judged.views, sample)
        weights = (stakes[sample] + stakes[own].mean()) * len(own) / len(sample)  # one advantage alone is noisy
        model = DecisionTreeRegressor(max_leaf_nodes=rows, min_samples_leaf=_FEWEST_IN_A_LEAF)
        model.set_params(random_state=derive(seed, "trees") % 2**32)
        columns = np.column_stack([feature(views, name) for name in names])
        trees.append(model.fit(columns.round(_DECIMALS), judged.chances[sample], weights).tree_)
    return trees


def _grown(trees: list[Any], rows: int) -> np.ndarray:
    """The best splits of all the trees, as one array of nodes that starts with their roots."""
    nodes = np.full(2 * rows, _LEAF, _NODE)
    leaves = len(trees)
    splits: list[tuple[float, int, int, int]] = []

    def offer(place: int, number: int, node: int) -> None:
        if (tree := trees[number]) and tree.children_left[node] != _LEAF:
            own, *children = node, tree.children_left[node], tree.children_right[node]
            errors = tree.impurity[[own, *children]] * tree.weighted_n_node_samples[[own, *children]]
            heapq.heappush(splits, (errors[1] + errors[2] - errors[0], place, number, node))

    for number in range(len(trees)):
        offer(number, number, 0)
    while splits and leaves < rows:
        _, place, number, node = heapq.heappop(splits)
        tree = trees[number]
        below = 2 * leaves - len(trees)
        nodes[place] = tree.feature[node], round(tree.threshold[node], _DECIMALS + 1), below, below + 1, _LEAF
        offer(below, number, tree.children_left[node])
        offer(below + 1, number, tree.children_right[node])
        leaves += 1
    return nodes[: 2 * leaves - len(trees)]


class Trees(Partition):
    """The root of each of the `situations` is the node in its place. Leaves with one rule are one cluster."""

    source = "clusters from balanced"

    def __init__(self, nodes: np.ndarray, situations: pd.Index, names: list[str], about: str, rules: Rules) -> None:
        self.rules = rules
        self.nodes, self.situations, self.names, self._about, self.labels = nodes, situations, names, about, {}
        self._is_used = np.zeros((len(names), max(SCENARIOS) + 1), bool)
        clusters: dict[int, dict[str, int]] = {scenario: {} for scenario in SCENARIOS}
        for root, scenario in enumerate(np.unravel_index(situations, ROW)[0].tolist()):
            for leaf, bounds in self.leaves(root, {}):
                rule = ", ".join(_condition(names[place], *bounds[place]) for place in sorted(bounds))
                nodes["cluster"][leaf] = cluster = clusters[scenario].setdefault(rule, len(clusters[scenario]))
                self.labels[scenario, cluster], self._is_used[list(bounds), scenario] = rule or "any position", True

    def leaves(self, node: int, bounds: dict[int, tuple[float, float]]) -> list[tuple[int, dict]]:
        """Each leaf below a node. It has the positions with low < value <= high, for each feature in its bounds."""
        place, threshold, below, above, _ = self.nodes[node].tolist()
        if place == _LEAF:
            return [(node, bounds)]
        low, high = bounds.get(place, (-np.inf, np.inf))
        lower, upper = bounds | {place: (low, threshold)}, bounds | {place: (threshold, high)}
        return self.leaves(below, lower) + self.leaves(above, upper)

    def clusters_of(self, views: np.ndarray) -> np.ndarray:
        columns = np.zeros((len(self.names), len(views)))
        for place, name in enumerate(self.names):
            if name in (views.dtype.names or ()):
                columns[place] = views[name]
            elif len(own := np.flatnonzero(self._is_used[place][views["scenario"]])):  # the solver is slow
                columns[place, own] = feature(take(views, own), name)
        return _descended(self.nodes, self.situations.get_indexer(_situation_of(views)), columns)

    def __repr__(self) -> str:
        return self._about


def _condition(name: str, low: float, high: float) -> str:
    if low == -np.inf:
        return f"{name} <= {high:g}"
    return f"{name} > {low:g}" if high == np.inf else f"{low:g} < {name} <= {high:g}"


@compiled
def _descended(nodes: np.ndarray, roots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A routine decision has no tree, and gets the cluster 0."""
    clusters = np.zeros(len(roots), np.int64)
    for i in np.flatnonzero(roots >= 0):
        node = nodes[roots[i]]
        while node.feature != _LEAF:
            node = nodes[node.below if columns[node.feature, i] <= node.threshold else node.above]
        clusters[i] = node.cluster
    return clusters
