"""Decisions as a DataFrame of readable values, and back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.cases.counting import counter_changes, counters_in_log
from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cases.hands import Log, check_log
from truco_lab.cases.replay import DECISION, seats_of
from truco_lab.game.cards import CODES, NAMES, NO_CARD
from truco_lab.game.counters import COUNTERS, KIND_WORDS
from truco_lab.game.engine import LADDER, SEATS, SECOND_ENVIDO
from truco_lab.game.questions import (
    ANSWER_WORDS,
    QUESTION_WORDS,
    SCENARIOS,
    VARIANTS,
    Answer,
    answers_in,
    is_about_tricks,
)
from truco_lab.game.rules import Rules
from truco_lab.game.views import UNKNOWN, Side
from truco_lab.io.files import FileError

_SIDES = {side.value: side.name.lower() for side in Side if side}
_KINDS = dict(enumerate(KIND_WORDS[1:], 1))
# The words for each coded field, and the number that stands for nothing
_WORDS: dict[str, tuple[Mapping[int, str], int | None]] = {
    "question": (dict(enumerate(QUESTION_WORDS)), None),
    "scenario": (SCENARIOS, None),
    "answer": (dict(enumerate(ANSWER_WORDS)), None),
    "reply": (dict(enumerate(ANSWER_WORDS[1:], 1)), Answer.PASS),
    "envido_calls": (
        {
            n: " ".join(word for call, word in LADDER.items() if n & call)
            for n in range(1, 16)
            if n & 3 != SECOND_ENVIDO
        },
        0,
    ),
    **dict.fromkeys(("opportunity", "deception"), (_KINDS, 0)),
    **dict.fromkeys(("winner_1", "winner_2", "truco_caller", "envido_caller"), (_SIDES, 0)),
    **dict.fromkeys(("rank_1", "rank_2", "rank_3"), ({1: "low", 2: "middle", 3: "high"}, 0)),
    **dict.fromkeys(("high_card", "middle_card", "low_card"), (dict(enumerate(NAMES)), None)),
    **dict.fromkeys(("opponent_card_1", "opponent_card_2", "opponent_card_3"), (dict(enumerate(NAMES)), NO_CARD)),
}
_RANGES = {
    **dict.fromkeys(("target", "score", "opponent_score"), (0, 100)),
    **{f"{side}_{trick}": (0, 52) for side in ("own", "opponent") for trick in (1, 2, 3)},
    **{"table": (0, 5), "truco_level": (0, 3), "envido": (0, 38), "opponent_envido": (UNKNOWN, 38)},
}
_FLAGS = ("is_mao", "on_turn", "falta_by_leader", "best_two")
_FIRST = ("question", "scenario", "high_card", "middle_card", "low_card", "p", "answer", "won", "points", "deception")


def replay(hands: pd.DataFrame, labelling: Labelling = PAPER) -> pd.DataFrame:
    """A row for every decision in the log `hands`, passes included, with the match's counters.

    `labelling` says which decisions are deceptive.
    """
    log = check_log(hands)
    decisions, counters = log_decisions(log, labelling)
    counted = pd.DataFrame(counters, columns=COUNTERS)
    return pd.concat([origins(log.hands, decisions), readable(decisions), counted], axis="columns")


def log_decisions(log: Log, labelling: Labelling) -> tuple[np.ndarray, np.ndarray]:
    """The labelled decisions and their counters, without anything that rests on a card which nobody saw."""
    decisions = labelling.decisions(log.states)
    changes = counter_changes(decisions, log.states, labelling)
    unseen = (log.cards == NO_CARD).any(axis=2)
    changes[unseen] *= np.char.endswith(COUNTERS, "detected")  # his own would rest on the stand-ins
    counters = counters_in_log(log.hands, _matches(log.hands), changes, decisions)
    rows, own = decisions["hand_id"], seats_of(decisions)
    open_envido = log.seat_in("open_envido")[rows]
    is_given = log.hands.reindex(columns=["unseen_envido"])["unseen_envido"].notna().to_numpy()
    for name in ("true_opponent_high", "true_opponent_middle", "true_opponent_low"):
        decisions[name][unseen[rows, 1 - own]] = UNKNOWN
    decisions["true_opponent_envido"][(unseen[rows, 1 - own] & ~is_given[rows]) | (open_envido == 1 - own)] = UNKNOWN
    decisions["is_case"] &= is_about_tricks(decisions["question"]) | (open_envido != own)
    decisions["is_case"] &= log.seat_in("taught_seat")[rows] != 1 - own
    is_known = ~unseen[rows, own] if unseen.any() else slice(None)
    return decisions[is_known], counters[is_known]


def origins(hands: pd.DataFrame, decisions: np.ndarray) -> pd.DataFrame:
    """Who made each decision, and where. A hand without a match is a match of its own."""
    rows, seats = decisions["hand_id"], seats_of(decisions)
    columns = {"match": _matches(hands).take(rows)}
    columns |= {name: hands[name].array.take(rows) for name in ("pair", "hand") if name in hands}
    for name in ("player", "source"):
        both = hands.reindex(columns=[f"{seat}_{name}" for seat in SEATS]).astype("string").fillna("unknown")
        columns[name] = pd.Categorical(pd.concat([both[seat] for seat in both])).take(seats * len(hands) + rows)
    columns["seat"] = pd.Categorical.from_codes(seats, SEATS)
    if "uncertain" in hands:
        columns["uncertain"] = hands["uncertain"].to_numpy()[rows]
    return pd.DataFrame(columns)


def _matches(hands: pd.DataFrame) -> Any:
    if "match" not in hands:
        return np.arange(len(hands))
    if pd.api.types.is_integer_dtype(hands["match"]) and hands["match"].notna().all():
        return hands["match"].to_numpy()
    return pd.Categorical(hands["match"].astype("string").fillna("hand " + hands.index.to_series().astype("string")))


def readable(records: np.ndarray) -> pd.DataFrame:
    """Views or decisions, with words for their coded fields."""
    names = records.dtype.names or ()
    ordered = [name for name in _FIRST if name in names] + [name for name in names if name not in _FIRST]
    return pd.DataFrame({name: words_for(name, records[name]) for name in ordered}, copy=False)


def review_table(
    decisions: np.ndarray, proposals: np.ndarray, matches: np.ndarray, expert: str, rules: Rules
) -> pd.DataFrame:
    """Reviewed decisions, with what was proposed for each."""
    table = readable(decisions)
    place = table.columns.get_loc("answer")
    table.insert(place + 1, "changed", proposals != decisions["answer"])
    table.insert(place, "proposal", words_for("answer", proposals))
    table.insert(0, "match", matches)
    return table.assign(expert=expert, rules=str(rules))


def words_for(field: str, values: np.ndarray) -> Any:
    if field == "legal":
        codes, sets = pd.factorize(values, sort=True)
        return pd.Categorical.from_codes(codes, [" ".join(ANSWER_WORDS[a] for a in answers_in(s)) for s in sets])
    if field not in _WORDS:
        return values.astype(bool if field in _FLAGS else np.int32 if values.dtype.kind == "i" else values.dtype)
    words = _WORDS[field][0]
    codes = np.full(256, -1, np.int8)
    codes[list(words)] = np.arange(len(words))
    return pd.Categorical.from_codes(codes[values], list(words.values()))


def encoded(frame: pd.DataFrame, origin: object, dtype: np.dtype = DECISION) -> np.ndarray:
    """The inverse of `readable`. Errors name `origin`, the row's label and the column."""
    records, names = np.zeros(len(frame), dtype), dtype.names or ()
    if "best_two" not in frame:  # only tables made under that rule need it
        frame = frame.assign(best_two=False)
    if missing := [name for name in names if name not in frame]:
        raise FileError(f"{origin}: missing the columns {', '.join(missing)}")
    for name in names:
        numbers = numbers_for(name, frame[name]).to_numpy(float, na_value=np.nan)
        with np.errstate(invalid="ignore"):
            records[name] = numbers
        is_whole = np.isfinite(numbers) if dtype[name].kind == "f" else records[name] == numbers
        refuse_rows(frame, ~is_whole, origin, name, "cannot read")
    for name, is_wrong, cause in _impossible(records):
        refuse_rows(frame, is_wrong, origin, name, cause)
    return records


