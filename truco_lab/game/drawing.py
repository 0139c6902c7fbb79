"""Cards as SVG, and a hand as HTML."""

from collections.abc import Iterable
from html import escape

import numpy as np

from truco_lab.game import engine
from truco_lab.game.cards import NAMES, NO_CARD
from truco_lab.game.engine import MAO, NOBODY, PE, TIE
from truco_lab.game.questions import ACTION_WORDS, PLAY_DOWN
from truco_lab.game.unseen import NO_DOUBTS, Doubts

_SEAT_WORDS = ("mão", "pé")
_SUIT_NAMES = {"e": "espadas", "b": "bastos", "o": "ouros", "c": "copas"}
_COLOURS = {"e": "#0072b2", "b": "#007a58", "o": "#b97d00", "c": "#c8401a"}
_EMBLEMS = {
    "e": '<path d="M0-21 4-14 3 8h7v4H2v6a3 3 0 1 1-4 0v-6h-8V8h7l-1-22z"/>',
    "b": '<path d="M-2 21-4 2l-5-4 1-3 4 2-2-11c0-10 14-10 13 0l-1 7 4-2 1 3-6 5-2 22z"/>',
    "o": '<circle r="15"/><circle r="11" fill="none" stroke="#fffdf5" stroke-width="1.5"/>'
    '<path d="M0-8 2-2 8 0 2 2 0 8-2 2-8 0-2-2z" fill="#fffdf5"/>',
    "c": '<path d="M-13-16h26c0 12-4 17-11 19v9l8 4v2h-20v-2l8-4V3c-7-2-11-7-11-19z"/>'
    '<path d="M-12-10h24" stroke="#fffdf5" stroke-width="1.5"/>',
}
_GUESS_MARK = (
    '<rect x="2" y="2" width="50" height="76" rx="5" fill="none" stroke="#a3007d" stroke-width="3" '
    'stroke-dasharray="5 4"/><circle cx="41" cy="14" r="8" fill="#a3007d"/><text x="41" y="19" text-anchor="middle" '
    'font-family="sans-serif" font-weight="bold" font-size="13" fill="#fff">?</text>'
)


def card_svg(card: int, faded: bool = False, guessed: bool = False) -> str:
    """A card's face, or its back for NO_CARD. A `guessed` one has a broken edge and a question mark."""
    if card == NO_CARD:
        title = "a hidden card"
        face = '<rect x="6" y="6" width="42" height="68" rx="3" fill="#52688f"/>'
        face += '<path d="M27 18 40 40 27 62 14 40z" fill="none" stroke="#fffdf5" stroke-width="2"/>'
    else:
        rank, suit = NAMES[card][:-1], NAMES[card][-1]
        title = f"{rank} de {_SUIT_NAMES[suit]}"
        face = (
            f'<g fill="{_COLOURS[suit]}" font-family="sans-serif" font-weight="bold" font-size="14">'
            f'<text x="5" y="16">{rank}</text><text x="49" y="75" text-anchor="end" font-size="10">{NAMES[card]}</text>'
            f'<g transform="translate(27 41)">{_EMBLEMS[suit]}</g></g>'
        )
    if guessed:
        title, face = f"{title} (a guess)", face + _GUESS_MARK
    return (
        f'<svg width="54" height="80" viewBox="0 0 54 80" role="img" style="margin:2px;vertical-align:middle;'
        f'opacity:{0.5 if faded else 1}"><title>{title}</title>'
        f'<rect x="1" y="1" width="52" height="78" rx="6" fill="#fffdf5" stroke="#777"/>{face}</svg>'
    )


def cards_html(cards: Iterable[int]) -> str:
    return "".join(card_svg(card) for card in cards)


def table_html(
    states: np.ndarray, visible: Iterable[int] = (MAO, PE), names: Iterable[str] = ("", ""), doubts: Doubts = NO_DOUBTS
) -> str:
    """The one hand in `states`. Only the `visible` seats show their unplayed and face-down cards."""
    s, visible = states[0], tuple(visible)
    titles = [f"{escape(name)} ({seat})" if name else seat for name, seat in zip(names, _SEAT_WORDS, strict=True)]
    header = "".join(_cell(text) for text in ("", "in hand", "trick 1", "trick 2", "trick 3"))
    rows = "".join(f"<tr>{_seat_cells(s, seat, titles[seat], seat in visible, doubts)}</tr>" for seat in (MAO, PE))
    status = "The hand is over." if s["to_act"] == NOBODY else f"{titles[s['to_act']]} to act."
    return (
        f'<div style="line-height:1.4"><table style="border-collapse:collapse;margin:0;table-layout:auto">'
        f"<tr>{header}</tr>{rows}</table>"
        f'<p style="margin:6px 0">{_story(states, visible, titles)}<b>{status}</b></p>{_doubts_html(doubts)}</div>'
    )


def _doubts_html(doubts: Doubts) -> str:
    notes = []
    if doubts.stand_ins:
        notes.append("Cards drawn from the back were never seen, so they are unknown.")
    if doubts.open_order != NOBODY:
        notes.append(f"The order of the {_SEAT_WORDS[doubts.open_order]}'s cards is uncertain.")
    if doubts.guessed:
        notes.append("A card marked ? is a guess: its suit or its trick is uncertain.")
    elif doubts.uncertain:
        notes.append("This hand is uncertain: at least one of its cards is a guess.")
    return f'<p style="margin:6px 0"><i>{" ".join(notes)}</i></p>' if notes else ""


def _cell(content: str) -> str:
    return f'<td style="text-align:center;padding:2px 8px;white-space:nowrap">{content}</td>'


def _seat_cells(s: np.void, seat: int, title: str, is_visible: bool, doubts: Doubts) -> str:
    cards, ranks = [NO_CARD if card in doubts.stand_ins else card for card in s["cards"][seat]], s["ranks"][seat]
    points = s["envido_points"][seat] + s["truco_points"][seat]
    about = f"<b>{title}</b><br>score {s['score'][seat]}" + (f" + {points}" if points else "")
    if is_visible or s["announced"][seat]:
        about += f"<br>envido {'unknown' if doubts.open_envido == seat else s['envido'][seat]}"
    held = [cards[rank - 1] if is_visible else NO_CARD for rank in (3, 2, 1) if rank not in ranks]
    held.sort(key=lambda card: card == NO_CARD)  # an unseen card has no rank
    cells = [about, "".join(card_svg(card, guessed=card in doubts.guessed) for card in held)]
    for rank, code, winner in zip(ranks, s["shown"][seat], s["winners"], strict=True):
        card = cards[rank - 1] if code else NO_CARD
        cells.append(card_svg(card, winner not in (seat, TIE, NOBODY), card in doubts.guessed) if rank else "")
    return "".join(map(_cell, cells))


def _story(states: np.ndarray, visible: tuple[int, ...], titles: list[str]) -> str:
    s = states.copy()[0]
    actions = s["actions"][: s["length"]].tolist()
    engine.restart(s)
    story = ""
    for action in actions:
        is_secret = action >= PLAY_DOWN and s["to_act"] not in visible
        story += f"{titles[s['to_act']]}: <i>{'a card face down' if is_secret else ACTION_WORDS[action]}</i> &middot; "
        engine.follow(s, action)
    return story
