"""Verdicts that something simpler explains, and real findings that are easy to deny."""

import numpy as np
import pandas as pd
from plain_tests import f_test
from scipy import stats

from prognome import (
    ChangeTarget,
    ClassTarget,
    Dataset,
    Design,
    EdgeSpace,
    Evaluation,
    MaskCPM,
    Runner,
    StackedRidge,
    TableSpace,
    evaluate,
)
from prognome.seeds import stream
from prognome.targets.base import Target

_PAIRS = np.column_stack(np.triu_indices(20, 1)) + 1
MASK = MaskCPM(positive=_PAIRS[:20], negative=_PAIRS[20:40], numbering="from 1", n_nodes=20)


def run(
    X: np.ndarray,
    table: dict,
    target: Target | str,
    spaces: dict | None = None,
    model: MaskCPM | None = None,
    **settings: object,
) -> Evaluation:
    quick = {"repeats": 1, "permutations": 39, "intervals": False, "learning_curve": False}
    people = Dataset(X, pd.DataFrame(table), spaces)
    design = Design(**quick | {"folds": 5} | settings)
    return evaluate(model or StackedRidge(), people, target, design=design, runner=Runner(1))


def brain(generator: np.random.Generator, trait: np.ndarray, size: float = 1.0) -> np.ndarray:
    """Return 20 features, of which five carry a trait."""
    X = generator.normal(size=(len(trait), 20))
    X[:, :5] += size * trait[:, None]
    return X


def is_claimed(result: Evaluation) -> bool:
    return result.verdict.finding == "supported" and not result.verdict.qualifier


def noisy_baseline(
    number: int,
    signal: bool,
    least: float = -np.inf,
    waivers: int = 0,
    error: float = 0.42,
    size: float = 1.0,
    most: float = np.inf,
    rating_is: str = "",
    floor: float = -np.inf,
    later: float = 1.0,
    bend: float = 0.0,
    is_reversed: bool = False,
) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    generator = stream(number, "noisy baseline")
    drawn = generator.normal(size=(5, 2000))
    # Another rating at the same visit, whose errors correlate .7 with the baseline's.
    drawn[4] = drawn[0] + error * (drawn[2] + drawn[4]) / np.sqrt(2)
    gate = drawn[4] if rating_is == "the gate" else drawn[0] + error * drawn[2]
    is_enrolled = (gate > least) & (gate < most)
    is_enrolled[np.flatnonzero(~is_enrolled)[:waivers]] = True
    severity, response, *errors, rating = drawn[:, is_enrolled][:, :250]
    X = brain(generator, severity, size)
    X[:, 5:10] += response[:, None]
    X[:, 10:] += bend * np.maximum(severity, 0)[:, None]
    before, after = severity + error * errors[0], severity - 1.6 + later * error * errors[1]
    after = np.maximum(after + 0.36 * error * signal * response, floor)
    if is_reversed:
        before, after = after - floor, before - floor
    given = {"rating": rating} if rating_is == "a confound" else {}
    table = {"before": before, "after": after} | given
    result = run(X, table, ChangeTarget("before", "after"), confounds=list(given))
    return is_claimed(result), f_test(X, after - before, *given.values())


def entry_cut_off(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=0)


def cut_off_with_waivers(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=0, waivers=4)


def strict_cut_off(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=1, error=0.7, size=0.3)


def narrow_window(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=0, most=0.8, size=0.5)


def cut_off_on_another_scale(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=0.5, error=0.7, rating_is="the gate")


def noisier_baseline(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, least=0, error=0.8, rating_is="the gate", later=0.4)


