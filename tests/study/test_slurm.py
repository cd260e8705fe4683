"""SLURM: a real queue of one node, and its rarer answers as text."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dask.config
import psutil
import pytest
from cluster_runs import after_saving, run
from slurm_queue import ask, running_queue, until, why_no_queue
from studies import QUICK, tables, write_data, write_study

from prognome import InputError
from prognome.cli import main
from prognome.study import slurm

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="SLURM needs Linux")

SLURM = '[cluster.slurm]\njobs = 1\ncores = 1\nmemory = "2GB"\n'
SITE = """
temporary-directory: /dev/null/scratch
jobqueue: {slurm: {interface: ib9, queue: gone, processes: 4, job-mem: 9T, extra: [--wrong]}}
distributed:
  dashboard: {link: "/user/{JUPYTERHUB_USER}/proxy/{port}/status"}
  scheduler: {idle-timeout: 1ms, preload: [absent_module]}
  worker: {preload: [absent_module], memory: {pause: 0.001}}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_data(tmp_path)
    (tmp_path / "my home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    monkeypatch.setattr(slurm, "LONGEST_PAUSE", 0)
    return tmp_path


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    if reason := why_no_queue():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str((state := tmp_path_factory.mktemp("q")) / "slurm.conf"))
        with running_queue(state) as started:
            yield started


@pytest.fixture
def queue(daemons):
    yield daemons
    ask("scancel", f"--user={os.getuid()}")
    until(lambda: not jobs())


def jobs(column="%i"):
    return ask("squeue", "--noheader", "--partition=normal,short", f"--format={column}").split()


def workers():
    lines = ask("scontrol", "listpids").splitlines()[1:]
    shells = [psutil.Process(int(line.split()[0])) for line in lines]
    return [each for each in shells if "python" in each.name()]


def assert_nothing_is_left():
    assert set(jobs("%T")) <= {"COMPLETING"}
    assert not list(Path.home().glob(".prognome*"))


def said(capsys):
    return " ".join("".join(capsys.readouterr()).split())


