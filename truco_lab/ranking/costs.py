"""What each decision costs, as `balanced` judges it, and where those costs add up to lost matches."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.checks import one_of, require_count, require_type
from truco_lab._util.statistics import SHARE, mean_test
from truco_lab._util.workers import generator, progress_bar
from truco_lab.cases.hands import check_log
from truco_lab.cases.replay import replay
from truco_lab.cbr.profile import VERBS, cluster_ranges
from truco_lab.cbr.similarity import DERIVED, with_derived
from truco_lab.experiments.duels import round_robin
from truco_lab.experiments.rates import named_groups
from truco_lab.game.agent import UNDECIDED, Agent, require_agent, routine_answers
from truco_lab.game.engine import STANDARD
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS
from truco_lab.game.views import views_at, views_of
from truco_lab.game.words import as_batch, words_for
from truco_lab.selfplay.balanced import BalancedAgent
from truco_lab.selfplay.playouts import Course

_TRIES_AT_ONCE = 50_000
_SECOND_TRY = 16  # times as many holdings, for a decision that none fitted
_OF_A_GROUP = ("cost", "low", "high", "decisions", "habit")


def decision_costs(
    hands: pd.DataFrame,
    decisions: pd.DataFrame | None = None,
    *,
    judge: BalancedAgent | None = None,
    samples: int = 64,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """The `decisions` made in the log `hands`, each with its `cost` and the judge's likeliest answer, `judge_answer`.

    They are rows of `replay(hands)`, by default all.
    A cost is the change in the chance of winning the match against the `judge`'s own answer, with the judge finishing
    the hand in both seats. Below 0 it is a loss. The judge is by default a `BalancedAgent` under the log's rules.

    The opponent's hidden cards are sampled, even where the log has them. Of `samples` holdings that fit what he showed,
    those count with which the judge would have made his moves. If there are none, 16 times as many are tried, and the
    closest count. Only if none of those is even legal do the log's own cards serve, with any that fit for unseen ones.
    `seed` decides the samples, and `progress` shows a bar.
    """
    log = check_log(hands)
    decisions = replay(hands) if decisions is None else decisions
    judge = BalancedAgent(rules=log.rules, progress=progress) if judge is None else judge
    require_type("judge", judge, BalancedAgent, "a BalancedAgent")
    require_count("samples", samples, most=100_000)
    if judge.rules != log.rules:
        raise ValueError(f"the judge learned under {judge.rules}, but the hands were played under {log.rules}")
    course = Course(log.states)
    rng = generator(seed, "costs")
    places = _places(course, decisions)
    costs = np.zeros(len(course.states))
    is_done = np.zeros(len(course.states), bool)
    left = np.unique(places)
    with progress_bar(len(left), "costs", progress) as bar:
        for tries, lenient in ((samples, False), (_SECOND_TRY * samples, True)):
            for batch in np.array_split(left, len(left) * tries // _TRIES_AT_ONCE + 1):
                states, targets = course.redealt(batch, tries, judge, rng, lenient)
                costs += course.gains((states, targets), judge, judge, judge.network.values, rng)
                is_done[targets] = True
                bar.update(is_done[batch].sum())
            left = left[~is_done[left]]
    # No holding at all may fit, as when both players sang flor, but every decision needs a cost.
    costs += course.gains((take(course.states, left), left), judge, judge, judge.network.values, rng)
    likeliest = judge.network.chances(views_at(course.states, places)).argmax(axis=1)
    return decisions.assign(cost=costs[places], judge_answer=words_for("answer", likeliest))


def losses(
    agent: Agent,
    matches: int = 1000,
    by: str | Callable | Sequence[str | Callable] = "question",
    *,
    samples: int = 16,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Where an agent loses its matches against `balanced`.

    Parameters
    ----------
    agent : Agent
        Any agent.
    matches : int
        The length of the duel. It must be even.
    by : str, function or list
        How decisions are grouped: by a column, a derived value, a function of the table of decisions, or "cluster"
        for an agent with an index.
    samples : int
        How many holdings of the opponent are tried for each decision, as in `decision_costs`.
    seed : int
        Decides the deals and the samples.
    progress : bool
        Show progress bars.

    Returns
    -------
    DataFrame
        A row per group, with the costliest first. `cost` is the change in the chance of winning a match, so the costs
        add up to about the win rate minus 0.5. `low` and `high` are its deal interval. `habit` is the costliest way in
        which the agent differs from `balanced` in that group.

    Examples
    --------
    >>> import truco_lab as tl
    >>> table = tl.losses(tl.RandomAgent(), 40, by="question", samples=2)
    >>> bool(table.cost.sum() < 0)
    True
    >>> ax = tl.plot_intervals(table)
    """
    require_agent(agent)
    keys: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    keys = [key for key in keys if not (key == "scenario" and "cluster" in keys)]  # a cluster comes with it
    if "cluster" in keys and getattr(agent, "index", None) is None:
        raise ValueError(f"by='cluster' needs an agent with an index, and {agent.name} has none")
    judge = BalancedAgent(rules=agent.rules or STANDARD, progress=progress)
    played = round_robin({"agent": agent, "judge": judge}, matches, seed=seed, progress=progress).duels[0]
    decisions = played.decisions[played.decisions["player"] == "agent"]
    groups = pd.concat([_groups(decisions, key, agent) for key in keys], axis="columns")
    groups.columns = _distinct(groups.columns)
    priced = decision_costs(played.hands, decisions, judge=judge, samples=samples, seed=seed, progress=progress)
    routine = routine_answers(as_batch(priced))
    is_routine = (routine != UNDECIDED) & (priced["answer"] == priced["judge_answer"])  # they cost 0 by construction
    rows = []
    for names, group in priced.groupby([groups[name] for name in groups], observed=True, dropna=False):
        by_pair = np.bincount(group["pair"], group["cost"], matches // 2) / 2
        cost = (0.0, 0.0, 0.0) if is_routine[group.index].all() else mean_test(by_pair, SHARE.difference)[:3]
        rows.append((*names, *cost, len(group), _habit(group)))
    table = pd.DataFrame(rows, columns=[*groups, *_OF_A_GROUP])
    table = table.assign(**{name: named_groups(table[name]) for name in groups})
    table = table.assign(unit="difference of shares", agent=agent.name, data=played.data, seed=seed)
    return table.sort_values("cost", kind="stable", ignore_index=True)


def _groups(decisions: pd.DataFrame, key: str | Callable, agent: Any) -> pd.DataFrame:
    if callable(key):
        found = key(decisions.copy())
        if isinstance(found, pd.Series) and not found.index.sort_values().equals(decisions.index):
            raise ValueError(
                "the function in by gave a Series with another index than the decisions', as merge does; use map or "
                "join, or return an array in the order of the decisions"
            )
        return pd.DataFrame(pd.Series(found, decisions.index)).rename(columns={0: "group"})
    if key != "cluster":
        one_of("group", key, [*decisions, *DERIVED, "cluster"])
        return (decisions if key in decisions else with_derived(decisions, key))[[key]]
    views = as_batch(decisions, agent.uses_counters)
    clusters = agent.fitted_index.joined(views, routine_answers(views) == UNDECIDED)
    ranges = cluster_ranges(agent)
    labels = [ranges.get(key, "no cluster") for key in zip(views["scenario"], clusters, strict=True)]
    return decisions[["scenario"]].assign(cluster=clusters, label=labels)


def _distinct(names: pd.Index) -> list[str]:
    """A name that is taken, as the card `low` is by the interval, gets its place in `by`."""
    return [
        f"{name}_{place + 1}" if name in (*_OF_A_GROUP, *names[:place]) else name for place, name in enumerate(names)
    ]


def _habit(priced: pd.DataFrame) -> str:
    departing = priced[priced["answer"] != priced["judge_answer"]]
    costs = departing.groupby(["answer", "judge_answer"], observed=True)["cost"].sum()
    if not (costs < 0).any():
        return ""
    own, judges = (VERBS.get(answer, f"calls {answer.replace('_', ' ')}") for answer in costs.idxmin())
    return f"{own} where the judge {judges}"


def _places(course: Course, decisions: pd.DataFrame) -> np.ndarray:
    """Where the decisions are in the course. Their cards and scores must agree, or they are another log's."""
    require_type("decisions", decisions, pd.DataFrame, "rows of replay(hands)")
    views = views_of(course.states)
    known = {"hand_id": course.hands, "step": course.states["length"]}
    known |= {"question": np.take(QUESTION_WORDS, views["question"]), "answer": np.take(ANSWER_WORDS, course.answers)}
    known |= {name: views[name] for name in ("high", "middle", "low", "envido", "score", "opponent_score")}
    if missing := [name for name in known if name not in decisions]:
        raise ValueError(f"decisions must be rows of replay(hands), but they lack the column {missing[0]}")
    asked = pd.MultiIndex.from_frame(decisions[list(known)].astype(object))
    places = pd.MultiIndex.from_arrays(list(known.values())).get_indexer(asked)
    if len(strangers := decisions.index[places < 0]):
        raise ValueError(f"decision {strangers[0]} is not one of these hands; pass rows of replay(hands)")
    return places
