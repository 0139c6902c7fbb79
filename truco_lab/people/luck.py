"""A win rate without luck, after AIVAT (Burch and others, 2018).

Let W be a position's worth: the chance of winning the match once agents have finished the hand. A result is the sum of
all the changes in W. Those that a deal makes average zero, so leaving them out keeps the mean and loses noise. If the
opponent is a known agent, so do those that his moves and hidden cards make, and what remains is the player's own
answers against the reference's. W may be as wrong as it likes: that costs precision, and never biases.
"""

import warnings
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from truco_lab._util.arrays import as_bytes, join, take
from truco_lab._util.statistics import SHARE, Estimate, linearised, mean_share, mean_test
from truco_lab._util.workers import generator
from truco_lab.cases.hands import Log, check_log
from truco_lab.game import engine
from truco_lab.game.agent import Agent, agent_id, is_comparable_id, logged_name, require_agent
from truco_lab.game.cards import NO_CARD, random_deals
from truco_lab.game.engine import MAO, NOBODY, PE, SEATS, match_winner
from truco_lab.game.players import ScriptedAgent
from truco_lab.game.views import views_of
from truco_lab.selfplay.playouts import Course, match_values, play_out, respond, values_by_seat, worth_of

_SAMPLES = 128
_HANDS_AT_ONCE = 200
_MOST_UNEXPLAINED = 0.05
_FEWEST_MATCHES = 5
_PERSON = "human"


