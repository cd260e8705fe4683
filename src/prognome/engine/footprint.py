"""The memory that a problem's tasks need, and so how many may run at once."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from prognome.engine.problem import Problem
from prognome.errors import InputError
from prognome.machine import size_text
from prognome.models.base import BatchRegressor
from prognome.models.linear.weights import LinearRegressor
from prognome.models.response_blend import ResponseBlend

LIBRARY_BYTES = 3e8


@dataclass(frozen=True)
class Footprint:
    """Bytes for the features, for what all tasks derive from them, and for each running task."""

    features: float
    shared: float
    per_task: float

    @classmethod
    def of(cls, problem: Problem) -> "Footprint":
        """Work it out from the problem's shape and its kinds of model."""
        values, models = problem.features.values, problem.models.values()
        (n, p), batch = values.shape, problem.primary().batch_size
        ours = [m for m in models if isinstance(m, BatchRegressor)]
        linear = [m for m in ours if isinstance(m, LinearRegressor | ResponseBlend)]
        forests = [m for m in ours if not isinstance(m, LinearRegressor)]
        shared = per_task = 0.0
        if linear:
            # Per edge and target of a batch: a weight, and a byte for each inner fold.
            choices = (14 * batch * len(problem.imputers) + 64) * p
            matrices = 7 + 2 * len(set(problem.features.layout.blocks))
            shared = 8 * n * n
            per_task = matrices * values.itemsize * n * n + choices + min(values.nbytes, 2**27)
        if forests:
            ranks = 2 * n * p + min(2 * n * p, 2**23)
            is_plain = not problem.comparators.adjusted and problem.features.is_finite()
            shared += ranks * is_plain
            per_task += 20 * n * max(map(_most_trees, forests))
            per_task += 0 if is_plain else values.nbytes + ranks
        if len(ours) < len(models):  # our copy, and the two that a pipeline may make
            per_task += 3 * values.nbytes
        return cls(values.nbytes, shared, per_task)

    def total(self, n_tasks: int) -> float:
        """Return the peak of a process that runs so many tasks at once."""
        return LIBRARY_BYTES + self.features + self.shared + n_tasks * self.per_task

    def tasks_in(self, memory: float, where: str) -> int:
        """Count the tasks that fit at once, and refuse if none does."""
        if self.total(1) > memory:
            raise InputError(
                f"One fold of this study needs {size_text(self.total(1))} of memory, and {where} "
                f"has {size_text(memory)}. Use fewer people or features, or more memory."
            )
        return int((memory - self.total(0)) // max(self.per_task, 1))


def _most_trees(model: BaseEstimator) -> int:
    return int(max(getattr(model, name, 0) for name in ("n_estimators", "n_selection_trees")))
