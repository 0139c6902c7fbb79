import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import truco_lab as tl

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
AUTHORS_FOLDER = os.environ.get("TRUCO_LAB_DATA") and Path(os.environ["TRUCO_LAB_DATA"]).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Notebooks are slow. The longest file starts first, so that no worker is left alone with it at the end."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.name != "test_study.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("TRUCO_LAB_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"no test may skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def authors_file():
    def find(name):
        if not AUTHORS_FOLDER or not (AUTHORS_FOLDER / name).exists():
            pytest.skip(f"needs {name} in TRUCO_LAB_DATA")
        return AUTHORS_FOLDER / name

    return find


@pytest.fixture(scope="session")
def human(authors_file):
    return tl.load_data(authors_file("baselineOficial.sql").parent)


@pytest.fixture(scope="session")
def data():
    """What a user gets: the authors' data where their files are found, and else the stand-in."""
    return tl.load_data(AUTHORS_FOLDER)


@pytest.fixture(scope="session")
def hands():
    return tl.simulate_hands(40, seed=1)


@pytest.fixture(scope="session")
def base(hands):
    return tl.CaseBase(hands)
