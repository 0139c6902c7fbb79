"""How an experiment's results were made, in words: a caption, and a paragraph on methods."""

from collections import defaultdict
from statistics import mean
from typing import NamedTuple

from truco_lab._util.notes import Notes, noted, noting
from truco_lab._util.prose import listed
from truco_lab.cbr.casebase import CaseBase, note_sources
from truco_lab.experiments.parts import versions
from truco_lab.game.engine import Rules

_FEW_HALVES = 5
_SPENT = 0.9  # of a budget
QUICK_RUN = "A quick run, too small to conclude from."


def population_intervals(halves: int) -> str:
    return f"95% population intervals, from {halves} half-samples, cover other matches by similar players."


def software_in_words(seed: int) -> str:
    software = listed(f"{name} {number}" for name, number in versions().items())
    return f"The seed was {seed}, and the software {software}."


def _rules_in_words(rules: Rules) -> str:
    envido = ", and an envido of the best two cards" if rules.envido == "best_two" else ""
    flor = "with" if rules.flor else "without"
    return f"to {rules.target} points, {flor} flor, with a falta that pays what the {rules.falta} lacks{envido}"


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
        if self._duel_size:
            sentences.append(f"A duel has {self._duel_size} matches.")
        sentences += self._unspent
        sentences.append(self._intervals)
        if self._replicates[1] < _FEW_HALVES:
            sentences.append(QUICK_RUN)
        return " ".join(filter(None, sentences))

    def sources(self, data: str) -> list[str]:
        """The sentences of the methods that give the data and the rules."""
        with noting(Notes()) as of_base:
            note_sources(self.base.provenance.files)
        files = listed(dict.fromkeys(noted("files", of_base) + self.noted("files")))
        rules = listed(_rules_in_words(Rules.parse(text)) for text in self.noted("rules") or [str(self.base.rules)])
        sentences = [f"The data were {data}.", f"The case base had {self._base} (SHA-256 {self.base.checksum})."]
        if files:
            sentences.append(f"The files were {files}.")
        return [*sentences, f"The game was two-player Truco {rules}."]

    def methods(self, seed: int, statistics: list[str]) -> str:
        sentences = self.sources("; ".join(self.noted("data")))
        sentences += [self.about, self.details or self._compared]
        if self._duel_size:
            sentences.append(f"A duel had {self._duel_size} matches, in duplicate pairs with the seats swapped.")
        sentences += [*self._unspent, *self.fallbacks, self._intervals]
        sentences.append(
            "Each replicate had its own seeds and deals, and a half-sample drew half of the recorded matches without "
            "replacement. An interval is the estimate ± t standard deviations of the half-samples."
        )
        return " ".join(filter(None, [*sentences, *statistics, software_in_words(seed)]))

    @property
    def brackets(self) -> str:
        """What the brackets of a table are."""
        if self.noted("resampled"):
            return "Brackets are 95% population intervals."
        return "Brackets are 95% intervals over other seeds and deals."

    @property
    def _unspent(self) -> list[str]:
        """A sentence for each grid point at which the expert was asked far less often than the budget allowed."""
        runs = defaultdict(list)
        for point, _, pairs in self.notes:
            for text in noted("consultations", pairs):
                asked, budget = map(int, text.split("/"))
                runs[point.replace("=", " "), budget].append(asked)
        return [
            f"In {point}, a run used {mean(asked):,.0f} of its {budget:,} consultations on average."
            for (point, budget), asked in runs.items()
            if mean(asked) < _SPENT * budget
        ]

    @property
    def fallbacks(self) -> list[str]:
        """Each once, after the grid points that it was noted for."""
        points = defaultdict(list)
        for point, _, pairs in self.notes:
            for sentence in noted("fallbacks", pairs):
                points[sentence].append(point.replace("=", " "))
        return [f"With {listed(dict.fromkeys(own))}, {text}" if self.grid else text for text, own in points.items()]

    @property
    def _compared(self) -> str:
        settings = {name: [str(label) for other, label, _ in self.grid if other == name] for name, _, _ in self.grid}
        lists = {f"The values of {name} were": labels for name, labels in settings.items()}
        lists["The agents were"] = self.noted("agents")
        return " ".join(f"{start} {listed(dict.fromkeys(items))}." for start, items in lists.items() if items)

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
        untouched = [point.replace("=", " ") for point, resampled in points.items() if not resampled]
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
