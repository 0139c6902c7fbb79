"""A person's matches against one opponent, kept on disk move by move."""

import inspect
import uuid
from numbers import Number
from pathlib import Path

import pandas as pd

from truco_lab._util.seeds import derive
from truco_lab.cases.match import Match
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent
from truco_lab.game.engine import SEATS
from truco_lab.game.hand import Hand
from truco_lab.game.rules import Rules
from truco_lab.io.appending import append_hands, require_own_log
from truco_lab.io.journal import Journal
from truco_lab.io.logs import read_hands

PERSON, OPPONENT = 0, 1


class _Match(Match):
    def _deals(self, seed: int) -> int:
        return seed


class Sitting:
    """The finished hands are in `log`, and the one being played in a hidden journal beside it.

    `hand` is what the players see: it stays a finished hand until `next_hand`. Without an `agent`, the opponent is a
    second person.
    """

    def __init__(self, agent: Agent | None, names: list[str], log: Path, rules: Rules, seed: int | None) -> None:
        self._agent, self._names, self._log, self._rules, self._seed = agent, names, log, rules, seed
        require_own_log(log)
        logged = read_hands(log, rules) if log.exists() else pd.DataFrame()
        settings = {"players": names, "seed": None if seed is None else int(seed), "rules": str(rules)}
        settings["opponent"] = _description(agent) if agent else None
        self._journal = Journal(log.with_name(f".{log.name}.{derive(0, settings):x}.jsonl"), "play journal", settings)
        self._count = 0
        self.is_resumed = bool(self._journal.entries) and self._resume(logged, **self._journal.entries[-1])
        if not self.is_resumed:
            self._count = 0
            self.next_match()

    def next_match(self) -> None:
        self._deal(f"match-{uuid.uuid4().hex[:12]}", self._count + 1)
        self.next_hand()

    def next_hand(self) -> None:
        self.number, self.mao, self.hand = len(self.match.payouts), self.match.mao, self.match.hand
        self._go_on()

    def play(self, action: str) -> None:
        self._step(action)
        self._go_on()

    def _deal(self, match: str, count: int) -> None:
        deals = derive(0, match) if self._seed is None else derive(self._seed, "play", count)
        self._id, self._count = match, count
        self.match = _Match(deals, number=(count - 1) % 2, rules=self._rules, names=self._names)

    def _step(self, move: str | Agent) -> None:
        mao = self.match.step(move).mao
        self.hand = self.match.hand if mao == self.mao else Hand.from_log(self.match.hands.iloc[-1])

    def _go_on(self) -> None:
        while self._agent and not self.hand.is_over and self.match.to_act == OPPONENT:
            self._step(self._agent)
        self._journal.add({"match": self._id, "count": self._count, "hand": self.number, "actions": self.hand.actions})
        if self.hand.is_over:
            self._log_hand()

    def _log_hand(self) -> None:
        finished = self.match.hands.tail(1).drop(columns="pair").assign(match=self._id)
        for seat, word in enumerate(SEATS):
            finished[f"{word}_source"] = "agent" if self._agent and self.mao ^ seat == OPPONENT else "human"
        append_hands(finished, self._log)
        self._journal.add(self._journal.entries[-1] | {"is_logged": True})

    def _resume(
        self, logged: pd.DataFrame, match: str, count: int, hand: int, actions: list[str], is_logged: bool = False
    ) -> bool:
        """False if the log no longer holds the match's finished hands."""
        rows = logged.reindex(columns=["match", "hand", "actions"])
        own = rows[rows["match"] == match].set_index("hand")["actions"]
        self._deal(match, count)
        try:
            for number in range(hand):
                self.match.step(*own[number].split())
            self.number, self.mao, self.hand = hand, self.match.mao, self.match.hand
            for action in actions:
                self._step(action)
        except (KeyError, ValueError, AttributeError):
            return False
        if self.hand.is_over and hand not in own:
            if is_logged:
                return False
            self._log_hand()
        return True


def _description(agent: Agent) -> str:
    """Enough to tell two agents of one name apart, so that a match never changes its opponent."""
    settings = [getattr(agent, name, None) for name in inspect.signature(type(agent)).parameters]
    plain = [value for value in settings if isinstance(value, Number | str | CaseBase)]
    return repr([type(agent).__name__, agent.data, *plain])
