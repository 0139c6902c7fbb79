"""Merging hand logs, so that a hand that several of them hold is kept once."""

import numpy as np
import pandas as pd

from truco_lab.game.cards import CODES, NO_CARD
from truco_lab.game.questions import PLAY
from truco_lab.records.hands import Log
from truco_lab.records.match_ids import grown_matches, with_own_ids

_PLAY_COLUMNS = ("mao_cards", "pe_cards", "actions", "uncertain", "guessed_cards", "open_envido", "open_order")


class Merged:
    """`hands` grows with each log added. Of two copies of a hand, the one that guesses less gives the cards."""

    def __init__(self) -> None:
        self.hands = pd.DataFrame()
        self._by_identity: dict[tuple[bytes, int], int] = {}
        self._by_outline: dict[bytes, int] = {}

    def add(self, log: Log) -> np.ndarray:
        """Which of the log's hands were new."""
        identities, outlines = pd.Series(_identities(log), dtype=object), _outlines(log)
        guesses, earlier_guesses = _guesses(log.hands), _guesses(self.hands)
        twins = np.array([self._by_identity.get(key, -1) for key in identities], int)
        for row in np.flatnonzero(twins < 0):
            alike = self._by_outline.get(outlines[row], -1)
            if alike >= 0 and (guesses[row] or earlier_guesses[alike]):
                twins[row] = alike
        repeats = np.flatnonzero(twins >= 0)
        if len(surer := repeats[guesses[repeats] < earlier_guesses[twins[repeats]]]):
            self._correct(twins[surer], log.hands.iloc[surer])
        is_new = ~identities.duplicated().to_numpy() & (twins < 0)
        new = with_own_ids(log.hands[is_new], self.hands, grown_matches(log.hands, self.hands, twins))
        twins[is_new] = len(self.hands) + np.arange(len(new))
        for row in np.flatnonzero(twins >= 0):
            self._by_identity[identities[row]] = self._by_outline[outlines[row]] = twins[row]
        self.hands = pd.concat([self.hands, new], ignore_index=True)
        return is_new

    def _correct(self, places: np.ndarray, surer: pd.DataFrame) -> None:
        for name in self.hands.columns.intersection(_PLAY_COLUMNS):
            cells = self.hands[name].to_numpy(object, copy=True)
            cells[places] = surer.get(name)
            self.hands[name] = pd.Series(cells).infer_objects()


def _identities(log: Log) -> list[tuple[bytes, int]]:
    """A hand's content, and which of its file's matches with such a hand it is in: a duplicate pair may hold twins."""
    content = _keys(np.sort(log.cards), log.states["score"], log.states["actions"])
    places = log.hands.reindex(columns=["match", "hand"]).assign(content=content)
    is_first = ~places.duplicated()
    return list(zip(content, is_first.groupby(places["content"]).cumsum(), strict=True))


def _outlines(log: Log) -> list[bytes]:
    """What two copies of a hand share though one guesses at suits or at the order: codes, scores, bets and points."""
    codes, states = np.where(log.cards == NO_CARD, 0, CODES[log.cards]), log.states
    bets = np.sort(np.where(states["actions"] < PLAY, states["actions"], 0))
    return _keys(
        np.sort(codes), states["score"], states["table"], bets, states["envido_points"], states["truco_points"]
    )


def _keys(*fields: np.ndarray) -> list[bytes]:
    columns = [field.reshape(len(field), int(np.prod(field.shape[1:]))) for field in fields]
    return [row.tobytes() for row in np.hstack(columns, dtype=np.int8)]


def _guesses(hands: pd.DataFrame) -> np.ndarray:
    """How many of each hand's cards are guessed. An uncertain hand that does not say counts all six."""
    doubts = hands.reindex(columns=["uncertain", "guessed_cards"])
    listed = doubts["guessed_cards"].astype("string").str.count(r"\S+").fillna(6)
    return np.where(doubts["uncertain"].eq(True), listed, 0).astype(int)
