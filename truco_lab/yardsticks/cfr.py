"""External-sampling Monte Carlo counterfactual regret minimisation (Lanctot and others, 2009).

It plays single hands at random scores, for the chance of winning the match.
One player tries every option at each of his decisions, while the other's are drawn from the current strategy.
Each option's regret grows by how much better it did than the strategy, and the next strategy follows the positive
regrets. The average strategy approaches an equilibrium, as far as the abstraction's imperfect recall allows.

Its keys say what it tells apart, and the tiles of an exploiter use them too. Trained agents are stored under them, so
they must not change. A key has three parts, each packed into one integer:
- the betting: the scenario, the seat, the calls standing and who took the tricks;
- the holding: for envido its value, its best card's class and the pips that he has shown; for the tricks the classes
  of the cards left, the card on the table and which cards beat it, and his first card roughly;
- the stakes: how many points each player lacks, exactly near the end and in bands before.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, require_count
from truco_lab._util.compiled import Record, compiled, inner_loop, widen
from truco_lab._util.workers import derive, generator, progress_bar
from truco_lab.game import engine
from truco_lab.game.agent import UNDECIDED, Agent, routine_answer
from truco_lab.game.cards import CODES, NO_CARD, random_deals, scramble
from truco_lab.game.engine import NOBODY, STANDARD, Rules
from truco_lab.game.questions import GIVING_UP, SCENARIOS, bit, count_answers, is_about_tricks, most_passive, nth_answer
from truco_lab.game.views import VIEW, best_first, card_to_beat, cards_left, look
from truco_lab.game.words import as_batch
from truco_lab.io.formats import read_parquet, write_parquet
from truco_lab.selfplay.playouts import final_value, match_values
from truco_lab.selfplay.stored import stored_path, training_once

MOST_OPTIONS = 5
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
HANDS_A_ROUND = 10_000
_KIND = "cfr agent"
_ROUNDS_A_CHECKPOINT = 50
_TABLE_SIZE = 2**22  # over twice the abstraction's information sets
_COLUMNS = {field: [f"{field}_{option}" for option in range(MOST_OPTIONS)] for field in ("regrets", "played")}
_ALL_CODES = np.arange(CODES.max() + 1)
_EXACT = np.digitize(_ALL_CODES, np.unique(CODES))  # by code; 0 is no card
_CLASS = np.digitize(_ALL_CODES, [1, 3, 6, 8, 12, 16, 24, 40, 50])
_ROUGH = np.digitize(_ALL_CODES, [1, 12, 40])
_ENVIDO_BAND = np.digitize(np.arange(39), [4, 6, 7, 20, 22, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33])
_LACKING_IN_TRICKS = np.digitize(np.arange(101), [1, 2, 3, 4, 7])
_LACKING_IN_ENVIDO = np.digitize(np.arange(101), [2, 3, 4, 6, 9, 13, 17, 21])


@compiled
def options(v: Record) -> int:
    """The answers weighed: never the deck or face down, and only the routine one where there is one."""
    routine = routine_answer(v)
    return v.legal & ~GIVING_UP if routine == UNDECIDED else bit(routine)


@compiled
def _pack(digits: tuple) -> int:
    key = 0
    for digit in digits:
        key = key * 16 + digit
    return key


@compiled
def betting_key(v: Record) -> int:
    """Under 2**21."""
    shape = v.scenario * 4 + v.is_mao * 2 + v.on_turn
    if is_about_tricks(v.question):
        return _pack((shape, v.truco_level * 4 + v.truco_caller, v.winner_1 * 4 + v.winner_2, 0))
    return _pack((shape, v.truco_level * 4 + v.truco_caller, widen(v.envido_calls), widen(v.table)))


@compiled
def rough_holding_key(v: Record) -> int:
    if not is_about_tricks(v.question):
        return _ENVIDO_BAND[v.envido]
    low, middle, high = cards_left(v)
    return _pack((_ROUGH[low] * 4 + _ROUGH[middle], _CLASS[max(low, middle, high)], _against_table(v)))


@compiled
def holding_key(v: Record) -> int:
    """Under 2**24."""
    if not is_about_tricks(v.question):
        pips = 0 if v.opponent_card_1 == NO_CARD else 1 + (4 <= v.opponent_card_1 % 10 <= 6)
        return _pack((_ENVIDO_BAND[v.envido], _ROUGH[v.high] * (v.rank_1 == 0), pips))
    best, second, worst = best_first(v)
    classes = _EXACT if v.table >= 4 else _CLASS
    led = 0 if v.table % 2 == 0 or v.on_turn else classes[(v.own_1, v.own_2, v.own_3)[v.table // 2]]
    left = classes[best], classes[second], classes[worst]
    return _pack((*left, led, _against_table(v), _ROUGH[v.opponent_1]))


@compiled
def _against_table(v: Record) -> int:
    """How many of the cards left beat the opponent's on the table, and how many tie with it."""
    if v.table % 2 == 0 or not v.on_turn:
        return 0
    to_beat = card_to_beat(v)
    low, middle, high = cards_left(v)
    return 4 * ((low > to_beat) + (middle > to_beat) + (high > to_beat)) + (to_beat in (low, middle, high))


