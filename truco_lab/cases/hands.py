"""The hand log as a table: checking it, and turning it into the engine's states and back."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from truco_lab._util.checks import require_version
from truco_lab._util.compiled import compiled, widen
from truco_lab.cases.identity import id_text, ids_in, with_distinct_matches
from truco_lab.cases.spelling import (
    COLUMNS,
    REQUIRED,
    SPELLINGS,
    column_key,
    in_our_words,
    lookalikes,
    unread_columns,
    whole_number,
)
from truco_lab.game import engine
from truco_lab.game.cards import (
    LOGGED_CARDS,
    NAMES,
    NO_CARD,
    UNSEEN,
    card_names,
    parse_cards,
    parse_holding,
    require_distinct,
)
from truco_lab.game.engine import MAX_ACTIONS, NOBODY, SEATS, STANDARD, Rules, require_rules
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ACTION_NUMBERS, ACTION_WORDS
from truco_lab.game.tables import hand_places
from truco_lab.game.unseen import NO_FIT, deal_stand_ins
from truco_lab.game.views import UNKNOWN

logger = logging.getLogger("truco_lab")
FORMAT_VERSION = 4
ABSENT_DATA = "data.learning and data.reviews are None without the authors' files; load_data(download=True) gets them"
_SHEET_ERROR = r"#[A-ZÀ-Ú¡¿][A-ZÀ-Ú/0]*[!?]|#{3,}|Err:[0-9]+"  # such as #DIV/0! and #¡VALOR!
SOURCES = ("human", "agent", "expert", "simulated")
_TRUTHS = dict.fromkeys(("true", "yes", "1", "1.0", "verdadeiro", "verdadero", "sim"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "0", "0.0", "falso", "não", ""), False)
_CARD_WORDS = pa.array([*NAMES, UNSEEN])
_ACTION_WORDS = pa.array([ACTION_WORDS.get(action) for action in range(max(ACTION_WORDS) + 1)])


@dataclass(frozen=True)
class Log:
    """A checked hand log: its clean table, each hand's final state, and the rules.

    `cards` are the deals as logged. Where they have NO_CARD, the state holds a stand-in.
    """

    hands: pd.DataFrame
    states: np.ndarray
    rules: Rules
    cards: np.ndarray

    def seat_in(self, column: str) -> np.ndarray:
        """The seat that a column names in each hand, or NOBODY."""
        if column not in self.hands:
            return np.full(len(self.hands), NOBODY)
        return pd.Index(SEATS, object).get_indexer(self.hands[column].astype(object))


def table_of(states: np.ndarray, rules: Rules, **known: object) -> pd.DataFrame:
    """The hand log of finished states, with any further columns."""
    cards = states["cards"][:, :, ::-1]
    return _ordered(pd.DataFrame(_columns(cards, states) | {"rules": str(rules)} | known))


def hand_log(
    matches: np.ndarray, finals: np.ndarray, names: tuple[str, ...], rules: Rules, log_id: str
) -> pd.DataFrame:
    """The hand log of the matches at some `Tables`."""
    match, hand, mao = hand_places(matches)
    players = pd.array(names, "str")
    seats = {
        "mao_player": players.take(mao),
        "pe_player": players.take(1 - mao),
        "mao_source": "agent",
        "pe_source": "agent",
    }
    return table_of(finals, rules, log_id=log_id, match=match, pair=match // 2, hand=hand, **seats)


def _columns(cards: np.ndarray, states: np.ndarray) -> dict[str, Any]:
    columns = {"actions": _sentences(states["actions"], states["length"], _ACTION_WORDS)}
    for seat, name in enumerate(SEATS):
        columns[f"{name}_cards"] = _sentences(cards[:, seat] % len(_CARD_WORDS), np.full(len(cards), 3), _CARD_WORDS)
        columns[f"{name}_score"] = states["score"][:, seat].astype(int)
        columns[f"{name}_points"] = (states["envido_points"][:, seat] + states["truco_points"][:, seat]).astype(int)
    return columns


def _sentences(numbers: np.ndarray, lengths: np.ndarray, words: pa.Array) -> Any:
    used = numbers[np.arange(numbers.shape[1]) < lengths[:, None]]
    lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), words.take(used))
    return pc.binary_join(lists, " ").to_pandas().array


def _ordered(hands: pd.DataFrame) -> pd.DataFrame:
    return hands[[name for name in COLUMNS if name in hands] + [name for name in hands if name not in COLUMNS]]


def check_log(hands: pd.DataFrame, rules: Rules | None = None, origin: object = "hands") -> Log:
    """Replay every hand, and check its key. Errors name `origin`, the row's index label, the column and the cause."""
    log = check_hands(hands, rules, origin)
    return replace(log, hands=with_distinct_matches(log.hands, hands.index, origin))


