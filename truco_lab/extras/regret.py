"""External-sampling Monte Carlo counterfactual regret minimisation (Lanctot and others, 2009), on one hand at a time.

One player tries every option at each of his decisions, while the other's are drawn from the current strategy.
Each option's regret grows by how much better it did than the strategy, and the next strategy follows the positive
regrets. The average strategy approaches an equilibrium, as far as the abstraction's imperfect recall allows.
"""

import numpy as np

from truco_lab._util.compiled import Record, compiled, inner_loop, widen
from truco_lab.extras.abstraction import MOST_OPTIONS, information_key, options
from truco_lab.extras.values import final_value
from truco_lab.game import engine
from truco_lab.game.engine import NOBODY
from truco_lab.game.questions import count_answers, most_passive, nth_answer
from truco_lab.game.scoring import scramble
from truco_lab.game.views import VIEW, look

NODE = np.dtype([("key", "i8"), ("regrets", "f4", MOST_OPTIONS), ("played", "f4", MOST_OPTIONS)])
"""An information set, in a hash table whose size is a power of two. Key 0 marks a free place."""
_FRAME = np.dtype(
    [
        ("node", "i8"),
        ("options", "i8"),
        ("tried", "i8"),
        ("strategy", "f8", MOST_OPTIONS),
        ("values", "f8", MOST_OPTIONS),
    ]
)
_DEEPEST = 3 * engine.MAX_ACTIONS


@inner_loop
def place_of(nodes: np.ndarray, key: int) -> int:
    """Where a key is, or where it would go."""
    place = widen(scramble(np.uint64(key)) >> np.uint64(1)) & (len(nodes) - 1)
    while nodes[place].key != key and nodes[place].key != 0:
        place = (place + 1) & (len(nodes) - 1)
    return place


@compiled
def insert(nodes: np.ndarray, saved: np.ndarray) -> None:
    for node in saved:
        nodes[place_of(nodes, node.key)] = node


def improve(
    nodes: np.ndarray, deals: np.ndarray, values: np.ndarray, allowed: np.ndarray, weight: float, seed: int
) -> None:
    """One iteration for each state in `deals`, the players taking turns. `allowed` limits the options by scenario."""
    stack = np.zeros(_DEEPEST, engine.STATE), np.zeros(_DEEPEST, _FRAME), np.zeros(1, VIEW)
    _improve(nodes, deals, values, allowed, weight, seed, *stack)


@inner_loop
def _improve(
    nodes: np.ndarray,
    deals: np.ndarray,
    values: np.ndarray,
    allowed: np.ndarray,
    weight: float,
    seed: int,
    states: np.ndarray,
    frames: np.ndarray,
    views: np.ndarray,
) -> None:
    """The walk keeps its own stack, because compiled recursion cannot be cached."""
    for iteration in range(len(deals)):
        states[0], player, depth = deals[iteration], iteration % 2, 0
        noise = scramble(np.uint64(seed + iteration))
        while depth >= 0:
            if _walk_to_choice(nodes, states[depth], views[0], frames[depth], allowed, player, weight, noise):
                frames[depth].tried = 0
            else:
                depth = _back_up(nodes, frames, depth - 1, final_value(values, states[depth], player), weight)
            if depth >= 0:
                states[depth + 1] = states[depth]
                engine.respond(states[depth + 1], nth_answer(frames[depth].options, frames[depth].tried))
                depth += 1


@inner_loop
def _walk_to_choice(
    nodes: np.ndarray,
    s: Record,
    v: Record,
    frame: Record,
    allowed: np.ndarray,
    player: int,
    weight: float,
    noise: np.uint64,
) -> bool:
    """Play on until `player` has a choice, which `frame` then describes. False if the hand ends first."""
    while s.to_act != NOBODY:
        look(s, v)
        frame.options = options(v) & allowed[v.scenario]
        count, answer = count_answers(frame.options), most_passive(frame.options)
        if count > 1:
            key = information_key(v)
            frame.node = place_of(nodes, key)
            node = nodes[frame.node]
            node.key = key
            _match_regrets(node, frame, count)
            if s.to_act == player:
                return True
            # One draw for each information set, so that sibling branches face the same opponent.
            draw, chosen = scramble(noise ^ np.uint64(key)) / 2.0**64, 0
            for option in range(count):
                node.played[option] += weight * frame.strategy[option]
                draw -= frame.strategy[option]
                chosen += draw > 0
            answer = nth_answer(frame.options, min(chosen, count - 1))
        engine.respond(s, answer)
    return False


@inner_loop
def _match_regrets(node: Record, frame: Record, count: int) -> None:
    total = 0.0
    for option in range(count):
        total += max(node.regrets[option], 0.0)
    for option in range(count):
        frame.strategy[option] = max(node.regrets[option], 0.0) / total if total > 0 else 1 / count


@inner_loop
def _back_up(nodes: np.ndarray, frames: np.ndarray, depth: int, value: float, weight: float) -> int:
    """Pass a value up, updating every finished choice. Return the depth of the first with an option left, or -1."""
    while depth >= 0:
        frame = frames[depth]
        frame.values[frame.tried] = value
        frame.tried += 1
        if frame.tried < count_answers(frame.options):
            break
        value = 0.0
        for option in range(frame.tried):
            value += frame.strategy[option] * frame.values[option]
        for option in range(frame.tried):
            nodes[frame.node].regrets[option] += weight * (frame.values[option] - value)
        depth -= 1
    return depth
