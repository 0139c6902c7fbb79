import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
from samples import ACTIONS, EXPERT_LOG, LEARNING, TABLE, dump_of

import truco_lab as tl
from truco_lab.io import authors
from truco_lab.paper import data


@pytest.mark.slow
def test_the_stand_in_bets_about_as_often_as_the_people_did():
    hands = pd.concat([tl.simulate_hands(seed=seed).assign(seed=seed) for seed in range(4)])
    published = {
        "envido": 0.64,
        "flor": 0.08,
        r"\btruco": 0.75,
        "retruco": 0.21,
        "vale4": 0.07,
        "refuse$": 0.35,
        "deck$": 0.33,
    }
    assert {word: hands.actions.str.contains(word).mean() for word in published} == pytest.approx(published, abs=0.05)
    assert hands.groupby(["seed", "match"]).size().mean() == pytest.approx(12.8, abs=1.5)


def saved(text, name="table.sql"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Made-up files, published on loopback. The ACTIVE base has a second address."""
    served = tmp_path / "served"
    (served / "mirror").mkdir(parents=True)
    active = pd.concat([TABLE, LEARNING]).to_csv(index=False, sep="\t", na_rep="NULL")
    texts = {data.DUMP: dump_of(TABLE), data.LOG: EXPERT_LOG, data.ACTIVE: active}
    saved(active, served / "mirror" / data.ACTIVE)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as http:
        for name, text in texts.items():
            addresses = [f"http://127.0.0.1:{http.server_port}/{folder}{name}" for folder in ("", "mirror/")]
            checksum = hashlib.sha256(Path(saved(text, served / name)).read_bytes()).hexdigest()
            monkeypatch.setitem(authors.SOURCES, name, authors.Source(addresses, checksum))
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield served
        http.shutdown()


@pytest.mark.parametrize("damage", [lambda path: path.write_text("other"), Path.unlink])
def test_the_active_base_comes_from_the_first_address_that_has_it_or_is_done_without(server, damage, caplog):
    damage(server / data.ACTIVE)
    assert len(tl.load_data("mine", download=True).learning) == len(LEARNING)
    assert "Going on" not in caplog.text
    damage(server / "mirror" / data.ACTIVE)
    found = tl.load_data("other", download=True)
    assert found.learning is None
    assert found.hands.actions.tolist() == ACTIONS
    assert "Going on without" in caplog.text
    assert sorted(path.name for path in Path("other").iterdir()) == sorted([data.DUMP, data.LOG])


def test_a_folder_without_the_active_base_is_told_what_it_would_add(server, caplog):
    (server / data.ACTIVE).unlink()
    found = tl.load_data(server)
    assert found.learning is None
    assert list(found.checksums) == [data.DUMP, data.LOG]
    assert "the paper's own LEARNING" in caplog.text
    assert data.ACTIVE in repr(found)


def test_files_are_downloaded_only_on_request_and_then_found(server):
    offline = tl.load_data()
    assert offline.kind == "simulated"
    assert "--download" in repr(offline)
    assert tl.load_data(download=True).hands.actions.tolist() == ACTIONS
    assert tl.load_data().kind == "human"


def test_a_download_can_be_read_by_whoever_reads_the_labs_other_files(server, hands):
    tl.load_data("mine", download=True)
    tl.write_hands(hands, "own.csv")
    assert Path("mine", data.DUMP).stat().st_mode == Path("own.csv").stat().st_mode


@pytest.mark.parametrize(
    ("damage", "message"), [(lambda path: path.write_text("other"), "SHA256"), (Path.unlink, "404")]
)
def test_a_bad_download_leaves_no_file(server, damage, message):
    damage(server / data.DUMP)
    with pytest.raises(ValueError, match=f"could not download .*{message}"):
        tl.load_data("mine", download=True)
    assert not list(Path("mine").glob("*"))


def test_a_named_folder_must_hold_the_files(server, monkeypatch):
    server.rename("data")
    assert tl.load_data().folder == Path("data").resolve()
    with pytest.raises(FileNotFoundError, match="nowhere lacks baselineOficial"):
        tl.load_data("nowhere")
    monkeypatch.setenv("TRUCO_LAB_DATA", "nowhere")
    with pytest.raises(FileNotFoundError, match="nowhere lacks"):
        tl.load_data()
    assert tl.load_data("data").kind == "human"
