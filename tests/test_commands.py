import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import TABLE, dump_of

import truco_lab as tl
from truco_lab.paper import study as study_module

COMMAND = Path(sys.executable).with_name("truco-lab")
TINY = {"replicates": 2, "matches": 10, "learning_matches": 3}


def run(*arguments, **environment):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment)


def test_help_loads_no_heavy_library():
    imported = run("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "typer" in imported and not re.search("numpy|pandas|numba|sklearn|matplotlib", imported)


def test_a_duel_as_json_and_a_second_start_that_compiles_nothing():
    command = "duel", "pvcnps", "random", "--matches", 200, "--seed", 3, "--json"
    found = json.loads(run(*command).stdout)
    base = tl.CaseBase(tl.simulate_hands(seed=3))
    result = tl.duel(tl.CBRAgent(base, seed=3), tl.RandomAgent(), 200, seed=3)
    assert [found[key] for key in ("win_rate", "interval", "matches", "data")] == [
        result.win_rate,
        list(result.interval),
        200,
        "simulated",
    ]
    cache_traffic = run(*command, NUMBA_DEBUG_CACHE="1").stdout
    assert "data loaded" in cache_traffic and "data saved" not in cache_traffic


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("duel", "NPS", "nobody"), "unknown agent 'nobody'; choose from NPS"),
        (("reproduce", "--data", "nowhere"), "nowhere lacks baselineOficial.sql"),
        (("import", "missing.csv"), "missing.csv: no such file"),
    ],
)
def test_an_error_is_one_line(arguments, message):
    failed = run(*arguments)
    assert failed.returncode == 1 and message in failed.stderr and "Traceback" not in failed.stderr


def test_import_counts_rows_and_never_overwrites_hands(hands):
    Path("table.sql").write_text(dump_of(TABLE))
    tl.write_hands(hands.head(5), "all.csv")
    printed = run("import", "table.sql", "table.sql", "--out", "all.csv").stdout
    assert "17 rows gave 8 hands" in printed and re.search(r"6  merged", printed) and re.search(r"3  repeats", printed)
    assert len(tl.read_hands("all.csv")) == 8


def test_notebooks_are_copied_without_replacing_the_users():
    Path("1_game.ipynb").write_text("mine")
    run("notebooks", ".")
    assert len(list(Path().glob("*.ipynb"))) == 9 and Path("1_game.ipynb").read_text() == "mine"


def test_a_quick_reproduction_on_the_human_data(human):
    done = run("reproduce", "--quick", "--data", human.folder, "--out", "out", "--seed", 7)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    for name in ("fig1", "fig2", "case_learning", "arms"):
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG") and Path(
            f"out/{name}.pdf"
        ).read_bytes().startswith(b"%PDF")
    for path in Path("out").glob("*.csv"):
        assert pd.read_csv(path)[["data", "seed"]].drop_duplicates().to_numpy().tolist() == [["human", 7]]
    claims = pd.read_csv("out/claims.csv")
    assert list(claims)[:8] == ["id", "claim", "expert", "policy", "estimate", "low", "high", "verdict"]
    assert claims.id.unique().tolist() == [f"C{n}" for n in range(1, 14)] and set(claims.expert) == {
        "none",
        "recorded",
        "imitation",
    }
    assert ((claims.low <= claims.estimate) & (claims.estimate <= claims.high)).all()
    wins = pd.read_csv("out/fig1.csv").query("measure == 'win_rate'")
    assert wins.groupby(["name", "expert"]).estimate.mean().tolist() == pytest.approx([0.5] * 4, abs=1e-5)
    head_to_head = pd.read_csv("out/fig2.csv").query("measure == 'win_rate' and name == 'ACTIVE'")
    assert (head_to_head.estimate - 0.5).tolist() == pytest.approx(
        claims.query("id == 'C6'").estimate.tolist(), abs=1e-5
    )
    page = Path("out/report.html").read_text()
    assert page.count("data:image/png") == 4 and not re.search('(src|href)="(?!data:)', page)
    assert all(checksum in page for checksum in human.checksums.values())


def test_a_study_resumes_from_finished_parts_but_never_from_other_settings_or_data(monkeypatch):
    table_of, played = study_module._table_of, []

    def interrupted(*arguments):
        played.append(arguments[-1])
        if len(played) == 2:
            raise KeyboardInterrupt
        return table_of(*arguments)

    monkeypatch.setattr(study_module, "_table_of", interrupted)
    data = tl.load_data()
    with pytest.raises(KeyboardInterrupt):
        _ = tl.Study(data, cache="parts", **TINY).claims
    resumed = tl.Study(data, cache="parts", **TINY).claims
    assert played[1:] == [played[1]] * 2
    pd.testing.assert_frame_equal(resumed, tl.Study(data, n_jobs=1, **TINY).claims)
    assert set(resumed.data) == {"simulated"} and set(resumed.expert) == {"none", "scripted"}

    def must_play(*arguments):
        raise LookupError

    monkeypatch.setattr(study_module, "_table_of", must_play)
    for other in (
        tl.Study(data, cache="parts", seed=1, **TINY),
        tl.Study(data, cache="parts", **TINY | {"matches": 12}),
        tl.Study(tl.load_data(seed=1), cache="parts", **TINY),
    ):
        with pytest.raises(LookupError):
            _ = other.claims
