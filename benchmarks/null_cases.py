"""Simulated studies that have misled other tools, each without signal and with it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from prognome import (
    CPM,
    BatteryRidge,
    ChangeTarget,
    ClassTarget,
    Dataset,
    Design,
    EdgeSpace,
    LatentTarget,
    MeasureTarget,
    MissForest,
    ResponseBlend,
    RidgeCPM,
    Runner,
    StackedRidge,
    StepwiseBagging,
    VoxelSpace,
    evaluate,
)
from prognome.imputers.catalogue import IMPUTERS
from prognome.seeds import stream
from prognome.targets.base import Target
from prognome.targets.change import BEYOND_BASELINE

N_FEATURES = 60
# Brings features of unit SD to the spread of Fisher z.
FISHER_SD = 0.2
_CLINICAL = [f"item{number}" for number in range(30)]
# With 19 permutations, p <= .05 means that the observed run beat them all: exactly 5% by chance.
QUICK = Design(folds=3, repeats=1, permutations=19, intervals=False, learning_curve=False)

Draw = Callable[[np.random.Generator, float], tuple[np.ndarray, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class Case:
    """A way to draw a study, and the analysis that should be valid for it.

    Each is run with its ``model``, and again with ``ridge``, the default model.
    """

    draw: Draw
    model: object = field(default_factory=lambda: RidgeCPM(cv=3))
    target: Target = field(default_factory=lambda: MeasureTarget("y"))
    imputers: object = None
    design: Design = QUICK
    metric: str = "r2"
    spaces: dict = field(default_factory=dict)
    ridge: StackedRidge = field(default_factory=StackedRidge)


def _brain(generator: np.random.Generator, trait: np.ndarray, signal: float) -> np.ndarray:
    X = generator.normal(size=(len(trait), N_FEATURES))
    X[:, :10] += signal * trait[:, None]
    return X


def _battery(generator: np.random.Generator, trait: np.ndarray, missing: float) -> dict:
    scores = trait + 0.5 * generator.normal(size=(3, len(trait)))
    scores[generator.random(scores.shape) < missing] = np.nan
    return dict(zip(("y", "b", "c"), scores, strict=True))


def _gaps(generator: np.random.Generator, signal: float) -> tuple:
    trait = generator.normal(size=60)
    return _brain(generator, trait, 0.7 * signal), _battery(generator, trait, 0.25)


def _one_strong_feature(n: int) -> Draw:
    def draw(generator: np.random.Generator, signal: float) -> tuple:
        X, y = generator.normal(size=(n, N_FEATURES)), generator.normal(size=n)
        X[:, 0] += 4 * signal * y
        return X, {"y": y}

    return draw


def _twins(generator: np.random.Generator, signal: float) -> tuple:
    family = np.r_[np.arange(70) // 2, np.arange(35, 45)]
    trait = generator.normal(size=45)[family] + 0.3 * generator.normal(size=80)
    X = generator.normal(size=(45, N_FEATURES))[family] + 0.5 * _brain(generator, trait, 2 * signal)
    return X, _battery(generator, trait, 0.2) | {"family": family}


def _confounded(shape: Callable[[np.ndarray], np.ndarray]) -> Draw:
    def draw(generator: np.random.Generator, signal: float) -> tuple:
        age, trait = generator.normal(size=(2, 90))
        X = _brain(generator, trait, 0.7 * signal)
        X[:, 10:40] += shape(age)[:, None]
        return X, {"y": shape(age) + trait, "age": age}

    return draw


def _four_confounds(shape: Callable[[np.ndarray], np.ndarray]) -> Draw:
    def draw(generator: np.random.Generator, signal: float) -> tuple:
        z, trait = generator.normal(size=(4, 150)), generator.normal(size=150)
        X = _brain(generator, trait, 0.7 * signal)
        X[:, 10:40] += shape(z)[:, None]
        return X, {"y": shape(z) + trait, **dict(zip("abcd", z, strict=True))}

    return draw


def _baseline_only(generator: np.random.Generator, signal: float) -> tuple:
    before, trait = generator.normal(size=(2, 19))
    X = _brain(generator, trait, 3 * signal)
    X[:, 10:40] += 2 * before[:, None]
    return X, {"pre": 50 + before, "post": 50 + 0.3 * before + 0.6 * trait}


def _floor(generator: np.random.Generator, signal: float) -> tuple:
    """Half of the patients reach the scale's floor, so their change is minus their baseline."""
    before, trait = generator.normal(size=(2, 60))
    X = _brain(generator, trait, 3 * signal)
    X[:, 10:40] += 2 * before[:, None]
    return X, {"pre": 20 + 6 * before, "post": np.maximum(9 * before + 4 * trait, 0)}


