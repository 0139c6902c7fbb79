from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.legend import Legend
from matplotlib.text import Text
from sklearn.cluster import KMeans

import truco_lab as tl


@pytest.fixture(autouse=True)
def no_figure_is_left():
    yield
    plt.close("all")


def test_plots_draw_their_numbers_on_labelled_axes(base, hands):
    agent = tl.CBRAgent(base)
    profile = tl.cluster_profile(agent, "truco_call/1")
    assert len(tl.plot_cluster_map(agent, "truco_call/1").collections) == len(profile)
    assert len(tl.plot_cluster_map(agent, "card/2").collections) > 1  # a single feature
    assert sum(bar.get_width() for bar in tl.plot_cluster_profile(agent, "truco_call/1").patches) == profile.cases.sum()
    ax = tl.plot_bet_curves({r"_$\bad$": tl.replay(hands)}, "envido_call")
    assert len(ax.get_legend().get_texts()) == 1
    assert ax.lines[0].get_ydata()[-1] > ax.lines[0].get_ydata()[0]
    table = tl.round_robin([agent, tl.RandomAgent()], 100).table
    assert tl.plot_intervals(table).lines[0].get_xdata().tolist() == table.win_rate.tolist()


RANDOM = tl.RandomAgent()


def test_a_plot_draws_the_interval_of_its_own_column():
    table = tl.round_robin([RANDOM, tl.ScriptedAgent()], 200).table
    bars = tl.plot_intervals(table, "falta_share").containers[0].lines[2][0].get_segments()
    assert np.array(bars)[:, :, 0] == pytest.approx(table[["falta_share_low", "falta_share_high"]].to_numpy())


def test_only_shares_are_plotted_as_percentages(hands):
    rates = tl.behaviour(tl.replay(hands))
    for measure, is_share in (("points_per_bluff", False), ("successes_per_match", False), ("per_opportunity", True)):
        ax = tl.plot_intervals(rates[rates.measure == measure].set_index("kind"), "estimate")
        assert ax.xaxis.get_major_formatter()(0.5, 0).endswith("%") == is_share


class ByValue(tl.Agent):
    """Calls envido from 20 up, but only half of the time when it has no points."""

    def answer(self, views, rng):
        calls = (views["envido"] >= 20) & ((views["score"] > 0) | (rng.random(len(views)) < 0.5))
        return np.where(calls, tl.Answer.ENVIDO, tl.Answer.PASS)


def test_a_strategy_has_its_known_answers_on_the_same_positions(base):
    agents = {"by value": ByValue(), "recorded": base, "random": RANDOM}
    table = tl.strategy_table(agents, "envido_call/mao", "score", "envido", bins=40)
    sizes = table.pivot_table("count", ["score", "envido"], "agent", "sum")
    assert (sizes.nunique(axis="columns") == 1).all()
    assert sizes.notna().all(axis=None)
    own = table[table.agent == "by value"].astype({"score": int, "envido": int})
    assert ((own.answer == "envido") == (own.envido >= 20))[own.score > 0].all()
    assert set(own.score[own.share < 1]) == {0}
    figure = tl.plot_strategy(agents, "envido_call/mao", "score", "envido", bins=40)
    mixed = table[table.share < 1].groupby("agent").apply(lambda rows: len(rows.groupby(["score", "envido"])))
    assert [len(ax.patches) for ax in figure.axes] == mixed.tolist()
    assert {"pass", "envido", "mixed"} <= {text.get_text() for text in figure.legends[0].get_texts()}


@pytest.mark.parametrize(("scenario", "x", "y"), [("truco", "solved_p", "winner_1"), ("card/1", "high", "to_beat")])
def test_a_strategy_takes_derived_values_and_words(base, scenario, x, y):
    table = tl.strategy_table([tl.SearchAgent()], scenario, x, y, positions=base)
    assert table.groupby([x, y]).share.sum().tolist() == pytest.approx([1] * len(table.groupby([x, y])))
    assert table["count"].sum() == base.cases.scenario.str.startswith(scenario).sum()


def test_coverage_marks_the_holes(base):
    bases = {"all": base, "strong": base[base.cases.p > 0.5]}
    whole, strong = (ax.lines[0].get_xdata() for ax in tl.plot_coverage(bases, "truco_call/0", "p", "is_mao").axes)
    assert len(whole) < 3
    assert sorted(np.unique(strong[strong < 5])) == [0.5, 1.5, 2.5, 3.5, 4.5]


