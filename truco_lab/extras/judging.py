"""Judging by playing hands on: a win rate without luck, the cost of each decision, and the formula of strength.

The first is after AIVAT (Burch and others, 2018).
Let W be a position's worth: the chance of winning the match once agents have finished the hand. A result is the sum of
all the changes in W. Those that a deal makes average zero, so leaving them out keeps the mean and loses noise. If the
opponent is a known agent, so do those that his moves and hidden cards make, and what remains is the player's own
answers against the reference's. W may be as wrong as it likes: that costs precision, and never biases.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import as_bytes, join, take
from truco_lab._util.checks import require_count, require_type
from truco_lab._util.compiled import compiled
from truco_lab._util.statistics import SHARE, Estimate, linearised, mean_estimate, mean_share, mean_test
from truco_lab._util.workers import derive, generator, one_thread, progress_bar
from truco_lab.cases.hands import Log, check_log
from truco_lab.cases.replay import replay
from truco_lab.extras.balanced import BalancedAgent
from truco_lab.extras.playouts import Course, match_values, play_out, respond, values_by_seat, worth_of
from truco_lab.game import engine
from truco_lab.game.agent import Agent, require_agent
from truco_lab.game.cards import CODES, NO_CARD, random_deals
from truco_lab.game.engine import MAO, NOBODY, STANDARD, match_winner
from truco_lab.game.odds import strength_of
from truco_lab.game.players import ScriptedAgent
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS
from truco_lab.game.solver import open_winner
from truco_lab.game.views import views_of

_TRIES_AT_ONCE = 50_000
_SECOND_TRY = 16  # times as many holdings, for a decision that none fitted
_SAMPLES = 128
_HANDS_AT_ONCE = 200
_MOST_UNEXPLAINED = 0.05
_FEWEST_MATCHES = 5


class _Played(NamedTuple):
    """One player's whole matches, hand by hand."""

    finals: np.ndarray
    seats: np.ndarray
    units: np.ndarray  # the duplicate pair, or else the match
    is_last: np.ndarray
    unfinished: int
    against_a_person: bool


def adjusted_win_rate(
    hands: pd.DataFrame, player: str, opponent: Agent | None = None, *, reference: Agent | None = None, seed: int = 0
) -> pd.DataFrame:
    """The win rate of `player` in the log `hands`, against each `opponent`: "plain", and "adjusted" for luck.

    The log must hold both players' cards. Only whole matches count, and the intervals cover other such matches. The
    luck of the deal is always taken out. Against the agent that is given as `opponent`, its luck is too. `reference`
    finishes hands in his place, and the more alike they play the narrower the interval. `seed` decides the samples.
    """
    reference = ScriptedAgent(bluff=0, slow_play=0) if reference is None else reference
    for agent in (reference, opponent or reference):
        require_agent(agent)
    if opponent and opponent.uses_counters:
        raise ValueError(f"{opponent.name} reads the counters, which single hands lack; leave out the opponent")
    against = _whole_matches(check_log(hands), player)
    fitting = _played_by(opponent, against, seed) if opponent else []
    tables = [
        _rates(played, opponent if name in fitting else None, reference, seed).assign(player=player, opponent=name)
        for name, played in against.items()
    ]
    if (table := pd.concat(tables))["note"].any():
        warnings.warn(f"under {_FEWEST_MATCHES} matches against an opponent are too few to conclude from", stacklevel=2)
    return table


def _rates(played: _Played, opponent: Agent | None, reference: Agent, seed: int) -> pd.DataFrame:
    rng, won = generator(seed, "luck"), np.array([match_winner(final) for final in played.finals]) == played.seats
    parts = []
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
    start_worth = match_values(int(played.finals["target"][0]))[0, 0] if opponent else 0
    adjusted = np.bincount(played.units, np.concatenate(parts)) + start_worth * matches
    plain = mean_share(linearised(np.bincount(played.units, won), matches))
    estimate, low, high = SHARE.clip(mean_test(linearised(adjusted, matches), SHARE)[:3])
    if are_few := matches.sum() < _FEWEST_MATCHES:  # their spread says nothing yet
        low, high = min(low, plain.low), max(high, plain.high)
    rows = pd.Index(["plain", "adjusted"], name="win rate")
    table = pd.DataFrame([tuple(plain), (estimate, low, high)], rows, Estimate._fields)
    about = {"luck_taken_out": ["none", "the deals' and the opponent's" if opponent else "the deals'"]}
    table = table.assign(matches=int(matches.sum()), unfinished=played.unfinished, seed=seed, **about)
    return table.assign(note="too few matches" if are_few else "")


