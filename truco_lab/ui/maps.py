"""Pictures of positions: an agent's answers over them, a base's cases, and its clusters.

`scenario` names a scenario, a question or a family. `x`, `y` and `color` are columns of a decision, or derived values.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from truco_lab._util.arrays import join
from truco_lab._util.checks import require_count
from truco_lab._util.workers import generator
from truco_lab.cases.replay import rules_in
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase, data_in
from truco_lab.cbr.clustering import VOTED
from truco_lab.cbr.profile import as_the_clusterer_saw, cluster_profile, clustered
from truco_lab.cbr.similarity import DERIVED, with_derived
from truco_lab.experiments.duels import duel
from truco_lab.experiments.rates import MOST_BINS
from truco_lab.game.agent import UNDECIDED, Agent, by_name, require_same_rules, routine_answers
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.game.players import RandomAgent, ScriptedAgent
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, scenarios_in
from truco_lab.game.words import as_batch, words_for
from truco_lab.ui.stakes import spoken
from truco_lab.ui.style import (
    PALETTE,
    finish,
    lines_for,
    literal,
    name_places,
    panels,
    series_of,
    set_caption,
    set_legend,
)

_SHADES = sns.color_palette("viridis_r", as_cmap=True)  # ever darker, so that they differ in grey too
_OF_ANSWER = {"pass": 0.0, "refuse": 0.13, "accept": 0.36, "deck": 0.0, "face_down": 0.15, "low": 0.33, "middle": 0.64}
_OF_ANSWER |= {"envido": 0.52, "truco": 0.52, "real_envido": 0.76, "retruco": 0.76, "flor": 0.25}  # the boldest get 1
_OF_COUNT = {"1 to 4": 0.0, "5 to 19": 0.33, "20 to 99": 0.66, "100 or more": 1.0}
_OTHER_POSITIONS = "pass the positions that it should answer"
_MOST_LISTED, _MOST_NAMED = 12, 16  # clusters in a profile, and in a legend


def strategy_table(
    agents: Any, scenario: str, x: str, y: str, *, positions: Any = None, bins: int = 14, seed: int = 0
) -> pd.DataFrame:
    """A row per agent, cell and `answer`, commonest first, with its `count` and its `share` of the cell's positions.

    `agents` is a dict by name of agents, or of recorded decisions. In this `scenario`, the cells cut `x` and `y` into
    at most `bins` ranges. Every agent answers the same `positions`: by default the recorded ones, or without any those
    of simulated play. Recorded decisions keep their own. `seed` decides that play, and an agent's random choices.
    """
    named = _named(agents)
    tables = {name: _asked(own, scenario) for name, own in named.items() if not isinstance(own, Agent)}
    if positions is None and tables:
        for name in tables:
            require_same_rules(named.values(), _rules_of(named[name]) or STANDARD, _OTHER_POSITIONS)
        positions = pd.concat(tables.values())
    elif positions is None:
        rules = next((agent.rules for agent in named.values() if agent.rules), STANDARD)
        require_same_rules(named.values(), rules, _OTHER_POSITIONS)
        positions = _met_in_play(rules, seed)
    asked = _asked(positions, scenario)
    for name in named.keys() - tables.keys():
        answers = named[name].checked_answer(as_batch(asked, named[name].uses_counters), generator(seed, "strategy"))
        tables[name] = asked.assign(answer=words_for("answer", answers))
    cells = _in_cells({name: tables[name] for name in named}, x, y, bins)
    table = cells.groupby(["agent", x, y, "answer"]).size().reset_index(name="count")
    table["share"] = table["count"] / table.groupby(["agent", x, y])["count"].transform("sum")
    return table.sort_values(["agent", x, y, "count"], ascending=[True, True, True, False], ignore_index=True)


def plot_strategy(
    agents: Any, scenario: str, x: str, y: str, *, fewest: int = 1, caption: bool = True, ax: Any = None, **options: Any
) -> Figure:
    """Plot the most frequent answer of each agent, over two properties of the position.

    Where a cell has several answers, an inner square has the colour of the second one. Its side is the share of all
    answers but the first. `strategy_table` gives the numbers.

    Parameters
    ----------
    agents : dict
        By name, agents, case bases or tables of decisions. Each gets a panel.
    scenario : str
        A scenario, a question or a family, such as "envido_call".
    x, y : str
        Columns of a decision, or derived values.
    fewest : int
        A cell with fewer positions stays empty.
    caption : bool
        Show a caption that names the agents' policies, the data and the seed.
    ax : list of Axes, optional
        One for each panel. The default is a new figure.
    **options
        `positions`, `bins` and `seed`, as in `strategy_table`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import truco_lab as tl
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> agents = {"the players": base, "their agent": tl.CBRAgent(base, "NPS")}
    >>> len(tl.plot_strategy(agents, "envido_call", "envido", "opponent_score").axes)
    2
    """
    table = strategy_table(agents, scenario, x, y, **options)
    table = table[table.groupby(["agent", x, y])["count"].transform("sum") >= fewest]
    table = table.assign(shade=[_OF_ANSWER.get(word, 1.0) for word in table["answer"]])
    rank = table.groupby(["agent", x, y]).cumcount()
    axes = _draw_cells(table[rank == 0], x, y, ax)
    for own, (_, rows) in zip(axes, table.groupby("agent", observed=False), strict=True):
        second = rows[rank[rows.index] == 1]
        side = 1 - rows["share"].shift()[rank[rows.index] == 1]
        bottoms = second[y].cat.codes + 0.5 - side / 2
        own.bar(second[x].cat.codes + 0.5, side, side, bottoms, color=_SHADES(second["shade"].to_numpy()), linewidth=0)
    shades = table[rank < 2].groupby("answer")["shade"].first()
    entries: dict[str, Any] = {spoken(word): Patch(color=_SHADES(shade)) for word, shade in shades.items()}
    if rank.any():
        entries["mixed"] = Line2D([], [], marker="s", linestyle="", color="#555", markeredgecolor="#bbb", mew=3, ms=8)
    set_legend(axes, f"Commonest answer in {scenario}", entries)
    about = f"{_policies_of(agents)}{_data_of(agents)} {_positions_of(agents, options.get('positions'))}"
    about += f"Seed: {options.get('seed', 0)}."
    if rank.any():
        about += " In a mixed cell, the inner square has the colour of the second commonest answer."
        about += " Its side is the share of all answers but the first."
    set_caption(axes, about if caption else "")
    return axes[0].figure.figure


def plot_coverage(
    bases: Any, scenario: str, x: str, y: str, *, bins: int = 14, seed: int = 0, caption: bool = True, ax: Any = None
) -> Figure:
    """A panel for each of the `bases`, a dict by name: how many cases it has in a `scenario`, over `x` and `y`.

    The cells cut them into at most `bins` ranges. A cross is a hole: it has no case there, though play, simulated from
    `seed`, or another base has. It draws on the axes `ax`, one a panel, or on new ones. The `caption` names the data.
    """
    named = _named(bases)
    in_play = _met_in_play(_rules_of(next(iter(named.values()))) or STANDARD, seed)
    cells = _in_cells({name: _asked(own, scenario) for name, own in (*named.items(), ("", in_play))}, x, y, bins)
    counts = pd.crosstab([cells[x], cells[y]], cells["agent"]).reindex(columns=list(named), fill_value=0)
    table = counts.melt(var_name="agent", ignore_index=False).reset_index()
    table = table.astype({"agent": pd.CategoricalDtype(list(named)), x: cells[x].dtype, y: cells[y].dtype})
    table["shade"] = np.array([np.nan, *_OF_COUNT.values()])[np.digitize(table["value"], [1, 5, 20, 100])]
    axes = _draw_cells(table, x, y, ax)
    for own, (_, holes) in zip(axes, table[table["value"] == 0].groupby("agent", observed=False), strict=True):
        (cross,) = own.plot(holes[x].cat.codes + 0.5, holes[y].cat.codes + 0.5, "x", color=PALETTE[1], markersize=4)
    entries = {"none": cross} | {words: Patch(color=_SHADES(shade)) for words, shade in _OF_COUNT.items()}
    set_legend(axes, f"Cases of {scenario}", entries)
    set_caption(axes, f"{_data_of(bases)} Holes are judged by simulated play. Seed: {seed}." if caption else "")
    return axes[0].figure.figure


def _named(given: Any) -> dict[str, Any]:
    if isinstance(given, list | tuple):
        if not all(isinstance(own, Agent) for own in given):
            raise TypeError("only agents have names of their own, so pass a dict, as in {'people': base}")
        return by_name(given)
    if isinstance(given, Mapping) and given:
        return {str(name): own for name, own in given.items()}
    return {given.name if isinstance(given, Agent) else "cases": given}


def _data_of(given: Any) -> str:
    named = _named(given)
    data = {
        name: data_in(own) if isinstance(own, pd.DataFrame) else own.data or "no cases" for name, own in named.items()
    }
    rules = dict.fromkeys(map(_rules_of, named.values()))
    return f"Data: {_for_each(data)}." + "".join(stated.note for stated in rules if stated)


def _policies_of(given: Any) -> str:
    policies = {name: agent.name for name, agent in _named(given).items() if isinstance(agent, Agent)}
    return f"Policy: {_for_each(policies)}. " if policies else ""


def _for_each(words: Mapping[str, str]) -> str:
    """The words of each panel, by its name. They are said once if they are the same for all."""
    names = {text: [name for name in words if words[name] == text] for text in words.values()}
    return "; ".join(text if len(names) == 1 else f"{text} for {', '.join(own)}" for text, own in names.items())


def _rules_of(given: Any) -> Rules | None:
    return rules_in(given, "the table of decisions") if isinstance(given, pd.DataFrame) else given.rules


def _positions_of(agents: Any, given: Any) -> str:
    if given is not None:
        return f"Agents' positions: {given.data if isinstance(given, CaseBase) else data_in(given)}. "
    return "Positions: simulated play. " if all(isinstance(own, Agent) for own in _named(agents).values()) else ""


@lru_cache(maxsize=1)
def _met_in_play(rules: Rules, seed: int) -> pd.DataFrame:
    """Varied positions: long matches between noisy scripted players, and high bets against the random player."""
    player = ScriptedAgent(bluff=0.25, noise=0.3)
    options = {"seed": seed, "rules": rules, "progress": False}
    return pd.concat(duel(player, other, 1500, **options).decisions for other in (player, RandomAgent()))  # type: ignore[arg-type]


def _asked(decisions: Any, scenario: str) -> pd.DataFrame:
    """The decisions of a scenario that are not routine."""
    table = decisions.cases if isinstance(decisions, CaseBase) else decisions
    if not isinstance(table, pd.DataFrame) or "scenario" not in table:
        raise TypeError(
            f"expected a case base or a table of decisions, as from replay(hands), not {type(table).__name__}"
        )
    table = table[table["scenario"].isin([SCENARIOS[number] for number in scenarios_in(scenario, VOTED)])]
    return table[routine_answers(as_batch(table)) == UNDECIDED]


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table and name not in DERIVED:
        raise ValueError(f"{name!r} is neither a column of a decision, such as envido, nor one of {', '.join(DERIVED)}")
    return table[name] if name in table else with_derived(table, name)[name]


def _in_cells(tables: Mapping[str, pd.DataFrame], x: str, y: str, bins: int) -> pd.DataFrame:
    require_count("bins", bins, most=MOST_BINS)
    if len({x, y, "agent", "answer"}) < 4:
        raise ValueError("x and y must be two different things about a position")
    own = {name: {column: _column(table, column) for column in (x, y, "answer")} for name, table in tables.items()}
    cells = pd.concat((pd.DataFrame(columns).assign(agent=name) for name, columns in own.items()), ignore_index=True)
    if cells.empty:
        raise ValueError("there is no position of that scenario")
    cells = cells.astype({"agent": pd.CategoricalDtype(list(tables)), "answer": pd.CategoricalDtype(ANSWER_WORDS)})
    return cells.assign(**{name: _ranges(cells[name], bins) for name in (x, y)})


def _ranges(values: pd.Series, bins: int) -> pd.Series:
    """Categories in order: the values themselves, or round ranges of them if they are many."""
    if values.dtype.kind in "iuf" and values.nunique() > bins:
        is_whole = (values.dropna() % 1 == 0).all()
        locator = MaxNLocator(bins, integer=is_whole, steps=[1, 2, 3, 5, 10])
        edges = np.round(locator.tick_values(*values[np.isfinite(values)].agg(["min", "max"])), 9)
        cell = pd.cut(values, [-np.inf, *edges[1:-1], np.inf], right=False, labels=False)
        ends = {
            n: rows.agg(["min", "max"]).unique() if is_whole else edges[int(n) :][:2]
            for n, rows in values.groupby(cell)
        }
        values = cell.astype("category").cat.rename_categories(
            {n: "-".join(f"{end:g}" for end in ends[n]) for n in ends}
        )
    found = values.astype("category").cat.remove_unused_categories()
    return found.cat.add_categories("none").fillna("none") if found.hasnans else found


def _draw_cells(table: pd.DataFrame, x: str, y: str, ax: Any) -> list[Axes]:
    """Each agent's panel, with the `shade` of each cell."""
    columns, rows, names = (table[name].cat.categories for name in (x, y, "agent"))
    axes = panels(len(names), 8 + max(len(rows), 8), ax, sharey=True)
    for own, name in zip(axes, names, strict=True):
        cells = table[table["agent"] == name]
        shades = np.full((len(rows), len(columns)), np.nan)
        shades[cells[y].cat.codes, cells[x].cat.codes] = cells["shade"]
        ticks = {"xticklabels": list(map(literal, columns)), "yticklabels": list(map(literal, rows))}
        sns.heatmap(shades, vmin=0, vmax=1, cmap=_SHADES, cbar=False, linewidths=0.4, ax=own, **ticks)
        own.set(xlim=(0, len(columns)), ylim=(0, len(rows)))
        own.tick_params(labelrotation=0, labelsize="small", length=0)
        finish(own, name, spoken(x), spoken(y) if ax is not None or own.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]
    return axes


