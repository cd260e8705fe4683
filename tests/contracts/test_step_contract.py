"""What every step must do. The values of each are checked in prepare/test_training_set.py."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, punch, quick
from numpy.testing import assert_allclose, assert_equal

import prognome
from prognome.data.features import FeatureMatrix, Layout
from prognome.engine.fit import fit, fold_outcomes
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.models.base import Model
from prognome.models.formula import Formula
from prognome.prepare.catalogue import STEPS, steps_for
from prognome.prepare.step import Cohort, Preparation, Use
from prognome.prepare.training_set import TrainingSet
from prognome.storage.archive import Arrays
from prognome.storage.records import checked, pack, unpack

# Every step must take part in this design, and change the features of `people`.
DESIGN = quick(folds=3, site="site", confounds=["age"], harmonise=True)
LAYOUT = Layout((slice(0, 15), slice(15, 30), slice(30, 40)), (0, 0, 2), (0, 0, 2))
TRAIN, TEST, COLUMNS = np.arange(12, 48), np.arange(12), np.arange(40)
EVERYONE = np.r_[TRAIN, TEST]

pytestmark = pytest.mark.parametrize("kind", STEPS, ids=lambda kind: kind.kind)


def people(seed=0, lacking_scans=True):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(size=48), "site": rng.choice(list("xyz"), 48)})
    covariates = np.column_stack([table.age, table.site == "x"])
    X = punch(3 + rng.normal(size=(48, 40)) + covariates @ rng.normal(size=(2, 40)), 0.05, rng)
    if lacking_scans:
        X[1::9, :15] = np.nan
    return Cohort(FeatureMatrix(X, LAYOUT), covariates, table)


def fitted(kind, study):
    """Return the steps before it, and the step itself."""
    steps = TrainingSet(study, TRAIN, steps=steps_for(DESIGN)).preparation.steps
    if kind not in (kinds := list(map(type, steps))):
        pytest.fail(f"Extend DESIGN and people() in {__file__} so that '{kind.kind}' takes part.")
    return steps[: kinds.index(kind)], steps[kinds.index(kind)]


def through(steps, study, rows=EVERYONE, columns=COLUMNS):
    return Preparation(study, steps).part(rows, columns)


def with_others_in(rows):
    study, others = people(), people(seed=1)
    study.features.values[rows] = 10 * others.features.values[rows]
    study.covariates[rows] = others.covariates[rows]
    study.table.iloc[rows] = others.table.iloc[rows]
    return study


def test_it_changes_the_features_and_leaves_no_gap(kind):
    earlier, step = fitted(kind, study := people())
    after = through([*earlier, step], study)
    assert np.isfinite(after).all()
    assert not np.allclose(after, through(earlier, study))
    assert_equal(study.features.values, people().features.values)


def test_changing_held_out_people_changes_nothing_that_was_fitted(kind):
    def learned(study):
        step = fitted(kind, study)[1]
        return {field.name: getattr(step, field.name) for field in fields(step)}

    assert_equal(learned(with_others_in(TEST)), learned(people()))
    with pytest.raises(AssertionError):
        assert_equal(learned(with_others_in(TRAIN[:6])), learned(people()))


def test_a_value_does_not_depend_on_who_or_what_is_prepared_with_it(kind):
    earlier, step = fitted(kind, study := people())
    steps, columns = [*earlier, step], np.array([2, 14, 15, 33])
    alone = through(steps, with_others_in(TEST[2:]), TEST[[1]], columns)
    assert_allclose(alone, through(steps, study, TEST)[[1]][:, columns])


@pytest.mark.parametrize("lacking_scans", [False, True])
def test_its_shortcuts_equal_its_apply(kind, lacking_scans):
    earlier, step = fitted(kind, study := people(lacking_scans=lacking_scans))
    before, after = np.nan_to_num(through(earlier, study)), through([*earlier, step], study)
    # The first step cannot fill a whole scan by a shortcut.
    has_shortcuts = kind.has_shortcuts and (earlier or not lacking_scans)
    for block in (None, *LAYOUT.distinct_feature_sets):
        kept = slice(None) if block is None else LAYOUT.in_feature_set(block)
        products = before[:, kept] @ before[:, kept].T
        if has_shortcuts:
            kind.adjust_products(products, study, TRAIN, EVERYONE, block)
            assert_allclose(products, after[:, kept] @ after[:, kept].T)
    weights, by_row = np.random.default_rng(0).normal(size=40), np.argsort(EVERYONE)
    sums = before[by_row] @ weights
    if has_shortcuts:
        kind.adjust_sums(sums, study, TRAIN, weights)
        assert_allclose(sums, after[by_row] @ weights)

    # With or without shortcuts, models must see what the steps give.
    planned = steps_for(DESIGN)[: len(earlier) + 1]
    training, centred = TrainingSet(study, TRAIN, steps=planned), after - after[:36].mean(axis=0)
    assert_allclose(training.gram(), centred[:36] @ centred[:36].T, atol=1e-9)
    assert_allclose(training.weigh(weights, EVERYONE), after @ weights)
    assert_allclose(
        np.hstack([c.values for c in training.chunks(width=7)]), centred[:36], atol=1e-9
    )


def test_once_shared_saved_and_loaded_it_serves_the_model_alike(kind):
    earlier, step = fitted(kind, study := people())
    use, arrays = Use(np.random.default_rng(0).normal(size=40), COLUMNS % 7 == 0), Arrays()
    packed = pack(step.shareable(study, TRAIN, use), arrays)
    expected, found = (
        through([*earlier, each], study) for each in (step, checked(kind, unpack(packed, arrays)))
    )
    assert_allclose(found @ use.weights, expected @ use.weights)
    assert_allclose(found[:, use.singly], expected[:, use.singly])
    assert not any(len(TRAIN) in array.shape for array in arrays.values())


class Covariances(Model):
    """Draws nothing at random, so that a fold and a final model of the same people must agree."""

    def _learn(self, training, y, shared):
        self.weights_ = y @ training.matrix / training.matrix.size

    def formula(self):
        return Formula(self.n_features_in_, 0.0, self.weights_)


def test_a_fold_the_final_model_and_predict_prepare_alike(kind, tmp_path):
    study, target = people(lacking_scans=False), prognome.MeasureTarget("a")
    table = cohort(48, missing=0).table.assign(**study.table.to_dict("list"))
    table.loc[table.index[0], "site"] = "unseen"
    everyone = prognome.Dataset(study.features.values, table)
    problem = Problem.of({"model": Covariances()}, everyone, target, None, DESIGN)
    fold = Fold(0, TEST, np.arange(48), TEST, 0)
    in_fold = fit(problem, fold, fold_outcomes(problem, fold, problem.battery[None]))

    old, new = (replace(everyone, X=everyone.X[r], table=table.iloc[r]) for r in (TRAIN, TEST))
    result = prognome.evaluate(Covariances(), old, target, design=DESIGN)
    prognome.save_model(prognome.train(result), tmp_path / "model.npz")
    model = prognome.load_model(tmp_path / "model.npz")
    assert kind in map(type, model.outputs[0].steps)
    assert_allclose(model.predict(new), in_fold.scores[0, 0])
