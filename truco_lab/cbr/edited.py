"""A table of cases that was saved or edited, checked and turned back into records."""

import numpy as np
import pandas as pd

from truco_lab.game.rules import Rules
from truco_lab.records.deception import COUNTERS
from truco_lab.records.decisions import DECISION
from truco_lab.records.frames import encoded, refuse_rows
from truco_lab.support.files import FileError


def checked_cases(cases: pd.DataFrame, origin: object = "cases") -> tuple[np.ndarray, pd.DataFrame, Rules]:
    """The records, the columns that say where each came from, and the rules. Errors name the row and the column."""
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
    return records, described, _rules(records, Rules.parse(cases.attrs.get("rules", str(Rules()))))


_RULES = ("target", "falta_by_leader")


def _rules(records: np.ndarray, noted: Rules) -> Rules:
    """No column says whether flor is played, so that comes from the table's `attrs`."""
    if not len(records):
        return noted
    return Rules(int(records["target"][0]), "leader" if records["falta_by_leader"][0] else "loser", noted.flor)
