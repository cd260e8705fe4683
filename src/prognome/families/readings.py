"""How one new person's prediction reads: as an amount with an interval, or as a chance."""

import numpy as np

from prognome.text.notes import Note


class AmountReading:
    """The default gives the first output as a plain number. In a title, {} is its name."""

    heading, noun = "Predicted", "predicted value"
    title, axis_title, observed_title = "Predicted {}", "{}", "Observed"
    # The ends of an axis, and the format of its ticks. None leaves them to the plot.
    ends: tuple[float | None, float | None] = (None, None)
    ticks: str | None = None
    # The unit of a difference between two predictions, in a sentence and after a column's title.
    unit, unit_in_title = "points", ""
    # What follows the name of the error in a sentence, and what gives a recalibration its margins.
    error_meaning, local_errors = "", "errors"
    # The codes of what it adds on one effect for everyone, and on the intervals of a validation.
    on_same_benefit: tuple[str, ...] = ()
    on_validation: tuple[str, ...] = ()
    # Whether a validation's methods must define its metrics.
    names_metrics = False

    def shown(self, value: float) -> float:
        """Return a limit, an outcome or an offset, or NaN if it is not shown beside predictions."""
        return value

    def number(self, value: float, size: float, more_decimals: int = 0) -> str:
        """Round a value, so that it shows no more digits than an interval of this size deserves."""
        decimals = max(1 - int(np.floor(np.log10(size))), 0) if size > 0 else 1
        return f"{value:z,.{decimals + more_decimals}f}".replace("-", "−")

    def difference(self, value: float, size: float, more_decimals: int = 0) -> str:
        """Round a difference between two predictions."""
        return self.number(value, size, more_decimals)

    def observed(self, value: float, size: float) -> str:
        """Give a person's outcome."""
        return self.number(value, size)

    def explain_columns(self, label: str, mean: float, level: float) -> list[Note]:
        """Explain any columns that the outcome adds to a table of people."""
        return []

    def without_interval(self, possible: str | None, level: float) -> list[Note]:
        """Say what a person's page has in place of an interval."""
        return [Note("no_interval_for_person", level=level)]


class ClassReading(AmountReading):
    """The chance of one class. Its limits and its outcome only name classes."""

    heading, noun = "Chance", "chance"
    title, axis_title, observed_title = "Chance of {}", "Chance of {}", "Observed {}"
    ends, ticks = (0, 1), "{x:.0%}"
    unit, unit_in_title = "percentage points", ", in percentage points"
    error_meaning, local_errors = " (the error of its chances)", "log odds in each class"
    on_same_benefit = ("same_benefit_near_certainty",)
    on_validation: tuple[str, ...] = ("validation_auc_widened",)

    def shown(self, value: float) -> float:
        """Show none."""
        return np.nan

    def number(self, value: float, size: float, more_decimals: int = 0) -> str:
        """Give a percentage."""
        return percentage(value)

    def difference(self, value: float, size: float, more_decimals: int = 0) -> str:
        """Give percentage points."""
        return f"{100 * value:z.{more_decimals}f}".replace("-", "−")

    def observed(self, value: float, size: float) -> str:
        """Say whether they are in the class."""
        return "yes" if value else "no"

    def explain_columns(self, label: str, mean: float, level: float) -> list[Note]:
        """Say how people are classified."""
        return [Note("classified_by_share", label=label, share=mean, level=level)]

    def without_interval(self, possible: str | None, level: float) -> list[Note]:
        """Name the classes that cannot be ruled out."""
        return [Note("possible_classes", possible=possible, level=level)] if possible else []


def percentage(chance: float) -> str:
    """Round a chance, but never to a certainty."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


class SeveralClassesReading(ClassReading):
    """The chance of each class. A class's name follows the title."""

    title, observed_title, on_validation = "Chance", "Observed class", ()
    names_metrics = True

    def observed(self, value: float, size: float) -> str:
        """Name their class."""
        return str(value)


class RiskReading(ClassReading):
    """The chance of an event by a horizon."""

    observed_title, on_validation = "Observed", ()
    error_meaning, names_metrics = "", True
