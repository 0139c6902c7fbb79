"""Everything that a study leaves in its folder: figures, tables and one self-contained page."""

import base64
import logging
from importlib.resources import files
from itertools import product
from pathlib import Path

import jinja2
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from truco_lab._util.checks import PathLike
from truco_lab._util.prose import listed
from truco_lab._util.statistics import SHARE, interval_text
from truco_lab.cbr.casebase import CaseBase
from truco_lab.experiments.design import QUICK_RUN
from truco_lab.experiments.parts import versions
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.io.files import replacing
from truco_lab.io.formats import write_csv
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.learning.querying import AtRandom
from truco_lab.learning.session import learn
from truco_lab.paper.claims import (
    AUTHORS,
    CLAIMS,
    DESCRIPTIVE,
    HALF,
    LOSS,
    NO_EXPERT,
    UNITS_IN_STUDY,
    is_counted_in_a_file,
    tested,
)
from truco_lab.paper.data import CREDIT, HOW_TO_GET_HUMAN_DATA, WITHOUT_ACTIVE
from truco_lab.paper.figures import FIGURES
from truco_lab.paper.logged import agreement_with_log
from truco_lab.paper.study import Study

logger = logging.getLogger("truco_lab")
_AGENTS = {HALF: "our agents", AUTHORS: "the authors' agent", LOSS: "a refusal as a loss"}
_DESCRIPTIVE = {name: claim.text for name, claim in CLAIMS.items() if claim.expected == DESCRIPTIVE}
_QUICK_MARK = "This is a quick run"


def report_folder(study: Study, out: PathLike) -> Path:
    """`out`, unless a quick run would replace the results of a full one there."""
    out = Path(out).expanduser()
    page = out / "report.html"
    if study.quick and page.is_file() and _QUICK_MARK not in page.read_text("utf-8", "replace"):
        logger.warning("%s holds a full run, which is kept; this quick one goes to %s", out, out / "quick")
        return out / "quick"
    return out


class Report:
    def __init__(self, study: Study, out: PathLike) -> None:
        self._study = study
        self._out = report_folder(study, out)
        self._tables: dict[str, pd.DataFrame] = {}
        self._pictures: dict[str, str] = {}

    def write(self) -> Path:
        study = self._study
        tables = ("fig1", "fig2", "readings", "panel", "case_learning", "behaviour", "paper_size")
        for name, table in (
            {"claims": study.claims} | {name: study.table(name) for name in tables} | _agreements(study)
        ).items():
            self._add(name, table)
        for name, reading in product(("fig1", "fig2"), self._tables["readings"]["reading"].unique()[1:]):
            self._save(f"{name}_{reading}", study.figure(name, reading=reading))
        return self._write_page()

    def answer(self) -> list[str]:
        """What the study found, in a few sentences."""
        study = self._study
        claims = study.claims[study.claims["expert"].isin([NO_EXPERT, study.expert])]

        def wins(reading: str) -> str:
            rows = claims[(claims["reading"] == reading) & (claims["id"] == "C6")]
            return (
                f"{0.5 + rows['estimate'].min():.0%} to {0.5 + rows['estimate'].max():.0%} of its matches against "
                f"BASELINE, and the 95% {rows['interval'].iloc[0]} interval lies above 50% for "
                f"{(rows['verdict'] == 'supported').sum()} of the {len(rows)} policies"
            )

        own = tested(claims[claims["reading"] == HALF])
        verdicts = own.loc[~is_counted_in_a_file(own), "claim_verdict"].tolist()
        return [
            f"With our agents, ACTIVE wins {wins(HALF)}.",
            f"With the authors' agent it wins {wins(AUTHORS)}."
            if study.data.has_learning
            else "The authors' agent is left out, since it needs their three files.",
            f"Of the {len(verdicts)} claims that we test by play, our agents support {verdicts.count('supported')}, "
            f"contradict {verdicts.count('contradicted')} and leave {verdicts.count('inconclusive')} inconclusive.",
            *([self._about_the_learner()] if len(verdicts) < len(own) else []),
        ]

    def _about_the_learner(self) -> str:
        rows = self._study.claims.query("id == 'C10' and reading == @HALF")
        ours = rows[~is_counted_in_a_file(rows)].iloc[0]
        wins = interval_text(ours["estimate"] + 0.5, ours["low"] + 0.5, ours["high"] + 0.5, SHARE)
        return (
            "One more claim, that the taught agent wins most of its matches (C10), is only counted in the authors' "
            f"file. Our own learners, with a model of the expert, win {wins}: {ours['claim_verdict']}."
        )

    def verdicts(self) -> str:
        """The answer and the main line's verdicts, as plain text."""
        study = self._study
        lines = [f"Data: {study.data.kind}. Expert: {study.expert}. Seed: {study.seed}."]
        if study.quick:
            lines.append(QUICK_RUN)
        lines += [
            *self.answer(),
            f"In brackets: how many contrasts hold. {listed(_DESCRIPTIVE)} only describe: see the report.",
        ]
        for (claim, text), rows in _judged(study.claims.query("main_line")).groupby(["id", "claim"], sort=False):
            lines.append(f"\n{claim}  {text}")
            lines += [f"    {row.judged_on:<20} {row.claim_verdict} ({row.holds})" for row in rows.itertuples()]
        return "\n".join(lines)

    def _add(self, name: str, table: pd.DataFrame) -> None:
        self._tables[name] = table
        write_csv(table.round(6), self._out / f"{name}.csv")
        if name in FIGURES:
            self._save(name, self._study.figure(name))

    def _save(self, name: str, figure: Figure) -> None:
        for kind, undated in (("png", {}), ("pdf", {"CreationDate": None})):
            with replacing(self._out / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, dpi=140 if self._study.quick else 200, metadata=undated)
            figure.set_layout_engine("none")  # it is laid out already
        plt.close(figure)
        self._pictures[name] = base64.b64encode((self._out / f"{name}.png").read_bytes()).decode()

    def _write_page(self) -> Path:
        study = self._study
        origin = CREDIT if study.data.folder else HOW_TO_GET_HUMAN_DATA
        template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
        page = template.render(
            study=study,
            tables=self._tables,
            pictures=self._pictures,
            versions=versions(),
            origin=f"{origin} {WITHOUT_ACTIVE}" if study.data.folder and not study.data.has_learning else origin,
            quick=_QUICK_MARK,
            answer=self.answer(),
            experts=[name for name in study.claims["expert"].unique() if name != NO_EXPERT],
            verdicts=_judged(study.claims),
            descriptive=_DESCRIPTIVE,
            words=_in_words,
            across=_across,
        )
        with replacing(self._out / "report.html") as scratch:
            scratch.write_text(page, "utf-8")
        return self._out / "report.html"


