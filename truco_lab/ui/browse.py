"""The case browser."""

from collections.abc import Callable

import ipywidgets as widgets
import numpy as np
import pandas as pd

from truco_lab.cases.hands import check_log
from truco_lab.cases.replay import replay
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.hand import Hand
from truco_lab.game.words import as_batch
from truco_lab.ui.drawing import view_html
from truco_lab.ui.screen import styled

_FILTERS = ("question", "answer", "deception", "succeeded", "source")
_LISTED = ["match", "seat", "question", "p", "answer", "deception", "succeeded", "won", "points"]
_ANY = "any"
_PAGE = 8
_LONGEST_NAME = 14


class CaseBrowser(widgets.VBox):
    """Filter cases, list them, and look at each.

    `hands` is a hand log, a case base or any table of decisions. A case of a hand log can be stepped through its hand.
    So can the others, given the `log` that they came from. `selection` is the table of those that pass the filters.
    """

    def __init__(self, hands: pd.DataFrame | CaseBase, log: pd.DataFrame | None = None) -> None:
        table = hands.cases if isinstance(hands, CaseBase) else hands
        if not (isinstance(table, pd.DataFrame) and "scenario" in table and "actions" not in table):
            log = table
            decisions = replay(table)
            table = decisions[decisions["is_case"]].reset_index(drop=True)
        self._table = table
        self._views = as_batch(table)
        self._hands = None if log is None else check_log(log).hands
        self._filters = {
            name: widgets.Dropdown(description=name, options=[_ANY, *sorted(map(str, table[name].dropna().unique()))])
            for name in _FILTERS
            if name in table
        }
        self._p = widgets.FloatRangeSlider(
            value=(0, 1), min=0, max=1, step=0.05, description="p", continuous_update=False
        )
        self._case = widgets.BoundedIntText(value=1, min=1, max=1, description="case", layout={"width": "170px"})
        self._step = widgets.IntSlider(description="actions")
        self._picture = widgets.HTML()
        controls = [*self._filters.values(), *([self._p] if "p" in table else [])]
        self._in_hand = [] if log is None else [self._step, *self._buttons(self._step, "action")]
        steppers = [self._case, *self._buttons(self._case, "case"), *self._in_hand]
        rows = [widgets.HBox(row, layout={"flex_flow": "row wrap"}) for row in (controls, steppers)]
        super().__init__([*rows, self._picture])
        for control in controls:
            control.observe(self._filter, "value")
        self._case.observe(self._pick, "value")
        self._step.observe(self._draw, "value")
        self._filter()

    @property
    def selection(self) -> pd.DataFrame:
        return self._table.iloc[self._found].copy()

    def _buttons(self, counter: widgets.ValueWidget, thing: str) -> list[widgets.Button]:
        def stepper(change: int) -> Callable[[object], None]:
            return lambda _: setattr(counter, "value", counter.value + change)

        buttons = [
            widgets.Button(description=f"{way} {thing}", layout={"width": "auto"}) for way in ("Previous", "Next")
        ]
        for button, change in zip(buttons, (-1, 1), strict=True):
            button.on_click(stepper(change))
        return buttons

    def _filter(self, _: object = None) -> None:
        table = self._table
        passes = table["p"].between(*self._p.value).to_numpy() if "p" in table else np.ones(len(table), bool)
        for name, control in self._filters.items():
            if control.value != _ANY:
                passes = passes & (table[name].astype(str) == control.value).to_numpy()
                if name == "succeeded" and "deception" in table:  # only a deception can fail
                    passes = passes & table["deception"].notna().to_numpy()
        self._found = np.flatnonzero(passes)
        self._case.value = 1
        self._case.max = max(len(self._found), 1)
        self._pick()

    def _pick(self, _: object = None) -> None:
        row = self._logged_hand() if len(self._found) else None
        for control in self._in_hand:
            control.layout.display = "none" if row is None else None
        if row is not None:
            self._step.max = len(row["actions"].split())
            self._step.value = self._table["step"].iloc[self._found[self._case.value - 1]]
        self._draw()

    def _logged_hand(self) -> pd.Series | None:
        """None without a log, and for a case that came from another one."""
        place = self._found[self._case.value - 1]
        case = self._table.iloc[place]
        if self._hands is None or not 0 <= case.get("hand_id", -1) < len(self._hands):
            return None
        row, cards = self._hands.iloc[case["hand_id"]], {case[f"{rank}_card"] for rank in ("high", "middle", "low")}
        return row if set(row["mao_cards" if case["is_mao"] else "pe_cards"].split()) == cards else None

    def _draw(self, _: object = None) -> None:
        if not len(self._found):
            self._picture.value = "No decision passes these filters."
            return
        number = self._case.value
        if (row := self._logged_hand()) is None:
            picture = view_html(self._views[self._found[number - 1]], ("the player", "the opponent"))
        else:
            picture = Hand.from_log(row).rewound(self._step.value).drawn()
        self._picture.value = styled(
            f"<p>Case {number:,} of {len(self._found):,}.</p>{picture}{self._page(number - 1)}"
        )

    def _page(self, place: int) -> str:
        first = place - place % _PAGE
        page = self._table.iloc[self._found[first : first + _PAGE]].filter(_LISTED).round(2)
        page = page.assign(**{name: list(map(_short, page[name])) for name in ("match", "seat") if name in page})
        if "deception" in page and "succeeded" in page:  # only a deception succeeds or fails
            page["succeeded"] = page["succeeded"].astype(object).where(page["deception"].notna())
        page = page.replace({"seat": {"mao": "mão", "pe": "pé"}})
        numbers = [f"{'▶ ' if first + i == place else ''}{first + i + 1}" for i in range(len(page))]
        return page.astype(object).fillna("").set_axis(numbers).to_html()


def _short(name: object) -> str:
    """A long id by its two ends, which are where such ids differ."""
    text = "" if pd.isna(name) else str(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[:6]}…{text[-6:]}"
