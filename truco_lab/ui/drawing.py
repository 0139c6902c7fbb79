"""Cards as SVG, and a hand as HTML."""

from collections.abc import Iterable, Iterator
from html import escape

import numpy as np

from truco_lab._util.checks import as_typed
from truco_lab.game import engine
from truco_lab.game.cards import NAMES, NO_CARD
from truco_lab.game.engine import MAO, NOBODY, PE, TIE
from truco_lab.game.questions import ACTION_WORDS, PLAY_DOWN
from truco_lab.game.solver import opponent_played
from truco_lab.game.unseen import NO_DOUBTS, Doubts
from truco_lab.game.views import UNKNOWN, Side, views_of
from truco_lab.ui.stakes import bets, outcome, stakes

_SEAT_WORDS = ("mão", "pé")
SUIT_NAMES = {"e": "espadas", "b": "bastos", "o": "ouros", "c": "copas"}
_COLOURS = {"e": "#0072b2", "b": "#007a58", "o": "#b97d00", "c": "#c8401a"}
EMBLEMS = {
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


def card_svg(card: int, faded: bool = False, guessed: bool = False, held: bool = False) -> str:
    """A card's face, or its back for NO_CARD. A `guessed` one has a broken edge and a question mark.

    A screen lets a `held` one be clicked. Its only text is its name, which is all that an untrusted notebook shows.
    """
    if card == NO_CARD:
        title = "a hidden card"
        face = '<rect x="6" y="6" width="42" height="68" rx="3" fill="#52688f"/>'
        face += '<path d="M27 18 40 40 27 62 14 40z" fill="none" stroke="#fffdf5" stroke-width="2"/>'
    else:
        rank, suit = NAMES[card][:-1], NAMES[card][-1]
        title = f"{rank} de {SUIT_NAMES[suit]}"
        face = (
            f'<g fill="{_COLOURS[suit]}" font-family="sans-serif" font-weight="bold" font-size="14">'
            f'<text x="5" y="16">{NAMES[card]}</text>'
            f'<g transform="translate(27 41)">{EMBLEMS[suit]}</g></g>'
        )
    if guessed:
        title, face = f"{title} (a guess)", face + _GUESS_MARK
    name = f' data-card="{NAMES[card]}"' if held and card != NO_CARD else ""
    return (
        f'<span role="img" title="{title}"><svg width="54" height="80" viewBox="0 0 54 80"{name} '
        f'style="max-width:100%;height:auto;margin:0;vertical-align:middle;'
        f'opacity:{0.5 if faded else 1}">'
        f'<rect x="1" y="1" width="52" height="78" rx="6" fill="#fffdf5" stroke="#777"/>{face}</svg></span>'
    )


def cards_html(cards: Iterable[int]) -> str:
    return " ".join(card_svg(card) for card in cards)


def table_html(
    states: np.ndarray,
    visible: Iterable[int] = (MAO, PE),
    names: Iterable[str] = ("", ""),
    doubts: Doubts = NO_DOUBTS,
    bottom: int = PE,
) -> str:
    """The one hand in `states`. Only the `visible` seats show their unplayed and face-down cards."""
    s = states[0]
    visible = tuple(visible)
    called = [escape(name) or seat for name, seat in zip(names, _SEAT_WORDS, strict=True)]
    rows = [_seat_cells(s, seat, called[seat], seat in visible, doubts) for seat in (1 - bottom, bottom)]
    if s["to_act"] == NOBODY:
        status = f"<b>The hand is over. {outcome(s, called)}</b>"
    else:
        status = f"<b>To act: {called[s['to_act']]}.</b> {outcome(s, called)} {stakes(views_of(states)[0])}"
    return _grid(rows, _story(states, visible, called), status) + _doubts_html(doubts)


def view_html(v: np.void, names: tuple[str, str] = ("you", "the opponent")) -> str:
    """A position as the player to act sees it. A view keeps the bets that stand, but not when they were made."""
    dealt, won = [v[f"{place}_card"] for place in ("low", "middle", "high")], (v["winner_1"], v["winner_2"], 0)
    ranks = [v[f"rank_{trick}"] for trick in (1, 2, 3)]
    count = opponent_played(v)
    own = [card_svg(dealt[rank - 1], held=True) for rank in (3, 2, 1) if rank not in ranks]
    other = [card_svg(NO_CARD)] * (3 - count)
    own, other = [*own, "", "", ""][:3], [*other, "", "", ""][:3]
    for trick, rank in enumerate(ranks):
        card = dealt[rank - 1] if v[f"own_{trick + 1}"] else NO_CARD
        own.append(card_svg(card, won[trick] == Side.OPPONENT) if rank else "")
        other.append(card_svg(v[f"opponent_card_{trick + 1}"], won[trick] == Side.OWN) if trick < count else "")
    known = None if v["opponent_envido"] == UNKNOWN else v["opponent_envido"]
    rows = [
        [_about(names[1], v["is_mao"], v["opponent_score"], v["conceded"], known), *other],
        [_about(names[0], 1 - v["is_mao"], v["score"], v["gained"], v["envido"]), *own],
    ]
    return _grid(rows, bets(v, names), stakes(v))


def _grid(rows: list[list[str]], *lines: str) -> str:
    """The cards' columns shrink on a narrow page, and the cards with them."""
    header = (
        '<div></div><div style="grid-column:span 3">in hand</div><div>trick 1</div><div>trick 2</div><div>trick 3</div>'
    )
    cells = "".join(f"<div>{cell}</div>" for row in rows for cell in row)
    style = (
        "display:grid;grid-template-columns:minmax(76px,2.4fr) repeat(6,minmax(0,1fr));gap:4px;max-width:500px;"
        "align-items:center;text-align:center;overflow-wrap:anywhere"
    )
    below = "".join(f'<p style="margin:6px 0">{line}</p>' for line in lines if line)
    return as_typed(f'<div style="line-height:1.4"><div style="{style}">{header}{cells}</div>{below}</div>')


def _about(name: str, seat: int, score: int, points: int, envido: object) -> str:
    title = name if name == _SEAT_WORDS[seat] else f"{name} ({_SEAT_WORDS[seat]})"
    value = "" if envido is None else f"<br>envido {envido}"
    return f"<b>{title}</b><br>score {score}{f' + {points}' if points else ''}{value}"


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


def _seat_cells(s: np.void, seat: int, name: str, is_visible: bool, doubts: Doubts) -> list[str]:
    cards, ranks = [NO_CARD if card in doubts.stand_ins else card for card in s["cards"][seat]], s["ranks"][seat]
    envido = "unknown" if doubts.open_envido == seat else s["envido"][seat]
    points = s["envido_points"][seat] + s["truco_points"][seat]
    about = _about(name, seat, s["score"][seat], points, envido if is_visible or s["announced"][seat] else None)
    held = [cards[rank - 1] if is_visible else NO_CARD for rank in (3, 2, 1) if rank not in ranks]
    held.sort(key=lambda card: card == NO_CARD)  # an unseen card has no rank
    cells = [about, *(card_svg(card, guessed=card in doubts.guessed, held=True) for card in held), "", "", ""][:4]
    for rank, code, winner in zip(ranks, s["shown"][seat], s["winners"], strict=True):
        card = cards[rank - 1] if code else NO_CARD
        cells.append(card_svg(card, winner not in (seat, TIE, NOBODY), card in doubts.guessed) if rank else "")
    return cells


def _story(states: np.ndarray, visible: tuple[int, ...], titles: list[str]) -> str:
    story = []
    for seat, action in actions_by_seat(states):
        is_secret = action >= PLAY_DOWN and seat not in visible
        story.append(f"{titles[seat]}: <i>{'a card face down' if is_secret else ACTION_WORDS[action]}</i>")
    return " &middot; ".join(story)


def actions_by_seat(states: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each action of the one hand in `states`, after the seat that made it."""
    s = states.copy()[0]
    actions = s["actions"][: s["length"]].tolist()
    engine.restart(s)
    for action in actions:
        yield int(s["to_act"]), action
        engine.follow(s, action)
