from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from lesion_cohorts import NETWORKS, planted
from pandas.testing import assert_frame_equal
from studies import QUICK, REST, tables, write_study

from prognome import InputError, Runner, load_results, load_study, machine
from prognome.cli import main
from prognome.study.check import check_study
from prognome.study.cost import _REPORT_SECONDS

UNTESTED = QUICK + 'models = ["ridge"]\nintervals = false\n'
TESTED = UNTESTED.replace("permutations = 0", "permutations = 39")
BRAIN = REST + 'nodes = "nodes.csv"\n'


@pytest.fixture
def folder(tmp_path):
    data = planted(80)
    data.table.to_csv(tmp_path / "people.csv", index_label="participant_id")
    np.savez(tmp_path / "edges.npz", edges=data.X, participant_id=data.ids, n_nodes=18)
    systems = np.where(NETWORKS == "A", "=<b>$A$", NETWORKS)
    nodes = {"node": np.arange(1, 19), "Yeo 7": systems, "community": NETWORKS}
    pd.DataFrame(nodes)[::-1].to_csv(tmp_path / "nodes.csv", index=False)
    return tmp_path


def test_a_run_writes_reports_reopens_and_resumes(folder, monkeypatch):
    study = write_study(folder, BRAIN, rest=TESTED + 'lesions = "Yeo 7"')
    command = ["run", str(study), "--out", str(out := folder / "out"), "--jobs", "1"]
    assert main(command) == 0
    header = (out / "lesions.tsv").read_text().split("\t")[:10]
    assert " ".join(header) == "task part kind r2 change low high p p_familywise p_size"
    assert load_results(out).lesions.query("p_familywise <= 0.05")["part"].tolist() == 2 * [
        "=<b>$A$"
    ]
    report = (out / "report.html").read_text()
    assert "These parts predict score alone: =&lt;b&gt;$A$." in report
    assert "Prediction is worse without each of these: =&lt;b&gt;$A$." in report
    assert "Holm S (1979)" in report
    before = tables(out)
    monkeypatch.setattr("prognome.engine.run.learn", None)
    assert main(command) == 0
    assert tables(out) == before


def test_a_cluster_gives_the_same_table_and_check_counts_the_work(folder, monkeypatch):
    plain = load_study(write_study(folder, BRAIN, rest=UNTESTED))
    study = load_study(write_study(folder, BRAIN, rest=UNTESTED + 'lesions = "community"'))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with Client(n_workers=1, processes=False, **local) as dask:
        remote = study.evaluate(Runner(client=dask)).lesions
    assert_frame_equal(remote, study.evaluate(Runner(1)).lesions)
    assert len(remote) == 6
    less, more = (check_study(each, Runner(1)).cost for each in (plain, study))
    assert more.seconds - _REPORT_SECONDS > 3 * (less.seconds - _REPORT_SECONDS)
    monkeypatch.setattr(machine, "memory", lambda: (less.n_bytes + more.n_bytes) / 2)
    for command in (study.evaluate, partial(check_study, study)):
        with pytest.raises(InputError, match="lesions = false leaves them out"):
            command(Runner(1))
