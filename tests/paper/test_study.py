"""The paper's study: its command, and the notebooks that repeat it in the open."""

import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from scipy.stats import binomtest

import truco_lab as tl
from truco_lab.paper.report import Report, report_folder

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
NUMBERS = ["estimate", "low", "high", "data_low", "data_high"]


def first_source(data):
    return "published" if data.has_learning else "recorded" if data.folder else "scripted"


@pytest.fixture(scope="module")
def out(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduce")
    command = [Path(sys.executable).with_name("truco-lab"), "reproduce", "--quick", "--out", out]
    done = subprocess.run(command + (["--data", data.folder] if data.folder else []), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return out


@pytest.mark.slow
def test_a_quick_reproduction_names_its_data_and_embeds_no_type_3_font(out, data):
    for name in ("fig1", "fig2", "panel", "case_learning"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert b"/Type3" not in (pdf := (out / f"{name}.pdf").read_bytes())
        assert b"/Font" in pdf
        assert pd.read_csv(out / f"{name}.csv").query("expert != 'none'").expert.iloc[0] == first_source(data)
    for path in out.glob("*.csv"):
        assert pd.read_csv(path)[["data", "seed"]].drop_duplicates().to_numpy().tolist() == [[data.kind, 0]]


@pytest.mark.slow
def test_its_claims_follow_from_its_figures(out):
    claims = pd.read_csv(out / "claims.csv")
    assert list(claims)[:8] == ["id", "claim", "reading", "expert", "policy", "estimate", "low", "high"]
    assert claims.id.unique().tolist() == [f"C{n}" for n in range(1, 18)]
    wins = pd.read_csv(out / "fig1.csv").query("measure == 'win_rate'")
    assert wins.groupby(["name", "expert"]).estimate.mean().to_numpy() == pytest.approx(0.5, abs=1e-5)
    head_to_head = pd.read_csv(out / "fig2.csv").query("measure == 'win_rate' and name == 'ACTIVE'")
    assert (head_to_head.estimate - 0.5).tolist() == pytest.approx(
        claims.query("id == 'C6' and main_line and reading == 'half'").estimate.tolist(), abs=1e-5
    )


@pytest.mark.slow
def test_it_judges_each_reading_and_marks_the_authors_as_over_the_deals(out, data):
    table = pd.read_csv(out / "claims.csv")
    covers = {"loss": "population", "half": "population"} | ({"authors": "deal"} if data.has_learning else {})
    assert table.query("id == 'C6'").groupby("reading").interval.first().to_dict() == covers
    assert all(set(own.id) == {f"C{n}" for n in range(1, 18)} for _, own in table.groupby("reading"))
    wins = table.query(f"id == 'C6' and expert == '{first_source(data)}'")
    assert wins.main_line.equals(wins.reading != "loss")
    wins = wins.pivot(index="policy", columns="reading", values="estimate")
    assert wins.loss["NPS"] == wins.half["NPS"]
    assert (wins.loss != wins.half).any()


@pytest.mark.slow
def test_it_reads_the_published_run_from_its_file(human, out):
    read = pd.read_csv(out / "claims.csv").query("reading == 'half' and expert == 'published' and id in ['C10', 'C11']")
    wilson = [117 / 148, *binomtest(117, 148).proportion_ci(method="wilson")]
    assert (read[["estimate", "low", "high"]].iloc[0] + 0.5).tolist() == pytest.approx(wilson, abs=1e-5)
    assert read.estimate.iloc[1] == 1818
    assert "10 unfinished" in read.contrast.iloc[0]


@pytest.mark.slow
def test_none_of_its_intervals_is_impossible_or_without_width(out):
    for name in ("fig1", "fig2", "panel", "behaviour", "paper_size"):
        table = pd.read_csv(out / f"{name}.csv").dropna(subset=["low", "high"])
        assert ((table.low <= table.estimate) & (table.estimate <= table.high) & (table.low < table.high)).all(), name
        shares = table[table.measure.str.contains("(?:rate|share|ness|success|opportunity|way|significantly)$")]
        assert shares.low.min() >= 0
        assert shares.high.max() <= 1
        assert (table.low[table.measure == "hands_per_match"] >= 1).all()


@pytest.mark.slow
def test_its_report_stands_alone(out, data):
    page = (out / "report.html").read_text()
    assert "20 matches for each pair of agents" in page
    assert "make reproduce" in page
    gains = pd.read_csv(out / "claims.csv").query("id == 'C6' and main_line and reading == 'half'").estimate
    assert f"ACTIVE wins {0.5 + gains.min():.0%} to {0.5 + gains.max():.0%}" in page[: page.index("Fig. 1.")]
    assert page.count("data:image/png") >= 6
    assert not re.search('(src|href)="(?!data:)', page)
    assert all(checksum in page for checksum in data.checksums.values())
    places = [
        page.index(words) for words in ("What was found", "Fig. 1.", "Fig. 2.", "its size", "Terms", "The detail")
    ]
    assert places == sorted(places)


@pytest.mark.slow
def test_a_quick_run_keeps_a_full_ones_results(out):
    quick = tl.Study(tl.load_data(), quick=True)
    Path("report.html").write_text("a full run")
    assert (report_folder(quick, out), report_folder(quick, ".")) == (out, Path("quick"))


# By notebook: an experiment's rows of one measure, and the file and rows of `reproduce` that must equal them
BASELINE_AND_PUBLISHED = "expert in ['none', 'published']"
OURS = f"reading != 'authors' and {BASELINE_AND_PUBLISHED}"
BY_READING = "sort_values(['reading', 'name'], kind='stable')"
SAME_NUMBERS = {
    "04_case_learning": [
        ("growth.table", "cases", "case_learning", "expert == 'imitation'"),
    ],
    "05_performance": [
        ("ranking.table", "win_rate", "fig1", BASELINE_AND_PUBLISHED),
        (f"duels.table.{BY_READING}", "win_rate", "readings", f"{OURS} and experiment == 'head to head'"),
        (f"duels.table.{BY_READING}", "truco_refusal_share", "readings", OURS),
    ],
    "06_behaviour": [
        ("rates.table.sort_values('agent', kind='stable')", measure, "fig2", "expert == 'published'")
        for measure in ("deceptiveness", "aggressiveness", "bluff_success")
    ],
}


FIGURES = {"04_case_learning": {"growth"}, "05_performance": {"fig1", "readings"}, "06_behaviour": {"fig2"}}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAME_NUMBERS)
def test_a_notebook_gives_the_numbers_of_reproduce(out, data, monkeypatch, name):
    monkeypatch.setenv("TRUCO_LAB_DATA", str(data.folder or ""))
    monkeypatch.setenv("TRUCO_LAB_QUICK", "1")
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    compared = SAME_NUMBERS[name] if data.has_learning else []
    exports = [f"{source}.to_csv('{number}.csv')" for number, (source, *_) in enumerate(compared)]
    notebook.cells.append(nbformat.v4.new_code_cell("\n".join(exports)))
    NotebookClient(notebook, timeout=600).execute(cwd=os.getcwd())
    for number, (_, measure, table, rows) in enumerate(compared):
        files = pd.read_csv(f"{number}.csv"), pd.read_csv(out / f"{table}.csv").query(rows)
        own, reproduced = (found.loc[found.measure == measure, NUMBERS] for found in files)
        assert len(own) > 1
        np.testing.assert_allclose(own, reproduced, atol=1e-5, err_msg=f"{table}: {measure}")
    assert {path.stem for path in Path("my_work").glob("*.pdf")} >= FIGURES[name]


@pytest.mark.slow
def test_a_study_resumes_from_finished_parts_and_its_figure_can_be_saved(out, data):
    parts = {path: path.stat().st_mtime_ns for path in (out / "parts").glob("*/*")}
    study = tl.Study(data, quick=True, cache=out / "parts")
    np.testing.assert_allclose(study.claims.estimate, pd.read_csv(out / "claims.csv").estimate, atol=1e-6)
    assert parts
    assert {path: path.stat().st_mtime_ns for path in (out / "parts").glob("*/*")} == parts
    figure = study.figure("fig1")
    assert plt.gcf() is figure
    plt.close(figure)


@pytest.mark.slow
def test_a_report_on_the_stand_in_says_so_and_how_to_get_the_human_data(monkeypatch, hands):
    monkeypatch.setattr("truco_lab.paper.data.simulate_hands", lambda **options: hands[hands.match < 3])
    study = tl.Study(tl.load_data(), quick=True, matches=2, learning_matches=2, n_jobs=1)
    page = Report(study, ".").write().read_text()
    assert "Data: simulated" in page
    assert "--download" in page
    assert set(study.claims.expert) == {"none", "scripted"}
    assert set(study.claims.reading) == {"loss", "half"}
    assert "left out" in page