def _impossible(records: np.ndarray) -> Iterator[tuple[str, np.ndarray, str]]:
    """What compiled code relies on in a view: by column, the rows that break it and why."""
    for name, (least, most) in _RANGES.items():
        yield name, (records[name] < least) | (records[name] > most), f"must be from {least} to {most}, not"
    question, variant = np.divmod(records["scenario"], VARIANTS)
    is_other = (question != records["question"]) | (is_about_tricks(question) & (variant != records["table"]))
    yield "scenario", is_other, "does not go with the question and the cards on the table:"
    for place in ("high", "middle", "low"):
        yield place, records[place] != CODES[records[f"{place}_card"]], f"is not the code of {place}_card:"


def refuse_rows(frame: pd.DataFrame, is_wrong: np.ndarray, origin: object, column: str, cause: str) -> None:
    if is_wrong.any():
        row = is_wrong.argmax()
        raise FileError(
            f"{origin}, row {frame.index[row]}, column {column}: {cause} {frame[column].iloc[[row]].item()!r}"
        )


def numbers_for(field: str, cells: pd.Series) -> pd.Series:
    """The inverse of `words_for`, with NaN for a cell that it cannot have written."""
    if field != "legal" and field not in _WORDS:
        return pd.to_numeric(cells, errors="coerce")
    codes, found = pd.factorize(cells)
    if field == "legal":
        numbers = [sum(1 << a for a in Answer if ANSWER_WORDS[a] in str(text).split()) or None for text in found] + [
            None
        ]
    else:
        words, nothing = _WORDS[field]
        numbers = [*map({word: number for number, word in words.items()}.get, found), nothing]
    return pd.Series(np.array(numbers, float)[codes])
