"""The report's sections on a trial with two arms."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from prognome import plotting
from prognome.claims.benefit.verdict import slope_interval
from prognome.errors import joined
from prognome.plotting.panels import has_benefit
from prognome.report.formatting import TextTable, amount, with_interval
from prognome.report.main_figure import predictions_picture
from prognome.report.page import Fold, KeyFigure, Part, Section
from prognome.report.pictures import Picture
from prognome.results.evaluation import Evaluation
from prognome.results.records import BALANCE, BENEFIT_SLOPE, UNLIKE_ARMS, is_erratic
from prognome.text.numbers import NO_SLOPE, p_value, rounded_alike, stated_p

_TITLES = {
    "average_effect": "Average effect",
    BENEFIT_SLOPE: "Benefit slope",
    "gain": "Gain from treating by the model",
    "covariate_slope": "Benefit slope of the covariates alone",
    "covariate_gain": "Gain from the covariates alone",
    "share_switched": "Share given the arm that is worse on average",
}


def prognosis(result: Evaluation, sections: Sequence[Section]) -> Section:
    """Gather the sections on the outcome itself, which in a trial come second."""
    explanation = (
        "A second question ignores the arms: who does well, whichever arm they are given? The "
        "checks at the end of this report are also about that question."
    )
    verdict, folds = result.prognosis, [fold for each in sections for fold in each.as_fold()]
    if has_benefit(result) and result.is_fitted:  # otherwise they are on the first screen
        folds.insert(0, Fold("Predicted and observed outcomes", [predictions_picture(result)]))
    return Section("Prognosis", explanation, [verdict.headline, list(verdict.remarks), *folds])


def effects_table(result: Evaluation, *, of_covariates: bool = False) -> TextTable:
    """Show the figures of the trial's main model, or those of its covariates alone."""
    rows = [
        [_TITLES[row["quantity"]], _estimate(row), p_value(row["p"])]
        for _, row in result.effects.iterrows()
        if row["quantity"] != BALANCE and row["quantity"].startswith("covariate") == of_covariates
    ]
    title = "Treatment against control" + (" (the arms differ)" if are_unlike(result) else "")
    return TextTable([title, "Estimate [95% CI]", "p"], rows, 1)


def _balance_p(result: Evaluation) -> float:
    """A folder of format 3 or earlier has none."""
    return float(result.effects.set_index("quantity").p.get(BALANCE, "nan"))


def are_unlike(result: Evaluation) -> bool:
    """Tell whether a trial's arms failed the test of balance."""
    return _balance_p(result) <= UNLIKE_ARMS


def _estimate(row: pd.Series) -> str:
    if row["quantity"] == "share_switched" and pd.notna(row["value"]):
        return f"{row['value']:.0%}"
    if row["quantity"].endswith("slope") and is_erratic(row):
        return NO_SLOPE
    return with_interval(row, "effect")


def key_figures(result: Evaluation) -> list[KeyFigure]:
    """Return the numbers to see first."""
    rows, counts = result.effects.set_index("quantity"), result.balance.iloc[1]
    arms = f"{counts['treatment']:,.0f} treated, {counts['control']:,.0f} controls"
    people = KeyFigure("People tested", f"{result.setup.n_tested:,}", [arms])
    if are_unlike(result):
        return [KeyFigure("p", p_value(rows.p[BALANCE]), ["for the balance of the arms"]), people]
    value, low, high = rounded_alike(*rows.loc["average_effect", ["value", "low", "high"]])
    figures = [KeyFigure(_TITLES["average_effect"], value, [f"95% CI {low} to {high}"])]
    if not is_erratic(slope := rows.loc[BENEFIT_SLOPE]):
        limits = [slope_interval(slope)] if pd.notna(slope.low) else []
        figures.append(KeyFigure(_TITLES[BENEFIT_SLOPE], f"{slope.value:.2f}", limits))
    if pd.notna(p := rows.p[BENEFIT_SLOPE]):
        figures.append(KeyFigure("p", p_value(p), ["for differences in benefit"]))
    return [*figures, people]


def benefit(result: Evaluation) -> Section:
    """Give the average effect, and how well differences in benefit are predicted."""
    setup, target = result.setup, result.target
    if not (trial := result.trial):
        return Section("Who benefits")
    outcome = f"the probability of {target.label}" if target.is_class else target.phrase
    explanation = (
        f"A person's benefit is {outcome} under {trial.treatment}, minus that under "
        f"{trial.control}. So if lower is better, a negative benefit favours {trial.treatment}."
    )
    if are_unlike(result):
        explanation += " The arms differed before treatment, so these figures may be biased."
    meanings = [
        "The average effect is the mean benefit of everyone.",
        "The benefit slope says how much of the predicted differences between people was "
        "observed: 1 is ideal, and 0 is none. Its p tests whether there are any such differences. "
        "The slope cannot be estimated if the model predicts almost the same for everyone.",
        "The gain is how much better the mean outcome would be if the model chose each person's "
        "arm, compared with giving everyone the arm that is better on average.",
    ]
    if adjusted := setup.references.adjusted:
        meanings.append(
            f"The slope is for what the {setup.words.features} add to {joined(adjusted)}. The gain "
            "and the figures are for all of them together."
        )
    parts: list[Part] = [effects_table(result), meanings]
    if has_benefit(result):
        caption = (
            "Each dot is a person, and lines that are not parallel suggest differences in benefit. "
            "Noise can draw such patterns too, so let the test decide."
        )
        parts.append(Picture("arms", caption, [partial(plotting.plot_arms, result)], (3.9, 3.4)))
        parts.append(Fold("The groups as a table", [_bands(result)]))
    if (table := effects_table(result, of_covariates=True)).rows:
        parts.append(Fold(f"Without the {setup.words.features}", [table]))
    return Section("Who benefits", explanation, parts)


def _bands(result: Evaluation) -> TextTable:
    rows = [
        [
            *(f"{count:,.0f}" for count in row[["band", "people", "treated"]]),
            amount(row["predicted"]),
            with_interval(row.rename({"observed": "value"}), "effect"),
        ]
        for _, row in result.benefit_bands.iterrows()
    ]
    return TextTable(
        ["Group", "People", "Treated", "Predicted benefit", "Observed benefit"], rows, 1
    )


def balance(result: Evaluation) -> Section:
    """Compare the arms before treatment. A study with one arm has nothing to compare."""
    if not (trial := result.trial):
        return Section("Balance of the arms")
    explanation = (
        "The analysis assumes that allocation was random, which no data can prove. These are the "
        "arms' sizes, and the means of the columns that the study names. A standardised difference "
        "is in SDs; by chance it is usually below "
        f"{2 * (1 / result.balance.loc[1, ['control', 'treatment']]).sum() ** 0.5:.2f} here."
    )
    if pd.notna(p := _balance_p(result)):
        explanation += (
            f" Against random allocations, in the {result.setup.words.features}, these columns and "
            f"the predicted outcome, the arms {'' if are_unlike(result) else 'do not '}differ "
            f"by more than chance ({stated_p(p)}; the limit is {UNLIKE_ARMS})."
        )
    counts, means = result.balance[:2].to_numpy(), result.balance[2:].to_numpy()
    rows = [
        [name.capitalize(), f"{one:,.0f}", f"{other:,.0f}", ""] for name, one, other, _ in counts
    ]
    rows += [[name, *map(amount, values)] for name, *values in means]
    table = TextTable(
        ["Characteristic", trial.control, trial.treatment, "Standardised difference"], rows, 1
    )
    return Section("Balance of the arms", explanation, [table])
