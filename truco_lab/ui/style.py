"""One look for every plot, and their shared marks. Sizes follow matplotlib's `font.size` and `figure.figsize`."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from truco_lab._util.statistics import Unit

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")  # Okabe and Ito's
MARKERS = "osD^vPX*"
BASES = {"BASELINE": 0, "ACTIVE": 1}  # their places in the palette, in every plot
_LETTER = 0.58  # its width, as a share of the font's size
_NARROWEST_PANEL = 15  # likewise
_THICK: dict[str, Any] = {"linewidth": 3.5, "alpha": 0.6}  # the fixed-data interval


class ShownOnce(Figure):
    """Stays pyplot's current figure, for `plt.savefig`, until a notebook shows it: else it would be shown twice."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with plt.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # publishers refuse the default Type 3 fonts
            super().savefig(*arguments, **options)

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        plt.close(self)
        return {}


class _Fitting(ConstrainedLayoutEngine):
    """Constrained layout makes room for words. This also wraps them to the size that the figure has when drawn."""

    def __init__(self) -> None:
        super().__init__(wspace=0.05)
        self.captions: dict[Axes, str] = {}
        self.legends: dict[Any, Callable[[], Any]] = {}  # each with the way to make it anew
        self.width = 0.0

    def execute(self, figure: Figure) -> Any:
        for legend in list(self.legends) if figure.get_figwidth() != self.width else ():
            if legend in figure.findobj(type(legend)):
                legend.remove()
                self.legends.pop(legend)()
        self.width = figure.get_figwidth()
        for _ in range(2):  # wrapped words leave the panels other room
            super().execute(figure)
            for ax in filter(figure.axes.__contains__, self.captions):
                self._fit(ax)
        return super().execute(figure)

    def _fit(self, ax: Axes) -> None:
        titles = [child for child in ax.get_children() if type(child) is Text and child not in ax.texts]
        for text in (*titles, ax.xaxis.label):
            _wrap(text, ax.bbox.width / max(text.get_window_extent().width, 1))
        _wrap(ax.yaxis.label, ax.bbox.height / max(ax.yaxis.label.get_window_extent().height, 1))
        if _collide(ax.get_xticklabels()):
            for alike in (other for other in self.captions if other.get_xlabel() == ax.get_xlabel()):
                alike.tick_params(axis="x", labelrotation=90)
        for axis in (ax.xaxis, ax.yaxis):
            while _collide(axis.get_ticklabels()):
                axis.set_major_locator(plt.FixedLocator(list(axis.get_ticklocs()[::2])))
        if (legend := ax.get_legend()) and legend in self.legends and (axis_box := ax.xaxis.get_tightbbox()):
            inches = (axis_box.y0 - ax.bbox.y0) / ax.figure.dpi
            legend.set_bbox_to_anchor((1, 0), offset_copy(ax.transAxes, ax.figure.figure, y=inches))


def _wrap(text: Text, share: float) -> None:
    """Break its lines, if only this share of the longest fits."""
    if share < 1:
        letters = max(int(0.93 * share * max(map(len, text.get_text().splitlines()))), 1)
        text.set_text(textwrap.fill(text.get_text(), letters, break_long_words=False))


def _collide(labels: list[Text]) -> bool:
    """Words side by side need a space between them."""
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    return any(a.padded(min(a.size) / 4, 0).overlaps(b) for a, b in pairwise(boxes))


def _fitting(ax: Axes) -> _Fitting:
    """The caller's figure gets our layout, unless it has one of another kind or its axes were placed by hand."""
    figure = ax.figure.figure
    if not hasattr(figure, "_fitting"):
        vars(figure)["_fitting"] = _Fitting()
        if ax.get_subplotspec() and isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine | None):
            with suppress(RuntimeError):  # a colour bar was laid out already
                figure.set_layout_engine(vars(figure)["_fitting"])
    return vars(figure)["_fitting"]


def literal(text: object) -> str:
    """Text that matplotlib will neither read as mathematics nor hide from a legend."""
    words = str(text).replace("$", r"\$")
    return f" {words}" if words.startswith("_") else words


