"""A win rate without luck, after AIVAT (Burch and others, 2018).

Let W be a position's worth: the chance of winning the match once agents have finished the hand. A result is the sum of
all the changes in W. Those that a deal makes average zero, so leaving them out keeps the mean and loses noise. If the
opponent is a known agent, so do those that his moves and hidden cards make, and what remains is the player's own
answers against the reference's. W may be as wrong as it likes: that costs precision, and never biases.
"""

import warnings
from collections import Counter
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from truco_lab._util.arrays import as_bytes, join, take
from truco_lab._util.statistics import SHARE, Estimate, linearised, mean_share, mean_test
from truco_lab._util.workers import generator
from truco_lab.cases.hands import Log, check_log
from truco_lab.game import engine
from truco_lab.game.agent import Agent, agent_id, is_comparable_id, require_agent
from truco_lab.game.cards import NO_CARD, random_deals
from truco_lab.game.engine import NOBODY, SEATS, match_winner
from truco_lab.game.players import ScriptedAgent
from truco_lab.game.views import views_of
from truco_lab.io.sittings import UNLOGGED
from truco_lab.selfplay.playouts import Course, match_values, play_out, respond, values_by_seat, worth_of

_SAMPLES = 128
_HANDS_AT_ONCE = 200
_MOST_UNEXPLAINED = 0.05
_FEWEST_MATCHES = 5


class _Played(NamedTuple):
    """One player's whole matches against one opponent, hand by hand."""

    name: str
    agent_id: str  # "human" for a person, and empty if the log does not say which agent it was
    finals: np.ndarray
    seats: np.ndarray
    units: np.ndarray  # the duplicate pair, or else the match
    is_last: np.ndarray
    unfinished: int


def adjusted_win_rate(
    hands: pd.DataFrame, player: str, opponent: Agent | None = None, *, reference: Agent | None = None, seed: int = 0
) -> pd.DataFrame:
    """The win rate of `player` in the log `hands`, against each `opponent`: "plain", and "adjusted" for luck.

    The log must hold both players' cards. Only whole matches count, and the intervals cover other matches of his. The
    luck of the deal is always taken out. Against the agent that is given as `opponent`, its luck is too. `reference`
    finishes hands in his place, and the more alike they play the narrower the interval. `seed` decides the samples.
    """
    reference = ScriptedAgent(bluff=0, slow_play=0) if reference is None else reference
    for agent in (reference, opponent or reference):
        require_agent(agent)
    if opponent and opponent.uses_counters:
        raise ValueError(f"{opponent.name} reads the counters, which single hands lack; leave out the opponent")
    against = _whole_matches(check_log(hands), player, _unlogged(hands))
    tables = [
        _rates(played, opponent if opponent and _was(opponent, played, against, seed) else None, reference, seed)
        for played in against
    ]
    table = pd.concat(tables).assign(player=player, seed=seed)
    if (table["matches"].between(1, _FEWEST_MATCHES - 1)).any():
        warnings.warn(f"under {_FEWEST_MATCHES} matches against an opponent are too few to conclude from", stacklevel=2)
    return table


def _rates(played: _Played, opponent: Agent | None, reference: Agent, seed: int) -> pd.DataFrame:
    rng = generator(seed, "luck")
    won = np.array([match_winner(final) for final in played.finals]) == played.seats
    parts = [np.zeros(0)]
    for start in range(0, len(won), _HANDS_AT_ONCE):
        own = slice(start, start + _HANDS_AT_ONCE)
        finals, seats = played.finals[own], played.seats[own]
        expected = _worth(_dealt(finals, rng, again=True), seats, reference, opponent or reference, rng)
        if opponent:
            parts.append(expected - _of_score(finals, seats) + _skill(finals, seats, reference, opponent, rng))
        else:
            parts.append(
                won[own] + expected - _worth(_dealt(finals, rng, again=False), seats, reference, reference, rng)
            )
    matches = np.bincount(played.units, played.is_last)
    start_worth = match_values(int(played.finals["target"][0]))[0, 0] if opponent and len(won) else 0
    adjusted = np.bincount(played.units, np.concatenate(parts)) + start_worth * matches
    plain = mean_share(linearised(np.bincount(played.units, won), matches))
    estimate, low, high = SHARE.clip(mean_test(linearised(adjusted, matches), SHARE)[:3])
    if are_few := matches.sum() < _FEWEST_MATCHES:  # their spread says nothing yet
        low, high = min(low, plain.low), max(high, plain.high)
    rows = pd.Index(["plain", "adjusted"], name="win rate")
    table = pd.DataFrame([tuple(plain), (estimate, low, high)], rows, Estimate._fields)
    about = {"luck_taken_out": ["none", "the deals' and the opponent's" if opponent else "the deals'"]}
    table = table.assign(matches=int(matches.sum()), unfinished=played.unfinished, **about)
    table.insert(0, "opponent", played.name)
    return table.assign(note=("too few matches" if len(won) else "no finished match") if are_few else "")


