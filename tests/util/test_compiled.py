"""Compiled code is kept on disk, but never outlives its source or a damaged file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from truco_lab._util.sources import PACKAGE

SCRIPT = """
from truco_lab.game.engine import _envido_raises
print(_envido_raises(0), sum(_envido_raises.entry.stats.cache_hits.values()))
"""


def start():
    """The result, whether it came from the disk, and whether compiling was announced."""
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    return *map(int, run.stdout.split()), "Compiling" in run.stderr


@pytest.mark.slow
def test_a_change_in_any_file_shows_at_the_next_start_and_a_damaged_file_is_made_anew(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "compiled")
    shutil.copytree(PACKAGE, "truco_lab", ignore=shutil.ignore_patterns("__pycache__"))
    assert [start(), start()] == [(0b11100000, 0, True), (0b11100000, 1, False)]
    path = Path("truco_lab/game/questions.py")
    path.write_text(path.read_text("utf-8").replace("return 1 << answer", "return 4 << answer"), "utf-8")
    assert start() == (0b1110000000, 0, True)
    assert len(list(Path("compiled").glob("*/*"))) == 1
    for code in Path("compiled").rglob("*.nbc"):
        code.write_bytes(b"")
    assert start()[:2] == (0b1110000000, 0)
