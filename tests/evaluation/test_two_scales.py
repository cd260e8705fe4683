"""People in other units stop a run, and real differences between people do not."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick
from numpy.testing import assert_allclose
from studies import IDS, write_data, write_study

from prognome import (
    Dataset,
    EdgeSpace,
    InputError,
    RidgeCPM,
    TableSpace,
    evaluate,
    load_study,
    predict,
    train,
)
from prognome.checks.extremes import refuse_columns_on_two_scales, refuse_tasks_on_two_scales
from prognome.cli import main

N = 60


def draw():
    return np.random.default_rng(0)


def people(X=None, space=None, **columns):
    X = draw().normal(size=(N, 45)) if X is None else X
    columns = {"score": draw().normal(50, 10, N), **columns}
    return dataset(X, {"task": space} if space else {}, **columns)


def scaled(values, count, factor):
    values = values.copy()
    values[:count] *= factor
    return values


def run(data, **settings):
    return evaluate(RidgeCPM(), data, "score", design=quick(**settings))


def named(data, **settings):
    """The positions of the people whom the stop names."""
    with pytest.raises(InputError, match="two different units") as stop:
        run(data, **settings)
    ids = tomllib.loads(re.search("exclude = .*", str(stop.value))[0])["exclude"]
    return np.flatnonzero(np.isin(data.ids, ids)).tolist()


@pytest.mark.parametrize(("count", "factor"), [(9, 100), (9, 0.01), (29, 1000), (20, 10)])
@pytest.mark.parametrize("space", [None, EdgeSpace(10), TableSpace([f"m{n}" for n in range(45)])])
def test_a_minority_of_scans_or_rows_is_named(space, count, factor):
    X = scaled(draw().normal(5, 1, (N, 45)), count, factor)
    assert named(people(X, space)) == list(range(count))


def test_one_measure_in_other_units_is_named():
    X = draw().normal(2.5, 0.2, (N, 8))
    X[:, 3] = scaled(draw().normal(1.5e6, 1.5e5, N), 20, 0.001)
    assert named(people(X, TableSpace(list("abcdefgh")))) == list(range(20))


def test_z_scores_in_other_units_are_named():
    X = scaled(draw().normal(size=(N, 8)), 15, 12)
    assert named(people(X, TableSpace(list("abcdefgh")))) == list(range(15))


def test_patients_may_have_far_larger_lesions_but_not_in_other_units():
    rng, space = draw(), TableSpace(list("abcdefgh"))
    volumes = rng.lognormal(0, 0.5, (N, 1)) * rng.lognormal(0, 0.3, (N, 8))
    refuse_tasks_on_two_scales(people(scaled(volumes, 20, 30), space), ())
    assert named(people(scaled(volumes, 20, 100), space)) == list(range(20))


def test_a_lesion_volume_beside_fractions_is_no_percentage():
    X = draw().uniform(0.3, 0.8, (N, 8))
    X[:, 0] = np.r_[draw().uniform(5, 90, 25), np.zeros(35)]
    refuse_tasks_on_two_scales(people(X, TableSpace(list("abcdefgh"))), ())


def test_controls_may_sit_at_the_floor_of_a_long_scale():
    points = np.r_[np.resize([1, 2], 30), draw().normal(140, 35, 30).round()]
    refuse_columns_on_two_scales(pd.DataFrame({"points": points}), ())
    seconds = np.resize([3, 4, 5, 6, 7, 8], N)
    assert named(people(score=scaled(seconds, 18, 1000))) == list(range(18))


def test_z_scores_that_lie_near_zero_are_in_no_other_unit():
    scores = [-0.005, 0.008, 0.012, -0.016, *np.geomspace(0.2, 2.6, 46) * np.tile([1, -1], 23)]
    refuse_columns_on_two_scales(pd.DataFrame({"z": scores}), [])
    with pytest.raises(InputError, match="two different units"):
        refuse_columns_on_two_scales(pd.DataFrame({"z": scores * np.repeat([0.1, 1], [4, 46])}), [])


def test_lesion_loads_in_percent_are_named():
    loads = draw().uniform(-1, 1, (N, 12)).clip(0)
    space = TableSpace(list("abcdefghijkl"), True)
    assert named(people(scaled(loads, 15, 100), space)) == list(range(15))
    refuse_tasks_on_two_scales(people(100 * loads, space), ())


def test_fisher_z_beside_r_is_named():
    r = np.tanh(draw().normal(0.5, 0.5, (N, 190))).clip(max=draw().uniform(0.88, 0.94, (N, 1)))
    mixed = np.vstack([np.arctanh(r[:15]), r[15:]])
    assert named(people(mixed, EdgeSpace(20))) == list(range(15))
    for X in (r, np.arctanh(r)):
        refuse_tasks_on_two_scales(people(X, EdgeSpace(20)), ())


@pytest.mark.parametrize(
    ("name", "ends", "factor"),
    [
        ("score", (0.4, 1), 100),
        ("score", (40, 100), 0.01),
        ("score", (0.02, 1), 100),
        ("tiv", (1200, 1800), 1000),
        ("age", (20, 70), 12),
    ],
)
def test_an_outcome_or_a_covariate_in_two_units_is_named(name, ends, factor):
    data = people(**{name: scaled(np.random.default_rng(1).uniform(*ends, N), 18, factor)})
    assert named(data, confounds=[] if name == "score" else [name]) == list(range(18))


def test_new_people_in_two_units_stop_a_prediction():
    tiv = np.random.default_rng(1).normal(1500, 150, N)
    model = train(run(people(tiv=tiv), confounds=["tiv"]))
    X, score = (
        np.random.default_rng(2).normal(size=(N, 45)),
        np.random.default_rng(3).normal(50, 10, N),
    )
    for new in (
        people(X, tiv=scaled(tiv, 20, 0.001)),
        people(X, tiv=tiv, score=scaled(score, 20, 0.01)),
        people(scaled(X, 20, 100), tiv=tiv, score=score),
    ):
        with pytest.raises(InputError, match="two different units"):
            predict(model, new, independent=True)


def test_real_differences_run():
    rng = draw()
    columns = {
        "symptoms": np.r_[rng.integers(1, 4, 30), rng.integers(20, 45, 30)],
        "age": np.r_[rng.uniform(5, 7, 30), rng.uniform(60, 80, 30)],
        "lesion_ml": rng.lognormal(2, 2, N),
        "dose": np.resize([1, 100], N),
        "change": rng.normal(0, 1, N),
    }
    refuse_columns_on_two_scales(pd.DataFrame(columns), ())
    refuse_tasks_on_two_scales(people(scaled(rng.normal(size=(N, 190)), 20, 3)), ())


def test_both_remedies_work(tmp_path, capsys):
    _, edges = write_data(tmp_path)
    np.savez(tmp_path / "edges.npz", edges=scaled(edges, 9, 100), participant_id=IDS, n_nodes=10)
    assert main(["check", str(write_study(tmp_path))]) == 2
    lines = re.findall(r"(?m)^ +(\w+ = \[[^]]*\])", capsys.readouterr().err)
    assert [tomllib.loads(line) for line in lines] == [
        {"exclude": IDS[:9]},
        {"accept_extremes": ["rest"]},
    ]
    for line in lines:
        assert main(["check", str(write_study(tmp_path, participants=line))]) == 0


def test_the_unit_of_a_time_series_does_not_matter(tmp_path):
    write_data(tmp_path)
    series, found = draw().normal(size=(24, 50, 12)), []
    for each in (series, scaled(series, 9, 1000)):
        np.savez(tmp_path / "series.npz", timeseries=each, participant_id=IDS)
        study = write_study(tmp_path, '[brain.rest]\ntimeseries = "series.npz"\nrows = "time"')
        found.append(load_study(study).dataset.X)
    assert_allclose(*found, atol=1e-5)


def test_negative_codes_stop_a_run_in_python_until_they_are_accepted():
    data = people(item=np.r_[[-1] * 4, [-3] * 2, np.resize([1, 2, 3, 4], 54)])
    with pytest.raises(InputError, match=f"'item' holds -3, -1 for {data.ids[0]}"):
        run(data, confounds=["item"], quantities=["item"])
    run(data, confounds=["item"], quantities=["item"], accept_extremes=["item"])


@pytest.mark.slow
def test_the_real_cohorts_pass(shared_data):
    folders = ["connectomes/[!c]*", "connectomes/cnp*", "connectomes/abide", "tables/*", "maps/s*"]
    paths = {path for folder in folders for path in shared_data.glob(f"{folder}/*.csv")}
    paths = {path for path in paths if path.parent.name != "atlases"}
    assert len(paths) > 40
    for path in paths:
        table = pd.read_csv(path, low_memory=False).select_dtypes("number").replace(-9999, np.nan)
        refuse_columns_on_two_scales(table, ())
        if re.search("features|load|freesurfer|profiles|regions|radiomics", path.name):
            space = {"task": TableSpace(list(table))}
            refuse_tasks_on_two_scales(Dataset(table.to_numpy(), table[[]], space), ())
    for path in shared_data.glob("connectomes/*/connectomes_*.npz"):
        with np.load(path) as file:
            edges, space = file["edges"], {"task": EdgeSpace(int(file["n_nodes"]))}
        refuse_tasks_on_two_scales(Dataset(edges, pd.DataFrame(index=range(len(edges))), space), ())
