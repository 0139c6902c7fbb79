"""How an experiment's results were made, in words: a caption, and a paragraph on methods."""

from typing import NamedTuple

from truco_lab._util.notes import Notes, noted, noting
from truco_lab.cbr.casebase import CaseBase, note_sources
from truco_lab.experiments.parts import versions
from truco_lab.game.engine import Rules

_FEW_HALVES = 5
QUICK_RUN = "A quick run, too small to conclude from."


def population_intervals(halves: int) -> str:
    return f"95% population intervals, from {halves} half-samples, cover other matches by similar players."


class Design(NamedTuple):
    base: CaseBase
    grid: list[tuple[str, object, object]]  # a parameter's name, a label, and the value that it stands for
    notes: list[tuple[str, bool, list[tuple[str, str]]]]  # by part: its point, whether it is a half, and what it used
    about: str = ""  # what a ready-made experiment says of itself
    details: str = ""  # and what only its methods add

    def noted(self, kind: str) -> list[str]:
        return noted(kind, (pair for _, _, pairs in self.notes for pair in pairs))

    def caption(self, seed: int) -> str:
        rules = "".join(Rules.parse(text).note for text in self.noted("rules") or [str(self.base.rules)])
        sentences = [
            f"Data: {'; '.join(self.noted('data'))}. Seed: {seed}.{rules} The base has {self._base}.",
            self.about,
        ]
        sentences += [f"A duel has {self._duel_size} matches."] if self._duel_size else []
        sentences += [self._intervals, *[QUICK_RUN] * (self._replicates[1] < _FEW_HALVES)]
        return " ".join(filter(None, sentences))

    def methods(self, seed: int, statistics: list[str]) -> str:
        with noting(Notes()) as of_base:
            note_sources(self.base.provenance.files)
        settings = {name: [str(label) for other, label, _ in self.grid if other == name] for name, _, _ in self.grid}
        lists = {
            "The files read were": noted("files", of_base) + self.noted("files"),
            "The game was two-player Truco, under the rules": self.noted("rules") or [str(self.base.rules)],
            **{f"The values of {name} were": labels for name, labels in settings.items()},
            "The agents were": self.noted("agents"),
        }
        sentences = [f"The data were {'; '.join(self.noted('data'))}."]
        sentences += [f"The case base had {self._base} (SHA-256 {self.base.checksum}).", self.about, self.details]
        sentences += [f"{start} {'; '.join(dict.fromkeys(items))}." for start, items in lists.items() if items]
        if self._duel_size:
            sentences.append(f"A duel had {self._duel_size} matches, in duplicate pairs with the seats swapped.")
        sentences += [*self.noted("fallbacks"), self._intervals]
        sentences.append(
            "Each replicate had its own seeds and deals, and a half-sample drew half of the recorded matches without "
            "replacement. An interval is the estimate ± t standard deviations of the half-samples."
        )
        software = ", ".join(f"{name} {number}" for name, number in versions().items())
        return " ".join(filter(None, [*sentences, *statistics, f"The seed was {seed}, and the software {software}."]))

    @property
    def _intervals(self) -> str:
        """An interval is a population interval only for the data that were resampled."""
        as_is, halves = self._replicates
        start = f"Estimates are means of {as_is} replicates on all the data."
        if not self.noted("resampled"):
            return f"{start} The 95% intervals cover only other seeds and deals, since nothing was resampled."
        points = {point: noted("resampled", pairs) for point, is_half, pairs in self.notes if is_half}
        whole, halved = (
            self._replace(notes=[part for part in self.notes if part[1] == kind]) for kind in (False, True)
        )
        of_halves = set(halved.noted("cases"))
        fixed = [text.rpartition("|")[0] for text in whole.noted("cases") if text in of_halves]
        words = f"{start} {population_intervals(halves)}"
        words += f" Agents that kept all their cases: {', '.join(dict.fromkeys(fixed))}." if fixed else ""
        untouched = [point for point, resampled in points.items() if not resampled]
        return words + (f" Nothing was resampled for {'; '.join(untouched)}." if untouched else "")

    @property
    def _replicates(self) -> tuple[int, int]:
        """How many used all the data, and how many a half-sample."""
        kinds = [is_half for point, is_half, _ in self.notes if point == self.notes[0][0]]
        return kinds.count(False), kinds.count(True)

    @property
    def _base(self) -> str:
        return self.base.size + ", only part of its data" * self.base.provenance.is_part

    @property
    def _duel_size(self) -> str:
        sizes = sorted(map(int, self.noted("matches")))
        return " to ".join(dict.fromkeys(f"{size:,}" for size in sizes[:1] + sizes[-1:]))
