"""Take a command up to its first fit, so that it makes every check of its own."""

from collections.abc import Callable, Sequence

from prognome.engine.problem import Problem
from prognome.engine.runner import Runner, Stage


class _ReadyToFit(Exception):
    """Its arguments are the stages and the problem."""


class _StoppingRunner(Runner):
    def run(self, stages: Sequence[Stage], problem: Problem) -> None:
        raise _ReadyToFit(stages, problem)


def rehearse(command: Callable[[Runner], object]) -> Problem:
    """Return what the command would fit, or raise the error that it would raise."""
    return first_work(command)[1]


def first_work(command: Callable[[Runner], object]) -> tuple[Sequence[Stage], Problem]:
    """Also return the stages that it would run first."""
    try:
        command(_StoppingRunner())
    except _ReadyToFit as ready:
        return ready.args
    raise AssertionError("The command ended without running anything.")
