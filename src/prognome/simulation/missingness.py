"""The settings of a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognome.engine.design import MOST_REPEATS
from prognome.errors import InputError, suggestion
from prognome.parameters import is_positive, require, require_between

DEFAULT_RATES = (0.1, 0.2, 0.3, 0.4)
PAPER_RATES = tuple(step / 40 for step in range(1, 17))
LATENT = "latent"
MOST_RATES, MOST_TRIALS = 100, 1_000

# Each follows "scores are".
MECHANISMS = {
    "mcar": "missing completely at random",
    "mar": "missing depending on another column",
    "mnar": "missing more often if they are low",
    "attrition": "missing because people drop out",
    "observed": "missing as they are in this cohort",
}
_PHRASES = {
    "mcar": "completely at random",
    "mar": "with a probability that depended on {by} ({strength:g} log odds per SD)",
    "mnar": "with a higher probability for lower scores ({strength:g} log odds per SD)",
    "attrition": "by dropping people from later visits",
    "observed": "in the patterns of missing scores that the cohort itself had",
}


@dataclass(frozen=True, kw_only=True)
class Missingness:
    """Which scores to hide, and how often.

    Parameters
    ----------
    mechanism : str or sequence of str, default="mcar"
        "mcar" hides at random. "mar" hides by the column ``by``: the higher a number, the likelier
        a missing score; levels of a category are ranked at random in each trial. "mnar" hides low
        scores. "attrition" makes people drop out of all later ``visits``. "observed" copies the
        combinations of missing scores that the table has.
    rates : sequence of float, optional
        The share hidden: of the outcome, and separately of the other scores; for a latent outcome,
        of all scores. By default 10% to 40%, or the table's own share for "observed".
    trials : int, default=10
        How often scores are hidden at each rate, each time with a new random choice.
    repeats : int, default=1
        Repeats of k-fold per trial.
    by : str, optional
    visits : sequence of str, optional
        The scores in order of time. By default the auxiliary scores and then the outcome.
    strength : float, default=2.0
        For "mar" and "mnar": the log odds of a missing score per SD.
    targets : sequence of str, optional
        Predict each of these scores of the battery in turn; "latent" is its first component.
    """

    mechanism: str | Sequence[str] = "mcar"
    rates: Sequence[float] | None = None
    trials: int = 10
    repeats: int = 1
    by: str | None = None
    visits: Sequence[str] | None = None
    strength: float = 2.0
    targets: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require(self, "mechanism", len(self.mechanisms) > 0, "at least one mechanism")
        for name in self.mechanisms:
            if name not in MECHANISMS:
                raise InputError(f"There is no mechanism '{name}'. {suggestion(name, MECHANISMS)}")
        if "mar" in self.mechanisms and not self.by:
            raise InputError('The mechanism "mar" needs a column, such as by = "age".')
        if self.rates is not None:
            shares = all(is_positive(rate, most=0.9) for rate in self.rates)
            distinct = 0 < len(set(self.rates)) == len(self.rates) <= MOST_RATES
            expected = f"up to {MOST_RATES} different shares above 0 and at most 0.9"
            require(self, "rates", shares and distinct, expected)
        require_between(self, "trials", 1, MOST_TRIALS)
        require_between(self, "repeats", 1, MOST_REPEATS)
        require(self, "strength", is_positive(self.strength), "a number above 0")

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """The mechanisms, each once."""
        given = [self.mechanism] if isinstance(self.mechanism, str) else self.mechanism
        return tuple(dict.fromkeys(given))

    def describe(self, mechanism: str) -> str:
        """Say how one mechanism hides scores."""
        return _PHRASES[mechanism].format(by=self.by, strength=self.strength)

    @property
    def trials_per_rate(self) -> str:
        """The number of trials, for a sentence."""
        return f"{self.trials} {'trials' if self.trials > 1 else 'trial'} per rate"
