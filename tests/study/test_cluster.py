"""Real schedulers and worker processes, all on loopback."""

import os
import socket
from collections import Counter
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from cluster_runs import after_saving, run
from distributed import Client, LocalCluster
from studies import tables, write_data

from prognome.engine import cluster, remote
from prognome.study import clusters

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    write_data(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_dask_gives_the_same_answer_though_a_worker_is_killed(folder, client, monkeypatch):
    assert run(folder, "here") == run(folder, "here-simulated", name="simulate") == 0
    sent, ask = Counter(), Client.run

    def counting(self, function, *arguments, **options):
        if function is remote.receive:
            sent[options["workers"][0]] += arguments[3].shape[1]
        return ask(self, function, *arguments, **options)

    monkeypatch.setattr(Client, "run", counting)
    monkeypatch.setattr(cluster, "_PIECE_BYTES", 1000)
    pids = client.run(os.getpid)
    after_saving(monkeypatch, 5, lambda: psutil.Process(pids[next(iter(sent))]).kill())
    assert run(folder, "there", "--scheduler", client.scheduler.address) == 0
    assert tables(folder / "there") == tables(folder / "here")
    assert len(sent) >= 2
    assert set(sent.values()) == {45}
    client.wait_for_workers(2)
    assert client.run(os.getpid) != pids
    assert not any(client.run(lambda: len(remote._held)).values())
    section = f'[cluster]\naddress = "{client.scheduler.address}"'
    assert run(folder, "there-simulated", section=section, name="simulate") == 0
    assert tables(folder / "there-simulated") == tables(folder / "here-simulated")


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ((cluster, "__version__", "0.0"), "Every worker needs prognome 0.0"),
        (
            (cluster.Footprint, "of", lambda _: cluster.Footprint(1, 1, 1e15)),
            "needs 1,000,000.3 GB of memory, and the worker",
        ),
    ],
)
def test_an_unfit_worker_is_named(folder, client, monkeypatch, capsys, patch, words):
    monkeypatch.setattr(*patch)
    assert run(folder, "out", "--scheduler", client.scheduler.address) == 2
    assert words in capsys.readouterr().err


def test_an_absent_scheduler_is_named(folder, monkeypatch, capsys):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert run(folder, "out", "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}") == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err


def test_two_runs_that_send_the_same_features_do_not_mix(monkeypatch):
    worker = SimpleNamespace(address="here", memory_manager=SimpleNamespace(memory_limit=1e12))
    X = np.asfortranarray(np.arange(12.0).reshape(3, 4))
    about = X, X.shape, None, cluster.Footprint(1, 1, 1)
    monkeypatch.setattr(remote, "threadpool_limits", lambda _: None)
    assert remote.prepare("study", "first", *about, worker)
    remote.receive("study", "first", 0, X[:, :2], worker)
    assert remote.prepare("study", "second", *about, worker)
    remote.receive("study", "second", 0, -X[:, :2], worker)
    remote.receive("study", "first", 2, X[:, 2:], worker)
    features, _ = remote._held["here", "study"]
    assert features.values.tolist() == X.tolist()
    assert features.values.strides == X.strides
    remote.forget("study", "second", worker)
