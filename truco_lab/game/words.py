"""Views and decisions as a DataFrame of readable values, and back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import look_up
from truco_lab.game.cards import CODES, NAMES, NO_CARD
from truco_lab.game.engine import LADDER, SECOND_ENVIDO
from truco_lab.game.questions import (
    ANSWER_WORDS,
    QUESTION_WORDS,
    SCENARIOS,
    VARIANTS,
    Answer,
    answers_in,
    is_about_tricks,
    word_of,
)
from truco_lab.game.views import COUNTED_VIEW, KIND_WORDS, UNKNOWN, VIEW, Side, views_for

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


def readable(records: np.ndarray) -> pd.DataFrame:
    """Views or decisions, with words for their coded fields."""
    names = records.dtype.names or ()
    ordered = [name for name in _FIRST if name in names] + [name for name in names if name not in _FIRST]
    return pd.DataFrame({name: words_for(name, records[name]) for name in ordered}, copy=False)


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


def encoded(frame: pd.DataFrame, origin: object, dtype: np.dtype) -> np.ndarray:
    """The inverse of `readable`. Errors name `origin`, the row's label and the column."""
    records = np.zeros(len(frame), dtype)
    names = dtype.names or ()
    if "best_two" not in frame:  # only tables made under that rule need it
        frame = frame.assign(best_two=False)
    if missing := [name for name in names if name not in frame]:
        raise ValueError(f"{origin}: missing the columns {', '.join(missing)}, which replay(hands) and base.cases have")
    for name in names:
        numbers = numbers_for(name, frame[name]).to_numpy(float, na_value=np.nan)
        with np.errstate(invalid="ignore"):
            records[name] = numbers
        is_whole = np.isfinite(numbers) if dtype[name].kind == "f" else records[name] == numbers
        if not is_whole.all():
            refuse_rows(frame, ~is_whole, origin, name, f"must be {_accepted(name, dtype[name])}, but is")
    for name, is_wrong, cause in _impossible(records):
        refuse_rows(frame, is_wrong, origin, name, cause)
    return records


def _accepted(field: str, dtype: np.dtype) -> str:
    if field in _WORDS or field == "legal":
        return f"{'one' if field in _WORDS else 'some'} of {', '.join(_WORDS.get(field, _WORDS['answer'])[0].values())}"
    if dtype.kind == "i" and field not in _FLAGS:
        least, most = _RANGES.get(field, (np.iinfo(dtype).min, np.iinfo(dtype).max))
        return f"a whole number from {least} to {most}, and so not fractional"
    return "a number" if dtype.kind == "f" else "true or false"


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
        raise ValueError(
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


def as_batch(positions: Any, counters: bool = False) -> np.ndarray:
    """From views, one view, a table of decisions or cases, one of its rows, a `Hand`, a `Match` or a consultation."""
    if type(positions) is np.ndarray and positions.dtype is VIEW and positions.ndim == 1 and not counters:
        return np.ascontiguousarray(positions)
    if isinstance(positions, np.ndarray | np.void) and set(VIEW.names or ()) <= set(positions.dtype.names or ()):
        return views_for(np.atleast_1d(positions), counters)
    if (table := as_table(positions)) is not None:
        return encoded(table, "the table of decisions", COUNTED_VIEW if counters else VIEW)
    for holder in ("views", "view"):
        if isinstance(views := getattr(positions, holder, None), np.ndarray):
            return views_for(views, counters)
    raise TypeError(
        "positions are a batch of views, a view, a pandas table of decisions or one of its rows, a Hand, a Match "
        f"or a consultation, not {type(positions).__name__}"
    )


def as_table(positions: Any) -> pd.DataFrame | None:
    if isinstance(positions, pd.DataFrame):
        return positions
    if isinstance(positions, pd.Series):
        return pd.DataFrame([positions.to_dict()], [positions.name or 0])
    row = positions._asdict() if hasattr(positions, "_asdict") else positions
    return pd.DataFrame([row], [row.get("Index", 0)]) if isinstance(row, Mapping) else None


def allows(views: Any, answer: Any) -> np.ndarray:
    """For each of the `views` or decisions, whether `answer` (one for all, or one each; or its word) is legal."""
    if (answers := np.asarray(answer)).dtype.kind in "UO":
        numbers = dict(zip(ANSWER_WORDS, Answer, strict=True))
        answers = np.array([look_up("answer", word_of(word), numbers) for word in answers.ravel()])
    legal = (views if isinstance(views, np.ndarray | np.void) else as_batch(views))["legal"]
    return (legal >> answers.astype(np.int32) & 1).astype(bool)