def plot_cluster_map(
    agent: Any,
    scenario: str,
    x: str | None = None,
    y: str | None = None,
    color: str = "cluster",
    *,
    role: str | None = None,
    transformed: bool = False,
    caption: bool = True,
    ax: Any = None,
) -> Any:
    """The cases of an `agent` in a `scenario`, over `x` and `y`, by `color`. A marker's area counts its cases.

    The axes are by default the scheme's two features, or the first two principal components of more. A dict of agents
    gets a figure with a panel each, all in the first one's projection. With `transformed`, the features are those that
    the clusterer saw: after scaling, weights and the earlier steps of a pipeline. `role` is as in `cluster_profile`.
    It draws on the axes `ax`, or on new ones. The `caption` names the data.
    """
    named = _named(agent)
    parts = [(name, *part) for name, own in named.items() for part in clustered(own, scenario, role)]
    table = pd.concat((base.cases.assign(agent=name, cluster=own) for name, base, own, _ in parts), ignore_index=True)
    if table["scenario"].nunique() > 1:
        names = table["scenario"].astype(str) + ": " + table["cluster"].astype(str)
        table["cluster"] = pd.Categorical(names, names[table.sort_values(["scenario", "cluster"]).index].unique())
    space = parts[0][-1]
    cases = join(*(base.records_for(space.similarity) for _, base, *_ in parts))
    first = next(iter(named.values()))
    plane = {}
    if transformed:
        plane = _plane(table, as_the_clusterer_saw(first, space, cases), scale=False)
    elif not (x and y):
        plane = _plane(table, space.table(cases), space.scheme.scale)
    across, up = (_column(table, name) if name else plane[place] for place, name in enumerate((x, y)))
    hue = _ranges(_column(table, color), len(table) if color == "cluster" else 6)
    points = pd.DataFrame({"agent": table["agent"], "x": _drawable(across), "y": _drawable(up), "hue": hue})
    points = points.groupby(list(points)).size().reset_index(name="cases").sort_values("hue", kind="stable")
    axes = dict(zip(named, panels(len(named), 18, ax, sharex=True, sharey=True), strict=True))
    entries = {}
    for own in axes.values():
        for axis, values in ((own.xaxis, points["x"]), (own.yaxis, points["y"])):
            if values.dtype == "category":  # or they would stand in the order in which they are drawn
                axis.update_units(values.cat.categories.to_numpy(str))
    for rows, look in series_of(points, "hue"):
        entries[look.pop("label")] = Line2D([], [], linestyle="", **look)
        see_through = {"facecolor": to_rgba(look["color"], 0.3), "edgecolor": look["color"], "linewidth": 0.8}
        for name, shown in rows.groupby("agent"):
            sizes = 12 + 300 * shown["cases"] / max(points["cases"].max(), 20)
            axes[name].scatter(shown["x"], shown["y"], sizes, marker=look["marker"], **see_through)
    for name, own in axes.items():
        finish(own, f"{name}: {scenario}", spoken(str(across.name)), spoken(str(up.name)))
        own.margins(0.08)
        if across.dtype.kind in "iuf":
            own.locator_params("x", nbins=6)  # ticks that came and went with the width would upset the layout
    title = spoken(color) + (f", the first {_MOST_NAMED} of {len(entries)}" if len(entries) > _MOST_NAMED else "")
    set_legend(list(axes.values()), title, dict(list(entries.items())[:_MOST_NAMED]))
    seeds = ", ".join(dict.fromkeys(str(own.seed) for own in named.values()))
    set_caption(list(axes.values()), f"{_data_of(agent)} Seed: {seeds}." if caption else "")
    return own if isinstance(agent, Agent) else own.figure.figure


