"""A case-based policy that asks the cases about the opponent, instead of asking which answer once did well.

The paper's criteria confound an answer with the cards of its player: rare bets were made with strong hands, so they
look good. Here retrieval compares only what is public. Each retrieved case then supplies a hand that an opponent
really held in this position, and his reply to a bet. Our own cards are played against those hands, and the answer
with the best expected chance of winning the match is chosen.
"""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from truco_lab._util.compiled import Record, compiled
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.explanation import STAGES, WHY
from truco_lab.cbr.retrieval import NO_CASE, Retrieved, Retriever, defaults_and_eligible
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.agent import note_fallbacks
from truco_lab.game.engine import accepted_envido_pays, refused_envido_pays, with_call
from truco_lab.game.questions import GIVING_UP, Answer, Question, bit, is_about_tricks, is_raise
from truco_lab.game.solver import opponent_played, viewer_wins
from truco_lab.game.views import UNKNOWN
from truco_lab.game.words import as_batch, words_for
from truco_lab.selfplay.playouts import match_values, value_after

_PRIOR_CASES = 8
_UNIQUE_CODE = 40  # from here up, one card has each code
_OPPONENT = np.dtype([(name, "i1") for name in ("is_known", "high", "middle", "low", "envido", "bet", "refused")])
"""What a case tells of its opponent: his unplayed codes or his envido, the bet that he faced, and his reply."""
_FORECAST = np.dtype([("count", "f8"), ("he_refuses", "f8"), ("we_win", "f8"), ("merit", "f8")])


def _public_attributes(scenario: str) -> list[str]:
    if scenario.startswith(("truco", "card")):
        return ["on_turn", "truco_level", "winner_1", "opponent_1", "opponent_2"]
    return ["is_mao", "envido_calls"]


@dataclass(frozen=True, eq=False)
class ForesightAgent(CaseAgent):
    """Plays its cards against those that opponents held in the similar cases of `base`.

    It retrieves every case whose `similarity` reaches `threshold`, and lowers that until it has `min_cases`. It learns
    nothing from a case in which the opponent's cards, or for envido his value, were never seen. It is deterministic, so
    `seed` changes nothing.
    """

    base: CaseBase
    _: KW_ONLY
    min_cases: int = 100
    threshold: float = 0.98
    similarity: Similarity = field(default=Similarity(attributes=_public_attributes), repr=False)
    seed: int = 0
    name = "foresight"

    @property
    def clusters(self) -> np.ndarray:
        return np.zeros(len(self.base), np.int64)

    def prepare(self) -> None:
        _ = self._opponents

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        answers, eligible = defaults_and_eligible(views := as_batch(views, self.uses_counters))
        scores = self._forecasts(views, self._opponents[0].retrieve(views, _any_answer(eligible)))["merit"]
        is_decided = scores.max(axis=1) > -np.inf
        note_fallbacks(views[(eligible != 0) & ~is_decided], NO_CASE)
        return np.where(is_decided, scores.round(9).argmax(axis=1), answers)

    def neighbours_of(self, views: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        eligible = _any_answer(defaults_and_eligible(views)[1])
        return self._opponents[0].neighbours(views, eligible, left_out).assign(cluster=0)

    def votes_of(self, views: np.ndarray, left_out: pd.DataFrame | None, rng: np.random.Generator) -> pd.DataFrame:
        """The `merit` is the expected chance of winning the match."""
        found = self._opponents[0].retrieve(views, _any_answer(defaults_and_eligible(views)[1]), left_out)
        forecasts = self._forecasts(views, found)
        scores = forecasts["merit"].round(9)
        view, answer = np.nonzero(scores > -np.inf)
        chosen = scores.argmax(axis=1)[view] == answer
        is_tie = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) > 1
        only, best, _, passive, _ = WHY
        why = pd.Categorical(np.select([is_tie[view], np.bincount(view)[view] == 1], [passive, only], best), WHY)
        table = pd.DataFrame({"decision": view, "stage": "answer", "cluster": 0, "answer": words_for("answer", answer)})
        table = table.join(pd.DataFrame(forecasts[view, answer])).assign(
            chosen=chosen, why=pd.Series(why).where(chosen)
        )
        return table.astype({"stage": pd.CategoricalDtype(STAGES), "count": int})

    def _forecasts(self, views: np.ndarray, found: Retrieved) -> np.ndarray:
        forecasts = np.zeros((len(views), len(Answer)), _FORECAST)
        forecasts["merit"] = -np.inf
        values = match_values(int(views["target"].max(initial=1)))
        opponents = self._opponents[1].take(found.group)
        starts = np.searchsorted(found.query, np.arange(len(views) + 1))
        _forecast(views, starts, opponents, found.sums[:, 0].copy(), values, forecasts)
        return forecasts

    @cached_property
    def _opponents(self) -> tuple[Retriever, np.ndarray]:
        """Cases that tell the same about the opponent are retrieved as one group."""
        opponents, groups = np.unique(_opponents_in(self.base.records), return_inverse=True)
        return Retriever(self, groups), opponents


