"""For the tests, the doctests and the notebooks alike: none of them touches the user's own folders."""

import gc
import os
from tempfile import TemporaryDirectory

import pytest

collect_ignore_glob = ["*/conftest.py"]  # doctest would import them all under one name
gc.set_threshold(50_000)  # by default, looking for cycles takes a twentieth of the time


def pytest_configure(config):
    """A notebook runs without fixtures."""
    cache = TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ["TRUCO_LAB_CACHE"] = cache.name


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUCO_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TRUCO_LAB_DATA", raising=False)
    monkeypatch.setattr("truco_lab.paper.data.CHECKOUT_DATA", tmp_path / "no checkout")
    monkeypatch.chdir(tmp_path)
