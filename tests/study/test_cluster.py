"""Real schedulers and worker processes, all on loopback."""

import os
import socket
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from studies import QUICK, REST, tables, write_data, write_study

from prognome.cli import main
from prognome.engine import cluster, remote
from prognome.storage.progress import ProgressStore
from prognome.study import clusters

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell"),
]

ANALYSIS = QUICK.replace("permutations = 0", "permutations = 128") + (
    'models = ["ridge-cpm", "rf"]\n[models.rf]\nn_estimators = 9\n'
    "[imputers.missforest]\nn_estimators = 5\n[simulation]\nrates = [0.2]\ntrials = 2\n"
)
SLURM = """[cluster.slurm]
jobs = 1
cores = 2
memory = "4GB"
queue = "short"
directives = ["--qos=low"]
"""
# Runs the job script at once, as a one-node queue would.
SBATCH = """#!/bin/sh
cp "$1" "$HOME/job"
bash "$HOME/job" >"$HOME/log" 2>&1 &
echo $! | tee "$HOME/pid"
"""
SQUEUE = '#!/bin/sh\ntest -e "$HOME/ended" || cat "$HOME/pid"\n'
SCANCEL = '#!/bin/sh\necho "$1" >"$HOME/cancelled"\n'


def run(folder, out, *options, section="", name="run"):
    target = 'measure = "score"\nauxiliary = ["other"]'
    study = write_study(folder, REST, target=target, rest=ANALYSIS + section)
    return main([name, str(study), "--out", str(folder / out), *options])


def after_saving(monkeypatch, count, action):
    put, saved = ProgressStore.put, []

    def put_then_act(*arguments):
        saved.append(put(*arguments))
        if len(saved) == count:
            action()

    monkeypatch.setattr(ProgressStore, "put", put_then_act)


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


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL, "squeue": SQUEUE}.items():
        (home / name).write_text(script)
        (home / name).chmod(0o755)
    monkeypatch.setattr("prognome.study.slurm.WATCH_SECONDS", 0.2)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    return home


def test_slurm_jobs_listen_on_loopback_and_a_run_outlives_their_walltime(
    folder, slurm, monkeypatch, capsys
):
    listening = []

    def end_the_job():
        job = psutil.Process(int((slurm / "pid").read_text()))
        for process in (processes := [job, *job.children()]) + [psutil.Process()]:
            listening.extend(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        processes[-1].kill()
        (slurm / "ended").touch()

    after_saving(monkeypatch, 3, end_the_job)
    assert run(folder, "out", section=SLURM) == 2
    assert "The same command goes on" in capsys.readouterr().err
    assert len(listening) >= 4
    assert set(listening) == {"127.0.0.1"}
    script = (slurm / "job").read_text()
    for part in (
        "#SBATCH -p short",
        "#SBATCH --qos=low",
        "--cpus-per-task=2",
        "--nthreads 2",
        "tls://127.0.0.1",
    ):
        assert part in script
    (slurm / "ended").unlink()
    assert run(folder, "out", section=SLURM) == run(folder, "here") == 0
    assert tables(folder / "out") == tables(folder / "here")
    assert (slurm / "cancelled").read_text() == (slurm / "pid").read_text()
    assert not list(slurm.glob(".prognome*"))


def test_slurms_refusal_is_passed_on(folder, slurm, capsys):
    (slurm / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2\nexit 1\n")
    assert run(folder, "out", section=SLURM) == 2
    assert capsys.readouterr().err == "Error: SLURM refused a job: invalid partition\n"
    (slurm / "sbatch").write_text("#!/bin/sh\n")
    assert run(folder, "out", section=SLURM) == 2


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (SLURM.replace("short", "short\\ntouch x"), "queue"),
        (SLURM.replace("=low", "=$(touch x)"), "directives"),
        (SLURM.replace('"4GB"', "4"), "memory"),
        (SLURM + 'interface = "ib9"', "no interface 'ib9'"),
        ("[cluster]", "give an 'address'"),
    ],
)
def test_bad_sections_are_named(folder, slurm, capsys, section, words):
    assert run(folder, "out", section=section) == 2
    assert words in capsys.readouterr().err
    assert not (slurm / "job").exists()


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (SLURM + 'interface = "ib9"', "no interface 'ib9'"),
        (SLURM.replace('"4GB"', '"100MB"'), "each SLURM job"),
    ],
)
def test_check_refuses_jobs_that_could_not_work(folder, slurm, capsys, section, words):
    assert main(["check", str(write_study(folder, rest=section))]) == 2
    assert words in capsys.readouterr().err
    assert not (slurm / "job").exists()


def test_two_runs_that_send_the_same_features_do_not_mix(monkeypatch):
    worker = SimpleNamespace(address="here", memory_manager=SimpleNamespace(memory_limit=1e12))
    X, rest = np.asfortranarray(np.arange(12.0).reshape(3, 4)), (cluster.Footprint(1, 1, 1), worker)
    monkeypatch.setattr(remote, "threadpool_limits", lambda _: None)
    assert remote.prepare("study", "first", X, 4, *rest)
    remote.receive("study", "first", 0, X[:, :2], None, *rest)
    assert remote.prepare("study", "second", X, 4, *rest)
    remote.receive("study", "second", 0, -X[:, :2], None, *rest)
    remote.receive("study", "first", 2, X[:, 2:], None, *rest)
    assert remote._held["here", "study"].features.values.tolist() == X.tolist()
    remote.forget("study", "second", worker)
