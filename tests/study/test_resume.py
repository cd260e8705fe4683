import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from studies import QUICK, REST, tables, write_data, write_study

from prognome.cli import main
from prognome.engine.fit import fit, learn
from prognome.storage.progress import FILE_NAME, ProgressStore

MODELS = 'models = ["ridge-cpm", "rf-bs"]\n[models.rf-bs]\nn_selection_trees = 30\nn_estimators = 9'
GRID = "[simulation]\nrates = [0.2]\ntrials = 3"

# Stops a real process without warning, once it has saved some tasks.
KILLED = """
import os, signal, sys
from prognome.cli import main
from prognome.storage.progress import ProgressStore
put, saved = ProgressStore.put, []
def put_then_die(*arguments):
    saved.append(put(*arguments))
    if len(saved) == 7:
        os.kill(os.getpid(), signal.{name})
ProgressStore.put = put_then_die
signal.signal(signal.SIGINT, signal.default_int_handler)
main(sys.argv[1:])
"""


@pytest.fixture
def fits(monkeypatch):
    """The folds that are fitted from here on."""
    calls = []
    for name, real in (("engine.run.learn", learn), ("simulation.experiment.fit", fit)):
        monkeypatch.setattr(f"prognome.{name}", lambda *a, real=real: calls.append(1) or real(*a))
    return calls


def study_in(folder, permutations=64):
    write_data(folder)
    analysis = QUICK.replace("permutations = 0", f"permutations = {permutations}")
    target = 'measure = "score"\nauxiliary = ["other"]'
    return write_study(folder, REST, target=target, rest=f"{analysis}{MODELS}\n{GRID}")


def command(study, out, name="run", *options):
    return [name, str(study), "--out", str(study.parent / out), *options]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "stop", "status"), [("run", "SIGKILL", -9), ("simulate", "SIGINT", 130)]
)
def test_a_stopped_run_goes_on_and_gives_the_same_answer(tmp_path, fits, name, stop, status):
    study = study_in(tmp_path)
    assert main(command(study, "whole", name, "--jobs", "1")) == 0
    assert len(fits) == 12
    script = [sys.executable, "-c", KILLED.format(name=stop), *command(study, "broken", name)]
    stopped = subprocess.run(script, capture_output=True)
    assert (stopped.returncode, b"goes on" in stopped.stderr) == (status, stop == "SIGINT")
    assert not tables(tmp_path / "broken")
    assert main(command(study, "broken", name, "--jobs", "3")) == 0
    assert len(fits) == 12 + 5
    assert tables(tmp_path / "broken") == tables(tmp_path / "whole")


def test_more_permutations_reuse_those_done(tmp_path, fits):
    assert main(command(study_in(tmp_path), "out")) == 0
    study = study_in(tmp_path, permutations=96)
    assert main(command(study, "out")) == 0
    assert len(fits) == 12 + 4
    assert main(command(study, "fresh")) == 0
    assert tables(tmp_path / "out") == tables(tmp_path / "fresh")


def test_a_full_disk_keeps_what_was_done_and_other_settings_cannot_take_it_over(
    tmp_path, monkeypatch, capsys
):
    study, start = study_in(tmp_path, permutations=320), ProgressStore.__init__

    def start_small(store, *arguments):
        start(store, *arguments)
        store._database.execute("PRAGMA max_page_count = 8")

    with monkeypatch.context() as patch:
        patch.setattr(ProgressStore, "__init__", start_small)
        assert main(command(study, "out")) == 2
    assert "disk is full. Free some space" in capsys.readouterr().err
    study.write_text("seed = 1\n" + study.read_text())
    assert main(command(study, "out")) == 2
    assert "other data or settings" in capsys.readouterr().err
    assert main(command(study_in(tmp_path, permutations=320), "out")) == 0


def test_a_folder_in_use_is_refused(tmp_path, capsys):
    (tmp_path / "out").mkdir()
    held = ProgressStore(tmp_path / "out", "another")
    assert main(command(study_in(tmp_path), "out", "run", "--overwrite")) == 2
    held.close()
    assert "Another run is using" in capsys.readouterr().err


def test_damaged_progress_is_named(tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / FILE_NAME).write_bytes(b"not a database" * 100)
    assert main(command(study_in(tmp_path), "out")) == 2
    assert "is damaged. Delete it" in capsys.readouterr().err


def test_respelt_or_moved_files_do_not_stop_a_run_from_going_on(tmp_path, fits):
    study = study_in(tmp_path, permutations=0)
    assert main(command(study, "out")) == 0
    before, n_fits = tables(tmp_path / "out"), len(fits)
    (tmp_path / "edges.npz").rename(moved := tmp_path / "moved.npz")
    text = study.read_text().replace("edges.npz", moved.as_posix())
    study.write_text('cache = "kept"\n' + text.replace("people.csv", "./out/../people.csv"))
    assert main(command(study, "out")) == 0
    assert (tables(tmp_path / "out"), len(fits)) == (before, n_fits)


def test_a_disk_without_locks_is_not_taken_for_another_run(tmp_path, monkeypatch, capsys):
    class AlwaysBusy(sqlite3.Connection):
        def executescript(self, script):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorname = "SQLITE_BUSY"
            raise error

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=AlwaysBusy))
    assert main(command(study_in(tmp_path), "out")) == 2
    assert "its disk does not allow file locks" in capsys.readouterr().err


def test_unfinished_work_of_an_earlier_version_is_kept(tmp_path, capsys):
    (tmp_path / "out").mkdir()
    with closing(ProgressStore(tmp_path / "out", "an earlier fingerprint")) as store:
        store.put("fold", b"result")
    assert main(command(study_in(tmp_path), "out")) == 2
    assert "another version of prognome" in capsys.readouterr().err
    with closing(ProgressStore(tmp_path / "out", "an earlier fingerprint")) as store:
        assert store.get("fold") == b"result"