def _unlogged(hands: pd.DataFrame) -> list[list[str]]:
    """The matches that the play screen began beside a log, if this table is all of that log."""
    return hands.attrs.get(UNLOGGED, []) if len(hands) == hands.attrs.get("rows") else []


def _whole_matches(log: Log, player: str, unlogged: list[list[str]]) -> list[_Played]:
    seats = [f"{seat}_{kind}" for kind in ("player", "source") for seat in SEATS]
    hands = log.hands.reindex(columns=["match", "pair", "hand", "agent_id", *seats])
    player = normalize("NFC", player)
    names, sources = (hands.filter(like=kind).astype("string").fillna("unknown") for kind in ("player", "source"))
    begun = Counter(
        (second if first == player else first, agent)
        for first, second, agent in unlogged
        if player == first or (player, agent) == (second, "human")
    )
    if not (sits := (hands.filter(like="player").astype(object) == player).to_numpy(bool)).any() and not begun:
        known = ", ".join(pd.unique(names.to_numpy().ravel())[:20])
        raise ValueError(f"{player!r} plays no hand here; the players are {known}")
    rows = np.arange(len(hands))
    other = sits[:, 0].astype(int)
    hands = hands.assign(seat=sits[:, 1].astype(int), opponent=names.to_numpy()[rows, other])
    ids = hands["agent_id"].astype("string").fillna("").mask(sources.to_numpy()[rows, other] == "human", "human")
    own = hands.assign(agent_id=ids)[sits.any(axis=1)]
    if len(unknown := own.index[(log.cards[own.index] == NO_CARD).any(axis=(1, 2))]):
        raise ValueError(f"row {unknown[0]} has cards that nobody saw, and luck needs both players' cards")
    against = []
    namesakes = Counter[str]()
    groups = dict(list(own.sort_values("hand", kind="stable").groupby(["opponent", "agent_id"], sort=False)))
    for (name, agent), met in (groups | {key: own[:0] for key in begun if key not in groups}).items():
        matches = [rows for _, rows in met.groupby("match", sort=False, observed=True)]
        whole = [rows for rows in matches if _is_whole(log.states[rows.index], rows["seat"].to_numpy())]
        met = pd.concat([met[:0], *whole])
        namesakes[name] = namesakes[name] + 1
        units = pd.factorize(met["pair" if met["pair"].notna().all() else "match"])[0]
        is_last = ~met["match"].duplicated(keep="last").to_numpy()
        unfinished = len(matches) - len(whole)
        unfinished += begun[name, agent]
        label = name if namesakes[name] == 1 else f"{name} ({namesakes[name]})"
        against.append(
            _Played(label, _known(agent), log.states[met.index], met["seat"].to_numpy(), units, is_last, unfinished)
        )
    lacks_scores = own["match"].duplicated().any() and not log.states["score"][own.index].any()
    if (own["match"].isna().any() or lacks_scores) and not any(len(played.finals) for played in against):
        raise ValueError(f"{player!r} has no whole match here: each needs its id, and every hand and score from 0-0")
    return against


