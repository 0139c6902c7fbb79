"""Everything that a study leaves in its folder: figures, tables and one self-contained page."""

import base64
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.dataset.data import CREDIT, HOW_TO_GET_HUMAN_DATA
from truco_lab.learning.consultation import AtRandom
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.learning.session import learn
from truco_lab.paper.figures import FIGURES
from truco_lab.paper.parts import versions
from truco_lab.paper.study import Study
from truco_lab.support.files import PathLike, replacing
from truco_lab.support.spreadsheet import write_csv


def write_report(study: Study, out: PathLike) -> Path:
    """Write every figure and table of a study to the folder `out`, and return the path of its report.html."""
    out = Path(out).expanduser()
    out.mkdir(parents=True, exist_ok=True)
    tables = {name: study.table(name) for name in (*FIGURES, "behaviour", "paper_size")} | {"claims": study.claims}
    tables |= _imitation_tables(study)
    for name, table in tables.items():
        write_csv(table.round(6), out / f"{name}.csv")
    pictures = {}
    for name in FIGURES:
        figure = study.figure(name)
        for kind, undated in (("png", {}), ("pdf", {"CreationDate": None})):
            with replacing(out / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, dpi=200, metadata=undated)
        pictures[name] = base64.b64encode((out / f"{name}.png").read_bytes()).decode()
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        study=study,
        tables=tables,
        pictures=pictures,
        versions=versions(),
        origin=CREDIT if study.data.folder else HOW_TO_GET_HUMAN_DATA,
        cell=_cell,
        across=_across,
    )
    with replacing(out / "report.html") as scratch:
        scratch.write_text(page, "utf-8")
    return out / "report.html"


def _imitation_tables(study: Study) -> dict[str, pd.DataFrame]:
    expert = study.data.expert
    if not isinstance(expert, ImitationExpert):
        return {}
    # Consulting on everything shows every kind of decision that any arm may ask about.
    matches = study.settings["learning_matches"]
    run = learn(CaseBase(study.data.hands), expert, matches, seed=study.seed, trigger=AtRandom(1), progress=False)
    tables = {"imitation_agreement": expert.agreement(), "imitation_extrapolation": expert.extrapolation(run.reviews)}
    return {
        name: table.assign(expert=expert.name, data=study.data.kind, seed=study.seed) for name, table in tables.items()
    }


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"


def _across(table: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    """A tidy table made wide, with each estimate and its interval in one cell."""
    text = table["estimate"].map(_cell) + " (" + table["low"].map(_cell) + " to " + table["high"].map(_cell) + ")"
    wide = table.assign(text=text.where(table["estimate"].notna(), "")).pivot_table(
        "text", rows, columns, "first", sort=False
    )
    return wide.fillna("").reset_index()
