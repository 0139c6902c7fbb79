"""From the authors' table to a hand log. Rows are judged by their content; an id can only restore their order.

A row is set aside if no legal order fits its calls and cards, if it has two endings, if its points do not fit its
calls, or if it was dealt after the match was won. So is a row that probably fits by chance, because fewer than half of
the rows in its copy of the match are usable. The first hand of a rematch starts at 0-0, in the new match. A hand that
is recorded only from the second seat is inserted among the others, in the order of play.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cases.hands import table_of
from truco_lab.cases.spelling import column_key
from truco_lab.game.engine import SEATS, STANDARD, STATE
from truco_lab.io.authors.cells import Cells, Records, in_playing_order, match_numbers, read_records, scores
from truco_lab.io.authors.reviews import LoggedHand
from truco_lab.io.authors.row import PLAYERS, Fit, Recorder, Row, Unusable
from truco_lab.io.authors.taught import taught_fits, taught_matches

KEPT = "kept"
MIRROR = "merged: the same hand as another row, seats swapped or not"
_LEARNING_MATCH, _AGENT_MATCH = "aprendizadoativo", "aprendizagemautomatica"


class Recovered(NamedTuple):
    hands: pd.DataFrame
    """In playing order, each under the label of the row that gave it."""
    fates: pd.Series
    notes: list[str]
    taught_matches: pd.DataFrame


def recover_learning(cells: pd.DataFrame, origin: object, logged: Iterable[LoggedHand]) -> Recovered:
    """The LEARNING rows alone, with the help of the hands that the expert's log holds."""
    records, _ = read_records(cells, origin)
    places = [place for place, record in records.items() if _is_learning(record)]
    if not places:
        raise ValueError(f"{origin}: no row's idPartida is aprendizado_ativo, so this is not the ACTIVE base")
    return recover_hands(cells.iloc[places], origin, logged)


def _is_learning(record: Cells) -> bool:
    return column_key(record["idPartida"]) == _LEARNING_MATCH


def recover_hands(cells: pd.DataFrame, origin: object, logged: Iterable[LoggedHand] = ()) -> Recovered:
    """The distinct usable hands, the people's before the taught agent's, and each row's fate."""
    records, notes = read_records(cells, origin)
    fates = [MIRROR] * len(records)
    people, taught = {}, {}
    for place, record in records.items():
        if column_key(record["idPartida"]) == _AGENT_MATCH:
            fates[place] = "set aside: played by agents, without the opponent's deal or the order of play"
        elif record["jogadorMao"] not in PLAYERS:
            fates[place] = "set aside: nobody is mão"
        elif _is_learning(record):
            taught[place] = record
        else:
            people[place] = record
    people, taught = in_playing_order(people, origin), in_playing_order(taught, origin)
    fits = _peoples_fits(people) | taught_fits(taught, logged)
    for place, fit in fits.items():
        fates[place] = KEPT if isinstance(fit, Fit) else f"set aside: {fit}"
    kept = {cells.index[place]: fit for place, fit in fits.items() if isinstance(fit, Fit)}
    hands = _log(list(kept.values())).set_axis(list(kept))
    return Recovered(hands, pd.Series(fates, cells.index, "str"), notes, taught_matches(taught))


@dataclass
class _Dealt:
    """One hand of a match, from its first row. `players` are the mão and the pé, as the original rows number them."""

    row: Row
    players: tuple[int, ...]
    place: int = -1  # of the row that fits
    fit: Fit | None = None


def _peoples_fits(records: Records) -> dict[int, Fit | Unusable]:
    """The rows set aside, and in playing order the one that gives each hand. The rest repeat one of those."""
    matches: dict[object, dict[int, Row]] = defaultdict(dict)
    for place, row in _rows(records).items():
        matches[row["idPartida"]][place] = row
    fits: dict[int, Fit | Unusable] = {}
    usable = []
    for match in matches.values():
        originals, mirrors = _copies(list(match.values()))
        hands = _in_order(originals, mirrors)
        for (place, row), fit in zip(match.items(), _trusted_fits(originals) + _trusted_fits(mirrors), strict=True):
            if (hand := hands[row.codes()]).fit:
                continue
            if isinstance(fit, Unusable):
                fits[place] = fit
            else:
                hand.place, hand.fit = place, fit
        usable += [hand for hand in hands.values() if hand.fit]
    for hand, following in zip(usable, [*usable[1:], None], strict=False):
        fits[hand.place] = _named(hand, following.row if following else None)
    return fits


