"""Refresh what is committed from the human data: the figures and the verdicts, or the notebooks' outputs."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pandas as pd
from nbclient import NotebookClient

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text
from truco_lab.io.files import replacing
from truco_lab.paper.claims import is_counted_in_a_file, tested
from truco_lab.paper.report import Report
from truco_lab.ranking.leaderboard import REFERENCES

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/further/*.ipynb")]
COMMITTED = ("fig*", "readings.*", "panel.*", "case_learning.*", "claims.csv", "paper_size.*", "*_agreement.*")
HEADS = {
    ("half", "published"): "Our agents",
    ("authors", "published"): "The authors' agent (deal intervals)",
    ("loss", "published"): "Check: a refusal as a loss",
    ("half", "recorded"): "Check: the recorded answers",
    ("half", "imitation"): "Check: the imitated expert",
}
PRIVATE = "no-output"  # the tag of a cell that shows single hands or cases, which are not ours to publish


def refresh_figures(data) -> None:
    study = tl.Study(data, cache=ROOT / "results/parts", n_jobs=-1)
    out = Report(study, ROOT / "results").write().parent
    for pattern in COMMITTED:
        for path in out.glob(pattern):
            shutil.copy(path, ROOT / "figures")
    draw_strategy(data)
    draw_intervals(study.table("fig2"))
    draw_leaderboard()
    put_tables(ROOT / "docs/results.md", wins(study.claims), verdicts(study.claims))


def draw_strategy(data) -> None:
    base = tl.CaseBase(data.hands)
    players = {"the players": base, "their agent": tl.CBRAgent(base)}
    tl.plot_strategy(players, "envido_call", "envido", "opponent_score").savefig(ROOT / "figures/strategy.png", dpi=130)


def draw_intervals(fig2) -> None:
    row = fig2.query("name == 'ACTIVE' and policy == 'NPS' and measure == 'win_rate'").iloc[0]
    kinds = {"deal interval": "deals_", "fixed-data interval": "data_", "population interval": ""}
    ends = {kind: row[["estimate", f"{prefix}low", f"{prefix}high"]].tolist() for kind, prefix in kinds.items()}
    table = pd.DataFrame(ends, ["win_rate", "low", "high"]).T
    about = f"Data: {row['data']}. Expert: {row['expert']}. Seed: {row['seed']}."
    ax = tl.plot_intervals(table, title="NPS on ACTIVE against NPS on BASELINE", about=about)
    ax.figure.savefig(ROOT / "figures/intervals.png", dpi=130)


def draw_leaderboard() -> None:
    table = pd.read_csv(REFERENCES).query("opponent == 'balanced'").rename(columns={"estimate": "win_rate"})
    about = f"95% population intervals. Data: {table['data'].iloc[0]}. Seed: {table['seed'].iloc[0]}."
    ax = tl.plot_intervals(table, color="use", title="Against balanced", about=about)
    ax.figure.savefig(ROOT / "figures/leaderboard.png", dpi=130)


def verdicts(claims) -> list[list[str]]:
    rows = [["The paper claims", *HEADS.values()]]
    for (claim, text), judged in (
        tested(claims).assign(is_counted=is_counted_in_a_file).groupby(["id", "claim"], sort=False)
    ):
        cells = {(row.reading, row.expert): verdict(row) for row in judged.itertuples()}
        rows.append([f"{claim}. {text}", *(cells.get(key) or cells[key[0], "none"] for key in HEADS)])
    return rows


def verdict(row) -> str:
    is_partial = row.claim_verdict != "supported" and not row.holds.startswith("0")
    return row.claim_verdict + f" ({row.holds} hold)" * is_partial + " in the authors' file" * row.is_counted


def wins(claims) -> list[list[str]]:
    rows = [["ACTIVE's wins against BASELINE", *list(HEADS.values())[:2]]]
    for policy, gains in claims.query("id == 'C6' and main_line").groupby("policy", sort=False):
        rows.append(
            [policy, *(interval_text(*ends, SHARE) for ends in gains[["estimate", "low", "high"]].values + 0.5)]
        )
    return rows


def put_tables(page: Path, *tables: list[list[str]]) -> None:
    """Each takes the place of the table that starts with the same heading."""
    text = page.read_text("utf-8")
    for head, *rows in tables:
        lines = [f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)]
        text, found = re.subn(rf"^\| {re.escape(head[0])} \|.*\n(\|.*\n)+", "".join(lines), text, flags=re.MULTILINE)
        assert found == 1, f"{page} needs one table that starts with {head[0]!r}"
    with replacing(page) as scratch:
        scratch.write_text(text, "utf-8")


def is_about_this_machine(output) -> bool:
    """A warning names its paths, and only its first run compiles."""
    return output.get("name") == "stderr" or bool(re.fullmatch(r"Compiling .*\n", output.get("text", "")))


def refresh_notebook(path: Path) -> None:
    print(path.name, flush=True)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, store_widget_state=False, record_timing=False).execute(cwd=path.parent)
    for cell in notebook.cells:
        if PRIVATE in cell.metadata.get("tags", ()):
            cell.outputs = []
        for output in list(filter(is_about_this_machine, cell.get("outputs", ()))):
            print(output.text, file=sys.stderr)
            cell.outputs.remove(output)
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)


if __name__ == "__main__":
    data = tl.load_data()
    if data.learning is None:
        sys.exit(f"What is committed comes from the authors' three files only. {data}")
    if sys.argv[1] == "figures":
        refresh_figures(data)
    else:
        os.environ |= {"TRUCO_LAB_DATA": str(data.folder), "TQDM_DISABLE": "1"}
        os.environ.pop("TRUCO_LAB_QUICK", None)
        for path in map(Path, sys.argv[2:]) if sys.argv[2:] else sorted(NOTEBOOKS):
            refresh_notebook(path)
