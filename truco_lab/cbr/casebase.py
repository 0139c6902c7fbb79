"""A case base: decisions with their outcomes, and where each came from."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import PathLike, as_typed, counted, look_up, require_type
from truco_lab._util.notes import note
from truco_lab._util.settings import digest
from truco_lab.cases.deception import PAPER, Labelling, follow_answers
from truco_lab.cases.decisions import DECISION
from truco_lab.cases.hands import ABSENT_DATA, SOURCES, check_log
from truco_lab.cases.identity import id_text
from truco_lab.cases.keys import KEY, apart_by_key, match_groups, with_keys
from truco_lab.cases.replay import log_decisions, origins, rules_in, with_rules
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.engine import STANDARD, Rules, rules_of
from truco_lab.game.questions import Answer
from truco_lab.game.views import COUNTERS, UNKNOWN, with_counters
from truco_lab.game.words import encoded, readable, refuse_rows

_KIND = "case base"
_WHOSE = ("log_id", "match", "pair", "hand", "player", "source", "seat", "uncertain", "reviewed", KEY)
_RULES = ("target", "falta_by_leader", "best_two")


class Provenance(NamedTuple):
    """The SHA-256 of each file that some cases were read from, and whether they are only part of what those gave."""

    files: dict[str, str]
    is_part: bool


class CaseBase:
    """A table of cases: one for each decision in a hand log, with its outcome.

    A base never changes. `a + b` joins two bases, and `base[mask]` selects cases.

    Parameters
    ----------
    hands : DataFrame
        A hand log, or an edited `cases` table, which is checked.
    source : str or list of str, optional
        Keep only the decisions of "human", "agent", "expert" or "simulated" players.
    labelling : Labelling
        Says which decisions are deceptive.

    Attributes
    ----------
    cases : DataFrame
        A row per case: the position, the `answer`, and the outcome in `won` and `points`.
    data : str
        Where the cases come from, such as "human".

    Examples
    --------
    >>> import truco_lab as tl
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> bluffs = base[base.cases.deception == "truco_bluff"]
    >>> bluffs.data, bool(bluffs.cases.p.max() < 0.5)
    ('simulated', True)
    """

    provenance = Provenance({}, False)
    _labels: pd.Index | None = None  # those of its rows in the table or the base that it was made from
    _is_reordered = False  # whether its rows are in another order than in the table that they first came from

    def __init__(
        self, hands: pd.DataFrame, source: str | Iterable[str] | None = None, labelling: Labelling = PAPER
    ) -> None:
        if isinstance(hands, pd.DataFrame) and "actions" not in hands and {"scenario", "answer"} & set(hands):
            decisions, counters, origin, rules = checked_cases(hands)
            if labelling is not PAPER and not labelling.gives(decisions):
                raise ValueError(
                    "these cases may have other labels, and new ones need whole hands: pass the hand log, or leave "
                    "out the labelling to keep theirs"
                )
        else:
            log = check_log(hands)
            decisions, counters = log_decisions(log, labelling)
            rules = log.rules
            origin = origins(log.hands, decisions)
        keep = decisions["is_case"].copy()
        if source is not None:
            known = {word: word for word in SOURCES}
            wanted = [look_up("source", word, known) for word in ([source] if isinstance(source, str) else source)]
            keep &= origin["source"].isin(wanted).to_numpy()
            if len(keep) and not keep.any():
                found = ", ".join(origin["source"].unique())
                raise ValueError(f"no case has the source {' or '.join(wanted)}; mao_source and pe_source say {found}")
        self._fill(decisions[keep], counters[keep], origin[keep], rules)
        self.provenance = _provenance_of(hands)
        self._labels = origin.index[keep]
        self._is_reordered = not self._labels.is_monotonic_increasing

    def _fill(self, records: np.ndarray, counters: np.ndarray, origin: pd.DataFrame, rules: Rules) -> None:
        self.records = records
        self.counters = counters
        self.origin = origin.reset_index(drop=True)
        self.rules = rules

    @cached_property
    def clusters_by_seed(self) -> dict[int, np.ndarray]:
        """Internal: the paper's clusters, kept so that agents with one base and seed fit them once."""
        return {}

    @classmethod
    def _of(cls, records: np.ndarray, counters: np.ndarray, origin: pd.DataFrame, rules: Rules) -> "CaseBase":
        base = cls.__new__(cls)
        base._fill(records, counters, origin, rules)
        return base

    @classmethod
    def from_reviews(cls, reviews: pd.DataFrame) -> "CaseBase":
        """LEARNING from the `reviews` that `read_reviews` gives: those of every hand in which a move was changed."""
        require_type("reviews", reviews, pd.DataFrame, f"a table of reviews ({ABSENT_DATA})")
        records = _records_in(reviews, "reviews")
        rules = rules_in(reviews, "reviews")
        table = apart_by_key(reviews).reset_index(drop=True)
        changed = table["proposal"].astype(str) != table["answer"].astype(str)
        keep = records["is_case"] & changed.groupby([table["match"], table["hand_id"]]).transform("any").to_numpy(bool)
        kept = table[keep]
        who = kept["match"].to_numpy(), kept["expert"].to_numpy()
        base = learned_base(records[keep], counters_in(kept, "reviews"), *who, rules, reviewed=True)
        base.provenance = _provenance_of(reviews)
        return base

    @property
    def cases(self) -> pd.DataFrame:
        counters = pd.DataFrame(self.counters, columns=COUNTERS) if self._has_counters else None
        cases = pd.concat([self.origin, readable(self.records).drop(columns="is_case"), counters], axis="columns")
        cases.attrs = {"rows": len(self), **self.provenance._asdict()}
        return with_rules(cases, self.rules)

    @cached_property
    def match_groups(self) -> pd.Series:
        """Internal: for each case, a name that it shares with all the cases that must be left out with it."""
        return match_groups(self.origin)

    @cached_property
    def checksum(self) -> str:
        """Internal: the SHA-256 of `cases` as CSV. Its other columns give the keys, and all the rules but the flor."""
        cases = self.cases.drop(columns=[KEY, "rules"] if self.rules.flor else KEY)
        return hashlib.sha256(cases.to_csv(index=False, lineterminator="\n").encode()).hexdigest()

    @cached_property
    def identity(self) -> str:
        """Internal: a digest of what can decide an agent's play, and so not of whose the cases are."""
        fields = [self.records[name] for name in DECISION.names or () if name != "hand_id"]
        own_columns = self.origin.drop(columns=list(_WHOSE), errors="ignore")  # a scheme's target may be one
        return digest([fields, self.counters, str(self.rules), own_columns if own_columns.size else None])

    @property
    def views(self) -> np.ndarray:
        """Internal: the records with their counters."""
        return with_counters(self.records, self.counters)

    @property
    def _has_counters(self) -> bool:
        """Older saved bases, and the real expert's reviews, have none."""
        return not len(self) or bool((self.counters != UNKNOWN).any())

    def require_fields_for(self, similarity: Similarity) -> None:
        """Internal."""
        if similarity.uses_counters and not self._has_counters:
            raise ValueError("the similarity compares counters, which these cases lack; make the base from its hands")

    def records_for(self, similarity: Similarity) -> np.ndarray:
        """Internal: the records, with all that a similarity compares."""
        return self.views if similarity.uses_counters else self.records

    @cached_property
    def data(self) -> str:
        """Where the cases come from, such as "human + expert (imitation)"."""
        return data_in(self.origin)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Any) -> "CaseBase":
        """The cases that a mask, a slice or positions select, as in `base[base.cases.deception.isna()]`.

        A Series may come from the table that made the base, or from a sorted `cases`. Its index must identify the rows.
        """
        if not isinstance(rows, slice):
            if np.any(pd.isna(rows)):
                raise ValueError("the selection has missing values; fill them, as with fillna(False)")
            values = np.asarray(rows, None if np.size(rows) else int)
            is_mask = values.dtype == bool or (values.shape == (len(self),) and len(self) > 2 and set(values) <= {0, 1})
            if is_mask and isinstance(rows, pd.Series):
                values = self.in_order(rows).to_numpy()
            rows = values.astype(bool) if is_mask else values
        positions = np.atleast_1d(np.arange(len(self))[rows])
        part = self._of(self.records.take(positions), self.counters[positions], self.origin.iloc[positions], self.rules)
        is_part = self.provenance.is_part or len(set(positions.tolist())) < len(self)
        part.provenance = Provenance(self.provenance.files, is_part)
        part._labels = pd.Index(positions)
        part._is_reordered = self._is_reordered or not part._labels.is_monotonic_increasing
        return part

    def in_order(self, values: pd.Series) -> pd.Series:
        """Internal: a value for each case. It may come from the table that made the base, or a sorted `cases`."""
        index = values.index
        if len(index) != len(self):
            raise ValueError(f"the Series has {len(index)} rows for {len(self)} cases; take it from this base's cases")
        if index.equals(self._labels) or index.is_monotonic_increasing:
            return values
        if self._is_reordered or not index.is_unique:
            raise ValueError("the Series' labels do not tell which case each row is; take it from this base's cases")
        return values.sort_index()

    def __add__(self, other: "CaseBase") -> "CaseBase":
        require_type("what is added to a case base", other, CaseBase, "another, as in CaseBase(hands)")
        if other.rules != self.rules:
            raise ValueError(f"these case bases were made under different rules: {self.rules}, and {other.rules}")
        origin = apart_by_key(pd.concat([self.origin, other.origin], ignore_index=True)).astype({"player": "string"})
        origin["match"] = id_text(origin["match"])
        for flag in {"uncertain", "reviewed"} & set(origin):
            origin[flag] = origin[flag].eq(True)
        labels = {name: "category" for name in ("match", "log_id", "player", "source", KEY) if name in origin}
        counters = np.concatenate([self.counters, other.counters])
        both = self._of(join(self.records, other.records), counters, origin.astype(labels), self.rules)
        both._is_reordered = self._is_reordered or other._is_reordered
        both.provenance = Provenance(
            self.provenance.files | other.provenance.files, self.provenance.is_part or other.provenance.is_part
        )
        return both

    def __deepcopy__(self, memo: object) -> "CaseBase":
        return self

    def save(self, path: PathLike) -> None:
        """Write the base to the Parquet file `path`."""
        from truco_lab.io.formats import write_parquet

        if Path(path).suffix.lower() != ".parquet":
            raise ValueError(f"{path}: a case base is saved as .parquet")
        write_parquet(self.cases, path, _KIND, rules=str(self.rules), **self.provenance._asdict())

    @classmethod
    def load(cls, path: PathLike) -> "CaseBase":
        """The base that `save` wrote to `path`, also after another program has written it again."""
        from truco_lab.io.formats import read_parquet

        cases, details = read_parquet(path, _KIND, unstamped=True)
        if "rules" not in cases and "target" in cases:  # older files have them in their stamp and the views' fields
            rules = Rules.parse(details.get("rules", str(STANDARD)))
            for first in cases.reindex(columns=list(_RULES), fill_value=False).head(1).to_dict("records"):
                rules = rules_of(first | {"with_flor": rules.flor})
            cases = with_rules(cases, rules)
        if KEY in cases:  # in format 3, a key began with a digest of the first deal
            cases[KEY] = (
                cases[KEY].astype("str").str.replace("^(partial|[0-9a-f]{8})-", "", regex=True).astype("category")
            )
        base = cls._of(*checked_cases(cases, path))
        base.provenance = Provenance(details.get("files", {}), details.get("is_part", False))
        return base

    def __repr__(self) -> str:
        rules = "" if self.rules == STANDARD else f"; rules: {self.rules}"
        return f"<CaseBase of {self.size}; data: {self.data}{rules}>"

    @property
    def size(self) -> str:
        """Internal: in words."""
        return f"{counted(len(self), 'case')} from {counted(self.origin['match'].nunique(), 'match')}"

    def _repr_html_(self) -> str:
        cases = readable(self.records[["question", "deception"]])
        table = cases.groupby("question", observed=True)["deception"].agg(cases="size", deceptive="count")
        return as_typed(f"<p><b>{escape(repr(self)[1:-1])}</b></p>{table.T.to_html()}")