class _Played(NamedTuple):
    """One player's whole matches against one opponent, hand by hand."""

    name: str
    agent_id: str  # as it was logged: _PERSON for a person, and empty if the log has none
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

    Each version of an agent has its own rows, which `agent_id` tells apart. They come in the order of the log.
    """
    reference = ScriptedAgent(bluff=0, slow_play=0) if reference is None else reference
    for agent in (reference, opponent or reference):
        require_agent(agent)
    if opponent and opponent.uses_counters:
        raise ValueError(f"{opponent.name} reads the counters, which single hands lack; leave out the opponent")
    log = check_log(hands)
    own = _hands_of(player, log)
    against = [_whole_matches(rows, log) for _, rows in own.groupby(["opponent", "agent_id"], sort=False)]
    if not any(len(played.finals) for played in against):
        _require_ids_and_scores(own, log, player)
    known = [opponent if opponent and _was(opponent, played, against, seed) else None for played in against]
    if opponent and not any(known):
        warnings.warn(f"this {opponent.name} played none of these hands, so its luck stays in", stacklevel=2)
    tables = [_rates(played, agent, reference, seed) for played, agent in zip(against, known, strict=True)]
    table = pd.concat(tables).assign(player=player, seed=seed)
    if (table["matches"].between(1, _FEWEST_MATCHES - 1)).any():
        warnings.warn(f"under {_FEWEST_MATCHES} matches against an opponent are too few to conclude from", stacklevel=2)
    return table


def _hands_of(player: str, log: Log) -> pd.DataFrame:
    """The player's rows of the log, each with his `seat`, his `opponent` and that opponent's `agent_id`."""
    player = normalize("NFC", player)
    names = _by_seat(log.hands, "player")
    sits = (names == player).to_numpy(bool, na_value=False)
    if not sits.any():
        known = ", ".join(names.stack().dropna().unique()[:20]) or "not named"
        raise ValueError(f"{player!r} plays no hand here; the players are {known}")
    opposite = np.arange(len(names)), sits[:, MAO].astype(int)
    is_person = _by_seat(log.hands, "source").fillna("").to_numpy()[opposite] == _PERSON
    hands = log.hands.reindex(columns=["match", "pair", "hand", "agent_id"])
    hands = hands.assign(
        seat=sits[:, PE].astype(int),
        opponent=names.fillna("unknown").to_numpy()[opposite],
        agent_id=hands["agent_id"].astype("string").fillna("").mask(is_person, _PERSON),
    )
    own = hands[sits.any(axis=1)]
    has_unseen = (log.cards[own.index] == NO_CARD).any(axis=(1, 2))
    if has_unseen.any():
        raise ValueError(
            f"row {own.index[has_unseen][0]} has cards that nobody saw, and luck needs both players' cards"
        )
    return own.sort_values("hand", kind="stable")


def _by_seat(hands: pd.DataFrame, kind: str) -> pd.DataFrame:
    return hands.reindex(columns=[f"{seat}_{kind}" for seat in SEATS]).astype("string")


def _whole_matches(hands: pd.DataFrame, log: Log) -> _Played:
    """Among his `hands` against one opponent."""
    matches = [rows for _, rows in hands.groupby("match", sort=False, observed=True)]
    whole = [rows for rows in matches if _is_whole(log.states[rows.index], rows["seat"].to_numpy())]
    kept = pd.concat([hands[:0], *whole])
    return _Played(
        name=hands["opponent"].iloc[0],
        agent_id=hands["agent_id"].iloc[0],
        finals=log.states[kept.index],
        seats=kept["seat"].to_numpy(),
        units=pd.factorize(kept["pair" if kept["pair"].notna().all() else "match"])[0],
        is_last=~kept["match"].duplicated(keep="last").to_numpy(),
        unfinished=len(matches) - len(whole),
    )


def _require_ids_and_scores(own: pd.DataFrame, log: Log, player: str) -> None:
    lacks_scores = own["match"].duplicated().any() and not log.states["score"][own.index].any()
    if own["match"].isna().any() or lacks_scores:
        raise ValueError(f"{player!r} has no whole match here: each needs its id, and every hand and score from 0-0")


def _is_whole(finals: np.ndarray, seats: np.ndarray) -> bool:
    rows = np.arange(len(finals))[:, None]
    by_player = np.column_stack([seats, 1 - seats])
    before = finals["score"][rows, by_player].astype(int)
    after = before + (finals["envido_points"] + finals["truco_points"])[rows, by_player]
    return not before[0].any() and (before[1:] == after[:-1]).all() and match_winner(finals[-1]) != NOBODY


def _rates(played: _Played, opponent: Agent | None, reference: Agent, seed: int) -> pd.DataFrame:
    won = np.array([match_winner(final) for final in played.finals]) == played.seats
    matches = np.bincount(played.units, played.is_last)
    plain = mean_share(linearised(np.bincount(played.units, won), matches))
    adjusted = np.bincount(played.units, _without_luck(played, won, opponent, reference, seed))
    if opponent and len(won):  # its sums are changes from the worth of 0-0
        adjusted += match_values(int(played.finals["target"][0]))[0, 0] * matches
    estimate, low, high = SHARE.clip(mean_test(linearised(adjusted, matches), SHARE)[:3])
    note = ""
    if matches.sum() < _FEWEST_MATCHES:  # their spread says nothing yet
        low, high = min(low, plain.low), max(high, plain.high)
        note = "too few matches" if len(won) else "no finished match"
    rows = pd.Index(["plain", "adjusted"], name="win rate")
    table = pd.DataFrame([tuple(plain), (estimate, low, high)], rows, Estimate._fields)
    table.insert(0, "opponent", played.name)
    return table.assign(
        matches=int(matches.sum()),
        unfinished=played.unfinished,
        luck_taken_out=["none", "the deals' and the opponent's" if opponent else "the deals'"],
        note=note,
        agent_id="" if played.agent_id == _PERSON else played.agent_id,
    )


def _without_luck(played: _Played, won: np.ndarray, opponent: Agent | None, reference: Agent, seed: int) -> np.ndarray:
    """What each hand adds to its match's result, once the luck is taken out."""
    rng = generator(seed, "luck")
    found = np.zeros(len(won))
    for start in range(0, len(won), _HANDS_AT_ONCE):
        own = slice(start, start + _HANDS_AT_ONCE)
        finals, seats = played.finals[own], played.seats[own]
        of_any_deal = _worth(_dealt(finals, rng, again=True), seats, reference, opponent or reference, rng)
        if opponent:
            found[own] = of_any_deal - _of_score(finals, seats) + _skill(finals, seats, reference, opponent, rng)
        else:
            of_this_deal = _worth(_dealt(finals, rng, again=False), seats, reference, reference, rng)
            found[own] = won[own] + of_any_deal - of_this_deal
    return found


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

    A room and the play screen log its id. Without that, it is the only opponent without an id, or the only one with
    its name, and its moves are checked.
    """
    if _is_identified(played) or not len(played.finals):
        return played.agent_id == agent_id(agent)
    if [other.name for other in against].count(played.name) > 1:  # versions of an agent play too much alike to tell
        return False
    names = [other.name for other in against if not _is_identified(other)]
    if len(names) > 1:
        name = logged_name(agent) if logged_name(agent) in names else agent.name
        if name not in names:
            raise ValueError(f"{agent.name} could have been {' or '.join(names)}; keep the hands against one of them")
        if played.name != name:
            return False
    moves = _unexplained(played, agent, seed)
    if moves.sum() > max(_MOST_UNEXPLAINED * len(moves), 3):
        raise ValueError(
            f"{agent.name} would not have made {moves.mean():.0%} of the moves of {played.name}; pass the very agent "
            "that was played, with the cases that it had then, or leave out the opponent, as for a person"
        )
    return True


def _is_identified(played: _Played) -> bool:
    return played.agent_id == _PERSON or is_comparable_id(played.agent_id)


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
