"""From the authors' table to a hand log. Rows are judged by their content, never by their ids."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.game.engine import STATE
from truco_lab.game.rules import STANDARD
from truco_lab.records.authors.row import (
    ENVIDO_CALLS,
    PLACES,
    PLAYERS,
    TRICKS,
    TRUCO_CALLS,
    Fit,
    Recorder,
    Row,
    Unusable,
)
from truco_lab.records.hands import table_of
from truco_lab.support.files import FileError
from truco_lab.support.spreadsheet import column_key, whole_number

KEPT = "kept"
MIRROR = "merged: the same hand as another row, seats swapped or not"
COLUMNS = (
    *("idPartida", "jogadorMao", "roboCartaVirada", "humanoCartaVirada"),
    *(f"{kind}{place}{name}" for kind in ("carta", "naipeCarta") for name in PLAYERS.values() for place in PLACES),
    *(f"{trick}Carta{name}" for name in PLAYERS.values() for trick in TRICKS),
    *(f"naipe{trick.title()}Carta{name}" for name in PLAYERS.values() for trick in TRICKS),
    *(*ENVIDO_CALLS, "quemNegouEnvido", "quemGanhouEnvido", "tentosEnvido", "quemEscondeuPontosEnvido"),
    *("quemFlor", "quemFlorFlor", "quemContraFlor"),
    *(f"{kind}{call}" for call in TRUCO_CALLS for kind in ("quem", "quando")),
    *("quemNegouTruco", "quemBaralho", "quemGanhouTruco", "tentosTruco"),
    *(f"tentos{when}{name}" for when in ("Anteriores", "Posteriores") for name in PLAYERS.values()),
)
_AGENT_MATCH = "aprendizagem automatica"
_NULLS = ("", "null", "\\n", "nan", "na", "n/a", "none", "<na>")
_SUITS = {"espadas": "e", "bastos": "b", "paus": "b", "ouro": "o", "ouros": "o", "copas": "c"}


def recover_hands(cells: pd.DataFrame, origin: object) -> tuple[pd.DataFrame, list[str]]:
    """The distinct usable hands, and each row's fate."""
    rows = _rows(cells, origin)
    fates = [MIRROR] * len(rows)
    matches = defaultdict(list)
    for i, row in enumerate(rows):
        if column_key(row["idPartida"]) == column_key(_AGENT_MATCH):
            fates[i] = "set aside: played by agents, without the opponent's deal or the order of play"
        elif row["jogadorMao"] not in PLAYERS:
            fates[i] = "set aside: nobody is mão"
        else:
            matches[row["idPartida"]].append(i)
    kept = {}
    for match in matches.values():
        first_of: dict[tuple[int, ...], Row] = {}
        recovered = set()
        for i, fit in zip(match, _trusted_fits([rows[i] for i in match]), strict=True):
            original = first_of.setdefault(rows[i].codes(), rows[i])
            if original.codes() in recovered:
                continue
            if isinstance(fit, Unusable):
                fates[i] = f"set aside: {fit}"
            else:
                fates[i], kept[i] = KEPT, (original, fit)
                recovered.add(original.codes())
    return _log([kept[i] for i in sorted(kept)]), fates


def _trusted_fits(match: list[Row]) -> list[Fit | Unusable]:
    """Bets that slipped from another hand may fit by chance, so a copy of a match counts only if half of it fits."""
    deals = pd.Series([row.codes() for row in match])
    mirrors_start = next(iter(np.flatnonzero(deals.duplicated())), len(match))
    fits: list[Fit | Unusable] = []
    for copy in (match[:mirrors_start], match[mirrors_start:]):
        found = [row.fit() for row in copy]
        if 2 * sum(isinstance(fit, Fit) for fit in found) < len(copy):
            chance = Unusable("fits by chance, in a match that mostly does not replay")
            found = [chance if isinstance(fit, Fit) else fit for fit in found]
        fits += found
    return fits


def _rows(cells: pd.DataFrame, origin: object) -> list[Row]:
    found = {column_key(name): place for place, name in enumerate(cells)}
    if missing := [name for name in COLUMNS if column_key(name) not in found]:
        raise FileError(f"{origin}: this copy of the authors' table lacks the columns {', '.join(missing)}")
    columns = {name: _values(cells.iloc[:, found[column_key(name)]], name, origin) for name in COLUMNS}
    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    # 0 marks the old recorder, unless an export wrote it for NULL. Only the old one copies this suit hand after hand.
    has_nulls, copied = None in columns["quemContraFlor"], defaultdict(list)
    for record in records:
        is_copy = record["quemContraFlor"] == 1 or record["naipeCartaBaixaHumano"] == record["naipeCartaAltaHumano"]
        copied[record["idPartida"]].append(is_copy)
    old_matches = {match for match, copies in copied.items() if all(copies) and (has_nulls or len(copies) > 1)}

    def recorder(record: dict[str, Any]) -> Recorder:
        if record["quemContraFlor"] == 1:
            return Recorder.OLD_MIRROR
        return Recorder.OLD if record["quemContraFlor"] == 0 and record["idPartida"] in old_matches else Recorder.NEW

    return [Row(record, recorder(record)) for record in records]


def _values(cells: pd.Series, name: str, origin: object) -> list[Any]:
    def value(cell: str) -> Any:
        if name == "idPartida":
            return cell
        is_suit, word = name.startswith("naipe"), cell.lower()
        if word in _NULLS or (is_suit and word == "0"):
            return "" if is_suit else None if name == "quemContraFlor" else 0
        if (parsed := _SUITS.get(word) if is_suit else whole_number(word)) is None:
            row, wanted = text.index[text == cell][0], "a suit" if is_suit else "a whole number"
            raise FileError(f"{origin}, row {row}, column {name}: {cell[:40]!r} is not {wanted}")
        return parsed

    text = cells.astype("string").fillna("").str.strip()
    values = {cell: value(cell) for cell in text.unique()}
    return [values[cell] for cell in text.tolist()]


def _log(kept: list[tuple[Row, Fit]]) -> pd.DataFrame:
    rows, fits = [row for row, _ in kept], [fit for _, fit in kept]
    matches = [row["idPartida"] for row in rows]
    for i, row in enumerate(rows):
        if row.starts_rematch:
            closing = row.scores("Posteriores")[::-1]
            goes_on = i + 1 < len(rows) and rows[i + 1].scores("Anteriores") == closing
            matches[i] = matches[i + 1] if goes_on else f"{matches[i]}-rematch"
    match = pd.Series(matches, dtype="str")
    return table_of(
        np.frombuffer(b"".join(fit.hand.state().tobytes() for fit in fits), STATE),
        STANDARD,
        match=match,
        hand=match.groupby(match).cumcount(),
        mao_player=[f"{name}-{row.players[0]}" for name, row in zip(matches, rows, strict=True)],
        pe_player=[f"{name}-{row.players[1]}" for name, row in zip(matches, rows, strict=True)],
        mao_source="human",
        pe_source="human",
        uncertain=[fit.uncertain for fit in fits],
        open_envido=[fit.open_envido for fit in fits],
    )