def _many_sites(n: int, n_sites: int, names: Callable[[np.ndarray], np.ndarray]) -> Draw:
    """Sites of uneven size differ in their scans, their scores and their spread."""

    def draw(generator: np.random.Generator, signal: float) -> tuple:
        site = generator.choice(n_sites, n, p=generator.dirichlet(np.full(n_sites, 4)))
        age, trait = generator.normal(size=(2, n))
        level, spread = generator.normal(size=n_sites), generator.uniform(0.7, 1.4, n_sites)
        X = _brain(generator, trait, signal) + generator.normal(size=(n_sites, N_FEATURES))[site]
        X[:, 10:40] += (level[site] + 0.5 * age)[:, None]
        y = 0.6 * level[site] + 0.5 * age + spread[site] * trait
        return X, {"y": y, "age": age, "batch": names(site), "site": names(site)}

    return draw


def _scanners(n: int, n_sites: int) -> Draw:
    """Each site also stretches every feature, and more so where its scores are widely spread."""

    def draw(generator: np.random.Generator, signal: float) -> tuple:
        X, columns = _many_sites(n, n_sites, lambda site: site)(generator, signal)
        site, spread = columns["site"], generator.uniform(0.5, 2, n_sites)
        gains = spread[:, None] * generator.lognormal(0, 0.3, (n_sites, N_FEATURES))
        return gains[site] * X, columns | {"y": spread[site] * columns["y"]}

    return draw


def _age_ranges(generator: np.random.Generator, signal: float) -> tuple:
    """Harmonisation shrinks the scans of sites with many ages, so age's slope differs by site."""
    site, trait = np.arange(120) % 4, generator.normal(size=120)
    age = np.array([-1, 0, 0.5, 1])[site] + np.array([0.2, 1.5, 0.4, 1])[site] * generator.normal(
        size=120
    )
    X = _brain(generator, trait, signal) + generator.normal(size=(4, N_FEATURES))[site]
    X[:, 10:] += 2 * age[:, None]
    return X, {"y": age - 0.15 * age**2 + trait, "age": age, "site": site}


def _echoed(generator: np.random.Generator, signal: float) -> tuple:
    """The images repeat 30 clinical predictors, and most of all the few that matter."""
    z, trait = generator.normal(size=(80, 30)), generator.normal(size=80)
    clinical = z[:, :5].sum(axis=1) / 2
    X = _brain(generator, trait, 1.5 * signal)
    X[:, 10:40] += 2 * z
    X[:, 40:] += clinical[:, None]
    return X, {"y": clinical + trait, **dict(zip(_CLINICAL, z.T, strict=True))}


def _echoed_classes(generator: np.random.Generator, signal: float) -> tuple:
    X, columns = _echoed(generator, 2 * signal)
    return X, columns | {"y": columns["y"] > 0}


def _sites(generator: np.random.Generator, signal: float) -> tuple:
    site = np.repeat(np.arange(4), [35, 25, 20, 20])
    spread, trait = np.array([0.5, 1, 2, 3])[site], generator.normal(size=100)
    X = spread[:, None] * _brain(generator, trait, signal)
    X += generator.normal(size=(4, N_FEATURES))[site]
    scores = {name: site + spread * s for name, s in _battery(generator, trait, 0.05).items()}
    scores["y"][(site == 1) & (generator.random(100) < 0.6)] = np.nan
    scores["b"][site == 2] = np.nan
    return X, scores | {"site": np.array(list("ABCD"))[site]}