def rating_as_confound(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features, given the rating."""
    return noisy_baseline(number, signal, rating_is="a confound")


def floor_of_the_scale(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, floor=-2.3)


def floor_and_bent_features(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, floor=-1.8, bend=1.5)


def floor_at_baseline(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the raw change on the features."""
    return noisy_baseline(number, signal, floor=-1.8, bend=1.5, is_reversed=True)


def rare_class(number: int, signal: bool, confounds: tuple[str, ...] = ()) -> tuple[bool, bool]:
    """F test of the class on the features."""
    generator = stream(number, "rare class", len(confounds))
    y = 1 * (generator.permutation(160) < 8)
    X, age = brain(generator, y, 0.72 * signal), generator.normal(size=160) + 0.7 * y
    result = run(X, {"y": y, "age": age}, ClassTarget("y"), confounds=confounds, folds=10)
    return is_claimed(result), f_test(X, y, *[age] * len(confounds))


def rare_class_with_a_confound(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the class on the features, given the confound."""
    return rare_class(number, signal, ("age",))


def mask_study(
    generator: np.random.Generator, y: np.ndarray, r: float, spread: np.ndarray | float = 1.0
) -> tuple:
    X = 0.2 * generator.normal(size=(len(y), len(_PAIRS))) * np.reshape(spread, (-1, 1))
    signs = np.repeat([1, -1], 20)
    X[:, :40] += 0.2 * r / np.sqrt(40 * (1 - r * r)) * stats.zscore(y)[:, None] * signs
    result = run(X, {"y": y}, "y", {"rest": EdgeSpace(20)}, MASK, folds=3, permutations=199)
    return result, stats.pearsonr(X[:, :40] @ signs, y, alternative="greater").pvalue <= 0.05


def mask_reversed(number: int, signal: bool) -> tuple[bool, bool]:
    """One-sided correlation test."""
    generator = stream(number, "reversed mask")
    result, plain = mask_study(generator, generator.normal(size=80), 0.25 if signal else -0.4)
    return is_claimed(result), plain


def mask_with_unequal_spread(number: int, signal: bool) -> tuple[bool, bool]:
    """One-sided correlation test."""
    generator, y = stream(number, "mask and spread"), 1 * (np.arange(100) < 25)
    result, plain = mask_study(generator, y, 0.27 * signal, 1 + 0.4 * y)
    return is_claimed(result), plain


def lesions(generator: np.random.Generator, n: int) -> np.ndarray:
    """Return the loads of 20 regions in a row, which one lesion of skewed length crosses."""
    centres, reaches = generator.uniform(0, 20, n), generator.lognormal(0.3, 0.8, n)
    starts, ends = (centres - reaches)[:, None], (centres + reaches)[:, None]
    return (np.minimum(ends, np.arange(1, 21)) - np.maximum(starts, np.arange(20))).clip(0)


def lesion_study(number: int, signal: bool) -> tuple:
    generator = stream(number, "lesion size")
    X = lesions(generator, 200)
    size = X.sum(axis=1)
    y = 0.7 * stats.zscore(np.log1p(size)) + generator.normal(size=200)
    y += 0.32 * signal * stats.zscore(X[:, 3:7].sum(axis=1))
    spaces = {"lesion": TableSpace([f"region{n}" for n in range(20)])}
    return run(X, {"y": y}, "y", spaces, folds=5), f_test(X[:, 1:], y, size, np.log1p(size))


def lesion_size(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the loads, given the true curve of size."""
    result, plain = lesion_study(number, signal)
    return is_claimed(result), plain


def subgroup_explains(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the features, given the cohort."""
    generator, cohort = stream(number, "subgroup"), np.arange(120) % 3
    X = brain(generator, trait := generator.normal(size=120))
    X[:, 10:] += 2 * generator.normal(size=(3, 10))[cohort]
    y = cohort + 0.4 * signal * trait + generator.normal(size=120)
    result = run(X, {"y": y, "cohort": np.array(list("abc"))[cohort]}, "y", subgroups=["cohort"])
    return is_claimed(result), f_test(X, y, cohort == 1, cohort == 2)


def two_clusters(number: int, signal: bool) -> tuple[bool, bool]:
    """F test of the features."""
    generator = stream(number, "clusters")
    is_adult = np.arange(150) < (0 if signal else 35)  # a true effect is one without clusters
    X = brain(generator, trait := generator.normal(size=150))
    X[:, 10:] += 3 * is_adult[:, None]
    y = 7 * is_adult + 0.36 * signal * trait + generator.normal(size=150)
    result = run(X, {"y": y}, "y", folds=5, permutations=19)
    return is_claimed(result) and result.subgroups.empty, f_test(X, y)


def weak_diffuse_signal(number: int, signal: bool) -> tuple[bool, bool]:
    """Permutation test of the summed squared covariances."""
    generator = stream(number, "diffuse")
    X, trait = generator.normal(size=(100, 60)), generator.normal(size=100)
    X[:, :20] += 0.7 * trait[:, None]
    y = 0.27 * signal * trait + 0.96 * generator.normal(size=100)
    p = run(X, {"y": y}, "y", folds=3).significance.set_index("metric")["p"]["association"]
    shuffled = np.array([y, *(generator.permutation(y) for _ in range(39))])
    sums = np.square((shuffled - y.mean()) @ X).sum(axis=1)
    return p <= 0.05, np.mean(sums >= sums[0]) <= 0.05


CASES = {
    "Who improves, with a noisy baseline": noisy_baseline,
    "The same, with a cut-off for entry": entry_cut_off,
    "A cut-off for entry, and four people below it": cut_off_with_waivers,
    "A strict cut-off, a baseline of reliability .67 and a weak marker": strict_cut_off,
    "Entry within a narrow window of baseline scores": narrow_window,
    "A cut-off on another scale, which shares the baseline's error": cut_off_on_another_scale,
    "The same, and a baseline far noisier than the later score": noisier_baseline,
    "A noisy baseline, and a quarter reach the floor": floor_of_the_scale,
    "Two fifths reach the floor, and features bend with severity": floor_and_bent_features,
    "The same, but they start at the floor": floor_at_baseline,
    "A confound that shares the baseline's error": rating_as_confound,
    "A rare class (8 of 160)": rare_class,
    "A rare class, with a confound": rare_class_with_a_confound,
    "A mask that runs the other way": mask_reversed,
    "A mask, with noisier patients": mask_with_unequal_spread,
    "Lesion size explains the score": lesion_size,
    "A subgroup explains the score": subgroup_explains,
    "Two clusters explain the score": two_clusters,
    "Association, with a weak diffuse signal": weak_diffuse_signal,
}
