"""From a hand log to a table of decisions: who made each, and what of it is known."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cases.decisions import seats_of
from truco_lab.cases.hands import Log, check_log
from truco_lab.cases.identity import deal_text, ids_in, numbers_of, places_in
from truco_lab.cases.keys import with_keys
from truco_lab.game.cards import NO_CARD
from truco_lab.game.engine import SEATS, STANDARD, Rules
from truco_lab.game.questions import is_about_tricks
from truco_lab.game.views import COUNTERS, UNKNOWN
from truco_lab.game.words import readable, refuse_rows, words_for


def replay(hands: pd.DataFrame, labelling: Labelling = PAPER) -> pd.DataFrame:
    """Replay a hand log, to get its decisions.

    Parameters
    ----------
    hands : DataFrame
        A hand log.
    labelling : Labelling
        Says which decisions are deceptive.

    Returns
    -------
    DataFrame
        A row for every decision, passes included: what the player knew, his answer, its outcome and its labels.

    Examples
    --------
    >>> hands = pd.DataFrame([{"mao_cards": "3c 4c 12o", "pe_cards": "1e 5b 6b", "actions": "truco refuse"}])
    >>> replay(hands)[["seat", "question", "answer"]]
      seat     question  answer
    0  mao  envido_call    pass
    1  mao   truco_call   truco
    2   pe  envido_call    pass
    3   pe  truco_reply  refuse
    """
    log = check_log(hands)
    decisions, counters = log_decisions(log, labelling)
    counted = pd.DataFrame(counters, columns=COUNTERS)
    table = pd.concat([origins(log.hands, decisions), readable(decisions), counted], axis="columns")
    return with_rules(table, log.rules)


def log_decisions(log: Log, labelling: Labelling) -> tuple[np.ndarray, np.ndarray]:
    """The labelled decisions and their counters, without anything that rests on a card which nobody saw."""
    decisions = labelling.decisions(log.states)
    changes = labelling.counter_changes(log.states, decisions)
    unseen = (log.cards == NO_CARD).any(axis=2)
    changes[unseen] *= np.char.endswith(COUNTERS, "detected")  # the other counters need his real cards
    counters = _counters_before(log.hands, match_ids(log.hands), changes, decisions)
    rows = decisions["hand_id"]
    own = seats_of(decisions)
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
    """Who made each decision, and where."""
    rows = decisions["hand_id"]
    seats = seats_of(decisions)
    columns = {"match": match_ids(hands).take(rows)}
    if "log_id" in hands:
        columns["log_id"] = pd.Categorical(hands["log_id"]).take(rows)
    columns |= {name: hands[name].array.take(rows) for name in ("pair", "hand") if name in hands}
    for name in ("player", "source"):
        both = hands.reindex(columns=[f"{seat}_{name}" for seat in SEATS]).astype("string").fillna("unknown")
        columns[name] = pd.Categorical(pd.concat([both[seat] for seat in both])).take(seats * len(hands) + rows)
    columns["seat"] = pd.Categorical.from_codes(seats, SEATS)
    if "uncertain" in hands:
        columns["uncertain"] = hands["uncertain"].to_numpy()[rows]
    return with_keys(pd.DataFrame(columns), decisions)


def match_ids(hands: pd.DataFrame) -> Any:
    """A hand without an id is a match of its own, which is named after its deal."""
    if "match" in hands and pd.api.types.is_integer_dtype(hands["match"]) and hands["match"].notna().all():
        return hands["match"].to_numpy()
    ids = ids_in(hands, "match")
    deals = hash_pandas_object(deal_text(hands[ids.isna()]), index=False)
    names = pd.Series([f"deal-{deal >> 16:012x}" for deal in deals], deals.index, "str")
    copies = names.groupby(names).cumcount() + 1
    names = names.where(copies == 1, "log" + copies.astype("str") + "-" + names)
    return pd.Categorical(ids.fillna(names))


def review_table(
    decisions: np.ndarray, proposals: np.ndarray, matches: np.ndarray, expert: str, rules: Rules
) -> pd.DataFrame:
    """Reviewed decisions, with what was proposed for each."""
    table = readable(decisions)
    place = table.columns.get_loc("answer")
    table.insert(place + 1, "changed", proposals != decisions["answer"])
    table.insert(place, "proposal", words_for("answer", proposals))
    table.insert(0, "match", matches)
    return with_keys(table.assign(expert=expert, rules=str(rules)), decisions)


def _counters_before(hands: pd.DataFrame, matches: Any, changes: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Each decider's counters from the earlier hands of his match."""
    match = pd.factorize(matches)[0]
    places = pd.Series(places_in(hands, match))
    second_is_mao = _second_is_mao(hands, match, places)
    changes = np.where(second_is_mao[:, None, None], changes[:, ::-1], changes)
    order = np.argsort(places, kind="stable")
    by_player = pd.DataFrame(changes.reshape(len(hands), 2 * len(COUNTERS))).iloc[order]
    before = by_player.groupby(match[order]).cumsum() - by_player
    before = before.sort_index().to_numpy(np.int16).reshape(changes.shape)
    return before[decisions["hand_id"], seats_of(decisions) ^ second_is_mao[decisions["hand_id"]]]


def _second_is_mao(hands: pd.DataFrame, match: np.ndarray, places: pd.Series) -> np.ndarray:
    """Which of a match's two players is mão: by name if every hand names the two, else since the mão alternates."""
    mao, pe = (ids_in(hands, f"{seat}_player") for seat in SEATS)
    both_names = pd.Series(numbers_of(mao.where(mao < pe, pe), pe.where(mao < pe, mao)))
    has_two_names = mao.notna() & pe.notna() & (mao != pe) & (both_names.groupby(match).transform("nunique") == 1)
    is_named = has_two_names.groupby(match).transform("all")
    has_numbers = hands.reindex(columns=["hand"])["hand"].notna().groupby(match).transform("all")
    numbers = np.where(has_numbers, places, places.groupby(match).rank())
    return np.where(is_named, mao > pe, numbers % 2 == 1)


def with_rules(decisions: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    return decisions.assign(rules=pd.Categorical.from_codes(np.zeros(len(decisions), int), [str(rules)]))


def rules_in(decisions: pd.DataFrame, origin: object) -> Rules:
    """What a table's column `rules` says. A merge with the hand log renames it rules_x."""
    column = "rules_x" if "rules" not in decisions and "rules_x" in decisions else "rules"
    if column not in decisions:
        raise ValueError(f"{origin}: missing the column rules; add it, as in table.assign(rules=str(tl.Rules()))")
    cells = decisions[column].astype("category")
    codes = cells.cat.codes.to_numpy()
    refuse_rows(decisions, (codes < 0) | (codes != codes[:1]), origin, column, "differs from the first row's:")
    stated = cells.iloc[:1].tolist() or cells.cat.categories.tolist()  # an empty selection keeps its categories
    return Rules.parse(str(stated[0])) if stated else STANDARD
