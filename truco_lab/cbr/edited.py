"""A table of cases that was saved or edited, checked and turned back into records."""

import numpy as np
import pandas as pd

from truco_lab.cases.replay import DECISION
from truco_lab.game.counters import COUNTERS
from truco_lab.game.engine import rules_of
from truco_lab.game.rules import Rules
from truco_lab.game.views import UNKNOWN
from truco_lab.game.words import encoded, refuse_rows
from truco_lab.io.files import FileError


def checked_cases(cases: pd.DataFrame, origin: object = "cases") -> tuple[np.ndarray, np.ndarray, pd.DataFrame, Rules]:
    """The records, their counters, the columns that say where each came from, and the rules."""
    if missing := [name for name in ("match", "player", "source") if name not in cases]:
        raise FileError(f"{origin}: missing the columns {', '.join(missing)}")
    records = encoded(cases if "is_case" in cases else cases.assign(is_case=True), origin)
    problems = [
        ("match", cases["match"].isna().to_numpy(), "needs an id, not"),
        ("answer", records["legal"] >> records["answer"].astype(np.int32) & 1 == 0, "is not among the legal ones:"),
        *((name, (records[name] < 0) | (records[name] > 1), "must be from 0 to 1, not") for name in ("won", "p")),
        *((name, records[name] != records[name][:1], "differs from the first row's:") for name in _RULES),
    ]
    for column, is_wrong, cause in problems:
        refuse_rows(cases, is_wrong, origin, column, cause)
    described = cases.drop(columns=[*(DECISION.names or ()), *COUNTERS], errors="ignore")
    described.attrs = {}
    rules = _rules(records, Rules.parse(cases.attrs.get("rules", str(Rules()))))
    return records, counters_in(cases, origin), described, rules


def counters_in(table: pd.DataFrame, origin: object) -> np.ndarray:
    """UNKNOWN where a table has none."""
    cells = table.reindex(columns=list(COUNTERS))
    numbers = cells.fillna(UNKNOWN).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for name, column in zip(COUNTERS, numbers.T, strict=True):
        refuse_rows(cells, ~((column >= UNKNOWN) & (column < 2**15) & (column % 1 == 0)), origin, name, "cannot read")
    return numbers.astype(np.int16)


_RULES = ("target", "falta_by_leader", "best_two")


def _rules(records: np.ndarray, noted: Rules) -> Rules:
    """No column says whether flor is played, so that comes from the table's `attrs`."""
    if not len(records):
        return noted
    return rules_of({name: records[name][0] for name in _RULES} | {"with_flor": noted.flor})