@pytest.mark.slow
def test_a_real_queue_gives_the_results_of_one_machine(folder, queue, monkeypatch):
    """The site's Dask settings would each break a job, and the user's filter would hide it."""
    (settings := Path.home() / ".config" / "dask").mkdir(parents=True)
    (settings / "site.yaml").write_text(SITE)
    monkeypatch.setenv("SQUEUE_NAMES", "another")
    out, seen = folder / "Jo's 5%j results", {}

    def look():
        monkeypatch.delenv("SQUEUE_NAMES")
        everyone = [psutil.Process(), *(psutil.Process(each.pid) for each in queue), *workers()]
        seen["sockets"] = [
            [each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"]
            for process in everyone
        ]
        seen["jobs"], (keys,) = jobs("%j,%P,%l,%c,%m,%k"), Path.home().glob(".prognome-keys-*")
        seen["mode"], seen["key"] = keys.stat().st_mode & 0o777, (keys / "key").read_text()

    after_saving(monkeypatch, 3, look)
    section = SLURM.replace("jobs = 1", "jobs = 2") + (
        'queue = "short"\nwalltime = "30"\ninterface = "lo"\ndirectives = ["--comment=mine"]'
    )
    site = dask.config.merge(dask.config.config, dask.config.collect([str(settings)], {}))
    with dask.config.set(site):
        assert run(folder, out, section=section) == 0
        assert dask.config.config == site
    assert_nothing_is_left()
    assert run(folder, "here") == 0
    assert tables(out) == tables(folder / "here")
    assert seen["jobs"] == ["prognome,short,30:00,1,1908M,mine"] * 2
    assert len([each for each in seen["sockets"] if each]) >= 4
    assert all(ip.startswith("127.") for each in seen["sockets"] for ip in each)
    assert seen["mode"] == 0o700
    logs = [log.read_text() for log in (out / "job-logs").iterdir()]
    assert len(logs) == 2
    assert "tls://127.0.0.1" in "".join(logs)
    assert seen["key"].splitlines()[1] not in "".join(logs)


@pytest.mark.slow
def test_a_job_that_dies_shows_its_log_and_the_run_goes_on(folder, queue, monkeypatch, capsys):
    listening = []

    def end_the_job():
        for process in (psutil.Process(), *workers()):
            listening.extend(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        ask("scancel", *jobs())

    after_saving(monkeypatch, 3, end_the_job)
    assert run(folder, "out", section=SLURM) == 2
    (log,), message = (folder / "out" / "job-logs").iterdir(), said(capsys)
    assert all(words in message for words in (str(log), "CANCELLED", "The same command goes on"))
    assert "interface" not in message
    assert len(listening) >= 4
    assert set(listening) == {"127.0.0.1"}
    assert run(folder, "out", section=SLURM) == run(folder, "here") == 0
    assert tables(folder / "out") == tables(folder / "here")
    assert log.exists()
    assert_nothing_is_left()


@pytest.mark.slow
def test_a_job_that_cannot_reach_the_run_is_told_of_interface(folder, queue, monkeypatch, capsys):
    command = slurm._worker
    monkeypatch.setattr(slurm, "CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        wrong = f"tls://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setattr(slurm, "_worker", lambda first, _, *rest: command(first, wrong, *rest))
        assert run(folder, "out", section=SLURM) == 2
    assert "'interface' must name a network" in said(capsys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "words"),
    [
        (SLURM + 'walltime = "2-00:00:00"', "reason Partition(TimeLimit|Config). .*'walltime'"),
        (SLURM.replace("cores = 1", "cores = 9"), "reason PartitionConfig. Lower 'cores'"),
        (SLURM + 'queue = "gone"', "invalid partition specified: gone"),
    ],
)
def test_a_job_that_can_never_start_ends_the_run(folder, queue, capsys, section, words):
    assert run(folder, "out", section=section) == 2
    assert re.search(words, said(capsys))
    assert not (folder / "out" / "job-logs").exists()
    assert_nothing_is_left()


@pytest.mark.slow
def test_a_job_that_awaits_its_turn_is_waited_for(folder, queue, monkeypatch, capsys):
    other = ask("sbatch", "--parsable", "-c2", "-o/dev/null", "--wrap=sleep 300")
    look, looks = slurm.Jobs._look, []

    def look_and_make_room(self):
        looks.append(look(self))
        if "".join(looks).count("Resources") == 3:
            ask("scancel", other)
        return looks[-1]

    monkeypatch.setattr(slurm.Jobs, "_look", look_and_make_room)
    study = write_study(folder, rest=QUICK + SLURM)
    assert main(["run", str(study), "--out", str(folder / "out")]) == 0
    assert said(capsys).count("Waiting for a worker. SLURM's reason: Resources.") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "names", "status"),
    [
        ([], ["SIGINT"], 130),
        ([], ["SIGHUP", "SIGHUP"], -1),
        ([], ["SIGTERM"], -15),
        (["nohup"], ["SIGHUP", "SIGTERM"], -15),
    ],
)
def test_a_signal_leaves_no_job_and_no_key(folder, queue, before, names, status):
    study = write_study(folder, rest=QUICK + SLURM + 'directives = ["--hold"]')
    command = [sys.executable, "-m", "prognome", "run", study, "--out", folder / "out"]
    with (folder / "screen").open("w") as screen:
        process = subprocess.Popen(
            ["env", "--default-signal=INT,HUP", *before, *command], stdout=screen, stderr=screen
        )
    try:
        until(lambda: "JobHeldUser" in (folder / "screen").read_text())
        assert list(Path.home().glob(".prognome-keys-*/key"))
        for name in names:
            process.send_signal(getattr(signal, name))
        assert process.wait(120) == status
    finally:
        process.kill()
    assert_nothing_is_left()
    screen = (folder / "screen").read_text()
    assert ("Interrupted" in screen) == (status == 130)
    assert "Traceback" not in screen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "status", "words"),
    [
        (SLURM + 'queue = "short"', 0, "ready"),
        (SLURM + 'queue = "gone"', 2, "invalid partition specified: gone"),
        (SLURM + 'directives = ["--gone"]', 2, "unrecognized option '--gone'"),
        (SLURM.replace("2GB", "90GB"), 2, "node configuration is not available"),
        (SLURM.replace("2GB", "100MB"), 2, "each SLURM job"),
        (SLURM + 'interface = "ib9"', 2, "no interface 'ib9'"),
    ],
)
def test_check_asks_the_queue_and_submits_nothing(folder, queue, capsys, section, status, words):
    assert main(["check", str(write_study(folder, rest=QUICK + section))]) == status
    assert words in said(capsys)
    assert not jobs()


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (SLURM + 'queue = "short\\ntouch x"', "queue"),
        (SLURM + 'directives = ["--qos=$(touch x)"]', "directives"),
        (SLURM.replace('"2GB"', "4"), "memory"),
        (SLURM, "needs 'sbatch'"),
        ("[cluster]", "give an 'address'"),
    ],
)
def test_bad_sections_are_named(folder, monkeypatch, capsys, section, words):
    monkeypatch.setenv("PATH", str(folder))
    assert run(folder, "out", section=section) == 2
    assert words in capsys.readouterr().err