def check_hands(hands: pd.DataFrame, rules: Rules | None, origin: object, is_lenient: bool = False) -> Log:
    """`check_log` without the keys. If it `is_lenient`, any ids and any further columns will do."""
    if hands is None:
        raise TypeError(f"a hand log is a DataFrame, not None. {ABSENT_DATA}")
    if not isinstance(hands, pd.DataFrame):
        found = f"{type(hands).__module__}.{type(hands).__name__}".removeprefix("builtins.")
        raise TypeError(f"a hand log is a pandas DataFrame, not {found}; use read_hands, or a table's to_pandas")
    require_rules(rules or STANDARD)
    hands = with_index_as_columns(hands)
    table = _Table(hands, origin)
    if origin == "hands":  # a file's are among the notes of its import
        for sentence in unread_columns(hands.columns):
            logger.warning("hands: %s", sentence)
    if not is_lenient:
        table.refuse_lookalikes()
    rules = table.rules(rules)
    cards = table.cards()
    actions = table.words("actions", ACTION_NUMBERS, MAX_ACTIONS)
    states = engine.new_states(cards, table.scores(rules), rules)
    table.deal_unseen(states, cards, actions)
    if (row := _play_all(states, actions)) >= 0:
        table.explain_actions(row, states["cards"][row], states["score"][row], rules)
    columns = _columns(cards, states)
    table.check_points(columns)
    if not is_lenient and "match" in table.cells:
        table.check_ids(columns)
    clean = table.cells.assign(**columns, **table.descriptions(), rules=str(rules))
    clean = _ordered(clean.drop(columns="format_version", errors="ignore").reset_index(drop=True))
    mixed = [name for name in clean if clean[name].dtype == object and infer_dtype(clean[name]).startswith("mixed")]
    return Log(clean.astype(dict.fromkeys(mixed, "string")), states, rules, cards)


