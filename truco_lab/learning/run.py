"""What a run of active learning leaves."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from truco_lab._util.statistics import mean_share
from truco_lab.cbr.casebase import CaseBase


@dataclass(frozen=True, eq=False, repr=False)
class LearningRun:
    learned: CaseBase
    """LEARNING. Add it to the base to get ACTIVE. Its column `reviewed` marks the cases that the expert saw."""
    reviews: pd.DataFrame
    """A row per consultation of a finished hand, as `read_reviews` gives them."""
    matches: pd.DataFrame
    """A row per match: the policies, `won`, and counts of decisions, consultations, interventions and cases."""
    hands: pd.DataFrame
    data: str
    expert: str
    seed: int

    @property
    def win_rate(self) -> float:
        """The reviewed agent's, over the finished matches."""
        return self._wins()[0]

    @property
    def interval(self) -> tuple[float, float]:
        return self._wins()[1:]

    def _wins(self) -> tuple[float, float, float]:
        return mean_share(self.matches["won"].dropna().to_numpy(float))

    def __repr__(self) -> str:
        total, (rate, low, high) = self.matches.sum(numeric_only=True), self._wins()
        wins = "" if pd.isna(rate) else f"The reviewed agent won {rate:.1%} (95% interval {low:.1%} to {high:.1%}).\n"
        taught = (self.matches["consultations"] > 0).sum()
        if wins and taught < 0.9 * len(self.matches):
            wins = f"{wins.rstrip()} That is over all the matches, though the expert was asked in only {taught}.\n"
        return (
            f"{len(self.matches)} matches: {total['consultations']:,} consultations and {total['interventions']:,} "
            f"interventions gave {len(self.learned):,} cases from {total['hands_retained']:,} hands. "
            f"The expert reviewed {total['reviewed_cases']:,} of those cases.\n"
            f"{wins}Data: {self.data}. Expert: {self.expert}. Seed: {self.seed}."
        )

    def _repr_html_(self) -> str:
        return "<br>".join(map(escape, repr(self).splitlines()))
