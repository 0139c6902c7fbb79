"""What `tune` found, as tables, a plot, LaTeX and a paragraph."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import counted
from truco_lab._util.prose import in_prose, listed
from truco_lab._util.statistics import SHARE, Estimate, interval_text, mean_estimate
from truco_lab.cbr.casebase import CaseBase
from truco_lab.experiments.design import Design, software_in_words
from truco_lab.experiments.duels import DuelResult
from truco_lab.experiments.latex import latex_table
from truco_lab.experiments.printing import Printed
from truco_lab.experiments.rates import WIN_RATE, unit_name
from truco_lab.ranking.gains import Entry, mean_gain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "score_gain": ("gain in score, on held-out positions", SHARE.difference),
    "win_rate": ("wins against the reference", WIN_RATE),
    "balanced_win_rate": ("wins against balanced", WIN_RATE),
    "balanced_gain": ("that minus the reference's wins", SHARE.difference),
}
_BRACKETS = "Brackets are 95% deal intervals, for this base only."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning(Printed):
    """`best` is an agent, or a dict of schemes. `failures` has the error of each candidate that was left out."""

    best: Any
    failures: Mapping[Hashable, str]
    seed: int
    _base: CaseBase
    _entries: Mapping[Hashable, Entry]  # the reference first
    _winners: Mapping[str, int]  # by part, a place among the entries
    _choosing: np.ndarray  # by entry and part, the gain on the half that chose
    _gained: Mapping[str, np.ndarray]  # by part, the gain in each match of the other half
    _duels: list[DuelResult]  # best and reference, best and balanced, reference and balanced
    _matches: int
    _rounds: int
    _entry_notes: list[str]

    @property
    def tries(self) -> int:
        """The number of candidates, with the reference."""
        return len(self._entries)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each `measure` of `best`, with its deal interval.

        "score_gain" and "win_rate" compare it with the reference. "balanced_win_rate" is against `balanced`, and
        "balanced_gain" is that minus the reference's.
        """
        between, own, references = self._duels
        differences = own.pair_wins() - references.pair_wins()
        estimates = [
            mean_gain(np.sum(list(self._gained.values()), axis=0)),
            Estimate(between.win_rate, *between.interval),
            Estimate(own.win_rate, *own.interval),
            mean_estimate(differences, SHARE.difference) if any(self._winners.values()) else Estimate(0, 0, 0),
        ]
        table = pd.DataFrame(estimates).assign(unit=[unit_name(unit) for _, unit in _MEASURES.values()])
        table.insert(0, "measure", list(_MEASURES))
        return self._sourced(table)

    @cached_property
    def choices(self) -> pd.DataFrame:
        """A row for each `part`: the `candidate` that won it, and its `gain` in score on the held-out positions."""
        table = pd.DataFrame(map(mean_gain, self._gained.values())).rename(columns={"estimate": "gain"})
        table.insert(0, "part", list(self._winners))
        table.insert(1, "candidate", self._names[list(self._winners.values())])
        return self._sourced(table.assign(unit=unit_name(SHARE.difference)))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By candidate and part, the gain in score that decided the choice. The highest ones look better than they are.

        A cell is empty where the candidate does not play, or failed.
        """
        names = pd.Index(self._names, name="candidate", dtype=object, tupleize_cols=False)
        return pd.DataFrame(self._choosing, names, list(self._winners))

    @property
    def caption(self) -> str:
        """The tries, the sizes, the data and the seed, and what the intervals cover."""
        kind = "schemes" if self._are_schemes else "agents"
        revised = f" Schemes were revised for {counted(self._rounds, 'round')}." if self._are_schemes else ""
        return (
            f"The best of {self.tries} {kind} in {counted(len(self._winners), 'part')} of the game, with "
            f"{self._names[0]} as the reference. The positions are from {self._matches:,} matches of balanced: half "
            f"chose, and half gave the gain.{revised} A duel has {len(self._duels[0].matches):,} matches. "
            f"The 95% deal intervals are for this base only; leaderboard also covers other recorded matches. "
            f"Data: {self._data}. Seed: {self.seed}.{self._base.rules.note}"
        )

    def plot(self, *, caption: bool = True, ax: "Axes | None" = None) -> "Axes":
        """The gain in score in each part, with the candidate that won it."""
        from truco_lab.ui.plots import plot_intervals

        rows = self.choices.assign(choice=[f"{row.part}: {row.candidate}" for row in self.choices.itertuples()])
        rows = rows.rename(columns={"gain": "gain_in_score"})
        title = f"What each part gains on {self._names[0]}"
        return plot_intervals(
            rows, "gain_in_score", y="choice", title=title, about=self.caption, caption=caption, ax=ax
        )

    def to_latex(self, *, digits: int | None = None, caption: str | None = None, label: str = "") -> str:
        """A booktabs table of the four measures. `caption` replaces the result's own, and "" omits it."""
        return latex_table(self._wide(digits), self.caption, caption, label, _BRACKETS, self._fallbacks)

    def methods(self) -> str:
        """A paragraph for a paper, with every candidate that `best` uses."""
        sentences = [
            *Design(self._base, [], []).sources(self._data),
            self.caption,
            "Each part took its best candidate.",
        ]
        for name, parts in self._parts_won().items():
            entry = self._entries[name]
            described = in_prose(entry.agent.index if entry.is_scheme else entry.agent)
            sentences.append(
                f"The candidate {name} was {described}" + (f", and won {listed(parts)}." if parts else ".")
            )
        sentences.append("The three duels had the same fresh deals, in duplicate pairs with the seats swapped.")
        return " ".join([*sentences, *self._fallbacks, software_in_words(self.seed)])

    def _parts_won(self) -> dict[Hashable, list[str]]:
        won: dict[Hashable, list[str]] = {self._names[0]: []}
        for part, place in self._winners.items():
            won.setdefault(self._names[place], []).append(part)
        return won

    @cached_property
    def _names(self) -> np.ndarray:
        return np.fromiter(self._entries, object)

    @property
    def _are_schemes(self) -> bool:
        return any(entry.is_scheme for entry in self._entries.values())

    @property
    def _data(self) -> str:
        sources = [self._base.data, *(entry.agent.data for entry in self._entries.values() if entry.agent.data)]
        return "; ".join(dict.fromkeys("; ".join(sources).split("; ")))

    @property
    def _fallbacks(self) -> list[str]:
        failed = [f"{name} failed, and was left out: {error}" for name, error in self.failures.items()]
        return [*failed, *self._entry_notes]

    def _sourced(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data=self._data, seed=self.seed)

    def _wide(self, digits: int | None = None) -> pd.DataFrame:
        rows = zip(_MEASURES.values(), self.table[list(Estimate._fields)].to_numpy(), strict=True)
        cells = [(words, interval_text(mean, low, high, unit, digits)) for (words, unit), (mean, low, high) in rows]
        return pd.DataFrame(cells, columns=["measure", "best"])

    def _notes(self) -> list[str]:
        won = [f"The candidate {name} won {listed(parts)}." for name, parts in self._parts_won().items() if parts]
        return [*won, *self._fallbacks, f"Points are percentage points. {self.caption}"]
