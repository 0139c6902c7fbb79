"""Several people answer the same positions. Each one's journal holds the positions with his answers."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_type
from truco_lab._util.seeds import generator
from truco_lab.cases.deception import PAPER
from truco_lab.cases.replay import DECISION, HINDSIGHT_FIELDS
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.counters import COUNTED_VIEW, COUNTERS
from truco_lab.game.questions import ANSWER_WORDS, answers_in, word_of
from truco_lab.game.rules import STANDARD
from truco_lab.game.views import UNKNOWN, VIEW, as_views
from truco_lab.game.words import encoded, readable
from truco_lab.io.files import FileError, PathLike
from truco_lab.io.journal import Journal

_KIND = "survey journal"


class Survey:
    def __init__(self, decisions: pd.DataFrame | CaseBase, name: str, journal: PathLike, seed: int) -> None:
        table = decisions.cases if isinstance(decisions, CaseBase) else decisions
        require_type("decisions", table, pd.DataFrame, "a table of decisions, or a CaseBase")
        if table.empty:
            raise ValueError("a survey needs at least one decision")
        table = table.assign(**{name: UNKNOWN for name in COUNTERS if name not in table})
        self._views = encoded(table, "the table of decisions", COUNTED_VIEW)
        self._steps = table.reindex(columns=["step"], fill_value=UNKNOWN)["step"].tolist()
        self._order = generator(seed, "survey").permutation(len(table))
        positions = hashlib.sha256(str(as_views(self._views).tolist()).encode()).hexdigest()[:16]
        rules = table.attrs.get("rules", str(STANDARD))
        self._journal = Journal(
            journal, _KIND, {"name": name, "seed": int(seed), "positions": positions, "rules": rules}
        )

    def __len__(self) -> int:
        return len(self._order)

    @property
    def answered(self) -> int:
        return len(self._journal.standing())

    @property
    def views(self) -> np.ndarray:
        """The next position, as a batch of one."""
        if self.answered == len(self):
            raise ValueError("every position is answered")
        return self._views[self._order[[self.answered]]]

    def answer(self, answer: object, seconds: float, source: str) -> None:
        view, position = self.views[0], int(self._order[self.answered])
        if (word := word_of(answer)) not in (legal := [ANSWER_WORDS[a] for a in answers_in(int(view["legal"]))]):
            raise ValueError(f"{answer!r} is illegal here; legal: {', '.join(legal)}")
        entry = {"position": position, "answer": word, "seconds": round(seconds, 3), "source": source}
        fields = dict(zip(COUNTED_VIEW.names or (), view.tolist(), strict=True))
        self._journal.add(entry | {"view": fields | {"step": int(self._steps[position])}})

    def take_back(self) -> None:
        self._journal.take_back(max(self._journal.standing()))


def read_surveys(*journals: PathLike) -> pd.DataFrame:
    """A row per answer in the `journals` of one survey: its `player`, `position`, `order`, `answer` and `seconds`.

    `position` is the row's place in the survey's table. The other columns are those of a decision, so `CaseBase` takes
    the table. No hand was played on, so each answer has the neutral outcome of half a win and no points.
    """
    if not journals:
        raise ValueError("name at least one survey journal")
    opened = [Journal.existing(path, _KIND) for path in journals]
    for journal in opened:
        if journal.settings.get("positions") != opened[0].settings.get("positions"):
            raise FileError(f"{journal.path} answers other positions than {opened[0].path}")
    names = [journal.settings.get("name") for journal in opened]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FileError(f"two of these journals are by {repeated[0]!r}; each person needs his own pseudonym")
    table = pd.concat(map(_answers, opened), ignore_index=True)
    table.attrs["rules"] = opened[0].settings.get("rules", str(STANDARD))
    return table


def _answers(journal: Journal) -> pd.DataFrame:
    entries = journal.standing()
    decisions, about = np.zeros(len(entries), DECISION), []
    for i, (number, entry) in enumerate(entries.items()):
        try:
            about.append(_read(entry, decisions[i]) | {"order": i})
        except (KeyError, ValueError, TypeError, OverflowError):
            raise FileError(f"{journal.path}, entry {number}: not an answer to a position") from None
    encoded(readable(decisions).set_axis(list(entries)), journal.path)  # checks what compiled code relies on
    for name, value in {"won": 0.5, "is_case": True, **dict.fromkeys(HINDSIGHT_FIELDS, UNKNOWN)}.items():
        decisions[name] = value
    table = pd.DataFrame(about, columns=["position", "order", "seconds", "source", *COUNTERS])
    table = table.astype({"seconds": float, "source": str} | dict.fromkeys(["position", "order", *COUNTERS], int))
    table.insert(0, "player", journal.settings.get("name"))
    table.insert(0, "match", "survey-" + table["player"].astype(str))
    return pd.concat([table.iloc[:, :6], readable(PAPER.labelled(decisions)), table.iloc[:, 6:]], axis="columns")


def _read(entry: dict[str, Any], decision: np.void) -> dict[str, Any]:
    for name in (*(VIEW.names or ()), "step"):
        decision[name] = entry["view"][name]
    decision["answer"], decision["hand_id"] = ANSWER_WORDS.index(entry["answer"]), entry["position"]
    about = {"position": int(entry["position"]), "seconds": float(entry["seconds"]), "source": str(entry["source"])}
    return about | {name: int(entry["view"][name]) for name in COUNTERS}
