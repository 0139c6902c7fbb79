import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import broken_links
from samples import TABLE, dump_of

import truco_lab as tl

COMMAND = Path(sys.executable).with_name("truco-lab")


def run(*arguments, **environment):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment)


def test_help_loads_no_heavy_library():
    imported = run("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "typer" in imported
    assert not re.search("numpy|pandas|numba|sklearn|matplotlib", imported)


@pytest.mark.slow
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
    assert "data loaded" in cache_traffic
    assert "data saved" not in cache_traffic


@pytest.mark.slow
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
    assert failed.returncode == 1
    assert message in failed.stderr
    assert "Traceback" not in failed.stderr


@pytest.mark.slow
def test_import_counts_rows_and_never_overwrites_hands(hands):
    Path("table.sql").write_text(dump_of(TABLE))
    tl.write_hands(hands.head(5), "all.csv")
    printed = run("import", "table.sql", "table.sql", "--out", "all.csv").stdout
    assert "17 rows gave 8 hands" in printed
    assert re.search(r"6  merged", printed)
    assert re.search(r"3  repeats", printed)
    assert len(tl.read_hands("all.csv")) == 8


def test_notebooks_are_copied_with_links_that_work_and_without_replacing_the_users():
    Path("01_game.ipynb").write_text("mine")
    run("notebooks", ".")
    notebooks, pages = list(Path().rglob("*.ipynb")), list(Path().rglob("*.md"))
    assert len(notebooks) == 16
    assert len(pages) > 10
    assert Path("01_game.ipynb").read_text() == "mine"
    notebooks.remove(Path("01_game.ipynb"))
    assert [link for page in notebooks + pages for link in broken_links(page)] == []
