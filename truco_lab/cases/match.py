"""One match that its caller steps. It counts deceptions and writes a hand log, so it is not in `game`."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from typing import Self

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import require_count
from truco_lab._util.workers import derive, generator
from truco_lab.cases.deception import PAPER
from truco_lab.cases.hands import hand_log
from truco_lab.cases.identity import run_id
from truco_lab.game import engine
from truco_lab.game.agent import Agent, require_same_rules
from truco_lab.game.engine import MAO, NOBODY, STANDARD, Rules, require_rules
from truco_lab.game.hand import Hand
from truco_lab.game.questions import (
    ACTION_NUMBERS,
    ANSWER_WORDS,
    PLAY_DOWN,
    QUESTION_WORDS,
    Answer,
    answers_in,
    word_of,
)
from truco_lab.game.tables import Tables, hand_places, player_in
from truco_lab.game.views import views_of, with_counters

_ONLY_TABLE = np.zeros(1, np.int64)


class Match:
    """A match between the players 0 and 1, which its caller steps. Pairs are (player 0, player 1).

    It has the deals and seats of match `number` in a duel with this `seed`, and its log calls the players by their
    `names`. As in a duel, an agent that learned under other rules plays only if `rules` are given, with a warning.

    >>> match = Match(seed=1).step("truco", "refuse")
    >>> match.score, match.to_act, len(match.hands)
    ((1, 0), 1, 1)
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        number: int = 0,
        rules: Rules | None = None,
        names: Iterable[str] = ("player 0", "player 1"),
    ) -> None:
        self._chose_rules, rules = rules is not None, STANDARD if rules is None else rules
        require_rules(rules)
        require_count("number", number, least=0, most=10**9)
        self.rules = rules
        self.names = tuple(map(str, names))
        if len(self.names) != 2 or self.names[0] == self.names[1]:
            raise ValueError(f"names must be two different names, not {self.names}")
        self._rng = generator(seed, "match", number)
        self._log_id = run_id("match", seed, str(rules), self.names)
        self._tables = Tables([number], self._deals(seed), rules, paired=True, count=PAPER.counter_changes)

    def _deals(self, seed: int) -> int:
        return derive(seed, "deals")

    def step(self, *moves: Answer | str | Agent) -> Self:
        """Make these `moves`, or none if one is illegal. The next hand is dealt as soon as one ends.

        A move is an answer to the open question (an `Answer` or its word), an action word such as "3e", which passes
        the questions before it, or an agent, who gives his answer.
        """
        before = deepcopy(self._tables) if len(moves) > 1 else self._tables
        try:
            for move in moves:
                self._make(move)
        except BaseException:
            self._tables = before
            raise
        return self

    def _make(self, move: Answer | str | Agent) -> None:
        legal = self.legal_answers
        if isinstance(move, Agent):
            if not self._chose_rules:
                require_same_rules([move], self.rules, "pass rules= to the Match to choose")
            elif move.rules not in (None, self.rules):
                warnings.warn(
                    f"{move.name} learned under different rules ({move.rules}) than {self.rules}", stacklevel=3
                )
            move = Answer(move.checked_answer(self.view, self._rng)[0])
        word = word_of(move)
        if word in legal:
            self._answer(ANSWER_WORDS.index(word))
        elif word in ACTION_NUMBERS and ACTION_NUMBERS[word] in map(ACTION_NUMBERS.get, self.legal_actions):
            self._act(ACTION_NUMBERS[word])
        elif self.is_over:
            raise ValueError(f"{word!r} is illegal here: the match is over")
        else:
            raise ValueError(
                f"{word!r} is illegal here: {self.names[self._tables.to_act[0]]} may answer {', '.join(legal)} "
                f"to {self.question}, or play {', '.join(self.legal_actions)}"
            )

    def _act(self, action: int) -> None:
        while (answer := engine.answer_for(self._tables.states[0], action)) == Answer.PASS:
            self._answer(answer)
        self._answer(action if action >= PLAY_DOWN else answer)  # the answer face_down names no card

    def _answer(self, answer: int) -> None:
        self._tables.step(_ONLY_TABLE, np.array([answer], np.int64))

    @property
    def score(self) -> tuple[int, int]:
        """The points of the finished hands."""
        first, second = self._tables.matches["score"][0].tolist()
        return first, second

    @property
    def to_act(self) -> int | None:
        return _player(self._tables.to_act[0])

    @property
    def winner(self) -> int | None:
        """Both players can pass the target in one hand. The envido is paid first, and decides."""
        return _player(self._tables.matches["winner"][0])

    @property
    def is_over(self) -> bool:
        return self.winner is not None

    @property
    def mao(self) -> int:
        """The player who is mão in `hand`."""
        return player_in(self._tables.matches[0], MAO) ^ self.is_over

    @property
    def hand(self) -> Hand:
        """The hand being played, or the last one of a finished match. It shows both players' cards."""
        return Hand.of_state(join(self._tables.states))

    @property
    def question(self) -> str | None:
        return None if self.is_over else QUESTION_WORDS[self._tables.states["question"][0]]

    @property
    def legal_answers(self) -> tuple[str, ...]:
        return tuple(ANSWER_WORDS[answer] for answer in answers_in(self._tables.states["legal"][0]))

    @property
    def legal_actions(self) -> tuple[str, ...]:
        return self.hand.legal_actions

    @property
    def view(self) -> np.ndarray:
        """What the player to act may know, with his counters, as a batch of one view."""
        if self.is_over:
            raise ValueError("the match is over, so nobody is to act")
        return self._tables.views(_ONLY_TABLE, counters=True)

    def view_of(self, player: int) -> np.ndarray:
        """Internal: what either player may know. If he is not to act, nothing is legal."""
        if player == self.to_act:
            return self.view
        states = join(self._tables.states)
        states["to_act"], states["legal"] = self.mao ^ player, 0
        return with_counters(views_of(states), self._tables.counters[:, player])

    @property
    def hands(self) -> pd.DataFrame:
        """The finished hands, as a hand log. Its `log_id` comes from the seed, the rules and the names."""
        return hand_log(self._tables.matches, self._tables.finals(), self.names, self.rules, self._log_id)

    @property
    def payouts(self) -> pd.DataFrame:
        """A row per finished hand: what the `envido` (or flor) and the `tricks` paid to each player."""
        finals = self._tables.finals()
        _, hands, mao = hand_places(self._tables.matches)
        paid = {
            f"{bet}_{player}": finals[field][hands, mao ^ player].astype(int)
            for bet, field in (("envido", "envido_points"), ("tricks", "truco_points"))
            for player in range(2)
        }
        return pd.DataFrame(paid).rename_axis("hand")

    def __repr__(self) -> str:
        first, second = (f"{name} {score}" for name, score in zip(self.names, self.score, strict=True))
        state = f"{self.names[self.to_act]} to act" if self.winner is None else f"{self.names[self.winner]} won"  # type: ignore[index]
        return f"<Match: {first}, {second}; {state}>"

    def _repr_html_(self) -> str:
        from truco_lab.ui.drawing import table_html

        return table_html(self._tables.states, names=(self.names[self.mao], self.names[1 - self.mao]))


def _player(number: int) -> int | None:
    return None if number == NOBODY else int(number)