def with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A named level of the index is a column too, as `match` is after `set_index` or `groupby`."""
    levels = {str(name): table.index.get_level_values(name) for name in table.index.names if name and name not in table}
    return table.assign(**levels).rename_axis([None] * table.index.nlevels)


@compiled
def _play_all(states: np.ndarray, actions: np.ndarray) -> int:
    """The first hand that is illegal or unfinished, or -1."""
    for row, state in enumerate(states):
        for action in actions[row]:
            if action != _PADDING and not engine.follow(state, max(widen(action), 0)):
                return row
        if state.to_act != NOBODY:
            return row
    return -1


_PADDING, _UNREADABLE = -2, -3


class _Table:
    """The columns of a table that should be a hand log, each read on demand."""

    def __init__(self, hands: pd.DataFrame, origin: object) -> None:
        self.cells = hands.rename(columns=lambda name: SPELLINGS.get(column_key(name), str(name).strip()))
        self.origin = origin
        if repeated := self.cells.columns[self.cells.columns.duplicated()].tolist():
            raise ValueError(f"{origin}: the column {repeated[0]} appears twice")
        scores = ("mao_score", "pe_score") if {"mao_score", "pe_score"} & set(self.cells) else ()
        if missing := [name for name in REQUIRED + scores if name not in self.cells]:
            raise ValueError(f"{origin}: missing the column{'s' if len(missing) > 1 else ''} {', '.join(missing)}")
        if "format_version" in self.cells:
            versions = self.read("format_version", lambda cell: _number(cell) if cell else 1)
            require_version(origin, max(versions, default=1), FORMAT_VERSION)

    def fail(self, row: int | np.integer, column: str, cause: object) -> NoReturn:
        raise ValueError(f"{self.origin}, row {self.cells.index[row]}, column {column}: {cause}") from None

    def refuse_lookalikes(self) -> None:
        for absent, names in lookalikes(self.cells).items():
            wanted = "the columns mao_score and pe_score" if absent == "mao_score" else f"the column {absent}"
            raise ValueError(
                f"{self.origin}: it lacks {wanted}, and has {' and '.join(map(str, names))}, which is not read; "
                f"rename that, or add {wanted}"
            )

    def check_ids(self, computed: Mapping[str, np.ndarray]) -> None:
        """An empty id stands for a hand by itself, which cannot go on from a hand of a match."""
        for column in self.cells.columns.intersection(["log_id", "match"]):
            is_error = self.text(column).str.fullmatch(_SHEET_ERROR)
            if is_error.any():
                row = is_error.argmax()
                self.fail(row, column, f"{self.text(column).iloc[row]} is a spreadsheet's error, not an id")
        scores = np.column_stack([computed[f"{seat}_score"] for seat in SEATS])
        closing = scores + np.column_stack([computed[f"{seat}_points"] for seat in SEATS])
        numbers = pd.to_numeric(self.cells.reindex(columns=["hand"])["hand"], errors="coerce").to_numpy(float)
        goes_on = (scores[1:] == closing[:-1, ::-1]).all(axis=1) | (np.diff(numbers) == 1)
        is_empty = (self.text("match") == "").to_numpy(bool)
        is_one_log = np.diff(pd.factorize(ids_in(self.cells, "log_id"))[0]) == 0
        is_cut = goes_on & is_one_log & (is_empty[1:] != is_empty[:-1])
        if is_cut.any():
            row = is_cut.argmax()
            cause = "empty, though the hand beside it is of the same match; write the id in every row, not merged"
            self.fail(row + is_empty[row + 1], "match", cause)

    def text(self, column: str) -> pd.Series:
        return self.cells[column].astype("string").fillna("").str.strip()

    def read(self, column: str, parse: Callable[[str], Any]) -> np.ndarray:
        """Parse each distinct cell once."""
        rows, cells = pd.factorize(self.text(column))
        values = np.empty(len(cells), object)
        for i, cell in enumerate(cells):
            try:
                values[i] = parse(cell)
            except ValueError as error:
                self.fail(int(np.argmax(rows == i)), column, error)
        return values[rows]

    def words(self, column: str, numbers: Mapping[str, int], most: int) -> np.ndarray:
        """The numbers of each row's first `most` words."""
        text = self.text(column)
        padded = _numbered(text, numbers, most)
        if len(rows := np.flatnonzero((padded == _UNREADABLE).any(axis=1))):
            padded[rows] = _numbered(text.iloc[rows].map(in_our_words), numbers, most)
        return padded

    def cards(self) -> np.ndarray:
        words = np.stack([self.words(f"{seat}_cards", LOGGED_CARDS, 4) for seat in SEATS], axis=1)
        cards = words[:, :, :3]
        ordered = np.sort(cards.reshape(-1, 6))
        is_repeated = ((np.diff(ordered) == 0) & (ordered[:, 1:] != NO_CARD)).any(axis=1)
        is_wrong = (ordered[:, 0] < NO_CARD) | is_repeated | (words[:, :, 3] != _PADDING).any(axis=1)
        if is_wrong.any():
            row = is_wrong.argmax()
            if not (words[row] >= 0).any():
                self.fail(row, "mao_cards", "no card in this row; if it holds totals, units or a note, delete it")
            dealt: list[int] = []
            for column in ("mao_cards", "pe_cards"):
                try:
                    dealt += parse_holding(in_our_words(self.text(column).iloc[row]), unseen=True)
                    require_distinct(dealt)
                except ValueError as error:
                    self.fail(row, column, error)
            self.fail(row, "mao_cards or pe_cards", "not three cards")
        return cards

    def deal_unseen(self, states: np.ndarray, cards: np.ndarray, actions: np.ndarray) -> None:
        unseen = (cards == NO_CARD).any(axis=2)
        if not unseen.any():
            return
        values = np.full(len(cards), UNKNOWN)
        if "unseen_envido" in self.cells:
            values[:] = self.read("unseen_envido", lambda cell: _number(cell) if cell else UNKNOWN)
        for row, seat in np.argwhere(unseen):
            if unseen[row].all():
                self.fail(row, "pe_cards", f"only one player's cards may be unseen ({UNSEEN})")
            if not deal_stand_ins(states[row], cards[row], values[row], actions[row][actions[row] != _PADDING]):
                for place in np.flatnonzero(actions[row] == _UNREADABLE) + 1:
                    self.fail(row, "actions", _not_an_action(place, self.text("actions").iloc[row]))
                self.fail(row, f"{SEATS[seat]}_cards", NO_FIT)

    def scores(self, rules: Rules) -> np.ndarray:
        def score(cell: str) -> int:
            if not 0 <= (value := _number(cell)) < rules.target:
                raise ValueError(f"a hand starts with a score from 0 to {rules.target - 1}, not {value}")
            return value

        if "mao_score" not in self.cells:
            return np.zeros((len(self.cells), 2))
        return np.column_stack([self.read(f"{seat}_score", score) for seat in SEATS])

    def rules(self, wanted: Rules | None) -> Rules:
        if "rules" not in self.cells or self.cells.empty:
            return wanted or STANDARD
        stated = self.read("rules", lambda cell: Rules.parse(cell) if cell else None)
        rules = wanted or next(filter(None, stated), STANDARD)
        for row in np.flatnonzero(~self.text("rules").duplicated()):
            if stated[row] not in (None, rules):
                self.fail(row, "rules", f"made under other rules ({stated[row]}) than {rules}")
        return rules

    def explain_actions(self, row: int, cards: np.ndarray, score: np.ndarray, rules: Rules) -> NoReturn:
        hand = Hand(card_names(cards[0]), card_names(cards[1]), score, rules)
        single = _Table(self.cells.iloc[[row]], self.origin)
        typed = single.text("actions").iloc[0]
        for place, action in enumerate(single.words("actions", ACTION_NUMBERS, MAX_ACTIONS)[0], 1):
            if action == _UNREADABLE and typed:
                legal = ", ".join(hand.legal_actions) or "none, since the hand is over"
                self.fail(row, "actions", f"{_not_an_action(place, typed)}; legal there: {legal}")
            try:
                hand = hand.play(ACTION_WORDS[action]) if action >= 0 else hand
            except ValueError as error:
                self.fail(row, "actions", f"at action {place}, {error}")
        self.fail(row, "actions", f"the hand is unfinished: {hand.to_act} may play {', '.join(hand.legal_actions)}")

    def check_points(self, computed: Mapping[str, np.ndarray]) -> None:
        for column in [f"{seat}_points" for seat in SEATS if f"{seat}_points" in self.cells]:
            stated = self.read(column, lambda cell: _number(cell) if cell else None)
            is_wrong = pd.notna(stated) & (stated != computed[column])
            if is_wrong.any():
                row = is_wrong.argmax()
                self.fail(row, column, f"says {stated[row]} points, but the actions give {computed[column][row]}")

    def descriptions(self) -> dict[str, Any]:
        """The optional columns that are present, tidied."""
        choices: dict[str, Mapping[str, Any]] = {
            "mao_source": {word: word for word in SOURCES} | {"": None},
            "pe_source": {word: word for word in SOURCES} | {"": None},
            **dict.fromkeys(("open_envido", "open_order", "taught_seat"), {word: word for word in SEATS} | {"": None}),
            "uncertain": _TRUTHS,
        }
        columns = {}
        for name in choices.keys() & set(self.cells):
            values = self.read(name, lambda cell, words=choices[name]: _one_of(cell, words))  # type: ignore[misc]
            columns[name] = values.astype(bool) if name == "uncertain" else pd.Series(values).infer_objects().array
        for name in {"match", "pair"} & set(self.cells):
            ids = id_text(self.cells[name])
            ids = ids.mask(ids.str.fullmatch(_SHEET_ERROR))
            if ids.notna().any() and ids.dropna().str.fullmatch("0|[1-9][0-9]{0,17}").all():
                ids = ids.astype("Int64" if ids.hasnans else int)
            columns[name] = ids.array
        for name in {"log_id", "mao_player", "pe_player"} & set(self.cells):
            columns[name] = id_text(self.cells[name]).array
        if "guessed_cards" in self.cells:
            columns["guessed_cards"] = pd.array(
                self.read("guessed_cards", lambda cell: card_names(parse_cards(cell)) or None), "str"
            )
        for name in {"hand", "unseen_envido"} & set(self.cells):
            if not pd.api.types.is_integer_dtype(self.cells[name]):
                numbers = pd.array(self.read(name, lambda cell: _number(cell) if cell else None), "Int64")
                columns[name] = numbers if numbers.isna().any() else numbers.to_numpy(int)
        return columns


