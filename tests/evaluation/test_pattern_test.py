from dataclasses import replace

import numpy as np
import pandas as pd
import pattern_errors
import pytest
from cohorts import dataset, quick
from matplotlib.patches import Rectangle
from numpy.testing import assert_allclose
from pattern_errors import CASES, PLANTED, SPACE, study
from scipy.stats import binom

from prognome import RidgeCPM, StackedRidge, TableSpace, VoxelSpace, evaluate, plotting
from prognome.engine.problem import Problem
from prognome.inference.pattern_test import relations
from prognome.inference.shuffling import Shuffler
from prognome.report.brain_section import brain
from prognome.results.records import Importance
from prognome.targets.catalogue import target_of_column
from prognome.text.notes import Note, codes

SHARED, SITES = "A signal that all edges share", "Eight sites, a curve of age, and gaps"


def p_of(people, design, pattern=None):
    """Test some patterns, by default positive ones, without fitting any model."""
    target = target_of_column("y", people, ())
    problem = Problem.of({"ridge": StackedRidge()}, people, target, None, design)
    batteries = [problem.battery, *map(Shuffler(problem).battery, range(design.permutations))]
    pattern = np.ones(people.X.shape[1]) if pattern is None else pattern
    importance = Importance({}, pattern, pattern, pattern, 0, 0)
    outcomes = np.array(batteries)[..., 0]
    return relations(problem, outcomes).added_to(importance).p_values, outcomes


def test_p_values_of_lesion_maps_equal_those_of_plain_numpy():
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((40, 2500)) < 0.4), rng.normal(size=40)
    X[:, 1245], X[:, 1255] = y < 0, y > 0
    people = replace(dataset(X, y=y), X=X)
    found, outcomes = p_of(people, quick(permutations=99))
    weights = outcomes - outcomes.mean(axis=0)
    r = np.corrcoef(weights, X.T)[:100, 100:]
    z = np.sqrt(-40 * np.log1p(-(r**2)))
    bar, largest = z[0] - 1e-4, z.max(axis=1, keepdims=True)
    assert_allclose(found["p"], np.where(r[0] > 0, (z >= bar).mean(axis=0), 1))
    assert_allclose(found["p_familywise"], np.where(r[0] > 0, (largest >= bar).mean(axis=0), 1))
    assert found["p_familywise"][[1245, 1255]].tolist() == [1, 0.01]


def test_noise_is_significant_no_more_often_than_by_chance():
    n_sets, hits = 20, []
    for name, case in CASES.items():
        for number in range(n_sets):
            design = replace(case.design, permutations=19, seed=number)
            found, _ = p_of(study(name, number, 0), design)
            hits.append([found[p].min() <= 0.05 for p in ("p_familywise", "set_p_familywise")])
    most = binom.isf(0.01, len(hits), 0.05)
    assert binom.sf(most, len(hits), 0.2) > 0.97, "a rate of 20% must not get through"
    assert np.sum(hits, axis=0).max() <= most


def test_the_confounds_do_mislead_when_they_are_not_declared():
    found, _ = p_of(study(SITES, 0, 0), quick(permutations=19))
    assert found["set_p_familywise"].min() <= 0.05


@pytest.mark.parametrize("name", CASES)
def test_a_planted_pair_of_networks_is_found(name):
    *_, found_pair, found_edge = pattern_errors.findings(name, 0, 1.0)
    assert found_pair
    assert found_edge


def test_what_cannot_move_has_no_p_value():
    people = study(SITES, 0, 0)
    people.X[:, 0], people.X[:, 1] = 0.3, people.table["site"] / 10
    found, _ = p_of(people, replace(CASES[SITES].design, permutations=19))
    assert np.flatnonzero(np.isnan(found["p"])).tolist() == [0, 1]
    people = replace(people, table=people.table.assign(block=np.arange(100)))
    found, _ = p_of(people, quick(permutations=19, permute_within="block", confounds=["age"]))
    assert all(np.isnan(p).all() for p in found.values())


def test_tables_and_report_mark_the_primary_models_findings_in_every_kind_of_task():
    people, rng = study(SHARED, 0, 1.0), np.random.default_rng(0)
    more = rng.normal(size=(100, 11))
    more[:, [4, 5, 6, 7, 10]] -= people.table[["y"]].to_numpy()
    voxels = VoxelSpace(np.ones((2, 2, 2), bool), np.eye(4), np.repeat(["b", "a"], 4))
    spaces = {"rest": SPACE, "maps": voxels, "anatomy": TableSpace(["u", "v", "w"])}
    people = replace(people, X=np.hstack([people.X, more]), spaces=spaces)
    models = {"ridge": StackedRidge(), "ridge-cpm": RidgeCPM()}
    result = evaluate(models, people, "y", design=quick(permutations=199, permute="primary"))
    tables = result.feature_tables()
    found = {n: t[t["p_familywise"] <= 0.01] for n, t in tables.items() if "p_familywise" in t}
    assert set(found) == {"edges", "networks", "voxels", "regions", "measures"}
    assert found["networks"][["network_1", "network_2"]].to_numpy().tolist() == [["A", "B"]]
    assert set(found["edges"]["network_1"] + found["edges"]["network_2"]) == {"AB"}
    assert len(found["edges"]) > PLANTED.sum() / 2
    assert found["regions"]["region"].tolist() == ["a"]
    assert found["voxels"]["region"].tolist() == ["a"] * 4
    assert found["measures"]["measure"].tolist() == ["w"]
    assert pd.concat(tables[n] for n in found).query("model != 'ridge'")["p"].isna().all()

    assert "was found for 1 of the 10 pairs of networks and" in str(brain(result).parts)
    (frame,) = [p for p in plotting.plot_network_matrix(result).patches if isinstance(p, Rectangle)]
    assert frame.get_center().tolist() == [0, 1]
    assert Note("sets_tested", kind="pair of networks") in result.methods[2]


def test_without_permutations_nothing_is_tested():
    result = evaluate(StackedRidge(), study(SHARED, 0, 1.0), "y", design=quick())
    assert not any("p" in table for table in result.feature_tables().values())
    assert "ignificant" not in str(brain(result).parts)
    assert "features_tested" not in codes(result.methods[2])