def _whole_matches(log: Log, player: str) -> dict[str, _Played]:
    """By the opponent's name."""
    hands = log.hands.reindex(columns=["match", "pair", "hand", "mao_player", "pe_player", "mao_source", "pe_source"])
    names, sources = (hands.filter(like=kind).astype("string").fillna("unknown") for kind in ("player", "source"))
    if not (sits := (hands.filter(like="player").astype(object) == player).to_numpy()).any():
        known = ", ".join(pd.unique(names.to_numpy().ravel())[:20])
        raise ValueError(f"{player!r} plays no hand here; the players are {known}")
    rows, other = np.arange(len(hands)), sits[:, 0].astype(int)
    hands = hands.assign(seat=sits[:, 1].astype(int), opponent=names.to_numpy()[rows, other])
    own = hands.assign(is_person=sources.to_numpy()[rows, other] == "human")[sits.any(axis=1)]
    if len(unknown := own.index[(log.cards[own.index] == NO_CARD).any(axis=(1, 2))]):
        raise ValueError(f"row {unknown[0]} has cards that nobody saw, and luck needs both players' cards")
    against = {}
    for name, met in own.sort_values("hand", kind="stable").groupby("opponent", sort=False):
        matches = [rows for _, rows in met.groupby("match", sort=False, observed=True)]
        if whole := [rows for rows in matches if _is_whole(log.states[rows.index], rows["seat"].to_numpy())]:
            met = pd.concat(whole)
            units = pd.factorize(met["pair" if met["pair"].notna().all() else "match"])[0]
            is_last, unfinished = ~met["match"].duplicated(keep="last").to_numpy(), len(matches) - len(whole)
            against[name] = _Played(
                log.states[met.index], met["seat"].to_numpy(), units, is_last, unfinished, met["is_person"].any()
            )
    if not against:
        raise ValueError(f"{player!r} has no whole match here: each needs its id, and every hand and score from 0-0")
    return against


def _is_whole(finals: np.ndarray, seats: np.ndarray) -> bool:
    rows, by_player = np.arange(len(finals))[:, None], np.column_stack([seats, 1 - seats])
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
    seats, values = seats.repeat(_SAMPLES), values_by_seat(int(starts["target"][0]))
    return worth_of(play_out(starts, seats, own, other, rng), seats, values).reshape(-1, _SAMPLES).mean(axis=1)


def _of_score(finals: np.ndarray, seats: np.ndarray) -> np.ndarray:
    scores, rows = finals["score"], np.arange(len(seats))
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


def _played_by(agent: Agent, against: dict[str, _Played], seed: int) -> list[str]:
    """The opponents that this agent may have been. Another agent's chances would bias the estimate."""
    unexplained = {name: _unexplained(played, agent, seed) for name, played in against.items()}
    if len(against) == 1:  # a few odd moves pass only where nobody else can be meant
        fitting = [name for name, moves in unexplained.items() if moves.sum() <= max(_MOST_UNEXPLAINED * len(moves), 3)]
    else:
        shares = {name: moves.mean() for name, moves in unexplained.items() if not against[name].against_a_person}
        least = min([*shares.values(), _MOST_UNEXPLAINED])
        fitting = [name for name, share in shares.items() if share == least]
    if not fitting:
        odd = ", and ".join(f"{moves.mean():.0%} of the moves of {name}" for name, moves in unexplained.items())
        raise ValueError(
            f"{agent.name} would not have made {odd}; pass the very agent that was played, with the cases that it "
            "had then, or leave out the opponent, as for a person"
        )
    namesakes = [name for name in fitting if name.startswith(agent.name)]
    if len(fitting) > 1 and not namesakes:  # an erratic agent could have made anyone's moves
        raise ValueError(f"{agent.name} could have been {' or '.join(fitting)}; keep the hands against one of them")
    return namesakes or fitting


def _unexplained(played: _Played, agent: Agent, seed: int) -> np.ndarray:
    """For each move of the opponent's, whether this agent never makes it."""
    course, tries = Course(played.finals), _SAMPLES // 2
    decisions = np.flatnonzero(course.states["to_act"] != played.seats[course.hands])
    made, tried = course.made(take(course.states, decisions), decisions), take(course.states, decisions.repeat(tries))
    respond(tried, np.arange(len(tried)), agent.checked_answer(views_of(tried), generator(seed, "same agent")))
    is_same = (as_bytes(tried) == as_bytes(made).repeat(tries, axis=0)).all(axis=1)
    return ~is_same.reshape(len(decisions), tries).any(axis=1)


