"""What the interactive screens share. They only react to clicks, so they never block the kernel."""

from collections.abc import Callable, Iterable
from html import escape
from typing import NamedTuple

import ipywidgets as widgets


class Choice(NamedTuple):
    label: str
    act: Callable[[], object]
    highlighted: bool = False


class Screen(widgets.VBox):
    """A picture, a row of buttons, and details below them."""

    def __init__(self) -> None:
        self._picture, self._problem, self._details = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._buttons = widgets.HBox(layout={"flex_flow": "row wrap"})
        super().__init__([self._picture, self._buttons, self._problem, self._details])

    def _show(self, picture: str, choices: Iterable[Choice], details: str = "") -> None:
        stale, self._buttons.children = self._buttons.children, [self._button(choice) for choice in choices]
        self._picture.value, self._details.value = as_typed(picture), as_typed(details)
        for button in stale:
            button.close()

    def _button(self, choice: Choice) -> widgets.Button:
        button = widgets.Button(
            description=choice.label, button_style="primary" * choice.highlighted, layout={"width": "auto"}
        )

        def clicked(_: widgets.Button) -> None:
            if button not in self._buttons.children:  # the second half of a double click
                return
            self._problem.value = ""
            try:
                choice.act()
            except Exception as error:  # a callback's error would otherwise vanish into JupyterLab's log
                self._problem.value = as_typed(f'<b style="color:#d55e00">{escape(str(error))}</b>')

        button.on_click(clicked)
        return button


def as_typed(html: str) -> str:
    """JupyterLab's table styles apply, and MathJax leaves dollar signs in names alone."""
    style = "line-height:1.4;contain:inline-size"  # a wide table scrolls, instead of widening the text around it
    return f'<div class="jp-RenderedHTMLCommon mathjax_ignore tex2jax_ignore" style="{style}">{html}</div>'


def pseudonym(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"a pseudonym is a piece of text, not {name!r}")
    return name.strip()
