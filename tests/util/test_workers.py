import subprocess
import sys

import pytest

from truco_lab._util.workers import progress_bar


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed():
    script = (
        "import time\n"
        "from truco_lab._util.workers import run_jobs\n"
        "def job():\n"
        "    print('working', flush=True)\n"
        "    time.sleep(120)\n"
        "list(run_jobs([job, job], 2, '', False))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert b"working" in parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=60)  # the pipe stays open for as long as any worker lives


def test_a_bar_in_a_notebook_leaves_the_error_stream_alone(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    with progress_bar(1, "matches", show=True) as bar:
        bar.refresh()
    printed = capsys.readouterr()
    assert "matches" in printed.out
    assert printed.err == ""


def test_a_bar_within_another_leaves_no_lines_behind(capsys):
    with progress_bar(2, "outer", True, delay=0), progress_bar(25, "inner", True, delay=0) as inner:
        inner.update()
    printed = "".join(capsys.readouterr())
    assert "inner" in printed
    assert "\n" not in printed
