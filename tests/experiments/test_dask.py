"""A real Dask cluster on loopback."""

import json
import os
from pathlib import Path

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.cluster import KMeans
from typer.testing import CliRunner

import truco_lab as tl
from truco_lab.cli import app


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_tournament_is_the_same_even_when_a_worker_is_killed_midway(cluster, base):
    marker, parent = Path("killed").resolve(), os.getpid()

    class Saboteur(tl.RandomAgent):
        def answer(self, views, rng):
            if os.getpid() != parent and len(views) < 50 and not marker.exists():
                marker.touch()
                os._exit(9)
            return super().answer(views, rng)

    agents = [tl.CBRAgent(base), tl.ScriptedAgent(), Saboteur()]
    with Client(cluster), joblib.parallel_config(backend="dask"):
        shared = tl.round_robin(agents, 4400, seed=1)
    assert marker.exists()
    for there, here in zip(shared.duels, tl.round_robin(agents, 4400, seed=1).duels, strict=True):
        pd.testing.assert_frame_equal(there.hands, here.hands)


@pytest.mark.slow
def test_an_experiment_that_learns_and_clusters_is_the_same_on_a_cluster(cluster, base):
    def taught(rep, k):
        active = rep.base + rep.learn(tl.ScriptedAgent(), 2).learned
        return rep.duel(rep.agent(base=active, clusterer=KMeans(k)), rep.reference())

    def work():
        return tl.experiment(taught, base, {"k": [2, 3]}, replicates=2, matches=20).values

    with Client(cluster) as client, joblib.parallel_config(backend="dask"):
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        shared = work()
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    pd.testing.assert_frame_equal(shared, work())


@pytest.mark.slow
def test_the_command_line_takes_a_scheduler(cluster):
    command, before = ["duel", "scripted", "random", "--json"], cluster.scheduler.n_tasks
    there, here = (
        CliRunner().invoke(app, command + extra) for extra in (["--scheduler", cluster.scheduler_address], [])
    )
    assert json.loads(there.stdout) == json.loads(here.stdout)
    assert cluster.scheduler.n_tasks > before