def second_look(folder, monkeypatch, queue, failed=0):
    """Submit jobs 41 and 42, and hear this from squeue twice."""
    answers = [(0, f"Submitted batch job {number}\n", "") for number in (41, 42)]
    answers += [(failed, queue, queue)] * 2
    monkeypatch.setattr(slurm, "LONGEST_PAUSE", 0)
    monkeypatch.setattr(slurm, "_ask", lambda *_: answers.pop(0))
    (found := slurm.Jobs(folder, [])).submit(folder / "job.sh", 2)
    assert found.why_no_worker().startswith("Waiting")
    return found.why_no_worker()


@pytest.mark.parametrize(
    "reason",
    [
        "Priority",
        "QOSMaxCpuPerUserLimit",
        "QOSMaxJobsPerUserLimit",
        "AssocMaxJobsLimit",
        "AssocGrpCpuLimit",
        "PartitionDown",
        "ReqNodeNotAvail, Reserved for maintenance",
    ],
)
def test_a_reason_that_passes_is_told_and_waited_out(tmp_path, monkeypatch, reason):
    queue = f"7 PENDING a BadConstraints\n41 PENDING a {reason}\n"
    assert second_look(tmp_path, monkeypatch, queue).endswith(f"SLURM's reason: {reason}.")


@pytest.mark.parametrize(
    ("queue", "failed"),
    [
        ("41 PENDING short,long PartitionTimeLimit\n", 0),
        ("41 PENDING a PartitionTimeLimit\n42 RUNNING a None\n", 0),
        ("Unable to contact slurm controller", 1),
    ],
)
def test_the_wait_goes_on_while_a_job_may_still_come(tmp_path, monkeypatch, queue, failed):
    assert second_look(tmp_path, monkeypatch, queue, failed).startswith("Waiting")


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        ("41 PENDING a PartitionTimeLimit\n", "reason PartitionTimeLimit. Lower 'walltime', or"),
        ("41 PENDING a QOSMaxWallDurationPerJobLimit\n", "Lower 'walltime'"),
        ("42 PENDING a AssocMaxCpuPerJobLimit\n", "Lower 'cores'"),
        ("41 PENDING a QOSNotAllowed\n", "Change 'queue'"),
        ("410 RUNNING a None\n", "left no log"),
    ],
)
def test_the_wait_ends_when_no_job_can_come(tmp_path, monkeypatch, queue, words):
    with pytest.raises(InputError, match=words):
        second_look(tmp_path, monkeypatch, queue)