def data_in(table: pd.DataFrame) -> str:
    if "source" not in table:
        return f"expert ({', '.join(table['expert'].unique())})" if "expert" in table else "unknown"
    players = table.groupby("source", observed=True, sort=False)["player"].unique()
    names = [f"expert ({', '.join(who)})" if source == "expert" else str(source) for source, who in players.items()]
    return " + ".join(names) or "no cases"


def note_sources(files: Mapping[str, str]) -> None:
    note("files", *(f"{name} (SHA-256 {checksum})" for name, checksum in files.items()))


def require_base(base: object) -> None:
    require_type("base", base, CaseBase, "a CaseBase, as in CaseBase(hands)")


def _provenance_of(table: pd.DataFrame) -> Provenance:
    """Our readers note a table's `files` and its number of `rows` in its `attrs`, which pandas keeps in a selection."""
    noted = table.attrs
    return Provenance(dict(noted.get("files", {})), noted.get("is_part", False) or len(table) < noted.get("rows", 0))


def learned_base(
    records: np.ndarray, counters: np.ndarray, matches: np.ndarray, expert: object, rules: Rules, reviewed: object
) -> CaseBase:
    """Cases that an expert taught, in matches of their own. `reviewed` marks those that he was asked about."""
    origin = pd.DataFrame({"match": [f"learning-{match}" for match in matches], "player": expert, "source": "expert"})
    origin["seat"] = np.where(records["is_mao"], "mao", "pe")
    return CaseBase._of(
        records, counters, with_keys(origin.astype("category").assign(reviewed=reviewed), records), rules
    )


