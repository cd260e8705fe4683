"""Say what a plan found, and what it assumes."""

from collections.abc import Iterator

import pandas as pd

from prognome.data.dataset import describe_features
from prognome.inference.intervals import MIN_UNITS
from prognome.planning.pilot import Pilot
from prognome.planning.planting import Planting
from prognome.planning.power import STUDIES
from prognome.planning.scenarios import Scenarios
from prognome.planning.trials import TrialPlanting
from prognome.text.notes import Note
from prognome.version import SOFTWARE

WANTED_POWER, NEARLY_SURE = 0.8, 0.99
# Below this, benchmarks/planning.py finds that the luck of the pilot matters.
SMALL_PILOT = 50


def findings(table: pd.DataFrame) -> Iterator[str]:
    """Name, for each effect, the smallest of the sizes that has enough power."""
    if not table["r2"].any():
        yield Note("only_no_effect")
    for row in smallest_sizes(table):
        code = "enough_power" if row.power >= WANTED_POWER else "too_little_power"
        yield Note(code, r2=row.r2, n=row.n, power=power_text(row.power), wanted=WANTED_POWER)


def cautions(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """Say what the effect size means, and how far to trust the plan."""
    yield Note("effect_size_means", meaning=_effect_size(pilot, planting))
    yield Note("effect_size_source")
    if _is_modelled(table) and pilot.size < SMALL_PILOT:
        yield Note("small_pilot", n=pilot.size)


def paragraph(
    table: pd.DataFrame, pilot: Pilot, planting: Planting, scenarios: Scenarios
) -> Iterator[str]:
    """Write the sentences for a grant."""
    dataset, record = pilot.problem.dataset, pilot.problem.words.record
    features = describe_features(dataset.spaces, dataset.X.shape[1])
    yield Note("power_simulated", software=SOFTWARE, record=record, n=pilot.size, features=features)
    if _is_modelled(table):
        yield Note("scans_modelled", n=pilot.size)
    yield Note("effect_size_defined", meaning=_effect_size(pilot, planting))
    yield from _assumptions(pilot, planting, scenarios)
    yield Note("studies_analysed", count=scenarios.cohorts * STUDIES, scheme=_scheme(pilot))
    yield from planting.describe()
    yield Note("plan_null")
    for row in smallest_sizes(table):
        error = row.power_error if row.power < NEARLY_SURE else None
        width = row.interval_width if pd.notna(row.interval_width) else None
        power = power_text(row.power)
        yield Note(
            "planned_size", row=row, power=power, error=error, width=width, planting=planting
        )


def notes(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """List what was left out or filled in the pilot, and why any width is lacking."""
    yield from pilot.problem.notes()
    if table["interval_width"].notna().any():
        yield Note("plan_widths", planting=planting)
    if pilot.design.intervals and table["interval_width"].isna().any():
        yield Note("plan_without_widths", fewest=MIN_UNITS)


def _assumptions(pilot: Pilot, planting: Planting, scenarios: Scenarios) -> Iterator[str]:
    references, is_trial = pilot.problem.references, isinstance(planting, TrialPlanting)
    covariates = list(dict.fromkeys(name for each in references.columns.values() for name in each))
    yield Note("like_the_pilot")
    if covariates := covariates + (["the baseline score"] if planting.has_baseline else []):
        yield Note("signal_unrelated", covariates=covariates)
    if references.sites:
        yield Note("sites_of_pilot")
        if is_trial:
            yield Note("arms_by_site")
    if pilot.group:
        yield Note("one_per_group", group=pilot.group)
    if scenarios.prevalence:
        yield Note("planned_classes", percent=100 * scenarios.prevalence, is_trial=is_trial)
    if scenarios.outcomes > 1:
        yield Note("planned_outcomes", count=scenarios.outcomes)
    yield Note(
        "dropout_share" if scenarios.dropout else "no_dropout", percent=100 * scenarios.dropout
    )


def smallest_sizes(table: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield, for each effect, the first row with enough power, or else the last."""
    for _, rows in table[table["r2"] > 0].groupby("r2"):
        enough = rows[rows["power"] >= WANTED_POWER]
        yield enough.iloc[0] if len(enough) else rows.iloc[-1]


def power_text(power: float) -> str:
    """Round a power. A few hundred simulated studies cannot show that one is sure to succeed."""
    return "over 95%" if power >= NEARLY_SURE else f"{power:.0%}"


def _effect_size(pilot: Pilot, planting: Planting) -> str:
    is_clinical = pilot.problem.features.layout.holds_predictors
    return planting.explain(pilot.problem.words.features if is_clinical else "brain features")


def _scheme(pilot: Pilot) -> str:
    design = pilot.design
    if design.repeats or isinstance(design.folds, str):
        return design.scheme()
    return f"{design.folds}-fold cross-validation, repeated up to 10 times"


def _is_modelled(table: pd.DataFrame) -> bool:
    return bool((table["scans"] == "modelled").any())
