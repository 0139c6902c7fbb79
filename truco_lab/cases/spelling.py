"""Headers that name a column of the hand log in another way, or nearly."""

from collections.abc import Iterable
from difflib import get_close_matches

from truco_lab.game.engine import SEATS
from truco_lab.io.spreadsheet import column_key

REQUIRED = ("mao_cards", "pe_cards", "actions")
COLUMNS = (
    *("match", "pair", "hand", "mao_player", "pe_player", "mao_source", "pe_source"),
    *("mao_cards", "pe_cards", "mao_score", "pe_score", "actions", "mao_points", "pe_points"),
    *("unseen_envido", "uncertain", "guessed_cards", "open_envido", "open_order", "taught_seat"),
    *("rules", "format_version"),
)
SPELLINGS = {column_key(name): name for name in COLUMNS}
SPELLINGS |= {column_key(f"{field}_{seat}"): f"{seat}_{field}" for seat in SEATS for field in ("score", "points")}
_SEAT_FIELDS = {"card": "cards", "score": "score", "point": "points", "player": "player", "source": "source"}
MEANT = {
    **{
        key: f"{seat}_{field}"
        for seat in SEATS
        for word, field in _SEAT_FIELDS.items()
        for key in (seat + word, f"{seat}{word}s", word + seat, f"{word}s{seat}")
    },
    **{f"{seat}{word}": f"{seat}_player" for seat in SEATS for word in ("name", "playerid", "playername")},
    **{f"{name}{word}": name for name in ("match", "pair", "hand") for word in ("no", "nr", "num", "number")},
    **{key: name for name in ("match", "pair") for key in (f"{name}id", f"id{name}")},
    "action": "actions",
}


def _absent(names: Iterable[object]) -> set[str]:
    return set(COLUMNS) - {SPELLINGS.get(column_key(name)) for name in names}


def meant_names(names: Iterable[str]) -> dict[str, str]:
    """For the headers that can only mean a column which is absent. A file that we wrote means what it says."""
    absent, meant = _absent(names), {}
    for name in names if "format_version" in absent else ():
        if (key := column_key(name)) not in SPELLINGS and MEANT.get(key) in absent:
            meant[name] = MEANT[key]
            absent.remove(meant[name])
    return meant


def near_misses(names: Iterable[object]) -> list[str]:
    """A sentence for each other header that resembles an absent column."""
    absent = {column_key(name): name for name in _absent(names)}
    sentences = []
    for name in (name for name in names if column_key(name) not in SPELLINGS):
        alike = [absent[key] for key in get_close_matches(column_key(name), absent, 1, 0.79)]
        if (
            column := MEANT[column_key(name)]
            if MEANT.get(column_key(name)) in absent.values()
            else next(iter(alike), "")
        ):
            sentences.append(f"the column {name!r} is not read; if it means {column}, call it that")
    return sentences
