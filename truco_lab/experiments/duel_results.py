"""What a duel leaves: its matches and hands, and everything computed from them."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab._util.statistics import holm, mean_estimate, mean_share, mean_test
from truco_lab.cases.deception import PAPER
from truco_lab.cases.hands import check_log, table_of
from truco_lab.cases.replay import seats_of
from truco_lab.experiments.rates import PAPER_RATES, RATE_FIELDS, behaviour, unit_rates
from truco_lab.experiments.units import SHARE, Unit, unit_of
from truco_lab.game.rules import Rules
from truco_lab.game.tables import hand_places
from truco_lab.game.words import replay
from truco_lab.io.logs import read_hands

MOST_MATCHES_KEPT = 200_000
MATCH_MEASURES = ("win_rate", "hands_per_match", "falta_share")


def hand_log(matches: np.ndarray, finals: np.ndarray, names: tuple[str, ...], rules: Rules) -> pd.DataFrame:
    match, hand, mao = hand_places(matches)
    players = pd.array(names, "str")
    seats = {
        "mao_player": players.take(mao),
        "pe_player": players.take(1 - mao),
        "mao_source": "agent",
        "pe_source": "agent",
    }
    return table_of(finals, rules, match=match, pair=match // 2, hand=hand, **seats)


@dataclass(frozen=True, eq=False, repr=False)
class DuelResult:
    """Rates are the first agent's. Intervals are 95%, over the deals only, with the duplicate pair as their unit."""

    names: tuple[str, str]
    data: str
    seed: int
    rules: Rules
    _matches: np.ndarray
    _finals: np.ndarray | None
    _log: Path | None = None

    @property
    def win_rate(self) -> float:
        return float(self.pair_wins().mean())

    @property
    def interval(self) -> tuple[float, float]:
        _, low, high = mean_share(self.pair_wins())
        return low, high

    @property
    def hands_per_match(self) -> float:
        return float(self._matches["hands"].mean())

    @property
    def falta_share(self) -> float:
        """The share of matches that an accepted falta envido ended."""
        return float(self._matches["by_falta"].mean())

    @property
    def summary(self) -> pd.DataFrame:
        """The win rate, the hands per match and the falta share, with intervals."""
        rows = {name: mean_estimate(values, unit_of(name)) for name, values in self.pair_results().items()}
        return pd.DataFrame(rows.values(), pd.Index(rows, name="measure"))

    @cached_property
    def matches(self) -> pd.DataFrame:
        m = self._matches
        numbers = {"match": m["number"], "pair": m["number"] // 2}
        outcome = {"winner": pd.Categorical.from_codes(m["winner"], self.names), "won": m["winner"] == 0}
        scores = {"score": m["score"][:, 0], "opponent_score": m["score"][:, 1]}
        return pd.DataFrame(numbers | outcome | scores | {"hands": m["hands"], "by_falta": m["by_falta"]})

    @cached_property
    def hands(self) -> pd.DataFrame:
        if self._finals is None and self._log:
            return read_hands(self._log, self.rules)
        return hand_log(self._matches, self.final_states(), self.names, self.rules)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        return replay(self.hands)

    @cached_property
    def behaviour(self) -> pd.DataFrame:
        return behaviour(self.decisions, "player")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The win rate minus a half, and the first agent's rates minus the second's, with Holm-corrected p-values."""
        values = self.pair_differences()
        tests = [
            mean_test(v, Unit(-0.5, 0.5) if name == "win_rate" else SHARE.difference) for name, v in values.items()
        ]
        table = pd.DataFrame(tests, pd.Index(values, name="measure"))
        return table.assign(p_holm=holm(table["p"]), spread=[v.std() for v in values.values()])

    def pair_wins(self) -> np.ndarray:
        return self.pair_results()["win_rate"]

    def pair_differences(self) -> dict[str, np.ndarray]:
        first, second = self.pair_rates()
        return {"win_rate": self.pair_wins() - 0.5} | {
            name: first[name, "all"] - second[name, "all"] for name in PAPER_RATES
        }

    def pair_results(self) -> dict[str, np.ndarray]:
        m = self._matches
        by_match = {"win_rate": m["winner"] == 0, "hands_per_match": m["hands"], "falta_share": m["by_falta"]}
        return {name: (values[::2].astype(float) + values[1::2]) / 2 for name, values in by_match.items()}

    def pair_measures(self) -> list[dict[str, np.ndarray]]:
        """Each agent's results and behaviour by pair. A rate of one kind of deception is named after it."""
        results = self.pair_results()
        return [
            results | {"win_rate": won} | {m if kind == "all" else f"{kind}_{m}": v for (m, kind), v in rates.items()}
            for won, rates in zip((results["win_rate"], 1 - results["win_rate"]), self.pair_rates(), strict=True)
        ]

    def pair_rates(self) -> list[dict[tuple[str, str], np.ndarray]]:
        """Each agent's behaviour, by (measure, kind), as one linearised value a pair."""
        decisions, match, player = self.coded_decisions()
        fields = {name: np.ascontiguousarray(decisions[name]) for name in RATE_FIELDS}
        matches = np.full(len(self._matches) // 2, 2)
        owns = (player == 0, player == 1)
        return [unit_rates({name: v[own] for name, v in fields.items()}, match[own] // 2, matches) for own in owns]

    def coded_decisions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Internal: the labelled decisions as records, with each one's match and player."""
        decisions = PAPER.decisions(self.final_states())
        match, _, mao = hand_places(self._matches)
        return decisions, match[decisions["hand_id"]], mao[decisions["hand_id"]] ^ seats_of(decisions)

    def final_states(self) -> np.ndarray:
        """Internal: the hands as the engine left them."""
        if self._finals is not None:
            return self._finals
        if self._log is None:
            raise ValueError(
                f"the hands of more than {MOST_MATCHES_KEPT:,} matches are kept only with log='hands.parquet'"
            )
        return check_log(self.hands).states

    def _sentences(self) -> list[str]:
        win, hands, falta = self.summary.to_numpy()
        return [
            f"{self.names[0]} won {win[0]:.1%} (95% interval {win[1]:.1%} to {win[2]:.1%}) "
            f"of {len(self._matches):,} duplicate matches against {self.names[1]}.",
            f"A match lasted {hands[0]:.1f} hands ({hands[1]:.1f} to {hands[2]:.1f}), "
            f"and a falta decided {falta[0]:.1%} ({falta[1]:.1%} to {falta[2]:.1%}).",
            f"Data: {self.data}. Seed: {self.seed}.",
        ]

    def __repr__(self) -> str:
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        low, high = (400 * end for end in self.interval)
        bar = (
            '<svg width="400" height="22" role="img" style="display:block">'
            '<rect y="4" width="400" height="14" fill="#ddd"/>'
            f'<rect y="4" width="{400 * self.win_rate:.1f}" height="14" fill="#56b4e9"/>'
            f'<path d="M{low:.1f} 7v8m0-4H{high:.1f}m0-4v8" stroke="#000" fill="none"/>'
            '<path d="M200 0v22" stroke="#666" stroke-dasharray="2"/></svg>'
        )
        return f"<div>{bar}{'<br>'.join(map(escape, self._sentences()))}</div>"
