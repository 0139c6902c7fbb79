"""The LEARNING rows of the authors' table: seat 1 is the agent that the expert taught, and seat 2 an untaught one.

These rows record less than the people's. Of their points only the closing scores hold. Seat 2's deal is there only if
he played all of it, and then sorted by strength, so that just the winners of the first two tricks narrow its order.
A flor for which no points were paid counts as not announced. A match ends where a score decreases.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from truco_lab.game.cards import CARD_NUMBERS, CODES, NAMES, NO_CARD, card_names, is_flor, parse_cards
from truco_lab.game.engine import SEATS, STANDARD, TIE
from truco_lab.game.hand import Hand
from truco_lab.game.unseen import possible_holdings
from truco_lab.io.authors.cells import LEARNING_COLUMNS, Records, match_numbers, scores
from truco_lab.io.authors.reviews import LoggedHand, logged_ending
from truco_lab.io.authors.row import (
    ENVIDO_CALLS,
    NAMES_BY_CODE,
    PLACES,
    TRICKS,
    Fit,
    Recorder,
    Row,
    Script,
    Unusable,
    guessed_cards,
)

PUBLISHED = "published"
OPPONENT = "the learner's opponent"
_TAUGHT, _UNTAUGHT = 1, 2


@dataclass(frozen=True)
class TaughtRow(Row):
    logged: tuple[LoggedHand, ...] = ()
    """The hands of the expert's log with this deal and score."""

    @property
    def _other_seat(self) -> int:
        return self.players.index(_UNTAUGHT)

    @property
    def _envido(self) -> int:
        """Seat 2's. With a flor, their envido column counts two cards."""
        return self.cells.get("pontosFlorHumano") or self["pontosEnvidoHumano"]

    def fit(self) -> Fit | Unusable:
        if missing := [name for name in LEARNING_COLUMNS if name not in self.cells]:
            return Unusable(f"a LEARNING row needs the column {missing[0]}")
        endings = [logged_ending(logged, theirs) for logged in self.logged for theirs in self._their_holdings()]
        hands = [hand for hand in endings if hand and self._pays_as_recorded(hand) and self._shows_as_recorded(hand)]
        return self._likeliest(hands) if hands else super().fit()

    def _own_cards(self) -> list[str]:
        cards = [(self[f"carta{place}Robo"], self[f"naipeCarta{place}Robo"]) for place in PLACES]
        return [name for code, suit in cards for name in NAMES_BY_CODE.get(code, ()) if name[-1] == suit]

    def _stored(self, player: int) -> list[tuple[int, str, bool]]:
        """His played cards. Two of one code may be stored with one suit, and then the second's is unknown."""
        cards = [card for trick in range(len(TRICKS)) if (card := Row._card(self, player, trick))]
        return [(c[0], "", c[2]) if c[0] > 0 and c in cards[:i] else c for i, c in enumerate(cards)]

    def _their_holdings(self) -> Iterator[list[int]]:
        """The cards that he played, with stand-ins for the rest: one holding without a flor, and one with."""
        own = np.array(parse_cards(self._own_cards()), np.int8)
        options = [
            [CARD_NUMBERS[name] for name in NAMES_BY_CODE.get(code, ()) if suit in ("", name[-1])]
            for code, suit, _ in self._stored(_UNTAUGHT)
        ]
        for seen in product(*options):
            if len({*seen, *own}) == len(seen) + len(PLACES):
                ways: dict[bool, list[int]] = {}
                holdings = possible_holdings(np.array(seen, np.int8), own, self._envido)
                # A stand-in of a code that he played could be taken for the card itself.
                twins = np.isin(CODES[holdings], CODES[list(seen)]).sum(axis=1)
                for holding in holdings[np.argsort(twins, kind="stable")].tolist():
                    ways.setdefault(is_flor(*holding), holding)
                yield from (ways[flor] for flor in sorted(ways))

    def _deals(self) -> Iterator[tuple[str, ...]]:
        for holding in self._their_holdings():
            own = self._own_cards()
            theirs = [NAMES[card] for card in holding]
            yield (*own, *theirs) if self._other_seat else (*theirs, *own)

    def _card(self, player: int, trick: int) -> tuple[int, str, bool] | None:
        cards = self._stored(player)
        if trick >= len(cards):
            return None
        return (0, "", False) if player == _UNTAUGHT and len(cards) == len(TRICKS) else cards[trick]

    def _side_bets(self) -> Iterator[Script]:
        """Their program always compares envido values, records one of two flors, and some that it never paid."""
        calls = tuple((self[column], word) for column, word in ENVIDO_CALLS.items() if self[column])
        if singer := self["quemFlor"]:
            other = 3 - singer
            for flors in ((singer,), (singer, other), (other, singer)):
                yield (*calls, *((player, "flor") for player in flors))
        if calls and self["quemNegouEnvido"]:
            yield (*calls, (self["quemNegouEnvido"], "refuse"))
        elif calls:
            yield (*calls, (3 - calls[-1][0], "accept"), (self.players[1], "show"))
        else:
            yield ()

    def _pays_as_recorded(self, hand: Hand) -> bool:
        closing = np.minimum(np.add(hand.score, hand.points), STANDARD.target)
        return tuple(closing) == tuple(np.minimum(self.scores("Posteriores"), STANDARD.target)) and self._tricks_fit(
            hand
        )

    def _tricks_fit(self, hand: Hand) -> bool:
        if len(self._stored(_UNTAUGHT)) < len(TRICKS):
            return True
        winners = [0 if seat == TIE else self.players[seat] for seat in hand.state()["winners"][0, :2]]
        return winners == [self["ganhadorPrimeiraRodada"], self["ganhadorSegundaRodada"]]

    def _shows_as_recorded(self, hand: Hand) -> bool:
        shown = hand.state()["shown"][0, self._other_seat]
        return sorted(shown[shown > 0]) == sorted(code for code, _, _ in self._stored(_UNTAUGHT))

    def _likeliest(self, hands: list[Hand]) -> Fit:
        """The search tries his lowest card first, so that order leads."""
        hand, seat = hands[0], self._other_seat
        seen = [card for card in parse_cards((hand.mao, hand.pe)[seat]) if NAMES[card] in hand.actions]
        columns: dict[str, object] = {
            "guessed_cards": guessed_cards(hands, played_only=True),
            "taught_seat": SEATS[1 - seat],
        }
        if len(seen) < len(PLACES):
            unseen = [NO_CARD] * (len(PLACES) - len(seen))
            columns |= {f"{SEATS[seat]}_cards": card_names(seen + unseen), "unseen_envido": self._envido}
        same_deal = [other.state()[0] for other in hands if (other.mao, other.pe) == (hand.mao, hand.pe)]
        if len(seen) == len(PLACES) and len({state["ranks"][seat].tobytes() for state in same_deal}) > 1:
            columns["open_order"] = SEATS[seat]
        return Fit(hand, columns)


