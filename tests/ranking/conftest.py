import pytest


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("judged"))


@pytest.fixture
def judged_once(own_folders, shared_cache, monkeypatch):
    monkeypatch.setenv("TRUCO_LAB_CACHE", shared_cache)
