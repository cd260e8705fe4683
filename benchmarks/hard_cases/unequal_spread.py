"""Verdicts, edges, pairs of networks and voxels, when the scans' spread goes with the outcome.

The plain test fails on these nulls, so the effects are planted in scans of even spread.
"""

from functools import partial

import numpy as np
import pandas as pd

from prognome import Dataset, Design, EdgeSpace, Runner, StackedRidge, VoxelSpace, evaluate
from prognome.seeds import stream

N_PEOPLE, N_PERMUTATIONS = 100, 39
SPACE = EdgeSpace(24, pd.DataFrame({"node": np.arange(24), "network": np.repeat(list("ABCD"), 6)}))
QUICK = {"folds": 3, "repeats": 1, "intervals": False, "learning_curve": False}


def _outcome(generator: np.random.Generator, rare: int) -> np.ndarray:
    return 1 * (np.arange(N_PEOPLE) < rare) if rare else generator.gamma(1.5, size=N_PEOPLE)


def _plain(generator: np.random.Generator, X: np.ndarray, y: np.ndarray, size: int = 1) -> bool:
    """Test the largest correlation, and move so many neighbouring people as one."""
    X, units = X[:, X.std(axis=0) > 0], (y - y.mean()).reshape(-1, size)
    rows = [units, *(generator.permutation(units) for _ in range(N_PERMUTATIONS))]
    largest = np.abs(np.reshape(rows, (len(rows), -1)) @ (X / X.std(axis=0))).max(axis=1)
    return bool(np.mean(largest >= largest[0] - 1e-9) <= 0.05)


def _ours(cohort: Dataset, table: str, number: int, **design: object) -> bool:
    design = Design(permutations=N_PERMUTATIONS, seed=number, **QUICK, **design)
    result = evaluate(StackedRidge(), cohort, "y", design=design, runner=Runner(1))
    if not table:
        return result.verdict.finding == "supported"
    return bool((result.feature_tables()[table]["p_familywise"] <= 0.05).any())


def edges(
    title: str,
    number: int,
    signal: bool,
    *,
    rare: int = 0,
    ratio: float = 2,
    noisier: int = SPACE.size,
    shared: float = 0,
    twins: bool = False,
    confounded: bool = False,
    table: str = "edges",
) -> tuple[bool, bool]:
    """The permutation test of the largest correlation (max-T).

    ``ratio`` is the SD of so many ``noisier`` edges in the rare class, or at a score of 3, over
    that in the others, or at 0.
    """
    generator, size = stream(number, title), 2 if twins else 1
    family = np.arange(N_PEOPLE) // size
    y, age = _outcome(generator, rare)[family * size], generator.normal(size=N_PEOPLE)
    of_family, of_person = generator.normal(size=(2, N_PEOPLE, SPACE.size))
    X = 0.6 * of_family[family] + 0.8 * of_person
    X += shared * generator.normal(size=(N_PEOPLE, 4))[:, np.arange(SPACE.size) % 4]
    if signal:
        X[:, :5] += (0.35 if twins else 0.31) * X.std() * ((y - y.mean()) / y.std())[:, None]
    else:
        X[:, :noisier] *= (ratio**y if rare else (1 + y / 3) ** np.log2(ratio))[:, None]
    design: dict[str, object] = {"group": "family"} if twins else {}
    beyond = X, y
    if confounded:
        X, y = X + age[:, None] * generator.normal(size=SPACE.size), y + age
        terms, design["confounds"] = np.column_stack([age, np.ones(N_PEOPLE)]), ["age"]
        beyond = tuple(each - terms @ np.linalg.lstsq(terms, each)[0] for each in (X, y))
    columns = pd.DataFrame({"y": y, "age": age, "family": family})
    cohort = Dataset(0.1 * X, columns, {"rest": SPACE})
    return _ours(cohort, table, number, **design), _plain(generator, *beyond, size)


def lesions(title: str, number: int, signal: bool) -> tuple[bool, bool]:
    """The permutation test of the largest correlation (max-T)."""
    generator, places = stream(number, title), np.indices((16, 16, 1)).reshape(3, -1).T[:, :2]
    centres, radii = generator.uniform(0, 15, (N_PEOPLE, 1, 2)), generator.uniform(2, 4, N_PEOPLE)
    ragged = np.linalg.norm(places - centres, axis=2) + generator.normal(size=(N_PEOPLE, 256))
    X = 1.0 * (ragged < radii[:, None])
    y = _outcome(generator, 0) + signal * 1.7 * X[:, 8 * 16 + 8]
    space = VoxelSpace(np.ones((16, 16, 1), bool), np.eye(4))
    cohort = Dataset(X, pd.DataFrame({"y": y}), {"lesions": space})
    return _ours(cohort, "voxels", number), _plain(generator, X, y)


_DRAWS = {
    "The verdict: noisier scans at high values of a skewed score": partial(edges, table=""),
    "The verdict: noisier scans in a class of 10%": partial(edges, rare=10, table=""),
    "Edges: noisier scans at high values of a skewed score": edges,
    "Edges: noisier scans at low values of a skewed score": partial(edges, ratio=0.5),
    "Edges: noisier scans in a class of 25%": partial(edges, rare=25),
    "Edges: noisier scans in a class of 10%": partial(edges, rare=10),
    "Edges: noisier scans in a class of 90%": partial(edges, rare=10, ratio=0.5),
    "Edges: a fifth are noisier in a class of 10%": partial(edges, rare=10, noisier=55),
    "Edges: correlated, and noisier in a class of twins": partial(
        edges, rare=24, shared=0.7, twins=True
    ),
    "Edges: noisier at high scores, with a confound": partial(edges, confounded=True),
    "Pairs of networks: noisier scans in a class of 25%": partial(edges, rare=25, table="networks"),
    "Voxels: sparse lesions and a skewed score": lesions,
}
CASES = {title: partial(draw, title) for title, draw in _DRAWS.items()}