def _drawable(values: pd.Series) -> pd.Series:
    return values.round(9) if values.dtype.kind in "iuf" else _ranges(values, 1).cat.rename_categories(literal)


def _plane(table: pd.DataFrame, features: pd.DataFrame, scale: bool) -> dict[int, pd.Series]:
    """Two features as they are, one beside the answer or p, and more by components that are named by their loadings."""
    from sklearn.decomposition import PCA

    if features.shape[1] > 2:
        features = features.loc[:, features.nunique() > 1]
    if features.shape[1] <= 2:
        names = list(dict.fromkeys([*features, "answer", "p"]))[:2]
        is_in_words = [name in table and (name not in features or table[name].dtype == "category") for name in names]
        return dict(
            enumerate((table if words else features)[name] for name, words in zip(names, is_in_words, strict=True))
        )
    scaled = features / features.std(ddof=0) if scale else features
    components = PCA(2, svd_solver="full").fit(scaled)
    plane = {}
    for place, values in enumerate(np.asarray(components.transform(scaled)).T):
        loadings = pd.Series(components.components_[place], list(features)).sort_values(key=abs, ascending=False)
        words = " ".join(f"{loading:+.1f} {name}" for name, loading in loadings[:3].items() if abs(loading) > 0.15)
        plane[place] = pd.Series(
            values, name=f"{words} ({components.explained_variance_ratio_[place]:.0%} of the variance)"
        )
    return plane