def _copies(match: list[Row]) -> tuple[list[Row], list[Row]]:
    """The original rows, then their mirrors: from the first repeated deal, or from the rows that lead up to it."""
    start = next(iter(np.flatnonzero(pd.Series([row.codes() for row in match]).duplicated())), len(match))
    while 1 < start < len(match) and _leads_to(match[start - 1], match[start]):
        start -= 1
    return match[:start], match[start:]


def _leads_to(row: Row, following: Row) -> bool:
    return not row.starts_rematch and scores(row.cells, "Posteriores") == scores(following.cells, "Anteriores")


def _in_order(originals: list[Row], mirrors: list[Row]) -> dict[tuple[int, ...], _Dealt]:
    """The distinct hands by their deal. One that only the mirrors hold follows the hand that it follows there."""
    hands = {row.codes(): _Dealt(row, row.players) for row in originals}
    swapped = any(row.players != hands[row.codes()].players for row in mirrors if row.codes() in hands)
    order = list(hands)
    cursor = 0
    for row in mirrors:
        if row.codes() not in hands:
            hands[row.codes()] = _Dealt(row, row.players[::-1] if swapped else row.players)
            order.insert(cursor, row.codes())
        cursor = order.index(row.codes()) + 1
    return {codes: hands[codes] for codes in order}


def _trusted_fits(copy: list[Row]) -> list[Fit | Unusable]:
    """Bets that slipped from another hand may fit by chance, so a copy of a match counts only if half of it fits."""
    found = [row.fit() for row in copy]
    if 2 * sum(isinstance(fit, Fit) for fit in found) >= len(copy):
        return found
    chance = Unusable("fits by chance, in a match that mostly does not replay")
    return [chance if isinstance(fit, Fit) else fit for fit in found]


def _named(hand: _Dealt, following: Row | None) -> Fit:
    """A rematch's first hand joins the match that goes on from it."""
    assert hand.fit
    match = hand.row["idPartida"]
    if hand.row.starts_rematch:
        if following and following.scores("Anteriores") == hand.row.scores("Posteriores")[::-1]:
            match = following["idPartida"]
        else:
            match = f"{match}-rematch"
    players = {f"{seat}_player": f"{match}-{player}" for seat, player in zip(SEATS, hand.players, strict=True)}
    return Fit(
        hand.fit.hand, hand.fit.columns | players | {"match": match, "mao_source": "human", "pe_source": "human"}
    )


def _rows(records: Records) -> dict[int, Row]:
    if not any(record["idPartida"] for record in records.values()):
        records = _with_match_ids(records)
    # 0 marks the old recorder, unless an export wrote it for NULL. Only the old one copies this suit hand after hand.
    has_nulls = any(record["quemContraFlor"] is None for record in records.values())
    copied = defaultdict(list)
    for record in records.values():
        is_copy = record["quemContraFlor"] == 1 or record["naipeCartaBaixaHumano"] == record["naipeCartaAltaHumano"]
        copied[record["idPartida"]].append(is_copy)
    old_matches = {match for match, copies in copied.items() if all(copies) and (has_nulls or len(copies) > 1)}

    def recorder(record: Cells) -> Recorder:
        if record["quemContraFlor"] == 1:
            return Recorder.OLD_MIRROR
        return Recorder.OLD if record["quemContraFlor"] == 0 and record["idPartida"] in old_matches else Recorder.NEW

    return {place: Row(record, recorder(record)) for place, record in records.items()}


def _with_match_ids(records: Records) -> Records:
    """The scores tell where a match starts, and a run of rows that repeats an earlier one's hand is its mirror."""
    rows = [Row(record, Recorder.NEW) for record in records.values()]
    numbers = np.add(match_numbers(list(records.values())), np.cumsum([row.starts_rematch for row in rows]))
    first_with: dict[tuple[object, ...], int] = {}
    original: dict[int, int] = {}
    for row, number in zip(rows, numbers.tolist(), strict=True):
        earlier = first_with.setdefault((row.codes(), row.scores("Anteriores")), number)
        original[number] = min(original.get(number, number), earlier)
    return {
        place: record | {"idPartida": f"match-{original[number]}"}
        for (place, record), number in zip(records.items(), numbers, strict=True)
    }


def _log(fits: list[Fit]) -> pd.DataFrame:
    hands = table_of(np.frombuffer(b"".join(fit.hand.state().tobytes() for fit in fits), STATE), STANDARD)
    known = pd.DataFrame([fit.columns for fit in fits])
    known = known.reindex(columns=list(dict.fromkeys([*known, "match", "guessed_cards", "open_envido"])))
    hands = hands.assign(**{name: known[name].fillna(hands[name]) if name in hands else known[name] for name in known})
    return hands.assign(hand=hands.groupby("match").cumcount(), uncertain=hands["guessed_cards"].notna())
