"""Play many duplicate matches in step: each agent answers all the questions waiting for it at once."""

import numpy as np

from truco_lab.game import engine
from truco_lab.game.agent import Agent
from truco_lab.game.engine import MAO, NOBODY, PE
from truco_lab.game.match import closing_score, deal, match_winner, won_by_falta
from truco_lab.game.rules import Rules
from truco_lab.game.views import VIEW, look
from truco_lab.support.compiled import Record, compiled
from truco_lab.support.seeds import derive, generator

MATCH = np.dtype([("number", "i4"), ("hands", "i2"), ("score", "i2", 2), ("winner", "i1"), ("by_falta", "?")])
"""Players are 0 and 1. Matches 2k and 2k + 1 are a pair: the same deals, with the players in the other seats."""


def play_matches(agents: tuple[Agent, Agent], numbers: range, seed: int, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The finished matches, and the final states of their hands in order."""
    matches = np.zeros(len(numbers), MATCH)
    matches["number"] = numbers
    states = engine.new_states(np.zeros((len(numbers), 2, 3)), 0, rules)
    asked, deals = np.zeros(len(numbers), np.int8), derive(seed, "deals")
    _start(matches, states, asked, deals)
    rngs = [generator(seed, "player", player, numbers.start) for player in range(2)]
    finals, owners, count = np.empty(16 * states.nbytes, np.uint8), np.empty(16 * len(numbers), np.int64), 0
    player = idle = 0
    while idle < 2:
        views, tables = _waiting_for(player, asked, states)
        idle = 0 if len(tables) else idle + 1
        if len(tables):
            if count + len(tables) > len(owners):
                finals, owners = np.tile(finals, 2), np.tile(owners, 2)
            answers = agents[player].checked_answer(views, rngs[player])
            count = _advance(matches, states, asked, deals, tables, answers, finals.view(engine.STATE), owners, count)
        player = 1 - player
    in_order = finals.reshape(len(owners), -1).take(np.argsort(owners[:count], kind="stable"), axis=0)
    return matches, in_order.view(engine.STATE).ravel()


def hand_places(matches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hand of some matches: its match's number, its own number in the match, and the player who is mão."""
    lengths = matches["hands"].astype(int)
    match = np.repeat(matches["number"].astype(int), lengths)
    hand = np.arange(len(match)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return match, hand, (match + hand) % 2


@compiled
def _player_in(match: Record, seat: int) -> int:
    return (match.number + match.hands + seat) % 2


@compiled
def _next_hand(match: Record, s: Record, deals: int) -> None:
    deal(s.cards, deals, match.number // 2, match.hands)
    s.score[MAO], s.score[PE] = match.score[_player_in(match, MAO)], match.score[_player_in(match, PE)]
    engine.restart(s)


@compiled
def _start(matches: np.ndarray, states: np.ndarray, asked: np.ndarray, deals: int) -> None:
    for table, match in enumerate(matches):
        _next_hand(match, states[table], deals)
        asked[table] = _player_in(match, MAO)


@compiled
def _waiting_for(player: int, asked: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tables, count = np.empty(len(asked), np.int64), 0
    for table in range(len(asked)):
        tables[count] = table
        count += asked[table] == player
    views = np.zeros(count, VIEW)
    for i in range(count):
        look(states[tables[i]], views[i])
    return views, tables[:count]


@compiled
def _advance(
    matches: np.ndarray,
    states: np.ndarray,
    asked: np.ndarray,
    deals: int,
    tables: np.ndarray,
    answers: np.ndarray,
    finals: np.ndarray,
    owners: np.ndarray,
    count: int,
) -> int:
    """Apply the answers, add the hands that end to `finals`, and return how many it holds."""
    for i, table in enumerate(tables):
        match, s = matches[table], states[table]
        engine.respond(s, answers[i])
        if s.to_act == NOBODY:
            finals[count], owners[count] = s, table
            count += 1
            for seat in (MAO, PE):
                match.score[_player_in(match, seat)] = closing_score(s, seat)
            winner = match_winner(s)
            if winner != NOBODY:
                match.winner, match.by_falta = _player_in(match, winner), won_by_falta(s, winner)
            match.hands += 1
            if winner == NOBODY:
                _next_hand(match, s, deals)
        asked[table] = NOBODY if s.to_act == NOBODY else _player_in(match, s.to_act)
    return count