def plot_cluster_profile(
    agent: CaseAgent, scenario: str, *, role: str | None = None, caption: bool = True, ax: Axes | None = None
) -> Axes:
    """The answers in each of the largest clusters of an `agent` in a `scenario`. `role` is as in `cluster_profile`.

    It draws on the axes `ax`, or on new ones. The `caption` names the data.
    """
    whole = cluster_profile(agent, scenario, role=role)
    profile = whole.nlargest(_MOST_LISTED, "cases").sort_index()
    names = pd.Series([f"{' '.join(map(str, np.atleast_1d(key)))}: {label}" for key, label in profile["label"].items()])
    (ax,) = panels(1, lines_for(names), ax)
    left = np.zeros(len(profile))
    for word in profile.filter(ANSWER_WORDS):
        ax.barh(
            range(len(names)), profile[word], 0.7, left, color=_SHADES(_OF_ANSWER.get(word, 1.0)), label=spoken(word)
        )
        left = left + profile[word].to_numpy()
    name_places(ax.yaxis, pd.Index(names))
    which = "Clusters" if len(profile) == len(whole) else f"The {len(profile)} largest of {len(whole)} clusters"
    finish(ax, f"{which} of {scenario}", "Cases")
    set_legend([ax], "answer")
    set_caption([ax], f"{_data_of(agent)} Seed: {agent.seed}." if caption else "")
    return ax