def _classes(generator: np.random.Generator, signal: float) -> tuple:
    trait = generator.normal(size=50)
    return _brain(generator, trait, 1.5 * signal), {"y": trait > np.quantile(trait, 0.7)}


def _confounded_classes(generator: np.random.Generator, signal: float) -> tuple:
    X, columns = _confounded(lambda age: 1.5 * age)(generator, 2 * signal)
    return X, columns | {"y": columns["y"] > 0.5}


def _lacking_scans(generator: np.random.Generator, signal: float) -> tuple:
    """Those with low scores tend to lack a scan, which a model could notice."""
    trait = generator.normal(size=60)
    X = np.hstack(
        [_brain(generator, trait, signal)[:, :55] for _ in range(2)]
        + [generator.normal(size=(60, 8))]
    )
    X[trait + 0.5 * generator.normal(size=60) < -0.5, 55:] = np.nan
    return X, {"y": trait}


_TASKS = {
    "a": EdgeSpace(11),
    "b": EdgeSpace(11),
    "c": VoxelSpace(np.ones((2, 2, 2), bool), np.eye(4)),
}
_BATTERY = MeasureTarget("y", ["b", "c"])
_FOUR = {name: make() for name, make in IMPUTERS.items()} | {
    "missforest": MissForest(5, max_iter=3)
}
_BY_AGE = replace(QUICK, confounds=["age"])
_BY_FOUR = replace(QUICK, confounds=list("abcd"))

_BY_SITE = replace(QUICK, confounds=["site"])
_HARMONISED = replace(QUICK, site="site", confounds=["age"], harmonise=True)
_CHANGE, _IMAGES_ALONE = (ChangeTarget("pre", "post", (), adjust) for adjust in (True, False))
_BLEND = ResponseBlend(25, n_selection_trees=100)