def _known(agent: str) -> str:
    return agent if agent == "human" or is_comparable_id(agent) else ""


def _is_whole(finals: np.ndarray, seats: np.ndarray) -> bool:
    rows = np.arange(len(finals))[:, None]
    by_player = np.column_stack([seats, 1 - seats])
    before = finals["score"][rows, by_player].astype(int)
    after = before + (finals["envido_points"] + finals["truco_points"])[rows, by_player]
    return not before[0].any() and (before[1:] == after[:-1]).all() and match_winner(finals[-1]) != NOBODY


def _dealt(finals: np.ndarray, rng: np.random.Generator, again: bool) -> np.ndarray:
    """Many starts of each hand: with its own cards, or dealt `again`, each new deal both ways round."""
    states = take(finals, np.arange(len(finals)).repeat(_SAMPLES))
    if again:
        deals = random_deals(len(states) // 2, int(rng.integers(2**62)))
        states["cards"][::2], states["cards"][1::2] = deals, deals[:, ::-1]
    engine.restart_all(states)
    return states


def _worth(starts: np.ndarray, seats: np.ndarray, own: Agent, other: Agent, rng: np.random.Generator) -> np.ndarray:
    seats = seats.repeat(_SAMPLES)
    values = values_by_seat(int(starts["target"][0]))
    return worth_of(play_out(starts, seats, own, other, rng), seats, values).reshape(-1, _SAMPLES).mean(axis=1)


def _of_score(finals: np.ndarray, seats: np.ndarray) -> np.ndarray:
    scores = finals["score"]
    rows = np.arange(len(seats))
    return match_values(int(finals["target"][0]))[scores[rows, seats], scores[rows, 1 - seats]]


def _skill(
    finals: np.ndarray, seats: np.ndarray, reference: Agent, opponent: Agent, rng: np.random.Generator
) -> np.ndarray:
    """By hand: what the player's answers gained on the reference's, over the cards that he might have faced."""
    course = Course(finals)
    own = np.flatnonzero(course.states["to_act"] == seats[course.hands])
    states, decisions = course.redealt(own, _SAMPLES, opponent, rng)
    # The true cards are as fair a sample as the others, and make sure that each decision has one.
    samples = join(take(course.states, own), states), np.append(own, decisions)
    gains = course.gains(samples, reference, opponent, values_by_seat(int(finals["target"][0])), rng)
    return np.bincount(course.hands, gains, len(finals))


def _was(agent: Agent, played: _Played, against: list[_Played], seed: int) -> bool:
    """Whether this opponent was the agent. Another agent's chances would bias the estimate.

    The play screen records it. In other logs it is the only opponent who is no person, or the one with its name.
    """
    if played.agent_id or not len(played.finals):
        return played.agent_id == agent_id(agent)
    if len(names := [other.name for other in against if not other.agent_id]) > 1:
        if agent.name not in names:
            raise ValueError(f"{agent.name} could have been {' or '.join(names)}; keep the hands against one of them")
        if played.name != agent.name:
            return False
    if (moves := _unexplained(played, agent, seed)).sum() > max(_MOST_UNEXPLAINED * len(moves), 3):
        raise ValueError(
            f"{agent.name} would not have made {moves.mean():.0%} of the moves of {played.name}; pass the very agent "
            "that was played, with the cases that it had then, or leave out the opponent, as for a person"
        )
    return True


def _unexplained(played: _Played, agent: Agent, seed: int) -> np.ndarray:
    """For each move of the opponent's, whether this agent never makes it."""
    course = Course(played.finals)
    tries = _SAMPLES // 2
    decisions = np.flatnonzero(course.states["to_act"] != played.seats[course.hands])
    made = course.made(take(course.states, decisions), decisions)
    tried = take(course.states, decisions.repeat(tries))
    respond(tried, np.arange(len(tried)), agent.checked_answer(views_of(tried), generator(seed, "same agent")))
    is_same = (as_bytes(tried) == as_bytes(made).repeat(tries, axis=0)).all(axis=1)
    return ~is_same.reshape(len(decisions), tries).any(axis=1)
