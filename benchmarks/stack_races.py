"""One member of the stacked ridge, with 1,000 targets and 13 penalties, against two peers.

Each side is timed as it chooses a penalty per target and predicts. Their criteria differ, so the
answers that must agree are those at one fixed penalty.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from races import Lap, NoPeerError, Race, timed
from sklearn.linear_model import RidgeCV

from prognome.models.linear.kernel_ridge import PENALTIES, Spectrum, solve

N_TRAIN, N_TEST, N_EDGES, N_TARGETS = 931, 104, 19_900, 1000
Fit = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def ours(kernel: np.ndarray, Y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    constant = np.full((N_TRAIN, 1), N_TRAIN**-0.5)
    spectrum = Spectrum.of(kernel[:N_TRAIN])
    return kernel[N_TRAIN:] @ solve(spectrum, constant, Y, np.arange(N_TRAIN), penalties).duals


def ours_from_edges(X: np.ndarray, Y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    return ours(np.vstack([X[:N_TRAIN] @ X[:N_TRAIN].T, X[N_TRAIN:] @ X[:N_TRAIN].T]), Y, penalties)


def himalaya(kernel: np.ndarray, Y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    try:
        from himalaya.kernel_ridge import KernelRidgeCV
    except ImportError as error:
        raise NoPeerError("himalaya is not installed") from error
    model = KernelRidgeCV(penalties * kernel.diagonal().mean(), kernel="precomputed", warn=False)
    return model.fit(kernel[:N_TRAIN], Y).predict(kernel[N_TRAIN:])


def scikit_learn(X: np.ndarray, Y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    alphas = penalties * np.einsum("ij,ij->", X[:N_TRAIN], X[:N_TRAIN], dtype=float) / N_TRAIN
    return RidgeCV(alphas, alpha_per_target=True).fit(X[:N_TRAIN], Y).predict(X[N_TRAIN:])


def lap(fit: Fit, *, has_kernel: bool) -> Lap:
    generator = np.random.default_rng(0)
    X = generator.standard_normal((N_TRAIN + N_TEST, N_EDGES), np.float32)
    Y = X[:N_TRAIN, :N_TARGETS] + generator.standard_normal((N_TRAIN, N_TARGETS), np.float32)
    X -= X[:N_TRAIN].mean(axis=0)
    given, Y = X @ X[:N_TRAIN].T if has_kernel else X, Y - Y.mean(axis=0)
    fixed = fit(given, Y, np.array([0.1])).ravel()
    return timed(lambda: fit(given, Y, PENALTIES), 3)[0], fixed


WORK = "One regression of `ridge`, 931 x 19,900, 1,000 targets"
RACES = [
    Race(
        f"{WORK}, from {'the kernel' if has_kernel else 'the edges'}",
        peer,
        partial(lap, our_fit, has_kernel=has_kernel),
        partial(lap, their_fit, has_kernel=has_kernel),
        tolerance=0.001,
        outside=False,
    )
    for peer, our_fit, their_fit, has_kernel in [
        ("himalaya", ours, himalaya, True),
        ("scikit-learn", ours_from_edges, scikit_learn, False),
    ]
]