def _any_answer(eligible: np.ndarray) -> np.ndarray:
    """Every case tells of its opponent, whatever its own answer was."""
    return np.where(eligible, -1, 0)


@compiled
def _opponents_in(cases: np.ndarray) -> np.ndarray:
    opponents = np.zeros(len(cases), _OPPONENT)
    for i, case in enumerate(cases):
        o, high, middle, low = opponents[i], case.true_opponent_high, case.true_opponent_middle, case.true_opponent_low
        o.is_known = high != UNKNOWN
        o.refused = is_raise(case.answer) and case.reply == Answer.REFUSE
        if is_raise(case.answer):
            o.bet = _bet_of(case.question, case.answer)
        if not is_about_tricks(case.question):
            o.is_known, o.envido = case.true_opponent_envido != UNKNOWN, case.true_opponent_envido
            continue
        for trick in range(min(opponent_played(case), 2)):
            played = (case.opponent_1, case.opponent_2)[trick]
            high, middle = (middle, low) if played == high else (high, low) if played == middle else (high, middle)
            low = np.int8(0)
        o.high, o.middle, o.low = high, middle, low
    return opponents


@compiled
def _bet_of(question: int, answer: int) -> int:
    """The truco levels count as one bet, since the cases that raise are few."""
    return Answer.TRUCO.value if is_about_tricks(question) else answer


@compiled
def _forecast(
    views: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    forecasts: np.ndarray,
) -> None:
    for i, v in enumerate(views):
        opponents, weights = found[starts[i] : starts[i + 1]], counts[starts[i] : starts[i + 1]]
        count, wins = 0.0, 0.0
        for answer in range(Answer.HIGH + 1 if len(opponents) else 0):
            if v.legal & ~GIVING_UP & bit(answer):
                if count == 0 or answer >= Answer.LOW:
                    count, _, wins = _play_against(v, opponents, weights, answer, 0)
                f = forecasts[i, answer]
                f.count, f.we_win = count, (wins + 0.5) / (count + 1)
                if is_raise(answer):
                    _foresee_reply(f, *_play_against(v, opponents, weights, answer, _bet_of(v.question, answer)))
                f.merit = _expected_value(v, values, answer, f.he_refuses, f.we_win)


@compiled
def _play_against(
    v: Record, opponents: np.ndarray, weights: np.ndarray, answer: int, bet: int
) -> tuple[float, float, float]:
    """Of the possible opponents, or those who faced `bet`: their number, its refusals, and our wins over the rest."""
    count = refusals = wins = 0.0
    for i, o in enumerate(opponents):
        holds_our_card = o.high >= _UNIQUE_CODE and o.high in (v.high, v.middle, v.low)
        if o.is_known and not holds_our_card and (bet == 0 or o.bet == bet):
            count += weights[i]
            if bet and o.refused:
                refusals += weights[i]
            elif is_about_tricks(v.question):
                wins += weights[i] * viewer_wins(v, o.high, o.middle, o.low, answer)
            else:
                wins += weights[i] * (v.envido + v.is_mao > o.envido)
    return count, refusals, wins


@compiled
def _foresee_reply(f: Record, count: float, refusals: float, wins: float) -> None:
    """Where few cases made the bet, lean on a cautious guess: a third refuse, and all with hands that we beat."""
    f.count, f.he_refuses = count, (refusals + _PRIOR_CASES / 3) / (count + _PRIOR_CASES)
    cautious = max(f.we_win - f.he_refuses, 0) / (1 - f.he_refuses)
    f.we_win = (wins + _PRIOR_CASES * cautious) / (count - refusals + _PRIOR_CASES)


@compiled
def _expected_value(v: Record, values: np.ndarray, answer: int, refuses: float, wins: float) -> float:
    own, other = v.score + v.gained, v.opponent_score + v.conceded
    if is_about_tricks(v.question):
        stake = v.truco_level + 1 + is_raise(answer)
        won, lost, conceded = stake, stake, stake - 1
    else:
        calls = with_call(v.envido_calls, answer) if is_raise(answer) else v.envido_calls
        won, lost = accepted_envido_pays(v, calls, own, other), accepted_envido_pays(v, calls, other, own)
        conceded = refused_envido_pays(calls)
    if answer == Answer.REFUSE:
        return value_after(values, own, other, 0, conceded)
    if answer == Answer.PASS and v.question == Question.ENVIDO_CALL:
        return value_after(values, own, other, 0, 0)
    played_out = wins * value_after(values, own, other, won, 0) + (1 - wins) * value_after(values, own, other, 0, lost)
    return refuses * value_after(values, own, other, conceded, 0) + (1 - refuses) * played_out
