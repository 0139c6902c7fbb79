"""Hand logs in the formats 1 to 3, which had no `log_id` and could hold one hand twice. They open with every row."""

from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab.cases.hands import Log, check_hands
from truco_lab.cases.identity import ids_in, match_numbers, numbers_of, places_in, with_distinct_matches
from truco_lab.cases.keys import with_numbered_namesakes
from truco_lab.cases.spelling import column_key
from truco_lab.game.engine import Rules
from truco_lab.io.files import OWN_HEADER_END, PARQUET_START


def earlier_format(path: Path, cells: pd.DataFrame) -> int | None:
    """The format of a log that an earlier release wrote, unless another program has saved it since."""
    if cells.empty or not {"format_version", "rules", "mao_score", "mao_points"} <= set(cells):
        return None
    versions = set(cells["format_version"].astype(str))
    if not versions <= {"1", "2", "3"}:
        return None
    version = int(max(versions))
    with path.open("rb") as file:
        start = file.read(2**16)
    is_csv_as_written = OWN_HEADER_END in start and start.startswith(BOM_UTF8) == (version == 3)
    return version if is_csv_as_written or start.startswith(PARQUET_START) else None


def earlier_log(cells: pd.DataFrame, rules: Rules | None, path: Path, version: int) -> Log:
    """Before format 3, any ids and further columns were allowed."""
    log = check_hands(_with_own_log_id_aside(cells), rules, path, is_lenient=version < 3)
    return replace(log, hands=with_distinct_matches(_separated(log.hands), cells.index, path))


def _with_own_log_id_aside(cells: pd.DataFrame) -> pd.DataFrame:
    """A user's own columns were written after `rules`. One that is called log_id must not cut a match to pieces."""
    own = [name for name in cells.loc[:, "rules":] if column_key(name) == "logid"]
    matches = ids_in(cells, "match")
    if not own or (len(own) == 1 and (cells[own[0]].groupby(matches).nunique(dropna=False) <= 1).all()):
        return cells
    return cells.rename(columns={name: f"own_{name}" for name in own})


def _separated(hands: pd.DataFrame) -> pd.DataFrame:
    """Where an id has a hand twice, other players are another match, and so are hands that start again from the first.

    If the rows were sorted since, the second copy of each hand goes to the second match, and so on.
    """
    if "match" not in hands:
        return hands
    matches = match_numbers(hands)
    places = pd.Series(places_in(hands, matches))
    has_repeats = _has_repeats(places, matches)
    if not has_repeats.any():
        return hands
    names = np.sort([ids_in(hands, name).fillna("").to_numpy(str) for name in ("mao_player", "pe_player")], axis=0)
    is_named = pd.Series(names[0] != "").groupby(matches).transform("all").to_numpy()
    sittings = numbers_of(matches, *np.where(has_repeats & is_named, names, ""))
    runs = (places == places.groupby(sittings).transform("min")).groupby(sittings).cumsum()
    is_mixed = pd.Series(_has_repeats(places, numbers_of(sittings, runs)) | (runs == 0)).groupby(sittings)
    copies = places.groupby([sittings, places]).cumcount()
    return with_numbered_namesakes(hands, numbers_of(sittings, np.where(is_mixed.transform("any"), copies, runs)))


def _has_repeats(places: pd.Series, groups: np.ndarray) -> np.ndarray:
    """For each row, whether its group has some place twice."""
    by_group = places.groupby(groups)
    return (by_group.transform("nunique") < by_group.transform("size")).to_numpy()
