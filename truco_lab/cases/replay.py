"""From a hand log to a table of decisions: who made each, and what of it is known."""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cases.decisions import seats_of
from truco_lab.cases.hands import Log, check_log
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
    counters = _counters_before(log.hands, _matches(log.hands), changes, decisions)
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
    return with_keys(pd.DataFrame(columns), decisions)


def _matches(hands: pd.DataFrame) -> Any:
    if "match" not in hands:
        return np.arange(len(hands))
    if pd.api.types.is_integer_dtype(hands["match"]) and hands["match"].notna().all():
        return hands["match"].to_numpy()
    return pd.Categorical(hands["match"].astype("string").fillna("hand " + hands.index.to_series().astype("string")))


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
    hands = hands.reindex(columns=["hand", "mao_player", "pe_player"])
    match = pd.Series(pd.factorize(matches)[0])
    number = hands["hand"].fillna(match.groupby(match).cumcount()).astype(int)
    mao, pe = (hands[f"{seat}_player"].astype("string").fillna("") for seat in SEATS)
    copy = number.groupby([match, number]).cumcount()  # pd.concat may have repeated a match
    # Which of the match's two players is mão: by name where names tell, else because the mão alternates.
    second_is_mao = np.where(mao != pe, mao > pe, number % 2 == 1).astype(bool)
    changes = np.where(second_is_mao[:, None, None], changes[:, ::-1], changes)
    by_player = pd.DataFrame(changes.reshape(len(hands), 2 * len(COUNTERS))).iloc[np.argsort(number, kind="stable")]
    before = (
        (by_player.groupby([match, copy]).cumsum() - by_player).sort_index().to_numpy(np.int16).reshape(changes.shape)
    )
    return before[decisions["hand_id"], seats_of(decisions) ^ second_is_mao[decisions["hand_id"]]]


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
