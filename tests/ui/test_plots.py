import matplotlib.pyplot as plt
import numpy as np
import pytest

import truco_lab as tl


def test_plots_draw_their_numbers_on_labelled_axes(base, hands):
    agent = tl.CBRAgent(base)
    profile = tl.cluster_profile(agent, "truco_call/1")
    assert len(tl.plot_cluster_map(agent, "truco_call/1").collections) == len(profile)
    assert len(tl.plot_cluster_map(agent, "card/2").collections) > 1  # a single feature
    assert sum(bar.get_width() for bar in tl.plot_cluster_profile(agent, "truco_call/1").patches) == profile.cases.sum()
    ax = tl.plot_bet_curves({r"_$\bad$": tl.replay(hands)}, "envido_call")
    assert len(ax.get_legend().get_texts()) == 1 and ax.lines[0].get_ydata()[-1] > ax.lines[0].get_ydata()[0]
    table = tl.round_robin([agent, tl.RandomAgent()], 100).table
    assert tl.plot_intervals(table).lines[0].get_xdata().tolist() == table.win_rate.tolist()
    for figure in map(plt.figure, plt.get_fignums()):
        figure.canvas.draw()
        assert figure.axes[0].get_xlabel()
    plt.close("all")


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
