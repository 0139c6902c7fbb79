"""The agent of the authors' own program, as we read it from their source. It plays from their raw rows.

A row is a whole hand as seat 1 saw it, mirrors and damage included, with the clusters that they stored. "We" are seat
1, so a `quem` (who) cell is 1 for us and 2 for him. Each level of a bet is voted yes or no, a card is voted by its
rank, and a few rules override the votes. docs/method.md sets this beside the paper's text.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import remembered, take
from truco_lab._util.checks import one_of, require_type
from truco_lab._util.compiled import Record, compiled
from truco_lab.cbr.reuse import POLICIES
from truco_lab.cbr.schemes import binned
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.engine import FALTA_ENVIDO, FIRST_ENVIDO, REAL_ENVIDO, STANDARD, Rules
from truco_lab.game.questions import Answer, Question
from truco_lab.game.views import Side, card_to_beat, cards_left
from truco_lab.game.words import as_batch
from truco_lab.io.authors import ACTIVE, DUMP
from truco_lab.io.files import checksum
from truco_lab.io.logs import read_cells
from truco_lab.paper.data import HOW_TO_GET_HUMAN_DATA, Dataset

ACTIVE_ROWS = 4206  # the later ones lack their clusters
_US, _HIM = 1, 2
_NO, _YES, _NEITHER = 0, 1, -1
_MISSING = -999  # an empty cell, or an attribute that a query lacks
_TRICKS = ("primeira", "segunda", "terceira")
_DEALT = {"cartaAltaRobo": "high", "cartaMediaRobo": "middle", "cartaBaixaRobo": "low"}
_SCORES = {"tentosAnterioresRobo": "score", "tentosAnterioresHumano": "opponent_score"}
_ENVIDOS = ("quemPediuEnvido", "quemPediuRealEnvido", "quemPediuFaltaEnvido")
_TRUCOS = ("Truco", "Retruco", "ValeQuatro")
_WINNERS = ("ganhadorPrimeiraRodada", "ganhadorSegundaRodada")
_PLAYED = [f"{trick}Carta{player}" for trick in _TRICKS for player in ("Robo", "Humano")]
_CALLS = [f"{word}{call}" for call in _TRUCOS for word in ("quem", "quando")]
# Each compared column, with the range of its measure; 1 is equality. The first three are the tricks' filters.
_COMPARED = {
    **dict.fromkeys(
        ("jogadorMao", *_WINNERS, "pontosEnvidoRobo", "primeiraCartaRoboClustering", *_ENVIDOS, *_CALLS), 1
    ),
    **dict.fromkeys((*_DEALT, *_PLAYED), 52),
    **dict.fromkeys(_SCORES, 24),
}
_PLACES = {column: place for place, column in enumerate(_COMPARED)}
_RANGES = np.array(list(_COMPARED.values()))
_TRUCO_CLUSTERS = [
    ("clusterQuemTrucoPrimeiraMao", "clusterQuemTrucoPrimeiraPe"),
    ("clusterQuemTrucoSegundaGanhouAnterior", "clusterQuemTrucoSegundaPerdeuAnterior"),
    ("clusterQuemTrucoTerceiraGanhouAnterior", "clusterQuemTrucoTerceiraPerdeuAnterior"),
]
_CARD_CLUSTERS = [
    ("clusterPrimeiraCartaAgenteMao", "clusterPrimeiraCartaAgentePe"),
    ("clusterSegundaCartaAgenteGanhouAprimeira", "clusterSegundaCartaAgentePerdeuAprimeira"),
]
_WHO = np.array([_MISSING, _US, _HIM, 0])  # by a view's Side; 0 is a tie
_RANKS = np.array([_MISSING, 4, 16, 46])  # their groups of the low, middle and high card
_CARD_GROUPS = (16, 4, 46, -10, -15)  # in the order that breaks ties; any other negative one comes last
_CARD_ANSWERS = np.array([Answer.MIDDLE, Answer.LOW, Answer.HIGH])
_WHOLE = 312  # an attribute's similarity, in parts that both 52 and 24 divide
_OF_ENVIDO = ("is_mao", "on_turn", "envido", "score", "opponent_score", "envido_calls", "envido_caller")
_OF_CARDS = (
    *("is_mao", "table", "high", "middle", "low", "rank_1", "winner_1", "winner_2"),
    *(f"{side}_{trick}" for side in ("own", "opponent") for trick in (1, 2, 3)),
)
_SAME_LEADER_FROM = np.array([9999, 12, 0])  # by trick: after how many lowerings rows with the same leader will do


class _Found(NamedTuple):
    """The rows that a batch of queries retrieved."""

    query: np.ndarray
    row: np.ndarray
    queries: int

    def where(self, is_kept: np.ndarray) -> "_Found":
        return _Found(self.query[is_kept], self.row[is_kept], self.queries)

    def number(self, is_counted: np.ndarray) -> np.ndarray:
        return np.bincount(self.query[is_counted], minlength=self.queries)

    def best(self, labels: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """By query, the label whose rows have the best mean outcome, or -1. Ties: the larger group, the lower label."""
        size = labels.max(initial=0) + 1
        count, total = (
            np.bincount(self.query * size + labels, weights, self.queries * size).reshape(-1, size)
            for weights in (None, outcomes[self.row])
        )
        mean = np.where(count > 0, total / np.maximum(count, 1), -np.inf)
        is_best = mean == mean.max(axis=1, keepdims=True)
        return np.where(count.any(axis=1), (count * is_best).argmax(axis=1), -1)


class AuthorsAgent(Agent):
    """The authors' own program with one of the four `policy` names, on the rows of the `data` that `load_data` gives.

    With `active` it has their ACTIVE rows, and else BASELINE's. `crossed` makes low envido values search the rows of
    high ones and the reverse, as their agent did in the expert's log. It is deterministic.
    """

    def __init__(self, data: Dataset, policy: str = "PVCNPS", *, active: bool = False, crossed: bool = False) -> None:
        require_type("data", data, Dataset, "what load_data() returns")
        if not data.folder or (active and not data.has_learning):
            raise FileNotFoundError(f"the authors' agent plays from the authors' own files. {HOW_TO_GET_HUMAN_DATA}")
        self.policy = one_of("policy", policy, POLICIES)
        self.active, self.crossed = active, crossed
        self.name = f"authors-{self.policy}{'-active' if active else ''}{'-crossed' if crossed else ''}"
        self._dataset = replace(data)
        path = data.folder / (ACTIVE if active else DUMP)
        self._checksum = checksum(path)
        self._rows = _read_rows(path, self._checksum, ACTIVE_ROWS if active else None)
        self._uses_clusters, self._by_victory = (
            POLICIES[self.policy].extra is not None,
            POLICIES[self.policy].intra == "PV",
        )

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {"data": self._dataset, "policy": self.policy, "active": self.active, "crossed": self.crossed}

    @property
    def identity(self) -> tuple[str, str]:
        """Internal: it plays alike from the same file in any folder."""
        return self.name, self._checksum

    @property
    def data(self) -> str:
        return "human + expert (published), as the authors' rows" if self.active else "human, as the authors' rows"

    @property
    def rules(self) -> Rules:
        return STANDARD

    def __repr__(self) -> str:
        return f"AuthorsAgent(data, {self.policy!r}, active={self.active}, crossed={self.crossed})"

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        answers = routine_answers(views)
        family = np.where(answers == UNDECIDED, views["question"] // 2, -1)
        for number, decide in enumerate((self._envido, self._truco, self._card)):
            if len(own := np.flatnonzero(family == number)):
                answers[own] = decide(take(views, own))
        return answers

    def _envido(self, v: np.ndarray) -> np.ndarray:
        return self._rows.once(("envido", self.policy, self.crossed), v, _OF_ENVIDO, self._envido_vote)

    def _envido_vote(self, v: np.ndarray) -> np.ndarray:
        """To reply, vote on the standing level. On a yes, or to open on our turn, take the highest level voted yes."""
        rows = self._rows
        standing = np.digitize(v["envido_calls"], [FIRST_ENVIDO, REAL_ENVIDO, FALTA_ENVIDO])
        side = (v["envido"] >= 20) != self.crossed
        yes = np.zeros((4, len(v)), bool)
        for level in (1, 2, 3):
            found = rows.envido.retrieve(_envido_query(v, level), 2 * v["is_mao"] + side, np.zeros(len(v), int))
            yes[level] = self._bet(
                found, rows.envido_says[level, found.row], rows.envido_cluster[found.row], rows.envido_bets
            )
        stays = np.where(standing > 0, yes[standing, np.arange(len(v))], v["on_turn"] == 1)
        answers = np.select([standing == 0, stays], [Answer.PASS, Answer.ACCEPT], Answer.REFUSE)
        for level in (1, 2, 3):
            answers[stays & (standing < level) & yes[level]] = Answer.ENVIDO + level - 1
        return answers

    def _truco(self, v: np.ndarray) -> np.ndarray:
        rows, trick, level = self._rows, v["table"] // 2, v["truco_level"]
        found = rows.truco.retrieve(_truco_query(v), rows.group_of(v), trick)
        own_trick, own_level = trick[found.query], level[found.query]
        clusters = rows.truco_cluster[own_trick, found.row]
        accepts = self._bet(found, rows.accept_says[own_level, found.row], clusters, rows.truco_bets)
        calls = self._bet(found, rows.call_says[own_trick, own_level + 1, found.row], clusters, rows.truco_bets)
        accepts = _overridden(v, accepts, False)
        calls = _overridden(v, calls, True) & (level < 3)
        is_reply = v["question"] == Question.TRUCO_REPLY
        if len(opening := np.flatnonzero(calls & ~is_reply)):
            calls[opening] = ~self._gives_up(take(v, opening))
        unraised = np.where(is_reply, Answer.ACCEPT, Answer.PASS)
        return np.select([is_reply & ~accepts, calls], [Answer.REFUSE, Answer.TRUCO + level], unraised)

    def _bet(self, found: _Found, says: np.ndarray, clusters: np.ndarray, bets: "_Bets") -> np.ndarray:
        """The vote on one level. `says` and `clusters` have an entry for each row found."""
        votes = self._in_best_cluster(found, says != _NEITHER, clusters, bets.is_won)
        found = found.where(votes)
        says = says[votes]
        yes = found.best(says, bets.is_won if self._by_victory else bets.points) == _YES
        if not self._by_victory:
            return yes
        # The check: a yes stands only if the bets that we did not refuse were won as often as lost.
        is_checked = bets.is_played[found.row] & (self._uses_clusters | (says == _YES))
        won, lost = (found.number(is_checked & outcome[found.row]) for outcome in (bets.is_won, bets.is_lost))
        return yes & (found.number(is_checked) > 0) & (won >= lost)

    def _in_best_cluster(
        self, found: _Found, votes: np.ndarray, clusters: np.ndarray, is_won: np.ndarray
    ) -> np.ndarray:
        """Which of the rows that may vote still do. The label 0 is no cluster."""
        if not self._uses_clusters:
            return votes
        votes = votes & (clusters > 0)
        return votes & (clusters == found.where(votes).best(clusters[votes], is_won)[found.query])

    def _card(self, v: np.ndarray) -> np.ndarray:
        group = self._card_vote(v, with_negative=False)
        voted = np.where(group >= 0, _CARD_ANSWERS[group], Answer.DECK)
        cards = _cards_by_rules(v, voted, Answer.MIDDLE.value if self._by_victory else Answer.HIGH.value)
        return np.where(self._gives_up(v), Answer.DECK, cards)

    def _gives_up(self, v: np.ndarray) -> np.ndarray:
        """The groups -10 and -15 stand for going to the deck. The last trick has no vote on cards."""
        gives_up = np.zeros(len(v), bool)
        early = np.flatnonzero(v["table"] < 4)
        group = self._card_vote(take(v, early), with_negative=True)
        gives_up[early] = (group == _CARD_GROUPS.index(-10)) | (group == _CARD_GROUPS.index(-15))
        return gives_up

    def _card_vote(self, v: np.ndarray, with_negative: bool) -> np.ndarray:
        """A place among the groups of cards, or -1. Every policy goes by the share of hands won."""
        vote = partial(self._best_card_group, with_negative=with_negative)
        return self._rows.once(("card", self._uses_clusters, with_negative), v, _OF_CARDS, vote)

    def _best_card_group(self, v: np.ndarray, with_negative: bool) -> np.ndarray:
        rows, trick = self._rows, v["table"] // 2
        found = rows.card.retrieve(_hand_query(v) if with_negative else _card_query(v), rows.group_of(v), trick)
        groups, clusters = (table[trick[found.query], found.row] for table in (rows.card_group, rows.card_cluster))
        votes = (groups >= 0) & (with_negative | (groups < len(_CARD_ANSWERS)))
        votes = self._in_best_cluster(found, votes, clusters, rows.hand_is_won)
        return found.where(votes).best(groups[votes], rows.hand_is_won)


# Queries: for each of their columns, a value for each view


def _mao(v: np.ndarray) -> np.ndarray:
    return np.where(v["is_mao"], _US, _HIM)


def _if(is_known: np.ndarray, values: Any) -> np.ndarray:
    return np.where(is_known, values, _MISSING)


def _scores(v: np.ndarray) -> dict[str, np.ndarray]:
    return {column: _if(v[field] != 0, v[field]) for column, field in _SCORES.items()}


def _caller(last_caller: np.ndarray, later_calls: np.ndarray) -> np.ndarray:
    """The players raise in turn."""
    return np.where((last_caller == Side.OWN) == (later_calls % 2 == 0), _US, _HIM)


def _envido_query(v: np.ndarray, level: int) -> dict[str, np.ndarray]:
    query = {"jogadorMao": _mao(v), "pontosEnvidoRobo": _if(v["envido"] != 0, v["envido"]), **_scores(v)}
    for column, call in list(zip(_ENVIDOS, (FIRST_ENVIDO, REAL_ENVIDO), strict=False))[: level - 1]:
        later_calls = np.bitwise_count(v["envido_calls"] // (2 * call))
        query[column] = _if(v["envido_calls"] & call, _caller(v["envido_caller"], later_calls))
    return query


def _hand_query(v: np.ndarray) -> dict[str, np.ndarray]:
    """Our dealt cards, each card that was played face up, and each finished trick's winner."""
    query = {"jogadorMao": _mao(v)} | {column: v[field] for column, field in _DEALT.items()}
    for number, trick in enumerate(_TRICKS, 1):
        for player, field in (("Robo", f"own_{number}"), ("Humano", f"opponent_{number}")):
            query[f"{trick}Carta{player}"] = _if(v[field] > 0, v[field])
    return query | {column: _WHO[v[f"winner_{number}"]] for number, column in enumerate(_WINNERS, 1)}


