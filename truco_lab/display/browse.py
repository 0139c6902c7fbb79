"""The case browser."""

import ipywidgets as widgets
import numpy as np
import pandas as pd

from truco_lab.display.screen import as_typed
from truco_lab.game.hand import Hand
from truco_lab.records.frames import replay
from truco_lab.records.hands import check_log

_FILTERS = ("question", "answer", "deception", "source")
_SHOWN = ["seat", "question", "p", "answer", "deception", "succeeded", "won", "points"]
_ANY = "any"


class CaseBrowser(widgets.VBox):
    """Filter the decisions of a hand log, pick one, and step through its hand."""

    def __init__(self, hands: pd.DataFrame) -> None:
        self._hands = check_log(hands).hands
        self._decisions = replay(self._hands)
        self._filters = {
            name: widgets.Dropdown(description=name, options=[_ANY, *sorted(self._decisions[name].dropna().unique())])
            for name in _FILTERS
        }
        self._p = widgets.FloatRangeSlider(
            value=(0, 1), min=0, max=1, step=0.05, description="p", continuous_update=False
        )
        self._case = widgets.BoundedIntText(value=1, min=1, max=1, description="case")
        self._step, self._picture = widgets.IntSlider(description="actions"), widgets.HTML()
        controls = [*self._filters.values(), self._p]
        wrapped = {"flex_flow": "row wrap"}
        super().__init__(
            [widgets.HBox(controls, layout=wrapped), widgets.HBox([self._case, self._step]), self._picture]
        )
        for control in controls:
            control.observe(self._filter, "value")
        self._case.observe(self._pick, "value")
        self._step.observe(self._draw, "value")
        self._filter()

    def _filter(self, _: object = None) -> None:
        passes = self._decisions["p"].between(*self._p.value)
        for name, control in self._filters.items():
            if control.value != _ANY:
                passes &= self._decisions[name] == control.value
        self._found = self._decisions[passes]
        self._case.value, self._case.max = 1, max(len(self._found), 1)
        self._pick()

    def _pick(self, _: object = None) -> None:
        if len(self._found):
            case = self._found.iloc[self._case.value - 1]
            self._step.max = len(self._hands["actions"].iloc[case["hand_id"]].split())
            self._step.value = case["step"]
        self._draw()

    def _draw(self, _: object = None) -> None:
        if self._found.empty:
            self._picture.value = "No decision passes these filters."
            return
        hand_id, step = self._found["hand_id"].iloc[self._case.value - 1], self._step.value
        row = self._hands.iloc[hand_id]
        hand = Hand.from_log(row).rewound(step)
        names = [str(name) if pd.notna(name := row.get(f"{seat}_player")) else "" for seat in ("mao", "pe")]
        own = self._decisions.iloc[slice(*np.searchsorted(self._decisions["hand_id"], [hand_id, hand_id + 1]))]
        asked = own.loc[own["step"] == step, _SHOWN].round(2)
        self._picture.value = as_typed(
            f"<p>Case {self._case.value:,} of {len(self._found):,}, in hand {hand_id:,} of the log.</p>"
            f"{hand.drawn(names)}{asked.to_html(index=False, na_rep='') if len(asked) else ''}"
        )
