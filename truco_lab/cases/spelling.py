"""How people write a hand log: its headers and numbers, and the words of the table in Portuguese and Spanish."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from truco_lab.game.engine import SEATS


def column_key(name: object) -> str:
    """A column's name without case, accents, spaces or punctuation."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", str(name)).lower())


def whole_number(cell: object) -> int | None:
    """3 for `3`, `3.0`, `3,0` or `3E+00`; None for anything else."""
    found = re.fullmatch(r"'?([+-]?[0-9]{1,18})(?:[.,]0{0,20})?(?:[eE]\+?00?)?", str(cell).strip())
    return int(found[1]) if found else None


REQUIRED = ("mao_cards", "pe_cards", "actions")
COLUMNS = (
    *("log_id", "match", "pair", "hand", "mao_player", "pe_player", "mao_source", "pe_source"),
    *("mao_cards", "pe_cards", "mao_score", "pe_score", "actions", "mao_points", "pe_points"),
    *("unseen_envido", "uncertain", "guessed_cards", "open_envido", "open_order", "taught_seat", "agent_id"),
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


def meant_names(names: Iterable[str]) -> dict[str, str]:
    """For the headers that can only mean a column which is absent. A file that we wrote means what it says."""
    absent = set(COLUMNS) - {SPELLINGS.get(column_key(name)) for name in names}
    meant = {}
    for name in names if "format_version" in absent else ():
        if (key := column_key(name)) not in SPELLINGS and MEANT.get(key) in absent:
            meant[name] = MEANT[key]
            absent.remove(meant[name])
    return meant


def unread_columns(names: Iterable[object]) -> list[str]:
    """A sentence for each header that names no column of a hand log. It may be a misspelling of one."""
    return [f"the column {name!r} is kept, but not read" for name in names if column_key(name) not in SPELLINGS]


_SIGNS = {  # of a header that may be meant for a column which has a default
    "mao_score": "score|placar|marcador|tanteador|puntaje|puntuacion|pontuacao|ponto|punto|tento|tanto|pts",
    "match": "match|partid|game|jogo|juego",
    "rules": "rule|regra|regla|target",
}


def lookalikes(cells: pd.DataFrame) -> dict[str, list[str]]:
    """For each absent column whose default would change the results, the unread ones that may have been meant."""
    unread = [name for name in cells if name not in COLUMNS]
    found = {name: [other for other in unread if re.search(signs, column_key(other))] for name, signs in _SIGNS.items()}
    texts = {name: cells[name].dropna().astype(str) for name in unread if not re.match("column_|Unnamed", str(name))}
    # Under any header, two columns of small numbers may be the scores, and so may one of cells like 20-3.
    numbers = [name for name, text in texts.items() if len(text) and text.str.fullmatch(r"\d\d?([.,]0)?").all()]
    both = [name for name, text in texts.items() if len(text) and text.str.fullmatch(r"\d\d? ?[-x:a] ?\d\d?").all()]
    found["mao_score"] = found["mao_score"] or both or numbers * (len(numbers) > 1)
    return {name: others for name, others in found.items() if others and name not in cells}


_RANKS = {"as": "1", "sota": "10", "cavalo": "11", "caballo": "11", "rei": "12", "rey": "12"}
_SUITS = {"espada": "e", "basto": "b", "pau": "b", "ouro": "o", "oro": "o", "copa": "c"}
_CARD = re.compile(rf"\b([0-9]{{1,2}}|{'|'.join(_RANKS)}) (?:de )?({'|'.join(_SUITS)})s?\b")
_PHRASES = {  # a phrase comes before any that it contains
    "refuse": "nao quero|no quiero|nao aceito|no acepto|corro|correu|fujo",
    "retruco": "(?:qui?ero )?re ?truco",
    "vale4": "(?:qui?ero )?vale ?(?:quatro|cuatro|4)",
    "accept": "quero|quiero|aceito|acepto",
    "resto": "contra ?flor (?:e o|e|al|y el|ao) resto",
    "contra_flor": "contra ?flor",
    "real_envido": "real [ei]nvido",
    "falta_envido": "falta [ei]nvido",
    "envido": "invido",
    "deck": "(?:(?:me voy|me vou|vou|voy|ir|irse) )?(?:(?:ao|al|pro|para o) )?(?:baralho|mazo)",
    "hide": "son buenas|sao boas|sao bons",
    "show": "son mejores|sao melhores",
}
_PATTERNS = {word: re.compile(rf"\b(?:{phrases})\b") for word, phrases in _PHRASES.items()}


def in_our_words(text: str) -> str:
    """
    >>> in_our_words("7 de espadas, ¡Truco! Não quero")
    '7e truco refuse'
    """
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", text.lower()) if unicodedata.category(c) not in ("Mn", "Cf")
    )
    plain = " ".join(re.sub(r"[-_,;.!¡¿]|(?<=[a-z]{2})\?", " ", plain).split())
    plain = _CARD.sub(lambda card: _RANKS.get(card[1], card[1]) + _SUITS[card[2]], plain)
    for word, pattern in _PATTERNS.items():
        plain = pattern.sub(word, plain)
    return plain