def _numbered(cells: pd.Series, numbers: Mapping[str, int], most: int) -> np.ndarray:
    text = pc.utf8_lower(pa.array(cells, pa.large_string()))
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, "[,;]", " "))
    lists = pc.list_slice(pc.utf8_split_whitespace(pc.replace_substring_regex(text, r"\s*:\s*", ":")), 0, most)
    known = pc.index_in(pc.list_flatten(lists), pa.array(list(numbers), pa.large_string())).fill_null(-1)
    padded = np.full((len(text), most), _PADDING, np.int8)
    is_used = np.arange(most) < np.asarray(pc.list_value_length(lists))[:, None]
    padded[is_used] = np.array([*numbers.values(), _UNREADABLE], np.int8)[np.asarray(known)]
    return padded


def _not_an_action(place: int | np.integer, typed: str) -> str:
    return f"word {place} of {typed[:200]!r} is not an action"


def _number(cell: str) -> int:
    if (number := whole_number(cell)) is None:
        raise ValueError(f"{cell[:40]!r} is not a whole number" if cell else "empty, but needs a whole number")
    return number


def _one_of(cell: str, words: Mapping[str, Any]) -> Any:
    if cell.lower() not in words:
        raise ValueError(f"{cell[:40]!r} is none of {', '.join(filter(None, words))}")
    return words[cell.lower()]
