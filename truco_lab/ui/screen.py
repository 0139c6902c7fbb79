"""What the interactive screens share. They only react to clicks, so they never block the kernel."""

from collections.abc import Callable, Iterable
from functools import partial
from html import escape
from pathlib import Path
from typing import NamedTuple

import ipywidgets as widgets
import numpy as np
from anywidget import AnyWidget

from truco_lab._util.checks import as_typed
from truco_lab.game.cards import NAMES
from truco_lab.game.questions import ANSWER_WORDS, answers_in
from truco_lab.ui.stakes import spoken

KEYS = {
    **{"pass": "p", "accept": "a", "refuse": "n", "envido": "e", "real_envido": "r", "falta_envido": "f"},
    **{"truco": "t", "retruco": "t", "vale4": "t", "flor": "l", "contra_flor": "c", "resto": "o"},
    **{"show": "s", "hide": "h", "deck": "d", "face_down": "x"},
}
PROMPTS = {
    "envido_call": "Open envido?",
    "envido_reply": "Your reply to the envido?",
    "truco_call": "Call the next level of truco?",
    "truco_reply": "Your reply to the truco?",
    "card": "Which card?",
    "showdown": "Show your envido value?",
    "flor_reply": "Your reply to the flor?",
}
_STYLE = """
.truco-screen:focus { outline: 1px dotted var(--jp-border-color1); outline-offset: -1px }
.truco-screen [data-card] { cursor: pointer }
.truco-screen[data-quiet] :is(button, [data-card]) { pointer-events: none }
.truco-screen[data-quiet] { user-select: none }
.truco-screen[data-quiet] button { opacity: 0.6 }
.truco-screen button::after { margin-left: 6px; font: 11px monospace; opacity: 0.7 }
""" + "".join(
    f'.truco-key-{key}::after {{ content: "[{key}]" / "" }}'
    for key in dict.fromkeys((*KEYS.values(), *"123456u", "enter"))
)


class _Controls(AnyWidget):
    _esm = Path(__file__).with_name("controls.js").read_text("utf-8")
    _css = _STYLE


class Choice(NamedTuple):
    label: str
    act: Callable[[], object]
    highlighted: bool = False
    key: str = ""
    card: str = ""
    """Clicking this card in the picture chooses it too."""


def going_on(label: str, act: Callable[[], object]) -> Choice:
    return Choice(label, act, highlighted=True, key="enter")


def answer_choices(view: np.void, answer: Callable[[str], object]) -> dict[str, Choice]:
    """By word, the legal answers to a view. The keys 1 to 3 play the cards as they lie, from the left."""
    words = [ANSWER_WORDS[number] for number in answers_in(int(view["legal"]))]
    held = [word for word in ("high", "middle", "low") if word in words]
    choices: dict[str, Choice] = {}
    for word in [word for word in words if word not in held] + held:
        if word in held:
            card = NAMES[view[f"{word}_card"]]
            choices[word] = Choice(f"play {card}", partial(answer, word), key=str(held.index(word) + 1), card=card)
        else:
            label = "lowest card face down" if word == "face_down" else spoken(word)
            choices[word] = Choice(label, partial(answer, word), key=KEYS[word])
    return choices


class Screen(widgets.VBox):
    """A picture, a row of buttons, and details below them. After an error it offers to `_open` its files again."""

    def __init__(self) -> None:
        self._picture = widgets.HTML()
        self._problem = widgets.HTML()
        self._details = widgets.HTML()
        self._buttons = widgets.HBox(layout={"flex_flow": "row wrap"}).add_class("truco-choices")
        self._aside = widgets.HBox()
        self._looks = {"layout": widgets.Layout(width="auto"), "style": widgets.ButtonStyle()}
        super().__init__([self._picture, self._buttons, self._problem, self._aside, self._details, _Controls()])
        self.add_class("truco-screen")

    def _open(self) -> None:
        """Show where the saved work stands."""
        raise NotImplementedError

    def _show(
        self, picture: str, choices: Iterable[Choice], details: str = "", take_back: Callable[[], object] | None = None
    ) -> None:
        stale = (*self._buttons.children, *self._aside.children)
        self._picture.value = styled(picture)
        self._details.value = styled(details)
        self._buttons.children = [self._button(choice) for choice in choices]
        self._aside.children = (
            [self._button(Choice("Take back my last answer", take_back, key="u"))] if take_back else []
        )
        for button in stale:
            button.close()

    def _button(self, choice: Choice) -> widgets.Button:
        button = widgets.Button(description=choice.label, button_style="primary" * choice.highlighted, **self._looks)
        for kind, name in (("key", choice.key), ("card", choice.card)):
            if name:
                button.add_class(f"truco-{kind}-{name}")

        def clicked(_: widgets.Button) -> None:
            if button not in (*self._buttons.children, *self._aside.children):  # clicked again before it was replaced
                return
            self._problem.value = ""
            try:
                choice.act()
            except (Exception, KeyboardInterrupt) as error:  # a callback's error would vanish into JupyterLab's log
                self._recover(error)

        button.on_click(clicked)
        return button

    def _recover(self, error: BaseException) -> None:
        self._show("<p>Something went wrong. All that was saved is kept.</p>", [going_on("Try again", self._open)])
        self._problem.value = styled(f'<b style="color:#d55e00">{escape(str(error) or repr(error))}</b>')


def styled(html: str) -> str:
    """JupyterLab's table styles apply."""
    style = "line-height:1.4;contain:inline-size"  # a wide table scrolls, instead of widening the text around it
    return as_typed(f'<div class="jp-RenderedHTMLCommon" style="{style}">{html}</div>')
