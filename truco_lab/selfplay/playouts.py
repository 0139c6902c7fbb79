"""What a score is worth, and hands as they might have gone: played on by agents, or dealt again."""

from functools import cache

import numpy as np

from truco_lab._util.arrays import as_bytes, join, take
from truco_lab._util.compiled import Record, compiled
from truco_lab.cases.decisions import course_of
from truco_lab.game import engine
from truco_lab.game.agent import Agent
from truco_lab.game.engine import NOBODY, closing_score, match_winner
from truco_lab.game.questions import PLAY_DOWN, Answer
from truco_lab.game.unseen import possible_holdings
from truco_lab.game.views import UNKNOWN, face_up, views_at, views_of

# The probability of each number of points in a hand. Either player wins them with equal probability.
_ENVIDO_POINTS = {0: 0.3, 1: 0.35, 2: 0.15, 3: 0.12, 5: 0.08}
_TRUCO_POINTS = {1: 0.5, 2: 0.3, 3: 0.13, 4: 0.07}


@cache
def match_values(target: int) -> np.ndarray:
    """Roughly, the chance of winning the match between equal players, by own score and the opponent's."""
    values = np.zeros((target + 1, target + 1))
    values[target, :target] = 1
    for own in reversed(range(target)):
        for other in reversed(range(target)):
            values[own, other] = sum(
                envido_chance * truco_chance / 4 * value_after(values, own + a, other + envido - a, b, truco - b)
                for envido, envido_chance in _ENVIDO_POINTS.items()
                for truco, truco_chance in _TRUCO_POINTS.items()
                for a in (0, envido)
                for b in (0, truco)
            )
    return values


def values_by_seat(target: int) -> np.ndarray:
    """`match_values` for the next hand's mão and for its pé, as a start for whoever learns better ones."""
    return np.stack([match_values(target)] * 2)


@compiled
def value_after(values: np.ndarray, own: int, other: int, won: int, lost: int) -> float:
    """The worth of scores that include the hand's envido, once its truco points are `won` or `lost`."""
    target = len(values) - 1
    if max(own, other) >= target:
        return 1.0 if own >= target else 0.0
    return values[min(own + won, target), min(other + lost, target)]


@compiled
def final_value(values: np.ndarray, s: Record, seat: int) -> float:
    winner = match_winner(s)
    if winner != NOBODY:
        return 1.0 if winner == seat else 0.0
    return values[closing_score(s, seat), closing_score(s, 1 - seat)]


_IMPOSSIBLE = 1000  # more misfits than any hand has moves


def play_out(states: np.ndarray, seats: np.ndarray, own: Agent, other: Agent, rng: np.random.Generator) -> np.ndarray:
    """The final states, once `own` in these `seats` and `other` have ended the hands."""
    states = join(states)
    live = np.arange(len(states))
    anyone = np.full(len(states), NOBODY)
    turns = [(own, anyone)] if own is other else [(own, 1 - seats), (other, seats)]
    while len(live := _asked(states, live, anyone)):
        for agent, not_his in turns:
            if len(rows := _asked(states, live, not_his)):
                respond(states, rows, agent.checked_answer(views_at(states, rows), rng))
    return states