# Cases of one family go through the same code, so the quick tests pool them.
FAMILIES = {
    "missing scores": {
        "ridge CPM": Case(_gaps, target=_BATTERY, imputers=_FOUR),
        "latent target": Case(_gaps, target=LatentTarget(["y", "b", "c"])),
        "battery ridge": Case(_gaps, BatteryRidge(), _BATTERY, ridge=BatteryRidge()),
        "twins, some lacking the target": Case(
            _twins, target=_BATTERY, design=replace(QUICK, group="family"), ridge=BatteryRidge()
        ),
    },
    "other models and missing scans": {
        "a threshold that no edge passes": Case(_one_strong_feature(45), RidgeCPM(1e-9, cv=3)),
        "three repeats, n = 35": Case(_one_strong_feature(35), design=replace(QUICK, repeats=3)),
        "summed-edge CPM": Case(_gaps, CPM(0.05)),
        "forest pipeline, n = 19, leave-one-out": Case(
            _one_strong_feature(19),
            StepwiseBagging(n_selection_trees=100, n_estimators=25),
            design=replace(QUICK, folds="leave-one-out"),
        ),
        "blend, n = 19": Case(_one_strong_feature(19), _BLEND),
        "ridge, two blocks, low scorers lack scans": Case(_lacking_scans, spaces=_TASKS),
        "forest, low scorers lack scans": Case(
            _lacking_scans,
            StepwiseBagging(n_selection_trees=50, n_estimators=25, min_samples_leaf=2),
            spaces=_TASKS,
        ),
    },
    "confounds and predictors": {
        "linear confound": Case(_confounded(lambda age: 1.5 * age), design=_BY_AGE),
        "linear confound, features always selected": Case(
            _confounded(lambda age: 1.5 * age),
            RidgeCPM(0.2, cv=3),
            design=_BY_AGE,
            ridge=StackedRidge(0.5),
        ),
        "quadratic confound": Case(_confounded(lambda age: age**2), design=_BY_AGE),
        "wavy confound": Case(_confounded(lambda age: 1.5 * np.sin(3 * age)), design=_BY_AGE),
        "a product of two among four confounds": Case(
            _four_confounds(lambda z: z[2] * z[3]), design=_BY_FOUR
        ),
        "a wavy one among four confounds": Case(
            _four_confounds(lambda z: 1.5 * np.sin(3 * z[3])), design=_BY_FOUR
        ),
        "images that echo 30 predictors": Case(
            _echoed, design=replace(QUICK, folds=5, predictors=_CLINICAL)
        ),
    },
    "baseline": {
        "a brain that knows only the baseline, n = 19": Case(_baseline_only, target=_CHANGE),
        "the same, images alone": Case(
            _baseline_only, target=_IMAGES_ALONE, metric=BEYOND_BASELINE
        ),
        "half reach the floor, blend": Case(_floor, _BLEND, _CHANGE),
        "half reach the floor, images alone": Case(
            _floor,
            StepwiseBagging(n_selection_trees=50, n_estimators=25),
            _IMAGES_ALONE,
            metric=BEYOND_BASELINE,
        ),
    },
    "sites": {
        "sites with unequal variances and gaps": Case(_sites, target=_BATTERY, design=_BY_SITE),
        "battery ridge, sites with unequal variances": Case(
            _sites, BatteryRidge(), _BATTERY, design=_BY_SITE, ridge=BatteryRidge()
        ),
        "12 numbered sites, not declared as codes": Case(
            _many_sites(120, 12, lambda site: site + 1),
            design=replace(QUICK, confounds=["age", "batch"]),
        ),
        "20 small sites": Case(
            _many_sites(100, 20, lambda site: site.astype(str)),
            design=replace(QUICK, folds=5, site="site", confounds=["age"]),
        ),
        "harmonised, 5 sites that differ in mean and variance": Case(
            _scanners(120, 5), design=_HARMONISED
        ),
        "harmonised, 12 sites, some too small for it": Case(_scanners(120, 12), design=_HARMONISED),
        "harmonised, sites with different ranges of age": Case(_age_ranges, design=_HARMONISED),
    },
    "classes": {
        "two classes": Case(_classes, CPM(0.05), ClassTarget("y")),
        "two classes, linear confound": Case(
            _confounded_classes, CPM(0.05), ClassTarget("y"), design=_BY_AGE
        ),
        "two classes, echoed predictors": Case(
            _echoed_classes,
            CPM(0.05),
            ClassTarget("y"),
            design=replace(QUICK, predictors=_CLINICAL[:8]),
        ),
    },
}
CASES = {name: case for family in FAMILIES.values() for name, case in family.items()}


def as_connectomes(generator: np.random.Generator, X: np.ndarray) -> tuple[np.ndarray, dict]:
    """Fill the features up with noise to the edges of 12 nodes, so that they have a logarithm."""
    space = EdgeSpace(12)
    noise = generator.normal(size=(len(X), space.size - X.shape[1]))
    return FISHER_SD * np.hstack([X, noise]), {"rest": space}


def rejections(
    name: str, number: int, *, signal: bool = False, naive: bool = False, ridge: bool = False
) -> dict[str, bool]:
    """Run one data set, and tell for each imputer whether p <= .05.

    ``naive`` leaves the groups and covariates unnamed, to show that the case can mislead.
    """
    case, generator = CASES[name], stream(0, f"{name} {signal}", number)
    X, columns = case.draw(generator, float(signal))
    design = replace(QUICK if naive else case.design, seed=number)
    model, spaces = case.ridge if ridge else case.model, case.spaces
    if ridge:
        X, spaces = (FISHER_SD * X, spaces) if spaces else as_connectomes(generator, X)
    cohort = Dataset(X, pd.DataFrame(columns), spaces)
    # About one draw in 20,000 looks like r beside Fisher z, which would stop the run.
    design = replace(design, accept_extremes=list(spaces))
    # Undeclared twins are so alike that the check for copies would stop the run.
    with patch("prognome.checks.repeats.search_tasks", return_value=[]) if naive else nullcontext():
        result = evaluate(
            model, cohort, case.target, imputers=case.imputers, design=design, runner=Runner(1)
        )
    tested = result.significance[result.significance["metric"] == case.metric]
    return dict(zip(tested["imputer"], tested["p"] <= 0.05, strict=True))
