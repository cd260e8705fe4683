"""The memory that a problem's work items need, and so how many may run at once."""

from dataclasses import dataclass

from prognome.engine.problem import Problem
from prognome.errors import InputError
from prognome.machine import size_text
from prognome.models.base import Shape
from prognome.prepare.catalogue import BASIC_STEPS
from prognome.prepare.training_set import MOST_COPIED_BYTES

LIBRARY_BYTES = 3e8
# Arrays of sites by features that harmonisation holds at its peak.
_TABLES_BY_SITE = 6


@dataclass(frozen=True)
class Footprint:
    """Bytes for the features, for what all folds derive from them, and for each running item."""

    features: float
    shared: float
    per_item: float

    @classmethod
    def of(cls, problem: Problem) -> "Footprint":
        """Work it out from the problem's shape and its kinds of model."""
        shape, parts = shape_of(problem), dict[str, tuple[float, ...]]()
        for model in problem.models.values():
            for name, needs in model.memory(shape).items():  # one fold fits one model at a time
                parts[name] = tuple(map(max, needs, parts.get(name, needs)))
        shared, per_item = (sum(each) for each in zip((0, 0), *parts.values(), strict=True))
        return cls(shape.n_bytes, shared, per_item + _bytes_for_steps(problem, shape))

    def total(self, n_items: int) -> float:
        """Return the peak of a process that runs so many items at once."""
        return LIBRARY_BYTES + self.features + self.shared + n_items * self.per_item

    def items_in(self, memory: float, where: str) -> int:
        """Count the items that fit at once, and refuse if none does."""
        if self.total(1) > memory:
            raise InputError(
                f"One fold of this study needs {size_text(self.total(1))} of memory, and {where} "
                f"has {size_text(memory)}. Give maps a 'mask', or use a smaller atlas, fewer "
                "people or more memory."
            )
        return int((memory - self.total(0)) // max(self.per_item, 1))


def _bytes_for_steps(problem: Problem, shape: Shape) -> float:
    """Allow for what harmonisation learns of each form, and for any copies that a fold keeps."""
    if problem.steps == BASIC_STEPS:
        return 0
    scans = [width * shape.itemsize for width in (shape.n_features, shape.n_logarithms)]
    copies = (shape.n_people * scan for scan in scans)
    learned = _TABLES_BY_SITE * int(problem.step_columns.nunique().sum()) * sum(scans)
    return learned + sum(size for size in copies if size <= MOST_COPIED_BYTES)


def shape_of(problem: Problem) -> Shape:
    """Return the size of a problem's work, were everyone to train."""
    features = problem.features
    is_plain = (
        problem.steps == BASIC_STEPS and not problem.references.adjusted and features.is_finite()
    )
    batch = min(problem.main().batch_size, problem.design.n_permutations + 1)
    n_targets = batch * len(problem.imputers)
    n, p = features.values.shape
    n_blocks = len(features.layout.distinct_feature_sets)
    n_logarithms = sum(task.stop - task.start for task in features.layout.of_logarithms()[0])
    return Shape(n, p, features.values.itemsize, n_targets, n_blocks, is_plain, n_logarithms)