def test_a_map_shows_two_features_as_they_are_and_more_in_one_centred_projection(base):
    two = tl.CBRAgent(base, clusterer={"card": tl.Scheme(KMeans(3), ["high", "middle"])})
    ax = tl.plot_cluster_map(two, "card/0", color="source")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("high", "middle")
    assert ax.collections[0].get_offsets().max() == 52
    agents = {"whole": tl.CBRAgent(base), "part": tl.CBRAgent(base[:3000])}
    axes = tl.plot_cluster_map(agents, "truco_call/1").axes
    whole, part = ({tuple(xy) for marks in ax.collections for xy in marks.get_offsets().tolist()} for ax in axes)
    assert part < whole
    assert min(whole)[0] < 0 < max(whole)[0]
    assert "middle bin" in axes[0].get_xlabel()


def test_a_profile_covers_every_scenario_in_words_for_any_agent_with_cases(base):
    class Split:
        def fit_predict(self, X):
            return 2 * (X[:, 0] > 1) + (X[:, 1] > 7)

    active = base + tl.learn(base, tl.ScriptedAgent(), 2).learned
    scheme = tl.Scheme(Split(), ["answer", "envido", "lacking"], scale=False)
    profile = tl.cluster_profile(tl.CBRAgent(active, clusterer={"envido": scheme}))
    row, cases = profile.loc["envido_call/mao", 2], active.cases
    own = cases[(cases.scenario == "envido_call/mao") & (cases.answer != "pass") & (cases.envido <= 7)]
    assert row.label.startswith(f"bets, envido {own.envido.min()} to 7")
    assert row.deception_share == 1
    assert (row.cases, row.expert_share) == (len(own), (own.source == "expert").mean())
    assert row.mean_lacking == pytest.approx(24 - own.score.mean())
    assert tl.cluster_profile(tl.TunedAgent(active)).cases.sum() == profile.cases.sum()


def test_intervals_are_grouped_and_named_without_tuples_and_differences_are_points(hands):
    rates = tl.behaviour(tl.replay(hands), "seat").query("measure == 'per_opportunity'")
    for table in (rates, rates.set_index(["seat", "kind"])):
        ax = tl.plot_intervals(table, color="seat")
        assert [label.get_text() for label in ax.get_yticklabels()] == rates.kind.unique().tolist()
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["mao", "pe"]
    gains = pd.DataFrame({"gain": [-0.15], "low": [-0.2], "high": [0.1]})
    assert tl.plot_intervals(gains, "gain").get_xlabel() == "Gain, with its 95% interval"
    ax = tl.plot_intervals(gains, "gain", unit="difference of shares")
    assert ax.xaxis.get_major_formatter()(-0.15, 0) == "-15"
    assert "in percentage points" in ax.get_xlabel()


def test_each_panel_is_captioned_with_its_own_data(base):
    figure, axes = plt.subplots(1, 3)
    for ax, data in zip(axes, ["Data: a.", "Data: b.", "Data: a."], strict=True):
        tl.plot_bet_curves({"people": base}, scenario="truco_call/2", bins=4, about=data, ax=ax)
    assert figure.get_supxlabel() == "Panels 1, 3: Data: a.\nPanel 2: Data: b."
    assert len(ax.lines[0].get_xdata()) == 4