def _truco_query(v: np.ndarray) -> dict[str, np.ndarray]:
    """A view tells when a call was made only in the first trick, and for the call being answered."""
    query = _hand_query(v) | _scores(v)
    standing = v["truco_level"]
    trick = v["table"] // 2 + 1
    for level, call in enumerate(_TRUCOS, 1):
        is_answered = (standing == level) & (v["question"] == Question.TRUCO_REPLY)
        query[f"quem{call}"] = _if(standing >= level, _caller(v["truco_caller"], standing - level))
        query[f"quando{call}"] = _if((standing >= level) & ((trick == 1) | is_answered), trick)
    return query


def _card_query(v: np.ndarray) -> dict[str, np.ndarray]:
    """In the second trick, a tied first one counts as the mão's, and our first card's rank joins."""
    query = _hand_query(v)
    query[_WINNERS[0]] = np.where(v["winner_1"] == Side.TIE, _mao(v), query[_WINNERS[0]])
    return query | {"primeiraCartaRoboClustering": _RANKS[v["rank_1"]]}


# The rows, and retrieval


class _Bets(NamedTuple):
    """By row, what came of one family of bet."""

    is_played: np.ndarray  # somebody called, and we did not refuse
    is_won: np.ndarray
    is_lost: np.ndarray
    points: np.ndarray


