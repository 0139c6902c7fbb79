"""An edit to the source shows at the next start, though compiled code is kept on disk."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from truco_lab._util.compiled import PACKAGE

SCRIPT = """
from truco_lab.game.engine import _envido_raises
print(_envido_raises(0), sum(_envido_raises.entry.stats.cache_hits.values()))
"""


def start(script=SCRIPT):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()


def edit(name, old, new):
    path = Path("truco_lab", name)
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.slow
def test_a_rule_changed_in_another_file_shows_at_the_next_start():
    shutil.copytree(PACKAGE, "truco_lab", ignore=shutil.ignore_patterns("__pycache__"))
    assert start() == [str(0b11100000), "0"]
    edit("ui/style.py", "One look", "The look")
    assert start() == [str(0b11100000), "1"]
    edit("game/questions.py", "return 1 << answer", "return 4 << answer")
    assert start() == [str(0b1110000000), "0"]


def test_retrieval_depends_on_the_similarity_and_the_rules():
    shutil.copytree(PACKAGE, "truco_lab", ignore=shutil.ignore_patterns("__pycache__"))
    script = "from truco_lab._util.compiled import *; print(source_digest(PACKAGE / 'cbr/_index.py'))"
    digests = start(script)
    for name in ("cbr/similarity.py", "game/engine.py", "game/cards.py"):
        edit(name, '"""\n\n', '."""\n\n')
        digests += start(script)
    assert len(set(digests)) == 4


@pytest.mark.slow
def test_compiling_is_announced_once_and_outlasts_numbas_private_stamp(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "empty")
    renamed = "from numba.core.dispatcher import Dispatcher\nDispatcher.enable_caching = lambda self: None"
    runs = [
        subprocess.run([sys.executable, "-c", own + SCRIPT], capture_output=True, text=True)
        for own in (renamed, "", "")
    ]
    assert [run.stdout.split() for run in runs] == [[str(0b11100000), hits] for hits in "001"]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 1, 0]