@compiled
def stakes_key(v: Record) -> int:
    """Under 2**8."""
    own, other = max(v.target - v.score - v.gained, 0), max(v.target - v.opponent_score - v.conceded, 0)
    bands = _LACKING_IN_TRICKS if is_about_tricks(v.question) else _LACKING_IN_ENVIDO
    return _pack((bands[own], bands[other])) if own and other else 0


@compiled
def information_key(v: Record) -> int:
    """Never 0."""
    return ((betting_key(v) + 1) << 32) + (holding_key(v) << 8) + stakes_key(v)


@dataclass(frozen=True, eq=False)
class CFRAgent(Agent):
    """Trains on first use, for `rounds` of 10,000 hands under `rules`, and is then read from the folder `cache`.

    That is by default the user's cache folder. Training that was interrupted, or that had fewer rounds, is resumed,
    with the same result as a single run. `seed` decides it, and `progress` shows its bar. Answers that the average
    strategy gives less often than `floor` are dropped, being mostly early noise.
    """

    rounds: int = 150
    _: KW_ONLY
    floor: float = 0.1
    rules: Rules = STANDARD
    seed: int = 0
    cache: PathLike | None = None
    progress: bool = True
    name = "cfr"

    def __post_init__(self) -> None:
        require_count("rounds", self.rounds)

    def prepare(self) -> None:
        _ = self._strategy

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        return _draw_answers(views, *self._strategy, rng.random(len(views)))

    @property
    def information_sets(self) -> int:
        return len(self._strategy[0])

    @cached_property
    def _strategy(self) -> tuple[np.ndarray, np.ndarray]:
        with training_once(self._path(self.rounds), lock=self._path("training")):
            nodes = self._trained()
        played = nodes["played"]
        played *= played >= np.minimum(self.floor * played.sum(axis=1), played.max(axis=1))[:, None]
        return nodes["key"].copy(), np.rint(255 * played / np.maximum(played.max(axis=1, keepdims=True), 1e-30)).astype(
            np.uint8
        )

    def _path(self, stage: object) -> Path:
        return stored_path("cfr", self.rules, self.seed, stage, self.cache)

    def _trained(self) -> np.ndarray:
        saved = [
            r for r in range(1, self.rounds + 1) if self._path(r).exists() or self._path(f"{r}-checkpoint").exists()
        ]
        done = max(saved, default=0)
        checkpoint = self._path(f"{max(saved, default=0)}-checkpoint")
        nodes = _load(self._path(done) if self._path(done).exists() else checkpoint) if done else np.zeros(0, NODE)
        if done == self.rounds:
            return nodes
        table = np.zeros(_TABLE_SIZE, NODE)
        everything = np.full(max(SCENARIOS) + 1, -1)
        insert(table, nodes)
        with progress_bar(self.rounds - done, "training cfr", self.progress) as bar:
            for number in range(done + 1, self.rounds + 1):
                seed = derive(self.seed, "cfr", number) // 2
                scores = generator(seed).integers(self.rules.target, size=(HANDS_A_ROUND, 2))
                deals = engine.new_states(random_deals(HANDS_A_ROUND, seed), scores, self.rules)
                # Later rounds weigh more, so that the first, blind ones fade.
                improve(table, deals, match_values(self.rules.target), everything, float(number), seed)
                bar.update()
                if number == self.rounds or number % _ROUNDS_A_CHECKPOINT == 0:
                    used = np.flatnonzero(table["key"])
                    nodes = table[used[np.argsort(table["key"][used])]]
                    stale = checkpoint
                    checkpoint = self._path(number if number == self.rounds else f"{number}-checkpoint")
                    _save(nodes, checkpoint)
                    stale.unlink(missing_ok=True)
        return nodes


def _save(nodes: np.ndarray, path: Path) -> None:
    columns = {name: nodes[field][:, i] for field, names in _COLUMNS.items() for i, name in enumerate(names)}
    write_parquet(pd.DataFrame({"key": nodes["key"], **columns}), path, _KIND)


def _load(path: Path) -> np.ndarray:
    table, _ = read_parquet(path, _KIND)
    nodes = np.zeros(len(table), NODE)
    nodes["key"], nodes["regrets"], nodes["played"] = (
        table["key"],
        table[_COLUMNS["regrets"]],
        table[_COLUMNS["played"]],
    )
    return nodes


@compiled
def _draw_answers(views: np.ndarray, keys: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Where training never went, the options are equally likely."""
    answers = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        count = count_answers(options(v))
        key = information_key(v)
        chosen = int(draws[i] * count)
        row = np.searchsorted(keys, key) if count > 1 else len(keys)
        if row < len(keys) and keys[row] == key and weights[row].max() > 0:
            left = draws[i] * weights[row].sum() - weights[row, 0]
            chosen = 0
            while left >= 0 and chosen < count - 1:
                chosen += 1
                left -= weights[row, chosen]
        answers[i] = nth_answer(options(v), chosen)
    return answers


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
        count = count_answers(frame.options)
        answer = most_passive(frame.options)
        if count > 1:
            key = information_key(v)
            frame.node = place_of(nodes, key)
            node = nodes[frame.node]
            node.key = key
            _match_regrets(node, frame, count)
            if s.to_act == player:
                return True
            # One draw for each information set, so that sibling branches face the same opponent.
            draw = scramble(noise ^ np.uint64(key)) / 2.0**64
            chosen = 0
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