LONG = "agglomerative clustering on the agent's own distances"
PLOTS = {
    "strategy": lambda agent, **options: tl.plot_strategy(
        {"a": agent, LONG: RANDOM}, "truco_reply", "p", "score", **options
    ),
    "coverage": lambda agent, **options: tl.plot_coverage(agent.base, "card/0", "high", "middle", **options),
    "map": lambda agent, **options: tl.plot_cluster_map(agent, "truco_call/1", **options),
    "profile": lambda agent, **options: tl.plot_cluster_profile(agent, "envido_reply/envido", **options),
    "curves": lambda agent, **options: tl.plot_bet_curves({"a": agent.base, LONG: agent.base}, about="Data", **options),
    "intervals": lambda agent, **options: tl.plot_intervals(
        tl.round_robin({"a": agent, LONG: RANDOM}, 20).table, title=LONG, about="Data", **options
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_is_whole_in_one_column_and_follows_the_font(base, name):
    agent = tl.CBRAgent(base)
    with plt.rc_context({"font.size": 8, "figure.figsize": (3.3, 2.5)}):
        made_narrow = PLOTS[name](agent, caption=False).figure
    narrowed = PLOTS[name](agent).figure
    narrowed.set_figwidth(3.3)
    assert not made_narrow.get_supxlabel()
    assert narrowed.get_supxlabel().startswith("Policy: PVCNPS" if name == "strategy" else "Data")
    assert "Data" in narrowed.get_supxlabel()
    assert max(text.get_size() for text in made_narrow.findobj(Text) if text.get_text()) == 8
    for figure in (made_narrow, narrowed):
        figure.canvas.draw()
        whole = figure.get_tightbbox()
        assert min(whole.p0) > -0.01
        assert (whole.p1 < figure.get_size_inches() + 0.01).all()
        for ax in figure.axes:
            boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
            assert ax.bbox.width > 0.25 * figure.bbox.width
            assert not any(a.overlaps(b) for a, b in pairwise(boxes))
            assert not any(legend.get_window_extent().overlaps(ax.bbox) for legend in figure.findobj(Legend))


def test_a_cluster_map_draws_any_number_of_points_and_a_profile_says_what_it_leaves_out(base):
    agent = tl.CBRAgent(base, index=tl.Scheme(KMeans(20), ["p", "score"]))
    for cases in range(2, 7):
        few = tl.CBRAgent(base[np.flatnonzero(base.cases.scenario == "card/0")[:cases]])
        ax = tl.plot_cluster_map(few, "card/0", "p", "envido", "source")
        assert len(ax.collections[0].get_offsets()) == len(few.base.cases[["p", "envido"]].drop_duplicates())
    assert "12 largest of 20" in tl.plot_cluster_profile(agent, "card/0").get_title("left")
    assert "16 of 20" in tl.plot_cluster_map(agent, "card/0").get_legend().get_title().get_text()


def test_differences_are_drawn_in_points_under_their_grid_values(base):
    results = tl.experiment(lambda rep, k: {"win_rate": k / 100}, base, {"k": [10, 30, 50]}, replicates=2, n_jobs=1)
    ax = tl.plot_intervals(results.differences().table)
    assert "in percentage points" in ax.get_xlabel()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [
        "30",
        "50",
    ]


def test_two_plots_in_one_figure_keep_their_legends_apart(base):
    figure, (upper, lower) = plt.subplots(2, 2, figsize=(7, 7))
    with_rules = base.cases.assign(rules=str(base.rules))
    tl.plot_coverage({"one": with_rules, "other": base}, "envido_call", "envido", "score", ax=upper)
    tl.plot_strategy([RANDOM, tl.ScriptedAgent()], "envido_call", "envido", "score", positions=base, ax=lower)
    figure.canvas.draw()
    first, second = (legend.get_window_extent() for legend in figure.findobj(Legend))
    assert not first.overlaps(second)
    assert "positions: simulated" in figure.get_supxlabel()


def test_a_missing_value_has_a_cell_of_its_own(base):
    cases = base.cases.assign(heard=base.cases.opponent_envido.where(lambda value: value >= 0))
    cells = tl.strategy_table({"people": cases}, "truco_call", "heard", "is_mao").groupby("heard")["count"].sum()
    assert cells["none"] == cases.query("question == 'truco_call'").heard.isna().sum()


def test_categories_stand_in_their_own_order_on_a_cluster_map(base):
    band = pd.cut(base.cases.envido, [-1, 7, 25, 40], labels=["weak", "fair", "strong"])
    agent = tl.CBRAgent(tl.CaseBase(base.cases.assign(band=band)), clusterer=-band.cat.codes)
    ax = tl.plot_cluster_map(agent, "envido_call/mao", "band", "score")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["weak", "fair", "strong"]


def test_a_plot_leaves_the_users_settings_alone(base):
    before = dict(plt.rcParams)
    tl.plot_bet_curves({"people": base.cases}).figure.savefig("curves.pdf")
    assert dict(plt.rcParams) == before
    assert b"/Type3" not in Path("curves.pdf").read_bytes()


def test_a_strategy_plot_names_each_agents_policy(base):
    agents = {"first": tl.CBRAgent(base, "NPS"), "second": tl.CBRAgent(base, "PVS"), "people": base}
    caption = tl.plot_strategy(agents, "envido_call", "envido", "score").get_supxlabel()
    assert caption.startswith("Policy: NPS for first; PVS for second. Data: simulated.")
    assert "inner square" in caption


def test_a_dot_that_is_alone_in_its_row_stands_on_the_rows_line():
    table = pd.DataFrame({"row": ["a", "a", "b"], "use": ["x", "y", "z"], "estimate": 1, "low": 0, "high": 2})
    bars = tl.plot_intervals(table, y="row", color="use").containers
    assert [bar.lines[0].get_ydata().item() for bar in bars] == [-0.125, 0.125, 1]