def _records_in(table: pd.DataFrame, origin: object) -> np.ndarray:
    records = encoded(table if "is_case" in table else table.assign(is_case=True), origin, DECISION)
    follow_answers(records)
    records["exposed"] = records["revealed"] & (records["deception"] > 0)
    records["reply"] *= records["answer"] != Answer.PASS
    return records


def checked_cases(cases: pd.DataFrame, origin: object = "cases") -> tuple[np.ndarray, np.ndarray, pd.DataFrame, Rules]:
    """A table that was saved or edited, as records, their counters, the columns that say whose they are, and rules."""
    if missing := [name for name in ("match", "player", "source") if name not in cases]:
        raise ValueError(f"{origin}: missing the columns {', '.join(missing)}, which say whose each case is")
    records = _records_in(cases, origin)
    rules = rules_in(cases, origin)
    stated = dict(zip(_RULES, (rules.target, rules.falta == "leader", rules.envido == "best_two"), strict=True))
    problems = [
        ("match", cases["match"].isna().to_numpy(), "needs an id, not"),
        ("answer", records["legal"] >> records["answer"].astype(np.int32) & 1 == 0, "is not among the legal ones:"),
        *((name, (records[name] < 0) | (records[name] > 1), "must be from 0 to 1, not") for name in ("won", "p")),
        *((name, records[name] != stated[name], f"does not go with the rules {rules}:") for name in _RULES),
    ]
    for column, is_wrong, cause in problems:
        refuse_rows(cases, is_wrong, origin, column, cause)
    described = cases.drop(columns=[*(DECISION.names or ()), *COUNTERS, "rules"], errors="ignore")
    described = described.assign(**{name: id_text(described[name]).astype("category") for name in ("player", "source")})
    described = apart_by_key(with_keys(described, records))
    described.attrs = {}
    return records, counters_in(cases, origin), described, rules


def counters_in(table: pd.DataFrame, origin: object) -> np.ndarray:
    """UNKNOWN where a table has none."""
    cells = table.reindex(columns=list(COUNTERS))
    numbers = cells.fillna(UNKNOWN).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for name, column in zip(COUNTERS, numbers.T, strict=True):
        is_count = (column >= UNKNOWN) & (column < 2**15) & (column % 1 == 0)
        refuse_rows(cells, ~is_count, origin, name, "must be a count, or -1 if unknown, not")
    return numbers.astype(np.int16)
