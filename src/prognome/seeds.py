"""Random streams keyed by what they are for, so that the order of work never matters."""

import zlib

import numpy as np
from sklearn.utils import check_random_state

RandomState = int | np.random.RandomState | None


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """Return the generator for one purpose at one position, such as a repeat and a fold."""
    key = (zlib.crc32(purpose.encode()), *position)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def draw_seed(generator: np.random.Generator) -> int:
    """Draw a seed that scikit-learn and the compiled kernels both accept."""
    return int(generator.integers(2**32))


def as_seed(random_state: RandomState) -> int:
    """Turn scikit-learn's ``random_state`` into one integer."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
