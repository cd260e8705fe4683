"""Say what a plan found, and what it assumes."""

from collections.abc import Iterator

import pandas as pd

from prognome.data.dataset import describe_features
from prognome.errors import joined
from prognome.inference.intervals import MIN_UNITS
from prognome.planning.pilot import Pilot
from prognome.planning.planting import Planting
from prognome.planning.power import STUDIES
from prognome.planning.scenarios import Scenarios
from prognome.planning.trials import TrialPlanting
from prognome.version import SOFTWARE

WANTED_POWER, NEARLY_SURE = 0.8, 0.99
# Below this, benchmarks/planning.py finds that the luck of the pilot matters.
SMALL_PILOT = 50


def findings(table: pd.DataFrame) -> Iterator[str]:
    """Name, for each effect, the smallest of the sizes that has enough power."""
    if not table["r2"].any():
        yield "Only an effect size of 0 was asked for, so the power is the rate of false findings."
    for row in smallest_sizes(table):
        start = f"With an effect size of {row.r2:g}"
        if row.power >= WANTED_POWER:
            yield f"{start}, enrolling {row.n:,} people gives {power_text(row.power)} power."
        else:
            yield (
                f"{start}, even {row.n:,} people give only {power_text(row.power)} power, so none "
                f"of these samples reaches {WANTED_POWER:.0%}."
            )


def cautions(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """Say what the effect size means, and how far to trust the plan."""
    yield (
        f"The effect size (--r2) is {planting.explain(_features(pilot))}. A model could explain "
        "that much with unlimited people, but a real study finds less: see the expected R²."
    )
    yield (
        "Take the effect size from large published studies. A small pilot's own R² is far too "
        "uncertain."
    )
    if _is_modelled(table) and pilot.size < SMALL_PILOT:
        yield (
            f"The larger samples were simulated from a pilot of only {pilot.size} people. With so "
            "small a pilot, the power can be wrong by about 20 percentage points, and is most "
            "often too low."
        )


def paragraph(
    table: pd.DataFrame, pilot: Pilot, planting: Planting, scenarios: Scenarios
) -> Iterator[str]:
    """Write the sentences for a grant."""
    problem, words = pilot.problem, pilot.problem.words
    features = describe_features(problem.dataset.spaces, problem.dataset.X.shape[1])
    yield (
        f"We estimated power by simulation with {SOFTWARE}, using the {words.record}s of "
        f"{pilot.size:,} pilot participants ({features}). "
        "The participants' outcomes were not used."
    )
    if _is_modelled(table):
        yield (
            f"Samples of more than {pilot.size:,} people were drawn from a model of these data, "
            "whose covariance was corrected for the pilot's size (Chen et al., 2010)."
        )
    yield (
        f"The effect size was defined as {planting.explain(_features(pilot))}, which a linear "
        "model could reach with unlimited participants. We assumed that this signal is spread "
        "over all features with independent random weights, and that the remaining variance is "
        "normally distributed noise."
    )
    yield from _assumptions(pilot, planting, scenarios)
    yield (
        f"For each sample size and effect size, we analysed {scenarios.cohorts * STUDIES:,} "
        f"simulated studies with stacked ridge regression and {_scheme(pilot)}."
    )
    yield from planting.describe()
    yield "The null distribution of the test came from simulated outcomes without any signal."
    for row in smallest_sizes(table):
        error, width = f" (Monte Carlo standard error {row.power_error:.1%})", ""
        if pd.notna(row.interval_width):
            width = (
                f"; the {planting.typical_width} width of the 95% confidence interval for "
                f"{planting.interval_of} is {row.interval_width:.2f}"
            )
        yield (
            f"With an effect size of {row.r2:g}, enrolling {row.n:,} people gives "
            f"{power_text(row.power)} power{error if row.power < NEARLY_SURE else ''} and an "
            f"expected cross-validated R² of {row.expected_r2:z.3f}{width}."
        )


def notes(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """List what was left out or filled in the pilot, and why any width is lacking."""
    yield from pilot.problem.notes()
    if table["interval_width"].notna().any():
        yield (
            f"Each width is that of the 95% confidence interval for {planting.interval_of}, as a "
            f"{planting.typical_width} over the simulated studies."
        )
    if pilot.design.intervals and table["interval_width"].isna().any():
        yield f"A study that analyses fewer than {MIN_UNITS} people has no confidence interval."


def _assumptions(pilot: Pilot, planting: Planting, scenarios: Scenarios) -> Iterator[str]:
    columns = pilot.problem.references.columns.values()
    covariates = list(dict.fromkeys(name for each in columns for name in each))
    yield "We assumed that future participants, and their missing values, resemble the pilot's."
    if covariates := covariates + (["the baseline score"] if planting.has_baseline else []):
        yield (
            f"The signal was unrelated to {joined(covariates, ' or ')}, so the effect size and R² "
            "refer to the variance that remains after adjustment."
        )
    if pilot.problem.references.sites:
        yield "The sites, and their shares of the sample, were those of the pilot."
        if isinstance(planting, TrialPlanting):
            yield "Allocation to the arms was stratified by site."
    if pilot.group:
        yield f"Each participant was taken to come from a different level of {pilot.group}."
    if scenarios.prevalence:
        is_trial = isinstance(planting, TrialPlanting)
        yield (
            f"The {100 * scenarios.prevalence:g}% with the highest underlying score formed the "
            f"positive class{'' if is_trial else ', and R² is the Brier skill score'}."
        )
    if scenarios.outcomes > 1:
        yield f"We allowed for {scenarios.outcomes} outcomes with the Bonferroni correction."
    lost = f"{100 * scenarios.dropout:g}% of those enrolled would drop out at random"
    yield f"We assumed that {lost if scenarios.dropout else 'nobody would drop out'}."


def smallest_sizes(table: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield, for each effect, the first row with enough power, or else the last."""
    for _, rows in table[table["r2"] > 0].groupby("r2"):
        enough = rows[rows["power"] >= WANTED_POWER]
        yield enough.iloc[0] if len(enough) else rows.iloc[-1]


def power_text(power: float) -> str:
    """Round a power. A few hundred simulated studies cannot show that one is sure to succeed."""
    return "over 95%" if power >= NEARLY_SURE else f"{power:.0%}"


def _features(pilot: Pilot) -> str:
    problem = pilot.problem
    return problem.words.features if problem.features.layout.holds_predictors else "brain features"


def _scheme(pilot: Pilot) -> str:
    design = pilot.design
    if design.repeats or isinstance(design.folds, str):
        return design.scheme()
    return f"{design.folds}-fold cross-validation, repeated up to 10 times"


def _is_modelled(table: pd.DataFrame) -> bool:
    return bool((table["scans"] == "modelled").any())