def _judged(claims: pd.DataFrame) -> pd.DataFrame:
    """The verdicts, each with what it was `judged_on`. A count in a file is the same for all, and stands once."""
    rows = tested(claims)
    rows = rows[~is_counted_in_a_file(rows) | (rows["reading"] == HALF)]
    return rows.assign(judged_on=rows["reading"].map(_AGENTS).mask(is_counted_in_a_file(rows), "the authors' file"))


def _agreements(study: Study) -> dict[str, pd.DataFrame]:
    """How well the imitation follows the expert, and the authors' agent its own logged self."""
    expert = study.data.expert
    if not isinstance(expert, ImitationExpert):
        return {}
    # Consulting on everything shows every kind of decision that any trigger may ask about.
    matches = study.settings["learning_matches"]
    run = learn(CaseBase(study.data.hands), expert, matches, seed=study.seed, trigger=AtRandom(1), progress=False)
    tables = {"imitation_agreement": expert.agreement(), "imitation_extrapolation": expert.extrapolation(run.reviews)}
    tables = {name: table.assign(expert=expert.name) for name, table in tables.items()}
    if study.data.has_learning:
        tables["authors_agreement"] = agreement_with_log(study.data).assign(expert=PUBLISHED)
    return {name: table.assign(data=study.data.kind, seed=study.seed) for name, table in tables.items()}


def _in_words(table: pd.DataFrame, prefix: str = "") -> list[str]:
    """Each row's estimate with an interval, in its measure's unit."""
    if "contrast" in table:
        units = [CLAIMS[claim].unit for claim in table["id"]]
    else:
        units = [UNITS_IN_STUDY[measure] for measure in table.get("measure", ["agreement"] * len(table))]
    return list(map(interval_text, table["estimate"], table[f"{prefix}low"], table[f"{prefix}high"], units))


def _across(table: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    """A tidy table made wide, with each estimate and its interval in one cell."""
    wide = table.assign(text=_in_words(table)).pivot_table("text", rows, columns, "first", sort=False)
    return wide.fillna("").reset_index()
