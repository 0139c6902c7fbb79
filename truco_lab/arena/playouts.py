"""Hands as they might have gone: played on by agents, or dealt again to fit what a player has seen."""

import numpy as np

from truco_lab.game import engine
from truco_lab.game.agent import Agent
from truco_lab.game.engine import NOBODY
from truco_lab.game.questions import PLAY_DOWN
from truco_lab.game.unseen import possible_holdings
from truco_lab.game.values import final_value, match_values
from truco_lab.game.views import UNKNOWN, face_up, views_of
from truco_lab.support.compiled import Record, compiled, widen
from truco_lab.support.records import as_bytes, join, take


def play_out(states: np.ndarray, seats: np.ndarray, own: Agent, other: Agent, rng: np.random.Generator) -> np.ndarray:
    """The chance of winning the match from each of these `seats`, once `own` in it and `other` have ended the hand."""
    states = join(states)
    while (states["to_act"] != NOBODY).any():
        for agent, seat in ((own, seats), (other, 1 - seats)):
            if len(rows := np.flatnonzero(states["to_act"] == seat)):
                respond(states, rows, agent.checked_answer(views_of(take(states, rows)), rng))
    return _values(states, seats, match_values(int(states["target"][0]))) if len(states) else np.zeros(0)


@compiled
def respond(states: np.ndarray, rows: np.ndarray, answers: np.ndarray) -> None:
    for i, row in enumerate(rows):
        engine.respond(states[row], answers[i])


@compiled
def _values(finals: np.ndarray, seats: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.array([final_value(values, finals[i], seats[i]) for i in range(len(finals))])


class Course:
    """Finished hands, decision by decision: each one's `states`, its `hands` and its `moves`, a pass or an action."""

    def __init__(self, finals: np.ndarray) -> None:
        self.states, self.hands, self.moves = _course(finals)
        self._firsts = np.searchsorted(self.hands, self.hands)

    def redealt(
        self, decisions: np.ndarray, tries: int, opponent: Agent, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """States at these decisions with other cards for the `opponent`, and the decision that each stands for.

        Each try deals him cards that fit what he showed, and is kept if he then makes the moves that he made. So those
        kept are a fair sample of what the decider might have faced.
        """
        states, targets = (
            _dealt_again(self.states, decisions, rng.random((len(decisions), tries))),
            decisions.repeat(tries),
        )
        places, seats = self._firsts[targets], self.states["to_act"][targets]
        is_kept = np.ones(len(states), bool)
        while len(rows := np.flatnonzero(is_kept & (places < targets))):
            answers, asked = np.zeros(len(rows), np.int64), np.flatnonzero(states["to_act"][rows] == 1 - seats[rows])
            if len(asked):
                answers[asked] = opponent.checked_answer(views_of(take(states, rows[asked])), rng)
            is_kept[rows] = _retrace(states, rows, seats, answers, self.states, self.moves, places)
            places[rows] += 1
        rows = np.flatnonzero(is_kept)
        seen, real = (as_bytes(views_of(take(*which))) for which in ((states, rows), (self.states, targets[rows])))
        rows = rows[(seen == real).all(axis=1)]
        return take(states, rows), targets[rows]


@compiled
def _course(finals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = 3 * finals["length"].astype(np.int64).sum() + 1  # two passes, then the action
    states, hands, moves, count = np.empty(most, finals.dtype), np.empty(most, np.int64), np.empty(most, np.int64), 0
    for hand, final in enumerate(finals):
        states[count] = final
        engine.restart(states[count])
        while states[count].to_act != NOBODY:
            action = widen(final.actions[states[count].length])
            hands[count], moves[count] = hand, action if engine.answer_for(states[count], action) else 0
            states[count + 1] = states[count]
            make_move(states[count + 1], moves[count])
            count += 1
    return states[:count], hands[:count], moves[:count]


@compiled
def make_move(s: Record, move: int) -> None:
    engine.respond(s, move if move >= PLAY_DOWN else engine.answer_for(s, move))


@compiled
def _dealt_again(states: np.ndarray, decisions: np.ndarray, draws: np.ndarray) -> np.ndarray:
    tries = draws.shape[1]
    dealt = np.empty(draws.size, states.dtype)
    for i, decision in enumerate(decisions):
        s, other = states[decision], 1 - states[decision].to_act
        shown, envido = np.array([face_up(s, other, trick) for trick in range(3)]), s.envido[other]
        best_two = s.best_two != 0 and s.flor_calls == 0
        holdings = possible_holdings(shown, s.cards[s.to_act], envido if s.announced[other] else UNKNOWN, best_two)
        for j in range(tries):
            dealt[i * tries + j] = s
            _deal_to(dealt[i * tries + j], other, holdings[int(draws[i, j] * len(holdings))])
    return dealt


@compiled
def _deal_to(s: Record, seat: int, cards: np.ndarray) -> None:
    for place in range(3):
        s.cards[seat, place] = cards[place]
    engine.restart(s)


@compiled
def _retrace(
    states: np.ndarray,
    rows: np.ndarray,
    seats: np.ndarray,
    answers: np.ndarray,
    real: np.ndarray,
    moves: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """Make the next move in each of these states, and say where it looks to the decider as the real one did."""
    agrees = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        s, then, move = states[row], real[places[row]], moves[places[row]]
        if s.to_act != then.to_act or s.question != then.question:
            continue
        if s.to_act == seats[row]:
            agrees[i] = s.legal == then.legal
        else:
            own = engine.action_for(s, answers[i])
            agrees[i], move = own == move or min(own, move) >= PLAY_DOWN, own
        if agrees[i]:
            make_move(s, move)
    return agrees