def taught_fits(records: Records, logged: Iterable[LoggedHand]) -> dict[int, Fit | Unusable]:
    """Each row's hand, for rows in playing order. Where the expert's log holds a hand, the order of play is its."""
    by_deal: dict[tuple[object, ...], list[LoggedHand]] = {}
    for hand in logged:
        cards = frozenset(hand.cards.replace("p", "b").replace(";", " ").split())
        by_deal.setdefault((cards, hand.mao, hand.score), []).append(hand)
    fits = {}
    for (place, record), number in zip(records.items(), match_numbers(list(records.values())), strict=True):
        row = TaughtRow(record, Recorder.NEW)
        deal = frozenset(row._own_cards()), record["jogadorMao"], scores(record, "Anteriores")
        fits[place] = fit = TaughtRow(record, Recorder.NEW, tuple(by_deal.get(deal, ()))).fit()
        if isinstance(fit, Fit):
            fit.columns["match"] = f"{PUBLISHED}-{number}"
            for seat, player in zip(SEATS, row.players, strict=True):
                fit.columns[f"{seat}_player"] = PUBLISHED if player == _TAUGHT else OPPONENT
                fit.columns[f"{seat}_source"] = "expert" if player == _TAUGHT else "agent"
    return fits


def taught_matches(records: Records) -> pd.DataFrame:
    """A row per match, from all its rows: their number, whether it is `finished`, and whether seat 1 alone `won`."""
    rows = list(records.values())
    closing = pd.DataFrame([scores(row, "Posteriores") for row in rows], columns=["own", "other"], dtype=int)
    by_match = closing.groupby(np.array(match_numbers(rows), int))
    own, other = (by_match[name].last() >= STANDARD.target for name in closing)
    table = pd.DataFrame({"rows": by_match.size(), "finished": own | other, "won": own & ~other})
    return table.rename(lambda number: f"{PUBLISHED}-{number}").rename_axis("match").reset_index()
