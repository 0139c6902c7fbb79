"""The play screen."""

import uuid
from functools import partial
from html import escape
from pathlib import Path

from truco_lab.display.screen import Choice, Screen, pseudonym
from truco_lab.game.agent import Agent, common_rules
from truco_lab.game.cards import CARD_NUMBERS, card_names
from truco_lab.game.drawing import table_html
from truco_lab.game.engine import NOBODY, SEATS
from truco_lab.game.hand import Hand
from truco_lab.game.match import dealt_cards, match_winner
from truco_lab.game.rules import Rules
from truco_lab.records.files import append_hands, log_format, read_hands
from truco_lab.records.hands import table_of
from truco_lab.support.files import PathLike
from truco_lab.support.seeds import derive


class PlayScreen(Screen):
    """Play under the pseudonym `name` against an agent, or against the person whose pseudonym `opponent` is.

    Every finished hand is added to `log`. Without a `seed`, each match's deals follow from its id in the log, so
    that nobody meets the same cards twice.
    """

    def __init__(
        self, opponent: Agent | str, name: str, log: PathLike, *, rules: Rules | None = None, seed: int | None = None
    ) -> None:
        super().__init__()
        self._agent = opponent if isinstance(opponent, Agent) else None
        self._names = [pseudonym(name), opponent.name if isinstance(opponent, Agent) else pseudonym(opponent)]
        if self._names[0] == self._names[1]:
            raise ValueError(f"both players are called {self._names[0]!r}; the log needs to tell them apart")
        self._rules = rules or common_rules([self._agent] if self._agent else [])
        self._log, self._seed, self._matches = Path(log).expanduser().resolve(), seed, 0
        log_format(log)
        if self._log.exists():  # better to learn now than after a hand that it cannot be added to
            read_hands(log, self._rules)
        self._start_match()

    def _start_match(self) -> None:
        self._match, self._number, self._matches = f"match-{uuid.uuid4().hex[:12]}", 0, self._matches + 1
        self._deals = derive(0, self._match) if self._seed is None else derive(self._seed, "play", self._matches)
        self._start_hand((0, 0))

    def _start_hand(self, score: tuple[int, int]) -> None:
        mao, pe = map(card_names, dealt_cards(self._deals, 0, self._number))
        self._hand, self._viewer = Hand(mao, pe, score, self._rules), None
        self._go_on()

    def _player_in(self, seat: int) -> int:
        return (self._matches + 1 + self._number + seat) % 2

    def _play(self, action: str) -> None:
        self._hand = self._hand.play(action)
        self._go_on()

    def _go_on(self) -> None:
        while self._agent and self._hand.to_act and self._player_in(SEATS.index(self._hand.to_act)) == 1:
            self._hand = self._hand.play(self._agent.choose(self._hand))
        if self._hand.to_act is None:
            self._finish_hand()
            return
        seat = SEATS.index(self._hand.to_act)
        if self._agent or self._viewer == seat:
            self._show(
                self._table([seat]),
                [Choice(_label(a), partial(self._play, a), a in CARD_NUMBERS) for a in self._hand.legal_actions],
            )
        else:
            name = self._names[self._player_in(seat)]
            self._show(
                f"{self._table([])}<p>Pass the screen to {escape(name)}.</p>",
                [Choice("Show my cards", partial(self._reveal, seat), True)],
            )

    def _reveal(self, seat: int) -> None:
        self._viewer = seat  # type: ignore[assignment]
        self._go_on()

    def _finish_hand(self) -> None:
        table = self._table([seat for seat in range(2) if self._agent and self._player_in(seat) == 0])
        players: dict[str, str] = {}
        for seat, word in enumerate(SEATS):
            player = self._player_in(seat)
            players |= {
                f"{word}_player": self._names[player],
                f"{word}_source": "agent" if self._agent and player else "human",
            }
        finished = table_of(self._hand.state(), self._rules, match=self._match, hand=self._number, **players)
        try:
            append_hands(finished, self._log)
        except Exception:
            self._show(table, [Choice("Try saving again", self._finish_hand, True)])
            raise
        saved, winner = f"<p>The hand is saved in {escape(self._log.name)}.", match_winner(self._hand.state()[0])
        if winner == NOBODY:
            self._show(f"{table}{saved}</p>", [Choice("Next hand", self._next_hand, True)])
        else:
            name = escape(self._names[self._player_in(winner)])
            self._show(
                f"{table}{saved} <b>{name} wins the match.</b></p>", [Choice("New match", self._start_match, True)]
            )

    def _next_hand(self) -> None:
        (mao, pe), (mao_points, pe_points) = self._hand.score, self._hand.points
        self._number += 1
        self._start_hand((pe + pe_points, mao + mao_points))

    def _table(self, visible: list[int]) -> str:
        names = [self._names[self._player_in(seat)] for seat in range(2)]
        table = table_html(self._hand.state(), visible, names)
        return f"<p>Hand {self._number + 1}. First to {self._rules.target}.</p>{table}"


def _label(action: str) -> str:
    if action.startswith("down:"):
        return f"{action.removeprefix('down:')} face down"
    return f"play {action}" if action in CARD_NUMBERS else action.replace("_", " ")