@compiled
def _asked(states: np.ndarray, rows: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """The rows in which a player is to act, unless he has the `ignored` seat."""
    asked = np.empty_like(rows)
    count = 0
    for row in rows:
        asked[count] = row
        count += states[row].to_act != NOBODY and states[row].to_act != ignored[row]
    return asked[:count]


@compiled
def respond(states: np.ndarray, rows: np.ndarray, answers: np.ndarray) -> None:
    for i, row in enumerate(rows):
        engine.respond(states[row], answers[i])


@compiled
def worth_of(finals: np.ndarray, seats: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The chance of winning the match from these `seats`. `values` are by the next hand's seat and the two scores."""
    return np.array([final_value(values[1 - seats[i]], finals[i], seats[i]) for i in range(len(finals))])


class Course:
    """Finished hands, decision by decision: `states`, `hands`, `answers`, and `moves`, each a pass or an action."""

    def __init__(self, finals: np.ndarray) -> None:
        self.states, self.hands, self.answers, self.moves = course_of(finals)
        self.firsts = np.searchsorted(self.hands, self.hands)

    def redealt(
        self, decisions: np.ndarray, tries: int, opponent: Agent, rng: np.random.Generator, lenient: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """States at these decisions with other cards for the `opponent`, and the decision that each stands for.

        Each try deals him cards that fit what he showed, and is kept if he then makes the moves that he made. So those
        kept are a fair sample of what the decider might have faced. If none is, `lenient` keeps the closest.
        """
        states = _dealt_again(self.states, decisions, rng.random((len(decisions), tries)))
        targets = decisions.repeat(tries)
        places, seats = self.firsts[targets], self.states["to_act"][targets]
        misfits = np.zeros(len(states), np.int64)
        most = _IMPOSSIBLE - 1 if lenient else 0
        while len(rows := np.flatnonzero((misfits <= most) & (places < targets))):
            answers = np.zeros(len(rows), np.int64)
            asked = np.flatnonzero(states["to_act"][rows] == 1 - seats[rows])
            if len(asked):
                answers[asked] = opponent.checked_answer(views_at(states, rows[asked]), rng)
            misfits[rows] += _retrace(states, rows, seats, answers, self.states, self.moves, places)
            places[rows] += 1
        rows = np.flatnonzero(misfits <= most)
        seen = as_bytes(views_at(states, rows))
        real = as_bytes(views_at(self.states, targets[rows]))
        misfits[rows[(seen != real).any(axis=1)]] = _IMPOSSIBLE
        fewest = misfits.reshape(len(decisions), tries).min(axis=1, initial=most)
        rows = np.flatnonzero(misfits == fewest.repeat(tries))
        return take(states, rows), targets[rows]

    def made(self, states: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """These states after the moves that were made at the decisions which they stand for."""
        _make_moves(after := join(states), self.moves[decisions])
        return after

    def gains(
        self,
        samples: tuple[np.ndarray, np.ndarray],
        reference: Agent,
        opponent: Agent,
        values: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """By decision: what its move gained on the `reference`'s answer, over the `samples` that stand for it.

        The reference finishes the hand in the decider's seat. A decision without samples gains nothing.
        """
        states, decisions = samples
        made = self.made(states, decisions)
        instead = join(states)
        seats = states["to_act"].astype(int)
        respond(instead, np.arange(len(states)), reference.checked_answer(views_of(states), rng))
        rows = np.flatnonzero((as_bytes(made) != as_bytes(instead)).any(axis=1))
        with_it, without = (
            worth_of(play_out(take(after, rows), seats[rows], reference, opponent, rng), seats[rows], values)
            for after in (made, instead)
        )
        gains = (with_it - without) / np.bincount(decisions)[decisions[rows]]
        return np.bincount(decisions[rows], gains, len(self.states))


@compiled
def _make_moves(states: np.ndarray, moves: np.ndarray) -> None:
    for i, s in enumerate(states):
        engine.make_move(s, moves[i])


@compiled
def _dealt_again(states: np.ndarray, decisions: np.ndarray, draws: np.ndarray) -> np.ndarray:
    tries = draws.shape[1]
    dealt = np.empty(draws.size, states.dtype)
    for i, decision in enumerate(decisions):
        s, other = states[decision], 1 - states[decision].to_act
        shown = np.array([face_up(s, other, trick) for trick in range(3)])
        envido = s.envido[other]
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
    """Make the real next move in each of these states. It is a misfit where the opponent would have made another."""
    misfits = np.full(len(rows), _IMPOSSIBLE)
    for i, row in enumerate(rows):
        s, then, move = states[row], real[places[row]], moves[places[row]]
        if s.to_act != then.to_act or s.question != then.question:
            continue
        if s.to_act == seats[row]:
            is_possible, own = s.legal == then.legal, move
        else:
            own = engine.action_for(s, answers[i])
            if move >= PLAY_DOWN:  # nobody saw which card
                move = engine.action_for(s, Answer.FACE_DOWN.value)
            is_possible = move == Answer.PASS or engine.answer_for(s, move) != Answer.PASS
        if is_possible:
            misfits[i] = own != move
            engine.make_move(s, move)
    return misfits