def decision_costs(
    hands: pd.DataFrame,
    decisions: pd.DataFrame | None = None,
    *,
    judge: BalancedAgent | None = None,
    samples: int = 64,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """The `decisions` made in the log `hands`, each with its `cost`. They are rows of `replay(hands)`, by default all.

    A cost is the change in the chance of winning the match against the `judge`'s own answer, with the judge finishing
    the hand in both seats. Below 0 it is a loss. The judge is by default a `BalancedAgent` under the log's rules.

    The opponent's hidden cards are sampled, even where the log has them. Of `samples` holdings that fit what he showed,
    those count with which the judge would have made his moves. If there are none, 16 times as many are tried, and the
    closest count. Only if none of those is even legal do the log's own cards serve, with any that fit for unseen ones.
    `seed` decides the samples, and `progress` shows a bar.
    """
    log = check_log(hands)
    decisions = replay(hands) if decisions is None else decisions
    judge = BalancedAgent(rules=log.rules, progress=progress) if judge is None else judge
    require_type("judge", judge, BalancedAgent, "a BalancedAgent")
    require_count("samples", samples)
    if judge.rules != log.rules:
        raise ValueError(f"the judge learned under {judge.rules}, but the hands were played under {log.rules}")
    course, rng = Course(log.states), generator(seed, "costs")
    places = _places(course, decisions)
    costs, is_done = np.zeros(len(course.states)), np.zeros(len(course.states), bool)
    left = np.unique(places)
    with progress_bar(len(left), "costs", progress) as bar:
        for tries, lenient in ((samples, False), (_SECOND_TRY * samples, True)):
            for batch in np.array_split(left, len(left) * tries // _TRIES_AT_ONCE + 1):
                states, targets = course.redealt(batch, tries, judge, rng, lenient)
                costs += course.gains((states, targets), judge, judge, judge.network.values, rng)
                is_done[targets] = True
                bar.update(is_done[batch].sum())
            left = left[~is_done[left]]
    # No holding at all may fit, as when both players sang flor, and a cost is still owed.
    costs += course.gains((take(course.states, left), left), judge, judge, judge.network.values, rng)
    return decisions.assign(cost=costs[places])


def _places(course: Course, decisions: pd.DataFrame) -> np.ndarray:
    """Where the decisions are in the course. Their cards and scores must agree, or they are another log's."""
    require_type("decisions", decisions, pd.DataFrame, "rows of replay(hands)")
    views = views_of(course.states)
    known = {"hand_id": course.hands, "step": course.states["length"]}
    known |= {"question": np.take(QUESTION_WORDS, views["question"]), "answer": np.take(ANSWER_WORDS, course.answers)}
    known |= {name: views[name] for name in ("high", "middle", "low", "envido", "score", "opponent_score")}
    if missing := [name for name in known if name not in decisions]:
        raise ValueError(f"decisions must be rows of replay(hands), but they lack the column {missing[0]}")
    asked = pd.MultiIndex.from_frame(decisions[list(known)].astype(object))
    places = pd.MultiIndex.from_arrays(list(known.values())).get_indexer(asked)
    if len(strangers := decisions.index[places < 0]):
        raise ValueError(f"decision {strangers[0]} is not one of these hands; pass rows of replay(hands)")
    return places


def judge_strength(deals: int = 40_000, seed: int = 0) -> pd.DataFrame:
    """How often each predictor names the solver's winner, on the half of the random `deals` that none was fitted on.

    "One number a hand" has the formula's form: a network scores each hand alone, and the higher score wins. `seed`
    decides the deals and the fits.
    """
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    cards = engine.new_states(random_deals(deals, derive(seed, "deals")), 0, STANDARD)["cards"]
    mao_wins, levels = _mao_wins(CODES[cards]), np.unique(CODES, return_inverse=True)[1][cards] / 7 - 1
    train, test = slice(deals // 2), slice(deals // 2, None)
    settings = {"hidden_layer_sizes": (32, 32), "early_stopping": True, "random_state": derive(seed, "network") % 2**32}
    with one_thread():
        alone = MLPRegressor(**settings).fit(
            levels[train].reshape(-1, 3), np.column_stack([mao_wins, ~mao_wins])[train].ravel()
        )
        both = MLPClassifier(**settings).fit(levels[train].reshape(-1, 6), mao_wins[train])
        predictions = {
            "the paper's formula": strength_of(cards[test, 0]) >= strength_of(cards[test, 1]),
            "network, one number a hand": alone.predict(levels[test, 0]) >= alone.predict(levels[test, 1]),
            "network, both hands and seats": both.predict(levels[test].reshape(-1, 6)),
        }
    right = {name: (predicted == mao_wins[test]).astype(float) for name, predicted in predictions.items()}
    formula = right["the paper's formula"]
    gains = {
        name: mean_estimate(hits - formula, SHARE.difference) for name, hits in right.items() if hits is not formula
    }
    rows = [(*mean_share(hits), *gains.get(name, (0.0, 0.0, 0.0))) for name, hits in right.items()]
    columns = ["accuracy", "low", "high", "gain", "gain_low", "gain_high"]
    return pd.DataFrame(rows, pd.Index(right, name="predictor"), columns).assign(data="random deals", seed=seed)


@compiled
def _mao_wins(codes: np.ndarray) -> np.ndarray:
    wins = np.empty(len(codes), np.bool_)
    for i, (mao, pe) in enumerate(codes.astype(np.int64)):
        wins[i] = open_winner((mao[0], mao[1], mao[2]), (pe[0], pe[1], pe[2]), 0) == MAO
    return wins
