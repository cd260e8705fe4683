import subprocess
import sys

import numpy as np
import pytest
from studies import IDS, write_data, write_study

from prognome import InputError, machine
from prognome.cli import main
from prognome.readers import limits
from prognome.study import check

LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
from prognome.cli import main
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize(
    ("limit", "message"),
    [(300_000_000, "'ulimit -v' allows 300 MB"), (2_000_000_000, "under 'ulimit -v', has")],
)
def test_a_study_beyond_ulimit_is_refused(tmp_path, monkeypatch, limit, message):
    write_data(tmp_path)
    ids = "\n".join(f"{number},{number}" for number in range(16_000))
    (tmp_path / "people.csv").write_text(f"participant_id,score\n{ids}")
    edges = np.random.default_rng(0).normal(size=(16_000, 45))
    np.savez(tmp_path / "edges.npz", edges=edges, participant_id=range(16_000), n_nodes=10)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    command = [sys.executable, "-c", LIMITED, str(limit), "check", write_study(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 2
    assert message in done.stderr


def test_threads_leave_most_of_a_limited_address_space_to_the_data(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "_ALLOCATIONS", ())
    monkeypatch.setattr(machine, "address_space", lambda: 4 * 10**9)
    assert machine.cores() == 7


def test_what_is_already_held_counts_against_a_containers_limit(monkeypatch):
    monkeypatch.setattr(machine, "_group_limits", lambda: [machine.used_memory() + 10**8])
    limits.require_room_for(len(IDS), 10**5)
    with pytest.raises(InputError, match="needs 192 MB of memory, and this job or container has"):
        limits.require_room_for(len(IDS), 10**6)


def test_an_allocation_that_fails_all_the_same_gives_a_message(tmp_path, monkeypatch, capsys):
    write_data(tmp_path)
    monkeypatch.setattr(check, "check_study", lambda *_: np.empty(2**60, np.uint8))
    assert main(["check", str(write_study(tmp_path))]) == 2
    assert "not enough memory. Unable to allocate" in capsys.readouterr().err
