"""Refresh what is committed from the human data: the figures and the README's verdicts, or the notebooks' outputs."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import truco_lab as tl
from truco_lab.io.files import replacing
from truco_lab.paper.report import Report

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/further/*.ipynb")]
PRIVATE = "no-output"  # the tag of a cell that shows single hands or cases, which are not ours to publish


def refresh_figures(data) -> None:
    study = tl.Study(data, cache=ROOT / "results/parts", n_jobs=-1)
    report = Report(study, ROOT / "results")
    report.write_paper()
    out = report.write_arms().parent
    for name in ("fig1", "fig2", "panel", "case_learning", "arms", "claims", "paper_size", "imitation_agreement"):
        for path in out.glob(f"{name}.*"):
            shutil.copy(path, ROOT / "figures")
    rows = ["| | The paper claims | Published base | Recorded answers (partial) | Imitated expert |", "|---" * 5 + "|"]
    for claim, row in study.findings.iterrows():
        verdicts = [row["none"] or row[expert] for expert in ("published", "recorded", "imitation")]
        if "descriptive" not in verdicts:
            rows.append(f"| {claim} | {row['claim']} | {' | '.join(verdicts)} |")
    readme = re.sub(
        r"^\| \| The paper claims.*?\n\n",
        "\n".join(rows) + "\n\n",
        (ROOT / "README.md").read_text("utf-8"),
        flags=re.S | re.M,
    )
    with replacing(ROOT / "README.md") as scratch:
        scratch.write_text(readme, "utf-8")


def refresh_notebook(path: Path) -> None:
    print(path.name, flush=True)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, store_widget_state=False, record_timing=False).execute(cwd=path.parent)
    for cell in notebook.cells:
        if PRIVATE in cell.metadata.get("tags", ()):
            cell.outputs = []
        for output in [output for output in cell.get("outputs", ()) if output.get("name") == "stderr"]:
            print(output.text, file=sys.stderr)  # a warning names paths of this machine, so it is not kept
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