def panels(count: int, lines: float, ax: Any = None, columns: int | None = None, **options: Any) -> list[Axes]:
    """The caller's axes, or new ones so many `lines` of text high, which are stacked where the figure is narrow."""
    if ax is not None:
        if len(axes := list(np.ravel(ax))) != count:
            raise ValueError(f"this plot has {count} panels, so ax must hold as many axes, not {len(axes)}")
        return axes
    width, size = plt.rcParams["figure.figsize"][0], plt.rcParams["font.size"] / 72
    rows = -(-count // (columns or max(int(width / size / _NARROWEST_PANEL), 1)))
    options |= {"figsize": (width, rows * lines * 1.3 * size), "squeeze": False, "FigureClass": ShownOnce}
    axes = list(plt.subplots(rows, -(-count // rows), layout="constrained", **options)[1].flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def finish(ax: Axes, title: str = "", xlabel: str = "", ylabel: str = "") -> None:
    ax.set_title(literal(title), loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel), axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    _fitting(ax).captions.setdefault(ax, "")


def measure_axis(axis: Any, label: str, unit: Unit) -> None:
    """Shares are percentages, and their differences points. A broken line marks the value of no difference."""
    in_points = unit.is_percent and unit.least < 0
    axis.set_label_text(literal(label) + (", in percentage points" if in_points else ""))
    axis.axes.grid(color="#e8e8e8", linewidth=0.7)
    if unit.is_percent:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=2))
        axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}{'' if in_points else '%'}")
    if not np.isnan(unit.even):
        line = axis.axes.axvline if axis.axis_name == "x" else axis.axes.axhline
        line(unit.even, color="#777777", linewidth=0.9, linestyle="--")


def _letters(ax: Axes, shared: bool = False) -> int:
    """How many fit across this panel's part of the figure, or across all of it."""
    columns = spec.get_gridspec().ncols / len(spec.colspan) if not shared and (spec := ax.get_subplotspec()) else 1
    return int(72 * ax.figure.bbox.width / ax.figure.dpi / columns / (_LETTER * plt.rcParams["font.size"]))


def _make_room(ax: Axes, artist: Any) -> None:
    if isinstance(figure := ax.figure.figure, ShownOnce):
        figure.set_figheight(figure.get_figheight() + artist.get_window_extent().height / figure.dpi)


def set_caption(axes: Sequence[Axes], text: str) -> None:
    """One caption stands below the figure. If its panels differ in theirs, it says whose each is."""
    fitting = _fitting(axes[0])
    figure = axes[0].figure
    fitting.captions |= dict.fromkeys(axes, text)
    panels_of = defaultdict(list)
    for number, ax in enumerate(figure.axes, 1):
        panels_of[fitting.captions.get(ax, "")].append(str(number))
    named = [
        f"Panel{'s' if len(own) > 1 else ''} {', '.join(own)}: {words}" for words, own in panels_of.items() if words
    ]
    if named:
        whole = text if len(panels_of) == 1 else "\n".join(named)
        _make_room(
            axes[0],
            figure.supxlabel(literal(whole), size="x-small", color="#444", x=0.49, wrap=True, multialignment="left"),
        )


def set_legend(axes: Sequence[Axes], title: str = "", entries: Mapping[str, Any] | None = None) -> None:
    """Above a figure's panels if it serves them all, else below its last one, so that it hides no data."""
    entries = entries or {name: mark for ax in axes for mark, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    fitting = _fitting(axes[0])
    is_shared = len(axes) > 1 and len(axes) == len(axes[0].figure.axes)

    def make() -> Any:
        room = _letters(axes[0], is_shared)
        labels = [textwrap.fill(name, max(room - 4, 8), break_on_hyphens=False) for name in entries]
        options: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "columnspacing": 1}
        options |= {"title": literal(title), "ncols": max(room // (max(map(len, labels)) + 4), 1), "handlelength": 1.4}
        if is_shared:
            legend = axes[0].figure.legend(entries.values(), labels, loc="outside upper center", **options)
        else:
            legend = axes[-1].legend(entries.values(), labels, loc="upper right", bbox_to_anchor=(1, -0.25), **options)
        fitting.legends[legend] = make
        fitting.width = axes[0].figure.figure.get_figwidth()
        return legend

    if entries:
        _make_room(axes[0], make())


def series_of(table: pd.DataFrame, color: str | None, fixed: Mapping[str, int] = BASES) -> Iterator[tuple[Any, dict]]:
    """The rows of each value of the column `color`, and their look. `fixed` names keep their colours."""
    groups = {"": table} if color is None else dict(iter(table.groupby(color, sort=False, dropna=False)))
    free = (n for n in count() if n not in fixed.values() or not set(fixed) & set(groups))
    for name, rows in groups.items():
        turn, place = divmod(fixed[name] if name in fixed else next(free), len(PALETTE))
        yield rows, {"color": PALETTE[place], "marker": MARKERS[(place + turn) % len(MARKERS)], "label": literal(name)}


def dots(
    ax: Axes, table: pd.DataFrame, by: str, color: str | None = None, across: bool = True, fixed: Mapping = BASES
) -> None:
    """A dot and its interval for each row of estimate, low and high. Dots with the same `by` stand side by side."""
    places = pd.Index(table[by].unique())
    series = list(series_of(table, color, fixed))
    is_there = np.array([places.isin(rows[by]) for rows, _ in series])  # by series and place
    shifts = min(0.25, 0.75 / max(len(series), 1)) * (is_there.cumsum(axis=0) - (is_there.sum(axis=0) + 1) / 2)
    for shift, (rows, look) in zip(shifts, series, strict=True):
        at = (np.arange(len(places)) + shift)[places.get_indexer(rows[by])]
        estimate, low, high = rows[["estimate", "low", "high"]].to_numpy(float).T
        if "data_low" in rows:
            (ax.hlines if across else ax.vlines)(at, rows["data_low"], rows["data_high"], look["color"], **_THICK)
        look |= {"xerr" if across else "yerr": np.clip([estimate - low, high - estimate], 0, None), "linestyle": ""}
        ax.errorbar(*((estimate, at) if across else (at, estimate)), capsize=2.5, markersize=5, elinewidth=1.1, **look)
    name_places(ax.yaxis if across else ax.xaxis, places)


def name_places(axis: Any, places: pd.Index) -> None:
    axis.set_ticks(range(len(places)))
    axis.set_major_formatter(FuncFormatter(partial(_place_name, axis.axes, places)))
    axis.axes.set(
        **{"ylim": (len(places) - 0.5, -0.5)} if axis.axis_name == "y" else {"xlim": (-0.5, len(places) - 0.5)}
    )


def _place_name(ax: Axes, places: pd.Index, at: float, _: object) -> str:
    """A long name is broken to leave the panel most of its room, and cut only if its row is too low for it."""
    lines = 72 * ax.bbox.height / ax.figure.dpi / len(places) / (1.25 * plt.rcParams["font.size"])
    name = str(places[int(np.clip(round(at), 0, len(places) - 1))])
    letters = _name_letters(ax)
    return literal(textwrap.fill(name, letters, max_lines=max(int(lines), 1), placeholder="…"))


def _name_letters(ax: Axes) -> int:
    is_shared = len(ax.get_shared_y_axes().get_siblings(ax)) > 1
    return max(int((0.33 if is_shared else 0.45) * _letters(ax, is_shared)), 8)


def lines_for(names: pd.Series) -> float:
    """The height of a panel of dots, with a row for each of these names."""
    letters = 0.3 * 72 * plt.rcParams["figure.figsize"][0] / (_LETTER * plt.rcParams["font.size"])
    longest = max((len(textwrap.wrap(str(name), max(int(letters), 8))) for name in names), default=1)
    return 6 + max(names.nunique() * (longest + 0.5), 0.9 * len(names))


def bands(ax: Axes, table: pd.DataFrame, x: str, color: str | None = None, fixed: Mapping[str, int] = BASES) -> None:
    """A line within its interval, for each value of the column `color`."""
    series = list(series_of(table, color, fixed))
    for number, (rows, look) in enumerate(series):
        rows = rows.sort_values(x)
        ax.plot(rows[x], rows["estimate"], markersize=4, **look)
        ax.fill_between(rows[x], rows["low"], rows["high"], color=look["color"], alpha=0.15, linewidth=0)
        if "data_low" in rows:
            bars = ax.vlines(rows[x], rows["data_low"], rows["data_high"], look["color"], **_THICK)
            aside = (number - (len(series) - 1) / 2) * (_THICK["linewidth"] + 0.5)  # so that no bar hides another
            bars.set_transform(offset_copy(ax.transData, ax.figure.figure, x=aside, units="points"))
