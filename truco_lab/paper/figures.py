"""The paper's figures, each drawn from the table that is saved beside it."""

from collections.abc import Callable
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from truco_lab._util.statistics import SHARE
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper.claims import READINGS, UNITS_IN_STUDY
from truco_lab.ui.style import BASES, bands, dots, finish, measure_axis, panels

_SERIES = {"published base": 2, "recorded answers (partial)": 3, "imitation expert": 4, "scripted expert": 4}


def _with_source(table: pd.DataFrame) -> pd.DataFrame:
    words = dict(zip((PUBLISHED, RECORDED), _SERIES, strict=False))
    return table.assign(source=[words.get(expert, f"{expert} expert") for expert in table["expert"]])


def _by_base(ax: Axes, rows: pd.DataFrame, measure: str, title: str, label: str) -> None:
    """A line for each policy, with a mark for each base."""
    rows = rows[rows["measure"] == measure].sort_values("name", key=lambda names: names.map(BASES), kind="stable")
    if "deals_low" in rows and rows["low"].equals(rows["deals_low"]):  # there is only the one interval
        rows = rows.drop(columns="data_low")
    dots(ax, rows, "policy", "name")
    finish(ax, title)
    measure_axis(ax.xaxis, label, UNITS_IN_STUDY[measure])


def fig1(table: pd.DataFrame) -> list[Axes]:
    axes = panels(2, 13, columns=2, sharex=True, sharey=True)
    for ax, letter, base in zip(axes, "AB", BASES, strict=True):
        _by_base(ax, table[table["name"] == base], "win_rate", f"{letter}  Round robin on {base}", "Matches won")
    return axes


def fig2(table: pd.DataFrame) -> list[Axes]:
    words = {
        "win_rate": ("A  Wins, head to head", "Matches won"),
        "deceptiveness": ("B  Deceptiveness", "Decisions that deceive"),
        "aggressiveness": ("C  Aggressiveness", "Bet decisions that call or raise"),
        "bluff_success": ("D  Bluff success", "Deceptions that succeed"),
    }
    axes = panels(len(words), 13, columns=2, sharey=True)
    for ax, (measure, own) in zip(axes, words.items(), strict=True):
        _by_base(ax, table, measure, *own)
    return axes


def readings(table: pd.DataFrame) -> list[Axes]:
    shown = [reading for reading in READINGS if reading in set(table["reading"])]
    labels = {
        ("head to head", "win_rate"): "Wins, head to head",
        ("panel", "panel_win_rate"): "Wins against the panel",
        ("refusals", "truco_refusal_share"): "Trucos refused",
    }
    axes = panels(len(labels) * len(shown), 12, columns=len(shown), sharex="row", sharey=True)
    for ax, (((experiment, measure), label), reading) in zip(axes, product(labels.items(), shown), strict=True):
        rows = table[(table["reading"] == reading) & (table["experiment"] == experiment)]
        _by_base(ax, rows, measure, READINGS[reading].capitalize() if experiment == "head to head" else "", label)
    return axes


def panel(table: pd.DataFrame) -> list[Axes]:
    opponents = {"NPS": "NPS on BASELINE", "scripted": "the scripted player", "random": "the random player"}
    axes = panels(len(opponents), 19, columns=len(opponents), sharex=True, sharey=True)
    for ax, (opponent, words) in zip(axes, opponents.items(), strict=True):
        rows = _with_source(table[table["measure"] == f"{opponent}_win_rate_difference"])
        dots(ax, rows, "policy", "source", fixed=_SERIES)
        finish(ax, f"Against {words}")
        measure_axis(ax.xaxis, "ACTIVE's gain in wins", SHARE.difference)
    return axes


def case_learning(table: pd.DataFrame) -> list[Axes]:
    words = {
        "hands_retained": ("A  Hands retained", "So far"),
        "cases": ("B  Decisions retained", "So far"),
        "consultations": ("C  Consultations", "A match"),
        "interventions": ("D  Moves changed", "A match"),
        "coverage": ("E  Coverage", "Opportunities covered"),
        "win_rate": ("F  The learner's wins", "Matches won so far"),
    }
    axes = panels(len(words), 12, columns=2, sharex=True)
    for ax, (measure, (title, label)) in zip(axes, words.items(), strict=True):
        bands(ax, _with_source(table[table["measure"] == measure]), "matches", "source", _SERIES)
        finish(ax, title, "Learning matches" if ax in axes[-2:] else "")
        measure_axis(ax.yaxis, label, UNITS_IN_STUDY[measure])
        ax.set(xlim=(0, None), ylim=(0, None))
        ax.locator_params(axis="x", integer=True)
    return axes


def marks_in_words(figure: str, table: pd.DataFrame) -> str:
    """What the bars, the bands and the dashed line are."""
    wide = "Bands" if figure == "case_learning" else "Thin bars"
    if table["low"].equals(table.get("deals_low")):
        intervals = f"{wide} are deal intervals."
    elif "data_low" in table:
        intervals = f"{wide} are population intervals, and thick bars are fixed-data intervals."
    else:
        intervals = f"{wide} are the intervals."
    return f"{intervals} The dashed line marks {'no gain' if figure == 'panel' else '50% of the matches'}."


FIGURES: dict[str, Callable[[pd.DataFrame], list[Axes]]] = {
    draw.__name__: draw for draw in (fig1, fig2, readings, panel, case_learning)
}