class _Index:
    """The rows that are flagged as useful for one family, by their group. A row of the group -1 is never searched."""

    def __init__(self, cells: pd.DataFrame, flag: str, groups: np.ndarray) -> None:
        usable = np.flatnonzero((cells[flag] == 1) & (groups >= 0))
        self._rows = usable[np.argsort(groups[usable], kind="stable")]
        self._starts = np.searchsorted(groups[self._rows], np.arange(max(groups.max(initial=0), 3) + 2))
        self._values = np.ascontiguousarray(cells[list(_COMPARED)].to_numpy(np.int16)[self._rows].T)

    def retrieve(self, query: dict[str, np.ndarray], groups: np.ndarray, tricks: np.ndarray) -> _Found:
        wanted = np.full((len(groups), len(_COMPARED)), _MISSING, np.int16)
        for column, values in query.items():
            wanted[:, _PLACES[column]] = values
        queries, places = _retrieve(self._values, self._starts, wanted, groups.astype(int), tricks.astype(int))
        return _Found(queries, self._rows[places], len(groups))


@compiled
def _retrieve(
    values: np.ndarray, starts: np.ndarray, queries: np.ndarray, groups: np.ndarray, tricks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    asked, found = [], []
    for i, query in enumerate(queries):
        first = starts[groups[i]]
        for row in _reached(values, first, starts[groups[i] + 1], query, tricks[i]):
            asked.append(i)
            found.append(first + row)
    return np.asarray(asked), np.asarray(found)


@compiled
def _reached(values: np.ndarray, first: int, end: int, query: np.ndarray, trick: int) -> np.ndarray:
    """Lower the threshold from 0.98 until one row reaches it, among those that pass the filter of the query's trick."""
    distances, whole = _distances(values, first, end, query)
    mao, before = values[0][first:end], values[trick][first:end]
    passes = before == query[trick]
    lowerings = _lowerings(distances, passes, whole)
    if lowerings > _SAME_LEADER_FROM[trick]:
        leader = query[0] if query[trick] == 0 else query[trick]
        same_leader = (before == leader) | ((before == 0) & (mao == leader))
        instead = max(_lowerings(distances, same_leader, whole), _SAME_LEADER_FROM[trick])
        if instead < lowerings:
            passes, lowerings = same_leader, instead
    return np.flatnonzero(passes & (distances <= (lowerings + 1) * whole // 50))


@compiled
def _distances(values: np.ndarray, first: int, end: int, query: np.ndarray) -> tuple[np.ndarray, int]:
    """How far each row's summed similarity falls short of the whole, and that whole. An empty cell scores 0."""
    distances = np.zeros(end - first, np.int16)
    whole = 0
    for column, wanted in enumerate(query):
        if wanted == _MISSING:
            continue
        whole += _WHOLE
        cells = values[column][first:end]
        cost = np.int16(_WHOLE // _RANGES[column])
        for row in range(len(cells)):
            gap = np.int16(abs(cells[row] - wanted) * cost)
            is_nothing = cells[row] == _MISSING or (cost == _WHOLE and gap != 0)
            distances[row] += np.int16(_WHOLE) if is_nothing else gap
    return distances, whole


@compiled
def _lowerings(distances: np.ndarray, passes: np.ndarray, whole: int) -> int:
    """How often the threshold must fall by 0.02 for one of these rows to reach it."""
    least = 100 * whole
    for row in range(len(distances)):
        least = min(least, distances[row] if passes[row] else least)
    return max((50 * least - 1) // whole, 0)


class _Rows:
    """What each row says and how it ended. Tables are by trick, from 0, and by level of a bet, from 1."""

    def __init__(self, cells: pd.DataFrame) -> None:
        def column(name: str) -> np.ndarray:
            return cells[name].replace(_MISSING, 0).to_numpy()

        def by_leader(trick: int, led: str, followed: str) -> np.ndarray:
            before = column(("jogadorMao", *_WINNERS)[trick])
            return np.where(np.where(before == 0, column("jogadorMao"), before) == _US, column(led), column(followed))

        def bets(family: str, callers: np.ndarray) -> _Bets:
            winner = column(f"quemGanhou{family}")
            is_refused = column(f"quemNegou{family}") == _US
            return _Bets(callers.any(axis=0) & ~is_refused, winner == _US, winner == _HIM, column(f"saldo{family}"))

        sides = 2 * (column("jogadorMao") == _US) + (column("pontosEnvidoRobo") >= 20)
        self.envido = _Index(cells, "utilEnvido", np.where(column("clusteringIndexacaoPontos") > 0, sides, -1))
        hands = cells[cells["clusteringindexacao"] > 0].groupby("clusteringindexacao")
        self._centres = hands[[f"{name}Clustering" for name in _DEALT]].mean().to_numpy()
        groups = hands.ngroup().reindex(cells.index, fill_value=-1).to_numpy()
        self.truco = _Index(cells, "utilTruco", groups)
        self.card = _Index(cells, "utilCarta", groups)

        envidos = np.array([column(name) for name in _ENVIDOS])
        self.envido_says = _envido_says(envidos, column("quemNegouEnvido") == _US)
        self.envido_cluster = by_leader(0, "clusterQuemEnvidoAgenteMao", "clusterQuemEnvidoAgentePe")
        self.envido_bets = bets("Envido", envidos)

        who, when = (np.array([column(f"{word}{call}") for call in _TRUCOS]) for word in ("quem", "quando"))
        self.accept_says, self.call_says = _truco_says(who, when, column("quemNegouTruco") == _US)
        self.truco_cluster = np.array([by_leader(trick, *names) for trick, names in enumerate(_TRUCO_CLUSTERS)])
        self.truco_bets = bets("Truco", who)

        ranks = np.array([column(f"{trick}CartaRoboClustering") for trick in _TRICKS[:2]])
        order = [*_CARD_GROUPS, *sorted(set(ranks[ranks < 0].tolist()) - set(_CARD_GROUPS))]
        self.card_group = pd.Index(order).get_indexer(ranks.ravel()).reshape(ranks.shape)
        self.card_cluster = np.array([by_leader(trick, *names) for trick, names in enumerate(_CARD_CLUSTERS)])
        self.hand_is_won = column("ganhadorMao") == _US
        self._votes: dict[tuple, dict[bytes, int]] = defaultdict(dict)

    def once(self, kind: tuple, v: np.ndarray, fields: Sequence[str], vote: Callable) -> np.ndarray:
        """Positions repeat, so a vote of each `kind` is held once for each value of the `fields` that it reads."""
        positions = np.column_stack([v[field] for field in fields]).astype(np.int8)
        return remembered(self._votes[kind], positions, lambda new: vote(take(v, np.array(new))))

    def group_of(self, v: np.ndarray) -> np.ndarray:
        """The group whose mean hand is nearest to ours, in bins. They bin a high card of code 2 as 0."""
        hand = np.column_stack([binned(v["high"]) * (v["high"] != 2), binned(v["middle"]), binned(v["low"])])
        return np.abs(hand[:, None] - self._centres).sum(axis=2).argmin(axis=1) if len(self._centres) else 0 * v["high"]


def _envido_says(callers: np.ndarray, we_refused: np.ndarray) -> np.ndarray:
    """A row says yes whoever made the bet."""
    says = np.full((4, len(we_refused)), _NEITHER)
    for level in (1, 2, 3):
        is_no = ~callers[level - 1 :].any(axis=0) | ((callers[level - 1] == _HIM) & we_refused)
        says[level] = np.where(is_no, _NO, _YES)
    return says


def _truco_says(who: np.ndarray, when: np.ndarray, we_refused: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On accepting a level, and by trick on calling it."""
    accept = np.full((4, len(we_refused)), _NEITHER)
    call = np.full((3, 5, len(we_refused)), _NEITHER)
    for level in (1, 2, 3):
        is_called = who[level - 1] > 0
        went_higher = who[level:].any(axis=0)
        refused_it = (who[level - 1] == _HIM) & ~went_higher & we_refused
        is_no, is_yes = refused_it | ~(is_called | went_higher), went_higher | ~we_refused
        accept[level] = np.select([is_no, is_yes], [_NO, _YES], _NEITHER)
        for trick in range(3):
            in_this_trick = ((who[level - 1 :] > 0) & (when[level - 1 :] == trick + 1)).any(axis=0)
            call[trick, level] = np.select([refused_it | ~in_this_trick, is_yes], [_NO, _YES], _NEITHER)
    return accept, call


@lru_cache(maxsize=4)
def _read_rows(path: Path, checksum: str, count: int | None) -> _Rows:
    """The `checksum` only keeps a changed file from being taken for the one that was read."""
    cells = read_cells(path).iloc[:count].reset_index(drop=True)
    try:
        return _Rows(cells.apply(pd.to_numeric, errors="coerce").fillna(_MISSING).astype(int))
    except KeyError as error:
        raise ValueError(f"{path}: the authors' agent needs a column that this copy lacks: {error}") from None


# The rules that override the votes. Numbers are card codes, and later lines win.


@compiled
def _lead(v: Record) -> int:
    """His card on the table, or -1."""
    return card_to_beat(v) if v.table % 2 and v.on_turn else -1


@compiled
def _overridden(views: np.ndarray, votes: np.ndarray, is_call: bool) -> np.ndarray:
    """The votes on accepting truco, or on calling or raising it."""
    for i, v in enumerate(views):
        if v.table < 2:
            votes[i] = votes[i] and not (is_call and v.is_mao and v.truco_level == 0)
        else:
            votes[i] = _in_second_trick(v, votes[i], is_call) if v.table < 4 else _in_third_trick(v, votes[i], is_call)
    return votes


@compiled
def _in_second_trick(v: Record, yes: bool, is_call: bool) -> bool:
    left = sorted([code for code in cards_left(v) if code])
    lead = _lead(v)
    worst, best = left[0], left[-1]
    if v.winner_1 == Side.OPPONENT and worst < lead:
        yes = False
    if v.winner_1 == Side.OWN and best >= 40:
        yes = True
    if v.winner_1 == Side.TIE and lead >= 0 and not worst == best == lead:
        yes = best > lead
    if v.winner_1 == Side.TIE and lead < 0 and (best > 40 or worst < 6):
        yes = best > 40
    if is_call and v.winner_1 != Side.TIE and v.rank_1 != 1:
        yes = best >= 16 and (yes or (best > 16 and v.winner_1 == Side.OWN))
    return yes


@compiled
def _in_third_trick(v: Record, yes: bool, is_call: bool) -> bool:
    card = max(max(cards_left(v)), v.own_3)
    lead = _lead(v)
    if v.winner_2 == Side.OPPONENT and lead >= 0 and (card > lead or (card == lead and v.winner_1 == Side.OWN)):
        yes = True
    if v.winner_2 == Side.OWN and card >= (40 if is_call else 24):
        yes = True
    he_has_won_a_trick = v.winner_1 == Side.OPPONENT or v.winner_2 == Side.OPPONENT
    return yes and card >= 6 and (he_has_won_a_trick or not is_call)


@compiled
def _cards_by_rules(views: np.ndarray, voted: np.ndarray, first_default: int) -> np.ndarray:
    """`voted` is DECK where the vote had no result."""
    cards = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        codes = cards_left(v)
        lead = _lead(v)
        card = voted[i]
        left = [Answer.LOW + place for place in range(3) if codes[place]]
        if card not in left:
            card = first_default if v.table < 2 else left[0] if v.winner_1 == Side.OWN else left[-1]
        (low, middle, high), chosen = codes, card
        if lead >= 0 and codes[chosen - Answer.LOW] > lead:
            card = min([answer for answer in left if codes[answer - Answer.LOW] > lead])
        if v.table == 1 and (high < lead or (chosen == Answer.MIDDLE and middle < lead)):
            card = Answer.LOW.value
        if v.table == 1 and chosen == Answer.LOW and low == lead < middle:
            card = Answer.MIDDLE.value
        if v.table == 3 and 0 < low < lead:
            card = left[-1]
        cards[i] = card
    return cards
